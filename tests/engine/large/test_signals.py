from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gsgp_export.engine.large.gates import _reaches
from gsgp_export.engine.large.scaling import choose_scaling
from gsgp_export.engine.large.steps import Prior
from gsgp_export.engine.large.tuning import Schedule, tune
from gsgp_export.support.scores import rmse
from tests.engine.large.test_mathematics import random_forest_and_rows
from tests.generated import problem_of, quick


def trips(rows, seed):
    rng = np.random.default_rng(seed)
    start, length, other = rng.uniform(10, 30, rows), 0.05 * rng.random(rows), rng.random(rows)
    y = 3.0 * (length > 0.03) + np.sin(9 * other) + 0.1 * rng.standard_normal(rows)
    return np.column_stack([start, other, start + length]), y


def test_the_gap_between_near_twins_is_a_signal_unless_one_is_monotone():
    problem = problem_of(*trips(800, 0))
    pairs = [(s.feature, s.minus) for s in choose_scaling(problem).signals if s.minus is not None]
    assert pairs == [(2, 0)]
    held = replace(problem, directions=np.array([1.0, 0, 0]))
    assert all(signal.minus is None for signal in choose_scaling(held).signals)
    new, truth = trips(800, 1)
    assert rmse(quick(effort=0.3).fit(*trips(800, 0)).predict(new) - truth) < 0.4


def test_a_category_of_two_levels_is_one_signal():
    frame = pd.DataFrame({"kind": list("aab" * 10)})
    assert len(choose_scaling(problem_of(frame, np.arange(30.0))).signals) == 1


def test_a_sharp_gate_is_narrower_where_the_rows_crowd():
    rng = np.random.default_rng(0)
    inputs = np.sort(rng.lognormal(0, 1.5, (1, 1000))) / 4
    crowded, sparse = (
        np.median(_reaches(inputs, np.zeros(50, int), np.full(50, row), rng)) for row in (200, 950)
    )
    assert crowded < sparse / 10


@pytest.mark.parametrize(
    ("name", "hours", "is_cycle"),
    [("hr", 24, True), ("pickupHour", 24, True), ("hours_worked", 24, False), ("hour", 99, False)],
)
def test_a_number_that_is_the_hour_of_the_day_gets_its_cycle(name, hours, is_cycle):
    hour = np.arange(200.0) % hours
    model = quick(effort=0.01, max_nodes=5).fit(pd.DataFrame({name: hour}), hour % 7).model_
    assert ("hour" in model.schema.columns[0].derived) == is_cycle


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("slope", [np.inf, np.nan])
def test_a_tree_that_overflows_is_dropped_and_the_rest_are_tuned(slope):
    forest, batch = random_forest_and_rows(0)
    expected = tune(forest.take(np.array([0, 1, 3, 4])), batch, Prior(0.1), Schedule(3, 0.1))
    forest.slopes[2, 0, 1] = slope
    tuned = tune(forest, batch, Prior(0.1), Schedule(3, 0.1))
    np.testing.assert_array_equal(tuned.residual, expected.residual)


def test_a_heavy_tail_from_zero_is_also_read_by_its_logarithm():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.floor(rng.lognormal(1, 2, 3000)), rng.random((3000, 2))])
    truth = np.sin(np.log1p(X[:, 0]) * (1 + X[:, 1])) + X[:, 2]
    y = truth[:600] + 0.1 * rng.standard_normal(600)
    shifted = [s.feature for s in choose_scaling(problem_of(X[:600], y)).signals if s.shift]
    assert shifted == [0]
    model = quick(effort=0.5).fit(X[:600], y).model_
    assert np.median(np.abs(model.predict(X[600:]) - truth[600:])) < 0.04
    with pytest.warns(Warning, match="range"):
        assert np.isfinite(model.predict([[-50, 0.5, 0.5]])).all()
