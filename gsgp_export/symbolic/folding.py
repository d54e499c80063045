"""Folding constants and dropping branches that are never taken. No value changes by a bit."""

import math

from gsgp_export.expr.graph import Builder, Graph, Node
from gsgp_export.expr.layout import constant_value, jump_arguments
from gsgp_export.expr.operators import OPERATORS

_IDEMPOTENT = ("abs", "floor")


def fold_constants(graph: Graph) -> Graph:
    constants: dict[int, float] = {}
    for position, node in enumerate(graph.nodes):
        if (value := constant_value(node, constants)) is not None:
            constants[position] = value
    as_written = _feeding_live_jumps(graph, constants)
    b = Builder(graph.n_inputs)
    moved = list(range(graph.n_inputs))
    for position in range(graph.n_inputs, len(graph.nodes)):
        op, args, values = graph.nodes[position]
        node = Node(op, tuple(moved[arg] for arg in args), values)
        if position in as_written:
            moved.append(b.add(node))
        elif math.isfinite(constants.get(position, math.nan)):
            moved.append(b.const(constants[position]))
        else:
            moved.append(_shortcut(b, node))
    return b.graph(moved[graph.output])


def _feeding_live_jumps(graph: Graph, constants: dict[int, float]) -> set[int]:
    """Like `feeding_jumps`, but a jump whose outcome is already known protects nothing."""
    found: set[int] = set()
    for position in reversed(range(len(graph.nodes))):
        node = graph.nodes[position]
        tested = node.args[-1:] if _is_protected(node.op) else jump_arguments(node)
        if position in found:
            found.update(node.args)
        elif not all(math.isfinite(constants.get(arg, math.nan)) for arg in tested):
            found.update(jump_arguments(node))
    return found


def _is_protected(op: str) -> bool:
    """It tests its last argument, and gives a fixed value where that is too near 0."""
    return op in OPERATORS and OPERATORS[op].jumps and OPERATORS[op].rewrite is not None


def _shortcut(b: Builder, node: Node) -> int:
    op, args, _ = node
    known = [b.nodes[arg].values[0] if b.nodes[arg].op == "const" else None for arg in args]
    if op == "select" and known[0] is not None:
        return args[1] if known[0] != 0 else args[2]
    if op in ("select", "min", "max") and args[-1] == args[-2]:
        return args[-1]
    if op in _IDEMPOTENT and b.nodes[args[0]].op == op:
        return args[0]
    if op == "mul" and (known[0] is None) != (known[1] is None):
        return b.sum((k, arg) for k, arg in zip(known, args[::-1], strict=True) if k is not None)
    if op == "pow" and known[1] in (0, 1):
        return args[0] if known[1] == 1 else b.const(1)
    if _is_protected(op) and len(args) == 2 and known[1] is not None:
        # A protected division passes NaN on only where it really divides.
        fallback = constant_value(Node(op, (0, 1)), {0: math.nan, 1: known[1]})
        assert fallback is not None
        return b.apply("div", *args) if math.isnan(fallback) else b.const(fallback)
    return b.add(node)
