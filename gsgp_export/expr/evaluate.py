"""Evaluation one node at a time: the definition of what a graph computes."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from gsgp_export.expr import kernels
from gsgp_export.expr.graph import AnyGraph, Graph, Node
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.support.arrays import Floats

_BLOCK_VALUES = 1 << 23


def node_value(node: Node, arguments: Sequence[Floats]) -> Floats:
    """A node's values from its arguments'. A sum adds its terms in order, and then its offset."""
    if node.op == "lookup":
        return looked_up(np.array(node.values), *arguments)
    if node.op != "sum":
        return OPERATORS[node.op].compute(*arguments)
    offset, *weights = node.values
    total = reduce(np.add, map(np.multiply, weights, arguments))
    return total + offset if offset else total


def looked_up(table: Floats, indices: Floats, out: Floats | None = None) -> Floats:
    """A lookup's values, given its default and its effects as an array."""
    out = np.empty(np.shape(indices)) if out is None else out
    kernels.lookup(table, indices, np.array(0), np.array(len(table) - 1), out)
    return out


def node_values(nodes: Sequence[Node], X: Floats) -> list[Floats]:
    """Every node's float64 values on the rows of X."""
    results: list[Floats] = []
    with np.errstate(all="ignore"):
        for position, node in enumerate(nodes):
            if node.op == "input":
                results.append(np.ascontiguousarray(X[:, position], dtype=np.float64))
            elif node.args:
                results.append(node_value(node, [results[arg] for arg in node.args]))
            else:
                results.append(np.full(len(X), node.values[0]))
    return results


def row_blocks(graph: AnyGraph, rows: int) -> list[slice]:
    """Slices of rows on which all the nodes' values fit in a bounded memory."""
    step = max(256, _BLOCK_VALUES // len(graph.nodes))
    return [slice(start, start + step) for start in range(0, rows, step)]


def evaluate(graph: Graph, X: Floats) -> Floats:
    """The graph's value on each row of X."""
    result = np.empty(len(X))
    for block in row_blocks(graph, len(X)):
        result[block] = node_values(graph.nodes, X[block])[graph.output]
    return result
