"""Random gates, from which mutation builds its trees: smooth ones, and sharp ones for steps."""

import numpy as np

from gsgp_export.engine.large.forest import Forest
from gsgp_export.support.arrays import Bools, Floats, Ints, evenly

# The share of smooth gates that start on two signals.
_PAIRED = 0.3
# The share of gates in which Adam may bring in every signal.
_OPEN = 0.3
# Among more signals than this the share falls, since each one costs nodes and adds variance.
_ALL_OPEN = 8
# Among more signals than this, only those already in use.
_OPEN_SIGNALS = 32
# Among more signals than this, a signal's use so far counts for more, so that it is drawn as often.
_FEW_SIGNALS = 30
# The standard deviation of the logarithm of a smooth gate's steepness.
_STEEPNESS_SCATTER = 0.6
# The share of gates that are sharp. Such a gate rises across a share of the rows, whose median is
# the second number, and whose logarithm has the third as its standard deviation.
_SHARP, _SHARP_WIDTH, _WIDTH_SCATTER = 0.45, 0.06, 1.0
# Rows enough to measure those shares.
_RANKED_ROWS = 256
# In a signal's spreads. A steeper gate would lose its place to float32's rounding, or to Adam.
_LEAST_REACH = 0.003


def random_gates(
    forest: Forest,
    inputs: Floats,
    steepness: Floats,
    count: int,
    detail: float,
    rng: np.random.Generator,
) -> tuple[Floats, Bools]:
    """Slopes of gates on one or two signals, each centred on a random row; and which may move."""
    gated = steepness > 0
    usage = np.abs(forest.slopes[..., :-1]).clip(max=1).sum(axis=(0, 1))
    first, second = _draw((1 + usage * max(1, len(usage) / _FEW_SIGNALS)) * gated, (2, count), rng)
    slopes, everyone = np.zeros((count, len(inputs)), inputs.dtype), np.arange(count)
    is_sharp = rng.random(count) < _SHARP * detail
    is_paired = (rng.random(count) < _PAIRED) & ~is_sharp
    slopes[everyone, second] = rng.standard_normal(count) * is_paired
    slopes[everyone, first] = np.copysign(1, rng.standard_normal(count))
    rows = rng.integers(inputs.shape[1], size=count)
    factors = steepness * rng.lognormal(0, _STEEPNESS_SCATTER, (count, 1))
    sharp = np.flatnonzero(is_sharp)
    factors[sharp] = gated / _reaches(inputs, first[sharp], rows[sharp], rng)[:, None]
    slopes[:, :-1] *= factors
    slopes[:, -1] = -np.einsum("ij,ji->i", slopes, inputs[:, rows])
    free = slopes != 0
    free[:, -1] = True
    openable = gated if len(gated) <= _OPEN_SIGNALS else usage > 0
    free[rng.random(count) < _OPEN * min(1, _ALL_OPEN / max(1, openable.sum())), :-1] |= openable
    return slopes, free


def _reaches(inputs: Floats, signals: Ints, rows: Ints, rng: np.random.Generator) -> Floats:
    """How far along each signal, from its row, a small random share of the rows lies.

    A gate of that reach has a set width in ranks. So it resolves the crowded part of a heavy-tailed
    input as ranking it would, and costs no node.
    """
    others = inputs[:, evenly(inputs.shape[1], _RANKED_ROWS)][signals]
    distances = np.sort(np.abs(others - inputs[signals, rows, None]), axis=1)
    shares = _SHARP_WIDTH * rng.lognormal(0, _WIDTH_SCATTER, len(rows))
    ranks = (shares * distances.shape[1]).astype(int).clip(1, distances.shape[1] - 1)
    # Among tied values, a gate needs to rise only by the next value.
    next_value = np.min(distances, axis=1, initial=np.inf, where=distances > 0)
    return np.maximum(distances[np.arange(len(rows)), ranks], next_value / 2).clip(_LEAST_REACH, 1)


def _draw(odds: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
    total = np.cumsum(odds, dtype=np.float64)
    return np.searchsorted(total, rng.random(shape) * total[-1])
