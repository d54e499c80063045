"""Synthetic rows, on which a formula is evaluated when no data is at hand."""

import numpy as np

from gsgp_export.schema.schema import Column, Schema
from gsgp_export.support.arrays import Floats

# (low, median, high) of an input without a range: both signs, and no round number to hit a pole.
_UNKNOWN_RANGE = [-3.1, 0.9, 4.3]


def typical_rows(schema: Schema, count: int) -> Floats:
    """The same rows each time, inside the training ranges and half on each side of the median."""
    rng = np.random.default_rng(0)
    rows = np.empty((count, len(schema.columns)))
    for position, column in enumerate(schema.columns):
        rows[:, position] = rng.permutation(_values(column, count))
    return rows


def outside_rows(schema: Schema, rows: Floats) -> Floats:
    """The rows with numbers negated or zeroed at random, where domains and poles show."""
    factors = np.random.default_rng(0).choice([-1.0, -1.0, 0.0, 1.0, 1.0], rows.shape)
    is_category = [column.kind == "category" for column in schema.columns]
    return np.where(is_category, rows, rows * factors + 0.0)


def finite_spread(values: Floats) -> float:
    """The standard deviation of the finite values; 0 without any."""
    finite = values[np.isfinite(values)]
    scale = float(np.abs(finite).max(initial=0))
    return float(np.std(finite / scale)) * scale if scale else 0.0


def _values(column: Column, count: int) -> Floats:
    if column.kind == "category":
        levels = len(column.categories)
        return np.linspace(0, max(levels, count) - 1, count).round() % levels
    if column.low is None or column.high is None:
        # An exposure has a usual size, but no range.
        knots = [column.fill / 2, column.fill, 2 * column.fill] if column.fill else _UNKNOWN_RANGE
    else:
        middle = column.low / 2 + column.high / 2 if column.fill is None else column.fill
        knots = [column.low, middle, column.high]
    return np.interp(np.linspace(0, 2, count), [0, 1, 2], knots)
