"""The refit: every formula that was scored, carried on to all rows."""

from dataclasses import replace

import msgspec
import numpy as np

from gsgp_export.engine.front import Front
from gsgp_export.engine.level_means import with_level_means
from gsgp_export.engine.mark_tables import with_mark_tables
from gsgp_export.engine.plausibility import Guards
from gsgp_export.engine.problem import Control, Problem, feature_values
from gsgp_export.engine.refit import refit_candidates
from gsgp_export.engine.reweighting.tuning import refit_on_deviance
from gsgp_export.engine.settings import SMALL_BUDGET
from gsgp_export.engine.threads import one_blas_thread
from gsgp_export.expr.graph import Graph
from gsgp_export.expr.reconstruction import reconstruct
from gsgp_export.expr.size import graph_size
from gsgp_export.schema.dataset import Dataset
from gsgp_export.storage.record import Record
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.fit import FitResult, limits_of
from gsgp_export.training.groups import without_copies
from gsgp_export.training.held_out.scoring import held_out_predictions
from gsgp_export.training.screening import Screened, distrusted_lines

# Tuning has failed if it multiplies the loss on the very rows that it fitted by more than this.
# Less is within what penalties and weights can account for, on this many rows.
_WORSE, _COMPARED_ROWS = 1.2, 2000


def refit(
    scored: FitResult, data: Dataset, screened: Screened, config: TrainingConfig, control: Control
) -> FitResult:
    """The same formulas with their scores, tuned on `data`, which includes the rows fitted.

    The checkpoint stays that of the scored fit, so a resumed run can hold out the same rows.
    A formula that tuning has made worse stays as it was scored; if it is the default, all do.
    """
    old, candidates = scored.record, [point.candidate for point in scored.front.points]
    assert old.training is not None
    with one_blas_thread():
        problem = _with_features_of(scored.problem, screened)
        history, individuals = (refit_on_deviance if problem.response else refit_candidates)(
            candidates, old.training.history, scored.problem, problem, control
        )
    schema, output = screened.schema, config.output(screened.trusted)
    candidates = [replace(c, individual=k) for c, k in zip(candidates, individuals, strict=True)]
    if config.guards_formulas:
        guards = Guards(problem, schema, screened.trusted.X, data.X[screened.wild], output)
        errors = [formula.validation_rmse for formula in old.formulas]
        history, candidates = guards.applied(history, candidates, errors)
    trusted = screened.trusted
    rows = trusted.take_evenly(_COMPARED_ROWS)

    def loss(graph: Graph) -> float:
        with np.errstate(all="ignore"):
            losses = config.objective.row_losses(rows, held_out_predictions(old, graph, rows))
        return float(np.nan_to_num(losses, nan=np.inf).mean())

    points, formulas, is_late = [], [], control.expired()
    for point, formula, new in zip(scored.front.points, old.formulas, candidates, strict=True):
        graph = with_mark_tables(reconstruct(history, new.individual), schema)
        graph = output.wrap(graph, schema, new.exact)
        size, step = graph_size(graph), new.individual
        # Large formulas share their lineages, so the default speaks for them unless time ran out.
        is_checked = point is scored.front.chosen or size <= SMALL_BUDGET or is_late
        has_failed = is_checked and not loss(graph) <= _WORSE * loss(point.graph)
        if has_failed and point is scored.front.chosen:
            return scored
        # The new rows may call for a guard that the budget has no room for.
        if has_failed or size > (config.options.max_nodes or size):
            points.append(point)
            formulas.append(msgspec.structs.replace(formula, individual=None))
        else:
            points.append(point._replace(candidate=new, graph=graph, size=size))
            formulas.append(msgspec.structs.replace(formula, graph=graph, individual=step))
    # Tuning drops terms that have become idle, which can change the order of sizes.
    order = sorted(range(len(points)), key=lambda position: points[position].size)
    front = Front([points[position] for position in order], order.index(old.default))
    training = msgspec.structs.replace(
        old.training, rows=len(screened.trusted), refitted=True, history=history
    )
    graph, saved = front.chosen.graph, tuple(formulas[position] for position in order)
    limits = limits_of(graph, schema, config, output)
    record = Record(schema, saved, front.default, old.policy, limits, training)
    distrusted = distrusted_lines(graph, data, screened.wild)
    return FitResult(record, front, distrusted, problem, output, screened.wild)


def _with_features_of(before: Problem, screened: Screened) -> Problem:
    """More rows may offer other features, such as a first gap, but the formulas read the old."""
    old, new = ([f._replace(effects=()) for f in p.features] for p in (before, screened.problem))
    if new == old:
        return screened.problem
    X = without_copies(screened.trusted).data.X
    values = feature_values(screened.schema, before.features, X)
    problem = replace(
        screened.problem, features=before.features, values=values, directions=before.directions
    )
    return with_level_means(problem, screened.schema, X)
