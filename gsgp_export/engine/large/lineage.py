"""One lineage's generations. These functions are pure, so joblib may run them anywhere."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.monotone import step_signs
from gsgp_export.engine.large.mutation import FRESH_SIGNALS, offspring, widen
from gsgp_export.engine.large.pruning import SizeLimit, split, worth_keeping
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.steps import Prior, solve
from gsgp_export.engine.large.tuning import Schedule, Tuned, tune
from gsgp_export.engine.threads import one_blas_thread
from gsgp_export.support.arrays import Bools, Floats

# A generation brings this many trees, and this share of those that are there.
_NEW_TREES, _GROWTH = 3, 0.25
# Rows at a time in the last least squares, so that the trees' values stay in the cache.
_BLOCK = 2048
# The final tuning is not validated, so it takes a fraction of the learning rate. Noise spares
# the last share of its moves.
_FINISHING_MOVES, _FINISHING_RATE, _FINISHING_SPARED = 12, 0.35, 0.4
# The final tuning has overshot if it multiplies the loss by more than this, which weight decay
# alone may. It tries these shares of its learning rate.
_OVERSHOOT, _RATES_TRIED = 1.03, (1, 0.1)
# A slope this small changes a gate by less than it costs to write.
_NEGLIGIBLE_SLOPE = 0.02


class LineageSettings(NamedTuple):
    """What all lineages share in one generation."""

    prior: Prior
    schedule: Schedule
    limit: SizeLimit
    # The signals that gates may read.
    gated: Bools


@dataclass(frozen=True)
class Individual:
    """A forest with its mutation steps, and the trees that it lost most recently."""

    forest: Forest
    # One for each line, then each tree.
    steps: Floats
    removed: tuple[Forest, ...] = ()

    def predict(self, batch: Batch) -> Floats:
        """Its predictions of the scaled target."""
        basis = self.forest.basis(
            batch.inputs(self.forest.signals), np.ones_like(batch.sqrt_weights)
        )
        return self.steps.astype(basis.dtype) @ basis


class Generation(NamedTuple):
    """What one generation of one lineage gives."""

    individual: Individual
    train_loss: float
    # The individual's predictions for each batch that it was shown.
    predictions: list[Floats]
    # Its mutated trees, which the next generation tunes, and the trees removed lately.
    next_forest: Forest
    removed: tuple[Forest, ...]


def initial_forest(batch: Batch) -> Forest:
    """A linear model if there are five rows for each signal, and otherwise the constant."""
    count, rows = batch.values.shape
    return Forest.bare(np.arange(count if count <= min(FRESH_SIGNALS, rows / 5) else 0))


def advance(
    forest: Forest,
    removed: tuple[Forest, ...],
    batch: Batch,
    shown: list[Batch],
    settings: LineageSettings,
    seed: tuple[int, ...],
) -> Generation:
    """Tune the forest, then mutate it. The seed ends with the generation's number."""
    with one_blas_thread():
        tuned = tune(forest, batch, settings.prior, settings.schedule)
        individual = Individual(tuned.forest, tuned.solution.steps, removed)
        loss = float(tuned.residual @ tuned.residual / (batch.sqrt_weights @ batch.sqrt_weights))
        predictions = [individual.predict(rows) for rows in shown]
        if time.time() >= settings.schedule.deadline:
            return Generation(individual, loss, predictions, tuned.forest, removed)
        next_forest, lost = _mutated(tuned, batch, settings, seed)
    return Generation(
        individual, loss, predictions, next_forest, _latest((*removed, lost), settings.limit.trees)
    )


def carried_on(
    individual: Individual, batch: Batch, settings: LineageSettings, seeds: list[tuple[int, ...]]
) -> Individual:
    """After a generation for each seed, in which new trees only take the place of weak ones."""
    forest, removed = individual.forest, individual.removed
    limit = settings.limit._replace(
        trees=len(forest), nodes=settings.limit.term_sizes(forest).sum()
    )
    settings = settings._replace(limit=limit)
    for seed in seeds:
        *_, forest, removed = advance(forest, removed, batch, [], settings, seed)
    return finish(forest, removed, batch, batch, settings)


def finish(
    old: Forest,
    removed: tuple[Forest, ...],
    sample: Batch,
    everything: Batch,
    settings: LineageSettings,
) -> Individual:
    """Tune on rows that include the lineage's own validation fold, and set its steps from all."""
    schedule = settings.schedule
    rate = schedule.learning_rate * _FINISHING_RATE
    moves = round(_FINISHING_MOVES * (1 - _FINISHING_SPARED * settings.prior.noisiness))
    schedule = schedule._replace(moves=moves, learning_rate=rate)
    free = old.free & (np.abs(old.slopes) > _NEGLIGIBLE_SLOPE)
    free[..., -1] = old.free[..., -1]
    forest = Forest.of(old.signals, old.lines, old.slopes * free, free, old.depth, old.born)
    with one_blas_thread():
        tuned = _tuned_safely(forest, sample, settings.prior, schedule)
        kept = worth_keeping(tuned.forest, tuned.solution, settings.prior.noise, settings.limit)
        forest, lost = split(tuned.forest, kept)
        steps = _steps_from_blocks(forest, sample, everything, settings)
    return Individual(forest, steps, (*removed, lost))


def _tuned_safely(forest: Forest, batch: Batch, prior: Prior, schedule: Schedule) -> Tuned:
    """Near an exact fit Adam overshoots, and no later generation would make up for it."""
    still = tune(forest, batch, prior, schedule._replace(moves=0))
    for share in _RATES_TRIED:
        rate = share * schedule.learning_rate
        tuned = tune(forest, batch, prior, schedule._replace(learning_rate=rate))
        if tuned.residual @ tuned.residual <= _OVERSHOOT * (still.residual @ still.residual):
            return tuned
    return still


def _latest(removed: tuple[Forest, ...], trees: int) -> tuple[Forest, ...]:
    """Forget the oldest removals, so that a long run's file does not outgrow its model."""
    since = np.cumsum([len(lost) for lost in reversed(removed)])[::-1]
    return tuple(lost for lost, count in zip(removed, since, strict=True) if count <= trees)


def _mutated(
    tuned: Tuned, batch: Batch, settings: LineageSettings, seed: tuple[int, ...]
) -> tuple[Forest, Forest]:
    rng, prior, present = np.random.default_rng(seed), settings.prior, len(tuned.forest)
    wanted = int(_NEW_TREES + _GROWTH * present)
    # A full forest still swaps its weakest trees for new ones.
    count = min(wanted, max(settings.limit.trees - present, 1 + settings.limit.trees // 16))
    forest = widen(tuned.forest, batch, tuned.residual, rng)
    new = offspring(tuned, forest, batch, prior, settings.gated, count, rng)
    limit = settings.limit._replace(trees=max(0, settings.limit.trees - len(new)))
    kept = worth_keeping(tuned.forest, tuned.solution, prior.noise, limit, max(count, present // 6))
    survivors, lost = split(forest, kept)
    new = replace(new, lines=new.lines & ~forest.lines, born=new.born + seed[-1] + 1)
    return survivors.joined(new), lost


def _steps_from_blocks(
    forest: Forest, sample: Batch, everything: Batch, settings: LineageSettings
) -> Floats:
    """Least squares on all rows, or on the sample where time is short."""
    for rows in (everything, sample):
        count = forest.n_lines + len(forest)
        gram, moments = np.zeros((count, count)), np.zeros(count)
        for start in range(0, len(rows.target), _BLOCK):
            if rows is not sample and time.time() >= settings.schedule.deadline:
                break
            block = rows.take(slice(start, start + _BLOCK))
            basis = forest.basis(block.inputs(forest.signals), block.sqrt_weights)
            gram += basis @ basis.T
            moments += basis @ (block.target * block.sqrt_weights)
        else:
            break
    signs = step_signs(forest, forest.slopes[forest.gate_index], settings.prior.directions)
    return solve(gram, moments, settings.prior.penalties(forest), signs).steps
