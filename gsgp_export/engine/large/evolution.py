"""Lineages that evolve in step, each validated on its own fold and all stopped together.

One fold's error is too noisy to stop by. The pooled error is steady, and it also gives every
lineage the noise level that sets its penalties.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.lineage import (
    Generation,
    Individual,
    LineageSettings,
    advance,
    finish,
)
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.steps import Prior
from gsgp_export.engine.large.tuning import Schedule
from gsgp_export.engine.large.workers import Runner
from gsgp_export.engine.problem import Control
from gsgp_export.support.arrays import Floats, Ints

# An average of lineages goes on gaining a little after each of them has begun to overfit.
_SLACK = 0.05
# Stop after this many generations in a row that are clearly worse than the best.
_PATIENCE = 2
# Go on only with time for this many generations: the next, and the final tuning on all rows.
_RESERVED_GENERATIONS = 2.2
# Stop when this many generations, or this share of the budget's if more, have not brought the last
# share off the error. On clean data a few wild predictions hide progress for that long. Noise
# steadies the error, and spares a share of the wait.
_STALL, _STALL_SHARE, _STALL_GAIN, _STALL_SPARED = 6, 0.3, 0.012, 0.4
# Smooth gates are still doing well while a generation brings this share off the error.
_QUICK_GAIN = 0.15
# With the first number of rows, local structure is found only by chance. The second are enough.
_DETAIL_ROWS = 250, 700
# Once progress has slowed, the error left counts as noise from the first share of the target's
# variance on, and fully at the second.
_NOISY = 0.05, 0.2
# Detail needs more trees and less tuning, so it spares this share of Adam's moves. So does noise,
# which also spares the second share of the rows that a move reads.
_MOVES_SPARED, _ROWS_SPARED = 0.4, 0.5
# Below this, float32 sees no difference.
_LEAST_NOISE = 1e-8


class SearchBudget(NamedTuple):
    """How much work the lineages get."""

    generations: int
    # The most rows that a lineage looks at in one generation.
    sample_rows: int
    settings: LineageSettings
    # The largest formula that may be saved. It does not hold back the lineages.
    max_nodes: float


class Snapshot(NamedTuple):
    """The lineages after one generation. Losses are mean squares of the scaled target."""

    number: int
    members: list[Individual]
    train_loss: float
    validation_loss: float
    # Each validated row's part in that loss.
    row_losses: Floats
    # Each member's predictions on its fold.
    validated: list[Floats]
    # Of the members' average, on the logged rows.
    logged_loss: float | None


@dataclass
class Evolution:
    """Runs the generations of all lineages, and keeps a snapshot of each generation."""

    rows: Batch
    folds: list[tuple[Ints, Ints]]
    budget: SearchBudget
    control: Control
    run: Runner
    logged: Batch | None = None

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng([self.control.seed, 2])
        self._checks = [self.rows.take(check) for _, check in self.folds]
        self.snapshots: list[Snapshot] = []
        self.noise = 1.0

    def evolve(self, forests: list[Forest], first: int, deadline: float) -> Snapshot:
        """Run generations from number `first` on, and return the one to keep."""
        removed: list[tuple[Forest, ...]] = [()] * len(forests)
        members: Sequence[Individual | Forest] = forests
        pace = 0.0
        for done in range(self.budget.generations + 1):
            began, number = time.monotonic(), first + done
            if done and (self.control.expired() or began + _RESERVED_GENERATIONS * pace > deadline):
                self.control.cut_short = True
                break
            results = self.run(
                [
                    partial(
                        advance,
                        forests[k],
                        removed[k],
                        self._fitted_by(members[k], self._thinned(fit, self.budget.sample_rows)),
                        [self._checks[k], *([self.logged] if self.logged else [])],
                        self.settings(deadline),
                        (self.control.seed, k, number),
                    )
                    for k, (fit, _) in enumerate(self.folds)
                ]
            )
            forests, removed = [r.next_forest for r in results], [r.removed for r in results]
            self.snapshots.append(self._pooled(number, results))
            members = self.snapshots[-1].members
            self.noise = float(np.clip(self.losses().min(), _LEAST_NOISE, 1.0))
            self.control.progress((done + 1) / (self.budget.generations + 2))
            pace = time.monotonic() - began
            if self._has_converged():
                break
        return self.kept()

    def kept(self) -> Snapshot:
        """The generation to keep, of those so far."""
        return self.snapshots[self._last_good()]

    def finished(self, members: list[Individual], deadline: float) -> list[Individual]:
        """The members after a final tuning on all rows."""
        settings = self.settings(deadline)
        everyone = np.arange(len(self.rows.target))
        wholes = [self._fitted_by(member, slice(None)) for member in members]
        samples = (
            whole.take(self._thinned(everyone, self.budget.sample_rows))
            if len(everyone) > self.budget.sample_rows
            else whole
            for whole in wholes
        )
        return self.run(
            [
                partial(finish, member.forest, member.removed, sample, whole, settings)
                for member, sample, whole in zip(members, samples, wholes, strict=True)
            ]
        )

    def settings(self, deadline: float) -> LineageSettings:
        """The lineages' settings at the present noise, for work that must end by `deadline`."""
        settings = self.budget.settings
        left = min(deadline, self.control.deadline) - time.monotonic()
        prior = self._prior()
        moves = settings.schedule.moves * (1 - _MOVES_SPARED * max(prior.detail, prior.noisiness))
        schedule = Schedule(
            round(moves),
            settings.schedule.learning_rate,
            time.time() + left,
            settings.schedule.rows_per_tree * (1 - _ROWS_SPARED * prior.noisiness),
        )
        return settings._replace(prior=prior, schedule=schedule)

    def _prior(self) -> Prior:
        prior = self.budget.settings.prior._replace(noise=self.noise)
        if not self._has_slowed():
            return prior
        return prior._replace(
            detail=float(np.interp(len(self.rows.target), _DETAIL_ROWS, (0, 1))),
            noisiness=float(np.interp(self.noise, _NOISY, (0, 1))),
        )

    def _has_slowed(self) -> bool:
        """Smooth gates generalise better, so detail waits until validation shows them slowing."""
        losses = self.losses()
        return len(losses) > 1 and not losses[-1] < (1 - _QUICK_GAIN) * losses[-2]

    def losses(self) -> Floats:
        """The pooled validation loss of each generation so far."""
        return np.array([snapshot.validation_loss for snapshot in self.snapshots])

    def _last_good(self) -> int:
        """The latest generation that is not clearly worse than the best."""
        losses = self.losses()
        best = self.snapshots[losses.argmin()]
        standard_error = np.array(
            [np.linalg.norm(s.row_losses - best.row_losses) for s in self.snapshots]
        )
        # The allowed excess over the best loss grows with the variance explained, so it is 0 on
        # pure noise.
        explained = max(0.0, 1 - best.validation_loss)
        limit = best.validation_loss * (1 + min(_SLACK, explained / 2)) + standard_error * explained
        return int(np.flatnonzero(losses <= limit)[-1])

    def _has_converged(self) -> bool:
        losses = self.losses()
        stall = max(_STALL, _STALL_SHARE * self.budget.generations)
        stall = round(stall * (1 - _STALL_SPARED * self._prior().noisiness))
        earlier = losses[:-stall].min(initial=np.inf)
        return (
            len(losses) - 1 - self._last_good() >= _PATIENCE
            or losses.min() > earlier * (1 - _STALL_GAIN)
            or losses.min() < _LEAST_NOISE
        )

    def _fitted_by(self, member: Individual | Forest, rows: Ints | slice) -> Batch:
        """These rows, as the lineage is to fit them next."""
        return self.rows.take(rows)

    def _errors(self, fold: int, predictions: Floats) -> Floats:
        """The weighted errors on one fold."""
        return (predictions - self._checks[fold].target) * self._checks[fold].sqrt_weights

    def _pooled(self, number: int, results: list[Generation]) -> Snapshot:
        validated = [result.predictions[0] for result in results]
        errors = [self._errors(fold, predictions) for fold, predictions in enumerate(validated)]
        weight = sum(float(rows.sqrt_weights @ rows.sqrt_weights) for rows in self._checks)
        row_losses = np.square(np.concatenate(errors), dtype=np.float64) / weight
        return Snapshot(
            number,
            [result.individual for result in results],
            float(np.mean([result.train_loss for result in results])),
            float(row_losses.sum()),
            row_losses,
            validated,
            self._logged_loss(results),
        )

    def _logged_loss(self, results: list[Generation]) -> float | None:
        if self.logged is None:
            return None
        average = np.mean([result.predictions[1] for result in results], 0, np.float64)
        return float(np.mean((average - self.logged.target) ** 2))

    def _thinned(self, rows: Ints, most: int) -> Ints:
        return rows if len(rows) <= most else np.sort(self._rng.choice(rows, most, replace=False))
