"""Adam in each gate's own coordinates, and on parts of the rows."""

import numpy as np
import pytest

from gsgp_export.engine.large.forest import MAX_GATES, Forest
from gsgp_export.engine.large.frames import Frames
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.steps import Prior
from gsgp_export.engine.large.tuning import Schedule, tune
from tests.engine.large.test_mathematics import random_forest_and_rows


def squared_error(tuned):
    return tuned.residual @ tuned.residual


@pytest.mark.parametrize("freedom", [0, 0.5, 1])
def test_a_move_changes_the_loss_alike_in_both_coordinates(freedom):
    rng = np.random.default_rng(0)
    inputs = np.vstack([rng.normal(2, 1, (3, 50)), np.ones(50)])
    free = np.column_stack([rng.random((6, 3)) < 0.6, np.ones(6, bool)])
    frames = Frames.of(rng.random((6, 50)) ** 8, inputs, free, freedom)
    gradient, move = rng.standard_normal((2, 6, 4)) * free
    change = frames.slope_change(move)
    assert (gradient * change).sum() == pytest.approx(
        (frames.local_gradient(gradient) * move).sum()
    )
    assert not change[~free].any()
    assert np.array_equal(change, move) == (freedom == 0)


def test_a_gate_far_from_the_centre_steepens_in_place():
    x = np.linspace(-2, 2, 400)
    u = 9 * (x - 1.5)
    batch = Batch(x[None], u / np.sqrt(1 + u * u), np.ones(400))
    slopes = np.zeros((1, MAX_GATES, 2))
    slopes[0, 0] = 4, -6
    one = np.ones(1, int)
    forest = Forest.of(one - 1, np.array([False, True]), slopes, slopes != 0, one, one)
    plain, own = (tune(forest, batch, Prior(1e-4, freedom=f), Schedule(40, 0.4)) for f in (0, 1))
    slope, bias = own.forest.slopes[0, 0]
    assert slope > 7 and -bias / slope == pytest.approx(1.5, abs=0.01)
    assert squared_error(own) < squared_error(plain) / 3


def test_moves_on_parts_of_the_rows_end_with_the_steps_for_all():
    forest, batch = random_forest_and_rows(0, rows=3000)
    other, _ = random_forest_and_rows(1)
    batch = batch._replace(target=other.basis(batch.inputs(other.signals), np.ones(3000)).sum(0))
    prior, schedule = Prior(1e-3), Schedule(30, 0.2)
    still, whole = tune(forest, batch, prior, Schedule(0)), tune(forest, batch, prior, schedule)
    parts = tune(forest, batch, prior, schedule._replace(rows_per_tree=1))
    assert not np.allclose(parts.forest.slopes, whole.forest.slopes)
    assert squared_error(parts) < 1.3 * squared_error(whole) < squared_error(still) / 2
    solved = tune(parts.forest, batch, prior, Schedule(0))
    np.testing.assert_array_equal(parts.solution.steps, solved.solution.steps)
