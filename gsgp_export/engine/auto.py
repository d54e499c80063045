"""`auto`: grow the large model, then search for small formulas, on the same folds."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from gsgp_export.engine.blend import best_blend
from gsgp_export.engine.candidate import Candidate, Outcome
from gsgp_export.engine.folds import Folds, deal_folds
from gsgp_export.engine.lab.longer import with_standard_curve
from gsgp_export.engine.lab.search import search_few_rows
from gsgp_export.engine.large.checkpoint import read_checkpoint
from gsgp_export.engine.large.ensemble import Ensemble, grow_ensemble
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.reweighting.rounds import with_further_rounds
from gsgp_export.engine.reweighting.tuning import on_deviance
from gsgp_export.engine.settings import FEW_ROWS, FEW_ROWS_NODES, Auto
from gsgp_export.engine.small.search import SmallSettings, search_small
from gsgp_export.engine.small.with_tables import search_with_tables
from gsgp_export.expr.history import Recorder
from gsgp_export.support.arrays import Floats

# The large model's share of a time limit; the rest is kept for the small formulas.
_LARGE_SHARE = 0.85
# Under a deviance, small formulas need an estimate to be fitted around: its effort and its time.
_ESTIMATE_EFFORT, _ESTIMATE_SHARE = 0.3, 0.4


def run_auto(problem: Problem, settings: Auto, control: Control) -> Outcome:
    """The candidates of both searches, in one history."""
    if len(problem.target) <= FEW_ROWS and not problem.checkpoint:
        if problem.directions is None and not problem.response:
            return search_few_rows(problem, settings, control)
        nodes = min(settings.max_nodes or FEW_ROWS_NODES, FEW_ROWS_NODES)
        settings = replace(settings, max_nodes=nodes)
    recorder, large = Recorder(problem.n_inputs), None
    old = read_checkpoint(problem.checkpoint, len(problem.features)) if problem.checkpoint else None
    folds = deal_folds(problem.groups, problem.order, old.seed if old else control.seed)
    if settings.grows_large_model:
        now = time.monotonic()
        deadline = now + _LARGE_SHARE * (control.deadline - now)
        large = grow_ensemble(problem, folds, settings, control, recorder, deadline, old)
    if not problem.response:
        return _with_small(large, problem, folds, settings, control, recorder, seeks_laws=True)
    sums = large.sums if large else None
    if sums is None:
        sums = _first_estimate(problem, folds, control)
    # A working target's noise is far from normal, so it shows no law or standard curve.
    working = problem.around(sums)
    outcome = _with_small(large, working, folds, settings, control, recorder, seeks_laws=False)
    outcome = on_deviance(outcome, problem, sums, control)

    def search(working: Problem, recorder: Recorder) -> Sequence[Candidate]:
        return _with_small(None, working, folds, settings, control, recorder, False).candidates

    return with_further_rounds(outcome, problem, sums, folds, control, search)


def _first_estimate(problem: Problem, folds: Folds, control: Control) -> Floats:
    """Sums near those that a good formula will give, from a short run of the large search."""
    assert problem.response
    now, recorder = time.monotonic(), Recorder(problem.n_inputs)
    deadline = now + _ESTIMATE_SHARE * (control.deadline - now)
    quiet = replace(control, progress=lambda done: None)
    large = grow_ensemble(problem, folds, Auto(effort=_ESTIMATE_EFFORT), quiet, recorder, deadline)
    return problem.response.constant if large is None or large.sums is None else large.sums


def _with_small(
    large: Ensemble | None,
    problem: Problem,
    folds: Folds,
    settings: Auto,
    control: Control,
    recorder: Recorder,
    seeks_laws: bool,
) -> Outcome:
    # Only gates can be held monotone, so then the small search may offer just the constant.
    max_nodes = settings.max_nodes if problem.directions is None else 1
    rival = large.crossover.out_of_fold if large else None
    # A student may have to fill the budget, so the small search must not use up its time.
    students = large.students(math.inf) if large and settings.max_nodes else None
    allowed = SmallSettings(max_nodes, settings.functions, settings.effort, rival, seeks_laws)
    small = search_small(problem, folds, allowed, control, recorder)
    if seeks_laws and problem.directions is None:
        small = with_standard_curve(small, problem, folds, settings, control, recorder)
        small = [*small, *search_with_tables(small, problem, folds, allowed, control, recorder)]
    if large is None:
        control.progress(1.0)
        return Outcome(recorder.history(), small)
    candidates = [*_large_candidates(large, students, small, problem, recorder), *small]
    control.progress(1.0)
    return Outcome(recorder.history(), candidates, large.curve, large.checkpoint)


def _large_candidates(
    large: Ensemble,
    budgeted: list[Candidate] | None,
    small: Sequence[Candidate],
    problem: Problem,
    recorder: Recorder,
) -> list[Candidate]:
    """The linear model, then the students and the crossover, blended where that gains.

    Under a node budget, the students have been made already.
    """
    blender = best_blend(large.crossover, small, problem, recorder)
    whole = blender.child(large.crossover) if blender else large.crossover
    # Students must beat the small formulas, with the help that the blend gives their parent.
    gap = min((each.scored.loss(problem) for each in small), default=math.inf)
    gap -= whole.scored.loss(problem)
    students = budgeted or []
    if budgeted is None and gap > 0:
        students = large.students(large.crossover.scored.loss(problem) + gap)
    if not blender:
        return [*large.linear, *students, whole]
    # A student that fills a budget leaves no room for a second parent, so then it stays too.
    return [*large.linear, *(budgeted or []), *map(blender.child, students), whole]
