"""One fit: from rows, through the engine and reconstruction, to a model."""

import hashlib
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from gsgp_export.arrays import Ints
from gsgp_export.data.dataset import Dataset
from gsgp_export.data.schema import Schema
from gsgp_export.engine.auto.outliers import distrusted_rows
from gsgp_export.engine.methods import METHODS
from gsgp_export.engine.problem import (
    Control,
    CurvePoint,
    Outcome,
    Problem,
    feature_values,
    features_of,
)
from gsgp_export.engine.threads import one_blas_thread
from gsgp_export.model import Model
from gsgp_export.record import Formula, Record, Training
from gsgp_export.scores import rmse
from gsgp_export.symbolic.reconstruct import reconstruct
from gsgp_export.training.output import Output
from gsgp_export.training.recipe import Recipe
from gsgp_export.training.units import without_copies

_CURVE_ROWS = 5000


@dataclass(frozen=True)
class Fit:
    record: Record
    outcome: Outcome
    # The places in the user's table of the rows that were left out as wild.
    distrusted: Ints


def fit(
    data: Dataset,
    recipe: Recipe,
    control: Control,
    logged: Dataset | None = None,
    checkpoint: str | None = None,
) -> Fit:
    """`logged` rows only have their error recorded in the learning curve."""
    limits, digest = recipe.limits(data.schema), rows_digest(data)
    output, settings = Output(recipe.log_target, limits.low, limits.high), recipe.settings
    wild, distinct = np.empty(0, dtype=int), without_copies(data)
    schema, trusted = data.measured_schema(), data
    problem = _problem(distinct.data, schema, recipe, output, logged)
    with one_blas_thread():
        if recipe.is_auto and settings.loss == "robust":
            wild = distinct.rows_like(distrusted_rows(problem, control.seed))
        if len(wild):
            trusted = data.take(np.delete(np.arange(len(data)), wild))
            schema = trusted.measured_schema()
            problem = _problem(without_copies(trusted).data, schema, recipe, output, logged)
        if recipe.is_auto and recipe.bounds is None:
            output = output.with_implied_floor(trusted.y)
        if recipe.is_auto and settings.max_nodes:
            settings = replace(settings, max_nodes=max(1, settings.max_nodes - output.n_nodes))
        problem = replace(problem, checkpoint=checkpoint)
        outcome = METHODS[recipe.method].run(problem, settings, control)

    formulas = tuple(
        Formula(
            output.wrap(reconstruct(outcome.history, individual), schema, exact),
            validation_rmse,
            individual=individual,
        )
        for individual, validation_rmse, exact in outcome.candidates
    )
    training = Training(
        recipe.method,
        recipe.described() | {"seed": control.seed},
        len(trusted),
        refitted=False,
        history=outcome.history,
        curve=tuple(outcome.curve) or _curve_by_size(formulas, trusted, logged, schema, output),
        checkpoint=outcome.checkpoint,
        rows_digest=digest,
    )
    chosen = formulas[outcome.chosen].graph
    if output.floor_is_implied and chosen.nodes[chosen.output].op == "max":
        limits = msgspec.structs.replace(limits, low=output.low)
    record = Record(schema, formulas, outcome.chosen, recipe.policy, limits, training)
    wild = _unexplained(record, data, wild)
    return Fit(record, outcome, wild + 1 if data.lines is None else data.lines[wild])


def rows_digest(data: Dataset) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(data.X).data)
    digest.update(np.ascontiguousarray(data.y).data)
    return digest.hexdigest()[:16]


def _unexplained(record: Record, data: Dataset, wild: Ints) -> Ints:
    """A row that the formula predicts without having seen it, as beside a pole, was not wild."""
    actual, typical = data.y[wild], np.median(data.y)
    is_far = np.abs(actual - typical) > (record.schema.target_spread or 0)
    if not is_far.any():
        return wild
    misses = np.abs(Model(record).compute(data.X[wild]) - actual)
    return wild[~(is_far & (misses < 0.01 * np.abs(actual - typical)))]


def _curve_by_size(
    formulas: tuple[Formula, ...],
    data: Dataset,
    logged: Dataset | None,
    schema: Schema,
    output: Output,
) -> tuple[CurvePoint, ...]:
    """Without generations, a step is the next formula in order of size."""

    def error(formula: Formula, rows: Dataset | None) -> float | None:
        if rows is None:
            return None
        rows = rows.take(np.arange(0, len(rows), -(-len(rows) // _CURVE_ROWS)))
        with np.errstate(all="ignore"):
            predicted = output.target(Model(Record(schema, (formula,))).compute(rows.X))
            value = rmse(predicted - output.target(rows.y), rows.weights)
        return value if np.isfinite(value) else None

    return tuple(
        CurvePoint(step, error(formula, data), formula.validation_rmse, error(formula, logged))
        for step, formula in enumerate(formulas)
    )


def _problem(
    data: Dataset, schema: Schema, recipe: Recipe, output: Output, logged: Dataset | None
) -> Problem:
    features, limits = features_of(schema), recipe.limits(schema)
    columns = [feature.column for feature in features]
    directions = 1.0 * np.isin(columns, limits.increasing) - np.isin(columns, limits.decreasing)
    return Problem(
        len(schema.columns),
        features,
        feature_values(schema, features, data.X),
        output.target(data.y),
        np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean(),
        np.arange(len(data)) if data.groups is None else data.groups,
        data.order,
        None if logged is None else feature_values(schema, features, logged.X),
        None if logged is None else output.target(logged.y),
        directions if directions.any() else None,
    )
