"""From a graph to sympy. Nothing is evaluated on the way, as that can overflow or lose digits."""

import keyword
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Graph, Node, effect_name
from gsgp_export.expr.layout import write, write_rewritten
from gsgp_export.expr.operator_facts import SympyForm
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.expr.size import size_text, written_size
from gsgp_export.schema.schema import Schema
from gsgp_export.symbolic.constants import simple_fraction
from gsgp_export.symbolic.definitions import (
    MAX_DEPTH,
    MAX_SIZE,
    expression_depth,
    fits_one_expression,
    parts_to_name,
    write_definitions,
)
from gsgp_export.symbolic.from_sympy import LevelEffects

Definitions = list[tuple[sympy.Symbol, sympy.Expr]]

# The digits that sympy prints by default, and those that tell any two doubles apart.
_SYMPY_DIGITS = 15
_DOUBLE_DIGITS = 17


class _Opaque(sympy.Function):
    """An operator that sympy has no function for. lambdify finds its numpy form."""

    @classmethod
    def _imp_(cls, *args: Any) -> Any:
        with np.errstate(all="ignore"):
            return OPERATORS[cls.__name__].compute(*(np.asarray(arg, float) for arg in args))


_OPAQUE = {
    name: type(name, (_Opaque,), {"nargs": operator.arity, "__module__": __name__})
    for name, operator in OPERATORS.items()
    if operator.sympy is SympyForm.OPAQUE
}
# pickle finds a class by its name in its module.
globals().update(_OPAQUE)

# The operators that are one sympy function.
_FUNCTIONS: dict[str, Any] = _OPAQUE | {
    name: getattr(sympy, operator.sympy)
    for name, operator in OPERATORS.items()
    if isinstance(operator.sympy, str)
}

# The code that lambdify writes calls these, so an argument must not hide them.
_RESERVED = {
    *_FUNCTIONS,
    *("sqrt", "less", "equal", "select", "maximum", "minimum", "reduce", "not_equal"),
    *("arcsin", "arccos", "arctan", "arctan2", "nan", "inf", "__debug__"),
}


def input_symbols(schema: Schema) -> tuple[sympy.Symbol, ...]:
    """Make one symbol for each input column.

    A name that is not an identifier is changed into one, because lambdify would otherwise
    substitute for it, which evaluates the expression.

    Parameters
    ----------
    schema : Schema
        A model's `schema`.

    Returns
    -------
    tuple of sympy.Symbol
        Distinct symbols, in the order of the columns.
    """
    wanted = [_identifier(name) for name in schema.names]
    taken = {name for name, column in zip(wanted, schema.names, strict=True) if name == column}
    unclaimed = set(taken)
    symbols = []
    for name, column in zip(wanted, schema.names, strict=True):
        if name == column and name in unclaimed:
            unclaimed.remove(name)
        else:
            while name in taken:
                name += "_"
            taken.add(name)
        symbols.append(sympy.Symbol(name))
    return tuple(symbols)


def to_expression(graph: Graph, symbols: Sequence[sympy.Symbol]) -> sympy.Expr:
    """Write a graph as one unevaluated sympy expression.

    Parameters
    ----------
    graph : Graph
        The formula, such as `model.simplified`.
    symbols : sequence of sympy.Symbol
        One for each input, such as `model.symbols`.

    Returns
    -------
    sympy.Expr
        The expression. Its constants read back exactly.

    Raises
    ------
    GSGPError
        If it would have over 1,000,000 nodes or be over 100 deep. Use `to_definitions` then.
    """
    if not fits_one_expression(graph):
        raise GSGPError(
            f"Written as one expression this formula has {size_text(written_size(graph))} nodes "
            f"and is {expression_depth(graph):,} deep; the limits are {MAX_SIZE:,} and "
            f"{MAX_DEPTH}. `gsgp-export show --format sympy` and `to_definitions` in "
            "gsgp_export.symbolic.to_sympy give it as a list of definitions."
        )
    return write(graph.nodes, _Sympy(symbols))[graph.output]


def to_definitions(
    graph: Graph, symbols: Sequence[sympy.Symbol], named: Collection[int] | None = None
) -> tuple[Definitions, sympy.Expr]:
    """Write a graph of any size as a list of short definitions, like those of `sympy.cse`.

    Parameters
    ----------
    graph : Graph
        The formula, such as `model.simplified`.
    symbols : sequence of sympy.Symbol
        One for each input, such as `model.symbols`.
    named : collection of int, optional
        The positions of the nodes to define. By default, those that keep every definition short.

    Returns
    -------
    definitions : list of (sympy.Symbol, sympy.Expr)
        Each expression uses only the inputs and earlier symbols.
    result : sympy.Expr
        The formula in terms of those symbols.
    """
    taken = {symbol.name for symbol in symbols}
    named = parts_to_name(graph) if named is None else named
    return write_definitions(graph, _Sympy(symbols), named, sympy.Symbol, taken)


def _identifier(name: str) -> str:
    # Python reads identifiers in this normal form, in which the micro sign and mu are one.
    letters = unicodedata.normalize("NFKC", name)
    if not letters.isidentifier():
        letters = "".join(c if f"_{c}".isidentifier() else "_" for c in letters)
        letters = re.sub("_+", "_", letters).strip("_")
    if not letters.isidentifier():
        letters = f"x_{letters}".rstrip("_")
    return f"{letters}_" if keyword.iskeyword(letters) or letters in _RESERVED else letters


class _Sympy:
    def __init__(self, symbols: Sequence[sympy.Symbol]) -> None:
        self._symbols = symbols
        self._taken = {symbol.name for symbol in symbols}
        self._tables: Counter[sympy.Expr] = Counter()

    def input(self, position: int) -> sympy.Expr:
        return self._symbols[position]

    def number(self, value: float) -> sympy.Expr:
        if math.isfinite(value) and value % 1 == 0 and abs(value) < 10**_SYMPY_DIGITS:
            return sympy.Integer(int(value))
        if fraction := simple_fraction(value):
            return sympy.Rational(*fraction)
        return _shortest_float(value)

    def sum(self, terms: Sequence[sympy.Expr]) -> sympy.Expr:
        return _add(*terms)

    def product(self, coefficient: float, powers: Sequence[tuple[sympy.Expr, float]]) -> sympy.Expr:
        factors = [base if n == 1 else _power(base, self.number(n)) for base, n in powers]
        return _mul(*factors) if coefficient == 1 else _mul(self.number(coefficient), *factors)

    def call(self, op: str, args: Sequence[sympy.Expr]) -> sympy.Expr:
        # Sympy cannot sort a NaN. These pass one on, and so do the sums and products below.
        if OPERATORS[op].passes_nan and any(arg is sympy.nan for arg in args):
            return sympy.nan
        if OPERATORS[op].sympy is SympyForm.REWRITTEN:
            return write_rewritten(op, self, args)
        if op in _COMPOUND:
            return _COMPOUND[op](*args)
        return _FUNCTIONS[op](*args, evaluate=False)

    def lookup(self, node: Node, category: sympy.Expr) -> sympy.Expr:
        """lambdify finds a function by its name, so each table has one of its own."""
        self._tables[category] += 1
        name = f"{effect_name(self._tables[category])}_{category}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return sympy.Function(name, _imp_=LevelEffects(node.values))(category, evaluate=False)


def _shortest_float(value: float) -> sympy.Float:
    """A Float that equals the double, and prints the fewest digits that read back as it."""
    if not math.isfinite(value) or float(f"{value:.{_SYMPY_DIGITS}g}") == value:
        return sympy.Float(value)
    # sympy prints the digits of its precision, less trailing zeros.
    decimal = sympy.Float(repr(float(value)), _DOUBLE_DIGITS)
    return decimal if float(decimal) == value else sympy.Float(value, _DOUBLE_DIGITS)


def _add(*terms: sympy.Expr) -> sympy.Expr:
    if any(term is sympy.nan for term in terms):
        return sympy.nan
    return sympy.Add(*terms, evaluate=False)


def _mul(*factors: sympy.Expr) -> sympy.Expr:
    if any(factor is sympy.nan for factor in factors):
        return sympy.nan
    if len(factors) == 2 and _is_rebuilt_in_print(*factors):
        factors = factors[::-1]
    return sympy.Mul(*factors, evaluate=False)


def _is_rebuilt_in_print(first: sympy.Expr, second: sympy.Expr) -> bool:
    """Whether sympy's printers would evaluate this product.

    They strip the sign from a leading number and rebuild the rest, unless the number comes last.
    """
    if not (first.is_Number and first.is_extended_negative) or first == -1:
        return False
    base = second.base if second.is_Pow else second
    return isinstance(base, sympy.Mul | sympy.Pow | sympy.exp | sympy.Number | sympy.Piecewise)


def _power(base: sympy.Expr, exponent: Any) -> sympy.Expr:
    return sympy.nan if base is sympy.nan else sympy.Pow(base, exponent, evaluate=False)


def _choice(relation: Any, left: Any, right: Any, then: Any, otherwise: Any) -> sympy.Expr:
    # Even with evaluate=False, the constructors rewrite a condition that holds another Piecewise.
    cases = ((then, relation(left, right, evaluate=False)), (otherwise, sympy.true))
    pairs = (sympy.Tuple.__new__(ExprCondPair, *case) for case in cases)
    return sympy.Basic.__new__(sympy.Piecewise, *pairs)


_COMPOUND: dict[str, Callable[..., sympy.Expr]] = {
    "pow": _power,
    "less": lambda x, y: _choice(sympy.Lt, x, y, 1, 0),
    "equal": lambda x, y: _choice(sympy.Eq, x, y, 1, 0),
    "select": lambda test, x, y: _choice(sympy.Ne, test, 0, x, y),
}
