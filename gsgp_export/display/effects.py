"""A formula's lookups as tables that a person can read."""

from collections.abc import Iterable
from typing import NamedTuple

from gsgp_export.display.notations import Latex, PlainText
from gsgp_export.display.typesetting import Typesetter
from gsgp_export.expr.graph import Graph, Node, lookups
from gsgp_export.schema.schema import Schema

# A table of more levels is summed up, unless the whole formula is asked for.
MOST_LISTED_LEVELS = 100
# LaTeX cannot break a table across pages.
_MOST_TYPESET_LEVELS = 30
_TEXT_WIDTH = 90


class EffectTable(NamedTuple):
    """The numbers that a category's levels stand for in a formula.

    Attributes
    ----------
    column : str
        The category's name.
    levels : dict of str to float
        Each level's effect.
    default : float
        The effect of a gap or an unseen level.
    """

    column: str
    levels: dict[str, float]
    default: float

    @classmethod
    def of(cls, node: Node, schema: Schema) -> "EffectTable":
        """The table of a lookup."""
        column, (default, *effects) = schema.columns[node.args[0]], node.values
        return cls(column.name, dict(zip(column.categories, effects, strict=True)), default)


def effect_tables(graph: Graph, schema: Schema) -> dict[str, EffectTable]:
    """Each table by the text that stands for it in the formula, such as "effect(store)"."""
    text = PlainText(schema)
    return {_head(node, text): EffectTable.of(node, schema) for node in lookups(graph.nodes)}


def table_lines(nodes: list[Node], schema: Schema, text: PlainText, whole: bool) -> list[str]:
    """For each lookup a definition that the parser reads back, or a comment if it is long."""
    is_cut = [len(node.values) - 1 > MOST_LISTED_LEVELS and not whole for node in nodes]
    tables = (_lines(node, schema, text, cut) for node, cut in zip(nodes, is_cut, strict=True))
    hint = ["# `gsgp-export show --all` prints every level's effect."] * any(is_cut)
    return [*(line for table in tables for line in table), *hint]


def _lines(node: Node, schema: Schema, text: PlainText, is_cut: bool) -> list[str]:
    head, (_, levels, default) = _head(node, text), EffectTable.of(node, schema)
    if is_cut:
        low, high = (
            f"{_number(levels[label], text)} for {text.label(label)}"
            for label in (pick(levels, key=levels.__getitem__) for pick in (min, max))
        )
        other = _number(default, text)
        return [f"# {head}: {len(levels):,} levels, from {low} to {high}; any other gets {other}"]
    entries = [f"{text.label(label)}: {_number(effect, text)}" for label, effect in levels.items()]
    entries.append(f"else: {_number(default, text)}")
    if len(line := f"{head} = {{{', '.join(entries)}}}") <= _TEXT_WIDTH:
        return [line]
    return [f"{head} = {{", *_filled(entries), "}"]


def latex_table(node: Node, schema: Schema, latex: Latex) -> str:
    """A row of an `aligned` block."""
    head, (_, levels, default) = _head(node, latex), EffectTable.of(node, schema)
    if len(levels) > _MOST_TYPESET_LEVELS:
        return rf"{head} &\text{{ is a table of {len(levels):,} levels}}"
    cases = [f"{_number(effect, latex)} & {latex.label(label)}" for label, effect in levels.items()]
    rows = r" \\ ".join([*cases, rf"{_number(default, latex)} & \text{{else}}"])
    return rf"{head} &= \begin{{cases}} {rows} \end{{cases}}"


def _head(node: Node, typesetter: Typesetter) -> str:
    return typesetter.lookup(node, typesetter.input(node.args[0])).text


def _number(value: float, typesetter: Typesetter) -> str:
    return typesetter.signed(typesetter.measurement(value))


def _filled(entries: Iterable[str]) -> list[str]:
    """Indented lines, each with as many entries as fit."""
    lines: list[str] = []
    for entry in entries:
        if not lines or len(lines[-1]) + len(entry) + 2 > _TEXT_WIDTH:
            lines.append("   ")
        lines[-1] += f" {entry},"
    return lines
