"""In a file, each table of effects stands once, however many formulas and steps have it."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from gsgp_export.expr.graph import Graph, Node, lookups
from gsgp_export.expr.history import History
from gsgp_export.schema.checks import require
from gsgp_export.storage.record import Record

# The numbers of all lookups, with a table counted for each. Work on a model grows with this.
MAX_EFFECTS = 100_000_000
# The fields that lead from a record to its graphs and its history.
_HOLDERS = {"formulas", "baselines", "others", "training", "history", "estimates", "graph"}

_Values = tuple[float, ...]
_Part = TypeVar("_Part")


def packed(record: Record) -> Record:
    """The record as it is written: a lookup's one value is the position of its table."""
    positions: dict[_Values, int] = {}
    record = _changed(record, lambda table: (float(positions.setdefault(table, len(positions))),))
    return replace(record, tables=tuple(positions))


def unpacked(record: Record) -> Record:
    """The record with each lookup's table in its place. A breach is a ValueError."""
    tables: dict[_Values, _Values] = {(k,): table for k, table in enumerate(record.tables)}
    total = 0

    def table_at(position: _Values) -> _Values:
        nonlocal total
        require(position in tables, "a lookup's table does not exist")
        total += len(tables[position])
        require(total <= MAX_EFFECTS, f"its lookups pass the limit of {MAX_EFFECTS:,} effects")
        return tables[position]

    require(not any(other.tables for other in record.others), "its tables are out of place")
    return _changed(replace(record, tables=()), table_at)


def _changed(part: _Part, change: Callable[[_Values], _Values]) -> _Part:
    """A part of a record, with other values in every lookup that it holds."""
    changed: Any = part
    if isinstance(part, Graph | History):
        if lookups(part.nodes):
            nodes = (Node(*n[:2], change(n.values)) if n.op == "lookup" else n for n in part.nodes)
            changed = replace(part, nodes=tuple(nodes))
    elif isinstance(part, msgspec.Struct):
        holders = _HOLDERS.intersection(part.__struct_fields__)
        inner = {name: _changed(getattr(part, name), change) for name in sorted(holders)}
        changed = replace(part, **inner)
    elif isinstance(part, tuple):
        changed = tuple(_changed(item, change) for item in part)
    return changed
