from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gsgp_export.engine.adam import Adam
from gsgp_export.engine.folds import deal_folds
from gsgp_export.engine.large.ensemble import grow_ensemble
from gsgp_export.engine.large.forest import MAX_GATES, Forest
from gsgp_export.engine.large.mutation import _select
from gsgp_export.engine.large.pruning import SizeLimit, worth_keeping
from gsgp_export.engine.large.scaling import Batch, scaled_batch
from gsgp_export.engine.large.steps import Prior, solve
from gsgp_export.engine.large.tuning import ProjectedLoss, Schedule, tune
from gsgp_export.engine.problem import Control
from gsgp_export.engine.settings import Auto
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.history import Recorder
from gsgp_export.expr.reconstruction import reconstruct
from gsgp_export.schema.from_arrays import dataset_from_arrays
from tests.generated import noisy_surface, problem_of

PRIOR = Prior(0.1)


def random_forest_and_rows(seed, rows=60):
    rng = np.random.default_rng(seed)
    depth = np.array([3, 3, 2, 1, 1])
    free = np.broadcast_to((np.arange(MAX_GATES) < depth[:, None])[..., None], (5, MAX_GATES, 4))
    slopes = rng.standard_normal(free.shape) * free
    forest = Forest.of(np.arange(3), np.array([1, 0, 1, 1], bool), slopes, free, depth, depth * 0)
    return forest, Batch(
        rng.standard_normal((3, rows)), rng.standard_normal(rows), 0.5 + rng.random(rows)
    )


@pytest.mark.parametrize("seed", range(3))
def test_gradient_matches_finite_differences(seed):
    forest, batch = random_forest_and_rows(seed)
    objective, slopes = ProjectedLoss(forest, batch, PRIOR), forest.slopes[forest.gate_index]

    def loss(at):
        objective.move_to(at)
        penalty = PRIOR.penalties(forest) @ objective.steps**2 + (PRIOR.decay(forest) * at**2).sum()
        return (objective.residual @ objective.residual + penalty) / 2

    expected = np.zeros_like(slopes)
    for index in np.ndindex(slopes.shape):
        nudge = np.zeros_like(slopes)
        nudge[index] = 1e-6
        expected[index] = (loss(slopes + nudge) - loss(slopes - nudge)) / 2e-6
    objective.move_to(slopes)
    np.testing.assert_allclose(
        objective.gradient(slopes), expected, atol=1e-3 * np.abs(expected).max()
    )


def test_adam_follows_the_published_recurrence():
    first, second, adam = np.zeros(1), np.zeros(1), Adam(0.1)
    assert adam.step(np.array([2.0]), first, second, 1) == pytest.approx(0.1)
    mean, square = (0.09 * 2 - 0.1) / 0.19, (0.0099 * 4 + 0.01) / 0.0199
    assert adam.step(np.array([-1.0]), first, second, 2) == pytest.approx(0.1 * mean / square**0.5)


def test_adam_lowers_the_error_and_moves_only_free_slopes():
    forest, batch = random_forest_and_rows(0)
    forest = replace(forest, free=forest.free & np.array([1, 0, 1, 1], bool))
    before, after = (tune(forest, batch, PRIOR, Schedule(moves, 0.1)) for moves in (0, 30))
    assert after.residual @ after.residual < 0.95 * (before.residual @ before.residual)
    np.testing.assert_array_equal(after.forest.slopes[..., 1], forest.slopes[..., 1])


def test_the_filter_takes_one_tree_of_a_class_and_none_that_is_present():
    forest, batch = random_forest_and_rows(1)
    tuned = tune(forest, batch, Prior(1e-6), Schedule(0))
    useful, other = batch.target * batch.sqrt_weights, np.random.default_rng(0).standard_normal(60)
    values = np.array(
        [useful, 3 * useful - 2 * batch.sqrt_weights, 5 * tuned.semantics.trees[0], other]
    )
    values[:2] += [[1], [3]] * other[::-1]
    chosen = _select(tuned, values, values @ tuned.residual, 0.0, 2)
    assert sorted(chosen) in ([0, 3], [1, 3])


def test_pruning_keeps_exactly_the_terms_that_make_the_target():
    forest, batch = random_forest_and_rows(2, rows=400)
    basis = forest.basis(batch.inputs(forest.signals), np.ones(400))
    tuned = tune(
        forest,
        batch._replace(target=4 * basis[3] - 2 * basis[6]),
        Prior(1e-4),
        Schedule(0),
    )
    kept = worth_keeping(forest, tuned.solution, 1e-3, SizeLimit(100, np.ones(3)))
    assert np.flatnonzero(kept).tolist() == [2, 3, 6]


def test_steps_keep_their_signs():
    rng = np.random.default_rng(0)
    basis, signs = rng.standard_normal((12, 50)), rng.choice([-1, 0, 1], 12)
    moments = basis @ rng.standard_normal(50)
    free, held = (solve(basis @ basis.T, moments, np.zeros(12), s).steps for s in (None, signs))
    assert (free * signs < 0).any()
    assert (held * signs >= 0).all()
    assert held.any()


def grown(problem):
    recorder, folds = Recorder(problem.n_inputs), deal_folds(problem.groups, None, 0)
    ensemble = grow_ensemble(problem, folds, Auto(effort=0.2), Control(), recorder, np.inf)
    candidates = [*ensemble.linear, *ensemble.students(np.inf), ensemble.crossover]
    return recorder.history(), candidates


def awkward_frame():
    X, y = noisy_surface(300)
    rng = np.random.default_rng(1)
    level = rng.integers(3, size=300)
    frame = pd.DataFrame(
        {"far": 1.7e9 + 50 * X[:, 0], "skewed": np.exp(6 * X[:, 1]), "tiny": 1e-20 * X[:, 2]}
    )
    frame = frame.assign(kind=np.array(["a", "b", "c"])[level], same=7.0)
    frame = frame.assign(count=np.floor(rng.lognormal(1, 1.5, 300)))
    return frame, y + level * X[:, 0]


@pytest.mark.parametrize("table", [noisy_surface(), noisy_surface(150, 70), awkward_frame()])
def test_reconstruction_equals_the_engines_outputs(table):
    X, y = table
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    problem = problem_of(X, y, weights)
    history, large = grown(problem)
    assert len(large[-1].source.parts) >= 6
    for candidate in large:
        scaling, parts, *_ = candidate.source
        scaled = sum(share * part.predict(scaled_batch(problem, scaling)) for share, part in parts)
        own = scaled.astype(float) * scaling.target_spread + scaling.target_centre
        graph = reconstruct(history, candidate.individual)
        # The engine works in float32.
        rebuilt = evaluate(graph, dataset_from_arrays(X, y).X)
        np.testing.assert_allclose(rebuilt, own, rtol=0, atol=1e-4 * y.std())
    assert any(node.op == "gate" for node in graph.nodes)


def test_the_history_holds_mutations_removed_trees_and_a_crossover():
    steps = grown(problem_of(*noisy_surface()))[0].steps
    [crossover] = [step for step in steps if step.operator == "crossover"]
    assert sum(crossover.shares) == pytest.approx(1)
    weights = np.concatenate([step.weights for step in steps if step.operator == "mutation"])
    assert (weights == 0).any()
    assert (weights != 0).any()
