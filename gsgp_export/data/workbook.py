"""One sheet of an Excel or OpenDocument workbook, as rows of text and numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from typing import Any

from gsgp_export.data.columns import match_names
from gsgp_export.data.header import Row, filled_length
from gsgp_export.data.sources import Source
from gsgp_export.data.text import listing, quote
from gsgp_export.errors import GSGPError


def sheet_rows(source: Source, sheet: str | None, notes: list[str]) -> list[Row]:
    """The rows that hold anything. Without a `sheet`, those of the first sheet with a table."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _refusing_damage(source.name):
        book = CalamineWorkbook.from_filelike(source.seekable())
        sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
        else:
            names = [_find_sheet([s.name for s in sheets], sheet)]
        sizes = {name: _size(book.get_sheet_by_name(name)) for name in names}
        filled = [name for name in names if sizes[name]]
        if not filled:
            return []
        chosen = next((name for name in filled if sizes[name] > 1), filled[0])
        if len(filled) > 1:
            notes.append(f"Read sheet {quote(chosen)} of {listing(filled)}; --sheet picks another.")
        grid = book.get_sheet_by_name(chosen).to_python(skip_empty_area=False)
    rows = (Row(line, list(map(_cell, cells))) for line, cells in enumerate(grid, 1))
    return [row for row in rows if filled_length(row.cells)]


def _size(sheet: Any) -> int:
    return min(sheet.width, sheet.height)


def _find_sheet(names: list[str], wanted: str) -> str:
    found = match_names(names, [wanted])
    by_position = {str(number): name for number, name in enumerate(names, 1)}
    if not found and wanted not in by_position:
        raise GSGPError(f"There is no sheet {quote(wanted)}. Give one of {listing(names, 20)}.")
    return names[found[wanted]] if found else by_position[wanted]


def _cell(value: Any) -> str | float:
    if isinstance(value, str | float):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(value).lower() if isinstance(value, bool) else float(value)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except CalamineError as error:
        raise GSGPError(
            f"{name} is not a workbook that can be read ({error}). "
            "Unpack it if it is an archive, or save it again without a password."
        ) from None
