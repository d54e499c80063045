"""Short names for array types, and small helpers on rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

# numpy reduces along short rows slowly, so rows are laid end to end in lines of about this length.
_LINE_VALUES = 1024
# Lines are read in groups that are still in the processor's cache for the second reduction.
_GROUP_VALUES = 1 << 17
_CHUNK_VALUES = 1 << 20


def evenly(count: int, most: int) -> slice:
    """At most `most` of `count` rows, evenly spaced."""
    return slice(None, None, -(-count // most))


def row_chunks(matrix: Floats) -> list[Floats]:
    """At least one view of consecutive rows, each small enough for temporary copies to be cheap."""
    step = _CHUNK_VALUES // max(matrix.shape[1], 1) + 1
    return [matrix[start : start + step] for start in range(0, max(len(matrix), 1), step)]


def column_extremes(X: Floats) -> Floats:
    """Two rows: the least and the greatest value of each column, or NaN if it holds one."""
    width = X.shape[1]
    line_rows = _LINE_VALUES // max(width, 1) + 1
    whole = len(X) - len(X) % line_rows if X.flags.c_contiguous and X.size else 0
    if not whole:
        return np.array([X.min(axis=0, initial=np.inf), X.max(axis=0, initial=-np.inf)])
    lines = X[:whole].reshape(-1, line_rows * width)
    low, high = ends = lines[[0, 0]]
    step = _GROUP_VALUES // lines.shape[1] + 1
    for start in range(0, len(lines), step):
        np.minimum(low, lines[start : start + step].min(axis=0), out=low)
        np.maximum(high, lines[start : start + step].max(axis=0), out=high)
    columns = np.concatenate([ends.reshape(-1, width), X[whole:]]).T.copy()
    return np.array([columns.min(axis=1), columns.max(axis=1)])
