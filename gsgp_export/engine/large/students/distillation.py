"""Students: the ensemble's pooled trees, selected, thinned and tuned to predict as it does."""

import math
import time
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.front import QUICK_NODES, share_conceded
from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.lineage import Individual, LineageSettings
from gsgp_export.engine.large.monotone import step_signs
from gsgp_export.engine.large.pruning import SizeLimit, split
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.students.teaching import Parts, Teacher
from gsgp_export.engine.large.students.thinning import forward_selection, thinned
from gsgp_export.engine.large.tuning import Tuned, tune

# The first student has at most this share of the ensemble's nodes.
FIRST_SHARE = 0.36
# Adam makes up for a cut in this many moves.
_MOVES = 14
# Beside much noise a student is close enough without this share of them.
_SPARED = 0.45
# A gradual descent takes up to about this factor off the first student's distance. That is worth
# its time only where the student could then stand in for an ensemble of over this many nodes.
_GRADUAL_GAIN, _SLOW_NODES = 4, 2 * QUICK_NODES
# It passes through these multiples of the student's size, on this many times the rows. It ends with
# this many moves, and all its moves take this share of the learning rate.
_GRADUAL_SIZES, _GRADUAL_ROWS, _LAST_MOVES, _GRADUAL_RATE = (1.9, 1.55, 1.25, 1), 3, 150, 0.4
# The first student starts close to its optimum, so it takes this share of the learning rate.
# Smaller ones have further to go, and take up to the second share.
_FIRST_RATE, _MOST_RATE = 0.2, 0.6
# A student learns from this many rows for each tree, and a move reads the third number for each.
_ROWS_PER_TREE, _FEWEST_ROWS, _MOVE_ROWS_PER_TREE = 40, 600, 4
# The share of the first student's rows on which its trees are selected.
_SELECTION_SHARE = 0.4
# Rows enough to measure a student's distance from the ensemble.
_CHECK_ROWS = 1000


class Student(NamedTuple):
    """A smaller model, and its mean squared distance from the ensemble on rows new to both."""

    individual: Individual
    size: float
    distance: float


def of_sizes(
    teacher: Teacher, settings: LineageSettings, sizes: Iterator[float], loss: float
) -> Iterator[Student]:
    """A student within each of these falling sizes."""
    if (nodes := next(sizes, None)) is None:
        return
    pool = _pooled(teacher.parts)
    limit = settings.limit._replace(trees=len(pool))
    total = limit.term_sizes(pool).sum()
    rows = _rows_for(len(pool) * min(1, nodes / total))
    check, lessons = teacher.check_rows(_CHECK_ROWS), teacher.lessons(rows)
    selection = lessons.take(slice(round(_SELECTION_SHARE * rows)))
    forest = _selected(pool, selection, settings, nodes)
    # The distance at which the front would take the first student in place of the ensemble.
    wanted = loss * ((1 + share_conceded(nodes, total)) ** 2 - 1) * (total > _SLOW_NODES)
    moves = round(_MOVES * (1 - _SPARED * settings.prior.noisiness))
    while True:
        size, batch = limit.term_sizes(forest).sum(), lessons.take(slice(_rows_for(len(forest))))
        rate = min(_MOST_RATE, _FIRST_RATE * math.sqrt(FIRST_SHARE * total / size))
        student = _checked(tuned := _tuned(forest, batch, settings, moves, rate), limit, check)
        is_promising = wanted < student.distance < _GRADUAL_GAIN * wanted
        if is_promising and time.time() < settings.schedule.deadline:
            larger = _selected(pool, selection, settings, _GRADUAL_SIZES[0] * nodes)
            more = teacher.lessons(_GRADUAL_ROWS * rows)
            other = _descended(larger, more, settings, limit._replace(nodes=nodes), check, wanted)
            if other and (rival := _checked(other, limit, check)).distance < student.distance:
                tuned, batch, student = other, more, rival
        yield student
        if (nodes := next(sizes, None)) is None:
            return
        # Thinning leaves gates for Adam to mend. Selection does not, so it serves when time is up.
        if time.time() < settings.schedule.deadline:
            forest = thinned(tuned, batch, limit._replace(nodes=nodes))
        else:
            forest = _selected(tuned.forest, batch, settings, nodes)
        wanted = 0


def _descended(
    larger: Forest,
    batch: Batch,
    settings: LineageSettings,
    limit: SizeLimit,
    check: Batch,
    wanted: float,
) -> Tuned | None:
    """The forest brought within the limit by small cuts. None if it starts beyond `wanted`."""
    for multiple in _GRADUAL_SIZES[1:]:
        tuned = _tuned(larger, batch, settings, _MOVES, _GRADUAL_RATE)
        if multiple == _GRADUAL_SIZES[1] and _checked(tuned, limit, check).distance > wanted:
            return None
        larger = thinned(tuned, batch, limit._replace(nodes=multiple * limit.nodes))
        # Its gates' values are as large as those that the next tuning makes.
        del tuned
    return _tuned(larger, batch, settings, _LAST_MOVES, _GRADUAL_RATE)


def pooled_size(teacher: Teacher, settings: LineageSettings) -> float:
    """The nodes of all the ensemble's terms."""
    return float(settings.limit.term_sizes(_pooled(teacher.parts)).sum())


def _rows_for(trees: float) -> int:
    return max(_FEWEST_ROWS, round(_ROWS_PER_TREE * trees))


def _tuned(
    forest: Forest, batch: Batch, settings: LineageSettings, moves: int, rate: float
) -> Tuned:
    """`rate` is a share of the lineages' learning rate."""
    schedule = settings.schedule._replace(
        moves=moves,
        learning_rate=rate * settings.schedule.learning_rate,
        rows_per_tree=_MOVE_ROWS_PER_TREE,
    )
    # The ensemble's predictions have no noise to overfit.
    return tune(forest, batch, settings.prior._replace(freedom=1.0), schedule)


def _checked(tuned: Tuned, limit: SizeLimit, check: Batch) -> Student:
    size = float(limit.term_sizes(tuned.forest).sum())
    individual = Individual(tuned.forest, tuned.solution.steps)
    errors = individual.predict(check) - check.target
    return Student(individual, size, float(np.average(errors**2, weights=check.sqrt_weights**2)))


def _pooled(parts: Parts) -> Forest:
    """All the parts' lines and trees, in which Adam moves only the slopes that are there."""
    forests = [part.forest for _, part in parts]
    signals = reduce(np.union1d, [forest.used_signals() for forest in forests])
    pool = reduce(Forest.joined, [forest.over(signals) for forest in forests])
    free = pool.slopes != 0
    free[..., -1] = pool.free[..., -1]
    return Forest.of(signals, pool.lines, pool.slopes, free, pool.depth, pool.born)


def _selected(pool: Forest, batch: Batch, settings: LineageSettings, nodes: float) -> Forest:
    basis = pool.basis(batch.inputs(pool.signals), batch.sqrt_weights)
    taken = forward_selection(
        (basis @ basis.T).astype(np.float64) + np.diag(settings.prior.penalties(pool)),
        (basis @ (batch.target * batch.sqrt_weights)).astype(np.float64),
        settings.limit.term_sizes(pool),
        step_signs(pool, pool.slopes[pool.gate_index], settings.prior.directions),
        pool.n_lines - 1,
        nodes,
    )
    forest = split(pool, taken)[0]
    return forest.over(forest.used_signals())
