"""Which forms the user's functions allow, and how a form is written as nodes of a graph."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from gsgp_export.engine.problem import Feature
from gsgp_export.engine.small.form.algebra import (
    Factor,
    Form,
    Term,
    factors_in,
    features_in,
    sums_in,
)
from gsgp_export.engine.small.form.functions import FACTOR_FUNCTIONS, HINGES, STEP
from gsgp_export.engine.small.form.own_functions import is_definition
from gsgp_export.expr.graph import Builder
from gsgp_export.expr.history import Recorder
from gsgp_export.expr.operators import OPERATORS, RESTRICTED
from gsgp_export.expr.size import node_sizes
from gsgp_export.support.arrays import Floats

# What the searches use unless they are given a list. Only approximations use the second group.
FUNCTIONS = ("add", "sub", "mul", "div", "pow", "sqrt", "exp", "log", "sin", "cos", "tanh")
PIECEWISE_FUNCTIONS = ("abs", *HINGES, STEP)
# A list may also name these. Constants are fitted by their derivatives, which see no jump.
EXTRA_FUNCTIONS = tuple(
    name
    for name, operator in OPERATORS.items()
    if operator.arity == 1 and not operator.jumps and name not in (*FUNCTIONS, "neg", "missing")
)
OFFERED_FUNCTIONS = tuple(dict.fromkeys((*FUNCTIONS, *PIECEWISE_FUNCTIONS, *EXTRA_FUNCTIONS)))
# Without `pow` a power is written as a product, which is unreadable beyond this many factors.
_MAX_REPEATED_FACTORS = 8
# An offset that leaves less than this share of itself has cancelled, but for rounding.
_CANCELLED = 1e-12
# What raw time may stand inside. A wave or a step fitted to the past says nothing of the future.
_TREND_KINDS = ("input", "sum", "exp", "log")


@dataclass(frozen=True)
class Grammar:
    """Decides which forms may be used, and writes them over the user's raw inputs."""

    functions: frozenset[str]
    features: Sequence[Feature]
    # What is subtracted from each feature.
    shifts: Floats
    # In a divisor, root or logarithm, a feature is written max(feature, floor). 0 means no floor.
    floors: Floats | None = None

    @property
    def extra_functions(self) -> list[str]:
        """The allowed functions that the search knows only by their entries in the table."""
        own = sorted(filter(is_definition, self.functions))
        return [*(name for name in EXTRA_FUNCTIONS if name in self.functions), *own]

    def allows(self, form: Form) -> bool:
        """Whether the form needs only the allowed functions. The outermost sum needs none."""
        if self._trends and not self._carries_forward(form):
            return False
        if self.marked_columns and self._multiplies_own_marks(form):
            return False
        if self.functions.issuperset(FUNCTIONS):
            return True
        return all(
            (not path or len(inner) < 2 or self._has("add", "sub"))
            and all(map(self._allows_term, inner))
            for path, inner in sums_in(form)
        )

    def size(self, form: Form) -> int:
        """The number of nodes in the form's sympy expression, which only names its tables."""
        # Numbering the features afresh keeps this quick on wide tables.
        used = {feature: position for position, feature in enumerate(features_in(form))}
        builder = Builder(len(used))
        root = self._writer(builder, used, self._without_tables).sum(form)
        return node_sizes(builder.nodes)[root]

    def record(self, form: Form, recorder: Recorder) -> int:
        """Add the form to the history as one regression step, and return its position."""
        columns = {feature: self.features[feature].column for feature in features_in(form)}
        writer = self._writer(recorder.builder, columns, self.features)
        return recorder.regression(*writer.terms(form))

    def _writer(
        self, builder: Builder, columns: dict[int, int], features: Sequence[Feature]
    ) -> "_NodeWriter":
        leaves, floored = {}, {}
        for feature, column in columns.items():
            node = features[feature]._replace(column=column).node(builder)
            floored[feature] = leaves[feature] = builder.sum([(1.0, node)], -self.shifts[feature])
            if self.floors is not None and self.floors[feature] > 0:
                floor = builder.const(self.floors[feature])
                floored[feature] = builder.apply("max", leaves[feature], floor)
        return _NodeWriter(builder, leaves, floored, self.functions)

    @cached_property
    def marked_columns(self) -> dict[int, int]:
        """The column of each feature that is a mark."""
        return {k: feature.column for k, feature in enumerate(self.features) if feature.is_mark}

    def columns_marked_in(self, factors: Iterable[Factor]) -> set[int]:
        """The columns whose marks these factors read."""
        used = features_in((Term(1.0, tuple(factors)),))
        return {self.marked_columns[k] for k in used if k in self.marked_columns}

    def _multiplies_own_marks(self, form: Form) -> bool:
        """A column's marks exclude each other, so a product of them is only a sum in disguise."""
        for term in (t for _, inner in sums_in(form) for t in inner if len(t.factors) > 1):
            marked = [self.columns_marked_in([factor]) for factor in term.factors]
            if sum(map(len, marked)) > len(set().union(*marked)):
                return True
        return False

    @cached_property
    def _without_tables(self) -> list[Feature]:
        """Features that are written at the same size, and are quick to hash."""
        return [f._replace(effects=(0.0, 1.0)) if f.effects else f for f in self.features]

    @cached_property
    def _trends(self) -> frozenset[int]:
        return frozenset(k for k, feature in enumerate(self.features) if feature.is_trend)

    def _carries_forward(self, form: Form) -> bool:
        return all(
            factor.kind in _TREND_KINDS or self._trends.isdisjoint(features_in(factor.argument))
            for factor in factors_in(form)
        )

    def _has(self, *names: str) -> bool:
        return not self.functions.isdisjoint(names)

    def _allows_term(self, term: Term) -> bool:
        above = sum(factor.power > 0 for factor in term.factors)
        if above > 1 and not self._has("mul"):
            return False
        if len(term.factors) > 1 and not self._has("mul", "div"):
            return False
        return all(map(self._allows_factor, term.factors))

    def _allows_factor(self, factor: Factor) -> bool:
        if factor.kind not in ("input", "sum") and not self._has(factor.kind):
            return False
        power = abs(factor.power)
        return self._has("pow") or (
            not factor.free
            and power <= _MAX_REPEATED_FACTORS
            and (power % 1 == 0 or (power % 1 == 0.5 and self._has("sqrt")))
            and (power <= 1 or self._has("mul"))
            and (factor.power > 0 or self._has("div"))
        )


@dataclass
class _NodeWriter:
    builder: Builder
    # The node of each feature: as it is, and held above its floor.
    leaves: dict[int, int]
    floored: dict[int, int]
    functions: frozenset[str]

    def sum(self, form: Form) -> int:
        return self.builder.sum(*self.terms(form))

    def terms(self, form: Form) -> tuple[list[tuple[float, int]], float]:
        """The (weight, node) pairs and the offset.

        Beside an offset, `w * max(x - c, 0)` is written `w * max(x, c)`, which is shorter.
        """
        terms, offset = [], _offset(form)
        is_merged = offset != 0
        for weight, factors, _ in form:
            if (
                is_merged
                and len(factors) == 1
                and factors[0].kind in HINGES
                and factors[0].power == 1
            ):
                line, knot = self.terms(factors[0].argument)
                sides = self.builder.sum(line), self.builder.const(0.0 - knot)
                terms.append((weight, self.builder.apply(factors[0].kind, *sides)))
                moved = weight * knot
                offset = 0.0 if math.isclose(offset, -moved, rel_tol=_CANCELLED) else offset + moved
            elif factors:
                terms.append((weight, self.product(factors)))
        return terms, offset

    def product(self, factors: tuple[Factor, ...]) -> int:
        above, below = [], []
        as_ratio = "div" in self.functions and any(factor.power > 0 for factor in factors)
        for factor in factors:
            power = factor.power
            is_risky = power < 0 or power % 1 or factor.kind in RESTRICTED
            base = (replace(self, leaves=self.floored) if is_risky else self)._base(factor)
            if power < 0 and (as_ratio or "pow" not in self.functions):
                below.append(self._power(base, -power))
            else:
                above.append(self._power(base, power))
        return self._chain("div", [self._chain("mul", above or [self.builder.const(1)]), *below])

    def _base(self, factor: Factor) -> int:
        if factor.kind == "input":
            return self.leaves[factor.argument]
        if factor.kind == "exp" and len(factor.argument) == 1 and "pow" in self.functions:
            # exp(y * log(x)) is x ** y.
            [(weight, parts, _)] = factor.argument
            if len(parts) > 1 and parts[-1][::2] == ("log", 1):
                base = replace(self, leaves=self.floored).sum(parts[-1].argument)
                return self.builder.apply("pow", base, self.sum((Term(weight, parts[:-1]),)))
        if factor.kind == STEP:
            sign, [compared], _ = factor.argument[0]
            threshold = self.builder.const(0.0 - sign * _offset(factor.argument))
            sides = threshold, self.leaves[compared.argument]
            return self.builder.apply("less", *(sides if sign > 0 else sides[::-1]))
        inner = self.sum(factor.argument)
        if is_definition(factor.kind) and (rewrite := FACTOR_FUNCTIONS[factor.kind].rewrite):
            return rewrite(self.builder, inner)
        if factor.kind in HINGES:
            return self.builder.apply(factor.kind, inner, self.builder.const(0))
        return inner if factor.kind == "sum" else self.builder.apply(factor.kind, inner)

    def _power(self, base: int, power: float) -> int:
        if power == 1:
            return base
        if "pow" in self.functions and not (power == 0.5 and "sqrt" in self.functions):
            return self.builder.apply("pow", base, self.builder.const(power))
        root = [self.builder.apply("sqrt", base)] if power % 1 else []
        return self._chain("mul", [base] * int(power) + root)

    def _chain(self, op: str, nodes: list[int]) -> int:
        return reduce(lambda left, right: self.builder.apply(op, left, right), nodes)


def _offset(form: Form) -> float:
    return sum(term.weight for term in form if not term.factors)
