"""A graph as one numpy call for each node, on a long block of rows.

A `Program` makes few calls, which suits few rows, but it gathers operands and keeps every node's
values. On many rows it is faster to read operands in place, and to use a few buffers again and
again, so that they stay in the processor's cache.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from gsgp_export.expr.evaluate import looked_up
from gsgp_export.expr.graph import AnyGraph, Node
from gsgp_export.expr.lower import lower
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.support.arrays import Floats

# An int is a node, or later a buffer; a float is a constant.
_Operand = int | float
# The function, its operands, and the node or buffer that it writes.
_Call = tuple[Callable[..., Any], tuple[_Operand, ...], int]


def _copy(x: Floats, out: Floats) -> None:
    out[...] = x


def _conditional(compare: np.ufunc) -> Callable[..., None]:
    def choose(a: Floats, b: Floats, then: Floats, otherwise: Floats, out: Floats) -> None:
        holds = compare(a, b)
        out[...] = np.where(holds, then, otherwise) if holds.any() else otherwise

    return choose


def _gate(u: Floats, out: Floats) -> None:
    out[...] = OPERATORS["gate"].compute(u)


def _at_least(x: Floats, bound: float, out: Floats) -> None:
    x.clip(bound, np.inf, out=out)


def _at_most(x: Floats, bound: float, out: Floats) -> None:
    x.clip(-np.inf, bound, out=out)


# Against a constant, numpy clips in half the time that it takes for a maximum.
_BOUNDS = {"max": _at_least, "min": _at_most}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "if_less": _conditional(np.less),
    "if_equal": _conditional(np.equal),
    "gate": _gate,
}


class NodeProgram:
    """Evaluates a graph. It keeps no state between runs, so threads may share it."""

    def __init__(self, graph: AnyGraph) -> None:
        graph = lower(graph)
        self._n_inputs, self._width = graph.n_inputs, len(graph.outputs)
        self._calls, self.n_buffers = _with_buffers(_calls(graph), self._n_inputs + self._width)

    def __call__(self, columns: Mapping[int, Floats], result: Floats) -> None:
        """Fill a row of `result` for each output, from the inputs that are read, by position."""
        scratch = np.empty((self.n_buffers, result.shape[1]))
        v = [*map(columns.get, range(self._n_inputs)), *result, *scratch]
        for function, operands, out in self._calls:
            function(*[v[k] if type(k) is int else k for k in operands], out=v[out])


def _calls(graph: AnyGraph) -> list[_Call]:
    """Calls that each write a new value. The inputs, then the outputs, have the first numbers."""
    calls: list[_Call] = []

    def call(function: Callable[..., Any], *operands: _Operand) -> int:
        calls.append((function, operands, graph.n_inputs + len(graph.outputs) + len(calls)))
        return calls[-1][2]

    values: dict[int, _Operand] = {k: k for k in range(graph.n_inputs)}
    for position, node in enumerate(graph.nodes[graph.n_inputs :], graph.n_inputs):
        operands = [values[arg] for arg in node.args]
        if node.op == "const":
            values[position] = node.values[0]
        elif node.op == "sum":
            values[position] = _sum(call, node, operands)
        elif node.op == "lookup":
            values[position] = call(partial(looked_up, np.array(node.values)), *operands)
        elif node.op in _BOUNDS and any(type(operand) is not int for operand in operands):
            operands.sort(key=lambda operand: type(operand) is not int)
            values[position] = call(_BOUNDS[node.op], *operands)
        else:
            values[position] = call(
                _FUNCTIONS.get(node.op) or OPERATORS[node.op].compute, *operands
            )
    if len(graph.outputs) == 1 and calls and _values((values[graph.outputs[0]],)) == [calls[-1][2]]:
        return [*calls[:-1], (*calls[-1][:2], graph.n_inputs)]
    outputs = enumerate(graph.outputs, graph.n_inputs)
    return calls + [(_copy, (values[node],), out) for out, node in outputs]


def _sum(call: Callable[..., int], node: Node, operands: list[_Operand]) -> _Operand:
    """Terms in order and then the offset, as `evaluate` adds them."""
    offset, *weights = node.values
    total: _Operand | None = None
    for weight, operand in zip(weights, operands, strict=True):
        if total is not None and weight == -1:
            total = call(np.subtract, total, operand)
            continue
        term = operand if weight == 1 else call(np.multiply, operand, weight)
        total = term if total is None else call(np.add, total, term)
    assert total is not None
    return call(np.add, total, offset) if offset else total


def _with_buffers(calls: list[_Call], fixed: int) -> tuple[list[_Call], int]:
    """The calls on as few buffers as will do, and their number. Values below `fixed` stay put."""
    calls = _just_in_time(calls, fixed)
    last_read = {k: at for at, (_, operands, _) in enumerate(calls) for k in _values(operands)}
    buffers, count = {k: k for k in range(fixed)}, 0
    free: list[int] = []
    placed: list[_Call] = []
    for at, (function, operands, out) in enumerate(calls):
        # Every function reads a row's operands before it writes that row, so it may reuse one.
        free += [buffers[k] for k in set(_values(operands)) if k >= fixed and last_read[k] == at]
        if out >= fixed:
            buffers[out] = free.pop() if free else fixed + (count := count + 1) - 1
        moved = tuple(buffers[k] if type(k) is int else k for k in operands)
        placed.append((function, moved, buffers[out]))
    return placed, count


def _just_in_time(calls: list[_Call], fixed: int) -> list[_Call]:
    """Depth-first order, in which a long sum adds each term before it computes the next."""
    waiting = {call[2]: call for call in calls}
    ordered: list[_Call] = []
    stack = [out for out in waiting if out < fixed]
    while stack:
        if stack[-1] not in waiting:
            stack.pop()
        elif needed := [k for k in _values(waiting[stack[-1]][1]) if k in waiting]:
            stack += needed[::-1]
        else:
            ordered.append(waiting.pop(stack.pop()))
    return ordered


def _values(operands: tuple[_Operand, ...]) -> list[int]:
    return [k for k in operands if type(k) is int]
