"""Turning a column of cells into numbers, once its kind is known."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gsgp_export.errors import GSGPError
from gsgp_export.schema import dates
from gsgp_export.schema.coded import CodedColumn
from gsgp_export.schema.numerals import EXACT_INTEGERS, is_number, parse_number, plain_numbers
from gsgp_export.schema.schema import Column
from gsgp_export.schema.text import cell_text, fold, is_gap, tidy
from gsgp_export.support.arrays import Floats, Ints
from gsgp_export.support.caching import cached_by_identity
from gsgp_export.support.messages import advice, quote

# A float array, or any mixture of text, numbers, dates, times and None.
Cells = Sequence[Any] | np.ndarray

_NUMBERS = (float, int, np.bool_, Decimal, Real)
_MARK_NAMES = {".": "point", ",": "comma"}


class CellFormat(NamedTuple):
    """How a column's text is written. None stands for undecided."""

    decimal: str | None = "."
    day_first: bool | None = None
    # Further words that mark a gap, folded.
    gaps: tuple[str, ...] = ()


class CellError(ValueError):
    """A cell that cannot be converted. `located` adds its row and column to the message."""

    def __init__(self, row: int, cell: Any, problem: str) -> None:
        super().__init__(f"{quote(cell)} {problem}")
        self.row = row


@contextmanager
def located(name: str, place: Callable[[int], str], remedy: str = "") -> Iterator[None]:
    """Turn a CellError into a GSGPError that names the row, by `place`, and the column."""
    try:
        yield
    except CellError as error:
        raise GSGPError(f"{place(error.row)}, column {quote(name)}: {error}{remedy}") from None


def row_number(row: int) -> str:
    return f"Row {row + 1}"


def is_floats(cells: Cells) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype == np.float64


def is_numeric(cell: Any) -> bool:
    return isinstance(cell, _NUMBERS) and not isinstance(cell, np.timedelta64)


def is_missing(cell: Any, cell_format: CellFormat) -> bool:
    if isinstance(cell, str):
        return is_gap(cell, cell_format.gaps)
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return bool(cell != cell)


def convert(column: Column, cells: Cells, cell_format: CellFormat) -> Floats:
    """The cells as the model reads them, with NaN for a gap or an unseen category."""
    if isinstance(cells, CodedColumn):
        try:
            return convert(column, cells.levels, cell_format)[cells.codes]
        except CellError as error:
            error.row = int((cells.codes == error.row).argmax())
            raise
    if column.kind == "category":
        return _indices(column.categories, cells, cell_format)
    values = cells if is_floats(cells) else _CONVERTERS[column.kind](cells, cell_format)
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        raise CellError(
            row, cells[row], "is infinite. Correct it, or leave the cell empty as a gap."
        )
    return np.asarray(values)


def categories_of(cells: Cells, cell_format: CellFormat) -> tuple[str, ...]:
    """The levels in a fixed order, each in its most common spelling."""
    spellings: dict[str | float, str] = {}
    for cell, _ in tally(cells, cell_format).most_common():
        key = _key(cell, cell_format.decimal)
        # A level is stored with a decimal point, whatever the file has.
        written = tidy(cell_text(cell))
        spellings.setdefault(key, written if _key(written, ".") == key else cell_text(key))
    return tuple(spellings[key] for key in sorted(spellings, key=lambda k: (isinstance(k, str), k)))


def tally(cells: Cells, cell_format: CellFormat) -> Counter[Any]:
    """How often each cell occurs, gaps aside."""
    if not isinstance(cells, CodedColumn):
        _refuse_nested(cells := _listed(cells))
        cells = CodedColumn.of(cells)
    pairs = zip(cells.levels, np.bincount(cells.codes).tolist(), strict=True)
    return Counter({cell: count for cell, count in pairs if not is_missing(cell, cell_format)})


def distinct(cells: Cells) -> Collection[Any]:
    return cells.levels if isinstance(cells, CodedColumn) else dict.fromkeys(cells)


def take(cells: Cells, rows: Ints) -> Cells:
    if isinstance(cells, np.ndarray | CodedColumn):
        return cells[rows]
    return [cells[row] for row in rows.tolist()]


def _numbers(cells: Cells, cell_format: CellFormat) -> Floats:
    if cell_format.decimal:
        values = plain_numbers(_listed(cells), cell_format.decimal)
        if values is not None:
            return values
    return _each(cells, cell_format, lambda cell: _number(cell, cell_format.decimal))


def _number(cell: Any, decimal: str | None) -> float:
    if not isinstance(cell, str):
        return _real(cell, "a number")
    readings = {parse_number(cell, mark) for mark in decimal or ".,"} - {None}
    if len(readings) > 1:
        raise ValueError(
            "could have a decimal mark or a thousands separator. "
            "Remove any thousands separator, or add a 0 after the decimals."
            + advice("Or say which with --decimal point or --decimal comma.")
        )
    for value in readings:
        return value or 0.0
    if decimal and is_number(cell):
        raise ValueError(
            f"does not go with the decimal {_MARK_NAMES[decimal]} that is in use. Correct it."
            + advice("Or set the mark with --decimal.")
        )
    raise ValueError(
        "is not a number. Correct it, or leave the cell empty as a gap."
        + advice("--missing declares it a gap marker.")
    )


def _dates(cells: Cells, cell_format: CellFormat) -> Floats:
    values = dates.iso_dates(cells)
    if values is not None:
        return values

    def days(cell: Any) -> float:
        if isinstance(cell, np.datetime64):
            return float((cell - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
        if isinstance(cell, date):
            return dates.days_of(cell)
        if not isinstance(cell, str):
            return _real(cell, "a date")
        if cell_format.day_first is None and dates.needs_order(cell):
            raise ValueError(
                "could start with the day or the month. Write it like 2024-01-31."
                + advice("Or say which with --day-first or --month-first.")
            )
        value = dates.parse_date(cell, bool(cell_format.day_first))
        return _or_fail(value, "is not a date like the others. Write it like 2024-01-31.")

    return _each(cells, cell_format, days)


def _times(cells: Cells, cell_format: CellFormat) -> Floats:
    def hours(cell: Any) -> float:
        if isinstance(cell, time | timedelta):
            return dates.hours_of(cell)
        if not isinstance(cell, str):
            return _real(cell, "a time")
        return _or_fail(dates.parse_time(cell), "is not a time. Write it like 14:30:00.")

    return _each(cells, cell_format, hours)


_CONVERTERS = {"number": _numbers, "date": _dates, "time": _times}


def _indices(categories: tuple[str, ...], cells: Cells, cell_format: CellFormat) -> Floats:
    levels = levels_of(categories)
    with suppress(KeyError, TypeError):
        return np.fromiter(map(levels.__getitem__, _listed(cells)), np.float64, len(cells))
    return _each(
        cells, cell_format, lambda cell: levels.get(_key(cell, cell_format.decimal), math.nan)
    )


@cached_by_identity
def levels_of(categories: tuple[str, ...]) -> dict[str | float, float]:
    """Each level's index, by its key and by its exact text."""
    levels = {_key(label, "."): float(index) for index, label in enumerate(categories)}
    return levels | {label: float(index) for index, label in enumerate(categories)}


@cached_by_identity
def has_numeric_levels(categories: tuple[str, ...]) -> bool:
    """Whether any level is a plain number, so that a number stands for a level and not an index."""
    for label in categories:
        with suppress(ValueError):
            if math.isfinite(float(label)):
                return True
    return False


def _key(cell: Any, decimal: str | None) -> str | float:
    """What a category is compared by: 3, 3.0 and "3" are one level, as are "Oak" and " oak"."""
    if isinstance(cell, str):
        value = parse_number(cell, decimal or ".")
    elif is_numeric(cell):
        value = _float(cell)
    else:
        value = None
    return value + 0.0 if value is not None and abs(value) < EXACT_INTEGERS else fold(str(cell))


def _each(cells: Cells, cell_format: CellFormat, read: Callable[[Any], float]) -> Floats:
    """Apply `read` once to each distinct cell. It raises a ValueError that says what is wrong."""
    cells = _listed(cells)
    _refuse_nested(cells)
    values = {}
    for cell in distinct(cells):
        try:
            values[cell] = math.nan if is_missing(cell, cell_format) else read(cell)
        except ValueError as error:
            row = next(row for row, other in enumerate(cells) if other is cell)
            raise CellError(row, cell, str(error)) from None
    return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))


def _refuse_nested(cells: Sequence[Any]) -> None:
    nested = (list, tuple, dict, set, bytearray, np.ndarray)
    if any(issubclass(kind, nested) or kind.__hash__ is None for kind in set(map(type, cells))):
        row = next(r for r, c in enumerate(cells) if isinstance(c, nested) or c.__hash__ is None)
        raise CellError(row, cells[row], "is a nested value. Give one number or text per cell.")


def _listed(cells: Cells) -> Sequence[Any]:
    if not isinstance(cells, np.ndarray):
        return cells
    # `tolist` would turn nanosecond dates into integers.
    return list(cells) if cells.dtype.kind in "mM" else cells.tolist()


def _real(cell: Any, wanted: str) -> float:
    if not is_numeric(cell):
        raise ValueError(f"is not {wanted}. Correct it, or leave the cell empty as a gap.")
    return _float(cell)


def _float(cell: Any) -> float:
    try:
        return float(cell)
    except OverflowError:
        return math.inf


def _or_fail(value: float | None, problem: str) -> float:
    if value is None:
        raise ValueError(problem)
    return value
