"""A graph as an ordered list of shallow definitions and a result."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import count
from typing import TypeVar

from gsgp_export.expr.graph import Graph, Node
from gsgp_export.expr.layout import Notation, write, write_rewritten
from gsgp_export.expr.operator_facts import SympyForm
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.expr.size import Size, node_sizes, written_size

T = TypeVar("T")

# What can be written as one expression. Sympy's printers recurse, and Python's compiler takes
# 200 nested brackets.
MAX_SIZE = 1_000_000
MAX_DEPTH = 100
# A part that is used twice gets a name from this size on; below it, repeating reads better.
_SHARED_SIZE = 12
# Any part gets a name from this size on, which keeps a definition to a few lines.
_LONG_SIZE = 60


def expression_depth(graph: Graph) -> int:
    """How deep the formula is as one sympy expression, or a little more."""
    return write(graph.nodes, _Depth())[graph.output]


def fits_one_expression(graph: Graph) -> bool:
    return written_size(graph) <= MAX_SIZE and expression_depth(graph) <= MAX_DEPTH


def parts_to_name(graph: Graph) -> set[int]:
    """The nodes to name, so that every definition is short and no large part is repeated."""
    users = Counter(arg for node in graph.nodes for arg in node.args)
    whole_sizes = node_sizes(graph.nodes)
    named: set[int] = set()

    def define(position: int, size: int) -> int | None:
        shared = users[position] > 1 and whole_sizes[position] >= _SHARED_SIZE
        if position == graph.output or not (shared or size >= _LONG_SIZE):
            return None
        named.add(position)
        return 1

    write(graph.nodes, Size(), define)
    return named


def write_definitions(
    graph: Graph,
    notation: Notation[T],
    named: Collection[int],
    symbol: Callable[[str], T],
    taken: Collection[str],
) -> tuple[list[tuple[T, T]], T]:
    """(symbol, formula) pairs, each using only inputs and earlier symbols, and the result."""
    names = (name for number in count(1) if (name := f"t{number}") not in taken)
    definitions: list[tuple[T, T]] = []

    def define(position: int, formula: T) -> T | None:
        if position not in named:
            return None
        definitions.append((symbol(next(names)), formula))
        return definitions[-1][0]

    return definitions, write(graph.nodes, notation, define)[graph.output]


class _Depth:
    def input(self, position: int) -> int:
        return 0

    def number(self, value: float) -> int:
        return 0

    def sum(self, terms: Sequence[int]) -> int:
        return 1 + max(terms)

    def product(self, coefficient: float, powers: Sequence[tuple[int, float]]) -> int:
        return 1 + max(base + (exponent != 1) for base, exponent in powers)

    def call(self, op: str, args: Sequence[int]) -> int:
        return _levels(op) + max(args)

    def lookup(self, node: Node, category: int) -> int:
        return 1 + category


@cache
def _levels(op: str) -> int:
    """How many levels an operator's sympy form puts above its arguments."""
    operator = OPERATORS[op]
    if operator.sympy is SympyForm.REWRITTEN:
        return write_rewritten(op, _Depth(), [0] * operator.arity)
    # A Piecewise holds pairs, and a pair holds a relation.
    return 3 if operator.sympy is SympyForm.SYNTAX and operator.jumps else 1
