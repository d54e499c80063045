import numpy as np
import pytest

from gsgp_export.engine.auto import run_auto
from gsgp_export.engine.blend import Blend
from gsgp_export.engine.candidate import Candidate, Outcome, OutOfFold
from gsgp_export.engine.folds import deal_folds
from gsgp_export.engine.front import build_front
from gsgp_export.engine.large.crossover import Mixture
from gsgp_export.engine.output import LOG, Output
from gsgp_export.engine.problem import Control
from gsgp_export.engine.settings import Auto
from gsgp_export.expr.history import Recorder
from gsgp_export.schema.from_arrays import dataset_from_arrays
from tests.generated import noisy_surface, problem_of

X = np.random.default_rng(0).uniform(-1, 1, (60, 4))
Y = np.maximum(X[:, 0], 0)
PROBLEM, SCHEMA = problem_of(X, Y), dataset_from_arrays(X, Y).measured_schema()
FOLDS = deal_folds(PROBLEM.groups, None, 0)
PLAIN = Output()


def front_of(predictions, output=PLAIN, max_nodes=None, exact=None):
    """Candidate k is a sum of k inputs, with 1, 3, 7, 10 or 13 nodes, and these predictions."""
    recorder = Recorder(4)
    candidates = [
        Candidate(recorder.birth([(2, j) for j in range(k)]), OutOfFold(FOLDS, values), k == exact)
        for k, values in enumerate(predictions)
    ]
    return build_front(Outcome(recorder.history(), candidates), PROBLEM, SCHEMA, output, max_nodes)


def sizes(front):
    return [point.size for point in front.points]


def test_a_formula_must_beat_all_smaller_ones_and_the_default_by_a_margin():
    front = front_of([Y + error for error in (1, 0.5, 0.6, 0.2, 0.1995)])
    assert sizes(front) == [1, 3, 10, 13]
    assert [point.validation_rmse for point in front.points] == pytest.approx([1, 0.5, 0.2, 0.1995])
    assert front.chosen.size == 10


def test_an_exact_formula_ends_the_front():
    front = front_of([Y + 1, Y + 1e-15, Y], exact=1)
    assert (sizes(front), front.default) == ([1, 3], 1)


def test_the_floor_counts_in_the_size_and_the_error_before_the_choice():
    predictions, floor = [Y + 1, X[:, 0], Y + 0.1], Output(low=0.0, floor_is_implied=True)
    assert front_of(predictions).chosen.size == 7
    floored = front_of(predictions, floor).chosen
    assert (floored.size, floored.validation_rmse) == (5, 0)
    assert sizes(front_of(predictions, floor, max_nodes=4)) == [1]


def test_bounds_are_taken_to_the_scale_of_the_link():
    sums = np.array([-5.0, 0.5, 5.0])
    assert Output(LOG, 1, np.e).bounded(sums) == pytest.approx([0, 0.5, 1])
    assert Output(LOG, -1, None).bounded(sums) == pytest.approx(sums)


@pytest.mark.parametrize("ordered", [False, True])
def test_both_searches_predict_the_same_rows_out_of_fold(ordered):
    X, y = noisy_surface()
    problem = problem_of(X, y, order=np.arange(200.0) if ordered else None)
    candidates = run_auto(problem, Auto(effort=0.2), Control()).candidates
    folds = candidates[0].out_of_fold.folds
    assert all(candidate.out_of_fold.folds is folds for candidate in candidates)
    assert folds.rows.tolist() == list(range(100 * ordered, 200))
    large = [c.out_of_fold for c in candidates if isinstance(c.source, Mixture | Blend)]
    constant, *small = (c.out_of_fold for c in candidates[len(large) :])
    for fit, check in folds.splits():
        assert constant.predictions[np.isin(folds.rows, check)] == pytest.approx(y[fit].mean())
    # Predictions in another order of rows would do worse than the constant.
    for best in (large[-1], small[-1]):
        assert best.residuals(problem).std() < constant.residuals(problem).std()
