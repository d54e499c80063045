"""A quick fit that resists outliers: a short lineage with clipped errors, like Huber's loss."""

from dataclasses import replace

import numpy as np

from gsgp_export.engine.large.lineage import Individual, LineageSettings, advance, initial_forest
from gsgp_export.engine.large.pruning import SizeLimit
from gsgp_export.engine.large.scaling import Batch, Scaling, choose_scaling, scaled_batch
from gsgp_export.engine.large.steps import Prior
from gsgp_export.engine.large.tuning import Schedule
from gsgp_export.engine.problem import Problem
from gsgp_export.engine.settings import Auto
from gsgp_export.support.arrays import Floats, Ints
from gsgp_export.support.scores import typical_error

# It only has to tell gross errors from ordinary ones, and must cost little beside the search.
FITTED_ROWS, _GENERATIONS, _MOVES, _TREES = 1000, 5, 4, 40
# In more dimensions, nearest neighbours are no longer near.
_COORDINATES = 8
# Rows enough to rank the signals by the spread of the terms that read them.
_INFLUENCE_ROWS = 200
# Errors are clipped at this many typical errors, which leaves normal noise alone. The typical error
# is at least the second share of the target's spread, so that a close fit can still move.
_CLIP, _LEAST_ERROR = 3, 0.05
# Targets are clipped at this many spreads: to choose the signals, and to keep float32 finite.
_OUTLYING, _OVERFLOWING = 10.0, 1e6
_BLOCK = 1 << 12


def robust_spread(y: Floats) -> float:
    """The standard deviation of normal values with the same median deviation."""
    return typical_error(y - np.median(y))


def robust_fit(problem: Problem, shuffled: Ints, seed: int) -> tuple[Floats, Floats]:
    """Predictions for all rows, and their coordinates for a search of neighbours.

    The coordinates are the most influential signals, strongest first, each scaled by its influence.
    """
    y, sample = problem.target, shuffled[:FITTED_ROWS]
    part = replace(
        problem, values=problem.values[:, sample], target=y[sample], weights=np.ones(len(sample))
    )
    signals = choose_scaling(replace(part, target=part.target.clip(*_fence(y, _OUTLYING)))).signals
    scaling = Scaling(signals, float(np.median(y)), robust_spread(y))
    if not signals:
        return np.full(len(y), scaling.target_centre), np.zeros((1, len(y)))
    gated = np.array([signal.gated for signal in signals])
    limit = SizeLimit(_TREES, np.ones(len(signals)))
    settings = LineageSettings(Prior(1.0), Schedule(_MOVES, Auto.learning_rate), limit, gated)
    batch = scaled_batch(replace(part, target=part.target.clip(*_fence(y, _OVERFLOWING))), scaling)
    forest, predicted = initial_forest(batch), np.zeros_like(batch.target)
    for generation in range(_GENERATIONS + 1):
        errors = batch.target - predicted
        typical = max(typical_error(errors), _LEAST_ERROR)
        clipped = batch._replace(target=predicted + errors.clip(-_CLIP * typical, _CLIP * typical))
        settings = settings._replace(prior=settings.prior._replace(noise=min(1.0, typical**2)))
        result = advance(forest, (), clipped, [batch], settings, (seed, generation))
        forest, [predicted] = result.next_forest, result.predictions
    values, individual = scaling.values(problem.values), result.individual
    blocks = (values[:, start : start + _BLOCK] for start in range(0, len(y), _BLOCK))
    scaled = np.concatenate([individual.predict(Batch(v, v[0], v[0])) for v in blocks])
    influence = _influence(individual, batch.take(slice(_INFLUENCE_ROWS)))
    strongest = np.argsort(-influence)[:_COORDINATES]
    coordinates = values[individual.forest.signals[strongest]] * influence[strongest, None]
    coordinates = coordinates if len(strongest) else np.zeros((1, len(y)))
    return scaled.astype(np.float64) * scaling.target_spread + scaling.target_centre, coordinates


def _influence(individual: Individual, batch: Batch) -> Floats:
    """How far the prediction moves with each of the individual's signals."""
    forest = individual.forest
    gates = np.abs(forest.slopes).clip(max=2).max(axis=1, initial=0) / 2
    sizes = np.abs(individual.steps) * forest.basis(
        batch.inputs(forest.signals), batch.sqrt_weights
    ).std(1)
    influence = sizes[forest.n_lines :] @ gates
    influence[forest.lines] += sizes[: forest.n_lines]
    return influence[:-1].astype(np.float32)


def _fence(y: Floats, spreads: float) -> tuple[float, float]:
    middle, reach = float(np.median(y)), spreads * robust_spread(y)
    return middle - reach, middle + reach
