"""Steps, and where their thresholds belong."""

import math

import numpy as np

from gsgp_export.engine.small.fitting import timings
from gsgp_export.engine.small.fitting.sample import Sample, residuals_of
from gsgp_export.engine.small.form.algebra import (
    Factor,
    Form,
    Path,
    Term,
    sum_at,
    sums_in,
    variable,
    with_sum,
)
from gsgp_export.engine.small.form.functions import STEP
from gsgp_export.support.arrays import Floats

# A rounder threshold may add this many times a row's mean squared error, which chance often does.
_ROUNDING_ALLOWANCE = 3.0
# Significant digits enough to tell any two thresholds apart.
_MOST_DIGITS = 17


def step_at(feature: int, threshold: float, sign: float = 1.0) -> Factor:
    """`feature > threshold`, or `feature < threshold` if the sign is negative."""
    return Factor(
        STEP, (Term(sign, (variable(feature),), False), Term(-sign * threshold, (), False))
    )


def steps_in(form: Form) -> list[Path]:
    """The path to each step's comparison."""
    return [
        (*path, (i, j))
        for path, terms in sums_in(form)
        for i, term in enumerate(terms)
        for j, factor in enumerate(term.factors)
        if factor.kind == STEP
    ]


def with_placed_steps(form: Form, sample: Sample) -> Form:
    """Move each threshold to the roundest value that fits about as well as the best."""
    for path in steps_in(form):
        form = with_sum(form, path, _placed(form, path, sample))
    return form


def _placed(form: Form, path: Path, sample: Sample) -> Form:
    """With the other constants held, each row is either on or off, so one scan finds the best."""
    lead = sum_at(form, path)[0]
    feature, sign = lead.factors[0].argument, lead.weight
    off, on = (residuals_of(with_sum(form, path, (Term(u),)), sample) ** 2 for u in (-1.0, 1.0))
    sample.counter.charge(timings.PLACE_STEP, len(sample))
    values, codes = np.unique(sign * sample.inputs[feature], return_inverse=True)
    # The loss if the rows up to each value are off.
    losses = on.sum() + np.cumsum(np.bincount(codes, off - on))[:-1]
    if not len(losses) or not np.isfinite(losses).all():
        return sum_at(form, path)
    best = int(np.argmin(losses))
    is_worse = losses > losses[best] + abs(losses[best]) * _ROUNDING_ALLOWANCE / sample.n_groups
    threshold = _roundest(values, ~is_worse, best)
    return step_at(feature, sign * threshold, sign).argument


def _roundest(values: Floats, is_good: Floats, best: int) -> float:
    """The number with the fewest digits in a good gap. Gap k runs from value k to before k + 1."""
    middle = values[best] / 2 + values[best + 1] / 2
    top = math.ceil(math.log10(np.abs(values).max()))
    for place in range(top, top - _MOST_DIGITS, -1):
        for multiple in (10, 5):
            below = math.floor(middle / (multiple * 10.0**place))
            nearby = (float(f"{k * multiple}e{place}") for k in (below, below + 1))
            for threshold in sorted(nearby, key=lambda number: abs(number - middle)):
                gap = int(np.searchsorted(values, threshold, side="right")) - 1
                if 0 <= gap < len(is_good) and is_good[gap]:
                    return threshold
    return float(values[best])
