"""A formula's size in sympy nodes, counted without sympy and never too low."""

import math
from collections.abc import Sequence

from gsgp_export.expr.graph import Graph, Node, lookups
from gsgp_export.expr.layout import write
from gsgp_export.expr.operators import OPERATORS


def graph_size(graph: Graph) -> int:
    """The formula's nodes: those that are written, and once each the numbers of its tables."""
    return written_size(graph) + sum(len(node.values) for node in lookups(graph.nodes))


def written_size(graph: Graph) -> int:
    """The nodes that a reader meets in the formula, where a lookup is a function of one input."""
    return node_sizes(graph.nodes)[graph.output]


def node_sizes(nodes: Sequence[Node]) -> list[int]:
    """The `written_size` of each node as a tree, with repeated factors counted as a power."""
    return write(nodes, Size())


def size_text(size: int) -> str:
    """A size for display. Written out as a tree, a graph can have more nodes than a float holds."""
    return f"{size:,}" if size < 10**12 else f"about 10^{round(math.log10(size))}"


class Size:
    """The notation in which a formula is just its number of nodes."""

    def input(self, position: int) -> int:
        return 1

    def number(self, value: float) -> int:
        return 1

    def sum(self, terms: Sequence[int]) -> int:
        return sum(terms) + (len(terms) > 1)

    def product(self, coefficient: float, powers: Sequence[tuple[int, float]]) -> int:
        factors = [base if exponent == 1 else base + 2 for base, exponent in powers]
        return self.sum(factors if coefficient == 1 else [1, *factors])

    def call(self, op: str, args: Sequence[int]) -> int:
        return OPERATORS[op].size(*args)

    def lookup(self, node: Node, category: int) -> int:
        return 1 + category
