"""All mutation steps at once, by ridge least squares."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from gsgp_export.engine.large.forest import Forest
from gsgp_export.support.arrays import Floats

# Covers the rounding of a float32 Gram matrix.
_JITTER = 1e-6
# A term with less than this share of its squared length unexplained has only that rounding left.
ROUNDING = 1e-5
# Keeps a term that is 0 on every row from dividing by 0.
TINY = 1e-12
# The prior standard deviation of a gate's bias: wide enough to centre it on any standardised row.
_BIAS_SPREAD = 4.0
# A tree's ridge penalty is this factor times noise**3, up to a cap. A line's is the last factor
# times noise**2. Both vanish on clean data. They are empirical.
_TREE_PENALTY, _MOST_TREE_PENALTY, _LINE_PENALTY = 1100, 5.0, 120
# A gate's expected slope without noise, its growth with the noise's root, and where that stops.
_LEAST_STEEPNESS, _STEEPNESS_GROWTH, _STEEPEST_NOISE = 0.7, 5.7, 0.3
# A gate is sharp from this many expected slopes on.
_SHARP_SLOPE = 1.5
# With full freedom this share of the weight decay is left. Each lineage then validates worse, but
# their average is better.
_FREE_DECAY = 0.15


class Prior(NamedTuple):
    """Regularisation strengths, which grow with the estimated noise."""

    # The share of the target's variance that validation leaves unexplained.
    noise: float
    # For each signal, 1 where the model must rise with it, -1 where it must fall, else 0.
    directions: Floats | None = None
    # From 0 to 1: how far mutation looks for local structure, with sharp gates and chosen parents.
    detail: float = 0.0
    # From 0 to 1: how freely Adam shapes each gate to its own rows, which few rows cannot bear.
    freedom: float = 0.0
    # From 0 to 1: how far noise hides what more work would find, so that the work can be spared.
    noisiness: float = 0.0

    @property
    def tree_penalty(self) -> float:
        """The ridge penalty on a tree's step. On noisy data it spreads the fit over many trees."""
        return min(_MOST_TREE_PENALTY, _TREE_PENALTY * self.noise**3)

    @property
    def steepness(self) -> float:
        """The prior standard deviation of a gate's slope. Smooth gates fit clean data best."""
        return _LEAST_STEEPNESS + _STEEPNESS_GROWTH * min(_STEEPEST_NOISE, self.noise) ** 0.5

    def penalties(self, forest: Forest) -> Floats:
        """The ridge penalty of each linear term, then of each tree. The constant has none."""
        penalties = np.full(forest.n_lines + len(forest), self.tree_penalty)
        penalties[: forest.n_lines] = _LINE_PENALTY * self.noise**2
        penalties[forest.n_lines - 1] = 0
        return penalties

    def decay(self, forest: Forest) -> Floats:
        """The weight decay on each gate's slopes and, more weakly, on its bias.

        A sharp gate's prior is as much wider as the gate is steeper, so that a step can stay one.
        """
        steepest = np.abs(forest.slopes[forest.gate_index][:, :-1]).max(axis=1, initial=0)
        widening = np.maximum(1, steepest / (_SHARP_SLOPE * self.steepness))
        spreads = np.append(np.full(len(forest.signals), self.steepness), _BIAS_SPREAD)
        strength = self.noise * _FREE_DECAY**self.freedom
        return (strength / np.outer(widening, spreads) ** 2).astype(forest.slopes.dtype)


class Solution(NamedTuple):
    """The best mutation steps, and the factorisation that gave them."""

    steps: Floats
    # The lower Cholesky factor of the penalised Gram matrix.
    factor: Floats

    def whitener(self) -> Floats:
        """W, where W.T @ W is the inverse of the penalised Gram matrix."""
        return dtrtri(self.factor, lower=1)[0]


def solve(gram: Floats, moments: Floats, penalties: Floats, signs: Floats | None) -> Solution:
    """Solve the penalised normal equations by Cholesky, raising the penalties if that fails.

    A step whose entry in `signs` is not 0 gets that sign, or is 0. This is an active-set method:
    steps of the wrong sign are held at 0 by a huge penalty, and the rest are solved again.
    """
    gram, diagonal = gram.astype(np.float64), gram.diagonal()
    extra = penalties + _JITTER * diagonal + TINY
    banned = np.zeros(len(gram), bool)
    if not np.isfinite(diagonal).all():
        raise FloatingPointError("the trees' values are not finite")
    while True:
        np.fill_diagonal(gram, diagonal + extra)
        factor, failed = dpotrf(gram.T, lower=1)
        if failed:
            # With a finite diagonal every entry is finite, so this ends.
            extra *= 10
            continue
        steps = dpotrs(factor, moments, lower=1)[0]
        if signs is None:
            return Solution(steps, factor)
        steps[banned] = 0
        wrong = steps * signs < 0
        if not wrong.any():
            return Solution(steps, factor)
        # Ban only the worst half, since the others may come right without them.
        harm = np.where(wrong, np.abs(steps) * np.sqrt(diagonal), 0)
        worst = wrong & (harm >= np.median(harm[wrong]))
        banned |= worst
        extra[worst] = 1e12 * (1 + diagonal[worst])
