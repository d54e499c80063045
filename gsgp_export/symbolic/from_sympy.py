"""Reading a sympy expression, for the simplifier and for the importer alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from gsgp_export.errors import GSGPError
from gsgp_export.expr.evaluate import looked_up
from gsgp_export.support.arrays import Floats

_SIGNS = {"Add": "+", "Mul": "*", "Pow": "**", "And": "&", "Or": "|", "Not": "unary ~"}


@dataclass(frozen=True)
class LevelEffects:
    """What computes a lookup's function in sympy, as its `_imp_`."""

    # As in the lookup. Sympy hashes a function often, so that passes over the numbers.
    values: tuple[float, ...] = field(hash=False, repr=False)

    def __call__(self, indices: Any) -> Any:
        return looked_up(self._table, np.asarray(indices, float))[()]

    @cached_property
    def _table(self) -> Floats:
        return np.array(self.values)


class ExpressionSink(Protocol):
    """Receives an expression's parts, arguments first, and returns a position for each."""

    def variable(self, name: str) -> int: ...

    def number(self, value: float) -> int: ...

    def call(self, name: str, *args: int) -> int:
        """`name` is a sign, such as "+" or "**", or the name of a sympy function."""

    def case(self, *args: int) -> int:
        """A (value, condition) pair of a Piecewise."""

    def lookup(self, category: int, default: float, effects: Sequence[float]) -> int:
        """A table with an effect for each of a category's indices."""


def read_expression(
    expression: Any, sink: ExpressionSink, definitions: Sequence[tuple[Any, Any]] = ()
) -> int:
    """Feed the definitions and then the expression to the sink. Returns the result's position."""
    reader = _ExpressionReader(sink)
    for symbol, root in definitions:
        reader.defined[str(symbol)] = reader.read(root)
    return reader.read(expression)


class _ExpressionReader:
    def __init__(self, sink: ExpressionSink) -> None:
        self.defined: dict[str, int] = {}
        self._sink = sink
        # By identity, because comparing or hashing deep expressions recurses.
        self._positions: dict[int, int] = {}

    def read(self, root: Any) -> int:
        if not isinstance(root, sympy.Basic):
            raise GSGPError(f"Expected a sympy expression or text, not {type(root).__name__}.")
        pending = [root]
        while pending:
            if unread := [arg for arg in pending[-1].args if id(arg) not in self._positions]:
                pending += reversed(unread)
            elif id(part := pending.pop()) not in self._positions:
                self._positions[id(part)] = self._part(part)
        return self._positions[id(root)]

    def _part(self, part: Any) -> int:
        sink, args = self._sink, [self._positions[id(arg)] for arg in part.args]
        if isinstance(part, sympy.Symbol):
            name = part.name
            return self.defined[name] if name in self.defined else sink.variable(name)
        if part is sympy.nan:
            return sink.call("nan")
        if part is sympy.true or part is sympy.false:
            return sink.number(bool(part))
        if isinstance(part, sympy.Number | sympy.NumberSymbol):
            return sink.number(float(part))
        if isinstance(part, sympy.Tuple):
            return sink.case(*args)
        if isinstance(part, sympy.Mul):
            return self._quotient(part.args)
        if isinstance(part, sympy.Pow) and part.exp is sympy.S.Half:
            return sink.call("sqrt", args[0])
        if isinstance(table := getattr(part, "_imp_", None), LevelEffects):
            return sink.lookup(args[0], table.values[0], table.values[1:])
        name = getattr(part, "rel_op", None) or type(part).__name__
        if not args and not isinstance(part, AppliedUndef):
            raise GSGPError(f"The formula holds {part}, which is not a real number. Remove it.")
        return sink.call(_SIGNS.get(name, name), *args)

    def _quotient(self, factors: Sequence[Any]) -> int:
        """sympy holds a/b as a*b**-1, which would cost a power and one more rounding."""
        sink, above, below = self._sink, [], []
        for factor in factors:
            if factor.is_Pow and factor.exp.is_Number and float(factor.exp) == -1:
                below.append(self._positions[id(factor.base)])
            else:
                above.append(self._positions[id(factor)])
        top = sink.call("*", *above) if above else sink.number(1)
        return sink.call("/", top, sink.call("*", *below)) if below else top
