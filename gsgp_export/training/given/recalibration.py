"""Refitting a saved formula to new rows: the form stays, and the constants move."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gsgp_export.engine.constants.lifting import (
    fitted_slots,
    result_bounds,
    with_slots,
)
from gsgp_export.engine.constants.parametric import FitRows
from gsgp_export.engine.constants.shrinkage import ShrunkFit, fit_near
from gsgp_export.engine.output import Output
from gsgp_export.engine.threads import one_blas_thread
from gsgp_export.errors import GSGPError
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.graph import Graph, lookups
from gsgp_export.expr.history import Recorder
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Schema
from gsgp_export.storage.estimates import Constant, Estimates
from gsgp_export.storage.record import Formula, Record
from gsgp_export.support.arrays import Floats, evenly
from gsgp_export.support.messages import option
from gsgp_export.support.scores import Scores, score
from gsgp_export.symbolic.probes import typical_rows
from gsgp_export.training.given.refit_form import (
    GAIN,
    MOST_MOVED,
    OFFSET,
    RefitForm,
    constant_bounds,
    exported_name,
    free_directions,
    open_form,
    scaling_direction,
    with_moved_defaults,
    with_scaling,
)
from gsgp_export.training.given.rows import (
    complete_rows,
    least_squares,
    out_of_fold,
    residual_error,
    scored,
    with_scoring,
)
from gsgp_export.training.given.standard_errors import MOST_CONSTANTS, constants_of
from gsgp_export.training.objective import LogSquaredError

# Of a long formula only outer weights move. They enter linearly, so a step or two is enough.
_STEPS, _LINEAR_STEPS = 50, 2
_PROBES = 256
# A mean error of this many standard errors, on at least this many rows, is no chance.
_BIAS, _FEWEST_FOR_BIAS = 4, 8


class Recalibrated(NamedTuple):
    """A refitted model, with the old one's error on the new rows."""

    record: Record
    before: Scores
    # The old constants, under the new ones' names.
    constants: dict[str, Constant]
    notices: list[str]


def require_least_squares(schema: Schema) -> None:
    """Refuse a model that was fitted by another loss."""
    if schema.loss != "squared":
        raise GSGPError(
            f"A refit is by least squares, and this model has the loss {schema.loss}. "
            "Train again with the new rows added, or resume from this model."
        )


def recalibrate(
    record: Record,
    exported: Graph,
    printed: Estimates | None,
    data: Dataset,
    only: Sequence[str] = (),
) -> Recalibrated:
    """Refit the default formula, given as the graph that its exports are written from.

    `only` names the constants that may move, among which may be the whole formula's GAIN and
    OFFSET. The others are named as in `printed`.
    """
    require_least_squares(record.schema)
    old, limits = record.formulas[record.default], record.limits
    is_log = record.has_log_target
    if is_log:
        LogSquaredError().check(data)
    data, notices = complete_rows(data, exported)
    predicted = evaluate(exported, data.X)
    _check_defined(predicted, data, is_log)
    is_monotone = bool(limits.increasing or limits.decreasing)
    if is_monotone and not set(only) <= {GAIN, OFFSET}:
        raise GSGPError("Only a gain and an offset keep this model monotone. Refit just those.")
    if is_monotone and not only:
        only = (GAIN, OFFSET)
        notices.append("Only the gain and offset move, which keeps the model monotone.")
    if not (old.estimates and old.estimates.is_typed):
        exported = _with_room(exported, record, data.y)
    form = open_form(old, exported, record.schema, opens_tables=not only)
    if form.slots is not None and printed:
        only = [exported_name(name, printed, form) for name in only]
        known = {constant.value: constant for constant in printed.constants.values()}
        form = form._replace(
            constants={n: known.get(c.value, c) for n, c in form.constants.items()}
        )
    scaling = [name for name in (GAIN, OFFSET) if name in only and name not in form.constants]
    if any(scaling_direction(form, name) is None for name in scaling):
        form = with_scaling(form, scaling)
        notices.append(f"The formula had no {' and '.join(scaling)} of its own, so its form grew.")
    directions = free_directions(form, only, _probes(record.schema, data), is_log)
    noise = _usual_error(old, is_log)
    steps = _STEPS if len(form.constants) <= MOST_MOVED else _LINEAR_STEPS

    def fit(rows: Dataset) -> ShrunkFit:
        formula, fitted = least_squares(form.formula, rows, is_log)
        box = constant_bounds(form, is_monotone)
        return fit_near(formula, form.values, directions, fitted, box, noise, steps)

    def graph_of(values: Floats) -> Graph:
        if form.slots is None:
            return form.formula.with_values(values)
        moved = with_slots(exported, form.slots, values)
        return with_moved_defaults(moved, exported, record.schema)

    with one_blas_thread():
        final = fit(data)
        unseen = out_of_fold(
            data, lambda rest, held: evaluate(graph_of(fit(rest).values), held.X), 1, seed=0
        )
    scores, calibration = scored(unseen, is_log, Output(low=limits.low, high=limits.high))
    if not only and scaling_direction(form, OFFSET) is None:
        notices += _bias_notices(data.y - evaluate(graph_of(final.values), data.X))
    is_typed = bool(old.estimates and old.estimates.is_typed)
    estimates = None
    if is_typed or (len(fitted_slots(exported)) <= MOST_CONSTANTS and not lookups(exported.nodes)):
        estimates = _estimates(form, final, least_squares(form.formula, data, is_log)[1], is_typed)
    formula = Formula(
        graph_of(final.values), None, scores, calibration, estimates=estimates, keeps_form=True
    )
    training = record.training and replace(
        record.training,
        rows=len(data),
        history=Recorder(exported.n_inputs).history(),
        curve=(),
        checkpoint=None,
        rows_digest="",
    )
    training = training and with_scoring(training, scores)
    schema = _widened(record.schema, data)
    new = replace(record, schema=schema, formulas=(formula,), default=0, training=training)
    return Recalibrated(new, score(data.y, predicted, data.weights), form.constants, notices)


def _usual_error(old: Formula, is_log: bool) -> float | None:
    """The old formula's error on its own kind of rows, on the scale that is fitted."""
    held_out = None if is_log or not old.held_out else old.held_out.rmse
    return (
        held_out or old.validation_rmse or (old.estimates and old.estimates.residual_error) or None
    )


def _with_room(graph: Graph, record: Record, y: Floats) -> Graph:
    """Bounds that training put on the result, unasked, move out as far as the new targets do."""
    if record.schema.target_range is None:
        return graph
    (low, high), limits = record.schema.target_range, record.limits
    slots, values = [], []
    for op, bound in result_bounds(graph)[1]:
        [value] = graph.nodes[bound].values
        if value not in (limits.low, limits.high):
            slots.append((bound, 0))
            values.append(
                value + (max(y.max() - high, 0) if op == "min" else min(y.min() - low, 0))
            )
    return with_slots(graph, slots, np.array(values))


def _bias_notices(misses: Floats) -> list[str]:
    if (
        len(misses) < _FEWEST_FOR_BIAS
        or abs(misses.mean()) <= _BIAS * misses.std() / len(misses) ** 0.5
    ):
        return []
    return [
        f"The new rows lie {misses.mean():+.3g} from the formula on average, and it has no offset "
        f"to take that up. With {option('only')} gain,offset it gets one, which changes its form."
    ]


def _check_defined(predicted: Floats, data: Dataset, is_log: bool) -> None:
    if (bad := ~np.isfinite(predicted) | (is_log & (predicted <= 0))).any():
        row = int(bad.argmax())
        place = row + 1 if data.lines is None else data.lines[row]
        raise GSGPError(f"The formula has no value for row {place}. Leave such rows out.")


def _probes(schema: Schema, data: Dataset) -> Floats:
    """Rows from the model's whole range, which the new rows need not cover."""
    new = data.X[evenly(len(data), _PROBES)]
    has_ranges = all(c.kind == "category" or c.low is not None for c in schema.columns)
    return np.vstack([typical_rows(schema, _PROBES), new]) if has_ranges else new


def _estimates(form: RefitForm, fit: ShrunkFit, rows: FitRows, is_typed: bool) -> Estimates:
    """A constant that did not move keeps its old standard error."""
    errors = np.linalg.norm(fit.error_factor, axis=1)
    moved = constants_of(form.formula.names, fit.values, errors)
    constants = {
        name: replace(old, value=moved[name].value, stderr=moved[name].stderr or old.stderr)
        for name, old in form.constants.items()
    }
    return Estimates(
        form.formula.graph,
        constants,
        is_typed,
        fit.degrees_of_freedom,
        residual_error(fit.loss, fit.degrees_of_freedom, rows),
        error_factor=() if is_typed else tuple(map(tuple, fit.error_factor.tolist())),
    )


def _widened(schema: Schema, data: Dataset) -> Schema:
    """The ranges take in the new rows. A column without one gets none, as guards would follow."""
    columns = tuple(
        old
        if old.low is None or old.high is None or np.isnan(cells).all()
        else replace(
            old,
            low=min(old.low, float(np.nanmin(cells))),
            high=max(old.high, float(np.nanmax(cells))),
        )
        for old, cells in zip(schema.columns, data.X.T, strict=True)
    )
    spread = schema.target_spread or float(data.y.std()) or None
    ends = schema.target_range and [*schema.target_range, float(data.y.min()), float(data.y.max())]
    target_range = (min(ends), max(ends)) if ends else None
    return replace(schema, columns=columns, target_spread=spread, target_range=target_range)
