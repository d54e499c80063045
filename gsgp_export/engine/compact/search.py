"""From a problem to its recorded front of small formulas."""

import math
from typing import NamedTuple

import numpy as np

from gsgp_export.arrays import Floats
from gsgp_export.engine.compact.bounds import Surroundings
from gsgp_export.engine.compact.form import Form, Term, values_of
from gsgp_export.engine.compact.growth import QUICK, THOROUGH, Grower, Point
from gsgp_export.engine.compact.sample import Meter, Sample, length, shifts_of
from gsgp_export.engine.compact.trees import FUNCTIONS, Grammar
from gsgp_export.engine.compact.validation import Validator
from gsgp_export.engine.history import Recorder
from gsgp_export.engine.problem import Control, Problem

_FRONT = 12


class Request(NamedTuple):
    max_nodes: int | None = None
    functions: tuple[str, ...] | None = None
    effort: float = 1.0
    # The large model's out-of-fold error, and its residuals (NaN where a row was not validated).
    rival_rmse: float | None = None
    rival_residuals: Floats | None = None


class Found(NamedTuple):
    individual: int
    size: int
    validation_rmse: float
    exact: bool
    has_pole: bool
    outputs: Floats


def search_compact(
    problem: Problem, request: Request, control: Control, recorder: Recorder
) -> list[Found]:
    """Record the best formula of each size that is worth having, smallest first."""
    with np.errstate(all="ignore"):
        rng, meter = np.random.default_rng([control.seed, 5]), Meter(control)
        whole = request.max_nodes is not None or request.rival_rmse is None
        count = len(problem.target)
        rows = np.sort(rng.choice(count, min(count, 4000 if whole else 500), replace=False))
        shifts = shifts_of(problem.values)
        sample = Sample.of(problem, rows, shifts, meter)
        grammar = Grammar(request.functions or FUNCTIONS, problem.features, shifts.tolist())
        low, high = problem.values.min(axis=1) - shifts, problem.values.max(axis=1) - shifts
        surroundings = Surroundings(low, high, sample, rng)
        validator = Validator(problem, sample, rng)
        limit = min(request.max_nodes or (150 if whole else 60), 400)
        points = [Point((Term(sample.mean),), 1, 1.0, 1.0)]
        if len(sample.varying) and np.ptp(sample.target) > 0:
            grower = Grower(
                validator, grammar, surroundings, limit, THOROUGH if whole else QUICK, rng
            )
            if whole:
                grower.refine(request.effort * limit / 100 * (0.3 + 1.1e-3 * len(sample)))
            else:
                grower.grow(0.025 * request.effort)
            points = list(grower.points.values())
        front: list[Point] = []
        for point in sorted(points, key=lambda point: point.size):
            if not front or point.validation_loss < front[-1].validation_loss:
                front.append(point)
        front = [
            front[k] for k in np.unique(np.linspace(0, len(front) - 1, _FRONT).round().astype(int))
        ]
        found = []
        for point in front:
            outputs = values_of(point.form, problem.values - shifts[:, None])
            errors = (problem.target - outputs) * np.sqrt(problem.weights)
            unit = sample.emphasis[0] / math.sqrt(problem.weights[rows[0]])
            errors[rows[validator.checked]] = np.sqrt(validator.squared_errors(point.form)) / unit
            rmse = length(errors) / math.sqrt(count)
            exact = point.loss <= sample.exact_loss
            found.append(
                Found(grammar.record(point.form, recorder), point.size, rmse, exact, False, outputs)
            )
        return found
