"""A whole table in memory, for training."""

from collections import Counter
from contextlib import AbstractContextManager

import numpy as np

from gsgp_export.arrays import Ints
from gsgp_export.data.cells import Cells, distinct, is_floats, is_missing, located, take
from gsgp_export.data.coded import Coded
from gsgp_export.data.columns import default_names, find_column
from gsgp_export.data.identifiers import counts_rows
from gsgp_export.data.numerals import exact_numbers
from gsgp_export.data.table import Table
from gsgp_export.data.text import quote
from gsgp_export.errors import GSGPError

MAX_CELLS = 200_000_000


class LoadedTable:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.columns, self.lines = _load(table)
        header = table.header
        self.filled = [k for k in range(len(self.columns)) if not self.is_empty(k)]
        # Found before any row is dropped.
        self.counters = [k for k in self.filled if counts_rows(self.columns[k])]
        self.names = table.names
        if not header.named:
            # pandas' index has a blank in the header 0, 1, 2, ...
            slots = [k for k in self.filled if header.line is None or header.names[k]]
            for position, name in zip(slots, default_names(len(slots)), strict=True):
                self.names[position] = name
        self._refuse_duplicates()

    def find(self, wanted: str) -> int:
        numbered = not self.table.header.named and wanted in self.table.header.names
        return find_column(self.table.header.names if numbered else self.names, wanted)

    def keep(self, rows: Ints) -> None:
        self.lines = self.lines[rows]
        self.columns = [take(cells, rows) for cells in self.columns]

    def at(self, position: int, remedy: str = "") -> AbstractContextManager[None]:
        """Gives a bad cell of this column its line and name."""
        return located(self.names[position], self.table.place(self.lines), remedy)

    def is_empty(self, position: int) -> bool:
        cells, spelling = self.columns[position], self.table.spelling(position)
        if is_floats(cells):
            return bool(np.isnan(cells[0]) and np.isnan(cells).all())
        return all(is_missing(cell, spelling) for cell in distinct(cells))

    def _refuse_duplicates(self) -> None:
        for name, count in Counter(self.names[k] for k in self.filled).items():
            if count > 1:
                first, second = [k + 1 for k in self.filled if self.names[k] == name][:2]
                raise GSGPError(
                    f"Line {self.table.header.line or 1}: columns {first} and {second} are both "
                    f"named {quote(name)}. Rename or remove one of them."
                )


def _load(table: Table) -> tuple[list[Cells], Ints]:
    parts: list[list[Cells]] = [[] for _ in table.header.names]
    lines, size = [], 0
    for block in table:
        size += len(block.lines) * len(parts)
        if size > MAX_CELLS:
            raise GSGPError(f"The table has over {MAX_CELLS:,} cells. Train on a sample of it.")
        lines.append(block.lines)
        for position, cells in enumerate(block.columns):
            parts[position].append(_compact(cells, table.spelling(position).decimal))
    if not lines:
        raise GSGPError("The table has a header but no rows. Check that it was saved in full.")
    parts.reverse()
    # Each column's parts are let go as soon as they are joined.
    return [_joined(parts.pop()) for _ in table.header.names], np.concatenate(lines)


def _compact(cells: Cells, decimal: str | None) -> Cells:
    if is_floats(cells) or isinstance(cells, Coded):
        return cells
    values = exact_numbers(cells, decimal) if decimal else None
    return Coded.of(cells) if values is None else values


def _joined(parts: list[Cells]) -> Cells:
    return np.concatenate(parts) if all(map(is_floats, parts)) else Coded.joined(parts)
