"""A graph as an evaluated sympy expression that is safe to rewrite, and the way back.

Constants are exact decimals, so sympy neither rounds them nor moves them out of `exp`. Whatever
sympy would treat as defined everywhere, although it is not, is hidden in an undefined function.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

import sympy

from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Builder, Graph, Node
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.expr.ranges import Range
from gsgp_export.symbolic.constants import simple_fraction
from gsgp_export.symbolic.from_sympy import read_expression

# The identity. It wraps a divisor that may be 0, so that x/x does not become 1.
divisor = sympy.Function("divisor", nonzero=True)
# Two logarithms: of any argument, and of one that is known to be positive.
log = sympy.Function("log", real=True)
log_of_positive = sympy.Function("log_of_positive", real=True)

# sympy's own rules for these hold for every real argument.
_EVALUATED = {"exp": sympy.exp, "sin": sympy.sin, "cos": sympy.cos, "abs": sympy.Abs}
_OPERATOR_NAMES = {"Abs": "abs", "log_of_positive": "log", "**": "pow", "/": "div"}
# A higher power stays hidden, because its exact coefficient would have too many digits.
_MAX_EXPONENT = 64
# The weight in 0*log(x), which is NaN below 0 and so must not vanish.
_ZERO = sympy.Symbol("zero", real=True)
_UNKNOWN = Range(-math.inf, math.inf, may_be_undefined=True)


def to_algebra(graph: Graph, ranges: Sequence[Range] | None = None) -> sympy.Expr:
    """`ranges` holds what is proved of each node. Without it the inputs may be any numbers."""
    known = ranges or [_UNKNOWN] * len(graph.nodes)
    # Padded, so that sympy's order of the symbols is that of the inputs.
    parts = [sympy.Symbol(f"x{position:05}", real=True) for position in range(graph.n_inputs)]
    for op, args, values in graph.nodes[graph.n_inputs :]:
        operands = [parts[arg] for arg in args]
        if op == "const":
            part = _exact(values[0])
        elif op == "sum":
            weights = (
                _ZERO if weight == 0 and known[arg].may_be_undefined else _exact(weight)
                for weight, arg in zip(values[1:], args, strict=True)
            )
            part = sympy.Add(_exact(values[0]), *map(sympy.Mul, weights, operands))
        elif op == "mul":
            part = sympy.Mul(*operands)
        elif op == "div":
            part = operands[0] * _power(operands[1], sympy.S.NegativeOne, known[args[1]])
        elif op in ("pow", "sqrt"):
            exponent = operands[1] if op == "pow" else sympy.S.Half
            part = _power(operands[0], exponent, known[args[0]])
        elif op == "log":
            is_positive = known[args[0]].is_positive or operands[0].is_positive
            part = (log_of_positive if is_positive else log)(operands[0])
        else:
            part = (_EVALUATED.get(op) or sympy.Function(op, real=True))(*operands)
        parts.append(part)
    return parts[graph.output]


def from_algebra(expression: sympy.Expr, n_inputs: int) -> Graph:
    """Raises GSGPError for what a graph cannot hold, such as a constant that overflowed."""
    sink = _GraphSink(n_inputs)
    return sink.b.graph(read_expression(expression, sink))


def _exact(value: float) -> sympy.Rational:
    if not math.isfinite(value):
        raise GSGPError("A constant is not finite.")
    return sympy.Rational(*(simple_fraction(value) or (repr(value),)))


def _power(base: Any, exponent: Any, known: Range) -> sympy.Expr:
    hidden = sympy.Function("pow", real=True)(base, exponent)
    if not exponent.is_Rational or abs(exponent) > _MAX_EXPONENT or base == 0:
        return hidden
    coefficient, rest = base.as_coeff_Mul()
    if not exponent.is_Integer:
        is_defined = known.is_positive or rest.is_positive or (exponent > 0 and rest.is_nonnegative)
        if coefficient < 0 or not is_defined:
            return hidden
        if not simple_fraction(float(exponent)):
            # sympy would raise integers to the power of a long decimal's numerator.
            exponent = sympy.Float(float(exponent))
    elif exponent < 0 and (known.may_be_undefined or known.low <= 0 <= known.high):
        rest = sympy.Mul(*map(_as_divisor, sympy.Mul.make_args(rest)))
    return _exact(float(sympy.Float(coefficient, 30) ** exponent)) * rest**exponent


def _as_divisor(factor: Any) -> sympy.Expr:
    if factor.is_nonzero:
        return factor
    base, exponent = factor.as_base_exp()
    return divisor(base) ** exponent if exponent.is_Integer and exponent > 0 else divisor(factor)


class _GraphSink:
    """Builds a graph from the parts of an expression that `to_algebra` made."""

    def __init__(self, n_inputs: int) -> None:
        self.b = Builder(n_inputs)

    def variable(self, name: str) -> int:
        return self.b.const(0) if name == _ZERO.name else int(name[1:])

    def number(self, value: float) -> int:
        if not math.isfinite(value):
            raise GSGPError("A constant is not finite.")
        return self.b.const(value)

    def case(self, *args: int) -> int:
        raise GSGPError("A graph has no Piecewise.")

    def lookup(self, category: int, default: float, effects: Sequence[float]) -> int:
        return self.b.lookup(category, default, effects)

    def call(self, name: str, *args: int) -> int:
        if name == "divisor":
            return args[0]
        if name == "+":
            return self._sum([self._weighted(arg) for arg in args])
        if name == "*":
            return self._product(args)
        op = _OPERATOR_NAMES.get(name, name)
        if op == "div":
            weight, core = self._weighted(args[0])
            return self.b.sum([(weight, self.b.apply(op, core, args[1]))])
        if op not in OPERATORS:
            raise GSGPError(f"A graph has no {name}.")
        return self.b.apply(op, *args)

    def _weighted(self, position: int) -> tuple[float, int]:
        op, args, values = self.b.nodes[position]
        if op == "const":
            return values[0], self.b.const(1)
        is_scaled = op == "sum" and len(args) == 1 and values[0] == 0
        return (values[1], args[0]) if is_scaled else (1.0, position)

    def _product(self, factors: tuple[int, ...]) -> int:
        b = self.b
        weight = math.prod(b.nodes[f].values[0] for f in factors if b.nodes[f].op == "const")
        others = [factor for factor in factors if b.nodes[factor].op != "const"]
        if not others:
            return b.const(weight)
        return b.sum([(weight, reduce(lambda x, y: b.apply("mul", x, y), others))])

    def _sum(self, terms: list[tuple[float, int]]) -> int:
        """sympy multiplies out 0.7*(a + b + c), so terms with one weight are grouped again."""
        b = self.b
        offset = sum(w for w, arg in terms if b.nodes[arg] == Node("const", (), (1.0,)))
        terms = [(w, arg) for w, arg in terms if b.nodes[arg] != Node("const", (), (1.0,))]
        # A weight costs a product one node, and anything else two. The bracket costs three.
        saved: Counter[float] = Counter()
        for weight, arg in terms:
            saved[weight] += 1 if b.nodes[arg].op in ("mul", "div") else 2
        shared = [weight for weight, nodes in saved.items() if weight != 1 and nodes > 3]
        groups = [(w, b.sum((1, arg) for v, arg in terms if v == w)) for w in shared]
        return b.sum([(w, arg) for w, arg in terms if w not in shared] + groups, offset)
