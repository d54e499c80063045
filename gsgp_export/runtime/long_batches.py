"""Predicting many rows at once. Most such batches need no guards, and are faster without them."""

import numpy as np

from gsgp_export.expr.graph import AnyGraph
from gsgp_export.expr.node_program import NodeProgram
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.outputs import PREDICTION, deploy
from gsgp_export.support.arrays import Floats

# From about this many rows on, one call for each node beats a few calls on gathered operands.
LONG_BATCH_ROWS = 1024


class LongBatchProgram:
    """The prediction, node by node, from rows and their `column_extremes`."""

    def __init__(self, formula: AnyGraph, card: Card) -> None:
        self._card = card
        self._bare = NodeProgram(formula)
        self._guarded = NodeProgram(deploy(formula, card, [PREDICTION])[PREDICTION].graph)

    def __call__(self, X: Floats, extremes: Floats) -> Floats:
        return (self._guarded if self._needs_guards(X, extremes) else self._bare)(X)

    def _needs_guards(self, X: Floats, extremes: Floats) -> bool:
        """Whether any row may hold a gap, infinity, an invalid index or an input to act on."""
        schema, acts_outside = self._card.schema, self._card.policy.out_of_range != "extrapolate"
        for column, values, low, high in zip(schema.columns, X.T, *extremes, strict=True):
            if not -np.inf < low <= high < np.inf:
                return True
            if column.kind == "category":
                if low < 0 or high >= len(column.categories) or (values != np.floor(values)).any():
                    return True
            elif any(low <= marker <= high for marker in schema.missing) or (
                acts_outside and _leaves(low, high, column.low, column.upper_limit)
            ):
                return True
        return False


def _leaves(low: float, high: float, least: float | None, most: float | None) -> bool:
    return least is not None and most is not None and (low < least or high > most)
