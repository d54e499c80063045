"""The bodies of the functions of one row, for the C family."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gsgp_export.exports.code.conditions import Conditions
from gsgp_export.exports.code.function import FunctionBody, function_body, is_straight
from gsgp_export.exports.code.straight import assignments, result_names, statements
from gsgp_export.exports.code.syntax import LoopSyntax, indented
from gsgp_export.expr.graph import AnyGraph
from gsgp_export.runtime import guards
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.guards import InputReading, InputTest

_LINE = 88


class RowFunctions(Conditions):
    """Writes statements on the array `x`, and collects what must be defined before them.

    Attributes
    ----------
    definitions : list of str
        Tables, and functions that test many inputs at once.
    """

    # The head of a private function of `x` that gives a truth value, and the two values.
    predicate: str
    truths = ("false", "true")

    def __init__(
        self,
        card: Card,
        syntax: LoopSyntax,
        tests: Mapping[str, str],
        prefix: str = "",
    ) -> None:
        super().__init__(card, syntax.expressions, tests, prefix)
        self.syntax, self.n_targets, self._prefix = syntax, len(card.targets), prefix
        self.definitions: list[str] = []

    def tabled(self, tests: Sequence[InputTest], name: str) -> list[str]:
        syntax, template = self.syntax, self.tests[tests[0].kind]
        columns = {"input": np.array([test.position for test in tests])}
        for end in ("low", "high"):
            if f"{{{end}}}" in template:
                columns[end] = np.array([getattr(test, end) for test in tests])
        self.definitions += [
            syntax.comment(f"The {about} of each test in {name}().")
            + f"\n{syntax.table(f'{name}_{key}', columns[key])}"
            for key, about in (("input", "input"), ("low", "low end"), ("high", "high end"))
            if key in columns
        ]
        condition = template.format(
            value=f"x[{name}_input[j]]", low=f"{name}_low[j]", high=f"{name}_high[j]"
        )
        no, yes = self.truths
        found = syntax.block(f"if ({condition})", [f"return {yes};"])
        lines = [*syntax.loop(f"{syntax.counter} j", 0, len(tests), found), f"return {no};"]
        self.definitions.append("\n".join(syntax.block(self.predicate.format(name), lines)))
        return [f"{name}(x)"]

    def effect(self, reading: InputReading) -> str:
        syntax, name = self.syntax, f"{self.name_of(reading)}_table"
        about = syntax.comment(
            f"The effect of each level of {self.names.inputs[reading.position]}."
        )
        self.definitions.append(f"{about}\n{syntax.table(name, np.array(reading.effects))}")
        return f"{name}[{syntax.index.format(self.cell(reading.position))}]"

    def when_any(self, tests: Sequence[InputTest], name: str, statement: str) -> list[str]:
        """Run a statement if any of the tests finds something."""
        if not tests:
            return []
        conditions = self.alternatives(tests, name)
        lines = [f"if ({' || '.join(conditions)})"]
        if len(lines[0]) > _LINE:
            lines = ("if (" + "\n    || ".join(conditions) + ")").split("\n")
        return [*lines, *indented([statement])]

    def refusal(self, statement: str) -> list[str]:
        """Run a statement if the row gets no prediction."""
        return self.when_any(self.refusals(), "refuses", statement)

    def flags(self) -> list[str]:
        """Add each flag that the row raises to the variable `flags`."""
        return [
            line
            for flag, tests in guards.flag_tests(self.card).items()
            for line in self.when_any(
                tests, f"flags_{flag.value}", f"flags |= {self._prefix}{flag.name};"
            )
        ]

    def formula_body(self, graph: AnyGraph, syntax: LoopSyntax | None = None) -> FunctionBody:
        """A deployed formula. `syntax` is another one for the loops of a long formula."""
        if not is_straight(graph):
            return function_body(graph, syntax or self.syntax, "formula")
        inputs, steps = self.formula(graph)
        lines = statements([*inputs, *steps], self.expressions)
        return FunctionBody([], 0, lines, result_names(graph))

    def edge(self, graph: AnyGraph, name: str) -> tuple[list[str], list[str]]:
        """The statements that find an interval's edge from `prediction`, and their results."""
        steps = assignments(graph, replace(self.expressions, input=self.prediction), name)
        return statements(steps, self.expressions), result_names(graph, name)
