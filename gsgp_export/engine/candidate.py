"""What every search hands back: candidates, each with its predictions on the shared folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gsgp_export.engine.folds import Folds
from gsgp_export.engine.problem import Problem
from gsgp_export.expr.history import History
from gsgp_export.support.arrays import Floats
from gsgp_export.support.scores import CurvePoint


@dataclass(frozen=True)
class OutOfFold:
    """Predictions of the working target on `folds.rows`, each made without the row's own fold.

    Two things about a formula's error on new rows do not show in them. Both are stated here as
    shares of the target's variance, and `loss` alone applies them.
    """

    folds: Folds
    predictions: Floats
    # The folds refit the constants, but the structure was chosen on the same rows.
    selection_bias: float = 0.0
    # A row is predicted by the one lineage that did not see it, but the formula averages them all.
    averaging_gain: float = 0.0

    def residuals(self, problem: Problem) -> Floats:
        """The errors of the predictions. Those of two candidates pair up row by row."""
        return problem.residuals(self.folds.rows, self.predictions)

    def loss(self, problem: Problem) -> float:
        """The share of the target's variance that the formula should leave on new rows."""
        squares = (self.residuals(problem) / problem.spread) ** 2
        measured = float(np.average(squares, weights=problem.weights[self.folds.rows]))
        return max(measured - self.averaging_gain, 0.0) + self.selection_bias

    def rmse(self, problem: Problem) -> float:
        """The same estimate, in the working target's units."""
        return math.sqrt(self.loss(problem)) * problem.spread


@dataclass(frozen=True)
class Candidate:
    """An individual of the history that a search offers as a formula."""

    individual: int
    # None for a method that does not validate, which then offers only this candidate.
    out_of_fold: OutOfFold | None = None
    # It fits the rows to within their rounding.
    exact: bool = False
    # What the user must be told if this becomes the default.
    notices: Sequence[str] = ()
    # The formula as its own search holds it, from which that search can tune it on other rows.
    source: object = None
    # It is exact, or short and leaves only noise.
    is_law: bool = False
    # Under a deviance, the least-squares problem that its source was fitted to.
    fitted_to: Problem | None = None
    # The standard curve that it is, if any.
    curve: str = ""
    # On few rows: its place in the search's own order of preference, from 0, and the constants that
    # were fitted. Its out-of-fold predictions then leave out one row or group at a time.
    rank: int | None = None
    n_constants: int | None = None

    @property
    def scored(self) -> OutOfFold:
        """Its out-of-fold predictions, where its method is known to validate."""
        assert self.out_of_fold is not None
        return self.out_of_fold


@dataclass(frozen=True)
class Outcome:
    """The result of one run of a method."""

    history: History
    candidates: Sequence[Candidate]
    # Empty where the search had no generations.
    curve: Sequence[CurvePoint] = ()
    # JSON text from which the same method can carry on.
    checkpoint: str | None = None


def bias_of_choices(loss: float, choices: float, n_groups: int) -> float:
    """The selection bias from choosing this many settings by their validation error.

    As in AIC, each choice lowers the loss by about 2 / n of itself, on n independent rows.
    """
    return loss * ((1 + choices / n_groups) ** 2 - 1)
