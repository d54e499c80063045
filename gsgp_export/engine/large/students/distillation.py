"""Students: the ensemble's pooled trees, selected, thinned and tuned to predict as it does."""

import math
import time
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.front import QUICK_NODES, share_conceded
from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.lineage import Individual, LineageSettings
from gsgp_export.engine.large.monotone import step_signs
from gsgp_export.engine.large.pruning import split
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.students.teaching import Parts, Teacher
from gsgp_export.engine.large.students.thinning import forward_selection, thinned
from gsgp_export.engine.large.tuning import Tuned, tune

# The first student has this share of the ensemble's nodes, and each next this share of the last's.
# Adam makes up for such a cut in this many moves, and for a much larger one hardly at all.
_FIRST_SHARE, _SHRINK, _MOVES = 0.36, 0.6, 14
# Beside much noise a student is close enough without this share of them.
_SPARED = 0.45
# More moves take up to about this factor off a student's distance. That is worth their time only
# where it would let the first student stand in for an ensemble of over this many nodes.
_MORE_MOVES, _MORE_GAIN, _SLOW_NODES = 70, 2.2, 2 * QUICK_NODES
# This share of a quick formula's nodes is the student's, and the rest is for a small parent.
_ROOM = 0.98
# The first student starts close to its optimum, so it takes this share of the learning rate.
# Smaller ones have further to go, and take up to the second share.
_FIRST_RATE, _MOST_RATE = 0.2, 0.6
# Below this the search for small formulas does better than gates. It offers no monotone formula, so
# those go on down to about one tree.
_FEWEST_NODES, _FEWEST_MONOTONE_NODES = 500, 25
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


def distil(
    teacher: Teacher, settings: LineageSettings, max_nodes: float, loss: float
) -> Iterator[Student]:
    """Ever smaller students of an ensemble that has this loss on the scaled target.

    Even if time is up, one of them is within `max_nodes`.
    """
    total = _total_size(teacher, settings)
    sizes = _sizes(total, max_nodes, settings.prior.directions is not None)

    def in_time() -> Iterator[float]:
        last = total
        for size in sizes:
            if time.time() < settings.schedule.deadline:
                yield (last := size)
        if last > max_nodes:
            yield max_nodes

    return _of_sizes(teacher, settings, in_time(), loss)


def remade(
    students: list[Individual], teacher: Teacher, settings: LineageSettings, loss: float
) -> list[Individual]:
    """Students of the same sizes from a new ensemble. Where time runs out, the old ones stay.

    Each is reached by the same small cuts as at first, since Adam cannot make up for a large one.
    """
    limit, deadline = settings.limit, settings.schedule.deadline
    wanted = [float(limit.term_sizes(student.forest).sum()) for student in students]
    sizes: list[float] = []
    for size in sorted(set(wanted), reverse=True):
        start = sizes[-1] * _SHRINK if sizes else _first_size(_total_size(teacher, settings))
        sizes += [size / _SHRINK**k for k in range(_cuts(start, size), -1, -1)]
    in_time = takewhile(lambda _: time.time() < deadline, sizes)
    made = zip(sizes, _of_sizes(teacher, settings, in_time, loss), strict=False)
    tuned = {size: student.individual for size, student in made if time.time() < deadline}
    return [tuned.get(size, old) for size, old in zip(wanted, students, strict=True)]


def _of_sizes(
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
    forest = _selected(pool, lessons.take(slice(round(_SELECTION_SHARE * rows))), settings, nodes)
    # The distance at which the front would take the first student in place of the ensemble.
    wanted = loss * ((1 + share_conceded(nodes, total)) ** 2 - 1) * (total > _SLOW_NODES)
    moves = round(_MOVES * (1 - _SPARED * settings.prior.noisiness))
    while True:
        size, batch = limit.term_sizes(forest).sum(), lessons.take(slice(_rows_for(len(forest))))
        tuned = _tuned(forest, batch, settings, moves, size / total)
        student = _checked(tuned, size, check)
        if wanted < student.distance < _MORE_GAIN * wanted:
            tuned = _tuned(tuned.forest, batch, settings, _MORE_MOVES, size / total)
            student = _checked(tuned, size, check)
        yield student
        if (nodes := next(sizes, None)) is None:
            return
        # Thinning leaves gates for Adam to mend. Selection does not, so it serves when time is up.
        if time.time() < settings.schedule.deadline:
            forest = thinned(tuned, batch, limit._replace(nodes=nodes))
        else:
            forest = _selected(tuned.forest, batch, settings, nodes)
        wanted = 0


def _sizes(total: float, max_nodes: float, is_monotone: bool) -> list[float]:
    """The students' sizes, falling. They pass through `max_nodes` if the ensemble is larger."""
    first = _first_size(total)
    fewest: float = _FEWEST_MONOTONE_NODES if is_monotone else _FEWEST_NODES
    start, fewest = (max_nodes, min(fewest, max_nodes)) if total > max_nodes else (first, fewest)
    above = _cuts(first, start)
    below = math.floor(math.log(fewest / start, _SHRINK))
    return [start * _SHRINK**step for step in range(-above, below + 1)]


def _total_size(teacher: Teacher, settings: LineageSettings) -> float:
    return float(settings.limit.term_sizes(_pooled(teacher.parts)).sum())


def _first_size(total: float) -> float:
    """A larger student takes long to tune and is still slow, so it is made only for a budget."""
    return min(_FIRST_SHARE * total, _ROOM * QUICK_NODES)


def _cuts(start: float, end: float) -> int:
    """How many whole cuts fit between two sizes."""
    return max(0, math.floor(math.log(end / start, _SHRINK)))


def _rows_for(trees: float) -> int:
    return max(_FEWEST_ROWS, round(_ROWS_PER_TREE * trees))


def _tuned(
    forest: Forest, batch: Batch, settings: LineageSettings, moves: int, share: float
) -> Tuned:
    """`share` is the student's size over the ensemble's."""
    rate = min(_MOST_RATE, _FIRST_RATE * math.sqrt(_FIRST_SHARE / share))
    schedule = settings.schedule._replace(
        moves=moves,
        learning_rate=rate * settings.schedule.learning_rate,
        rows_per_tree=_MOVE_ROWS_PER_TREE,
    )
    # The ensemble's predictions have no noise to overfit.
    return tune(forest, batch, settings.prior._replace(freedom=1.0), schedule)


def _checked(tuned: Tuned, size: float, check: Batch) -> Student:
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
