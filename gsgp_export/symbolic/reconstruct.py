"""Rebuild an individual from the operator history, in time linear in the history."""

from collections import defaultdict

from gsgp_export.engine.history import History
from gsgp_export.expr.graph import Builder, Graph


def reconstruct(history: History, individual: int) -> Graph:
    """One backward pass hands each individual's share on to its parents and its trees."""
    shares: defaultdict[int, float] = defaultdict(float, {individual: 1.0})
    weights: defaultdict[int, float] = defaultdict(float)
    offset = 0.0
    for position in range(individual, -1, -1):
        share, step = shares.pop(position, 0.0), history.steps[position]
        if share == 0:
            continue
        offset += share * step.offset
        for parent, parent_share in zip(step.parents, step.shares, strict=True):
            shares[parent] += share * parent_share
        for tree, weight in zip(step.trees, step.weights, strict=True):
            weights[tree] += share * weight
    trees = sorted(tree for tree, weight in weights.items() if weight != 0)
    builder = Builder(history.n_inputs)
    roots = builder.copy(history.nodes, trees)
    terms = [(weights[tree], root) for tree, root in zip(trees, roots, strict=True)]
    return builder.graph(builder.sum(terms, offset))
