"""Scoring every formula of a fit on rows that it did not see."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from gsgp_export.engine.front import FrontPoint
from gsgp_export.engine.output import Output
from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Graph
from gsgp_export.runtime.card import Policy
from gsgp_export.runtime.graph_predictor import predictions_of
from gsgp_export.runtime.measures import baseline_names
from gsgp_export.schema.dataset import Dataset
from gsgp_export.storage.record import Record
from gsgp_export.support.arrays import Bools, Floats
from gsgp_export.support.scores import Scores
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.fit import FitResult, with_front
from gsgp_export.training.groups import without_copies
from gsgp_export.training.held_out.calibration import Errors, calibrate
from gsgp_export.training.held_out.fallback import Referee
from gsgp_export.training.likelihood.deviance import exposures
from gsgp_export.training.objective import Objective

# Rows enough for the shape of an interval.
_SHAPE_ROWS = 20_000


class Comparison(NamedTuple):
    """Errors on the same held-out rows."""

    formula: Scores
    linear: Scores
    mean: Scores


class Assessment(NamedTuple):
    """A fit whose formulas all have scores and intervals, with what there is to tell."""

    fit: FitResult
    comparison: Comparison
    # The default formula's, on the held-out rows.
    predicted: Floats
    notices: list[str]


def held_out_predictions(record: Record, graph: Graph, held: Dataset) -> Floats:
    """A prediction for every row, even one that the model's policy would refuse."""
    clamps = record.policy.out_of_range == "clamp"
    policy = Policy("fill", "clamp" if clamps else "extrapolate")
    return predictions_of(graph, record.schema, held.X, policy)


def assess(
    result: FitResult, config: TrainingConfig, fitted: Dataset, held: Dataset, sound: Bools
) -> Assessment:
    """Score and calibrate each formula, and change the default if it loses to a baseline.

    Scores count every held-out row. The rows that are not `sound` are recording errors, which
    neither choose a formula nor widen its intervals.
    """
    objective, known = config.objective, {}

    def predict(point: FrontPoint) -> Floats:
        if (step := point.candidate.individual) not in known:
            known[step] = held_out_predictions(result.record, point.graph, held)
        return known[step]

    linear, mean = objective.baselines(result.record.schema, fitted, held)
    names = [f"the {name}" for name in baseline_names(held.schema)]
    referee = Referee(config, held, sound, dict(zip(names, (linear, mean), strict=True)), predict)
    result, notices = referee.checked(result)
    predicted = predict(result.front.chosen)
    if not np.isfinite(predicted).all():
        raise GSGPError(
            "The formula that was found has no finite value on some held-out rows. "
            "Try another seed or method, or clamp inputs to the training range."
        )
    finite = [point for point in result.front.points if np.isfinite(predict(point)).all()]
    result = with_front(result, config, finite, result.front.chosen)
    predictions = list(map(predict, result.front.points))
    result = with_scores(result, config, fitted, held, sound, predictions)
    comparison = Comparison(*(objective.scores(held, v) for v in (predicted, linear, mean)))
    return Assessment(result, comparison, predicted, notices)


def with_scores(
    result: FitResult,
    config: TrainingConfig,
    fitted: Dataset,
    held: Dataset,
    sound: Bools,
    predictions: Sequence[Floats],
) -> FitResult:
    """Each formula with the scores and intervals that follow from its predictions for `held`."""
    # The harder filter also takes real tails, which intervals must cover.
    usual = sound | (not config.capabilities.keeps_rare_events)
    objective, points, formulas = config.objective, result.front.points, []
    for point, formula, predicted in zip(points, result.record.formulas, predictions, strict=True):
        calibration = None
        if objective.has_intervals:
            calibration = calibrate(
                _validation_errors(point, result, objective, fitted),
                _errors(objective, held.y[usual], predicted[usual]),
                objective.has_relative_errors,
                _edge_bounds(result.output, objective, point, held),
            )
        scores = objective.scores(held, predicted)
        formulas.append(msgspec.structs.replace(formula, held_out=scores, calibration=calibration))
    return replace(result, record=msgspec.structs.replace(result.record, formulas=tuple(formulas)))


def _errors(objective: Objective, actual: Floats, predicted: Floats) -> Errors:
    if not objective.has_relative_errors:
        return Errors(predicted, actual - predicted)
    return Errors(predicted, np.log(actual) - np.log(np.maximum(predicted, np.finfo(float).tiny)))


def _validation_errors(
    point: FrontPoint, result: FitResult, objective: Objective, fitted: Dataset
) -> Errors:
    """Out of fold or, for a method that does not validate, on the rows that it fitted."""
    out_of_fold, response = point.candidate.out_of_fold, result.problem.response
    if out_of_fold and response:
        rows = without_copies(fitted).data.take(out_of_fold.folds.rows)
        means = response.likelihood.means(out_of_fold.predictions)
        return _errors(objective, rows.y, means * exposures(rows))
    if out_of_fold:
        sums, errors = out_of_fold.predictions, out_of_fold.residuals(result.problem)
        with np.errstate(over="ignore"):
            return Errors(np.exp(sums) if objective.has_relative_errors else sums, errors)
    rows = fitted.take_evenly(_SHAPE_ROWS)
    return _errors(objective, rows.y, held_out_predictions(result.record, point.graph, rows))


def _edge_bounds(output: Output, objective: Objective, point: FrontPoint, held: Dataset) -> Output:
    """An implied floor cuts no edge if held-out rows break it, or if the formula may."""
    if output.low is None:
        return replace(output, low=objective.least)
    is_doubtful = output.floor_is_implied and (point.candidate.exact or held.y.min() < 0)
    return replace(output, low=None) if is_doubtful else output
