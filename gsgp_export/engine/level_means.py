"""A category of many levels as one number: each level's shrunken effect on the target.

A row's own target must not reach its value, or the search would trust the feature too much. So the
search reads effects from the other rows, and the formula holds those from all rows.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.large.robust_fit import robust_fit, robust_spread
from gsgp_export.engine.problem import Problem
from gsgp_export.engine.ridge import fit_standardised
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Floats, Ints, evenly

# A row's value comes from the table's other parts, or from the earlier ones if it has an order.
_PARTS = 12
# Rows enough for the line through the other features.
_LINE_ROWS = 10_000
# Levels must differ by this many standard errors more than chance would have them.
_EVIDENCE = 2
# The share of a node budget that tables may take. The formula around them needs the rest.
_TABLES_SHARE = 0.8


class Category(NamedTuple):
    """Each row's level, or NaN for a gap; and each level's share of the rows."""

    cells: Floats
    shares: Sequence[float]


def with_level_means(problem: Problem, schema: Schema, X: Floats) -> Problem:
    """The problem with the effects measured. Their values are written into `problem.values`."""
    categories = {
        k: Category(X[:, feature.column], schema.columns[feature.column].frequencies)
        for k, feature in enumerate(problem.features)
        if feature.effects
    }
    return with_effects(problem, categories) if categories else problem


def with_effects(problem: Problem, categories: Mapping[int, Category]) -> Problem:
    """As `with_level_means`, for the features at these positions."""
    features, values, weights = list(problem.features), problem.values, problem.weights
    values[list(categories)], parts, is_ordered = 0, _parts(problem), problem.order is not None
    residuals = _unexplained(problem, [category.cells for category in categories.values()])
    for k, (cells, shares) in categories.items():
        known = np.flatnonzero(~np.isnan(cells))
        levels, count = cells[known].astype(int), len(shares)
        effects, unseen = _effects(
            levels, count, residuals[known], weights[known], parts[known], is_ordered
        )
        values[k] = mean = float(effects @ shares)
        features[k] = features[k]._replace(effects=(mean, *effects.tolist()))
        values[k, known] = unseen
        residuals = residuals - values[k]
    return replace(problem, features=features)


def tables_within(
    problem: Problem, max_nodes: int, columns: Container[int]
) -> tuple[Problem, int, list[int]]:
    """The problem with the tables that a budget has room for, their nodes, and the other columns.

    Only these columns' tables count. Those that vary most for their size go first, and the values
    of those left out become 0 in `problem.values`.
    """
    features, taken, left_out = list(problem.features), 0, []
    tables = [k for k, f in enumerate(features) if f.column in columns and any(f.effects)]
    for k in sorted(tables, key=lambda k: -problem.values[k].var() / len(features[k].effects)):
        if taken + (size := len(features[k].effects)) <= _TABLES_SHARE * max_nodes:
            taken += size
        else:
            problem.values[k], features[k] = 0, features[k]._replace(effects=(0.0,) * size)
            left_out.append(features[k].column)
    return replace(problem, features=features), taken, left_out


def _unexplained(problem: Problem, categories: list[Floats]) -> Floats:
    """The target less what the other features explain, which would only blur the means.

    That is a line, and then a quick curved fit to what the line and the levels leave.
    """
    rows, weights = evenly(len(problem.target), _LINE_ROWS), problem.weights
    line = fit_standardised(problem.values[:, rows], problem.target[rows], weights[rows])
    residuals = rest = problem.target - line.predict(problem.values)
    for cells in categories:
        levels = np.nan_to_num(cells + 1).astype(int)
        totals, sums = (np.bincount(levels, v).astype(float) for v in (weights, weights * rest))
        rest = rest - (sums / (totals + _prior_weight(totals, sums, levels, rest, weights)))[levels]
    if robust_spread(rest) > 0:
        shuffled = np.random.default_rng(0).permutation(len(rest))
        curved = robust_fit(replace(problem, target=rest), shuffled, 0)[0]
        if weights @ (rest - curved) ** 2 < weights @ rest**2:
            residuals = residuals - curved
    return residuals - np.average(residuals, weights=weights)


def _parts(problem: Problem) -> Ints:
    """Each row's part. A group's rows share one."""
    if problem.order is None:
        groups = np.unique(problem.groups, return_inverse=True)[1]
        return np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _PARTS
    return np.quantile(problem.order, np.arange(1, _PARTS) / _PARTS).searchsorted(problem.order)


def _effects(
    levels: Ints, count: int, residuals: Floats, weights: Floats, parts: Ints, is_ordered: bool
) -> tuple[Floats, Floats]:
    """Each level's effect, and each row's as the other parts have it."""
    cells = parts * count + levels
    totals, sums = (
        np.bincount(cells, each, _PARTS * count).reshape(_PARTS, count)
        for each in (weights, weights * residuals)
    )
    total = totals.sum(axis=0)
    doubt = _prior_weight(total, sums.sum(axis=0), levels, residuals, weights)
    effects = sums.sum(axis=0) / (total + doubt)
    others = np.tri(_PARTS, k=-1) if is_ordered else 1 - np.eye(_PARTS)
    unseen = others @ sums / (others @ totals + doubt)
    return effects, unseen.ravel()[cells]


def _prior_weight(
    totals: Floats, sums: Floats, levels: Ints, residuals: Floats, weights: Floats
) -> float:
    """The variance within levels over that among them, by one-way analysis of variance.

    It is the weight of the rows with no effect that each level is given. It is infinite where the
    levels differ no more than by chance.
    """
    seen, scale = np.count_nonzero(totals), np.abs(residuals).max(initial=0)
    if not (1 < seen < len(levels) and scale):
        return np.inf
    means = np.divide(sums / scale, totals, out=np.zeros(len(sums)), where=totals > 0)
    within = weights @ (residuals / scale - means[levels]) ** 2 / (len(levels) - seen)
    among = totals @ (means - totals @ means / totals.sum()) ** 2 / (seen - 1)
    if among <= within * (1 + _EVIDENCE * np.sqrt(2 / (seen - 1) + 2 / (len(levels) - seen))):
        return np.inf
    typical_total = (totals.sum() - totals @ totals / totals.sum()) / (seen - 1)
    return max(float(within * typical_total / (among - within)), np.finfo(float).eps)
