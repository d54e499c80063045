"""Exact derivatives of a graph by some of its inputs, in one backward pass.

Inputs may have any shapes that broadcast. With columns of shape (rows,) and constants of shape
(sets, 1), one pass evaluates many sets of constants.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gsgp_export.expr.evaluate import node_value
from gsgp_export.expr.graph import Graph, Node
from gsgp_export.expr.operators import OPERATORS


def dependents(nodes: Sequence[Node], inputs: Sequence[int]) -> set[int]:
    """These inputs, and every node that depends on one of them."""
    found = set(inputs)
    for position, node in enumerate(nodes):
        if not found.isdisjoint(node.args):
            found.add(position)
    return found


def value_and_gradient(
    graph: Graph, inputs: Sequence[Any], by: Sequence[int]
) -> tuple[Any, list[Any]]:
    """The graph's value, and its derivative by each input in `by`. None is broadcast in full."""
    varying = dependents(graph.nodes, by)
    values = list(inputs)
    slopes: dict[int, Any] = {graph.output: 1.0}
    with np.errstate(all="ignore"):
        for node in graph.nodes[graph.n_inputs :]:
            arguments = [values[arg] for arg in node.args]
            values.append(node_value(node, arguments) if arguments else np.float64(node.values[0]))
        for position in range(graph.output, graph.n_inputs - 1, -1):
            if position not in slopes or position not in varying:
                continue
            node, slope = graph.nodes[position], slopes.pop(position)
            partials = _partials(node, values[position], [values[a] for a in node.args], varying)
            for arg, partial in zip(node.args, partials, strict=True):
                if arg in varying:
                    share = _chained(slope, partial)
                    slopes[arg] = slopes[arg] + share if arg in slopes else share
    return values[graph.output], [slopes.get(position, 0.0) for position in by]


def _partials(node: Node, result: Any, arguments: list[Any], varying: set[int]) -> Sequence[Any]:
    if node.op == "sum":
        return node.values[1:]
    if node.op == "lookup":
        return (0.0,)
    if node.op == "pow" and node.args[1] not in varying and not np.ndim(arguments[1]):
        # The partial by a fixed exponent is not needed, and its logarithm is slow.
        base, exponent = arguments
        return exponent * base ** float(exponent - 1) if exponent else 0.0, 0.0
    return OPERATORS[node.op].partials(result, *arguments)


def _chained(slope: Any, partial: Any) -> Any:
    """Their product, in which 0 wins over NaN and infinity.

    So a branch that is not taken has no effect, and `sqrt(b*x)` has slope 0 by b where x is 0.
    """
    if isinstance(slope, float) and slope == 1:
        return partial
    if isinstance(partial, float) and partial == 1:
        return slope
    product = np.multiply(slope, partial)
    if np.isnan(product.sum()):
        return np.where((slope == 0) | (partial == 0), 0.0, product)
    return product
