"""The large model: lineages and a linear model, joined by geometric crossover."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.candidate import Candidate
from gsgp_export.engine.folds import Folds, deal_folds
from gsgp_export.engine.front import QUICK_NODES
from gsgp_export.engine.large.budget import choose_budget
from gsgp_export.engine.large.checkpoint import Checkpoint, write_checkpoint
from gsgp_export.engine.large.crossover import Crossover
from gsgp_export.engine.large.evolution import Evolution
from gsgp_export.engine.large.lineage import initial_forest
from gsgp_export.engine.large.recording import HistoryWriter
from gsgp_export.engine.large.scaling import Batch, Scaling, choose_scaling, scaled_batch
from gsgp_export.engine.large.workers import workers
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.reweighting.evolution import ReweightedEvolution
from gsgp_export.engine.settings import Auto
from gsgp_export.expr.history import Recorder
from gsgp_export.support.arrays import Floats, Ints, evenly
from gsgp_export.support.scores import CurvePoint

# Test rows enough for a learning curve.
_LOGGED_ROWS = 5000
# Where a student is likely to fill a node budget, the lineages leave it the rest of a time limit.
_LINEAGES_SHARE = 0.6


class Ensemble(NamedTuple):
    """What the large search found."""

    # Empty where an input is monotone.
    linear: list[Candidate]
    crossover: Candidate
    # Makes the crossover's smaller models that have less than a given loss, which takes a while.
    students: Callable[[float], list[Candidate]]
    curve: list[CurvePoint]
    checkpoint: str
    # With a response: the candidates' errors are those of the least squares around these sums.
    sums: Floats | None = None


def grow_ensemble(
    problem: Problem,
    folds: Folds,
    settings: Auto,
    control: Control,
    recorder: Recorder,
    deadline: float,
    old: Checkpoint | None = None,
) -> Ensemble | None:
    """Evolve the lineages, afresh or from `old`. None if nothing varies or can be validated."""
    scaling = old.scaling if old else choose_scaling(problem)
    if not scaling.signals or not np.ptp(problem.target) or not folds.count:
        return None
    budget, count = choose_budget(problem, scaling, settings)
    splits = _lineage_splits(problem, folds, len(old.saved) if old else count)
    rows, now = scaled_batch(problem, scaling), time.monotonic()
    needs_student = (settings.max_nodes or math.inf) < QUICK_NODES
    end = now + _LINEAGES_SHARE * (deadline - now) if needs_student else deadline
    with workers(control.n_jobs, len(problem.target)) as run:
        evolution = _kind(problem, scaling)(
            rows, splits, budget, control, run, _logged(problem, scaling)
        )
        evolution.noise = old.noise if old else 1.0
        start = old.forests() if old else [initial_forest(rows)] * len(splits)
        kept = evolution.evolve(start, old.generation if old else 0, end)
        members = evolution.finished(kept.members, deadline)
    sums, spread = None, problem.spread if problem.response else scaling.target_spread
    if isinstance(evolution, ReweightedEvolution):
        problem = problem.around(sums := evolution.around(members))
        evolution.rows = scaled_batch(problem, scaling)
    writer = HistoryWriter(recorder, scaling, problem.features)
    forests = [member.forest for member in kept.members]
    joined = Crossover(evolution, problem, folds, scaling, writer)
    *linear, crossover = joined.candidates(members)
    return Ensemble(
        linear,
        crossover,
        # Under a budget they come before the small search, which must keep its share of the time.
        partial(joined.students, crossover, deadline if settings.max_nodes else math.inf),
        _curve(evolution, spread),
        write_checkpoint(scaling, folds.seed, kept.number, evolution.noise, forests),
        sums,
    )


def _kind(problem: Problem, scaling: Scaling) -> Callable[..., Evolution]:
    if problem.response is None:
        return Evolution
    logged = problem.test_response
    return partial(
        ReweightedEvolution,
        response=problem.response,
        scaling=scaling,
        logged_response=logged and logged.take(evenly(len(logged.observed), _LOGGED_ROWS)),
    )


def _lineage_splits(problem: Problem, folds: Folds, count: int) -> list[tuple[Ints, Ints]]:
    """One fold for each lineage: the shared folds, then those of further divisions of the rows."""
    splits, repeat = folds.splits(), 0
    while len(splits) < count:
        repeat += 1
        splits += deal_folds(problem.groups, problem.order, folds.seed, repeat).splits()
    return splits[:count]


def _logged(problem: Problem, scaling: Scaling) -> Batch | None:
    if problem.test_values is None or problem.test_target is None:
        return None
    rows = evenly(len(problem.test_target), _LOGGED_ROWS)
    target = scaling.target(problem.test_target[rows])
    return Batch(scaling.values(problem.test_values[:, rows]), target, np.ones_like(target))


def _curve(evolution: Evolution, spread: float) -> list[CurvePoint]:
    return [
        CurvePoint(
            snapshot.number,
            math.sqrt(snapshot.train_loss) * spread,
            math.sqrt(snapshot.validation_loss) * spread,
            None if snapshot.logged_loss is None else math.sqrt(snapshot.logged_loss) * spread,
        )
        for snapshot in evolution.snapshots
    ]
