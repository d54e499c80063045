"""Crossover between the large model and a small formula, where the two beat either alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.candidate import Candidate, OutOfFold, bias_of_choices
from gsgp_export.engine.problem import Problem
from gsgp_export.expr.history import Recorder
from gsgp_export.expr.reconstruction import reconstruct

# The small formula's shares that are tried.
_SHARES = np.arange(1, 9) / 10
# The crossover must take this share off the large model's loss.
_LEAST_GAIN = 0.005


class Blend(NamedTuple):
    """A blended candidate's source."""

    large: Candidate
    small: Candidate
    # The small formula's.
    share: float


class Blender:
    """Crosses the large model, or any of its students, with one small formula."""

    def __init__(self, best: Blend, problem: Problem, recorder: Recorder) -> None:
        self._best, self._problem, self._recorder = best, problem, recorder
        self._step = bounded(best.small.individual, problem, recorder)

    def child(self, large: Candidate) -> Candidate:
        """The crossover, at the share that was best for the whole large model."""
        blend = self._best._replace(large=large)
        terms = [(1 - blend.share, large.individual), (blend.share, self._step)]
        errors = _mixed(blend, self._best.large, self._problem)
        return Candidate(self._recorder.crossover(terms), errors, source=blend)


def best_blend(
    whole: Candidate, small: Sequence[Candidate], problem: Problem, recorder: Recorder
) -> Blender | None:
    """The best small formula as a partner for the large model. None unless that gains by it."""
    # A small formula is not monotone, and its bounds would stop a trend.
    if problem.directions is not None or any(feature.is_trend for feature in problem.features):
        return None
    # A formula that needs a warning, as of a pole, is no safe parent.
    usable = [candidate for candidate in small if not candidate.notices]
    if not usable or any(candidate.exact for candidate in small):
        return None
    partner = min(usable, key=lambda candidate: candidate.scored.loss(problem))
    blends = [Blend(whole, partner, share) for share in _SHARES.tolist()]
    losses = [_mixed(blend, whole, problem).loss(problem) for blend in blends]
    if not min(losses) < (1 - _LEAST_GAIN) * whole.scored.loss(problem):
        return None
    return Blender(blends[np.argmin(losses)], problem, recorder)


def bounded(individual: int, problem: Problem, recorder: Recorder) -> int:
    """A step for the individual held within the target's range, since gates cannot run away."""
    b = recorder.builder
    node = b.inline(reconstruct(recorder.history(), individual))
    node = b.apply("max", node, b.const(problem.target.min()))
    return recorder.regression([(1.0, b.apply("min", node, b.const(problem.target.max())))], 0.0)


def _mixed(blend: Blend, whole: Candidate, problem: Problem) -> OutOfFold:
    """A parent's optimism counts by its share, and its own scatter by the square of its share."""
    large, small, share = blend.large.scored, blend.small.scored, blend.share
    optimism = whole.scored.selection_bias
    # A student's further bias is its distance from the whole ensemble, which is scatter.
    bias = (1 - share) * optimism + (1 - share) ** 2 * (large.selection_bias - optimism)
    bias += share * small.selection_bias
    bias += bias_of_choices(large.loss(problem), 1, len(large.folds.rows))
    held = small.predictions.clip(problem.target.min(), problem.target.max())
    return replace(
        large,
        predictions=(1 - share) * large.predictions + share * held,
        selection_bias=bias,
        averaging_gain=(1 - share) ** 2 * large.averaging_gain,
    )
