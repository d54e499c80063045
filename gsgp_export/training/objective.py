"""What a fit minimises and how it is scored. Nothing else in training assumes a kind of error."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.level_means import with_level_means
from gsgp_export.engine.output import IDENTITY, LOG, Link
from gsgp_export.engine.problem import Problem, feature_values, features_of
from gsgp_export.engine.reweighting.response import Response
from gsgp_export.engine.ridge import fit_standardised
from gsgp_export.errors import GSGPError
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Bools, Floats
from gsgp_export.support.scores import Scores, rmse, score

# A target whose least value is within this many standard deviations of zero comes near zero.
_NEAR_ZERO = 1.0


class WorkingRows(NamedTuple):
    """The weighted least-squares problem that stands for an objective."""

    target: Floats
    # Positive, with mean 1.
    weights: Floats


class Objective(ABC):
    """A link, the working target and weights that the searches fit, and the scores to report."""

    link: Link
    # Whether intervals are calibrated on ratios, not on differences.
    has_relative_errors: bool
    has_intervals = True
    # No interval reaches below this.
    least: float | None = None

    def response(self, rows: Dataset, schema: Schema) -> Response | None:
        """The target with its likelihood, where the searches need more than `working_rows`."""
        return None

    @abstractmethod
    def check(self, rows: Dataset) -> None:
        """Refuse a target that this objective cannot fit."""

    @abstractmethod
    def working_rows(self, rows: Dataset) -> WorkingRows:
        """What the searches fit."""

    @abstractmethod
    def needs_floor(self, rows: Dataset) -> bool:
        """Whether a formula could well go below 0, although the target never does."""

    @abstractmethod
    def loss(self, rows: Dataset, predicted: Floats) -> float:
        """The error that the learning curve shows, on the scale of the validation error."""

    @abstractmethod
    def row_losses(self, rows: Dataset, predicted: Floats) -> Floats:
        """Each row's weighted part in what the fit minimises, by which formulas are compared."""

    @abstractmethod
    def scores(self, rows: Dataset, predicted: Floats) -> Scores:
        """The scores that users are shown."""

    @abstractmethod
    def baselines(self, schema: Schema, fitted: Dataset, held: Dataset) -> tuple[Floats, Floats]:
        """A linear model's and a constant's predictions for `held`, after fitting `fitted`."""


def require_all(rows: Dataset, values: Floats, is_valid: Bools, rule: str, remedy: str) -> None:
    """Refuse the first row whose value breaks the rule."""
    if not is_valid.all():
        row = int(is_valid.argmin())
        place = row + 1 if rows.lines is None else rows.lines[row]
        value = "none" if np.isnan(values[row]) else f"{values[row]:g}"
        raise GSGPError(f"{rule}, but row {place} has {value}. {remedy}")


def baseline_features(
    schema: Schema, fitted: Dataset, working: WorkingRows, held: Dataset
) -> tuple[Floats, Floats]:
    """The features' values for both sets of rows, with level means from the fitted ones alone."""
    features = features_of(schema)
    values, groups = feature_values(schema, features, fitted.X), np.arange(len(fitted))
    problem = Problem(len(schema.columns), features, values, *working, groups)
    problem = with_level_means(problem, schema, fitted.X)
    return problem.values, feature_values(schema, problem.features, held.X)


class SquaredError(Objective):
    """Least squares on the target itself."""

    link, has_relative_errors = IDENTITY, False

    def check(self, rows: Dataset) -> None:
        """Any finite target will do."""

    def working_rows(self, rows: Dataset) -> WorkingRows:
        return WorkingRows(self.link.apply(rows.y), rows.relative_weights)

    def needs_floor(self, rows: Dataset) -> bool:
        return bool(0 <= rows.y.min() <= _NEAR_ZERO * rows.y.std())

    def loss(self, rows: Dataset, predicted: Floats) -> float:
        return rmse(self.link.apply(predicted) - self.link.apply(rows.y), rows.weights)

    def row_losses(self, rows: Dataset, predicted: Floats) -> Floats:
        target, weights = self.working_rows(rows)
        return weights * (self.link.apply(predicted) - target) ** 2

    def scores(self, rows: Dataset, predicted: Floats) -> Scores:
        return score(rows.y, predicted, rows.weights)

    def baselines(self, schema: Schema, fitted: Dataset, held: Dataset) -> tuple[Floats, Floats]:
        weights = np.ones(len(fitted)) if fitted.weights is None else fitted.weights
        values, others = baseline_features(schema, fitted, WorkingRows(fitted.y, weights), held)
        linear = fit_standardised(values, fitted.y, weights).predict(others)
        return linear, np.full(len(held), np.average(fitted.y, weights=fitted.weights))


class LogSquaredError(SquaredError):
    """Least squares on the target's logarithm. Scores stay in the target's own units."""

    link, has_relative_errors = LOG, True

    def check(self, rows: Dataset) -> None:
        remedy = "Leave such rows out, or use bounds in place of the log target."
        require_all(rows, rows.y, rows.y > 0, "A log target must be above 0", remedy)

    def needs_floor(self, rows: Dataset) -> bool:
        return False

    def row_losses(self, rows: Dataset, predicted: Floats) -> Floats:
        # The linear baseline can go below 0, where there is no logarithm.
        return super().row_losses(rows, np.where(predicted <= 0, rows.y.min(), predicted))
