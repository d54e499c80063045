"""A target that is fitted by its likelihood, through iteratively reweighted least squares.

Around any sums, the deviance is close to a weighted squared error from a working target. Both have
the same gradient there, so a fit that no longer moves the sums has minimised the deviance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.ridge import Line, fit_standardised
from gsgp_export.expr.graph import Graph
from gsgp_export.support.arrays import Floats, Ints
from gsgp_export.support.likelihoods import Bernoulli, Likelihood

# A row that is missed by far has almost no curvature, and Newton's method would overshoot on it. So
# its weight is raised until its working target lies within this distance of its sum.
_LONGEST_STEP = 4.0
# Nor does a row's curvature count for less than this share of the mean, or its sum could move at no
# cost. Where a few large counts make that mean, the floor would hold all other rows still. So it is
# also at most this share of the mean deviance, which is the scale of the noise.
_LEAST_WEIGHT = 0.05
# Newton's method stops after this many steps, or once they gain less than this share.
_MOST_STEPS, _LEAST_GAIN = 25, 1e-5
# Sums shrink in steps of the first factor. Unless they pass the second, the classes overlap enough,
# and the constants stay those of maximum likelihood.
_SHRINKING, _CLEAR_SHRINKAGE = 0.8, 0.7
# Where the target has zeros, a mean this far below every other value is still plausible.
_BELOW_POSITIVE = 0.01
# Probabilities need no bounds, so their plausible logits are all that float64 tells apart.
_LOGITS = -36.0, 36.0


class Working(NamedTuple):
    """The least-squares problem that stands for the deviance around some sums."""

    target: Floats
    # Positive, with mean 1.
    weights: Floats
    # Its mean squared error times this is on the scale of the mean deviance.
    unit: float


@dataclass(frozen=True)
class Response:
    """The observed target of a problem's rows, with its likelihood."""

    likelihood: Likelihood
    # 0 or 1, or the target for each unit of exposure.
    observed: Floats
    # Positive, with mean 1. They include the exposure's part.
    weights: Floats
    # The mean of that part, which makes a deviance that of the user's own target.
    scale: float = 1.0
    # Gives a formula's values on all of the problem's rows.
    sums_of: Callable[[Graph], Floats] | None = None

    def take(self, rows: Ints | slice) -> "Response":
        """The response on some of the rows."""
        whole = self.sums_of
        sums_of = None if whole is None else lambda graph: whole(graph)[rows]
        return replace(
            self, observed=self.observed[rows], weights=self.weights[rows], sums_of=sums_of
        )

    @cached_property
    def constant(self) -> Floats:
        """For each row, the one sum that fits best."""
        mean = np.average(self.observed, weights=self.weights)
        return np.full(len(self.observed), self.likelihood.link(np.asarray(mean)))

    @cached_property
    def start(self) -> Floats:
        """Sums to take the first step from. The constant may lie many steps from most counts."""
        positive = self.observed[self.observed > 0]
        if isinstance(self.likelihood, Bernoulli) or not len(positive):
            return self.constant
        least = min(positive.min(), math.exp(self.constant[0]))
        return self.likelihood.link(np.maximum(self.observed, least))

    @cached_property
    def null_deviance(self) -> float:
        """The constant's mean deviance, or 1 if the target is constant."""
        return (self.deviance(self.constant) if np.ptp(self.observed) else 0.0) or 1.0

    @property
    def sum_range(self) -> tuple[float, float]:
        """The sums that the observed values make plausible."""
        positive = self.observed[self.observed > 0]
        if isinstance(self.likelihood, Bernoulli) or not len(positive):
            return _LOGITS
        least = min(positive.min(), math.exp(self.constant[0]))
        least *= _BELOW_POSITIVE if len(positive) < len(self.observed) else 1
        return math.log(least), math.log(positive.max())

    def residuals(self, sums: Floats) -> Floats:
        """Deviance residuals: the root of each row's deviance, with the sign of its error."""
        sizes = np.sqrt(self.scale * self.likelihood.deviances(self.observed, sums))
        return np.copysign(sizes, self.observed - self.likelihood.means(sums))

    def deviance(self, sums: Floats) -> float:
        """The mean deviance, or infinity if some sum is not finite."""
        if not np.isfinite(sums).all():
            return math.inf
        deviances = self.likelihood.deviances(self.observed, sums)
        return self.scale * float(np.average(deviances, weights=self.weights))

    def working(self, sums: Floats) -> Working:
        """The least-squares problem whose solution is the next step from these sums."""
        slopes, curvatures = self.likelihood.derivatives(self.observed, sums)
        mean = float(np.average(curvatures, weights=self.weights))
        least = _LEAST_WEIGHT * min(mean, self.deviance(sums) / self.scale or mean)
        curvatures = np.maximum(np.maximum(curvatures, least), np.abs(slopes) / _LONGEST_STEP)
        weights = self.weights * curvatures
        unit = self.scale * float(weights.sum() / self.weights.sum())
        return Working(sums + slopes / curvatures, weights / weights.mean(), unit)

    def best_shift(self, sums: Floats) -> float:
        """What to add to all sums, so that the errors cancel as the likelihood weighs them."""
        shift = 0.0
        for _ in range(_MOST_STEPS):
            slopes, curvatures = self.likelihood.derivatives(self.observed, sums + shift)
            step = float(np.clip(slopes @ self.weights / (curvatures @ self.weights), -1, 1))
            shift += step
            if abs(step) < _LEAST_GAIN:
                break
        return shift

    def shrinkage(self, sums: Floats, n_constants: int) -> float:
        """The factor for fitted sums that keeps probabilities from being too sure.

        Where the sums separate the classes, the likelihood grows with them without end. But each
        constant must then be known more closely, which takes the factor's logarithm off the
        marginal log likelihood.
        """
        if not isinstance(self.likelihood, Bernoulli):
            return 1.0
        factor, least = 1.0, self.deviance(sums + self.best_shift(sums))
        for _ in range(_MOST_STEPS):
            smaller = sums * factor * _SHRINKING
            deviance = self.deviance(smaller + self.best_shift(smaller))
            if (deviance - least) * len(sums) > -2 * n_constants * math.log(_SHRINKING):
                break
            factor, least = factor * _SHRINKING, deviance
        return factor if factor < _CLEAR_SHRINKAGE else 1.0

    def line(self, values: Floats) -> Line:
        """The generalised linear model, with a ridge penalty. `values` is (features, rows)."""
        best = Line(np.zeros(len(values)), float(self.constant[0]))
        sums, least, has_gained = self.start, self.deviance(self.constant), True
        for _ in range(_MOST_STEPS):
            target, weights, unit = self.working(sums)
            # Classes that a line separates would seem free of noise, and get no penalty.
            variance = 1 / unit if isinstance(self.likelihood, Bernoulli) else None
            line = fit_standardised(values, target, weights, variance)
            shift = self.best_shift(sums := line.predict(values))
            deviance = self.deviance(sums := sums + shift)
            # A step may overshoot, so it takes two without a gain to stop.
            had_gained, has_gained = has_gained, deviance < least * (1 - _LEAST_GAIN)
            if has_gained:
                best, least = Line(line.slopes, line.offset + shift), deviance
            elif not had_gained:
                break
        return best
