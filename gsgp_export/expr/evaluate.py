"""Evaluation one node at a time: the definition of what a graph computes."""

from collections.abc import Sequence

import numpy as np

from gsgp_export.arrays import Floats
from gsgp_export.expr.graph import Graph, Node
from gsgp_export.expr.operators import OPERATORS

_BLOCK_VALUES = 1 << 23


def node_values(nodes: Sequence[Node], X: Floats) -> list[Floats]:
    """Every node's float64 values on the rows of X."""
    results: list[Floats] = []
    with np.errstate(all="ignore"):
        for position, (op, args, values) in enumerate(nodes):
            if op == "input":
                result = np.ascontiguousarray(X[:, position], dtype=np.float64)
            elif op == "const":
                result = np.full(len(X), values[0])
            elif op == "sum":
                terms = (w * results[arg] for w, arg in zip(values[1:], args, strict=True))
                result = sum(terms, np.zeros(len(X))) + values[0]
            else:
                result = OPERATORS[op].compute(*(results[arg] for arg in args))
            results.append(result)
    return results


def evaluate(graph: Graph, X: Floats) -> Floats:
    result = np.empty(len(X))
    step = max(256, _BLOCK_VALUES // len(graph.nodes))
    for start in range(0, len(X), step):
        block = slice(start, start + step)
        result[block] = node_values(graph.nodes, X[block])[graph.output]
    return result
