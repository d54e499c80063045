"""Signs, brackets and fractions: what every notation for people has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from typing import ClassVar, NamedTuple

from gsgp_export.expr.graph import Node, effect_name
from gsgp_export.schema.schema import Schema
from gsgp_export.symbolic.constants import constant_form, is_short


class Binding(IntEnum):
    """Operator precedence, from loosest to tightest."""

    SUM = 0
    FRACTION = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Piece(NamedTuple):
    """Part of a formula. Its sign is kept apart, so that a sum can write `- x` for `+ -x`."""

    text: str
    binding: Binding = Binding.ATOM
    negative: bool = False
    # Set for a sum, a number and an input.
    terms: tuple["Piece", ...] = ()
    value: float | None = None
    column: int | None = None
    # A name of several letters, which needs a visible multiplication sign.
    is_word: bool = False


class Typesetter(ABC):
    """A notation made of templates. `{}` stands for a part that is already typeset."""

    plus: str
    minus: str
    negation: str
    pi: str
    superscript: str
    square_root: str
    comma: str
    level_mark: str
    # Written in place of `less` where that puts the threshold last, as in `bmi > 30`.
    greater: str
    ellipsis: str
    # Operators that are not written as `name(arguments)`.
    special: ClassVar[dict[str, str]]

    def __init__(self, schema: Schema) -> None:
        self._columns = schema.columns
        self._lookups: dict[tuple[int, ...], list[Node]] = {}

    @abstractmethod
    def name(self, name: str) -> Piece: ...

    @abstractmethod
    def label(self, text: str) -> str:
        """A category, as text."""

    @abstractmethod
    def decimal(self, mantissa: str, exponent: int | None) -> Piece: ...

    @abstractmethod
    def bracketed(self, text: str) -> str: ...

    @abstractmethod
    def times(self, factors: Sequence[Piece]) -> str: ...

    @abstractmethod
    def fraction(self, above: Piece, below: Piece) -> str: ...

    def exponent(self, piece: Piece) -> str:
        return self.signed(piece)

    def input(self, position: int) -> Piece:
        if position >= len(self._columns):
            return Piece(self.ellipsis)
        return self.name(self._columns[position].name)._replace(column=position)

    def number(self, value: float) -> Piece:
        return self.product(value, [])._replace(value=value)

    def sum(self, terms: Sequence[Piece]) -> Piece:
        if len(terms) == 1:
            return terms[0]
        if len(terms) == 2 and terms[0].negative and not terms[1].negative:
            terms = terms[::-1]
        return Piece("".join(self.signed_terms(terms)), Binding.SUM, terms=tuple(terms))

    def signed_terms(self, terms: Sequence[Piece]) -> list[str]:
        first, *rest = (self.bound(term, Binding.FRACTION, keep_sign=True) for term in terms)
        signed = ((self.minus if term.negative else self.plus) + term.text for term in rest)
        return [self.signed(first), *signed]

    def product(self, coefficient: float, powers: Sequence[tuple[Piece, float]]) -> Piece:
        numerator, denominator, pi_power = constant_form(abs(coefficient))
        above = [self._digits(numerator)] * (numerator != 1)
        below = [self._digits(denominator)] * (denominator != 1)
        for base, exponent in [(Piece(self.pi), pi_power)] * (pi_power != 0) + list(powers):
            (below if exponent < 0 else above).append(self._power(base, abs(exponent)))
        piece = self._multiplied(above or [self._digits(1)])
        if below:
            piece = Piece(self.fraction(piece, self._multiplied(below)), Binding.FRACTION)
        if coefficient < 0:
            piece = self.bound(piece, Binding.FRACTION)
            return Piece(piece.text, piece.binding, negative=True)
        return piece

    def call(self, op: str, args: Sequence[Piece]) -> Piece:
        if op == "pow":
            return self._raised(*args)
        if op == "equal" and (level := self._level(*args)) is not None:
            return Piece(self.level_mark.format(args[0].text, self.label(level)))
        if op in ("less", "min", "max"):
            args = list(map(self._as_threshold, args))
        if op == "less" and args[0].value is not None:
            return Piece(self.greater.format(self.signed(args[1]), self.signed(args[0])))
        texts = [self.signed(arg) for arg in args]
        if op in self.special:
            return Piece(self.special[op].format(*texts))
        return Piece(self.function_name(op) + self.bracketed(self.comma.join(texts)))

    def lookup(self, node: Node, category: Piece) -> Piece:
        """A column's tables are numbered in the order in which this typesetter meets them."""
        if node not in (met := self._lookups.setdefault(node.args, [])):
            met.append(node)
        name = self.function_name(effect_name(met.index(node) + 1))
        return Piece(name + self.bracketed(category.text), is_word=True)

    def measurement(self, value: float) -> Piece:
        """A number that is never written as a fraction."""
        return self._digits(abs(value))._replace(negative=value < 0)

    def function_name(self, op: str) -> str:
        return op

    def signed(self, piece: Piece) -> str:
        return self.negation + piece.text if piece.negative else piece.text

    def bound(self, piece: Piece, binding: Binding, keep_sign: bool = False) -> Piece:
        """The piece, in brackets unless its precedence is at least `binding`."""
        if piece.binding >= binding and (keep_sign or not piece.negative):
            return piece
        return Piece(self.bracketed(self.signed(piece)))

    def _digits(self, value: float) -> Piece:
        if not math.isfinite(value):
            return self.decimal(str(value), None)
        # 0.1*3 is shown as 0.3.
        short = f"{value:.15g}"
        close = math.isclose(float(short), value, rel_tol=3e-16) and len(short) < 14
        mantissa, _, exponent = repr(float(short) if close else float(value)).partition("e")
        piece = self.decimal(mantissa.removesuffix(".0"), int(exponent) if exponent else None)
        return piece._replace(value=value)

    def _as_threshold(self, piece: Piece) -> Piece:
        """A threshold is a measurement, so it reads 1.5 and not 3/2."""
        if piece.value is None or not is_short(piece.value):
            return piece
        return self.measurement(piece.value)

    def _power(self, base: Piece, exponent: float) -> Piece:
        if exponent == 1:
            return base
        if exponent == 0.5:
            return Piece(self.square_root.format(self.signed(base)), Binding.POWER)
        return self._raised(base, self.number(exponent))

    def _raised(self, base: Piece, exponent: Piece) -> Piece:
        parts = self.bound(base, Binding.ATOM).text, self.exponent(exponent)
        is_word = base.is_word or base.value is not None
        return Piece(self.superscript.format(*parts), Binding.POWER, is_word=is_word)

    def _multiplied(self, factors: Sequence[Piece]) -> Piece:
        if len(factors) == 1:
            return factors[0]
        # Only the first may be a product unbracketed: a*(b*c) rounds otherwise than a*b*c.
        first, *rest = factors
        bound = [self.bound(first, Binding.PRODUCT), *(self.bound(f, Binding.POWER) for f in rest)]
        return Piece(self.times(bound), Binding.PRODUCT)

    def _level(self, left: Piece, right: Piece) -> str | None:
        if left.column is None or right.value is None:
            return None
        levels: dict[float, str] = dict(enumerate(self._columns[left.column].categories))
        return levels.get(right.value)
