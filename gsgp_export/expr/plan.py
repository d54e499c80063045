"""Group a graph's like nodes into steps over tensors and constant tables, for any language."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsgp_export.expr.graph import AnyGraph, Builder, Node, VectorGraph
from gsgp_export.expr.lower import CONDITIONALS, exact_nodes, lower
from gsgp_export.support.arrays import Floats, Ints

# One entry for each member of a step: integers are the slots to read, and floats are constants.
Operand = NDArray[Any]

_DOT_TERMS = 5
# A larger offset cancels against the terms, and then the order of the additions shows.
_AFFINE_OFFSET = 1e5
_DENSE_WIDTH = 8
# A matrix product is the faster up to this many sources, or this many for each term of the longest
# sum: without it, every sum is padded to that length, and each term takes three passes.
_DENSE_SOURCES, _DENSE_SOURCES_PER_TERM = 64, 24
_SMALLEST_SCALE = 2.0**-8


def is_constant(operand: Operand) -> bool:
    return operand.dtype.kind == "f"


def is_uniform(operand: Operand) -> bool:
    """Compared bit by bit, for the sake of NaN and of the sign of zero."""
    return operand.tobytes() == operand[:1].tobytes() * len(operand)


def as_slice(slots: Ints) -> slice | None:
    first = int(slots[0])
    contiguous = len(slots) == 1 or np.array_equal(slots, np.arange(first, first + len(slots)))
    return slice(first, first + len(slots)) if contiguous else None


@dataclass(frozen=True, eq=False)
class TensorStep:
    """One operation on `width` members at once, whose results fill the slots from `start`.

    `op` is a primitive, with "rise" (twice the gate) in place of "gate", or one of:
    "input"; "sum", whose terms are added in order; "affine", a sum that may be added in any order
    and with zero weights; "dot", one long sum, whose operands each come from a single step; and
    "lookup", whose operands are the indices, their starts in `table`, and the numbers of levels.
    """

    op: str
    start: int
    width: int
    operands: tuple[Operand, ...] = ()
    # For the three kinds of sum: the offsets, and then the weights of each operand.
    weights: tuple[Floats, ...] = ()
    # For lookups: each one's default and effects, end to end.
    table: Floats | None = None

    @property
    def slots(self) -> slice:
        return slice(self.start, self.start + self.width)

    def part(self, first: int, stop: int) -> "TensorStep":
        """The step for some consecutive members alone. A "dot" has no such parts."""
        return replace(
            self,
            start=self.start + first,
            width=stop - first,
            operands=tuple(operand[first:stop] for operand in self.operands),
            weights=tuple(column[first:stop] for column in self.weights),
        )

    def dense(self) -> tuple[Ints, Floats] | None:
        """Source slots and a matrix whose last column is the offsets, where that is faster."""
        if self.op != "affine" or self.width < _DENSE_WIDTH:
            return None
        sources = np.unique(self.operands)
        if len(sources) > max(_DENSE_SOURCES, _DENSE_SOURCES_PER_TERM * len(self.operands)):
            return None
        matrix = np.zeros((self.width, len(sources) + 1))
        matrix[:, -1] = self.weights[0]
        for slots, weights in zip(self.operands, self.weights[1:], strict=True):
            matrix[np.arange(self.width), np.searchsorted(sources, slots)] += weights
        return sources, matrix


@dataclass(frozen=True, eq=False)
class TensorPlan:
    """The first step holds the inputs, and each step reads earlier ones only."""

    steps: tuple[TensorStep, ...]
    # For each of the graph's outputs, one slot or one constant.
    outputs: tuple[Operand, ...]

    @cached_property
    def owners(self) -> Ints:
        """For each slot, the position of the step that fills it."""
        return np.repeat(np.arange(len(self.steps)), [step.width for step in self.steps])


def make_plan(graph: AnyGraph) -> TensorPlan:
    """Lower a graph to the primitives, and group its nodes into steps."""
    graph = _with_rises(lower(graph))
    spoiled = _spoiled_outputs(graph)
    kinds = _kinds(graph, spoiled)
    groups = _groups(graph, kinds, spoiled)
    slots = _slots(graph, groups)
    steps = [TensorStep("input", 0, graph.n_inputs)]
    owners = {node: owner for owner, group in enumerate(groups, 1) for node in group}
    for group in groups:
        nodes, kind, start = [graph.nodes[n] for n in group], kinds[group[0]], slots[group[0]]
        if kind == "dot":
            steps.append(_dot_step(graph, nodes[0], start, slots, owners))
        elif kind == "lookup":
            steps.append(_lookup_step(graph, nodes, start, slots))
        else:
            operands = tuple(_operand(graph, column, slots) for column in _columns(nodes))
            steps.append(TensorStep(kind, start, len(group), operands, _weights(nodes)))
    return TensorPlan(tuple(steps), tuple(_operand(graph, (y,), slots) for y in graph.outputs))


def _with_rises(graph: AnyGraph) -> VectorGraph:
    """Move each gate's factor of a half into the weight of its term. That changes no bit."""
    b = Builder(graph.n_inputs)
    moved = [(1.0, position) for position in range(graph.n_inputs)]
    for op, args, values in graph.nodes[graph.n_inputs :]:
        terms = [moved[arg] for arg in args]
        if op == "sum":
            scaled = [(w * scale, arg) for w, (scale, arg) in zip(values[1:], terms, strict=True)]
            moved.append((1.0, b.sum(scaled, values[0])))
        elif op == "mul" and terms[0][0] * terms[1][0] >= _SMALLEST_SCALE:
            moved.append((terms[0][0] * terms[1][0], b.apply(op, terms[0][1], terms[1][1])))
        else:
            plain = tuple([arg if scale == 1 else b.sum([(scale, arg)]) for scale, arg in terms])
            node = b.add(Node("rise" if op == "gate" else op, plain, values))
            moved.append((0.5 if op == "gate" else 1.0, node))
    outputs = tuple(b.sum([moved[node]]) for node in graph.outputs)
    return VectorGraph(graph.n_inputs, tuple(b.nodes), outputs)


def _spoiled_outputs(graph: AnyGraph) -> list[int]:
    """For each node, a bit for each output that reads it; 0 unless its NaN reaches them all."""
    reached, spoiled = [0] * len(graph.nodes), [0] * len(graph.nodes)
    for bit, node in enumerate(graph.outputs):
        reached[node] = spoiled[node] = reached[node] | 1 << bit
    for position in range(len(graph.nodes) - 1, -1, -1):
        op, args, _ = graph.nodes[position]
        passed = 0 if op in ("pow", "lookup", *CONDITIONALS) else spoiled[position]
        for arg in args:
            reached[arg] |= reached[position]
            spoiled[arg] |= passed
    return [bits if bits == readers else 0 for bits, readers in zip(spoiled, reached, strict=True)]


def _kinds(graph: AnyGraph, spoiled: list[int]) -> list[str]:
    """Each node's operation, with sums told apart by whether their terms may be reordered."""
    nodes, exact = graph.nodes, exact_nodes(graph)
    kinds = [node.op for node in nodes]
    # A matrix product spreads one NaN or infinity to all of its results. That is harmless in sums
    # that only feed gates, which turn either into NaN, provided that they spoil the same outputs.
    read_by_others = set(graph.outputs)
    for position in range(len(nodes) - 1, -1, -1):
        op, args, values = nodes[position]
        if op != "rise":
            read_by_others.update(args)
        if op != "sum" or position in exact:
            continue
        feeds_gates = spoiled[position] and position not in read_by_others
        has_small_offset = abs(values[0]) <= _AFFINE_OFFSET
        if feeds_gates and has_small_offset and all(kinds[arg] != "const" for arg in args):
            kinds[position] = "affine"
        elif len(args) >= _DOT_TERMS:
            kinds[position] = "dot"
    return kinds


def _groups(graph: AnyGraph, kinds: list[str], spoiled: list[int]) -> list[list[int]]:
    """Like nodes at one depth. Depth starts again at each layer of gates, to keep a layer whole."""
    levels: list[tuple[int, int]] = []
    groups: defaultdict[tuple[Any, ...], list[int]] = defaultdict(list)
    for position, (node, kind) in enumerate(zip(graph.nodes, kinds, strict=True)):
        layer, depth = max([levels[arg] for arg in node.args], default=(0, -1))
        levels.append((layer + 1, 0) if kind == "affine" else (layer, depth + 1))
        if kind in ("affine", "dot"):
            groups[levels[-1], kind, position if kind == "dot" else spoiled[position]].append(
                position
            )
        elif node.args:
            constants = tuple([kinds[arg] == "const" for arg in node.args])
            groups[levels[-1], kind, constants].append(position)
    return [groups[key] for key in sorted(groups)]


def _slots(graph: AnyGraph, groups: list[list[int]]) -> dict[int, int]:
    """Sort each group in the order that later steps read it, so that most reads are slices."""
    first_read = {node: order for order, node in enumerate(dict.fromkeys(graph.outputs))}
    for group in reversed(groups):
        # A step on all the inputs keeps their order, which spares a copy of the widest tensor.
        firsts = sorted(graph.nodes[position].args[0] for position in group)
        if len(group) == graph.n_inputs and firsts == list(range(graph.n_inputs)):
            group.sort(key=lambda position: graph.nodes[position].args[0])
        else:
            group.sort(key=first_read.__getitem__)
        for column in _columns([graph.nodes[position] for position in group]):
            for arg in column:
                first_read.setdefault(arg, len(first_read))
    order = [*range(graph.n_inputs), *(position for group in groups for position in group)]
    return {position: slot for slot, position in enumerate(order)}


def _columns(nodes: list[Node]) -> list[tuple[int, ...]]:
    """The members' first arguments, their second, and so on. A shorter sum repeats its first."""
    arity = max(len(node.args) for node in nodes)
    return list(zip(*(n.args + n.args[:1] * (arity - len(n.args)) for n in nodes), strict=True))


def _operand(graph: AnyGraph, column: tuple[int, ...], slots: dict[int, int]) -> Operand:
    if column[0] in slots:
        return np.array([slots[arg] for arg in column])
    return np.array([graph.nodes[arg].values[0] for arg in column], dtype=np.float64)


def _weights(nodes: list[Node]) -> tuple[Floats, ...]:
    count = max(len(node.values) for node in nodes)
    if not count:
        return ()
    table = np.array([node.values + (0.0,) * (count - len(node.values)) for node in nodes]).T.copy()
    # Adding -0.0 changes nothing, whereas adding 0.0 loses the sign of a zero.
    table[0, table[0] == 0] = -0.0
    return tuple(table)


def _lookup_step(
    graph: AnyGraph, nodes: list[Node], start: int, slots: dict[int, int]
) -> TensorStep:
    [indices] = _columns(nodes)
    lengths = np.array([len(node.values) for node in nodes], float)
    operands = _operand(graph, indices, slots), lengths.cumsum() - lengths, lengths - 1
    table = np.concatenate([node.values for node in nodes])
    return TensorStep("lookup", start, len(nodes), operands, table=table)


def _dot_step(
    graph: AnyGraph, node: Node, start: int, slots: dict[int, int], owners: dict[int, int]
) -> TensorStep:
    offset, terms = node.values[0], []
    for weight, arg in zip(node.values[1:], node.args, strict=True):
        if arg in slots:
            terms.append((owners.get(arg, 0), slots[arg], weight))
        else:
            offset += weight * graph.nodes[arg].values[0]
    operands, weights = [], [np.array([offset])]
    for _, run in groupby(sorted(terms), key=lambda term: term[0]):
        _, run_slots, run_weights = zip(*run, strict=True)
        operands.append(np.array(run_slots))
        weights.append(np.array(run_weights))
    return TensorStep("dot", start, 1, tuple(operands), tuple(weights))
