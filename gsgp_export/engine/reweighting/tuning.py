"""The last tuning of candidates on a deviance, after searches that saw only least squares.

A small formula is tuned again and again around its own sums. The large model's lineages have done
that as they evolved, so it only has its level set, which averaging leaves a little off.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gsgp_export.engine.blend import Blend
from gsgp_export.engine.candidate import Candidate, Outcome, OutOfFold
from gsgp_export.engine.constants.lifting import fitted_slots
from gsgp_export.engine.large.crossover import Mixture
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.refit import refit_candidates
from gsgp_export.expr.graph import Graph
from gsgp_export.expr.history import History, Recorder
from gsgp_export.expr.reconstruction import reconstruct
from gsgp_export.support.arrays import Floats

# A formula starts near its optimum: it takes this many steps at most, and stops after one that
# brings less than this share off the deviance.
_MOST_STEPS, _LEAST_GAIN = 6, 0.003
# A shift of the sum that changes the mean by this share is not worth an intercept's nodes.
_NEGLIGIBLE_SHIFT = 0.005


def on_deviance(outcome: Outcome, problem: Problem, around: Floats, control: Control) -> Outcome:
    """The outcome of searches on `problem.around(around)`, tuned and validated on the deviance."""
    assert problem.response
    working, recorder = problem.around(around), Recorder.continuing(outcome.history)
    # From shares of the working target's variance to shares of the constant's deviance.
    unit = problem.response.working(around).unit * (working.spread / problem.spread) ** 2
    candidates = []
    for found in outcome.candidates:
        old = found.out_of_fold
        assert old
        found = replace(found, exact=False, is_law=False, fitted_to=working)
        step, start, sums = _tuned(found, outcome.history, problem, control, recorder)
        out_of_fold = replace(
            old,
            predictions=old.predictions if is_large(found) else _following(old, start, sums),
            selection_bias=old.selection_bias * unit,
            averaging_gain=old.averaging_gain * unit,
        )
        candidates.append(replace(found, individual=step, out_of_fold=out_of_fold))
    return replace(outcome, history=recorder.history(), candidates=candidates)


def refit_on_deviance(
    candidates: Sequence[Candidate],
    history: History,
    before: Problem,
    problem: Problem,
    control: Control,
) -> tuple[History, list[int]]:
    """As `refit_candidates`, for a problem that has a response."""
    large, moved = [found for found in candidates if is_large(found)], {}
    recorder, carried = Recorder(problem.n_inputs), history
    if large:
        working = problem.around(_sums(problem, reconstruct(history, large[-1].individual)))
        before = large[-1].fitted_to or before
        carried, steps = refit_candidates(large, history, before, working, control)
        moved, recorder = (
            dict(zip(map(id, large), steps, strict=True)),
            Recorder.continuing(carried),
        )
    steps = [
        _tuned(replace(found, individual=moved[id(found)]), carried, problem, control, recorder)[0]
        if id(found) in moved
        else _tuned(found, history, problem, control, recorder)[0]
        for found in candidates
    ]
    return recorder.history(), steps


def _following(old: OutOfFold, start: Floats, sums: Floats) -> Floats:
    """Out-of-fold predictions after tuning. Their scatter about the sums grows as the sums do."""
    rows, growth = old.folds.rows, sums.std() / start.std() if np.ptp(start) else 1.0
    return sums[rows] + growth * (old.predictions - start[rows])


def is_large(candidate: Candidate) -> bool:
    """Whether it comes from the lineages, which fit the deviance as they evolve."""
    source = candidate.source
    if isinstance(source, Blend):
        return True
    return isinstance(source, Mixture) and any(
        part is not source.origin.linear for _, part in source.parts
    )


def _tuned(
    candidate: Candidate, history: History, problem: Problem, control: Control, recorder: Recorder
) -> tuple[int, Floats, Floats]:
    """The new individual, and each row's sum before and after."""
    response, graph = problem.response, reconstruct(history, candidate.individual)
    assert response
    start = sums = _sums(problem, graph)
    if is_large(candidate):
        shift = response.best_shift(sums)
        step = recorder.crossover([(1, candidate.individual), (1, recorder.regression([], shift))])
        return step, start, sums + shift
    for _ in range(_MOST_STEPS):
        if control.expired() or not np.isfinite(sums).all():
            break
        working = problem.around(sums + response.best_shift(sums))
        before = candidate.fitted_to or working
        new_history, [step] = refit_candidates([candidate], history, before, working, control)
        new_sums = _sums(problem, new_graph := reconstruct(new_history, step))
        old, new = response.deviance(sums), response.deviance(new_sums)
        if new < old:
            graph, sums = new_graph, new_sums
        if not new < old * (1 - _LEAST_GAIN):
            break
    shift, factor = 0.0, 1.0
    if np.isfinite(sums).all():
        factor = response.shrinkage(sums, len(fitted_slots(graph)) - 1)
        shift = response.best_shift(sums := factor * sums)
    shift *= _has_intercept(graph) or abs(shift) > _NEGLIGIBLE_SHIFT
    return _moved(graph, factor, shift, recorder), start, sums + shift


def _moved(graph: Graph, factor: float, shift: float, recorder: Recorder) -> int:
    """The shift joins the formula's own intercept, since a second would count towards its size."""
    root = recorder.builder.inline(graph)
    op, args, values = recorder.builder.nodes[root]
    if op not in ("const", "sum"):
        return recorder.regression([(factor, root)], shift)
    offset, *weights = (factor * value for value in values)
    return recorder.regression(zip(weights, args, strict=True), offset + shift)


def _has_intercept(graph: Graph) -> bool:
    node = graph.nodes[graph.output]
    return node.op in ("const", "sum") and node.values[0] != 0


def _sums(problem: Problem, graph: Graph) -> Floats:
    assert problem.response and problem.response.sums_of
    return problem.response.sums_of(graph)
