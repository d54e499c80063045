"""What every method is given: the rows as features and a working target, and the clock."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.reweighting.response import Response
from gsgp_export.expr.calendar import HOURS_PER_DAY
from gsgp_export.expr.evaluate import evaluate, looked_up
from gsgp_export.expr.graph import Builder, Node
from gsgp_export.schema.schema import Column, Schema
from gsgp_export.support.arrays import Floats, Ints
from gsgp_export.support.scores import rmse

_WAVES = ("sin", "cos")
# A smaller table is worth a copy in which each feature's values lie together.
_MOST_COPIED_BYTES = 64 << 20


class Feature(NamedTuple):
    """A number that the searches read: an input, or something computed from one."""

    column: int
    # If given, the feature is 1 where the value is this one, and otherwise 0.
    level: int | None = None
    # An operator that is applied to the input first, such as "missing" or "weekday".
    part: str | None = None
    # "sin" or "cos" of the value's place in its cycle, which is a year or else a day.
    wave: str | None = None
    # Raw time. New rows lie beyond its range, so no wave, step or clip may read it.
    is_trend: bool = False
    # If given, the feature is a lookup: the number for a gap, then each level's. See `level_means`.
    effects: tuple[float, ...] = ()

    @property
    def is_mark(self) -> bool:
        """Whether it is 1 for some rows and 0 for the others."""
        return self.level is not None or self.part in ("missing", "weekend")

    @property
    def is_derived(self) -> bool:
        """Whether it is offered beside the input's own value or levels."""
        return bool(self.part or self.wave)

    def node(self, builder: Builder) -> int:
        """The feature as a node over the user's inputs."""
        if self.effects:
            lookup = Node("lookup", (self.column,), self.effects)
            return builder.add(lookup) if any(self.effects) else builder.const(0)
        node = builder.apply(self.part, self.column) if self.part else self.column
        if self.wave:
            period = 1.0 if self.part == "time_of_year" else HOURS_PER_DAY
            return builder.apply(self.wave, builder.sum([(math.tau / period, node)]))
        if self.level is None:
            return node
        return builder.apply("equal", node, builder.const(self.level))


def features_of(schema: Schema) -> list[Feature]:
    """One for each number, and for each category's levels or their means; then the derived ones."""
    columns = [pair for pair in enumerate(schema.columns) if pair[0] != schema.exposure]
    plain = [feature for pair in columns for feature in _plain_features(*pair)]
    return plain + [feature for pair in columns for feature in _derived_features(*pair)]


def _plain_features(position: int, column: Column) -> list[Feature]:
    if column.kind != "category":
        return [Feature(position, is_trend="trend" in column.derived)]
    if "level_means" in column.derived:
        return [Feature(position, effects=(0.0,) * (1 + len(column.categories)))]
    return [Feature(position, level) for level in range(len(column.categories))]


def _derived_features(position: int, column: Column) -> Iterator[Feature]:
    if "time_of_year" in column.derived:
        yield from (Feature(position, part="time_of_year", wave=wave) for wave in _WAVES)
    if "weekday" in column.derived:
        yield Feature(position, part="weekend")
        yield from (Feature(position, day, "weekday") for day in range(1, 8))
    if "hour" in column.derived:
        # A time of day is its own hour.
        part = "hour" if column.kind == "date" else None
        yield from [Feature(position, part=part)] if part else []
        yield from (Feature(position, part=part, wave=wave) for wave in _WAVES)
    if "missing" in column.derived:
        yield Feature(position, part="missing")


def feature_values(schema: Schema, features: Sequence[Feature], X: Floats) -> Floats:
    """One row for each feature, in the user's units, with gaps filled as `predict` fills them.

    Where a large table's columns are the features already, this is a read-only view of it.
    """
    is_plain = list(features) == list(map(Feature, range(X.shape[1])))
    if is_plain and X.nbytes > _MOST_COPIED_BYTES and not np.isnan(X.min()):
        return np.broadcast_to(X.T, X.T.shape)
    values = np.empty((len(features), len(X)))
    for row, feature in zip(values, features, strict=True):
        column, cells, level = schema.columns[feature.column], X[:, feature.column], feature.level
        gaps = np.isnan(cells)
        if feature.part == "missing":
            row[:] = gaps
        elif feature.effects:
            looked_up(np.array(feature.effects), cells, row)
        elif feature.is_derived:
            row[:], b = cells, Builder(1)
            row[gaps] = column.fill
            row[:] = evaluate(b.graph(feature._replace(column=0).node(b)), row[:, None])
        else:
            row[:] = cells if level is None else cells == level
            row[gaps] = column.fill if level is None else column.frequencies[level]
    return values


@dataclass(frozen=True)
class Problem:
    """The rows that a search fits by weighted least squares."""

    n_inputs: int
    features: Sequence[Feature]
    # Finite float64, shaped (features, rows).
    values: Floats
    # The objective's working target, such as the logarithm of y.
    target: Floats
    # Positive, with mean 1.
    weights: Floats
    # Rows with the same code, duplicates or one subject's, stay on one side of every split.
    groups: Ints
    # Where given, validation rows must be later than the rows fitted.
    order: Floats | None = None
    # Rows whose error is logged in the learning curve. They never steer the search.
    test_values: Floats | None = None
    test_target: Floats | None = None
    # For each feature, 1 where the formula must rise with it, -1 where it must fall, else 0.
    directions: Floats | None = None
    # An earlier outcome's checkpoint, to carry on from.
    checkpoint: str | None = None
    # If given, errors are deviances, and `target` is only the first step away from the constant.
    response: Response | None = None
    test_response: Response | None = None

    def around(self, sums: Floats) -> "Problem":
        """The least-squares problem that stands for the response's deviance near these sums."""
        assert self.response
        target, weights, _ = self.response.working(sums)
        return replace(self, target=target, weights=weights, response=None, test_response=None)

    def residuals(self, rows: Ints, sums: Floats) -> Floats:
        """The errors on these rows, whose weighted mean square a fit minimises."""
        if self.response:
            return self.response.take(rows).residuals(sums)
        return self.target[rows] - sums

    @property
    def sum_range(self) -> tuple[float, float]:
        """The least and the greatest value that the rows call for."""
        if self.response:
            return self.response.sum_range
        return float(self.target.min()), float(self.target.max())

    def take(self, rows: Ints) -> "Problem":
        """The same problem on some of its rows."""
        return replace(
            self,
            values=self.values[:, rows],
            target=self.target[rows],
            weights=self.weights[rows] / self.weights[rows].mean(),
            groups=self.groups[rows],
            order=None if self.order is None else self.order[rows],
            response=self.response and self.response.take(rows),
        )

    @cached_property
    def spread(self) -> float:
        """The best constant's root mean square residual, or 1 if the target is constant."""
        if self.response:
            return math.sqrt(self.response.null_deviance)
        extent = float(np.ptp(self.target))
        if not extent:
            return 1.0
        # Dividing by the range first keeps the squares from overflowing or vanishing.
        deviations = (self.target - np.average(self.target, weights=self.weights)) / extent
        return extent * rmse(deviations, self.weights)


def redundant_levels(problem: Problem) -> list[int]:
    """The feature for the commoner level of each category that has only two."""
    categories: dict[Feature, list[int]] = {}
    for k, feature in enumerate(problem.features):
        if feature.level is not None:
            categories.setdefault(feature._replace(level=0), []).append(k)
    pairs = (levels for levels in categories.values() if len(levels) == 2)
    return [max(pair, key=lambda k: problem.values[k].sum()) for pair in pairs]


@dataclass
class Control:
    """The seed, the clock and the progress display of one fit."""

    seed: int = 0
    n_jobs: int | None = None
    # On the scale of time.monotonic. Ctrl-C moves it into the past.
    deadline: float = math.inf
    # Called with the share of the work that is done.
    progress: Callable[[float], None] = lambda done: None
    # Whether some work was left undone for lack of time.
    cut_short: bool = False

    def expired(self) -> bool:
        """Whether the search must stop now. It is asked only while there is work left to do."""
        self.cut_short |= (is_late := time.monotonic() >= self.deadline)
        return is_late
