"""Which sizes of student are made: a falling series, through a budget or the sizes saved before."""

import math
import time
from collections.abc import Iterator
from itertools import takewhile

from gsgp_export.engine.front import QUICK_NODES
from gsgp_export.engine.large.lineage import Individual, LineageSettings
from gsgp_export.engine.large.students.distillation import (
    FIRST_SHARE,
    Student,
    of_sizes,
    pooled_size,
)
from gsgp_export.engine.large.students.teaching import Teacher

# Each student has this share of the last one's nodes. Adam hardly makes up for a much larger cut.
_SHRINK = 0.6
# This share of a quick formula's nodes is the student's, and the rest is for a small parent.
_ROOM = 0.98
# Below this the search for small formulas does better than gates. It offers no monotone formula, so
# those go on down to about one tree.
_FEWEST_NODES, _FEWEST_MONOTONE_NODES = 500, 25


def distil(
    teacher: Teacher, settings: LineageSettings, max_nodes: float, loss: float
) -> Iterator[Student]:
    """Ever smaller students of an ensemble that has this loss on the scaled target.

    Even if time is up, one of them is within `max_nodes`.
    """
    total = pooled_size(teacher, settings)
    sizes = _sizes(total, max_nodes, settings.prior.directions is not None)

    def in_time() -> Iterator[float]:
        last = total
        for size in sizes:
            if time.time() < settings.schedule.deadline:
                yield (last := size)
        if last > max_nodes:
            yield max_nodes

    return of_sizes(teacher, settings, in_time(), loss)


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
        start = sizes[-1] * _SHRINK if sizes else _first_size(pooled_size(teacher, settings))
        sizes += [size / _SHRINK**k for k in range(_cuts(start, size), -1, -1)]
    in_time = takewhile(lambda _: time.time() < deadline, sizes)
    made = zip(sizes, of_sizes(teacher, settings, in_time, loss), strict=False)
    tuned = {size: student.individual for size, student in made if time.time() < deadline}
    return [tuned.get(size, old) for size, old in zip(wanted, students, strict=True)]


def _sizes(total: float, max_nodes: float, is_monotone: bool) -> list[float]:
    """The students' sizes, falling. They pass through `max_nodes` if the ensemble is larger."""
    first = _first_size(total)
    fewest: float = _FEWEST_MONOTONE_NODES if is_monotone else _FEWEST_NODES
    start, fewest = (max_nodes, min(fewest, max_nodes)) if total > max_nodes else (first, fewest)
    above = _cuts(first, start)
    below = math.floor(math.log(fewest / start, _SHRINK))
    return [start * _SHRINK**step for step in range(-above, below + 1)]


def _first_size(total: float) -> float:
    """A larger student takes long to tune and is still slow, so it is made only for a budget."""
    return min(FIRST_SHARE * total, _ROOM * QUICK_NODES)


def _cuts(start: float, end: float) -> int:
    """How many whole cuts fit between two sizes."""
    return max(0, math.floor(math.log(end / start, _SHRINK)))
