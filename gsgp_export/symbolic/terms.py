"""Cutting a graph into parts that are small enough for sympy."""

import math
from collections.abc import Collection
from typing import NamedTuple

from gsgp_export.expr.graph import Builder, Graph, Node
from gsgp_export.expr.layout import jump_arguments
from gsgp_export.expr.operators import PROTECTED
from gsgp_export.support.arrays import Floats
from gsgp_export.symbolic.constants import simple_fraction
from gsgp_export.symbolic.normalise import loses_digits

# Rewriting this many nodes at once stays well under a second.
MAX_NODES = 400
# sympy recurses, and each rule looks again at everything below it.
_MAX_DEPTH = 24
# Whole numbers up to this are part of a shape, as rules depend on exponents and multiples.
_LARGEST_KEPT = 16


class Subformula(NamedTuple):
    """One node of a graph as a graph of its own."""

    graph: Graph
    # For each of its nodes, the node that it was cut from.
    origins: list[int]

    @property
    def leaves(self) -> list[int]:
        return self.origins[: self.graph.n_inputs]


def opaque_nodes(graph: Graph, values: list[Floats]) -> set[int]:
    """What sympy sees only as a symbol: inputs, lookups, what a jump tests, and large shifts."""
    opaque = set(range(graph.n_inputs))
    for position, node in enumerate(graph.nodes):
        if node.op in PROTECTED:
            opaque.add(node.args[-1])
        elif node.op == "select":
            opaque.update(jump_arguments(node))
        elif jump_arguments(node) or node.op in ("missing", "lookup"):
            opaque.add(position)
        if _is_shift(graph, node) and loses_digits(graph, values, position):
            opaque.add(position)
    return opaque


def _is_shift(graph: Graph, node: Node) -> bool:
    """A sum of inputs, or one term and an offset. Other sums that cancel may be identities."""
    if node.op != "sum":
        return False
    is_single = len(node.args) == 1 and graph.nodes[node.args[0]].op != "sum"
    return is_single or max(node.args) < graph.n_inputs


def oversized_nodes(graph: Graph, opaque: Collection[int]) -> set[int]:
    """The nodes that are too large or too deep for sympy, written out as trees."""
    sizes: list[int] = []
    depths: list[int] = []
    for position, (_, args, values) in enumerate(graph.nodes):
        visible = () if position in opaque else args
        weights = sum(value not in (0, 1) for value in values) if visible else 0
        sizes.append(min(1 + weights + sum(sizes[arg] for arg in visible), MAX_NODES + 1))
        depths.append(1 + max((depths[arg] for arg in visible), default=0))
    return {k for k, size in enumerate(sizes) if size > MAX_NODES or depths[k] > _MAX_DEPTH}


def cut_out(graph: Graph, root: int, opaque: Collection[int]) -> Subformula:
    """The opaque nodes under the root become its inputs, in their order. It is not oversized."""
    # Arguments first, from left to right, so that equal shapes get equal graphs.
    visited: dict[int, None] = {}

    def visit(position: int) -> None:
        if position not in visited:
            for arg in () if position in opaque else graph.nodes[position].args:
                visit(arg)
            visited[position] = None

    visit(root)
    origins = sorted(k for k in visited if k in opaque) + [k for k in visited if k not in opaque]
    moved = {old: new for new, old in enumerate(origins)}
    b = Builder(sum(position in opaque for position in origins))
    for op, args, values in map(graph.nodes.__getitem__, origins[b.n_inputs :]):
        b.nodes.append(Node(op, tuple([moved[arg] for arg in args]), values))
    return Subformula(Graph(b.n_inputs, tuple(b.nodes), moved[root]), origins)


def shape_of(graph: Graph) -> tuple[Graph, list[float]]:
    """The graph with its fitted constants as further inputs, and their values."""
    magnitudes = (abs(value) for node in graph.nodes for value in node.values)
    fitted = list(dict.fromkeys(value for value in magnitudes if not _is_structural(value)))
    slots = {value: graph.n_inputs + k for k, value in enumerate(fitted)}
    b = Builder(graph.n_inputs + len(fitted))
    moved = list(range(graph.n_inputs))

    def term(weight: float, node: int | None) -> tuple[float, int]:
        if abs(weight) not in slots:
            return weight, b.const(1) if node is None else node
        slot = slots[abs(weight)]
        return math.copysign(1, weight), slot if node is None else b.apply("mul", slot, node)

    for op, args, values in graph.nodes[graph.n_inputs :]:
        operands = [moved[arg] for arg in args]
        if values:
            offset = [term(values[0], None)] if values[0] else []
            moved.append(b.sum([*map(term, values[1:], operands), *offset]))
        else:
            moved.append(b.apply(op, *operands))
    return b.graph(moved[graph.output]), fitted


def _is_structural(value: float) -> bool:
    return (value <= _LARGEST_KEPT and value % 1 == 0) or simple_fraction(value) is not None
