"""The workbook: a sheet that predicts, one that describes the model, and one that lists levels."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table, TableColumn, TableFormula, TableStyleInfo
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.writer.excel import ExcelWriter

from gsgp_export.display.notations import printable
from gsgp_export.exports.excel import ExcelOptions
from gsgp_export.exports.excel.columns import (
    LEVELS_SHEET,
    ROW,
    TABLE,
    SheetColumns,
    level_range,
)
from gsgp_export.exports.job import ExportFiles, ExportJob
from gsgp_export.expr.graph import effect_name
from gsgp_export.runtime.guards import Flag, InputReading
from gsgp_export.schema.schema import Column
from gsgp_export.support.files import GENERATED_MARK

# Rows that are ready for input. A wide sheet has fewer, so that it opens quickly.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 1000, 20, 100_000
# A longer formula is stored once for its column, and not for each row.
_LONGEST_REPEATED = 300
# Excel's limit on the heading of a table's column, less room to tell equal ones apart.
_LONGEST_HEADING = 240
# The file must not depend on when it was written. Zip files start their calendar here.
_WRITTEN = datetime(1980, 1, 1)
_FORMATS = {"date": "yyyy-mm-dd hh:mm", "time": "hh:mm:ss", "category": "@"}
_BOLD, _GREY = Font(bold=True), Font(color="808080")
_OUTPUT_FILL = PatternFill("solid", start_color="FFF2CC")
_PROPERTIES = "docProps/core.xml"


def write(job: ExportJob[ExcelOptions]) -> ExportFiles:
    columns, book = SheetColumns(job), Workbook()
    width = job.graph.n_inputs + len(columns.outputs) + len(columns.steps)
    n_rows = min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)
    book.active.title = "Predict"
    _add_table(book.active, job, columns, n_rows)
    _describe(book.create_sheet("Model"), job, n_rows)
    if any(column.categories for column in job.card.schema.columns):
        _list_levels(book.create_sheet(LEVELS_SHEET), job.card.schema.columns, columns.effects)
    book.calculation.fullCalcOnLoad = True
    properties = book.properties
    properties.creator, properties.created, properties.modified = "gsgp-export", _WRITTEN, _WRITTEN
    properties.description = f"{GENERATED_MARK}.\n{job.stamp().line()}"
    note = f"The sheet Predict has {n_rows:,} rows ready; fill its last row down for more."
    return ExportFiles({job.name: _zipped(book)}, (note,))


class _SharedFormula(ArrayFormula):
    """The first cell of a column holds the formula's text, and the rest refer to it by number."""

    t = "shared"

    def __init__(self, number: int, ref: str = "", text: str = "") -> None:
        super().__init__(ref, f"={text}")
        self.si = str(number)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter([("t", self.t), ("si", self.si), *[("ref", self.ref)] * bool(self.ref)])


def _add_table(
    sheet: Worksheet, job: ExportJob[ExcelOptions], columns: SheetColumns, n_rows: int
) -> None:
    inputs, formulas = job.card.schema.columns, columns.outputs | columns.steps
    headings, rows = _headings([c.name for c in inputs], formulas), range(2, n_rows + 2)
    table = Table(displayName=TABLE, ref=f"A1:{get_column_letter(len(headings))}{rows[-1]}")
    table.tableStyleInfo = TableStyleInfo(name="TableStyleLight1", showRowStripes=False)
    for number, heading in enumerate(headings, 1):
        letter, cell = get_column_letter(number), _put(sheet, 1, number, heading)
        cell.font = _GREY if heading in columns.steps else _BOLD
        sheet.column_dimensions[letter].width = min(max(len(heading) + 3, 17), 40)
        table.tableColumns.append(TableColumn(id=number, name=heading))
        cells = f"{letter}{rows[0]}:{letter}{rows[-1]}"
        if number <= len(inputs):
            _prepare_input(sheet, number, inputs[number - 1], rows, cells)
            continue
        formula = formulas[heading]
        first = formula.replace(ROW, str(rows[0]))
        # By this, Excel fills the rows that a paste adds to the table.
        table.tableColumns[-1].calculatedColumnFormula = TableFormula(attr_text=first)
        is_shared = len(formula) > _LONGEST_REPEATED and not re.search(r"[\[!]", formula)
        for row in rows:
            if is_shared:
                value: Any = _SharedFormula(number, *[cells, first] * (row == rows[0]))
            else:
                value = "=" + formula.replace(ROW, str(row))
            sheet.cell(row, number, value)
        if heading in columns.outputs:
            cell.fill = _OUTPUT_FILL
        else:
            steps = sheet.column_dimensions[letter]
            steps.outlineLevel, steps.hidden = 1, True
    sheet.add_table(table)
    sheet.freeze_panes = "A2"


def _prepare_input(sheet: Worksheet, number: int, column: Column, rows: range, cells: str) -> None:
    if column.kind in _FORMATS:
        for row in rows:
            sheet.cell(row, number).number_format = _FORMATS[column.kind]
    if column.categories:
        choices = DataValidation(
            type="list",
            formula1=level_range(number - 1, len(column.categories)),
            allow_blank=True,
            showErrorMessage=True,
            errorStyle="warning",
            error="The model has not seen this level.",
        )
        choices.add(cells)
        sheet.add_data_validation(choices)


def _headings(inputs: list[str], computed: Iterable[str]) -> list[str]:
    """A table's headings must differ whatever their case, and cannot hold control characters."""
    ours = list(computed)
    taken, headings = {name.casefold() for name in ours}, []
    for name in inputs:
        heading = re.sub("_(?=x[0-9A-Fa-f]{4}_)", " ", printable(name))[:_LONGEST_HEADING]
        heading += " (input)" * (not heading.strip() or heading.casefold() in taken)
        while heading.casefold() in taken:
            heading += "'"
        taken.add(heading.casefold())
        headings.append(heading)
    return [*headings, *ours]


def _put(sheet: Worksheet, row: int, column: int, value: object) -> Any:
    """Fill a cell. Text stays text, even where it starts with = or spells an error."""
    if not isinstance(value, str):
        return sheet.cell(row, column, value)
    cell = sheet.cell(row, column, escaped(value))
    cell.data_type = "s"
    # This is the apostrophe that keeps it text when a person edits the cell.
    cell.quotePrefix = value.startswith(("=", "+", "-", "@"))
    return cell


def escaped(text: str) -> str:
    """Text as a workbook stores it, with _xHHHH_ for the characters that XML cannot hold."""
    unfit = "[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
    return re.sub(unfit, lambda found: f"_x{ord(found[0]):04X}_", text)


def _list_levels(sheet: Worksheet, columns: Sequence[Column], effects: list[InputReading]) -> None:
    for number, column in enumerate(columns, 1):
        dimensions = sheet.column_dimensions[get_column_letter(number)]
        dimensions.width, dimensions.hidden = 24, not column.categories
        if column.categories:
            _put(sheet, 1, number, column.name).font = _BOLD
        for row, level in enumerate(column.categories, 2):
            _put(sheet, row, number, level)
    for number, reading in enumerate(effects, len(columns) + 1):
        sheet.column_dimensions[get_column_letter(number)].width = 24
        heading = f"{effect_name(reading.number)}({columns[reading.position].name})"
        _put(sheet, 1, number, heading).font = _BOLD
        for row, effect in enumerate(reading.effects, 2):
            _put(sheet, row, number, effect)


def _describe(sheet: Worksheet, job: ExportJob[ExcelOptions], n_rows: int) -> None:
    card, level = job.card, job.options.interval
    flags = ", ".join(f"{flag.value} {str(flag.name).lower().replace('_', ' ')}" for flag in Flag)
    facts = {
        "Predicts": job.meanings(str),
        "Formula": [line.strip() for line in job.formula_lines()],
        "Held-out error": job.errors(),
        "How to use it": [
            f"Type or paste rows under the inputs' headings on the sheet Predict. {n_rows:,} rows "
            "are ready; fill the last one down for more.",
            "The steps of the formula are in the hidden columns to the right of the results.",
            "A percentage is the number as written: 12% is 12, and not 0.12.",
        ],
        "Gaps and ranges": job.policy_lines("an empty cell"),
        "flags": [f"0 for a sound row, else the sum of: {flags}."],
        "lower, upper": [] if level is None else [f"The interval's edges, at level {level}."],
        "Model checksum": [card.checksum],
        "Made by": [f"{GENERATED_MARK}. Do not edit the formulas; export the model again."],
    }
    row = 1
    for label, lines in facts.items():
        for count, line in enumerate(lines):
            _put(sheet, row, 1, "" if count else label).font = _BOLD
            _put(sheet, row, 2, line)
            row += 1
    inputs: list[tuple[object, ...]] = [
        ("Input", "Kind", "Lowest", "Highest", "Fills a gap", "Used")
    ]
    inputs += [
        (c.name, c.kind, *_shown(c), "no" if position in card.unused else "yes")
        for position, c in enumerate(card.schema.columns)
    ]
    for count, values in enumerate(inputs):
        for number, value in enumerate(values, 1):
            cell = _put(sheet, row + 1 + count, number, value)
            cell.alignment, cell.font = Alignment(horizontal="left"), Font(bold=not count)
    for letter in "ABCDEF":
        sheet.column_dimensions[letter].width = 22


def _shown(column: Column) -> list[object]:
    """A column's lowest, highest and fill values, as a person would type them."""
    values = (column.low, column.high, column.fill)
    if column.kind == "date":
        start = datetime(1970, 1, 1)
        return [
            None if v is None else str(start + timedelta(seconds=round(v * 86400))) for v in values
        ]
    if column.kind == "time":
        return [None if v is None else str(timedelta(seconds=round(v * 3600))) for v in values]
    return list(values)


def _zipped(book: Workbook) -> bytes:
    """The file, with its mark of a generated file readable at the start.

    A spreadsheet compresses the mark when it saves, so a workbook that may hold a person's rows is
    never replaced under a default name.
    """
    draft, final = BytesIO(), BytesIO()
    ExcelWriter(book, ZipFile(draft, "w")).save()
    with ZipFile(draft) as parts, ZipFile(final, "w") as archive:
        for name in sorted(parts.namelist(), key=lambda name: name != _PROPERTIES):
            entry = ZipInfo(name, _WRITTEN.timetuple()[:6])
            entry.create_system = 0
            method = ZIP_STORED if name == _PROPERTIES else ZIP_DEFLATED
            archive.writestr(entry, parts.read(name), method)
    return final.getvalue()
