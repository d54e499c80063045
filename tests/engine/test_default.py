"""Which formula of the front becomes the default."""

from dataclasses import replace

import numpy as np
import pytest

from gsgp_export import GSGPRegressor
from gsgp_export.engine.candidate import Candidate, Outcome, OutOfFold
from gsgp_export.engine.folds import deal_folds
from gsgp_export.engine.front import FrontPoint, _default, build_front
from gsgp_export.engine.output import Output
from gsgp_export.expr.history import Recorder
from tests.engine.small.forms import problem_of

ROWS = 400
RNG = np.random.default_rng(0)
PROBLEM = problem_of(RNG.normal(size=(ROWS, 4)), 5 * RNG.normal(size=ROWS))
ERRORS, OTHER_ERRORS = (
    errors / np.sqrt(np.mean(errors**2)) for errors in RNG.normal(size=(2, ROWS))
)


def front_of(errors, law=None, problem=PROBLEM):
    """Candidate k is a sum of k + 1 inputs, and has these out-of-fold errors."""
    recorder, folds = Recorder(4), deal_folds(problem.groups, None, 0)
    candidates = [
        Candidate(
            recorder.birth([(2, j) for j in range(k + 1)]),
            OutOfFold(folds, problem.target + own),
            is_law=k == law,
        )
        for k, own in enumerate(errors)
    ]
    return build_front(Outcome(recorder.history(), candidates), problem, None, Output(), None)


@pytest.mark.parametrize(
    ("smaller", "default"),
    [(1.004 * ERRORS, 0), (1.02 * ERRORS, 1), (1.02 * OTHER_ERRORS, 0), (1.04 * OTHER_ERRORS, 1)],
)
def test_a_small_gain_counts_only_if_the_paired_errors_confirm_it(smaller, default):
    assert front_of([smaller, ERRORS]).default == default


def test_copies_of_a_row_confirm_no_more_than_the_row():
    groups = np.arange(ROWS) // 40
    best, smaller = np.ones(ROWS), 1.02 + 0.15 * (-1) ** groups
    assert front_of([smaller - 0.005, best]).default == 1
    assert front_of([smaller - 0.005, best], problem=replace(PROBLEM, groups=groups)).default == 0


def test_a_law_stays_on_the_front_and_is_the_default_unless_it_is_worse():
    assert front_of([ERRORS, 1.005 * ERRORS], law=1).default == 1
    worse = front_of([ERRORS, 1.2 * ERRORS], law=1)
    assert (len(worse.points), worse.default) == (2, 0)


@pytest.mark.parametrize(
    ("errors", "default"),
    [
        ({30: 1.009, 9000: 1}, 30),
        ({30: 1.009, 50: 1.001, 9000: 1}, 50),
        ({3000: 1.009, 9000: 1.004, 20_000: 1}, 9000),
        ({9000: 1.009, 30_000: 1}, 30_000),
        ({9000: 1.019, 24_000: 1.012, 80_000: 1}, 24_000),
        ({24_000: 1.021, 500_000: 1}, 500_000),
    ],
)
def test_error_is_conceded_for_reading_and_for_speed_and_hardly_otherwise(errors, default):
    folds = deal_folds(PROBLEM.groups, None, 0)
    points = [
        FrontPoint(Candidate(0, OutOfFold(folds, PROBLEM.target + e * ERRORS)), None, size, e)
        for size, e in errors.items()
    ]
    assert points[_default(points, PROBLEM)].size == default


def test_a_short_formula_that_explains_an_even_table_stays_the_default():
    sizes = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.random((1000, 10))
        y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
        y += 5 * X[:, 4] + rng.standard_normal(1000)
        sizes.append(GSGPRegressor(random_state=seed).fit(X, y).model_.n_nodes)
    assert np.median(sizes) <= 100
