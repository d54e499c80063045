"""The report's sections on the formula itself and on how it was found."""

from collections.abc import Sequence

from gsgp_export.display.constants import HEADER, constant_cells, fit_sentences, form_text
from gsgp_export.display.effects import MOST_LISTED_LEVELS, EffectTable
from gsgp_export.display.equations import equations
from gsgp_export.display.formula import RANGES_CAVEAT, formula_text
from gsgp_export.display.front import curve_comment
from gsgp_export.display.notations import MathML
from gsgp_export.display.numbers import table_number
from gsgp_export.display.typesetting import Piece
from gsgp_export.expr.size import size_text
from gsgp_export.model import Model
from gsgp_export.report import charts
from gsgp_export.report.markup import Html, figure, note, section, table, tag
from gsgp_export.runtime.measures import from_validation, headline_scores
from gsgp_export.schema.schema import Schema
from gsgp_export.support.scores import CurvePoint


def formula_section(model: Model) -> Html:
    mathml = MathML(model.schema)
    shown = equations(model.readable, model.schema, mathml, whole=False)
    whole = formula_text(model.readable, model.schema, whole=True)
    caveat = RANGES_CAVEAT * (model.readable != model.simplified)
    meanings = (f"Here {meaning}." for meaning in shown.glossary)
    return section(
        "Formula",
        *(_equation(mathml, left, right) for left, right in shown.lines),
        note(curve_comment(model.record), shown.omitted, shown.hidden_guards, caveat, *meanings),
        *(_effects(name, effects) for name, effects in model.effects.items()),
        *_constants(model),
        tag("details", tag("summary", "The whole formula as text"), tag("pre", whole)),
    )


def _effects(name: str, effects: EffectTable) -> Html:
    """The levels from the highest effect to the lowest; of many, those at the two ends."""
    ranked = sorted(effects.levels.items(), key=lambda level: -level[1])
    rows, half = [(label, table_number(value)) for label, value in ranked], MOST_LISTED_LEVELS // 2
    if (rest := len(rows) - 2 * half) > 0:
        rows[half:-half] = [(f"({rest:,} more, in the whole formula below)", "")]
    rows.append(("(a gap or an unseen level)", table_number(effects.default)))
    summary = tag("summary", f"The table {name}, of {len(ranked):,} levels")
    return tag("details", summary, table((effects.column, name), rows))


def _constants(model: Model) -> list[Html]:
    if not (estimates := model.estimates):
        return []
    rows = [(name, *constant_cells(constant)) for name, constant in estimates.constants.items()]
    listed = [tag("pre", form_text(estimates, model.schema)), table(HEADER, rows)] if rows else []
    return [*listed, note(*fit_sentences(estimates))]


def training_section(model: Model) -> Html:
    training = model.record.training
    if training is None:
        return section("Training", note("This formula was imported, so it has no training record."))
    figures = []
    if any(error is not None for point in training.curve for error in point[1:]):
        of_log = " (errors of the logarithm)" * model.record.has_log_target
        figures.append(
            figure(f"Learning curve{of_log}", _curve_chart(model.schema, training.curve))
        )
    rows = model.formulas
    if scored := [row for row in rows if row.validation_error is not None]:
        sizes, errors = [r.nodes for r in scored], [r.validation_error or 0.0 for r in scored]
        chosen = next((k for k, row in enumerate(scored) if row.default), None)
        chart = charts.size_against_error(sizes, errors, chosen, rows.validation_title)
        figures.append(figure("Size against error", chart))
    cells = (
        (
            f"{row.number}{' (this one)' * row.default}",
            size_text(row.nodes),
            table_number(row.validation_error),
            table_number(row.held_out_error),
            row.label,
        )
        for row in rows
    )
    return section(
        "Training",
        tag("div", *figures, class_="pair"),
        tag(
            "details",
            tag("summary", "The formulas in this model, for --formula N"),
            table(("Formula", "Nodes", rows.validation_title, rows.held_out_title, ""), cells),
        ),
    )


def _curve_chart(schema: Schema, curve: Sequence[CurvePoint]) -> str:
    points = [
        CurvePoint(step, *(root and from_validation(schema, root) for root in roots))
        for step, *roots in curve
    ]
    return charts.learning_curve(points, next(iter(headline_scores(schema).values())))


def _equation(mathml: MathML, left: Piece, right: Piece) -> Html:
    """Browsers do not break a formula across lines, so each part of it is one of its own."""
    terms = mathml.signed_terms(right.terms) if right.terms else [mathml.signed(right)]
    parts = (tag("div", *map(_math, mathml.breakable_parts(term)), class_="term") for term in terms)
    sides = _math(f"{left.text}<mo>=</mo>"), tag("div", *parts, class_="terms")
    return tag("div", *sides, class_="equation")


def _math(markup: str) -> Html:
    # The empty rows keep a sign at either end a binary operator, with its spacing.
    return tag("math", Html(f"<mrow></mrow>{markup}<mrow></mrow>"), displaystyle="true")
