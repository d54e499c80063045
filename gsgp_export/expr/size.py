"""A formula's size in sympy nodes, counted without sympy and never too low."""

from collections.abc import Sequence

from gsgp_export.expr.graph import Graph, Node

# The nodes that an operator's sympy form adds, where that is not one, and how often it repeats
# its arguments.
_OWN_NODES = {"sqrt": 2, "gate": 11, "sigmoid": 7, "less": 8, "equal": 8, "select": 6}
_REPEATS = {"gate": 2}
# sympy writes these as one flat product, which also takes in a weight.
_PRODUCTS = ("mul", "div")


def graph_size(graph: Graph) -> int:
    return node_sizes(graph.nodes)[graph.output]


def node_sizes(nodes: Sequence[Node]) -> list[int]:
    """The size of each node written out as a tree."""
    sizes: list[int] = []

    def as_factor(position: int) -> int:
        return sizes[position] - (nodes[position].op in _PRODUCTS)

    for op, args, values in nodes:
        if op == "sum":
            terms = [
                sizes[arg] if weight == 1 else as_factor(arg) + 2
                for weight, arg in zip(values[1:], args, strict=True)
            ]
            terms += [1] * (values[0] != 0)
            sizes.append(sum(terms) + (len(terms) > 1))
        elif op == "mul":
            sizes.append(1 + as_factor(args[0]) + as_factor(args[1]))
        elif op == "div":
            sizes.append(3 + as_factor(args[0]) + sizes[args[1]])
        else:
            arguments = sum(sizes[arg] for arg in args)
            sizes.append(_OWN_NODES.get(op, 1) + _REPEATS.get(op, 1) * arguments)
    return sizes
