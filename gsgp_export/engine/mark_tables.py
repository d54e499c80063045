"""Writing many marks of one category in a sum as one lookup."""

from collections import defaultdict

import numpy as np

from gsgp_export.expr.graph import Builder, Graph, Node
from gsgp_export.expr.size import node_sizes
from gsgp_export.schema.schema import Schema

# With fewer levels or fewer marks, the terms read better than a table.
FEWEST_LEVELS, _FEWEST_MARKS = 10, 5
# A weighted term adds a product and its weight to what it weighs. A lookup has its function, its
# input and its default, besides an effect for each level.
_TERM_NODES, _LOOKUP_NODES = 2, 3


def with_mark_tables(graph: Graph, schema: Schema) -> Graph:
    """The same predictions, for gaps and unseen levels too, from a graph that is no larger."""
    marks = {k: mark for k, node in enumerate(graph.nodes) if (mark := _mark(node, graph, schema))}
    if len(marks) < _FEWEST_MARKS:
        return graph
    b, moved, sizes = Builder(graph.n_inputs), list(range(graph.n_inputs)), node_sizes(graph.nodes)
    for op, args, values in graph.nodes[graph.n_inputs :]:
        if op != "sum" or marks.keys().isdisjoint(args):
            moved.append(b.add(Node(op, tuple([moved[arg] for arg in args]), values)))
            continue
        terms = {k: (values[k], moved[arg]) for k, arg in enumerate(args, 1)}
        by_column = defaultdict(list)
        for k, arg in enumerate(args, 1):
            if arg in marks:
                by_column[marks[arg][0]].append((k, arg))
        for position, found in by_column.items():
            column = schema.columns[position]
            saved = sum(sizes[arg] + _TERM_NODES * (values[k] != 1) for k, arg in found)
            if len(found) < _FEWEST_MARKS or saved <= len(column.categories) + _LOOKUP_NODES:
                continue
            levels, weights = zip(*((marks[a][1], terms.pop(k)[0]) for k, a in found), strict=True)
            effects = np.bincount(levels, weights, len(column.categories))
            # For a gap, `predict` gives each mark its level's share of the rows.
            terms[found[0][0]] = (
                1.0,
                b.lookup(position, float(effects @ column.frequencies), effects),
            )
        moved.append(b.sum(map(terms.__getitem__, sorted(terms)), values[0]))
    return b.graph(moved[graph.output])


def _mark(node: Node, graph: Graph, schema: Schema) -> tuple[int, int] | None:
    """The column and the level, where the node marks one of enough levels."""
    if node.op != "equal" or node.args[0] >= graph.n_inputs:
        return None
    position, (op, _, values) = node.args[0], graph.nodes[node.args[1]]
    count = len(schema.columns[position].categories)
    is_level = op == "const" and count >= FEWEST_LEVELS and values[0] in range(count)
    return (position, int(values[0])) if is_level else None
