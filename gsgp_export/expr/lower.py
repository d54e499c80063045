"""Rewrite a graph into the few operators that every export language has a line for."""

from collections.abc import Callable, Sequence

import numpy as np

from gsgp_export.expr.evaluate import node_value
from gsgp_export.expr.graph import AnyGraph, Builder, Node, SameGraph, reachable
from gsgp_export.expr.layout import jump_arguments
from gsgp_export.expr.operators import OPERATORS, definition

# (left, right, then, otherwise). They stand in for `less`, `equal` and `select`, so that no
# language needs a type for truth values.
CONDITIONALS = ("if_less", "if_equal")
# Graphs hold the first three as sums, and the others become CONDITIONALS.
_REPLACED = ("add", "sub", "neg", "less", "equal", "select")
# The gate has a rewrite but is kept whole: large models spend most of their time in it.
PRIMITIVES = (
    *(op for op in OPERATORS if OPERATORS[op].rewrite is None and op not in _REPLACED),
    *("gate", *CONDITIONALS),
)
# Each squaring doubles the relative error, so higher powers are left to the maths library.
_LARGEST_EXPANDED_POWER = 16


def lower(graph: SameGraph) -> SameGraph:
    """The same values from sums, constants, lookups and PRIMITIVES alone."""
    expanded, moved = _rebuilt(graph.n_inputs, graph.nodes, _expanded)
    b, moved_again = _rebuilt(graph.n_inputs, expanded.nodes, _conditional)
    return b.graph_like(graph, [moved_again[moved[output]] for output in graph.outputs])


def exact_nodes(graph: AnyGraph) -> set[int]:
    """The nodes of a lowered graph that feed a jump, and so must be computed exactly as written."""
    tested: list[int] = []
    for node in graph.nodes:
        tested += node.args[:2] if node.op in CONDITIONALS else jump_arguments(node)
    return set(reachable(graph.nodes, tested))


def _rebuilt(
    n_inputs: int, nodes: Sequence[Node], rule: Callable[[Builder, Node], int]
) -> tuple[Builder, list[int]]:
    """Apply `rule` to each node. Returns the new nodes, and each old node's new position."""
    b, moved = Builder(n_inputs), list(range(n_inputs))
    for op, args, values in nodes[n_inputs:]:
        moved.append(rule(b, Node(op, tuple([moved[arg] for arg in args]), values)))
    return b, moved


def _expanded(b: Builder, node: Node) -> int:
    """Replace a small constant power by products, and an operator by its rewrite."""
    if node.op == "pow" and b.nodes[node.args[1]].op == "const":
        power = _small_power(b, node.args[0], b.nodes[node.args[1]].values[0])
        return b.add(node) if power is None else power
    if node.op in ("const", "sum", "lookup", *PRIMITIVES) or not OPERATORS[node.op].rewrite:
        return b.add(node)
    # A rewrite may itself use operators that have rewrites.
    moved = list(node.args)
    for op, args, values in definition(node.op)[len(moved) :]:
        moved.append(_expanded(b, Node(op, tuple([moved[arg] for arg in args]), values)))
    return moved[-1]


def _small_power(b: Builder, base: int, exponent: float) -> int | None:
    """A whole or half power by repeated squaring and a square root; None for any other."""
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
    """Fold constants, and turn comparisons and `select` into CONDITIONALS."""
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
    # A select on a comparison is one conditional, not two.
    if test.op in CONDITIONALS and test.args[2:] == (b.const(1), b.const(0)):
        return b.apply(test.op, *test.args[:2], *args[1:])
    return b.apply("if_equal", args[0], b.const(0), args[2], args[1])
