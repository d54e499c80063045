"""The report's section on errors and intervals."""

from contextlib import suppress

import numpy as np

from gsgp_export.display.comparison import meaning_comment
from gsgp_export.display.front import scoring_name
from gsgp_export.errors import GSGPError
from gsgp_export.model import Model
from gsgp_export.report import charts
from gsgp_export.report.likelihoods import calibration, comparison_table
from gsgp_export.report.markup import Html, figure, note, number, section, table, tag
from gsgp_export.runtime.intervals import Band, coverage_by_band
from gsgp_export.schema.dataset import Dataset
from gsgp_export.support.arrays import Floats, Ints
from gsgp_export.support.messages import counted
from gsgp_export.support.scores import Scores, score

_LEVELS = (0.8, 0.9, 0.95)
_DRAWN_LEVEL = 0.9
_REACH = "Around the prediction, on average"
# More points make the page large and show no more. The worst rows are always among them.
_MAX_POINTS = 2_000
_WORST_POINTS = 100


def accuracy_section(model: Model, data: Dataset, predicted: Floats) -> Html:
    actual, label = data.y, model.schema.probability_of
    compared = comparison_table(model, data, predicted) if model.schema.loss != "squared" else ""
    if label is not None:
        caveats = note(meaning_comment(model.schema), *_caveats(model))
        return section("Errors", compared, caveats, calibration(label, actual, predicted))
    title = f"{scoring_name(model.record)}, in training"
    scores = {title: model.card.held_out, "This data": score(actual, predicted)}
    header = ("", "Rows", "RMSE", "MAE", "R\u00b2", "95th-percentile error", "Largest error")
    drawn = _drawn_rows(np.abs(actual - predicted))
    points = actual[drawn], predicted[drawn]
    levels = _supported_levels(model)
    edges = model.interval(points[1], _DRAWN_LEVEL) if _DRAWN_LEVEL in levels else ()
    band = f", and the {_DRAWN_LEVEL:.0%} interval" if edges else ""
    bands = []
    if edges:
        bands = coverage_by_band(actual, predicted, *model.interval(predicted, _DRAWN_LEVEL))
    sampled = f"The charts show {len(drawn):,} of the rows, the {_WORST_POINTS} worst among them."
    return section(
        "Errors",
        compared,
        table(header, ([label, *_cells(found)] for label, found in scores.items() if found)),
        note(*_caveats(model), sampled if len(drawn) < len(actual) else ""),
        tag(
            "div",
            figure("Predicted against actual", charts.predicted_against_actual(*points)),
            figure(f"Residuals{band}", charts.residuals(*points, edges)),
            class_="pair",
        ),
        _intervals(model, levels, actual, predicted) if levels else "",
        _bands(bands) if len(bands) > 1 else "",
    )


def _cells(scores: Scores) -> list[str]:
    measures = scores.rmse, scores.mae, scores.r2, scores.p95_error, scores.max_error
    return [f"{scores.rows:,}", *map(number, measures)]


def _caveats(model: Model) -> list[str]:
    training, held_out = model.record.training, model.card.held_out
    if training is None:
        return []
    caveats = ["If the model was trained on this data, its errors here are optimistic."]
    if held_out and training.cross_validated:
        caveats.append(
            "The errors in training come from rows left out in turn, with the constants fitted "
            "anew each time."
        )
    elif held_out and training.leave_one_out:
        caveats.append(
            "For the leave-one-out errors the formula was chosen and fitted anew without each row. "
            "On so few rows they are rough, and other formulas may fit as well."
        )
    if held_out and training.refitted:
        caveats.append(
            f"The held-out errors were measured before this formula saw those "
            f"{counted(held_out.rows, 'row')}; its constants were then tuned on all rows."
        )
    return caveats


def _drawn_rows(errors: Floats) -> Ints:
    by_error = np.argsort(errors)
    if len(errors) <= _MAX_POINTS:
        return by_error
    spaced = np.linspace(0, len(errors) - _WORST_POINTS - 1, _MAX_POINTS - _WORST_POINTS)
    return np.concatenate([by_error[spaced.astype(int)], by_error[-_WORST_POINTS:]])


def _supported_levels(model: Model) -> list[float]:
    levels = []
    for level in _LEVELS:
        with suppress(GSGPError):
            model.card.required_calibration().half_width(level)
            levels.append(level)
    return levels


def _intervals(model: Model, levels: list[float], actual: Floats, predicted: Floats) -> Html:
    rows = []
    for level in levels:
        lower, upper = model.interval(predicted, level)
        inside = np.mean((lower <= actual) & (actual <= upper))
        reach = _reach((predicted - lower).mean(), (upper - predicted).mean())
        rows.append((f"{level:.0%}", reach, f"{inside:.1%}"))
    return table(("Prediction interval", _REACH, "Covers of this data"), rows)


def _bands(bands: list[Band]) -> Html:
    rows = (
        (
            f"{number(band.low)} to {number(band.high)}",
            f"{band.rows:,}",
            _reach(band.below, band.above),
            f"{band.covered:.1%}",
        )
        for band in bands
    )
    return table(("Predictions", "Rows", _REACH, f"The {_DRAWN_LEVEL:.0%} interval covers"), rows)


def _reach(below: float, above: float) -> str:
    return f"\u2212{number(below)} to +{number(above)}"
