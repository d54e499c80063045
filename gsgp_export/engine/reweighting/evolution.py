"""Lineages that minimise a deviance: each generation is also one step of reweighting.

A lineage's working target comes from its own last predictions, so its fold stays unseen.
"""

from dataclasses import dataclass, field

import numpy as np

from gsgp_export.engine.large.evolution import Evolution, Snapshot
from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.lineage import Generation, Individual
from gsgp_export.engine.large.scaling import Batch, Scaling
from gsgp_export.engine.large.students.teaching import mixed_predictions
from gsgp_export.engine.large.tuning import Schedule, tune
from gsgp_export.engine.reweighting.response import Response
from gsgp_export.support.arrays import Floats, Ints, evenly

# A forest comes without its mutation steps, and this many steps of reweighting settle them.
_OPENING_STEPS = 3
# Rows enough for the training error of a learning curve.
_CURVE_ROWS = 500


@dataclass(kw_only=True)
class ReweightedEvolution(Evolution):
    """Its losses are shares of the constant's deviance."""

    response: Response
    scaling: Scaling
    # On the logged rows.
    logged_response: Response | None = None
    _trained: list[Ints] = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._trained = [fit[evenly(len(fit), _CURVE_ROWS)] for fit, _ in self.folds]

    def around(self, members: list[Individual]) -> Floats:
        """The sums around which later searches fit: out of fold wherever a row has been."""
        parts = [(1 / len(members), member) for member in members]
        sums = self._unscaled(mixed_predictions(parts, self.rows))
        best = self.snapshots[self.losses().argmin()]
        for (_, check), predictions in zip(self.folds, best.validated, strict=True):
            sums[check] = self._unscaled(predictions)
        return sums

    def _fitted_by(self, member: Individual | Forest, rows: Ints | slice) -> Batch:
        batch, response = self.rows.take(rows), self.response.take(rows)
        if isinstance(member, Individual):
            return self._working(batch, response, self._sums(member, batch))
        working = self._working(batch, response, self.response.start[rows])
        for _ in range(_OPENING_STEPS):
            steps = tune(member, working, self.settings(np.inf).prior, Schedule(0)).solution.steps
            working = self._working(batch, response, self._sums(Individual(member, steps), batch))
        return working

    def _errors(self, fold: int, predictions: Floats) -> Floats:
        response = self.response.take(self.folds[fold][1])
        shares = response.weights / self.response.null_deviance
        return response.residuals(self._unscaled(predictions)) * np.sqrt(shares)

    def _pooled(self, number: int, results: list[Generation]) -> Snapshot:
        deviances = [
            self.response.take(rows).deviance(self._sums(result.individual, self.rows.take(rows)))
            for result, rows in zip(results, self._trained, strict=True)
        ]
        train_loss = float(np.mean(deviances)) / self.response.null_deviance
        return super()._pooled(number, results)._replace(train_loss=train_loss)

    def _logged_loss(self, results: list[Generation]) -> float | None:
        if self.logged_response is None:
            return None
        sums = self._unscaled(np.mean([result.predictions[1] for result in results], 0))
        return self.logged_response.deviance(sums) / self.response.null_deviance

    def _working(self, batch: Batch, response: Response, sums: Floats) -> Batch:
        target, weights, _ = response.working(sums)
        return Batch(batch.values, self.scaling.target(target), np.sqrt(weights, dtype=np.float32))

    def _sums(self, member: Individual, batch: Batch) -> Floats:
        return self._unscaled(mixed_predictions([(1.0, member)], batch))

    def _unscaled(self, predictions: Floats) -> Floats:
        return predictions.astype(float) * self.scaling.target_spread + self.scaling.target_centre
