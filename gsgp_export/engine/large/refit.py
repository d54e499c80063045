"""Carrying the large search's candidates on to more rows, at the sizes that they have."""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np

from gsgp_export.engine.large.crossover import Mixture, Origin, linear_individual
from gsgp_export.engine.large.evolution import Evolution
from gsgp_export.engine.large.lineage import Individual, carried_on
from gsgp_export.engine.large.recording import HistoryWriter
from gsgp_export.engine.large.scaling import Scaling, Signal, scaled_batch
from gsgp_export.engine.large.students.sizes import remade
from gsgp_export.engine.large.students.teaching import Teacher
from gsgp_export.engine.large.workers import workers
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.expr.history import Recorder
from gsgp_export.support.arrays import Floats

# A search that validation let run long has more to find in the new rows, so the lineages go on for
# this share of its generations, up to the second number.
_FURTHER_SHARE, _MOST_FURTHER = 0.25, 4


def refit_mixtures(
    mixtures: Sequence[Mixture],
    before: Problem,
    problem: Problem,
    control: Control,
    recorder: Recorder,
) -> list[int]:
    """Tune each part once, though several mixtures may hold it. The shares stay as validated.

    Students are made again from the ensemble that results, since the target would overfit them.
    """
    origin = mixtures[0].origin
    scaling = _widened(mixtures[0].scaling, problem)
    rows = scaled_batch(problem, scaling)
    parts = {id(part): part for each in mixtures for _, part in each.teacher or each.parts}
    lineages = [part for part in parts.values() if part is not origin.linear]
    with workers(control.n_jobs, len(problem.target)) as run:
        evolution = Evolution(rows, [], origin.budget, control, run)
        evolution.noise = origin.prior.noise
        finished = _carried_on(lineages, evolution, origin)
    tuned = dict(zip(map(id, lineages), finished, strict=True))
    if origin.linear is not None and id(origin.linear) in parts:
        signals = origin.linear.forest.signals
        tuned[id(origin.linear)] = linear_individual(signals, rows, problem.weights, control)
    writer = HistoryWriter(recorder, scaling, problem.features)
    saved = {id(part) for mixture in mixtures for _, part in mixture.parts}
    steps = {key: writer.lineage(individual) for key, individual in tuned.items() if key in saved}
    if taught := [mixture for mixture in mixtures if mixture.teacher]:
        ensemble = [(share, tuned[id(part)]) for share, part in taught[0].teacher]
        teacher = Teacher(ensemble, rows, problem, scaling, control.seed)
        settings = evolution.settings(control.deadline)
        old = [part for mixture in taught for _, part in mixture.parts]
        new = remade(old, teacher, settings, origin.loss)
        steps |= zip(map(id, old), map(writer.student, new), strict=True)
    terms = [[(share, steps[id(part)]) for share, part in mixture.parts] for mixture in mixtures]
    return [recorder.crossover(each) if len(each) > 1 else each[0][1] for each in terms]


def _carried_on(
    lineages: list[Individual], evolution: Evolution, origin: Origin
) -> list[Individual]:
    control, rows = evolution.control, evolution.rows
    # Where generations read only samples, they would see no more rows than before.
    if len(rows.target) > origin.budget.sample_rows:
        return evolution.finished(lineages, control.deadline)
    settings, first = evolution.settings(control.deadline), origin.generation
    settings = settings._replace(prior=origin.prior)
    numbers = range(first, first + min(_MOST_FURTHER, int(_FURTHER_SHARE * first)))
    return evolution.run(
        [
            partial(carried_on, lineage, rows, settings, [(control.seed, k, n) for n in numbers])
            for k, lineage in enumerate(lineages)
        ]
    )


def _widened(scaling: Scaling, problem: Problem) -> Scaling:
    """The same signals, with their clips moved out to take in the new rows."""
    signals = tuple(_covering(signal, problem.values[signal.feature]) for signal in scaling.signals)
    return msgspec.structs.replace(scaling, signals=signals)


def _covering(signal: Signal, values: Floats) -> Signal:
    if signal.low is None or signal.minus is not None:
        return signal
    has_logarithm = values + signal.shift > 0
    low = float(np.min(values, initial=signal.low, where=has_logarithm | (not signal.logarithmic)))
    high = None if signal.high is None else float(values.max(initial=signal.high))
    return msgspec.structs.replace(signal, low=low, high=high)
