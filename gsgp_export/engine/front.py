"""The trade-off between size and error: which candidates a model keeps, and which is its default.

Candidates are compared as they will be saved: rebuilt from the history, wrapped in their link and
bounds, sized by `graph_size`, and scored on the same rows.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from gsgp_export.engine.candidate import Candidate, Outcome, OutOfFold
from gsgp_export.engine.mark_tables import with_mark_tables
from gsgp_export.engine.output import Output
from gsgp_export.engine.problem import Problem
from gsgp_export.engine.settings import FEW_ROWS_NODES, SMALL_BUDGET
from gsgp_export.expr.graph import Graph
from gsgp_export.expr.reconstruction import reconstruct
from gsgp_export.expr.size import graph_size
from gsgp_export.schema.schema import Schema

# To displace a law, or a readable formula when it is not one itself, a formula must lower the
# validation RMSE by more than the first share. Any larger formula must lower it by the second.
_NEARLY_BEST, LEAST_GAIN = 0.01, 0.005
# A prediction's time grows with the nodes. Up to this many it is too short to give accuracy for.
# Each further node must earn the first share, up to the second in all.
QUICK_NODES = 25_000
_NODE_PRICE, _HIGHEST_PRICE = 0.01 / QUICK_NODES, 0.02
# The gain must also pass this many standard errors, unless it is over this share. Few rows can
# confirm nothing, and there the better guess is still the lower error.
_STANDARD_ERRORS, _MOST_CONCEDED = 1.0, 0.03
# A standard curve was likely before any row was seen, so it takes more to displace one.
_CURVE_STANDARD_ERRORS, _CURVE_CONCEDED = 2.0, 0.1

_Point = TypeVar("_Point")


class FrontPoint(NamedTuple):
    """A candidate as it will be saved. Its out-of-fold predictions keep the bounds too."""

    candidate: Candidate
    graph: Graph
    size: int
    validation_rmse: float | None


class Front(NamedTuple):
    """Formulas in rising order of size, and of accuracy except for a law or the default."""

    points: Sequence[FrontPoint]
    # The position of the one to use unless the user picks another.
    default: int

    @property
    def chosen(self) -> FrontPoint:
        """The default point."""
        return self.points[self.default]


def build_front(
    outcome: Outcome, problem: Problem, schema: Schema, output: Output, max_nodes: int | None
) -> Front:
    """Each candidate within the budget that beats all smaller ones, and any law."""
    points = [_point(c, outcome, problem, schema, output) for c in outcome.candidates]
    points = [point for point in points if point.size <= (max_nodes or math.inf)]
    points.sort(key=lambda point: (point.size, _error(point)))
    if points[0].candidate.rank is not None:
        return _ranked(points)
    kept = improving(points, _error, lambda point: point.candidate.is_law)
    return Front(kept, _default(kept, problem))


def _ranked(points: Sequence[FrontPoint]) -> Front:
    """On few rows the search has chosen, since a choice by these errors would flatter them."""
    points = [point for point in points if point.size <= FEW_ROWS_NODES]
    best = min(points, key=lambda point: point.candidate.rank or 0)
    kept = improving(points, _error, lambda point: point is best)
    return Front(kept, next(k for k, point in enumerate(kept) if point is best))


def improving(
    points: Iterable[_Point],
    error: Callable[[_Point], float],
    is_needed: Callable[[_Point], bool] = lambda point: False,
) -> list[_Point]:
    """Of points in rising order of size, those with less error than all before: a Pareto front."""
    kept: list[_Point] = []
    for point in points:
        if not kept or error(point) < min(map(error, kept)) or is_needed(point):
            kept.append(point)
    return kept


def _point(
    candidate: Candidate, outcome: Outcome, problem: Problem, schema: Schema, output: Output
) -> FrontPoint:
    graph = with_mark_tables(reconstruct(outcome.history, candidate.individual), schema)
    graph, error = output.wrap(graph, schema, candidate.exact), None
    if candidate.out_of_fold:
        predictions = output.bounded(candidate.out_of_fold.predictions)
        out_of_fold = replace(candidate.out_of_fold, predictions=predictions)
        candidate, error = replace(candidate, out_of_fold=out_of_fold), out_of_fold.rmse(problem)
    return FrontPoint(candidate, graph, graph_size(graph), error)


def _error(point: FrontPoint) -> float:
    """Nothing beats an exact formula, whatever rounding its RMSE shows."""
    return 0.0 if point.candidate.exact else point.validation_rmse or 0.0


def share_conceded(size: float, larger: float) -> float:
    """By how much a formula's error may exceed a larger one's, for the nodes that it saves."""
    least = _NEARLY_BEST if size <= SMALL_BUDGET < larger else LEAST_GAIN
    return min(max(least, _NODE_PRICE * (larger - max(size, QUICK_NODES))), _HIGHEST_PRICE)


def _default(points: Sequence[FrontPoint], problem: Problem) -> int:
    """The smallest formula not measurably worse than the best in any class of size; or a law."""
    classes = ([p for p in points if p.size <= most] for most in (SMALL_BUDGET, QUICK_NODES))
    rivals = [min(members, key=_error) for members in (*classes, points) if members]
    close = [
        k
        for k, point in enumerate(points)
        if not any(_is_worse(point, rival, problem) for rival in rivals)
    ]
    return next((k for k in close if points[k].candidate.is_law), close[0])


def _is_worse(point: FrontPoint, best: FrontPoint, problem: Problem) -> bool:
    """Whether its error is higher by enough to matter, and by more than chance in the rows."""
    own, least = point.candidate.out_of_fold, best.candidate.out_of_fold
    # The shares are of the error that users see, and a deviance is shown without its root.
    error, lowest = (_error(each) ** (2 if problem.response else 1) for each in (point, best))
    share = share_conceded(point.size, best.size)
    if point.candidate.is_law or point.candidate.curve:
        share = max(share, _NEARLY_BEST)
    if error <= (1 + share) * lowest or own is None or least is None:
        return False
    errors, conceded = _STANDARD_ERRORS, _MOST_CONCEDED
    if point.candidate.curve:
        errors, conceded = _CURVE_STANDARD_ERRORS, _CURVE_CONCEDED
    if not error <= (1 + conceded) * lowest:
        return True
    excess = own.loss(problem) - least.loss(problem)
    return excess > errors * _paired_error(own, least, problem)


def _paired_error(first: OutOfFold, second: OutOfFold, problem: Problem) -> float:
    """The standard error of the difference in their losses. Rows of one group count as one."""
    rows = first.folds.rows
    squares = [(each.residuals(problem) / problem.spread) ** 2 for each in (first, second)]
    shares, differences = problem.weights[rows] / problem.weights[rows].sum(), np.subtract(*squares)
    groups = np.unique(problem.groups[rows], return_inverse=True)[1]
    deviations = np.bincount(groups, shares * (differences - shares @ differences))
    return float(np.linalg.norm(deviations))
