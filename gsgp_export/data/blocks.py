"""A table's rows a block at a time, without its empty rows, comments and footer."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from gsgp_export.arrays import Ints
from gsgp_export.data.cells import Cells
from gsgp_export.data.header import Row, filled_length, is_blank, is_comment
from gsgp_export.data.kinds import is_value
from gsgp_export.data.text import counted, fold, is_gap, line_list
from gsgp_export.data.totals import SUMMARY_LABEL, TOTAL_LABEL
from gsgp_export.errors import GSGPError

_FOOTER_ROWS = 30
_HELD_ROWS = 100
_FOOTNOTE = re.compile(r"(?:(?:sources?|notes?|exported|generated|created)\b.*[ :]|\* |©|```).*")


class Block(NamedTuple):
    columns: list[Cells]
    lines: Ints
    # Rows that were cut or padded to fit the header.
    ragged: Sequence[Row] = ()

    def part(self, rows: slice) -> "Block":
        lines = self.lines[rows]
        ragged = [row for row in self.ragged if row.line in lines]
        return Block([cells[rows] for cells in self.columns], lines, ragged)

    def row(self, position: int) -> list[Any]:
        return [cells[position] for cells in self.columns]


def shaped(rows: Iterable[Row], width: int) -> Block:
    """Rows of any length as columns."""
    kept, ragged = [], []
    for row in rows:
        line, cells = row
        if len(cells) != width:
            length = filled_length(cells)
            if (length == 0 and width > 1) or (length and is_comment(cells)):
                continue
            if length > width or (length and len(cells) < width):
                ragged.append(row)
            row = Row(line, [*cells[:width], *[""] * (width - len(cells))])
        kept.append(row)
        if len(ragged) > _FOOTER_ROWS:
            break
    columns: list[Cells] = list(map(list, zip(*(row.cells for row in kept), strict=True)))
    return Block(columns or [[]] * width, np.array([row.line for row in kept], np.int64), ragged)


def cleaned(blocks: Iterable[Block], levels: Collection[str], notes: list[str]) -> Iterator[Block]:
    """Blocks with rows of data alone. `levels` are folded categories, which label no footer."""
    held = None
    for block in map(_without_empty_rows, blocks):
        held = block if held is None else _joined(held, block)
        # The latest rows are held back, since they may prove to be the last.
        if len(held.lines) > 2 * _HELD_ROWS:
            yield _checked(held.part(slice(-_HELD_ROWS)))
            held = held.part(slice(-_HELD_ROWS, None))
    if held is not None:
        held = _checked(_without_footer(held, levels, notes))
        if len(held.lines):
            yield held


def _joined(first: Block, second: Block) -> Block:
    columns: list[Cells] = [[*a, *b] for a, b in zip(first.columns, second.columns, strict=True)]
    return Block(
        columns, np.concatenate([first.lines, second.lines]), [*first.ragged, *second.ragged]
    )


def _checked(block: Block) -> Block:
    for line, cells in block.ragged:
        width = len(block.columns)
        remedy = (
            f"Column {width + 1} is one too many: quote any cell that holds the separator"
            if len(cells) > width
            else f"It stops before column {len(cells) + 1}: add a separator for each empty cell"
        )
        raise GSGPError(
            f"Line {line} has {counted(len(cells), 'cell')}, but the table has "
            f"{counted(width, 'column')}. {remedy}. If the table was misjudged, "
            "set --separator or --header-line."
        )
    return block


def _without_empty_rows(block: Block) -> Block:
    # In a table of one column, an empty line is a gap.
    if len(block.columns) == 1:
        return block
    empty: Sequence[int] = range(len(block.lines))
    for cells in block.columns:
        empty = [k for k in empty if is_blank(cells[k])]
        if not empty:
            return block
    kept = np.ones(len(block.lines), dtype=np.bool_)
    kept[list(empty)] = False
    columns: list[Cells] = [list(compress(cells, kept.tolist())) for cells in block.columns]
    return Block(columns, block.lines[kept], block.ragged)


def _without_footer(block: Block, levels: Collection[str], notes: list[str]) -> Block:
    count = end = len(block.lines)
    while end and all(map(is_blank, block.row(end - 1))):
        count = end = end - 1
    while end > max(1, count - _FOOTER_ROWS) and _is_footer(block, end - 1, levels):
        end -= 1
    if end < count:
        lines = line_list(block.lines[end:count].tolist())
        notes.append(f"Skipped {lines} below the data, as totals or notes.")
    return block.part(slice(end))


def _is_footer(block: Block, position: int, levels: Collection[str]) -> bool:
    line = block.lines[position]
    ragged = next((row.cells for row in block.ragged if row.line == line), None)
    filled = [
        (k, cell) for k, cell in enumerate(ragged or block.row(position)) if not is_blank(cell)
    ]
    if not filled or not isinstance(filled[0][1], str):
        return False
    column, label = min(filled[0][0], len(block.columns) - 1), fold(filled[0][1])
    above = block.columns[column][:position]
    if label in levels or is_value(label) or is_gap(label):
        return False
    among_values = 2 * sum(map(is_value, above)) > len(above)
    apart = line > block.lines[position - 1] + 1
    if SUMMARY_LABEL.fullmatch(label):
        repeated = any(isinstance(cell, str) and fold(cell) == label for cell in above)
        return among_values or (not repeated and bool(apart or TOTAL_LABEL.fullmatch(label)))
    if any(is_value(cell) for _, cell in filled) or (len(filled) > 1 and not ragged):
        return False
    prose = " " in label and len(block.columns) > 1 and (ragged or apart or among_values)
    return bool(prose or _FOOTNOTE.fullmatch(label) or label.startswith("#"))
