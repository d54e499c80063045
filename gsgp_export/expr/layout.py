"""How a graph is set out as a formula. Sympy, text, LaTeX and the node count all follow it.

Constants are folded, and nested products and quotients become one product of powers. What feeds
an operator that jumps keeps its order of operations, since a change in rounding could flip it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from gsgp_export.expr.evaluate import node_value
from gsgp_export.expr.graph import Node, reachable
from gsgp_export.expr.operators import OPERATORS, definition

T = TypeVar("T")

# A longer product is left nested, so that a chain of products takes linear time.
_MAX_FACTORS = 24
# A longer sum is written flat even where it feeds a jump, as each bracket adds a level.
_MAX_BRACKETED_TERMS = 32
# CPython cannot compile a sum of about 3,000 terms, so longer ones are written in groups.
_MAX_TERMS = 2000

# Whole exponents are merged only below this, so that repeated squaring cannot overflow them.
_MAX_EXPONENT = 1e9

# A coefficient, and the exponent of each (node, whether it is in the numerator). Numerator and
# denominator never cancel, because x/x is not 1 at 0.
_Product = tuple[float, dict[tuple[int, bool], int]]


class Notation(Protocol[T]):
    """Builds formulas of one type, such as text or sympy expressions, from their parts."""

    def input(self, position: int) -> T:
        """The input in this column."""

    def number(self, value: float) -> T:
        """A constant, which may be infinite or NaN."""

    def sum(self, terms: Sequence[T]) -> T:
        """The sum of one or more terms."""

    def product(self, coefficient: float, powers: Sequence[tuple[T, float]]) -> T:
        """The coefficient times each (base, exponent)."""

    def call(self, op: str, args: Sequence[T]) -> T:
        """An operator that is not a sum, a product or a constant power."""

    def lookup(self, node: Node, category: T) -> T:
        """A use of a lookup, which stands for its table and does not list it."""


def jump_arguments(node: Node) -> tuple[int, ...]:
    """The arguments whose last bit can make the node's value jump."""
    if node.op == "select":
        return node.args[:1]
    return node.args if node.op in OPERATORS and OPERATORS[node.op].jumps else ()


def feeding_jumps(nodes: Sequence[Node]) -> set[int]:
    return set(reachable(nodes, (arg for node in nodes for arg in jump_arguments(node))))


def constant_value(node: Node, constants: dict[int, float]) -> float | None:
    """The node's value, to the last bit, where all its arguments are among the `constants`."""
    op, args, values = node
    if op == "const":
        return values[0]
    if op == "input" or not all(map(constants.__contains__, args)):
        return None
    with np.errstate(all="ignore"):
        return float(node_value(node, [np.array([constants[arg]]) for arg in args])[0])


def write(
    nodes: Sequence[Node],
    notation: Notation[T],
    define: Callable[[int, T], T | None] | None = None,
) -> list[T]:
    """Every node in the notation. `define` may hand back a name to stand for a node."""
    layout = _Layout(notation, feeding_jumps(nodes))
    for position, node in enumerate(nodes):
        formula = layout.write(position, node)
        if define and (name := define(position, formula)) is not None:
            formula = name
            layout.close(position)
        layout.written.append(formula)
    return layout.written


def write_rewritten(op: str, notation: Notation[T], args: Sequence[T]) -> T:
    """An operator's rewrite in the notation, applied to arguments that are already written."""
    nodes = definition(op)
    layout = _Layout(notation, feeding_jumps(nodes))
    layout.written += args
    for position in range(len(args), len(nodes)):
        layout.written.append(layout.write(position, nodes[position]))
    return layout.written[-1]


class _Layout(Generic[T]):
    """Joins nested products into one, except where they feed a jump."""

    def __init__(self, notation: Notation[T], as_written: set[int]) -> None:
        self.written: list[T] = []
        self._notation = notation
        self._as_written = as_written
        self._constants: dict[int, float] = {}
        self._products: dict[int, _Product] = {}
        # (base, exponent) of fractional powers. They never merge: sqrt(x)**2 is not x below 0.
        self._roots: dict[int, tuple[int, float]] = {}

    def close(self, position: int) -> None:
        """Make the node a single factor, so that later products do not merge with its parts."""
        self._products.pop(position, None)
        self._roots.pop(position, None)

    def write(self, position: int, node: Node) -> T:
        op, args, _ = node
        if op == "input":
            return self._notation.input(position)
        if (value := constant_value(node, self._constants)) is not None:
            self._constants[position] = value
            return self._notation.number(value)
        if op == "lookup":
            return self._notation.lookup(node, self.written[args[0]])
        if op == "sqrt" or (op == "pow" and math.isfinite(self._constants.get(args[1], math.nan))):
            return self._power(position, args[0], 0.5 if op == "sqrt" else self._constants[args[1]])
        if op not in ("sum", "mul", "div"):
            return self._notation.call(op, [self.written[arg] for arg in args])
        if position in self._as_written and len(args) <= _MAX_BRACKETED_TERMS:
            return self._bracketed(node)
        if op == "sum":
            return self._sum(position, node)
        left, right = map(self._open, args)
        return self._keep(position, _join(left, right, divide=op == "div"))

    def _power(self, position: int, base: int, exponent: float) -> T:
        if exponent % 1 == 0 and 1 < abs(exponent) < _MAX_EXPONENT:
            self._products[position] = (1.0, {(base, exponent > 0): int(exponent)})
        else:
            self._roots[position] = (base, exponent)
        return self._notation.product(1.0, [(self.written[base], exponent)])

    def _sum(self, position: int, node: Node) -> T:
        offset = node.values[0]
        weights = dict.fromkeys(node.args, 0.0)
        for arg, weight in zip(node.args, node.values[1:], strict=True):
            weights[arg] += weight
        if offset == 0 and len(weights) == 1:
            return self._keep(position, self._scaled(weights[node.args[0]], node.args[0]))
        terms = [self._term(weight, arg) for arg, weight in weights.items()]
        if offset != 0:
            terms.append(self._notation.number(offset))
        if len(terms) > _MAX_TERMS:
            starts = range(0, len(terms), _MAX_TERMS)
            terms = [self._notation.sum(terms[start : start + _MAX_TERMS]) for start in starts]
        return self._notation.sum(terms)

    def _term(self, weight: float, position: int) -> T:
        if weight == 1:
            return self.written[position]
        if position in self._products or position in self._constants or position in self._roots:
            return self._product(self._scaled(weight, position))
        # The same as above, but quick: a large model has thousands of such terms.
        return self._notation.product(weight, [(self.written[position], 1)])

    def _bracketed(self, node: Node) -> T:
        """Two operands at a time, so that no printer can change the order of the arithmetic."""
        notation, operands = self._notation, [self.written[arg] for arg in node.args]
        if node.op != "sum":
            left, right = operands
            return notation.product(1.0, [(left, 1), (right, 1 if node.op == "mul" else -1)])
        offset, *weights = node.values
        total, *rest = (
            operand if weight == 1 else notation.product(weight, [(operand, 1)])
            for weight, operand in zip(weights, operands, strict=True)
        )
        for term in rest + [notation.number(offset)] * (offset != 0):
            total = notation.sum([total, term])
        return total

    def _open(self, position: int) -> _Product:
        """The node as a product: its remembered factors, or else itself to the power 1."""
        if position in self._constants:
            return self._constants[position], {}
        return self._products.get(position) or (1.0, {(position, True): 1})

    def _scaled(self, weight: float, position: int) -> _Product:
        coefficient, exponents = self._open(position)
        return weight * coefficient, exponents

    def _keep(self, position: int, product: _Product) -> T:
        """Write a product, and remember its factors so that its users can merge with it."""
        exponents = product[1].values()
        if len(exponents) <= _MAX_FACTORS and all(abs(n) < _MAX_EXPONENT for n in exponents):
            self._products[position] = product
        return self._product(product)

    def _product(self, product: _Product) -> T:
        coefficient, exponents = product
        if not exponents:
            return self._notation.number(coefficient)
        powers: list[tuple[T, float]] = []
        for (position, _), count in exponents.items():
            # 1/sqrt(x) is written x**-0.5, but sqrt(x)**2 stays a power of the root.
            base, root = self._roots.get(position, (position, 1))
            whole = (self.written[position], count)
            powers.append((self.written[base], root * count) if abs(count) == 1 else whole)
        return self._notation.product(coefficient, powers)


def _join(left: _Product, right: _Product, divide: bool) -> _Product:
    exponents = dict(left[1])
    for (position, above), count in right[1].items():
        key = (position, above != divide)
        exponents[key] = exponents.get(key, 0) + (-count if divide else count)
    if not divide:
        return left[0] * right[0], exponents
    if right[0] == 0:
        return left[0] * math.copysign(math.inf, right[0]), exponents
    return left[0] / right[0], exponents
