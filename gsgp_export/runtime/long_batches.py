"""Predicting many rows, a block at a time and from the columns that the formula reads.

A block is checked and computed while it is in the processor's cache. Most blocks need no guards,
and are faster without them.
"""

import sys
from collections.abc import Callable, Mapping

import numpy as np

from gsgp_export.expr.graph import AnyGraph
from gsgp_export.expr.node_program import NodeProgram
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.outputs import PREDICTION, deploy
from gsgp_export.schema.schema import Column
from gsgp_export.support.arrays import Floats

# From about this many rows on, one call for each node beats a few calls on gathered operands.
LONG_BATCH_ROWS = 1024
# A block's columns and buffers hold about this many values, which fit in the cache, unless that
# leaves too few rows to pay for a call.
_BLOCK_VALUES, _FEWEST_BLOCK_ROWS = 1 << 17, 8192

# Some of the inputs' values, by their positions.
Columns = Mapping[int, Floats]


class LongBatchProgram:
    """The prediction, node by node. It keeps no state between runs, so threads may share it.

    Attributes
    ----------
    used : list of int
        The positions of the columns that it reads.
    """

    def __init__(self, formula: AnyGraph, card: Card) -> None:
        self._card, self._width = card, len(formula.outputs)
        self._bare = NodeProgram(formula)
        self._guarded = NodeProgram(deploy(formula, card, [PREDICTION])[PREDICTION].graph)
        self.used = sorted(set(range(formula.n_inputs)).difference(card.unused))
        self._ranges = [_finite_range(column) for column in card.schema.columns]
        arrays = len(self.used) + self._bare.n_buffers + self._width
        self._block_rows = max(_BLOCK_VALUES // arrays, _FEWEST_BLOCK_ROWS)

    def __call__(
        self, columns: Columns, count: int, notice: Callable[[Columns], None] | None = None
    ) -> Floats:
        """Predict `count` rows. `notice` is shown each block's columns that may hold odd values."""
        result = np.empty((self._width, count))
        # Strided values are slow to read, so such a column's block is first copied to a buffer.
        scattered = [k for k in self.used if not _is_ready(columns[k])]
        buffers = np.empty((len(scattered), min(count, self._block_rows)))
        with np.errstate(all="ignore"):
            for start in range(0, count, self._block_rows):
                rows = slice(start, start + self._block_rows)
                block = {k: columns[k][rows] for k in self.used}
                for k, buffer in zip(scattered, buffers[:, : count - start], strict=True):
                    buffer[...], block[k] = block[k], buffer
                odd, needs_guards = self._inspect(block)
                if odd and notice:
                    notice(odd)
                (self._guarded if needs_guards else self._bare)(block, result[:, rows])
        return result[0] if self._width == 1 else result.T

    def _inspect(self, block: Columns) -> tuple[Columns, bool]:
        """The columns that may hold a gap or leave their range, and whether guards must act."""
        schema, acts_outside = self._card.schema, self._card.policy.out_of_range != "extrapolate"
        odd, needs_guards = {}, False
        for k, values in block.items():
            column, (least, most) = schema.columns[k], self._ranges[k]
            low, high = float(np.minimum.reduce(values)), float(np.maximum.reduce(values))
            is_inside = least <= low and high <= most
            if column.kind == "category":
                is_invalid = not is_inside or bool((values != np.floor(values)).any())
            else:
                is_finite = -np.inf < low and high < np.inf
                is_invalid = not is_finite or any(low <= mark <= high for mark in schema.missing)
            if is_invalid or not is_inside:
                odd[k], needs_guards = values, needs_guards or is_invalid or acts_outside
        return odd, needs_guards


def _is_ready(values: Floats) -> bool:
    return values.dtype == np.float64 and values.flags.c_contiguous


def _finite_range(column: Column) -> tuple[float, float]:
    if column.kind == "category":
        return 0, len(column.categories) - 1
    if column.low is None or column.upper_limit is None:
        return -sys.float_info.max, sys.float_info.max
    return column.low, column.upper_limit
