"""What must hold for a loaded model, beyond the types of its fields. A breach is a ValueError."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from gsgp_export.expr.graph import INPUT, Node
from gsgp_export.expr.history import History, Step
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.runtime.card import Limits
from gsgp_export.runtime.intervals import Calibration
from gsgp_export.schema.checks import check_schema, require, rising
from gsgp_export.schema.schema import Column
from gsgp_export.storage.estimates import Estimates
from gsgp_export.storage.record import Formula, Record


def check_record(record: Record) -> None:
    for part in (record, *record.others):
        _check_target(part)
    names = [part.schema.target for part in (record, *record.others)]
    require(len(set(names)) == len(names), "two targets have the same name")
    for other in record.others:
        require(not other.others, "its targets are nested")
        require(_reading(other) == _reading(record), "its targets read a row in different ways")


def _reading(record: Record) -> tuple[object, ...]:
    """All that decides how a row's inputs reach a formula."""
    columns = [replace(column, derived=()) for column in record.schema.columns]
    return columns, record.schema.missing, record.policy


def _check_target(record: Record) -> None:
    check_schema(record.schema)
    columns, others = record.schema.columns, set(record.schema.other_targets)
    require(others.isdisjoint(record.schema.names), "one of its targets is an input")
    require(0 <= record.default < len(record.formulas), "its default formula does not exist")
    _check_limits(record.limits, len(columns))
    require(len(record.baselines) in (0, 2), "it has the wrong number of baselines")
    for formula in (*record.formulas, *record.baselines):
        _check_formula(formula, columns)
    if record.training is not None:
        history = record.training.history
        _check_history(history, columns)
        sources = [f.individual for f in record.formulas if f.individual is not None]
        require(_within(sources, len(history.steps)), "a formula is not from its history")


def _check_limits(limits: Limits, n_inputs: int) -> None:
    require(rising(limits.low, limits.high), "its bounds are the wrong way round")
    monotone = limits.increasing + limits.decreasing
    require(_within(monotone, n_inputs), "a monotone input does not exist")


def _check_formula(formula: Formula, columns: Sequence[Column]) -> None:
    graph, n_inputs = formula.graph, len(columns)
    require(graph.n_inputs == n_inputs, "a formula and the schema differ in their inputs")
    _check_nodes(graph.nodes, n_inputs, columns, "a formula")
    require(0 <= graph.output < len(graph.nodes), "a formula's output is out of range")
    if formula.calibration is not None:
        _check_calibration(formula.calibration)
    if formula.estimates is not None:
        _check_estimates(formula.estimates, columns)


def _check_estimates(estimates: Estimates, columns: Sequence[Column]) -> None:
    graph, factor, constants = estimates.graph, estimates.error_factor, estimates.constants
    require(graph.n_inputs == len(columns) + len(constants), "a form and its constants differ")
    _check_nodes(graph.nodes, graph.n_inputs, columns, "a form")
    require(0 <= graph.output < len(graph.nodes), "a form's output is out of range")
    valid = len(factor) == len(constants) * (not estimates.is_typed)
    require(valid and len(set(map(len, factor))) <= 1, "its constants' covariance is ragged")
    valid = all(rising(c.low, c.value, c.high) and rising(0, c.stderr) for c in constants.values())
    require(valid, "a constant is outside its bounds, or has a negative error")


def _check_calibration(calibration: Calibration) -> None:
    valid = rising(0, *calibration.errors) and rising(calibration.low, calibration.high)
    require(valid, "its interval calibration is out of order")
    knots = calibration.knots
    valid = all(first.prediction < second.prediction for first, second in pairwise(knots))
    valid = valid and all(min(knot.below, knot.above) > 0 for knot in knots)
    require(valid, "its intervals' shape is out of order")


def _check_nodes(
    nodes: Sequence[Node], n_inputs: int, columns: Sequence[Column], owner: str
) -> None:
    require(tuple(nodes[:n_inputs]) == (INPUT,) * n_inputs, f"{owner} lacks its inputs")
    shapes = {name: (operator.arity, 0) for name, operator in OPERATORS.items()} | {"const": (0, 1)}
    for position in range(n_inputs, len(nodes)):
        op, args, values = nodes[position]
        if op == "lookup":
            if not _is_lookup_valid(nodes[position], columns):
                raise ValueError(f"node {position} of {owner} is no table of a category's levels")
            continue
        shape = (len(args) or 1, len(args) + 1) if op == "sum" else shapes.get(op)
        if shape is None:
            raise ValueError(f"{owner} has the unknown operator {op[:40]!r}")
        if (len(args), len(values)) != shape:
            raise ValueError(f"node {position} of {owner} has the wrong number of arguments")
        if not _within(args, position):
            raise ValueError(f"node {position} of {owner} is cyclic or out of range")


def _is_lookup_valid(node: Node, columns: Sequence[Column]) -> bool:
    if len(node.args) != 1 or not _within(node.args, len(columns)):
        return False
    return 0 < len(columns[node.args[0]].categories) == len(node.values) - 1


def _check_history(history: History, columns: Sequence[Column]) -> None:
    n_inputs = len(columns)
    require(history.n_inputs == n_inputs, "the history and the schema differ in their inputs")
    _check_nodes(history.nodes, n_inputs, columns, "the history")
    for position, step in enumerate(history.steps):
        trees = step.trees if step.mask is None else (*step.trees, step.mask)
        if not (_within(step.parents, position) and _within(trees, len(history.nodes))):
            raise ValueError(f"step {position} of the history is cyclic or out of range")
        if not _is_complete(step):
            raise ValueError(f"step {position} of the history has the wrong number of parts")


def _is_complete(step: Step) -> bool:
    return (
        len(step.parents) == len(step.shares)
        and len(step.trees) == len(step.weights)
        and (step.mask is None or len(step.parents) == 2)
    )


def _within(positions: Sequence[int], count: int) -> bool:
    return not positions or (min(positions) >= 0 and max(positions) < count)
