"""The standardised signals that trees read, and how each is made from the user's inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from gsgp_export.engine.problem import Feature, Problem, redundant_levels
from gsgp_export.expr.graph import Builder
from gsgp_export.support.arrays import Floats, Ints, evenly, row_chunks

# Among more features than this, some correlate with the target by chance.
_WIDE = 48
# Rows enough to estimate a centre and a spread.
_SAMPLE = 50_000
# A positive feature whose values span this ratio may be better read by its logarithm.
_LOG_SPAN = 8
# Any other has a heavy tail from this skewness on, if it has at least this many values.
_HEAVY_SKEW, _FEWEST_TAIL_VALUES = 1.2, 8
# A linear effect is clear above this correlation, plus this many of its standard errors.
_CLEAR_CORRELATION, _CLEAR_ERRORS = 0.3, 4
# A feature with a value this many spreads from its centre would let one new row run away.
_SPIKE = 6.0
# A centre this many spreads from zero is subtracted first, to keep the digits.
_FAR = 100.0
# Two features are near twins if their difference's interquartile range is under this share of
# their own, but over the second share of their size, which is rounding.
_TWIN_WIDTH, _TWIN_ROUNDING = 0.15, 1e-9
# The difference is clipped this many such ranges beyond its quartiles: Tukey's far fence.
_FENCE = 3
_QUARTILE_ROWS = 1000
# Keeps float32 products finite.
_LARGEST = 1e7


class Signal(msgspec.Struct, frozen=True, array_like=True):
    """`(f(clip(feature, low, high) + shift) - centre) / spread`, where f is log or nothing."""

    feature: int
    centre: float
    spread: float
    logarithmic: bool = False
    low: float | None = None
    high: float | None = None
    # Whether gates read it, and whether the plain linear model does.
    gated: bool = True
    linear: bool = True
    # A second feature, which is subtracted from the first before all else.
    minus: int | None = None
    # What is added before the logarithm.
    shift: float = 0.0

    def values(self, features: Floats) -> Floats:
        """The signal, from all the features' values."""
        feature = features[self.feature]
        feature = feature if self.minus is None else feature - features[self.minus]
        clipped = feature if self.low is None else np.clip(feature, self.low, self.high)
        shaped = np.log(clipped + self.shift) if self.logarithmic else clipped
        return (shaped - self.centre) / self.spread

    def node(self, b: Builder, features: Sequence[Feature]) -> tuple[int, float]:
        """A node, and the centre that is still to be taken from it."""
        node = features[self.feature].node(b)
        if self.minus is not None:
            node = b.apply("sub", node, features[self.minus].node(b))
        for op, bound in (("max", self.low), ("min", self.high)):
            node = node if bound is None else b.apply(op, node, b.const(bound))
        node = b.apply("log", b.sum([(1, node)], self.shift)) if self.logarithmic else node
        if abs(self.centre) > _FAR * self.spread:
            return b.sum([(1, node)], -self.centre), 0.0
        return node, self.centre


class Scaling(msgspec.Struct, frozen=True):
    """The signals, and the centre and spread that standardise the target."""

    signals: tuple[Signal, ...]
    target_centre: float
    target_spread: float

    def values(self, features: Floats) -> Floats:
        """The signals as a float32 matrix of (signals, rows)."""
        scaled = np.empty((len(self.signals), features.shape[1]), np.float32)
        for row, signal in zip(scaled, self.signals, strict=True):
            row[:] = signal.values(features).clip(-_LARGEST, _LARGEST)
        return scaled

    def target(self, y: Floats) -> Floats:
        """The standardised target, in float32."""
        return ((y - self.target_centre) / self.target_spread).astype(np.float32)


class Batch(NamedTuple):
    """Some rows: (signals, rows) float32 values, their target, and their weights' roots."""

    values: Floats
    target: Floats
    sqrt_weights: Floats

    def take(self, rows: Ints | slice) -> "Batch":
        """The batch with only these rows."""
        values = self.values[:, rows] if isinstance(rows, slice) else self.values.take(rows, 1)
        return Batch(values, self.target[rows], self.sqrt_weights[rows])

    def inputs(self, signals: Ints) -> Floats:
        """These signals, and a last row of ones."""
        return np.vstack([self.values[signals], np.ones(len(self.target), self.values.dtype)])


def scaled_batch(problem: Problem, scaling: Scaling) -> Batch:
    """All of the problem's rows, standardised."""
    sqrt_weights = np.sqrt(problem.weights).astype(np.float32)
    return Batch(scaling.values(problem.values), scaling.target(problem.target), sqrt_weights)


def choose_scaling(problem: Problem) -> Scaling:
    """A signal for each varying feature, its logarithm where less skewed, and near twins' gaps."""
    low, high = problem.values.min(axis=1), problem.values.max(axis=1)
    varying = np.setdiff1d(np.flatnonzero(high > low), redundant_levels(problem))
    is_wide = len(varying) > _WIDE
    rows = evenly(len(problem.target), _SAMPLE)
    y, weights = problem.target[rows], problem.weights[rows]
    # A mark needs only its mean, and there may be thousands.
    means = problem.values[:, rows] @ (weights / weights.sum())
    numbers = varying[np.flatnonzero([not problem.features[k].is_mark for k in varying.tolist()])]
    raw, low, high = problem.values[numbers, rows], low[numbers], high[numbers]
    plain = _Moments.of(raw, y, weights, high - low)
    spans = np.flatnonzero((low > 0) & (high > _LOG_SPAN * low))
    raw = raw[spans]
    logs = _Moments.of(np.log(raw, out=raw), y, weights, np.log(high[spans]) - np.log(low[spans]))
    logged = {k: at for at, k in enumerate(spans.tolist()) if logs.skew[at] < plain.skew[k]}

    # Only a clear linear effect is trusted beyond the range of a spiky or a wide table's feature.
    spiky = np.maximum(high - plain.centre, plain.centre - low) > _SPIKE * plain.spread
    unclear = plain.correlation < _CLEAR_CORRELATION + _CLEAR_ERRORS / np.sqrt(len(y))
    clipped = (spiky | is_wide) & unclear
    signals = []
    for feature, k in zip(varying.tolist(), numbers.searchsorted(varying).tolist(), strict=True):
        if problem.features[feature].is_mark:
            signals.append(Signal(feature, float(means[feature]), 0.5))
            continue
        if problem.features[feature].is_trend:
            signals.append(Signal(feature, *plain.at(k), gated=False))
            continue
        least, most = (float(low[k]), float(high[k])) if clipped[k] else (None, None)
        has_line = k not in logged or not (is_wide and unclear[k])
        if k in logged:
            floor, cap = (least, most) if is_wide and clipped[k] else (float(low[k]) / 2, None)
            signals.append(
                Signal(feature, *logs.at(logged[k]), True, floor, cap, True, not has_line)
            )
        if has_line:
            signals.append(Signal(feature, *plain.at(k), False, least, most, k not in logged))
    skewed = np.setdiff1d(np.flatnonzero(plain.skew > _HEAVY_SKEW), spans)
    signals += _shifted_logarithms(problem, numbers[skewed])
    signals += [] if is_wide else _differences(problem, numbers)
    centre = float(np.average(problem.target, weights=problem.weights))
    extent = float(np.ptp(problem.target))
    if not extent:
        return Scaling(tuple(signals), float(problem.target[0]), 1.0)
    variance = np.average(((problem.target - centre) / extent) ** 2, weights=problem.weights)
    return Scaling(tuple(signals), centre, extent * float(np.sqrt(variance)))


def _shifted_logarithms(problem: Problem, skewed: Ints) -> Iterator[Signal]:
    """For a long upper tail that starts at or near 0, as of counts and areas: nearly its ranks."""
    for k in (k for k in skewed.tolist() if not problem.features[k].is_trend):
        values = problem.values[k, evenly(len(problem.target), _QUARTILE_ROWS)]
        least, levels = float(problem.values[k].min()), np.unique(values)
        if len(levels) >= _FEWEST_TAIL_VALUES and values.mean() > np.median(values):
            shift = float(np.quantile(values[values > least] - least, 0.25)) - least
            logs = np.log(values + shift)
            moments = float(logs.mean()), float(logs.std())
            yield Signal(k, *moments, True, least, linear=False, shift=shift)


def _differences(problem: Problem, numbers: Ints) -> Iterator[Signal]:
    """Where two features nearly agree, as a trip's two ends do, a signal for what parts them.

    A gate could read it from two vast slopes that cancel, but no random gate starts near those.
    """
    is_free = (
        np.ones(len(problem.features)) if problem.directions is None else problem.directions == 0
    )
    usable = [k for k in numbers.tolist() if is_free[k] and not problem.features[k].is_trend]
    values = problem.values[:, evenly(len(problem.target), _QUARTILE_ROWS)][usable]
    lower, middle, upper = _quartiles(values)
    widths = upper - lower
    for k in range(1, len(usable)):
        is_alike = np.abs(widths[:k] - widths[k]) < _TWIN_WIDTH * widths[k]
        others = np.flatnonzero(is_alike & (np.abs(middle[:k] - middle[k]) < widths[k]))
        if not len(others):
            continue
        quartiles = _quartiles(values[k] - values[others])
        nearest = (quartiles[2] - quartiles[0]).argmin()
        low, centre, high = quartiles[:, nearest].tolist()
        if (
            _TWIN_ROUNDING * np.abs(values[k]).max()
            < (width := high - low)
            < _TWIN_WIDTH * widths[k]
        ):
            clip = low - _FENCE * width, high + _FENCE * width
            twin = usable[others[nearest]]
            yield Signal(usable[k], centre, width, False, *clip, linear=False, minus=twin)


def _quartiles(values: Floats) -> Floats:
    """Of each row, shaped (3, rows)."""
    return np.sort(values, axis=1)[:, np.arange(1, 4) * values.shape[1] // 4].T


class _Moments(NamedTuple):
    centre: Floats
    spread: Floats
    skew: Floats
    correlation: Floats

    @classmethod
    def of(cls, values: Floats, y: Floats, weights: Floats, extent: Floats) -> "_Moments":
        chunks = row_chunks(values)
        extents = np.split(extent, np.cumsum(list(map(len, chunks)))[:-1])
        parts = (cls._of_chunk(v, y, weights, e) for v, e in zip(chunks, extents, strict=True))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def _of_chunk(cls, values: Floats, y: Floats, weights: Floats, extent: Floats) -> "_Moments":
        share = weights / weights.sum()
        mean = values @ share
        unit = (values - mean[:, None]) / extent[:, None]
        squares = unit * unit
        variance = np.maximum(squares @ share, 1e-30)
        centred = (y - y @ share) / (np.ptp(y) or 1.0)
        correlation = unit @ (centred * share) / np.sqrt(variance * (centred**2 @ share) + 1e-300)
        # The bulk sets the scale, so that a heavy tail does not squeeze it into a point.
        tail = len(y) // 100
        ends = np.sort(unit, axis=1)[:, [tail, -1 - tail]]
        bulk = unit.clip(ends[:, :1], ends[:, 1:])
        middle = bulk @ share
        spread = np.sqrt((bulk - middle[:, None]) ** 2 @ share)
        spread = np.where(ends[:, 1] > ends[:, 0], spread, np.sqrt(variance))
        skew = np.abs((squares * unit) @ share) / variance**1.5
        return cls(
            mean + middle * extent, np.maximum(spread * extent, 1e-300), skew, abs(correlation)
        )

    def at(self, position: int) -> tuple[float, float]:
        return float(self.centre[position]), float(self.spread[position])
