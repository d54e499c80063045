"""The form that every importer produces: a flat list of steps, with the source's names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gsgp_export.parsing.dialects import ToolDialect

# The variable that stands for the part of a formula that a search supplies.
UNKNOWN = "?"


class SyntaxStep(NamedTuple):
    """A value, or a function of earlier steps."""

    # A "label" is a category in quotes; a "tuple" is one case of a Piecewise.
    # A "parameter" occurs only in the body of a function that the text defines.
    # A "lookup" has `effects` by its argument's labels or indices, and `value` for any other.
    kind: Literal["number", "variable", "label", "tuple", "call", "parameter", "lookup"]
    name: str = ""
    args: tuple[int, ...] = ()
    value: float = 0.0
    effects: Mapping[str, float] | Sequence[float] = ()


@dataclass
class ParsedFormula:
    """A formula as read, before its names are matched to columns and operators."""

    dialect: ToolDialect
    steps: list[SyntaxStep] = field(default_factory=list)
    result: int = -1
    # The left side, where the formula was written as an equation.
    target: str | None = None

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(step.name for step in self.steps if step.kind == "variable"))

    def add(self, step: SyntaxStep) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def number(self, value: float) -> int:
        return self.add(SyntaxStep("number", value=float(value)))

    def variable(self, name: str) -> int:
        return self.add(SyntaxStep("variable", name))

    def call(self, name: str, *args: int) -> int:
        return self.add(SyntaxStep("call", name, args))

    def case(self, *args: int) -> int:
        return self.add(SyntaxStep("tuple", args=args))

    def lookup(self, category: int, default: float, effects: Sequence[float]) -> int:
        return self.add(SyntaxStep("lookup", "effect", (category,), default, effects))

    def rename(self, names: dict[str, str]) -> None:
        self.steps = [
            step._replace(name=names[step.name]) if step.kind == "variable" else step
            for step in self.steps
        ]
