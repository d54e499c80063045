"""Adam on the constants inside the trees, solving for the mutation steps at every move."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.adam import Adam
from gsgp_export.engine.large.forest import Forest, Semantics
from gsgp_export.engine.large.frames import Frames
from gsgp_export.engine.large.monotone import keep_directions, step_signs
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.steps import Prior, Solution, solve
from gsgp_export.support.arrays import Floats

# Shorter memories than Adam's usual ones, since a generation has few moves.
_BETAS = 0.8, 0.95
# The last few moves, or this share of them if more, are shorter, so that the constants settle.
_SETTLING, _SETTLING_SHARE = 3, 0.5
# On fewer rows a move takes no less time.
_FEWEST_MOVE_ROWS = 300


class Schedule(NamedTuple):
    """How many moves Adam makes, how large, and by when."""

    moves: int
    learning_rate: float = 0.0
    # By the wall clock, which the machines of a cluster share.
    deadline: float = math.inf
    # A move reads about this many rows for each tree, and the next move reads others.
    rows_per_tree: float = math.inf


class Tuned(NamedTuple):
    """A tuned forest, with its steps, values and residuals on the batch."""

    forest: Forest
    solution: Solution
    semantics: Semantics
    # Scaled by the roots of the weights.
    residual: Floats


class ProjectedLoss:
    """Half the penalised squared error as a function of the slopes alone: variable projection.

    The mutation steps are linear, so they are solved for at each point. The loss is stationary in
    them there, so its gradient is that with the steps held fixed.
    """

    def __init__(self, forest: Forest, batch: Batch, prior: Prior) -> None:
        self._forest, self._directions = forest, prior.directions
        self._target = batch.target * batch.sqrt_weights
        self._penalties, self._decay = prior.penalties(forest), prior.decay(forest)
        self.inputs = batch.inputs(forest.signals)
        self.semantics = Semantics(forest, self.inputs, batch.sqrt_weights)

    def move_to(self, slopes: Floats) -> None:
        """Solve for the steps and residuals at these slopes."""
        self.semantics.update(slopes)
        basis = self.semantics.basis
        self.signs = step_signs(self._forest, slopes, self._directions)
        self.solution = solve(basis @ basis.T, basis @ self._target, self._penalties, self.signs)
        self.steps = self.solution.steps.astype(basis.dtype)
        self.residual = self._target - self.steps @ basis

    def gradient(self, slopes: Floats) -> Floats:
        """At the slopes last moved to. It leaves the gates' `sensitivities`."""
        self.sensitivities = self.semantics.sensitivities()
        steps = self.steps[self._forest.n_lines + self._forest.gate_index[0], None]
        by_slope = self.sensitivities @ (self.inputs * (4 * self.residual)).T
        return self._decay * slopes - steps * by_slope


def tune(forest: Forest, batch: Batch, prior: Prior, schedule: Schedule) -> Tuned:
    """The forest after the schedule's Adam moves, with its best mutation steps on all the rows.

    A tree whose values overflow is dropped, and the others are tuned without it.
    """
    while True:
        whole = ProjectedLoss(forest, batch, prior)
        with np.errstate(over="ignore", invalid="ignore"):
            try:
                parts = _minibatches(forest, batch, prior, schedule) or itertools.repeat(whole)
                moved = _moved(forest, parts, prior, schedule)
                whole.move_to(moved.slopes[forest.gate_index])
                return Tuned(moved, whole.solution, whole.semantics, whole.residual)
            except FloatingPointError:
                trees = forest.basis(whole.inputs, batch.sqrt_weights)[forest.n_lines :]
                sound = np.flatnonzero(np.isfinite(trees).all(axis=1))
                if len(sound) == len(forest):
                    raise
                forest = forest.take(sound)


def _minibatches(
    forest: Forest, batch: Batch, prior: Prior, schedule: Schedule
) -> Iterator[ProjectedLoss] | None:
    """Losses on parts of the rows, each weighted to stand for all. None if the rows are too few."""
    rows = len(batch.target)
    count = int(rows / max(_FEWEST_MOVE_ROWS, schedule.rows_per_tree * max(1, len(forest))))
    if count < 2:
        return None
    shuffled = np.random.default_rng(int(forest.age.sum())).permutation(rows)
    parts = map(batch.take, np.array_split(shuffled, count))
    weighted = (part._replace(sqrt_weights=part.sqrt_weights * count**0.5) for part in parts)
    # Each loss is made afresh, so that only one part's gates are held at a time.
    return (ProjectedLoss(forest, part, prior) for part in itertools.cycle(weighted))


def _moved(
    forest: Forest, objectives: Iterator[ProjectedLoss], prior: Prior, schedule: Schedule
) -> Forest:
    at = forest.gate_index
    slopes, free, moments = forest.slopes[at], forest.free[at], forest.moments[at]
    age, frames = forest.age[at[0], None].astype(slopes.dtype), None
    # Steeper gates have larger slopes, so they need a larger learning rate.
    moves, learning_rate = 0, schedule.learning_rate * prior.steepness / 2
    settling = max(_SETTLING, _SETTLING_SHARE * schedule.moves)
    while moves < schedule.moves and len(forest) and time.time() < schedule.deadline:
        adam = Adam(learning_rate * min(1, (schedule.moves - moves) / settling), *_BETAS, 1e-12)
        moves, objective = moves + 1, next(objectives)
        objective.move_to(slopes)
        gradient = objective.gradient(slopes) * free
        frames = frames or Frames.of(objective.sensitivities, objective.inputs, free, prior.freedom)
        move = adam.step(frames.local_gradient(gradient), moments[:, 0], moments[:, 1], age + moves)
        slopes -= frames.slope_change(move)
        if prior.directions is not None and objective.signs is not None:
            signs = np.where(objective.signs, objective.signs, np.copysign(1, objective.steps))
            keep_directions(forest, slopes, signs[forest.n_lines :], prior.directions)
    moved = replace(
        forest, slopes=forest.slopes.copy(), moments=forest.moments.copy(), age=forest.age + moves
    )
    moved.slopes[at], moved.moments[at] = slopes, moments
    return moved
