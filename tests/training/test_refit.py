import numpy as np
import pandas as pd
import pytest

from gsgp_export import load
from gsgp_export.engine.folds import held_out_rows
from gsgp_export.engine.refit import refit_candidates
from gsgp_export.engine.small.search import search_small
from gsgp_export.support.scores import rmse
from tests.generated import noisy_surface, quick


def scored_and_saved(X, y, **options):
    return (quick(test_size=0.2, refit=r, **options).fit(X, y).model_ for r in (False, True))


def held_rows(count):
    return held_out_rows(np.arange(count), None, 0.2, np.random.default_rng(0))


def operators(formula):
    return sorted(node.op for node in formula.graph.nodes if node.op not in ("const", "max", "min"))


@pytest.mark.parametrize("noise", [0.3, 3.0])
def test_small_formulas_keep_their_form_and_learn_from_the_held_out_rows(noise):
    X, y = noisy_surface(150, inputs=8, noise=noise)
    held = held_rows(150)
    y[held] += noise
    scored, saved = scored_and_saved(X, y, max_nodes=60)
    assert saved.record.default == scored.record.default
    assert saved.record.training.rows == 150
    for k in range(1, len(scored.record.formulas) + 1):
        before, after = scored.pick(k), saved.pick(k)
        assert operators(after.formula) == operators(before.formula)
        assert after.formula.held_out == before.formula.held_out
        assert rmse(after.predict(X[held]) - y[held]) < rmse(before.predict(X[held]) - y[held])


def test_the_large_model_learns_from_the_held_out_rows_without_growing(tmp_path):
    rng = np.random.default_rng(0)
    slopes, X, fresh = (rng.normal(size=(rows, 6)) for rows in (12, 800, 3000))

    def truth(X):
        return np.tanh(X @ slopes.T / 2).reshape(len(X), -1, 2).prod(axis=2).sum(axis=1)

    scored, saved = scored_and_saved(X, truth(X) + 0.1 * rng.normal(size=800), effort=0.5)
    assert 400 < saved.n_nodes <= scored.n_nodes
    before, after = (rmse(model.predict(fresh) - truth(fresh)) for model in (scored, saved))
    assert after < before
    saved.save(tmp_path / "model.pkl")
    assert load(tmp_path / "model.pkl").formula.graph == saved.formula.graph


def test_an_exact_law_stays_exact():
    X = np.random.default_rng(0).uniform(1, 3, (80, 2))
    scored, saved = scored_and_saved(X, 3 * X[:, 0] ** 2 / X[:, 1], effort=1)
    assert saved.n_nodes == scored.n_nodes
    np.testing.assert_allclose(saved.predict(X), 3 * X[:, 0] ** 2 / X[:, 1], rtol=1e-12)


def test_a_monotone_input_stays_monotone():
    _, saved = scored_and_saved(*noisy_surface(), increasing=["x1"])
    sweep = np.full((50, 4), 0.5)
    sweep[:, 0] = np.linspace(0.02, 0.98, 50)
    assert (np.diff(saved.predict(sweep)) >= -1e-12).all()


def test_a_gap_or_a_category_seen_only_in_held_out_rows_does_no_harm():
    X, y = noisy_surface()
    held = np.flatnonzero(held_rows(200))
    frame = pd.DataFrame(X).add_prefix("x").assign(kind="usual")
    frame.loc[held[:10], "x3"], frame.loc[held[10], "kind"] = np.nan, "rare"
    _, saved = scored_and_saved(frame, y)
    assert rmse(saved.predict(frame) - y) < 0.6


def test_a_published_method_saves_the_individual_that_was_scored():
    options = {"method": "gsgp", "generations": 5, "population": 20, "effort": None}
    scored, saved = scored_and_saved(*noisy_surface(), **options)
    assert saved.formula == scored.formula
    assert not saved.record.training.refitted


def nearly_exact_table():
    rng = np.random.default_rng(0)
    slopes, X = rng.normal(size=(12, 6)), rng.normal(size=(800, 6))
    return X, np.tanh(X @ slopes.T / 2).reshape(len(X), -1, 2).prod(axis=2).sum(axis=1)


def refit_after(monkeypatch, **constants):
    def changed(*args):
        for name, value in constants.items():
            monkeypatch.setattr(f"gsgp_export.engine.large.lineage.{name}", value)
        return refit_candidates(*args)

    monkeypatch.setattr("gsgp_export.training.refit.refit_candidates", changed)


def test_a_lineage_that_adam_overshoots_keeps_its_constants_and_still_learns(monkeypatch):
    refit_after(monkeypatch, _FINISHING_RATE=3000.0)
    X, y = nearly_exact_table()
    scored, saved = scored_and_saved(X, y, effort=0.3)
    assert saved.record.training.refitted
    assert rmse(saved.predict(X) - y) < rmse(scored.predict(X) - y)


def test_tuning_that_makes_the_default_worse_is_undone(monkeypatch):
    refit_after(monkeypatch, _FINISHING_RATE=300.0, _OVERSHOOT=np.inf)
    scored, saved = scored_and_saved(*nearly_exact_table(), effort=0.3)
    assert saved.n_nodes > 400
    assert saved.record == scored.record


def test_a_student_that_fills_a_budget_is_as_good_after_the_refit():
    X, y = nearly_exact_table()
    y += 0.1 * np.random.default_rng(1).normal(size=len(y))
    scored, saved = scored_and_saved(X, y, effort=0.3, max_nodes=2000)
    assert saved.record.training.refitted
    assert 1500 < saved.n_nodes <= 2000
    assert rmse(saved.predict(X) - y) < 1.02 * rmse(scored.predict(X) - y)


def test_a_student_stays_as_scored_if_the_refit_has_no_time(monkeypatch):
    def late(candidates, history, before, problem, control):
        control.deadline = -np.inf
        return refit_candidates(candidates, history, before, problem, control)

    monkeypatch.setattr("gsgp_export.training.refit.refit_candidates", late)
    X, y = nearly_exact_table()
    scored, saved = scored_and_saved(X, y, effort=0.3, max_nodes=2000)
    assert saved.record.training.refitted
    assert rmse(saved.predict(X) - scored.predict(X)) < 0.1 * rmse(scored.predict(X) - y)


def test_a_small_search_that_uses_up_the_time_does_not_spoil_the_student(monkeypatch):
    def slow(problem, folds, allowed, control, recorder):
        found = search_small(problem, folds, allowed, control, recorder)
        control.deadline = -np.inf
        return found

    X, y = nearly_exact_table()
    estimator = quick(effort=0.3, max_nodes=2000, test_size=0)
    in_time = rmse(estimator.fit(X, y).predict(X) - y)
    monkeypatch.setattr("gsgp_export.engine.auto.search_small", slow)
    assert rmse(estimator.fit(X, y).predict(X) - y) < 1.02 * in_time
