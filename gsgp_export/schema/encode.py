"""Rows in any of the usual Python shapes, as the float64 matrix that a formula reads."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from gsgp_export.errors import GSGPError
from gsgp_export.schema.cells import (
    CellFormat,
    Cells,
    convert,
    has_numeric_levels,
    is_floats,
    is_numeric,
    levels_of,
    located,
    row_number,
)
from gsgp_export.schema.columns import input_positions
from gsgp_export.schema.dates import day_order
from gsgp_export.schema.frames import (
    frame_names,
    frame_series,
    is_frame,
    is_series,
    plain_matrix,
    series_cells,
)
from gsgp_export.schema.schema import Column, Schema
from gsgp_export.support.arrays import Floats
from gsgp_export.support.caching import cached_by_identity
from gsgp_export.support.messages import listing, quote

_PLAIN = {float, int, bool, type(None)}


def encode(schema: Schema, X: Any, *, indexed: bool = False, unused: Sequence[int] = ()) -> Floats:
    """One column per input, with NaN for a gap or an unseen category. X is never changed.

    X is an array, nested lists, a data frame, a dict of columns, a list of row dicts, or one row
    dict. Named columns are matched by name, and their categories are text. Without names, a number
    in a category's place is its index, unless the column has numbers for levels. In an `indexed`
    array of numbers it is always the index. The `unused` columns may hold infinity, or become NaN.
    """
    matrix = _as_matrix(schema, X, indexed, unused)
    if np.count_nonzero(infinite := np.isinf(matrix)):
        found = np.setdiff1d(np.flatnonzero(infinite.any(axis=0)), unused)
        refuse_infinity(schema, {k: matrix[:, k] for k in found.tolist()})
    return _without_markers(schema, matrix)


def has_columns(X: Any) -> bool:
    """Whether X is a frame or a matrix of numbers, whose columns can be read one by one."""
    if isinstance(X, list | tuple | Mapping):
        return False
    return X.ndim == 2 and X.dtype.kind in "fiub" if type(X) is np.ndarray else is_frame(X)


def encode_columns(schema: Schema, X: Any, used: Sequence[int]) -> dict[int, Floats]:
    """Some inputs of an X that `has_columns`, by position, with no copy of a column of numbers.

    So they keep their infinities and gap markers, and a matrix's keep its dtype.
    """
    if not isinstance(X, np.ndarray):
        cells = _frame_cells(schema, X, used)
        return {k: _from_cells(schema, schema.columns[k], cells[k]) for k in used}
    _check_shape(schema, X.shape)
    columns = {k: X[:, k] for k in used}
    for k in used:
        if schema.columns[k].kind == "category":
            columns[k] = _from_array(replace(schema, columns=(schema.columns[k],)), X[:, [k]])[:, 0]
    return columns


def refuse_infinity(schema: Schema, columns: Mapping[int, Floats]) -> None:
    """Raise GSGPError for the first infinite value in these inputs, which are given by position."""
    for position, values in columns.items():
        with located(schema.columns[position].name, row_number):
            convert(Column(""), np.asarray(values, np.float64), CellFormat())


def _as_matrix(schema: Schema, X: Any, indexed: bool, unused: Sequence[int]) -> Floats:
    if isinstance(X, np.ndarray):
        matrix = _from_array(schema, X, indexed)
    elif isinstance(X, list | tuple):
        by_name = X and isinstance(X[0], Mapping)
        matrix = _from_row_dicts(schema, X) if by_name else _from_lists(schema, X)
    elif isinstance(X, Mapping):
        matrix = _from_column_dict(schema, X)
    elif is_frame(X):
        matrix = _from_frame(schema, X, unused)
    elif hasattr(X, "to_pandas"):
        matrix = _from_frame(schema, X.to_pandas(), unused)
    else:
        matrix = _from_array(schema, X.toarray() if hasattr(X, "toarray") else np.asarray(X))
    return matrix


def _without_markers(schema: Schema, matrix: Floats) -> Floats:
    """The matrix with NaN for the numbers that mark a gap."""
    if not schema.missing:
        return matrix
    numeric = [column.kind != "category" for column in schema.columns]
    return np.where(np.isin(matrix, schema.missing) & numeric, np.nan, matrix)


def _from_array(schema: Schema, X: np.ndarray, indexed: bool = False) -> Floats:
    if X.dtype.names:
        return _from_column_dict(schema, {name: X[name] for name in X.dtype.names})
    _check_shape(schema, X.shape)
    if X.dtype.kind not in "fiub":
        columns = zip(schema.columns, np.asarray(X).T, strict=True)
        return _from_columns(schema, [_indices_as_labels(*pair) for pair in columns], len(X))
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    matrix: Floats = np.asarray(X, dtype=np.float64)
    positions = [k for k, column in enumerate(schema.columns) if column.kind == "category"]
    if positions:
        matrix = matrix if indexed else with_level_indices(schema, matrix)
        indices = matrix[:, positions]
        counts = [len(schema.columns[k].categories) for k in positions]
        valid = (indices >= 0) & (indices < counts) & (indices == np.floor(indices))
        if not valid.all():
            matrix = matrix.copy()
            matrix[:, positions] = np.where(valid | np.isinf(indices), indices, np.nan)
    return matrix


def with_level_indices(schema: Schema, matrix: Floats) -> Floats:
    """The matrix with each numeric level replaced by its index. Infinity stays."""
    result = matrix
    for position, column in enumerate(schema.columns):
        if column.categories and has_numeric_levels(column.categories):
            result = matrix.copy() if result is matrix else result
            levels, codes = np.unique(matrix[:, position], return_inverse=True)
            indices = np.where(np.isinf(levels), levels, convert(column, levels, CellFormat()))
            result[:, position] = indices[codes]
    return result


def _indices_as_labels(column: Column, cells: Cells) -> Cells:
    """Beside text, a number is still a category's index, unless the levels are numbers too."""
    if column.kind != "category" or has_numeric_levels(column.categories):
        return cells
    labels = _labels_by_index(column.categories)
    return [labels.get(cell, cell) if is_numeric(cell) else cell for cell in cells]


@cached_by_identity
def _labels_by_index(categories: tuple[str, ...]) -> dict[Any, str]:
    return dict(enumerate(categories))


def _from_lists(schema: Schema, rows: Sequence[Any]) -> Floats:
    width = len(schema.columns)
    if not rows or not isinstance(rows[0], list | tuple | np.ndarray):
        _check_shape(schema, (len(rows),) if rows else (0, width))
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple | np.ndarray) or len(row) != width:
            raise GSGPError(f"Row {number} is {quote(row)}, but {_needs(schema)}.")
    cells = list(chain.from_iterable(rows))
    numbers = _plain(cells)
    flat = np.fromiter(cells, object, len(cells)) if numbers is None else numbers
    return _from_array(schema, flat.reshape(len(rows), width))


def _from_row_dicts(schema: Schema, rows: Sequence[Any]) -> Floats:
    names = schema.names
    try:
        picked = map(itemgetter(*names), rows)
        cells = list(chain.from_iterable(picked) if len(names) > 1 else picked)
    except (LookupError, TypeError):
        cells = list(chain.from_iterable(_loosely_matched(schema, rows)))
    width = len(names)
    # The usual case in one pass: plain numbers, and categories spelled as in the schema.
    with suppress(KeyError, TypeError):
        numbers = _plain(_with_indices(schema, cells))
        if numbers is not None:
            return numbers.reshape(len(rows), width)
    return _from_columns(schema, [cells[k::width] for k in range(width)], len(rows))


def _with_indices(schema: Schema, cells: list[Any]) -> list[Any]:
    width, indexed = len(schema.columns), cells.copy()
    for position, column in enumerate(schema.columns):
        if column.categories:
            index_of = levels_of(column.categories).__getitem__
            indexed[position::width] = map(index_of, cells[position::width])
    return indexed


def _loosely_matched(schema: Schema, rows: Sequence[Any]) -> list[list[Any]]:
    positions: dict[tuple[Any, ...], list[int]] = {}
    matched = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise GSGPError(f"Row {number} is {quote(row)}. Give names to all rows or to none.")
        keys, values = tuple(row), list(row.values())
        if keys not in positions:
            try:
                positions[keys] = input_positions(schema, list(map(str, keys)))
            except GSGPError as error:
                raise GSGPError(f"Row {number}: {error}") from None
        matched.append([values[position] for position in positions[keys]])
    return matched


def _from_column_dict(schema: Schema, X: Mapping[Any, Any]) -> Floats:
    values = list(X.values())
    picked = [values[position] for position in input_positions(schema, list(map(str, X)))]
    sizes = list(map(_length, picked))
    if set(sizes) <= {None}:
        return _from_row_dicts(schema, [X])
    for name, size in zip(schema.names, sizes, strict=True):
        if size != sizes[0]:
            raise GSGPError(
                f"Columns {quote(schema.names[0])} and {quote(name)} differ in length. "
                "Give each column one value per row."
            )
    columns = [series_cells(v) if is_series(v) else list(v) for v in picked]
    return _from_columns(schema, columns, len(picked[0]))


def _length(column: Any) -> int | None:
    """None for a single value."""
    many = isinstance(column, list | tuple | range) or getattr(column, "ndim", 0) > 0
    return len(column) if many or is_series(column) else None


def _from_frame(schema: Schema, frame: Any, unused: Sequence[int]) -> Floats:
    matrix = None if any(column.categories for column in schema.columns) else plain_matrix(frame)
    if matrix is not None:
        positions = _frame_positions(schema, frame)
        # Whole columns are quicker to pick than values in each row.
        return matrix if positions in (None, [*range(frame.shape[1])]) else matrix.T[positions].T
    every, gaps = range(len(schema.columns)), np.full(len(frame), np.nan)
    cells = _frame_cells(schema, frame, sorted(set(every).difference(unused)))
    return _from_columns(schema, [cells.get(k, gaps) for k in every], len(frame))


def _frame_positions(schema: Schema, frame: Any) -> list[int] | None:
    """Where the inputs' names are found. None if the columns are taken in order."""
    names = frame_names(frame) or []
    if names and (schema.named or set(names) >= set(schema.names)):
        return input_positions(schema, names)
    _check_shape(schema, frame.shape)
    return None


def _frame_cells(schema: Schema, frame: Any, used: Sequence[int]) -> dict[int, Cells]:
    positions = _frame_positions(schema, frame)
    series = frame_series(frame, used if positions is None else [positions[k] for k in used])
    cells: Iterable[Cells] = map(series_cells, series)
    if positions is None:
        cells = map(_indices_as_labels, [schema.columns[k] for k in used], cells)
    return dict(zip(used, cells, strict=True))


def _from_columns(schema: Schema, columns: Sequence[Cells], count: int) -> Floats:
    matrix = np.empty((len(columns), count))
    for values, column, cells in zip(matrix, schema.columns, columns, strict=True):
        values[:] = _from_cells(schema, column, cells)
    return matrix.T


def _from_cells(schema: Schema, column: Column, cells: Cells) -> Floats:
    if column.kind != "category":
        if is_floats(cells):
            return np.asarray(cells)
        if isinstance(cells, list) and (plain := _plain(cells)) is not None:
            return plain
    day_first = day_order(cells, column.day_first) if column.kind == "date" else None
    with located(column.name, row_number):
        return convert(column, cells, CellFormat(".", day_first, schema.missing_words))


def _plain(cells: list[Any]) -> Floats | None:
    """Return the cells as floats if all are Python numbers or None."""
    if _PLAIN.issuperset(map(type, cells)):
        with suppress(OverflowError):
            return np.fromiter(cells, np.float64, len(cells))
    return None


def _check_shape(schema: Schema, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise GSGPError(
            f"Expected rows of values, got shape {shape}: {_needs(schema)}. "
            "Reshape your data, or write a single row as [[...]]."
        )
    if shape[1] != len(schema.columns):
        raise GSGPError(f"The rows have {shape[1]} values, but {_needs(schema)}.")


def _needs(schema: Schema) -> str:
    return f"the model needs {len(schema.columns)} per row: {listing(schema.names)}"
