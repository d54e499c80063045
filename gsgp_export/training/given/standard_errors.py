"""Standard errors for the constants of small formulas that a search has found."""

import math

import numpy as np
from msgspec.structs import replace

from gsgp_export.engine.baselines import Baseline
from gsgp_export.engine.constants.lifting import lift
from gsgp_export.engine.constants.solver import triangular_system
from gsgp_export.engine.constants.uncertainty import uncertainty
from gsgp_export.engine.front import Front
from gsgp_export.engine.lab.forms import OpenForm
from gsgp_export.engine.small.candidates import SmallFormula
from gsgp_export.expr.graph import Graph, lookups, reachable
from gsgp_export.schema.dataset import Dataset
from gsgp_export.storage.estimates import Constant, Estimates
from gsgp_export.storage.record import Formula, Record
from gsgp_export.support.arrays import Floats, Ints, evenly
from gsgp_export.training.given.rows import least_squares, residual_error

# A table of more constants is not read.
MOST_CONSTANTS = 24
# The Jacobian of this many rows stands for that of all.
_MOST_ROWS = 10_000


def with_standard_errors(
    record: Record, front: Front, data: Dataset, fitted: Ints, is_log: bool, has_sigma: bool
) -> Record:
    """Add estimates to each formula that least squares fitted to these rows, if it is small."""

    def estimated(formula: Formula, source: object) -> Formula:
        # A formula has no individual if it was left as it was fitted to fewer rows.
        if formula.individual is None or not _is_least_squares(source):
            return formula
        # The errors would take a table's effects as known, though the same rows gave them.
        if lookups(formula.graph.nodes):
            return formula
        return replace(
            formula, estimates=_estimates(formula.graph, data, fitted, is_log, has_sigma)
        )

    sources = [point.candidate.source for point in front.points]
    return replace(record, formulas=tuple(map(estimated, record.formulas, sources)))


def _is_least_squares(source: object) -> bool:
    """A penalty biases the constants and steadies them, and the usual errors show neither."""
    if isinstance(source, SmallFormula):
        return not source.is_shrunk
    return not source.is_linear if isinstance(source, Baseline) else isinstance(source, OpenForm)


def _estimates(
    graph: Graph, data: Dataset, among: Ints, is_log: bool, has_sigma: bool
) -> Estimates | None:
    formula, values, _ = lift(graph)
    if len(values) > MOST_CONSTANTS:
        return None
    read = [k for k in reachable(graph.nodes, graph.outputs) if k < graph.n_inputs]
    has_gap = np.zeros(len(data), bool)
    for column in read:
        has_gap |= np.isnan(data.X[:, column])
    complete = among[~has_gap[among]]
    if not len(complete):
        return None
    picked = complete[evenly(len(complete), _MOST_ROWS)]
    # Only the columns that are read are copied. The others' zeros take no memory while untouched.
    columns = np.zeros((graph.n_inputs, len(picked)))
    columns[read] = data.X[picked[:, None], read].T
    weights = None if data.weights is None else data.weights[picked]
    sample = Dataset(data.schema, columns.T, data.y[picked], weights)
    fitted, rows = least_squares(formula, sample, is_log, has_sigma)
    system = triangular_system(fitted, values, rows) * math.sqrt(len(complete) / len(sample))
    loss = float(system[:, -1] @ system[:, -1])
    if not (np.isfinite(system).all() and math.isfinite(loss)):
        return None
    found = uncertainty(system[:-1, :-1], values, loss, len(complete), 1.0 if has_sigma else None)
    if not np.isfinite(found.error_factor).all():
        return None
    spare = len(complete) - found.rank
    return Estimates(
        formula.graph,
        constants_of(formula.names, values, found.errors),
        is_typed=False,
        degrees_of_freedom=spare,
        residual_error=residual_error(loss, spare, rows),
        chi_squared=loss if has_sigma else None,
        error_factor=tuple(map(tuple, found.error_factor.tolist())),
    )


def constants_of(names: tuple[str, ...], values: Floats, errors: Floats) -> dict[str, Constant]:
    """An error that is NaN becomes None."""
    return {
        name: Constant(value, error if math.isfinite(error) else None)
        for name, value, error in zip(names, values.tolist(), errors.tolist(), strict=True)
    }
