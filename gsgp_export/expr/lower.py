"""Rewrite a graph into the few operators that every target has a line for."""

from collections.abc import Callable, Sequence

import numpy as np

from gsgp_export.expr.evaluate import node_value
from gsgp_export.expr.graph import Builder, Graph, Node, reachable
from gsgp_export.expr.operators import OPERATORS

# (left, right, then, otherwise). They stand in for `less`, `equal` and `select`, so that no target
# needs a type for truth values.
CONDITIONALS = ("if_less", "if_equal")
PRIMITIVES = (
    *("mul", "div", "pow", "sqrt", "exp", "log", "sin", "cos", "tanh", "abs", "min", "max"),
    *("floor", "gate", *CONDITIONALS),
)
_LARGEST_EXPANDED_POWER = 16


def lower(graph: Graph) -> Graph:
    """The same values from sums, constants and PRIMITIVES alone."""
    expanded, moved = _rebuilt(graph.n_inputs, graph.nodes, _expanded)
    b, moved_again = _rebuilt(graph.n_inputs, expanded.nodes, _conditional)
    return b.graph(moved_again[moved[graph.output]])


def exact_nodes(graph: Graph) -> set[int]:
    """The nodes of a lowered graph that feed a jump, and so must be computed exactly as written."""
    tested: list[int] = []
    for op, args, _ in graph.nodes:
        if op in CONDITIONALS or op == "floor":
            tested += args[:2]
    return set(reachable(graph.nodes, tested))


def _rebuilt(
    n_inputs: int, nodes: Sequence[Node], rule: Callable[[Builder, Node], int]
) -> tuple[Builder, list[int]]:
    """Each node as the rule remakes it, and where it went."""
    b, moved = Builder(n_inputs), list(range(n_inputs))
    for op, args, values in nodes[n_inputs:]:
        moved.append(rule(b, Node(op, tuple([moved[arg] for arg in args]), values)))
    return b, moved


def _expanded(b: Builder, node: Node) -> int:
    if node.op == "pow" and b.nodes[node.args[1]].op == "const":
        power = _small_power(b, node.args[0], b.nodes[node.args[1]].values[0])
        return b.add(node) if power is None else power
    rewrite = None if node.op in ("const", "sum", *PRIMITIVES) else OPERATORS[node.op].rewrite
    return rewrite(b, *node.args) if rewrite else b.add(node)


def _small_power(b: Builder, base: int, exponent: float) -> int | None:
    """A whole or half power, by squaring and a square root."""
    if not abs(exponent) <= _LARGEST_EXPANDED_POWER or (2 * exponent) % 1:
        return None
    factors = [b.apply("sqrt", base)] if exponent % 1 else []
    for bit in reversed(f"{int(abs(exponent)):b}"):
        factors += [base] * int(bit)
        base = b.apply("mul", base, base)
    power = factors.pop() if factors else b.const(1)
    for factor in factors:
        power = b.apply("mul", power, factor)
    return power if exponent >= 0 else b.apply("div", b.const(1), power)


def _conditional(b: Builder, node: Node) -> int:
    op, args, _ = node
    if args and b.nodes[args[0]].op == "const" and all(b.nodes[a].op == "const" for a in args):
        with np.errstate(all="ignore"):
            return b.const(node_value(node, [np.array(b.nodes[arg].values) for arg in args])[0])
    if op in ("less", "equal"):
        return b.apply(f"if_{op}", *args, b.const(1), b.const(0))
    if op != "select":
        return b.add(node)
    test = b.nodes[args[0]]
    if test.op == "const":
        return args[1] if test.values[0] != 0 else args[2]
    if test.op in CONDITIONALS and test.args[2:] == (b.const(1), b.const(0)):
        return b.apply(test.op, *test.args[:2], *args[1:])
    return b.apply("if_equal", args[0], b.const(0), args[2], args[1])
