import numpy as np
import pytest
import sympy

from gsgp_export import GSGPRegressor
from gsgp_export.engine.problem import Control
from gsgp_export.engine.small.fitting.sample import SearchData
from gsgp_export.engine.small.fitting.work_counter import WorkCounter
from gsgp_export.engine.small.form.algebra import Factor, Term, values_of, variable
from gsgp_export.engine.small.laws.lookalikes import lookalikes
from tests.engine.small.forms import problem_of


def default_of(X, y, **options):
    """The default formula's record, and its expression in a, b, c and so on."""
    model = GSGPRegressor(random_state=0, **options).fit(X, y).model_
    names = dict(zip(model.symbols, sympy.symbols("a:z"), strict=False))
    return model.record.formulas[model.record.default], model.sympy().xreplace(names)


@pytest.mark.parametrize("text", ["3*cos(a) + b**2 + c*d - 1", "a*b/(c + 2*d)", "a*exp(-b*c)"])
def test_forty_exact_rows_with_idle_columns_give_the_law(text):
    law, X = sympy.parse_expr(text), np.random.default_rng(0).uniform(0.5, 3, (40, 6))
    formula, found = default_of(X, sympy.lambdify(sympy.symbols("a:f"), law)(*X.T))
    assert formula.is_law and sympy.simplify(found - law) == 0


def test_an_exact_line_in_many_inputs_has_no_stray_offset():
    X, slopes = np.random.default_rng(0).uniform(1, 2, (40, 10)).round(2), range(2, 12)
    _, found = default_of(X, (X @ slopes).round(2))
    assert found == sympy.Matrix(sympy.symbols("a:j")).dot(list(slopes))


def test_the_lookalikes_of_a_series_include_the_root_that_it_mimics():
    X = np.random.default_rng(0).uniform(1, 2, (100, 2)) * [1, 3]
    problem = problem_of(X, 1 / np.sqrt(1 - (X[:, 0] / X[:, 1]) ** 2))
    sample = SearchData(problem, WorkCounter(Control()), np.random.default_rng(0)).sample(100)
    ratio = Term(0.5, (variable(0, 2), variable(1, -2)))
    with np.errstate(all="ignore"):
        forms = lookalikes((Term(1.0, (Factor("exp", (ratio,)),)),), sample, 0.04)
    np.testing.assert_allclose(values_of(forms[0], X.T), problem.target, rtol=1e-9)


def test_a_law_that_spans_forty_decades():
    X = np.exp(np.random.default_rng(0).uniform(-2, 2.3, (600, 3)))
    formula, found = default_of(X, X[:, 0] * np.expm1(X[:, 1] * X[:, 2]))
    assert formula.is_law and sympy.expand(found) == sympy.parse_expr("a*exp(b*c) - a")


@pytest.mark.parametrize("rows", [150, 1500])
def test_a_law_under_heavy_noise_is_the_default_and_has_no_floors(rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (rows, 4))
    y = X[:, 0] ** 2 / (X[:, 1] * X[:, 2])
    formula, found = default_of(X, y + 0.2 * y.std() * rng.normal(size=rows))
    assert formula.is_law is True
    assert float(found / sympy.parse_expr("a**2/(b*c)")) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("rows", "seed"), [(12, 0), (25, 1), (40, 2), (150, 3)])
def test_noise_is_not_called_a_law(rows, seed):
    rng = np.random.default_rng(seed)
    model = GSGPRegressor(effort=0.3).fit(rng.uniform(1, 5, (rows, 3)), rng.normal(size=rows))
    assert all(formula.is_law is False for formula in model.model_.record.formulas)


def test_a_noisy_regression_is_not_called_a_law():
    rng = np.random.default_rng(0)
    X = rng.uniform(4, 6, (400, 4))
    y = X @ [0.83, 1.37, -0.61, 2.29] + 13.7
    model = GSGPRegressor(random_state=0).fit(X, y + 0.25 * y.std() * rng.normal(size=400)).model_
    assert not any(formula.is_law for formula in model.record.formulas)
    assert np.std(model.predict(X) - y) < 0.06 * y.std()
