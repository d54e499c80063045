"""The formula as a flat list of nodes in which equal subtrees are shared."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar, cast

import msgspec


class Node(NamedTuple):
    """One operation on earlier nodes.

    Besides the operators in the table there are four kinds of node: "input", whose position is
    its column; "const", with `values = (value,)`; "sum", with `values = (offset, *weights)`; and
    "lookup", with `values = (default, *effects)`. A lookup's argument is a category's input, and it
    has an effect for each level. Anything but a level's index, such as NaN, gives the default.
    """

    op: str
    args: tuple[int, ...] = ()
    values: tuple[float, ...] = ()


INPUT = Node("input")


class Graph(msgspec.Struct, frozen=True):
    """The first `n_inputs` nodes are the inputs, and arguments always precede their users."""

    n_inputs: int
    nodes: tuple[Node, ...]
    output: int

    @property
    def outputs(self) -> tuple[int, ...]:
        return (self.output,)


class VectorGraph(msgspec.Struct, frozen=True):
    """A graph with any number of outputs, which share their common nodes. It is never stored."""

    n_inputs: int
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]


AnyGraph = Graph | VectorGraph
SameGraph = TypeVar("SameGraph", bound=AnyGraph)


def reachable(nodes: Sequence[Node], roots: Iterable[int]) -> list[int]:
    """The roots and every node that they depend on, in order."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for arg in nodes[pending.pop()].args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen)


def lookups(nodes: Iterable[Node]) -> list[Node]:
    """The lookups among these nodes, in order."""
    return [node for node in nodes if node.op == "lookup"]


def effect_name(number: int) -> str:
    """What people and code call a column's first lookup, its second, and so on."""
    return "effect" if number == 1 else f"effect{number}"


class Builder:
    """Makes nodes, handing back the existing one for a repeat. Input `i` is node `i`."""

    def __init__(self, n_inputs: int) -> None:
        self.n_inputs = n_inputs
        self.nodes: list[Node] = [INPUT] * n_inputs
        self._positions: dict[Node, int] = {}

    @classmethod
    def extending(cls, graph: AnyGraph) -> "Builder":
        """A builder that already holds the graph's nodes, in their places."""
        builder = cls(graph.n_inputs)
        builder.nodes = list(graph.nodes)
        builder._positions = {node: position for position, node in enumerate(graph.nodes)}
        return builder

    def add(self, node: Node) -> int:
        position = self._positions.setdefault(node, len(self.nodes))
        if position == len(self.nodes):
            self.nodes.append(node)
        return position

    def const(self, value: float) -> int:
        return self.add(Node("const", (), (float(value),)))

    def sum(self, terms: Iterable[tuple[float, int]], offset: float = 0.0) -> int:
        """`offset` plus each (weight, node) term."""
        pairs = list(terms)
        if not pairs:
            return self.const(offset)
        weights, args = zip(*pairs, strict=True)
        if offset == 0 and weights == (1,):
            return args[0]
        return self.add(Node("sum", tuple(map(int, args)), (float(offset), *map(float, weights))))

    def lookup(self, category: int, default: float, effects: Iterable[float]) -> int:
        """The effect of a category's level, or `default` for a gap or an unseen level."""
        return self.add(Node("lookup", (int(category),), (float(default), *map(float, effects))))

    def apply(self, op: str, *args: int) -> int:
        if op in _SIGNS:
            return self.sum(zip(_SIGNS[op], args, strict=True))
        return self.add(Node(op, tuple(map(int, args))))

    def copy(
        self, nodes: Sequence[Node], roots: Sequence[int], inputs: Sequence[int] | None = None
    ) -> list[int]:
        """Copy subtrees here, reading input `i` from node `inputs[i]`. Returns the new roots."""
        moved: dict[int, int] = {}
        for position in reachable(nodes, roots):
            op, args, values = nodes[position]
            if op == "input":
                moved[position] = position if inputs is None else inputs[position]
            else:
                moved[position] = self.add(Node(op, tuple([moved[arg] for arg in args]), values))
        return [moved[root] for root in roots]

    def inline(self, graph: Graph, inputs: Sequence[int] | None = None) -> int:
        return self.copy(graph.nodes, [graph.output], inputs)[0]

    def graph(self, output: int) -> Graph:
        """The graph of one node, without the nodes that it does not use."""
        used = self.vector_graph([output])
        return Graph(self.n_inputs, used.nodes, *used.outputs)

    def graph_like(self, graph: SameGraph, outputs: Sequence[int]) -> SameGraph:
        """The graph of these nodes, of the same kind as `graph`."""
        built = self.graph(*outputs) if isinstance(graph, Graph) else self.vector_graph(outputs)
        return cast(SameGraph, built)

    def vector_graph(self, outputs: Sequence[int]) -> VectorGraph:
        """The graph of several nodes, without the nodes that none of them uses."""
        kept = reachable(self.nodes, [*range(self.n_inputs), *outputs])
        if len(kept) == len(self.nodes):
            return VectorGraph(self.n_inputs, tuple(self.nodes), tuple(outputs))
        moved = {old: new for new, old in enumerate(kept)}
        nodes = (
            Node(op, tuple([moved[arg] for arg in args]), values)
            for op, args, values in map(self.nodes.__getitem__, kept)
        )
        return VectorGraph(self.n_inputs, tuple(nodes), tuple([moved[node] for node in outputs]))


def joined_graph(graphs: Sequence[Graph]) -> AnyGraph:
    """A graph with the output of each, which computes their common parts once."""
    if len(graphs) == 1:
        return graphs[0]
    b = Builder(graphs[0].n_inputs)
    return b.vector_graph([b.inline(graph) for graph in graphs])


def split_graph(graph: AnyGraph) -> list[Graph]:
    """A graph for each output."""
    return list(map(Builder.extending(graph).graph, graph.outputs))


# These operators are weighted sums, and a graph holds them as such.
_SIGNS = {"add": (1.0, 1.0), "sub": (1.0, -1.0), "neg": (-1.0,)}
