from dataclasses import replace

import numpy as np
import pytest

from gsgp_export.engine.blend import best_blend
from gsgp_export.engine.candidate import Candidate, OutOfFold
from gsgp_export.engine.folds import deal_folds
from gsgp_export.engine.problem import Control
from gsgp_export.engine.refit import refit_candidates
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.history import Recorder
from gsgp_export.expr.reconstruction import reconstruct
from tests.generated import problem_of

RNG = np.random.default_rng(0)
y = RNG.uniform(-10, 10, 2000)
# Each of the first two inputs is a prediction of y, and their errors are independent.
X = y[:, None] + RNG.standard_normal((2000, 2))
X = np.column_stack([X, y + 2 * (X[:, 0] - y)])
PROBLEM = problem_of(X, y)


def parents(recorder):
    folds = deal_folds(PROBLEM.groups, None, 0)
    return [
        Candidate(recorder.regression([(1.0, k)], 0.0), OutOfFold(folds, X[:, k])) for k in range(3)
    ]


def test_independent_errors_are_averaged_and_the_small_parent_is_bounded():
    recorder = Recorder(3)
    large, small, _ = parents(recorder)
    child = best_blend(large, [small], PROBLEM, recorder).child(large)
    assert child.out_of_fold.rmse(PROBLEM) == pytest.approx(0.5**0.5, rel=0.06)
    history, [step] = refit_candidates([child], recorder.history(), PROBLEM, PROBLEM, Control())
    for graph in reconstruct(recorder.history(), child.individual), reconstruct(history, step):
        np.testing.assert_allclose(evaluate(graph, X), child.out_of_fold.predictions, atol=1e-12)
        assert evaluate(graph, np.array([[0, 1e9, 0]])) == pytest.approx(5, abs=0.1)


def test_a_parent_that_adds_nothing_or_is_overfitted_is_left_out():
    recorder = Recorder(3)
    large, small, worse = parents(recorder)
    overfitted = replace(small, out_of_fold=replace(small.out_of_fold, selection_bias=0.1))
    for partner in (worse, overfitted):
        assert not best_blend(large, [partner], PROBLEM, recorder)


def test_a_bounded_parent_never_holds_back_a_trend():
    recorder = Recorder(3)
    large, small, _ = parents(recorder)
    features = [feature._replace(is_trend=True) for feature in PROBLEM.features]
    assert not best_blend(large, [small], replace(PROBLEM, features=features), recorder)
