"""Opening the numbers of an ordinary graph as constants, and putting new ones in their places."""

import math
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.constants.parametric import Parametric
from gsgp_export.expr.graph import Builder, Graph, Node
from gsgp_export.expr.layout import feeding_jumps
from gsgp_export.support.arrays import Floats

# A node, and a position among its values.
Slot = tuple[int, int]


class Lifted(NamedTuple):
    """A graph's numbers as the constants c1, c2, ..."""

    formula: Parametric
    values: Floats
    slots: list[Slot]


def lift(graph: Graph, taken: Collection[str] = (), slots: list[Slot] | None = None) -> Lifted:
    """Open these slots, or else all the fitted ones. The constants avoid the names `taken`."""
    slots = fitted_slots(graph) if slots is None else slots
    places = {slot: position for position, slot in enumerate(slots, graph.n_inputs)}
    b, moved = Builder(graph.n_inputs + len(slots)), list(range(graph.n_inputs))
    for position in range(graph.n_inputs, len(graph.nodes)):
        op, old_args, values = graph.nodes[position]
        args = [moved[arg] for arg in old_args]
        if op == "sum":
            terms = [
                (1.0, b.apply("mul", places[position, k], arg))
                if (position, k) in places
                else (values[k], arg)
                for k, arg in enumerate(args, 1)
            ]
            if (position, 0) in places:
                moved.append(b.sum([*terms, (1.0, places[position, 0])]))
            else:
                moved.append(b.sum(terms, values[0]))
        elif op == "lookup" and (position, 1) in places:
            marks = (b.apply("equal", *args, b.const(level)) for level in range(len(values) - 1))
            products = (b.apply("mul", places[position, k], m) for k, m in enumerate(marks, 1))
            moved.append(b.sum((1.0, product) for product in products))
        elif (position, 0) in places:
            moved.append(places[position, 0])
        else:
            moved.append(b.add(Node(op, tuple(args), values)))
    free_names = (name for k in count(1) if (name := f"c{k}") not in taken)
    names = tuple(next(free_names) for _ in slots)
    numbers = np.array([graph.nodes[position].values[k] for position, k in slots])
    return Lifted(Parametric(b.graph(moved[graph.output]), names), numbers, slots)


def fitted_slots(graph: Graph) -> list[Slot]:
    """The numbers that are no part of the form.

    Part of it are 0, 1, -1 and multiples of pi; whole and half powers; the bounds on the result;
    thresholds, which no derivative can place; and tables of effects, but not a table's weight.
    """
    fixed = feeding_jumps(graph.nodes)
    tables = {position for position, node in enumerate(graph.nodes) if node.op == "lookup"}
    fixed.update(tables, (bound for _, bound in result_bounds(graph)[1]))
    for exponent in (node.args[1] for node in graph.nodes if node.op == "pow"):
        if graph.nodes[exponent].op == "const" and graph.nodes[exponent].values[0] % 0.5 == 0:
            fixed.add(exponent)
    return [
        (position, k)
        for position, node in enumerate(graph.nodes)
        if position not in fixed
        # A sum's offset is written last.
        for k in (*range(1, len(node.values)), 0)
        if (node.values and abs(node.values[k]) != 1 and node.values[k] % math.pi != 0)
        or (k and node.args[k - 1] in tables)
    ]


def effect_slots(graph: Graph) -> list[Slot]:
    """The effect of each level in each table. `lift` opens all of a table's, or none."""
    tables = ((position, node) for position, node in enumerate(graph.nodes) if node.op == "lookup")
    return [(position, k) for position, node in tables for k in range(1, len(node.values))]


def result_bounds(graph: Graph) -> tuple[int, list[tuple[str, int]]]:
    """The node under the result's bounds, and each bound's operator and node, outermost first."""
    position, bounds = graph.output, []
    while (node := graph.nodes[position]).op in ("min", "max"):
        inner, bound = sorted(node.args, key=lambda arg: graph.nodes[arg].op == "const")
        if graph.nodes[bound].op != "const":
            break
        position = inner
        bounds.append((node.op, bound))
    return position, bounds


def with_slots(graph: Graph, slots: Sequence[Slot], values: Floats) -> Graph:
    """The same nodes in the same order, with other numbers."""
    numbers = [list(node.values) for node in graph.nodes]
    for (position, k), value in zip(slots, values.tolist(), strict=True):
        numbers[position][k] = value
    nodes = (node._replace(values=tuple(v)) for node, v in zip(graph.nodes, numbers, strict=True))
    return Graph(graph.n_inputs, tuple(nodes), graph.output)


def of_logarithm(formula: Parametric) -> Parametric:
    """The formula's logarithm, for a fit of relative errors."""
    b = Builder.extending(formula.graph)
    return Parametric(b.graph(b.apply("log", formula.graph.output)), formula.names)
