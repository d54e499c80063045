"""A large irregular graph as a table of operations and one loop that carries them out.

Compilers take minutes over thousands of different statements or loops, and no time over a table.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gsgp_export.exports.code.syntax import LOOKUP_TABLE, Expression, LoopSyntax
from gsgp_export.expr.graph import AnyGraph, lookups
from gsgp_export.expr.lower import lower

# The steps of a sum, each of which takes the next constant.
_WITH_CONSTANT = {
    "const": "{c}",
    "scale": "{c} * {}",
    "add_scaled": "{} + {c} * {}",
    "shift": "{} + {c}",
}


class _Operation(NamedTuple):
    op: str
    args: tuple[int, ...] = ()
    constant: float | None = None


class Tape:
    """Writes one graph. It has the attributes of a `FunctionBody`."""

    def __init__(self, graph: AnyGraph, syntax: LoopSyntax, name: str) -> None:
        self._syntax, self._n_inputs = syntax, graph.n_inputs
        self._steps, self._constant = f"{name}_steps", f"{name}_constants[n]"
        self._effects, graph = f"{name}_effects", lower(graph)
        operations, outputs = _operations(graph)
        order = _depth_first(operations, outputs)
        places = _places(operations, order, outputs)
        arities = {operations[position].op: len(operations[position].args) for position in order}
        steps = np.zeros((len(order), 2 + max(1, *arities.values())), dtype=np.int64)
        codes = {op: code for code, op in enumerate(arities)}
        for row, position in zip(steps, order, strict=True):
            op, args, _ = operations[position]
            reads = [position] if op == "input" else [places[arg] for arg in args]
            row[: 2 + len(reads)] = codes[op], places[position], *reads
        about = "Each row is an operation, the place of its result, and those of its operands."
        self.tables = [f"{syntax.comment(about)}\n{syntax.table(f'{name}_steps', steps)}"]
        step = [
            syntax.table_row("at", f"{name}_steps", steps),
            *syntax.switch(self._at(0), [self._case(op, arity) for op, arity in arities.items()]),
        ]
        self.lines = syntax.loop(f"{syntax.long_counter} j", 0, len(steps), step)
        constants = [c for position in order if (c := operations[position].constant) is not None]
        if constants:
            about = syntax.comment("The weights and other constants, in the order of their use.")
            self.tables.append(f"{about}\n{syntax.table(f'{name}_constants', np.array(constants))}")
            self.lines.insert(0, f"{syntax.long_counter} n = 0;")
        if effects := [value for node in lookups(graph.nodes) for value in node.values]:
            table = syntax.table(self._effects, np.array(effects))
            self.tables.append(f"{syntax.comment(LOOKUP_TABLE)}\n{table}")
        self.n_stored = max(places.values()) + 1
        self.results = [syntax.cell(str(places[output])) for output in outputs]

    def _at(self, column: int) -> str:
        return self._syntax.row_entry("at", self._steps, column)

    def _case(self, op: str, arity: int) -> list[str]:
        syntax = self._syntax
        args = [syntax.cell(self._at(2 + position)) for position in range(arity)]
        if op == "input":
            value = syntax.input(self._at(2), self._n_inputs)
        elif op in _WITH_CONSTANT:
            value = _WITH_CONSTANT[op].format(*args, c=self._constant)
        else:
            args = [self._effects, *args] if op == "lookup" else args
            value = syntax.expressions.apply(op, list(map(Expression, args))).code
        lines = syntax.each_lane([f"{syntax.cell(self._at(1))} = {value};"])
        return [*lines, "n++;"] if op in _WITH_CONSTANT else lines


def _operations(graph: AnyGraph) -> tuple[list[_Operation], list[int]]:
    """The nodes with each sum taken apart, term by term, and the positions of the outputs."""
    operations: list[_Operation] = []
    moved: list[int] = []
    start = 0
    for op, args, values in graph.nodes:
        args = tuple(moved[arg] for arg in args)
        if op == "sum":
            operations.append(_Operation("scale", args[:1], values[1]))
            for weight, arg in zip(values[2:], args[1:], strict=True):
                operations.append(_Operation("add_scaled", (len(operations) - 1, arg), weight))
            if values[0]:
                operations.append(_Operation("shift", (len(operations) - 1,), values[0]))
        elif op == "lookup":
            operations += [_Operation("const", (), float(n)) for n in (start, len(values) - 1)]
            operations.append(_Operation(op, (*args, len(operations) - 2, len(operations) - 1)))
            start += len(values)
        else:
            operations.append(_Operation(op, args, *values))
        moved.append(len(operations) - 1)
    return operations, [moved[output] for output in graph.outputs]


def _depth_first(operations: list[_Operation], outputs: list[int]) -> list[int]:
    """An order in which each term is added as soon as it is made, so that few values are alive."""
    done: dict[int, None] = {}
    pending = list(outputs)
    while pending:
        missing = [arg for arg in reversed(operations[pending[-1]].args) if arg not in done]
        if missing:
            pending += missing
        else:
            done[pending.pop()] = None
    return list(done)


def _places(operations: list[_Operation], order: list[int], outputs: list[int]) -> dict[int, int]:
    """Where each value is stored. A place is used again after its value's last reader."""
    readers = Counter(arg for position in order for arg in operations[position].args)
    readers.update(outputs)
    places: dict[int, int] = {}
    free: list[int] = []
    count = 0
    for position in order:
        if not free:
            free, count = [count], count + 1
        places[position] = free.pop()
        for arg in operations[position].args:
            readers[arg] -= 1
            if not readers[arg]:
                free.append(places[arg])
    return places
