"""From a formula's steps to a graph."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence

from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Builder, Graph
from gsgp_export.expr.layout import constant_value
from gsgp_export.parsing.syntax import ParsedFormula, SyntaxStep
from gsgp_export.schema.columns import match_names
from gsgp_export.schema.schema import Column
from gsgp_export.support.messages import listing, option, quote

# A higher power overflows for nearly every base, so it is taken for a mistake.
MAX_EXPONENT = 1_000

_EQUALITIES = ("==", "!=", "Eq", "Ne")


def build_graph(
    syntax: ParsedFormula, columns: Sequence[Column], positions: Mapping[str, int]
) -> Graph:
    """The graph whose inputs are `columns`. `positions` gives each variable's column."""
    return _Assembler(syntax, columns, positions).run()


class _Assembler:
    def __init__(
        self, syntax: ParsedFormula, columns: Sequence[Column], positions: Mapping[str, int]
    ) -> None:
        self._syntax = syntax
        self._columns = columns
        self._positions = positions
        self._b = Builder(len(columns))
        self._nodes: dict[int, int] = {}
        self._constants: dict[int, float] = {}
        # By the identity of the effects, since a long table may have thousands of uses.
        self._lookups: dict[tuple[int, int], int] = {}

    def run(self) -> Graph:
        for position, step in enumerate(self._syntax.steps):
            if step.kind == "variable":
                self._nodes[position] = self._positions[step.name]
            elif step.kind == "lookup":
                self._nodes[position] = self._lookup(step)
            elif step.kind in ("number", "call"):
                known = len(self._b.nodes)
                self._nodes[position] = self._node(step)
                self._note_constants(known)
                self._check_constant(step, self._nodes[position])
        return self._b.graph(self._operand(self._syntax.result))

    def _node(self, step: SyntaxStep) -> int:
        if step.kind == "number":
            return self._b.const(step.value)
        functions = self._syntax.dialect.functions
        if step.name not in functions and re.fullmatch("effect[0-9]*", step.name):
            raise GSGPError(
                f"The formula uses {step.name}() without its table, a line such as "
                f"{step.name}(wood) = {{'oak': 1.5, else: 0}}. `gsgp-export show --all` prints it."
            )
        if step.name not in functions:
            known = sorted(name for name in functions if name.isidentifier())
            close = difflib.get_close_matches(step.name[:50].lower(), known, 1, 0.9)
            raise GSGPError(
                f"The function {quote(step.name)} is not supported. "
                + (f"Did you mean {close[0]}?" if close else f"These are: {', '.join(known)}.")
                + " A line such as 'bell(u) = exp(-u**2)' defines one of your own."
            )
        build, arities = functions[step.name]
        args = self._arguments(step)
        if len(args) not in arities:
            wanted = " or ".join(map(str, arities[:2])) + " or more" * (len(arities) > 2)
            raise GSGPError(
                f"{step.name} takes {wanted} arguments, but was given {len(args)}. "
                "Check the commas and brackets."
            )
        table = self._as_lookup(args) if step.name == "Piecewise" else None
        return build(self._b, *args) if table is None else table

    def _lookup(self, step: SyntaxStep) -> int:
        kind, name, *_ = self._syntax.steps[step.args[0]]
        if kind != "variable":
            raise GSGPError("A table of effects is applied to something other than a column.")
        position = self._positions[name]
        if (key := (position, id(step.effects))) not in self._lookups:
            effects = self._effects(self._columns[position], step)
            self._lookups[key] = self._b.lookup(position, step.value, effects)
        return self._lookups[key]

    def _effects(self, column: Column, step: SyntaxStep) -> Sequence[float]:
        """One for each of the column's levels. None of the table's may be lost."""
        remedy = f"Give {option('data')}, with a table that holds all its levels as text."
        if column.kind != "category":
            raise GSGPError(
                f"{quote(column.name)} has a table of effects, so it needs categories. {remedy}"
            )
        if not isinstance(step.effects, Mapping):
            if len(step.effects) != len(column.categories):
                raise GSGPError(
                    f"The table of effects has {len(step.effects):,} levels, and "
                    f"{quote(column.name)} has {len(column.categories):,}. {remedy}"
                )
            return step.effects
        found = match_names(column.categories, list(step.effects))
        if absent := [label for label in step.effects if label not in found]:
            raise GSGPError(
                f"The table of effects lists {listing(absent)}, which {quote(column.name)} lacks. "
                + remedy
            )
        effects = {level: step.effects[label] for label, level in found.items()}
        return [effects.get(level, step.value) for level in range(len(column.categories))]

    def _as_lookup(self, cases: list[int]) -> int | None:
        """A Piecewise with a number for each level in turn, as `show` writes a table for sympy."""
        nodes, values, (*tests, last) = self._b.nodes, cases[::2], cases[1::2]
        if not (tests and self._constants.get(last) and set(values) <= self._constants.keys()):
            return None
        category = min(nodes[tests[0]].args, default=len(self._columns))
        if category >= len(self._columns) or len(self._columns[category].categories) != len(tests):
            return None
        for level, (op, args, _) in enumerate(map(nodes.__getitem__, tests)):
            if op != "equal" or min(args) != category or self._constants.get(max(args)) != level:
                return None
        *effects, default = map(self._constants.__getitem__, values)
        return self._b.lookup(category, default, effects)

    def _arguments(self, step: SyntaxStep) -> list[int]:
        parts = [self._syntax.steps[arg] for arg in step.args]
        kinds = sorted(part.kind for part in parts)
        if step.name in _EQUALITIES and kinds == ["label", "variable"]:
            label, variable = sorted(parts)
            return self._level(self._positions[variable.name], label.name)
        if step.name in _EQUALITIES and kinds == ["number", "variable"]:
            # A category may be given by its index, as sympy's form of a model does.
            return [self._nodes[arg] for arg in step.args]
        if step.name != "Piecewise":
            return [self._operand(arg) for arg in step.args]
        if any(part.kind != "tuple" or len(part.args) != 2 for part in parts):
            raise GSGPError("Piecewise takes pairs, as in Piecewise((x, x > 0), (0, True)).")
        return [self._operand(arg) for part in parts for arg in part.args]

    def _level(self, position: int, label: str) -> list[int]:
        column = self._columns[position]
        if column.kind != "category":
            raise GSGPError(
                f"{quote(column.name)} is compared with the text {quote(label)}, so its categories "
                f"are needed. Give {option('data')}, with a table that holds that column as text."
            )
        if not (found := match_names(column.categories, [label])):
            raise GSGPError(
                f"{quote(column.name)} has no category {quote(label)}. "
                f"Use one of {listing(column.categories)}."
            )
        return [position, self._b.const(found[label])]

    def _operand(self, position: int) -> int:
        kind, name, *_ = self._syntax.steps[position]
        if kind == "tuple":
            raise GSGPError("A comma stands outside any function. Write decimals with a point.")
        if kind == "label":
            raise GSGPError(
                f"The text {quote(name)} is not compared with a column, as in kind == 'a'. "
                "To name a column, put it in `backticks`."
            )
        node = self._nodes[position]
        if kind == "variable" and (column := self._columns[node]).kind == "category":
            raise GSGPError(
                f"{quote(column.name)} holds categories, and the formula uses it as a number. "
                f"Compare it with one of them, as in ({name} == {quote(column.categories[0])})."
            )
        return node

    def _note_constants(self, start: int) -> None:
        for position, node in enumerate(self._b.nodes[start:], start):
            if (value := constant_value(node, self._constants)) is not None:
                self._constants[position] = value
            if node.op == "pow" and abs(self._constants.get(node.args[1], 0)) > MAX_EXPONENT:
                raise GSGPError(
                    f"The formula has the exponent {self._constants[node.args[1]]:g}, and the "
                    f"limit is {MAX_EXPONENT:,} either way. Write a**b as exp(b*log(a))."
                )

    def _check_constant(self, step: SyntaxStep, node: int) -> None:
        value = self._constants.get(node, 0.0)
        if not math.isfinite(value) and step.name != "nan":
            part = f"a constant under {quote(step.name)}" if step.name else "a constant"
            raise GSGPError(
                f"The formula has {part} that comes out as {value}. "
                "Look for a division by 0, an overflow, or a root or logarithm below 0."
            )
