"""The learning curve of a search that has no generations."""

from collections.abc import Sequence

import numpy as np

from gsgp_export.runtime.graph_predictor import predictions_of
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Schema
from gsgp_export.storage.record import Formula
from gsgp_export.support.scores import CurvePoint
from gsgp_export.training.objective import Objective

# Rows enough for a learning curve.
_CURVE_ROWS = 5000


def curve_by_size(
    formulas: Sequence[Formula],
    data: Dataset,
    logged: Dataset | None,
    schema: Schema,
    objective: Objective,
) -> tuple[CurvePoint, ...]:
    """A step is the next formula in order of size."""

    def error(formula: Formula, rows: Dataset | None) -> float | None:
        if rows is None:
            return None
        rows = rows.take_evenly(_CURVE_ROWS)
        with np.errstate(all="ignore"):
            predicted = predictions_of(formula.graph, schema, rows.X)
            value = objective.loss(rows, predicted)
        return value if np.isfinite(value) else None

    return tuple(
        CurvePoint(step, error(formula, data), formula.validation_rmse, error(formula, logged))
        for step, formula in enumerate(formulas)
    )
