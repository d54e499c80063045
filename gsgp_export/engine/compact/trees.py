"""Forms as trees of the graph, built from the functions that the user allows."""

from collections.abc import Collection, Sequence
from functools import reduce

from gsgp_export.engine.compact.form import Factor, Form, Term, sums_in
from gsgp_export.engine.history import Recorder
from gsgp_export.engine.problem import Feature
from gsgp_export.expr.graph import Builder
from gsgp_export.expr.size import node_sizes

FUNCTIONS = ("add", "sub", "mul", "div", "pow", "sqrt", "exp", "log", "sin", "cos", "tanh")


class Grammar:
    """Decides which forms may be used, and writes them over the user's raw inputs."""

    def __init__(
        self, functions: Collection[str], features: Sequence[Feature], shifts: Sequence[float]
    ) -> None:
        self.functions = frozenset(functions)
        self._features = features
        self._shifts = shifts

    def allows(self, form: Form) -> bool:
        """The outer weighted sum is what makes an individual, so it needs no permission."""
        if len(self.functions) == len(FUNCTIONS):
            return True
        return all(
            (not path or len(inner) < 2 or self._has("add", "sub"))
            and all(map(self._allows_term, inner))
            for path, inner in sums_in(form)
        )

    def size(self, form: Form) -> int:
        # Sizes do not depend on which input is read, so one will do for all.
        builder = Builder(1)
        root = self._sum(builder, form, stand_in=True)
        return node_sizes(builder.nodes)[root]

    def record(self, form: Form, recorder: Recorder) -> int:
        """A birth with the offset, then one mutation for each tree. Returns the individual."""
        individual = recorder.birth(offset=_offset(form))
        for weight, factors, _ in form:
            if factors:
                tree = self._product(recorder.builder, factors, stand_in=False)
                individual = recorder.mutation(individual, [(weight, tree)])
        return individual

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
            and power <= 8
            and (power % 1 == 0 or (power % 1 == 0.5 and self._has("sqrt")))
            and (power <= 1 or self._has("mul"))
            and (factor.power > 0 or self._has("div"))
        )

    def _sum(self, builder: Builder, form: Form, stand_in: bool) -> int:
        terms = [
            (w, self._product(builder, factors, stand_in)) for w, factors, _ in form if factors
        ]
        return builder.sum(terms, _offset(form))

    def _product(self, builder: Builder, factors: tuple[Factor, ...], stand_in: bool) -> int:
        above, below = [], []
        has_numerator = any(factor.power > 0 for factor in factors)
        for factor in factors:
            base, power = self._base(builder, factor, stand_in), factor.power
            plain_ratio = power == -1 and has_numerator and self._has("div")
            if plain_ratio or (power < 0 and not self._has("pow")):
                below.append(self._power(builder, base, -power))
            else:
                above.append(self._power(builder, base, power))
        top = _chain(builder, "mul", above or [builder.const(1)])
        return _chain(builder, "div", [top, *below])

    def _base(self, builder: Builder, factor: Factor, stand_in: bool) -> int:
        if factor.kind == "input":
            feature = self._features[factor.argument]
            node = (feature._replace(column=0) if stand_in else feature).node(builder)
            return builder.sum([(1.0, node)], -self._shifts[factor.argument])
        if factor.kind == "exp" and len(factor.argument) == 1 and self._has("pow"):
            [(weight, parts, _)] = factor.argument
            if len(parts) > 1 and parts[-1][::2] == ("log", 1):
                base = self._sum(builder, parts[-1].argument, stand_in)
                exponent = self._sum(builder, (Term(weight, parts[:-1]),), stand_in)
                return builder.apply("pow", base, exponent)
        inner = self._sum(builder, factor.argument, stand_in)
        return inner if factor.kind == "sum" else builder.apply(factor.kind, inner)

    def _power(self, builder: Builder, base: int, power: float) -> int:
        if power == 1:
            return base
        if self._has("pow") and not (power == 0.5 and self._has("sqrt")):
            return builder.apply("pow", base, builder.const(power))
        root = [builder.apply("sqrt", base)] if power % 1 else []
        return _chain(builder, "mul", [base] * int(power) + root)


def _chain(builder: Builder, op: str, nodes: list[int]) -> int:
    return reduce(lambda left, right: builder.apply(op, left, right), nodes)


def _offset(form: Form) -> float:
    return sum(term.weight for term in form if not term.factors)
