"""`train --formula`, standard errors and `refit`, as users call them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gsgp_export import GSGPRegressor, load
from gsgp_export.cli.main import main
from gsgp_export.symbolic.importers import from_text

RISE = "y = b1*(1 - exp(-b2*x))"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*args, fails=False):
    result = CliRunner().invoke(main, args, catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result


def rise(rows=30, b1=3.0, b2=0.2, seed=0):
    rng, x = np.random.default_rng(seed), np.arange(1, rows + 1)
    y = rng.normal(b1 * (1 - np.exp(-b2 * x)), 0.02)
    return pd.DataFrame({"x": x, "y": y, "pressure": rng.random(rows), "err": 0.02})


def train(table, *args, fails=False):
    table.to_csv("t.csv", index=False)
    return run("train", "--data", "t.csv", "--jobs", "1", *args, fails=fails)


def c_form(model):
    """The C export without its comments and numbers."""
    model.to_c("m.c")
    with open("m.c") as file:
        code = re.sub(r"/\*.*?\*/|//[^\n]*|\"[^\"]*\"", "", file.read(), flags=re.DOTALL)
    # Longer numbers can wrap a line, in brackets.
    code = re.sub(r"= \(\n(.*?)\n *\);", r"= \1;", code, flags=re.DOTALL)
    return re.sub(r"[-+]?\b\d+(\.\d*(e[-+]?\d+)?|e[-+]?\d+)", "N", re.sub(r"\s+", "", code))


def test_a_typed_formula_is_an_ordinary_model():
    assert "Standard error" in train(rise(), "--formula", RISE).stdout
    model = load("best.pkl")
    assert model.schema.names == ["x"]
    for constant, truth in zip(model.constants.values(), (3, 0.2), strict=True):
        assert abs(constant.value - truth) < 3 * constant.stderr < 0.05 * truth
    run("to-onnx", "best.pkl", "--interval", "0.9")
    run("report", "best.pkl", "--data", "t.csv", "--out", "r.html")
    with open("r.html", encoding="utf-8") as page:
        assert "Standard error" in page.read()


def test_error_bars_give_chi_squared():
    table = rise()
    result = json.loads(train(table, "--formula", RISE, "--sigma", "err", "--json").stdout)
    misses = (load("best.pkl").predict(table[["x"]]) - table.y) / 0.02
    assert result["chi_squared"] == pytest.approx((misses**2).sum())
    fitted = GSGPRegressor(formula=RISE).fit(table[["x"]], table.y, sigma=table.err)
    assert fitted.model_.constants["b2"].stderr == pytest.approx(
        result["constants"]["b2"]["stderr"]
    )


def test_as_many_rows_as_constants_are_enough():
    assert "No rows are left over" in train(rise(2), "--formula", RISE).stdout


def test_bounds_on_a_constant():
    assert "at its bound" in train(rise(), "--formula", RISE, "--constant-bounds", "b1=:2.5").stdout
    assert load("best.pkl").constants["b1"].value == 2.5


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--formula", "y = a*x + b*presure"], "Did you mean pressure"),
        (["--formula", "y = a*x + b*pre"], "Did you mean pressure"),
        (["--formula", "y = a*X"], "Did you mean x"),
        (["--formula", "a*x*y", "--target", "y"], "right side"),
        (["--formula", RISE, "--drop", "x"], "right side"),
        (["--formula", RISE, "--start", "b3=1"], "not a constant"),
        (["--formula", RISE, "--start", "b1"], "NAME="),
        (["--formula", RISE, "--max-nodes", "9"], "no effect"),
        (["--start", "b1=1"], "needs a --formula"),
    ],
)
def test_mistakes_are_named(args, message):
    assert message in train(rise(), *args, fails=True).stderr


@pytest.mark.parametrize(
    ("text", "law", "truth"),
    [
        ("y = k*atan(a/w) + ?", "2*arctan(a/0.7) + 0.5*b**2", {"k": 2, "w": 0.7}),
        ("y = k*a**2 * ?", "3*a**2*exp(-0.5*b)", {"k": 3}),
    ],
)
def test_the_unknown_part_is_found(text, law, truth):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0.1, 3, (150, 2)), columns=["a", "b"])
    y = rng.normal(X.eval(law), 0.01)
    model = GSGPRegressor(formula=text, effort=0.3, random_state=0).fit(X, y).model_
    assert {name: model.constants[name].value for name in truth} == pytest.approx(truth, rel=0.02)
    assert model.estimates.residual_error < 0.012


def test_the_search_uses_a_function_of_ones_own():
    x = np.linspace(-3, 3, 100)
    y = 2.5 / (1 + (1.7 * x) ** 4) + 1
    functions = "add,mul,hump(u) = 1/(1 + pow(u, 4))"
    fitted = GSGPRegressor(functions=functions, effort=0.3, random_state=0).fit(x[:, None], y)
    assert fitted.predict(x[:, None]) == pytest.approx(y, abs=1e-6)


def test_custom_operators_are_imported():
    with open("hall.csv", "w") as file:
        file.write("Complexity,Loss,Equation\n1,9.0,x0\n4,0.1,2.5 * bell(x0)\n")
    run("import", "--from", "pysr", "--file", "hall.csv", "--define", "bell(x) = exp(-x^2)")
    assert load("best.pkl").predict([[2.0]]) == pytest.approx(2.5 * np.exp(-4))


def test_a_searched_line_has_the_textbook_errors():
    rng = np.random.default_rng(0)
    x = rng.uniform(20, 30, 80)
    y = rng.normal(-41.3 + 1.73 * x, 0.3)
    train(pd.DataFrame({"x": x, "y": y}), "--max-nodes", "5", "--test-size", "0")
    values, covariance = np.polyfit(x, y, 1, cov=True)
    found = np.array([(c.value, c.stderr) for c in load("best.pkl").constants.values()])
    assert found == pytest.approx(np.c_[values, np.sqrt(covariance.diagonal())], rel=0.02)
    assert "take the form as given" in run("show", "best.pkl").stdout


@pytest.mark.parametrize("rows", [36, 200])
def test_only_constants_at_the_least_squares_optimum_have_errors(rows):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, 12))
    y = rng.normal(X.sum(axis=1) + 3 * X[:, 0], 4)
    model, seen = GSGPRegressor(random_state=0, effort=0.1).fit(X, y).model_, set()
    for formula in map(model.pick, range(2, len(model.record.formulas) + 1)):
        predictions = formula.compute(X)
        # Against predictions by least squares, the target has a slope of 1.
        is_shrunk = np.polyfit(predictions, y, 1)[0] > 1.05
        assert not (is_shrunk and formula.constants)
        seen.add((is_shrunk, bool(formula.constants)))
    assert seen >= {(True, False), (False, True)}


def test_refit_keeps_the_form_and_the_old_file():
    train(rise(), "--formula", RISE)
    old = load("best.pkl")
    rise(b1=3.3, b2=0.25, seed=1).to_csv("new.csv", index=False)
    result = run("refit", "best.pkl", "--data", "new.csv")
    new = load("best.pkl")
    assert load(re.search(r"kept as (\S+)\.", result.stderr)[1]).record == old.record
    assert [c.value for c in new.constants.values()] == pytest.approx([3.3, 0.25], rel=0.02)
    assert c_form(new) == c_form(old)
    run("refit", "best.pkl", "--data", "t.csv", "--only", "b1", "--out", "b1.pkl")
    assert load("b1.pkl").constants["b2"] == new.constants["b2"]


def test_refit_scores_an_import_and_keeps_whole_powers():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (200, 2))
    old = from_text("2.5*a**2 + 1.5*b**1.3 + 4")
    new = old.refit(X, rng.normal(2.8 * X[:, 0] ** 2 + 1.5 * X[:, 1] ** 1.6 + 4, 0.01))
    values = sorted(constant.value for constant in new.constants.values())
    assert values == pytest.approx([1.5, 1.6, 2.8, 4], rel=0.02)
    assert new.formula.held_out.rmse < 0.012 and new.formula.calibration
    assert c_form(new) == c_form(old)


def test_a_gain_multiplies_a_formula_under_exp():
    X = np.linspace(0, 2, 50)[:, None]
    old = from_text("exp(1.5 - 0.7*x)")
    new = old.refit(X, 1.2 * old.predict(X), only="gain")
    assert new.predict(X) == pytest.approx(1.2 * old.predict(X), rel=1e-4)


def test_a_large_model_is_refitted_and_few_rows_do_no_harm():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (900, 4))
    terms = [
        f"{w}*gate({a}*x1 + {b}*x2 + {c}*x3 + {d}*x4)" for w, a, b, c, d in rng.normal(size=(60, 5))
    ]
    old = from_text(" + ".join([*terms, "0.7"]), data=X)
    y = rng.normal(old.predict(X), 0.1)
    drifted = 1.3 * y + 3

    def error(model):
        return np.sqrt(np.mean((model.predict(X[600:]) - drifted[600:]) ** 2))

    for rows in (5, 300):
        new = old.refit(X[300 : 300 + rows], drifted[300 : 300 + rows])
        assert error(new) < 0.8 * error(old)
    assert c_form(new) == c_form(old)
    scaled = old.refit(X[300:600], drifted[300:600], only="gain,offset")
    assert np.corrcoef(scaled.predict(X), old.predict(X))[0, 1] > 0.9999
    assert error(scaled) < 0.8 * error(old)


@pytest.mark.parametrize(
    ("rows", "options", "title"),
    [
        (30, (), "Leave-one-out RMSE"),
        (200, (), "Cross-validated RMSE"),
        (200, ("--order-by", "x", "--input", "x"), "Held-out RMSE"),
    ],
)
def test_a_score_is_named_for_how_it_was_measured(cli, rows, options, title):
    x = np.random.default_rng(0).uniform(1, 2, (2, rows))
    pd.DataFrame({"x": x[0], "y": 3 * x[0] + x[1]}).to_csv("rows.csv", index=False)
    cli("train", "--data", "rows.csv", "--formula", "a*x + b", *options)
    shown = cli("show", "best.pkl").stdout
    assert title in shown and ("before the refit" in shown) == title.startswith("Held-out")
    if not options:
        assert cli("refit", "best.pkl", "--data", "rows.csv").exit_code == 0
        assert title in cli("show", "best.pkl").stdout
