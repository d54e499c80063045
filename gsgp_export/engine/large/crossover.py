"""The large search's candidates: the crossover of its lineages, and smaller models of that."""

import math
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.candidate import Candidate, OutOfFold, bias_of_choices
from gsgp_export.engine.folds import Folds
from gsgp_export.engine.large.evolution import Evolution, SearchBudget
from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.lineage import Individual
from gsgp_export.engine.large.recording import HistoryWriter
from gsgp_export.engine.large.scaling import Batch, Scaling
from gsgp_export.engine.large.steps import Prior
from gsgp_export.engine.large.students.sizes import distil
from gsgp_export.engine.large.students.teaching import Parts, Teacher
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.ridge import fit_ridge
from gsgp_export.support.arrays import Floats, Ints, evenly

# Rows enough for a fold's linear model, and for the variance among lineages.
_RIDGE_ROWS, _VARIANCE_ROWS = 30_000, 5000
# Below this share in the crossover, the linear model gains too little to pay for its nodes.
_LEAST_SHARE = 0.15
# The variance among a few lineages is noisy, so averaging is credited with at most this share.
_MOST_AVERAGING_GAIN = 0.5
# How many settings validation chose: the ridge penalty; and the lineages' penalties and stopping.
_LINEAR_CHOICES, _LINEAGE_CHOICES = 1, 4


class Origin(NamedTuple):
    """What it takes to tune a search's individuals again."""

    budget: SearchBudget
    # As the search ended.
    prior: Prior
    # The generation that was kept, and the crossover's loss on the scaled target.
    generation: int
    loss: float = 1.0
    # The individual that ridge regression gave, if there is one. All others are lineages.
    linear: Individual | None = None


class Mixture(NamedTuple):
    """A large candidate's source: the sum of `share * individual`, on the scaled target."""

    scaling: Scaling
    parts: Parts
    origin: Origin
    # For a student, the ensemble that it imitates.
    teacher: Parts = ()


def linear_individual(signals: Ints, rows: Batch, weights: Floats, control: Control) -> Individual:
    """Ridge regression on these signals."""
    line = fit_ridge(_signal_values(rows, signals), rows.target, weights, control.expired)
    return Individual(Forest.bare(signals), np.append(line.slopes, line.offset))


def _signal_values(rows: Batch, signals: Ints) -> Floats:
    """Some signals in rising order, with no copy where they are all of them."""
    return rows.values if len(signals) == len(rows.values) else rows.values[signals]


class Crossover:
    """Records the finished lineages and their crossover as candidates."""

    def __init__(
        self,
        evolution: Evolution,
        problem: Problem,
        folds: Folds,
        scaling: Scaling,
        writer: HistoryWriter,
    ) -> None:
        self._evolution, self._problem, self._folds = evolution, problem, folds
        self._scaling, self._writer = scaling, writer
        # The crossover is scored by the best generation: an average is no worse a few later.
        self._best = evolution.snapshots[evolution.losses().argmin()]
        # The first lineages have the shared folds, and any others have folds dealt afresh.
        self._shared = evolution.folds[: folds.count]
        self._row_order = np.argsort(np.concatenate([check for _, check in self._shared]))
        self._n_groups = len(np.unique(problem.groups[folds.rows]))
        # From losses on the scaled target to shares of the target's variance.
        self._unit = (scaling.target_spread / problem.spread) ** 2
        prior = evolution.settings(math.inf).prior
        self._origin = Origin(evolution.budget, prior, evolution.kept().number)

    def candidates(self, members: list[Individual]) -> list[Candidate]:
        """The linear model, unless an input is monotone, and last the crossover of the members."""
        best = self._out_of_fold(self._best.validated)
        predictions, share, smaller, terms = best.predictions, 0.0, [], []
        if self._problem.directions is None:
            line, linear = self._linear()
            self._origin = self._origin._replace(linear=line)
            source = Mixture(self._scaling, [(1.0, line)], self._origin)
            linear = self._with_bias(linear, _LINEAR_CHOICES)
            smaller.append(Candidate(self._writer.lineage(line), linear, source=source))
            if share := self._linear_share(best, linear):
                predictions = predictions + share * (linear.predictions - predictions)
                terms.append((share, line, smaller[0].individual))
        for member in members:
            terms.append(((1 - share) / len(members), member, self._writer.lineage(member)))
        gain = (1 - share) ** 2 * (1 - 1 / len(members)) * self._variance_among_lineages()
        averaged = self._averaged(OutOfFold(self._folds, predictions), gain)
        self._origin = self._origin._replace(loss=averaged.loss(self._problem) / self._unit)
        parts = [(weight, part) for weight, part, _ in terms]
        crossover = Candidate(
            self._writer.recorder.crossover((weight, step) for weight, _, step in terms),
            averaged,
            source=Mixture(self._scaling, parts, self._origin),
        )
        return [*smaller, crossover]

    def students(self, crossover: Candidate, deadline: float, rival_loss: float) -> list[Candidate]:
        """Ever smaller ones, while they beat a smaller formula that has this loss.

        A student's loss is taken to be the crossover's, plus its distance from the crossover.
        """
        problem, evolution, scaling = self._problem, self._evolution, self._scaling
        ensemble, source, max_nodes = crossover.scored, crossover.source, evolution.budget.max_nodes
        assert isinstance(source, Mixture)
        teacher = Teacher(source.parts, evolution.rows, problem, scaling, evolution.control.seed)
        loss, unit = self._origin.loss, self._unit
        students = distil(teacher, evolution.settings(deadline), max_nodes, loss)
        return [
            Candidate(
                self._writer.student(individual),
                replace(ensemble, selection_bias=ensemble.selection_bias + distance * unit),
                source=Mixture(scaling, [(1.0, individual)], self._origin, source.parts),
            )
            for individual, size, distance in takewhile(
                lambda student: (loss + student.distance) * unit < rival_loss, students
            )
            if size <= max_nodes
        ]

    def _out_of_fold(self, by_fold: list[Floats]) -> OutOfFold:
        """From each fold's predictions of the scaled target."""
        scaled = np.concatenate(by_fold[: len(self._shared)], dtype=np.float64)[self._row_order]
        scaling = self._scaling
        return OutOfFold(self._folds, scaled * scaling.target_spread + scaling.target_centre)

    def _with_bias(self, out_of_fold: OutOfFold, choices: int) -> OutOfFold:
        bias = bias_of_choices(out_of_fold.loss(self._problem), choices, self._n_groups)
        return replace(out_of_fold, selection_bias=bias)

    def _averaged(self, single: OutOfFold, gain: float) -> OutOfFold:
        gain = min(gain, _MOST_AVERAGING_GAIN * single.loss(self._problem))
        return self._with_bias(replace(single, averaging_gain=gain), _LINEAGE_CHOICES)

    def _linear(self) -> tuple[Individual, OutOfFold]:
        """Ridge regression on all rows, and on each fold."""
        rows, weights = self._evolution.rows, self._problem.weights
        signals = np.flatnonzero([signal.linear for signal in self._scaling.signals])
        predictions = []
        for fit, check in self._shared:
            fit = fit[evenly(len(fit), _RIDGE_ROWS)]
            fitted, checked = (rows.values[:, part][signals] for part in (fit, check))
            line = fit_ridge(
                fitted, rows.target[fit], weights[fit], self._evolution.control.expired
            )
            predictions.append(line.predict(checked))
        individual = linear_individual(signals, rows, weights, self._evolution.control)
        return individual, self._out_of_fold(predictions)

    def _linear_share(self, lineages: OutOfFold, linear: OutOfFold) -> float:
        """The linear model's least-squares share in a crossover with the lineages."""
        problem = self._problem
        gap = (linear.predictions - lineages.predictions) / problem.spread
        weighted = gap * problem.weights[self._folds.rows]
        errors = lineages.residuals(problem) / problem.spread
        share = min(1.0, float(weighted @ errors) / (float(weighted @ gap) + 1e-300))
        return share if share > _LEAST_SHARE else 0.0

    def _variance_among_lineages(self) -> float:
        """What averaging removes, as a share of the target's variance.

        It is measured on rows that they were tuned on, where they agree more than on new ones.
        """
        problem, evolution = self._problem, self._evolution
        if problem.order is not None:
            return 0.0
        sample = self._folds.rows[evenly(len(self._folds.rows), _VARIANCE_ROWS)]
        batch = evolution.rows.take(sample)
        predictions = np.array([member.predict(batch) for member in self._best.members], float)
        seen = np.array([np.isin(sample, fit) for fit, _ in evolution.folds])
        variances = predictions.var(axis=0, ddof=1, where=seen)
        variance = float(np.average(variances, weights=problem.weights[sample]))
        return variance * self._unit
