"""The rows that constants are fitted to, and the scores of such a fit."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from gsgp_export.engine.constants.lifting import of_logarithm
from gsgp_export.engine.constants.parametric import FitRows, Parametric
from gsgp_export.engine.folds import held_out_rows
from gsgp_export.engine.output import Output
from gsgp_export.engine.settings import FEW_ROWS
from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Graph
from gsgp_export.runtime.guards import unused_inputs
from gsgp_export.runtime.intervals import Calibration
from gsgp_export.schema.dataset import Dataset
from gsgp_export.storage.record import Training
from gsgp_export.support.arrays import Floats
from gsgp_export.support.messages import dropped_rows
from gsgp_export.support.scores import Scores, score
from gsgp_export.training.groups import row_groups
from gsgp_export.training.held_out.calibration import Errors, calibrate

# Up to `FEW_ROWS` groups are each left out in turn, and more are dealt into this many folds.
_FOLDS = 5
# From this many rows, one fold alone gives a steady score.
_ONE_FOLD = 5_000
# From this many errors, half can shape the intervals and the other half scale them.
_SHAPED = 400


def complete_rows(data: Dataset, graph: Graph) -> tuple[Dataset, list[str]]:
    """Without the rows that have a gap in a column that the graph reads, with a note on those."""
    unused = set(unused_inputs(graph))
    has_gap = np.isnan(data.X[:, [k for k in range(data.X.shape[1]) if k not in unused]]).any(
        axis=1
    )
    if not has_gap.any():
        return data, []
    if has_gap.all():
        raise GSGPError("Every row has a gap in a column that the formula needs. Fill some in.")
    lines = np.flatnonzero(has_gap) + 1 if data.lines is None else data.lines[has_gap]
    note = dropped_rows(lines.tolist(), "with a gap that the formula needs")
    return data.take(np.flatnonzero(~has_gap)), note


def least_squares(
    formula: Parametric, data: Dataset, is_log: bool, has_sigma: bool = False
) -> tuple[Parametric, FitRows]:
    """What is fitted to what. Weights have mean 1, unless they come from error bars."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    weights = weights if has_sigma else weights / weights.mean()
    rows = FitRows(np.ascontiguousarray(data.X.T), data.y, np.sqrt(weights))
    if is_log:
        return of_logarithm(formula), rows._replace(target=np.log(data.y))
    return formula, rows


def residual_error(loss: float, degrees_of_freedom: float, rows: FitRows) -> float | None:
    """The residuals' standard deviation, if there are rows to spare."""
    if degrees_of_freedom < 1:
        return None
    return math.sqrt(loss / degrees_of_freedom / float(np.mean(rows.sqrt_weights**2)))


def out_of_fold(
    data: Dataset, predict: Callable[[Dataset, Dataset], Floats], fewest: int, seed: int
) -> tuple[Dataset, Floats] | None:
    """Rows, each predicted by `predict(others, rows)`; None if under `fewest` others are left."""
    groups, rng = row_groups(data), np.random.default_rng(seed)
    if data.order is not None or len(data) >= _ONE_FOLD:
        folds = [held_out_rows(groups, data.order, 1 / _FOLDS, rng)]
    else:
        codes = np.unique(groups, return_inverse=True)[1]
        n_groups = int(codes.max()) + 1
        n_folds = n_groups if n_groups <= FEW_ROWS else _FOLDS
        labels = rng.permutation(n_groups)[codes] % n_folds
        folds = [labels == fold for fold in range(n_folds)]
    if any(not held.any() or (~held).sum() < max(fewest, 1) for held in folds):
        return None
    parts = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in folds]
    predicted = [predict(data.take(rest), data.take(held)) for rest, held in parts]
    return data.take(np.concatenate([held for _, held in parts])), np.concatenate(predicted)


def with_scoring(training: Training, scores: Scores | None) -> Training:
    """Note how these scores, on some or all of the rows that were then fitted, came about."""
    is_all = scores is not None and scores.rows == training.rows
    return replace(
        training,
        refitted=scores is not None and not is_all,
        leave_one_out=is_all and training.rows <= FEW_ROWS,
        cross_validated=is_all,
    )


def scored(
    unseen: tuple[Dataset, Floats] | None, is_log: bool, output: Output
) -> tuple[Scores | None, Calibration | None]:
    """The scores and intervals from predictions of unseen rows, if all of them are finite."""
    if unseen is None:
        return None, None
    held, predicted = unseen
    with np.errstate(all="ignore"):
        errors = np.log(held.y / predicted) if is_log else held.y - predicted
    if not np.isfinite(errors).all():
        return None, None
    shapes = np.arange(len(held)) % 2 * (len(held) >= _SHAPED) == 1
    shape, scale = (Errors(predicted[rows], errors[rows]) for rows in (shapes, ~shapes))
    return score(held.y, predicted, held.weights), calibrate(shape, scale, is_log, output)
