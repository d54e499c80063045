"""Finding the few rows that are wild, so that `auto` can leave them out.

A row is distrusted only when nothing else in the table backs it up: not a skewed target, not its
neighbours, and not a target that follows its far-out input.
"""

from dataclasses import replace

import numpy as np

from gsgp_export.arrays import Bools, Floats, Ints
from gsgp_export.engine.auto.lineage import Individual, advance, founder
from gsgp_export.engine.auto.plan import make_plan
from gsgp_export.engine.auto.scaling import Batch, Scaling, choose_scaling, scaled_batch
from gsgp_export.engine.auto.settings import Auto
from gsgp_export.engine.problem import Problem

_FEWEST_ROWS = 15
# More than this share of the rows is not a few.
_MOST_TARGETS, _MOST_CELLS = 0.1, 0.02
# A wild cell lies this many times the other cells' range beyond them.
_CELL_GAP = 10.0
# A wild error is this many typical errors, and this share of the target's spread.
_WILD, _GROSS = 7.0, 1.0
_PILOT_ROWS, _PILOT_GENERATIONS, _PILOT_MOVES = 1000, 5, 4
_NEIGHBOURS, _NEIGHBOUR_ROWS = 10, 20_000
_BLOCK = 1 << 14


def distrusted_rows(problem: Problem, seed: int) -> Ints:
    """Their positions, in order."""
    y = problem.target
    if len(y) < _FEWEST_ROWS:
        return np.empty(0, int)
    cells = _rows_with_wild_cells(problem)
    # Where most targets are equal, the others are the signal.
    targets = _rows_with_wild_targets(problem, cells, seed) if _spread(y) > 0 else cells
    return np.flatnonzero(cells | targets)


def _rows_with_wild_cells(problem: Problem) -> Bools:
    y, rows = problem.target, len(problem.target)
    few, wild = max(1, int(_MOST_CELLS * rows)), np.zeros(rows, bool)
    for cells in problem.values:
        ordered = np.sort(cells)
        if ordered[rows // 4] == ordered[-1 - rows // 4]:
            continue
        low, high = ordered[few], ordered[-1 - few]
        top, bottom = _gap(ordered[-1 - few :] - low), _gap(high - ordered[few::-1])
        found = (cells - low >= top) | (high - cells >= bottom)
        if found.any():
            usual, margin = y[~found], np.ptp(y[~found]) / 2
            wild |= found & (y > usual.min() - margin) & (y < usual.max() + margin)
    # Where far-out cells are common, they are what this table is like.
    return wild & (wild.sum() <= few)


def _gap(distances: Floats) -> float:
    """Among rising distances, the first that is far beyond the one before."""
    jumps = np.flatnonzero(distances[1:] > (1 + _CELL_GAP) * distances[:-1])
    return distances[jumps[0] + 1] if len(jumps) else np.inf


def _rows_with_wild_targets(problem: Problem, ignored: Bools, seed: int) -> Bools:
    y, spread = problem.target, _spread(problem.target)
    rng = np.random.default_rng([seed, 4])
    usable = rng.permutation(np.flatnonzero(~ignored))
    predicted, places = _pilot(problem, usable[:_PILOT_ROWS], seed)
    errors = y - predicted
    wild = np.abs(errors) > np.maximum(_WILD * _local_spread(errors, predicted), _GROSS * spread)
    if (y >= 0).mean() > 1 - _MOST_TARGETS:
        wild &= (errors < 0) | ~_is_in_tail(y, wild)
    if wild.mean() > _MOST_TARGETS:
        return np.zeros_like(wild)
    suspects, peers = np.flatnonzero(wild), usable[:_NEIGHBOUR_ROWS]
    wild[suspects] = _stand_alone(suspects, peers, places, y, errors)
    return wild


def _pilot(problem: Problem, sample: Ints, seed: int) -> tuple[Floats, Floats]:
    """A short lineage that sees each error clipped. Also where rows lie, by what matters to it."""
    y = problem.target
    part = replace(
        problem, values=problem.values[:, sample], target=y[sample], weights=np.ones(len(sample))
    )
    signals = choose_scaling(replace(part, target=part.target.clip(*_fence(y)))).signals
    scaling = Scaling(signals, float(np.median(y)), _spread(y))
    if not signals:
        return np.full(len(y), scaling.target_centre), np.zeros((1, len(y)))
    rules = make_plan(replace(part, directions=None), scaling, Auto())[0].rules
    rules = rules._replace(schedule=rules.schedule._replace(moves=_PILOT_MOVES))
    batch = scaled_batch(replace(part, target=part.target.clip(*_fence(y, 1e6))), scaling)
    forest, predicted = founder(batch), np.zeros_like(batch.target)
    for generation in range(_PILOT_GENERATIONS + 1):
        errors = batch.target - predicted
        typical = max(1.48 * float(np.median(np.abs(errors))), 0.05)
        tamed = batch._replace(target=predicted + errors.clip(-3 * typical, 3 * typical))
        rules = rules._replace(prior=rules.prior._replace(noise=min(1.0, typical**2)))
        result = advance(forest, (), tamed, [batch], rules, (seed, generation))
        forest, [predicted] = result.heir, result.predictions
    values, individual = scaling.values(problem.values), result.individual
    blocks = (values[:, start : start + _BLOCK] for start in range(0, len(y), _BLOCK))
    scaled = np.concatenate([individual.predict(Batch(v, v[0], v[0])) for v in blocks])
    influence = _influence(individual, batch.take(slice(200)))
    places = values[individual.forest.signals] * influence[:, None]
    return scaled.astype(np.float64) * scaling.target_spread + scaling.target_centre, places


def _influence(individual: Individual, batch: Batch) -> Floats:
    """How far the prediction moves with each of the individual's signals."""
    forest = individual.forest
    gates = np.abs(forest.slopes).clip(max=2).max(axis=1, initial=0) / 2
    sizes = np.abs(individual.steps) * forest.basis(batch.inputs(forest.signals), batch.root).std(1)
    influence = sizes[forest.n_lines :] @ gates
    influence[forest.lines] += sizes[: forest.n_lines]
    return influence[:-1].astype(np.float32)


def _is_in_tail(y: Floats, suspects: Bools) -> Bools:
    """A skewed target's high values follow one another at a modest ratio; wild ones jump."""
    low, middle, high = np.quantile(y, [0.1, 0.5, 0.9])
    if high - middle < 1.7 * (middle - low):
        return np.zeros_like(suspects)
    top = np.sort(y[y >= high]) - low
    jumps = np.flatnonzero(top[1:] > _CELL_GAP * top[:-1])
    return y - low < (top[jumps[0] + 1] if len(jumps) else np.inf)


def _stand_alone(suspects: Ints, peers: Ints, places: Floats, y: Floats, errors: Floats) -> Bools:
    """Whether each suspect is far from all but one of its neighbours, unlike a step or a peak."""
    alone, others = np.ones(len(suspects), bool), places[:, peers].astype(np.float64)
    lengths, count = (others * others).sum(axis=0), min(_NEIGHBOURS, len(peers) - 2)
    for start in range(0, len(suspects), 256):
        rows = suspects[start : start + 256]
        distances = lengths - 2 * places[:, rows].T @ others
        distances[rows[:, None] == peers] = np.inf
        near = peers[np.argpartition(distances, count, axis=1)[:, :count]]
        side = np.sign(errors[rows])[:, None]
        lead = np.sort(side * (y[rows, None] - y[near]), axis=1)[:, 1]
        shared = np.sort(side * errors[near], axis=1)[:, -2]
        alone[start : start + 256] = np.minimum(
            lead * 1.5, abs(errors[rows]) - shared
        ) > 0.75 * abs(errors[rows])
    return alone


def _local_spread(errors: Floats, predicted: Floats) -> Floats:
    """The typical error among rows with like predictions, and at least that among all."""
    spread = np.full(len(errors), 1.48 * np.median(np.abs(errors)))
    for rows in np.array_split(np.argsort(predicted), np.clip(len(errors) // 30, 1, 20)):
        spread[rows] = max(spread[rows[0]], 1.48 * np.median(np.abs(errors[rows])))
    return spread


def _spread(y: Floats) -> float:
    return 1.48 * float(np.median(np.abs(y - np.median(y))))


def _fence(y: Floats, spreads: float = 10.0) -> tuple[float, float]:
    middle, reach = float(np.median(y)), spreads * _spread(y)
    return middle - reach, middle + reach
