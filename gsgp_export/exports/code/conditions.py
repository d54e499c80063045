"""The rule for gaps and ranges as plain conditions on named inputs, in any language."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gsgp_export.exports.code.names import Names
from gsgp_export.exports.code.straight import Assignment, assignments
from gsgp_export.exports.code.syntax import ExpressionSyntax
from gsgp_export.expr.graph import AnyGraph, effect_name
from gsgp_export.runtime import guards
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.guards import InputReading, InputTest

# More tests of one kind are shorter, and no harder to read, as a table.
_MOST_LISTED = 8


class Conditions(ABC):
    """Spells tests on a row. The defaults suit the C family, where the row is the array `x`.

    Parameters
    ----------
    card : Card
        The schema and the policy.
    expressions : ExpressionSyntax
        The language's spelling of values.
    tests : mapping of str to str
        For each kind of `InputTest`, a template with the fields `value`, `low` and `high`.
    prefix : str, optional
        Starts the names of constants.
    """

    choice = "{} ? {} : {}"
    # A choice as the last value of another.
    nested_choice = "({})"
    # Whether a category comes as text, and so is never infinite.
    has_text_categories = False

    def __init__(
        self, card: Card, expressions: ExpressionSyntax, tests: Mapping[str, str], prefix: str = ""
    ) -> None:
        self.card, self.expressions, self.tests = card, expressions, tests
        self.columns, self.names = card.schema.columns, Names(card.schema, prefix)

    def cell(self, position: int) -> str:
        """An input as it was given."""
        return f"x[{self.names.inputs[position]}]"

    def number(self, position: int) -> str:
        """An input as a number, which for a category is its index."""
        return self.cell(position)

    def prediction(self, target: int) -> str:
        """The prediction for one of the targets."""
        return f"prediction[{target}]" if self.card.others else "prediction"

    def is_level(self, position: int, level: int) -> str:
        """Whether a category has this level."""
        return f"{self.cell(position)} == {self.names.levels[position][level]}"

    @abstractmethod
    def effect(self, reading: InputReading) -> str:
        """The reading's effect for a category's level, where that is a known one."""

    def refusals(self) -> list[InputTest]:
        """The tests that rule out a prediction."""
        return [
            test
            for test in guards.refusals(self.card)
            if not (test.kind == "infinite" and self._is_text(test.position))
        ]

    def passes(self, test: InputTest) -> str:
        """The condition under which a test finds what it looks for."""
        target = test.position - len(self.columns)
        value = self.cell(test.position) if target < 0 else self.prediction(target)
        spell = str if test.kind == "unseen" else self.expressions.literal
        template = self.tests[test.kind]
        ends = {end: spell(getattr(test, end)) for end in ("low", "high") if f"{{{end}" in template}
        return template.format(value=value, **ends)

    def tabled(self, tests: Sequence[InputTest], name: str) -> list[str]:
        """Conditions for many tests of one kind. A language with tables makes them one."""
        return list(map(self.passes, tests))

    def alternatives(self, tests: Sequence[InputTest], name: str) -> list[str]:
        """Conditions of which one holds if any test finds something. `name` is for tables."""
        kinds = defaultdict(list)
        for test in tests:
            kinds[test.kind].append(test)
        found: list[str] = []
        for kind, alike in kinds.items():
            is_tabled = len(alike) > _MOST_LISTED and kind != "implausible"
            found += self.tabled(alike, f"{name}_{kind}") if is_tabled else map(self.passes, alike)
        return found

    def formula(self, graph: AnyGraph) -> tuple[list[Assignment], list[Assignment]]:
        """A deployed formula: the values that it reads from the row, and its own steps."""
        bare, readings = guards.split_readings(graph, self.card)
        inputs = [Assignment(self.name_of(reading), [self.read(reading)]) for reading in readings]
        syntax = replace(self.expressions, input=lambda position: inputs[position].name)
        return inputs, assignments(bare, syntax)

    def read(self, reading: InputReading) -> str:
        """The code for a value that the formula takes from the row."""
        kind, position, level, fill, *_ = reading
        literal = self.expressions.literal
        unknown = self.passes(guards.unknown_test(self.columns[position], position))
        if kind == "missing":
            return self.choice.format(unknown, literal(1), literal(0))
        if kind == "level":
            value = self.choice.format(self.is_level(position, level), literal(1), literal(0))
            value = value if fill is None else self.nested_choice.format(value)
        else:
            value = self.effect(reading) if kind == "effect" else self.number(position)
        return value if fill is None else self.choice.format(unknown, literal(fill), value)

    def _is_text(self, position: int) -> bool:
        return self.has_text_categories and self.columns[position].kind == "category"

    def name_of(self, reading: InputReading) -> str:
        """What the code calls a value that the formula takes from the row."""
        kind, position, level, *_ = reading
        stem = self.names.variables[position]
        if kind == "effect":
            return f"{stem}_{effect_name(reading.number)}"
        if kind == "level":
            return f"{stem}_is_{self.names.level_stems[position][level]}"
        return stem if kind == "filled" else f"{stem}_{kind}"
