"""One fit: from rows, through a search and the front, to the record of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from gsgp_export.engine.front import Front, FrontPoint, build_front
from gsgp_export.engine.level_means import tables_within
from gsgp_export.engine.output import Output
from gsgp_export.engine.plausibility import Guards
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.settings import Auto, MethodSettings
from gsgp_export.engine.threads import one_blas_thread
from gsgp_export.expr.graph import Graph
from gsgp_export.runtime.card import Limits
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Schema
from gsgp_export.storage.record import Formula, Record, Training
from gsgp_export.support.arrays import Ints
from gsgp_export.support.messages import option, quote
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.curve import curve_by_size
from gsgp_export.training.resume import rows_digest
from gsgp_export.training.screening import distrusted_lines, screen


@dataclass(frozen=True)
class FitResult:
    """A fitted model, not yet scored on held-out rows."""

    record: Record
    # One point for each of the record's formulas, with the candidate that it came from.
    front: Front
    # The places in the user's table of the rows that were left out as wild.
    distrusted: Ints
    problem: Problem
    output: Output
    # The positions of all the rows that the search was not given.
    wild: Ints


def fit(
    data: Dataset,
    config: TrainingConfig,
    control: Control,
    logged: Dataset | None = None,
    checkpoint: str | None = None,
) -> FitResult:
    """`logged` rows only have their error recorded in the learning curve."""
    with one_blas_thread():
        wild, trusted, schema, problem = screen(data, config, logged, control.seed)
        problem, output = replace(problem, checkpoint=checkpoint), config.output(trusted)
        problem, settings, notices = _with_room_for_tables(
            problem, config.settings_within(output), schema
        )
        outcome = config.method.run(problem, settings, control)
    if notices:
        told = [replace(c, notices=[*c.notices, *notices]) for c in outcome.candidates]
        outcome = replace(outcome, candidates=told)
    if config.guards_formulas:
        errors = [
            c.out_of_fold.rmse(problem) if c.out_of_fold else None for c in outcome.candidates
        ]
        guards = Guards(problem, schema, trusted.X, data.X[wild], output)
        history, candidates = guards.applied(outcome.history, outcome.candidates, errors)
        outcome = replace(outcome, history=history, candidates=candidates)
    front = build_front(outcome, problem, schema, output, config.options.max_nodes)
    formulas = tuple(map(_formula, front.points))
    curve = outcome.curve or curve_by_size(formulas, trusted, logged, schema, config.objective)
    training = Training(
        config.options.method,
        config.described() | {"seed": control.seed},
        len(trusted),
        refitted=False,
        history=outcome.history,
        curve=tuple(curve),
        checkpoint=outcome.checkpoint,
        rows_digest=rows_digest(data),
    )
    graph = front.chosen.graph
    limits = limits_of(graph, schema, config, output)
    record = Record(schema, formulas, front.default, config.policy, limits, training)
    return FitResult(record, front, distrusted_lines(graph, data, wild), problem, output, wild)


def _with_room_for_tables(
    problem: Problem, settings: MethodSettings, schema: Schema
) -> tuple[Problem, MethodSettings, list[str]]:
    """The searches count a table only where it is used, so its numbers come off their budget."""
    if not isinstance(settings, Auto) or settings.max_nodes is None:
        return problem, settings, []
    problem, taken, left_out = tables_within(problem, settings.max_nodes, range(problem.n_inputs))
    notices = [
        f"{option('max_nodes')} has no room for the effects of {quote(column.name)}, which take a "
        f"node for each of its {len(column.categories):,} levels. The formula goes without them."
        for column in map(schema.columns.__getitem__, left_out)
    ]
    return problem, replace(settings, max_nodes=settings.max_nodes - taken), notices


def with_front(
    result: FitResult, config: TrainingConfig, points: Sequence[FrontPoint], default: FrontPoint
) -> FitResult:
    """The same fit with other formulas from its history, not yet scored."""
    points = sorted(points, key=lambda point: point.size)
    front = Front(points, next(k for k, point in enumerate(points) if point is default))
    record = msgspec.structs.replace(
        result.record,
        formulas=tuple(map(_formula, points)),
        default=front.default,
        limits=limits_of(default.graph, result.record.schema, config, result.output),
    )
    return replace(result, record=record, front=front)


def _formula(point: FrontPoint) -> Formula:
    found = point.candidate
    return Formula(
        point.graph,
        point.validation_rmse,
        individual=found.individual,
        is_law=found.is_law,
        curve=found.curve,
    )


def limits_of(graph: Graph, schema: Schema, config: TrainingConfig, output: Output) -> Limits:
    """The user's limits, and the implied floor if the default formula has it."""
    limits = config.limits(schema)
    if output.floor_is_implied and graph.nodes[graph.output].op == "max":
        return msgspec.structs.replace(limits, low=output.low)
    return limits
