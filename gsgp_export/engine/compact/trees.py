"""Forms as trees of the graph, built from the functions that the user allows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce

from gsgp_export.engine.compact.form import Factor, Form, Term, features_in, sums_in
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
        # Numbering the features afresh keeps this quick on wide tables.
        used = {feature: position for position, feature in enumerate(features_in(form))}
        builder = Builder(len(used))
        root = _Writer(builder, self._leaves(builder, used), self.functions).sum(form)
        return node_sizes(builder.nodes)[root]

    def record(self, form: Form, recorder: Recorder) -> int:
        """A birth with the offset, then one mutation for each tree. Returns the individual."""
        columns = {feature: self._features[feature].column for feature in features_in(form)}
        writer = _Writer(recorder.builder, self._leaves(recorder.builder, columns), self.functions)
        individual = recorder.birth(offset=_offset(form))
        for weight, factors, _ in form:
            if factors:
                individual = recorder.mutation(individual, [(weight, writer.product(factors))])
        return individual

    def _leaves(self, builder: Builder, columns: dict[int, int]) -> dict[int, int]:
        leaves = {}
        for feature, column in columns.items():
            node = self._features[feature]._replace(column=column).node(builder)
            leaves[feature] = builder.sum([(1.0, node)], -self._shifts[feature])
        return leaves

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


@dataclass
class _Writer:
    builder: Builder
    # The node of each feature.
    leaves: dict[int, int]
    functions: frozenset[str]

    def sum(self, form: Form) -> int:
        terms = [(weight, self.product(factors)) for weight, factors, _ in form if factors]
        return self.builder.sum(terms, _offset(form))

    def product(self, factors: tuple[Factor, ...]) -> int:
        above, below = [], []
        as_ratio = "div" in self.functions and any(factor.power > 0 for factor in factors)
        for factor in factors:
            base, power = self._base(factor), factor.power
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
                exponent = self.sum((Term(weight, parts[:-1]),))
                return self.builder.apply("pow", self.sum(parts[-1].argument), exponent)
        inner = self.sum(factor.argument)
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
