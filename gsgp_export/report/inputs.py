"""The report's sections on the inputs: importance, effect, valid ranges and limits."""

import numpy as np

from gsgp_export.model import Model
from gsgp_export.report import charts
from gsgp_export.report.effects import effect, importances
from gsgp_export.report.markup import Html, figure, join, note, number, section, table, tag
from gsgp_export.report.pairs import pair_picture, strongest_pair
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.dates import moment_of
from gsgp_export.schema.schema import Column
from gsgp_export.support.arrays import Floats
from gsgp_export.support.messages import listing

_MAX_CURVES = 24
_ON_GAP = {
    "fill": "A gap takes the median, and a missing or unseen category the mean over categories.",
    "nan": "A gap, or a missing or unseen category, gives NaN.",
}
_OUT_OF_RANGE = {
    "extrapolate": "Outside these ranges the formula extrapolates, and its errors are unknown.",
    "clamp": "A value outside its range is moved to the nearer end.",
    "nan": "A value outside its range gives NaN.",
}


def input_sections(model: Model, data: Dataset) -> Html:
    ranked = importances(model, data)
    effects = _effects(model, data, ranked), _pair(model, data, ranked)
    return join([*effects, _ranges(model, data, ranked), _limits(model)])


def _effects(model: Model, data: Dataset, ranked: dict[int, float]) -> Html:
    if not ranked:
        return section("Effects", note("The formula is a constant, so no input has an effect."))
    columns = model.schema.columns
    curves = {position: effect(model, data, position) for position in list(ranked)[:_MAX_CURVES]}
    heights = np.concatenate([curve.predictions for curve in curves.values()])
    heights = heights[np.isfinite(heights)]
    span = (heights.min(), heights.max()) if len(heights) else (0.0, 1.0)
    figures = (
        figure(columns[position].name, charts.effect_curve(columns[position], curve, span))
        for position, curve in curves.items()
    )
    partial = f"These are the {len(curves)} most important inputs of {len(ranked):,} in use."
    return section(
        "Effects",
        note(
            "The mean prediction as one input varies and the others keep their values.",
            partial if len(curves) < len(ranked) else "",
        ),
        tag("div", *figures, class_="grid"),
    )


def _pair(model: Model, data: Dataset, ranked: dict[int, float]) -> Html:
    varied = [k for k in ranked if ranked[k] > 0]
    if len(varied) < 2:
        return Html()
    pair = strongest_pair(model, data, varied)
    names = " and ".join(model.schema.columns[k].name for k in pair.inputs)
    told = "No inputs act together: their effects add. These are the two most important."
    if pair.interaction:
        told = (
            "Of the most important inputs, these act together most. Their interaction makes "
            f"about {100 * pair.interaction:.2g}% of the predictions' variance."
        )
    chart = charts.points_and_curves(pair_picture(model, data, pair))
    return section("Strongest pair", note(told), figure(names, chart))


def _ranges(model: Model, data: Dataset, ranked: dict[int, float]) -> Html:
    columns, policy = model.schema.columns, model.card.policy
    largest = max(ranked.values(), default=0.0)
    rows = (
        (
            columns[position].name,
            str(position + 1),
            _bar(ranked[position], largest) if position in ranked else "not used",
            _valid(columns[position]),
            _value(columns[position], columns[position].fill),
            _outside(columns[position], data.X[:, position]),
        )
        for position in [*ranked, *(k for k in range(len(columns)) if k not in ranked)]
    )
    measured = any(column.low is not None or column.categories for column in columns)
    rules = (_OUT_OF_RANGE[policy.out_of_range], _ON_GAP[policy.on_gap])
    return section(
        "Inputs",
        table(("Input", "Position", "Importance", "Valid range", "Median", "Rows outside"), rows),
        note(
            "Importance is the RMS change in the prediction when the input is shuffled.",
            *(rules if measured else ["Imported without data, it has no ranges; a gap gives NaN."]),
        ),
    )


def _limits(model: Model) -> Html:
    limits, names = model.card.limits, model.schema.names
    bounds = {"below": limits.low, "above": limits.high}
    promises = [
        f"It is never {side} {edge!r}." for side, edge in bounds.items() if edge is not None
    ]
    promises += [f"It never falls as {names[k]} rises." for k in limits.increasing]
    promises += [f"It never rises as {names[k]} rises." for k in limits.decreasing]
    if not promises:
        return Html()
    items = tag("ul", *(tag("li", promise) for promise in promises))
    return section("Limits", note("The prediction keeps these by construction."), items)


def _bar(value: float, largest: float) -> Html:
    share = value / largest if 0 < largest < np.inf else 0
    return join([tag("span", class_="bar", style=f"width:{6 * share:.2f}em"), number(value)])


def _valid(column: Column) -> str:
    if column.kind == "category":
        return listing(column.categories, 12, str)
    if column.low is None:
        return "unknown"
    return f"{_value(column, column.low)} to {_value(column, column.high)}"


def _value(column: Column, value: float | None) -> str:
    if value is None:
        return number(value)
    if column.kind == "date":
        return moment_of(value).isoformat(" ", "minutes").removesuffix(" 00:00")
    return f"{value:.10g}" + " h" * (column.kind == "time")


def _outside(column: Column, cells: Floats) -> str:
    if column.low is None or column.upper_limit is None:
        return number(None)
    return f"{np.count_nonzero((cells < column.low) | (cells > column.upper_limit)):,}"
