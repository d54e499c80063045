"""What a language's writer is asked to write, and the header that every export carries."""

import json
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Generic, NamedTuple

import msgspec

from gsgp_export.display.equations import SHORT_SIZE
from gsgp_export.display.formula import formula_text
from gsgp_export.exports.check.compare import SelfTestRows
from gsgp_export.exports.code.names import stems
from gsgp_export.exports.language import ExportOptions
from gsgp_export.exports.stamp import FormulaNumbers, Stamp, comment_safe_json
from gsgp_export.exports.trial import OptionsT, exported_names
from gsgp_export.expr.graph import AnyGraph, split_graph
from gsgp_export.expr.size import written_size
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.measures import error_name
from gsgp_export.runtime.outputs import NamedOutput, column_names, deploy
from gsgp_export.schema.schema import Column, Schema
from gsgp_export.schema.text import GAP_WORDS
from gsgp_export.support.files import GENERATED_MARK

_UNITS = {"number": "", "date": "days since 1970-01-01 UTC, ", "time": "hours since midnight, "}
_ON_GAP = {
    "fill": "A gap takes the fill value, and an unknown category the mean over categories.",
    "nan": "A gap, or a missing or unseen category, gives {}.",
}
_OUT_OF_RANGE = {
    "extrapolate": "Outside an input's range the formula extrapolates.",
    "clamp": "An input outside its range is clamped to it.",
    "nan": "An input outside its range gives {}.",
}
_LINE = 92


class ExportFiles(NamedTuple):
    """What a writer returns: each file's bytes by name, and sentences for the user."""

    contents: dict[str, bytes]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExportJob(Generic[OptionsT]):
    """One export to write.

    Attributes
    ----------
    name : str
        The main file's name.
    graph : Graph or VectorGraph
        The bare formula. Writers compute `outputs`, which add the guards to it.
    card : Card
        The schema, policy and the rest that the export carries.
    language, options, formula
        The language's name, its options and the formula's number, for the stamp.
    self_test_rows : callable
        Gives rows with their right answers, for an export that tests itself.
    """

    name: str
    graph: AnyGraph
    card: Card
    language: str
    options: OptionsT
    formula: FormulaNumbers
    self_test_rows: Callable[[], SelfTestRows]

    @cached_property
    def outputs(self) -> dict[str, NamedOutput]:
        """What the export computes, by name, with the prediction first."""
        return deploy(self.graph, self.card, exported_names(self.options), self.options.interval)

    def column_names(self, name: str) -> list[str]:
        """What a table calls the columns of an output, as names that need no quotes."""
        return column_names(name, stems(self.card.target_names))

    def formula_lines(self) -> list[str]:
        """Each short formula as `show` prints it, and for a long one a sentence on its size."""
        lines, formulas = [], split_graph(self.graph)
        for formula, card in zip(formulas, self.card.targets, strict=True):
            subject = "The formula" + f" for {json.dumps(card.schema.target)}" * bool(
                self.card.others
            )
            if written_size(formula) > SHORT_SIZE:
                lines.append(
                    f"{subject} is too long to print here. `gsgp-export show --all` prints it."
                )
            else:
                lines.append(f"{subject}, with its constants rounded:")
                lines += [f"  {line}" for line in formula_text(formula, card.schema).split("\n")]
        return lines

    def policy_lines(self, gap: str | None = None) -> list[str]:
        """Sentences on the rule for gaps and ranges. `gap` is what marks one in the language."""
        schema, policy, no_value = self.card.schema, self.card.policy, self.options.no_value
        return [
            f"Gaps are marked by {' or '.join([gap or no_value, *map(repr, schema.missing)])}.",
            _ON_GAP[policy.on_gap].format(no_value),
            _OUT_OF_RANGE[policy.out_of_range].format(no_value),
        ]

    def header(self, gap: str | None = None) -> list[str]:
        """Lines of ASCII that are safe inside a comment, ending with the stamp."""
        card, schema = self.card, self.card.schema
        targets = ", ".join(self.meanings())
        lines = [
            f"{GENERATED_MARK}. Do not edit; export the model again.",
            "",
            f"Predicts {targets} in {self.options.dtype}.",
            *(f"Held-out error: {error}." for error in self.errors()),
            f"Model checksum: {card.checksum}",
            "",
            *(part for line in self.formula_lines() for part in _comment_safe(line)),
            "",
            "Inputs, in order:",
            *(
                f"  {k} {comment_safe_json(c.name)}{' (unused)' * (k in card.unused)}: "
                + _meaning(c, self.options)
                for k, c in enumerate(schema.columns)
            ),
            "",
            "A percentage is the number as written (12% is 12); true and false are 1 and 0.",
            *self.policy_lines(gap),
        ]
        if self.options.interval is not None:
            lines.append(f"The interval's level is {self.options.interval}.")
        return [*lines, "", self.stamp().line()]

    def meanings(self, quoted: Callable[[str], str] = comment_safe_json) -> list[str]:
        """What is predicted of each target, in words."""
        return [_predicted(card.schema, quoted) for card in self.card.targets]

    def stamp(self) -> Stamp:
        """What `verify` needs to repeat the check."""
        card, options = self.card, msgspec.to_builtins(self.options)
        return Stamp(card.checksum, self.formula, card.policy, options, self.language, True)

    def errors(self) -> list[str]:
        """The held-out error in a few words, after the target's name if there are several."""
        return [
            f"{comment_safe_json(card.schema.target)}, " * bool(self.card.others) + _error(card)
            for card in self.card.targets
        ]


def _error(card: Card) -> str:
    scores = card.held_out
    if scores is None:
        return "not measured"
    largest = f", largest {scores.max_error:.4g}" * (card.schema.loss == "squared")
    return f"{error_name(card.schema)} {scores.error:.4g}{largest}, on {scores.rows} rows"


def _predicted(schema: Schema, quoted: Callable[[str], str]) -> str:
    target = quoted(schema.target)
    if schema.probability_of is not None:
        return f"the probability that {target} is {quoted(schema.probability_of)}"
    if schema.exposure is not None:
        return f"{target} for the exposure {quoted(schema.names[schema.exposure])}"
    return target


def _comment_safe(line: str) -> list[str]:
    """A line in ASCII, wrapped, with nothing that ends a comment or is a trigraph."""
    text = line.encode("ascii", "backslashreplace").decode()
    text = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0>\\", text)
    # A column's name must not pass for a stamp, wherever the line breaks.
    text = text.replace("gsgp_export.stamp", "gsgp_export\\.stamp")
    return textwrap.wrap(
        text, _LINE, subsequent_indent=" " * 6, break_long_words=False, break_on_hyphens=False
    )


def _meaning(column: Column, options: ExportOptions) -> str:
    if column.kind == "category":
        levels = list(map(comment_safe_json, column.categories))
        if not options.has_text_categories:
            levels = [f"{k} = {level}" for k, level in enumerate(levels)]
        return f"category, {', '.join(levels)}"
    known = "range unknown" if column.low is None else f"{column.low!r} to {column.high!r}"
    fill = "no fill value" if column.fill is None else f"fill {column.fill!r}"
    is_converted = options.has_calendar_inputs and column.kind != "number"
    return f"{f'a {column.kind}; in ' * is_converted}{_UNITS[column.kind]}{known}, {fill}"


def gap_words(schema: Schema) -> list[str]:
    """The folded texts that stand for a gap in a column of numbers."""
    return sorted({*GAP_WORDS, "na", *schema.missing_words})


def column_range(column: Column) -> tuple[float, float]:
    """The lowest and highest values that raise no flag."""
    if column.kind == "category":
        return 0.0, len(column.categories) - 1.0
    low, high = column.low, column.upper_limit
    return (-inf, inf) if low is None or high is None else (low, high)
