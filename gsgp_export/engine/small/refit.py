"""Carrying small formulas on to more rows. Forms and snapped constants stay; the rest is tuned."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.small.candidates import SmallFormula
from gsgp_export.engine.small.fitting.bounds import has_pole
from gsgp_export.engine.small.fitting.levenberg_marquardt import fitted, tune
from gsgp_export.engine.small.fitting.neighbourhood import Neighbourhood
from gsgp_export.engine.small.fitting.sample import Sample, SearchData
from gsgp_export.engine.small.fitting.work_counter import WorkCounter
from gsgp_export.engine.small.form.algebra import Form, Term, features_in, sum_at, with_sum
from gsgp_export.expr.history import Recorder
from gsgp_export.support.arrays import Floats

# Rows enough to settle a small formula's constants.
_ROWS = 20_000
# A form starts near its optimum, so a few Levenberg-Marquardt steps to this tolerance are enough.
_STEPS, _TOLERANCE = 6, 1e-3
# Among fewer rows than the first number, a new one can move the optimum far, and steps are cheap.
_FEW_ROWS, _STEPS_ON_FEW_ROWS = 300, 40


def refit_small_formulas(
    formulas: Sequence[SmallFormula],
    before: Problem,
    problem: Problem,
    control: Control,
    recorder: Recorder,
) -> list[int]:
    """Record each formula with its constants tuned on the problem's rows."""
    with np.errstate(all="ignore"):
        rng = np.random.default_rng([control.seed, 1])
        data = SearchData(problem, WorkCounter(control), rng)
        # A form's inputs are measured from the origins that its own search chose.
        moved = data.shifts - formulas[0].grammar.shifts
        data.shifts, data.low, data.high = data.shifts - moved, data.low + moved, data.high + moved
        neighbourhood = Neighbourhood(data.low, data.high, data.sample(_ROWS), True, rng)
        refitted = (_refitted(formula, before, data, neighbourhood) for formula in formulas)
        # The features' tables of effects are now those from all the rows.
        return [
            replace(formula.grammar, features=problem.features).record(formula.form, recorder)
            for formula in refitted
        ]


def _refitted(
    formula: SmallFormula, before: Problem, data: SearchData, neighbourhood: Neighbourhood
) -> SmallFormula:
    form, grammar, sample = formula.form, formula.grammar, data.sample(_ROWS)
    if not features_in(form):
        return formula._replace(form=(Term(data.mean),))
    if data.counter.control.expired():
        return formula
    if formula.is_shrunk:
        return formula._replace(form=_ridge_sum(formula, before, data.problem))
    if grammar.floors is not None:
        # A floor stays, but must not cut off a new row that is positive.
        is_cut = (data.low > 0) & (data.low < grammar.floors)
        floors = np.where(is_cut, np.minimum(neighbourhood.floors, data.low), grammar.floors)
        formula = formula._replace(grammar=replace(grammar, floors=floors))
        sample = _above_floors(sample, floors, features_in(form))
    had_pole = has_pole(form, data.low, data.high)
    was_bounded = neighbourhood.is_bounded_nearby(form)
    steps = _STEPS if len(sample) >= _FEW_ROWS else _STEPS_ON_FEW_ROWS
    # If moving every constant makes the form less safe, the outer weights alone are solved for.
    for solve in (partial(fitted, steps=steps, tolerance=_TOLERANCE), partial(tune, steps=1)):
        fit = solve(form, sample)
        if (
            np.isfinite(fit.loss)
            and grammar.size(fit.form) <= grammar.size(form)
            and grammar.allows(fit.form)
            and (had_pole or not has_pole(fit.form, data.low, data.high))
            and (not was_bounded or neighbourhood.is_bounded_nearby(fit.form))
        ):
            return formula._replace(form=fit.form)
    return formula


def _above_floors(sample: Sample, floors: Floats, used: list[int]) -> Sample:
    """The rows on which the form is computed as it is written, with no floor at work."""
    floored = [feature for feature in used if floors[feature] > 0]
    kept = (sample.inputs[floored] >= floors[floored, None]).all(axis=0)
    if kept.all():
        return sample
    inputs = np.ascontiguousarray(sample.inputs[:, kept])
    part = replace(sample, rows=sample.rows[kept], inputs=inputs, target=sample.target[kept])
    return part.with_sqrt_weights(sample.sqrt_weights[kept])


def _ridge_sum(formula: SmallFormula, before: Problem, problem: Problem) -> Form:
    """Ridge regression on the same inputs, with the same penalty and the same squashing."""
    form, shifts = formula.form, formula.grammar.shifts
    is_squashed = form[0].factors[0].kind != "input"
    path, reach = (((0, 0),), form[0].weight) if is_squashed else ((), 1.0)
    terms = [term for term in sum_at(form, path) if term.factors]
    used = [term.factors[0].argument for term in terms]
    spreads = before.values[used].std(axis=1)
    slopes = np.array([term.weight for term in terms]) * reach * spreads

    # At the optimum of a ridge regression, the error's gradient is the penalty times the slopes.
    gram, moments = _normal_equations(before, used, spreads)
    penalty = max(0.0, float(slopes @ (moments - gram @ slopes) / (slopes @ slopes or 1.0)))
    gram, moments = _normal_equations(problem, used, spreads)
    weights = np.linalg.lstsq(gram + penalty * np.eye(len(used)), moments)[0] / spreads / reach

    centres = np.average(problem.values[used], axis=1, weights=problem.weights) - shifts[used]
    mean = float(np.average(problem.target, weights=problem.weights))
    line = [term._replace(weight=w) for term, w in zip(terms, weights.tolist(), strict=True)]
    offset = Term(-float(weights @ centres) + (0.0 if is_squashed else mean))
    form = with_sum(form, path, (*line, offset))
    return (form[0], Term(mean)) if is_squashed else form


def _normal_equations(problem: Problem, used: list[int], spreads: Floats) -> tuple[Floats, Floats]:
    values, weights = problem.values[used], problem.weights
    centred = (values - np.average(values, axis=1, weights=weights)[:, None]) / spreads[:, None]
    return (centred * weights) @ centred.T, (centred * weights) @ problem.target
