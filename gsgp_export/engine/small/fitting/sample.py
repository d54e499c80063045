"""The training rows, and the samples of them that forms are fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsgp_export.engine.problem import Problem, redundant_levels
from gsgp_export.engine.small.fitting.work_counter import WorkCounter
from gsgp_export.engine.small.form.algebra import Form, features_in, values_of
from gsgp_export.support.arrays import Bools, Floats, Ints

# An input this many times its range from zero, such as a timestamp, is measured from a nearer
# origin. Otherwise all its powers would be nearly collinear.
_FAR_OFF = 1e3
# A sample of a wide table has fewer rows, to bound its memory, but is not cut below _MIN_ROWS.
_MAX_CELLS, _MIN_ROWS = 2_000_000, 500
# Rows evaluated at a time, which bounds the temporary arrays.
_BLOCK = 8192
# Rounding leaves about ten machine epsilons of each target. An ill-conditioned formula leaves more,
# so a loss below _EXACT_LOSS counts as rounding in any case.
_RELATIVE_ROUNDING, _EXACT_LOSS = 2e-15, 1e-23


@dataclass(frozen=True)
class Sample:
    """Some rows of the problem, with their weights."""

    # Positions in the problem.
    rows: Ints
    # Shaped (features, rows), less each feature's shift.
    inputs: Floats
    target: Floats
    # Multiplies each row's error. Scaled so that predicting the mean has a sum of squares of 1,
    # which makes every loss the share of the variance that is left unexplained.
    sqrt_weights: Floats
    # The number of independent observations: rows of one group count once.
    n_groups: int
    counter: WorkCounter
    # Features that say nothing new: one level of each category that has only two.
    redundant: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def with_sqrt_weights(self, sqrt_weights: Floats) -> "Sample":
        """The same rows with other weights, scaled so that the mean has a loss of 1."""
        deviation = sqrt_weights * (self.target - np.average(self.target, weights=sqrt_weights**2))
        return replace(self, sqrt_weights=sqrt_weights / (length(deviation) or 1.0))

    def drawn(self, count: int, rng: np.random.Generator) -> "Sample":
        """A random subsample of at most `count` rows."""
        if count >= len(self):
            return self
        kept = rng.choice(len(self), count, replace=False)
        inputs, n_groups = np.ascontiguousarray(self.inputs[:, kept]), min(count, self.n_groups)
        rows, target = self.rows[kept], self.target[kept]
        part = replace(self, rows=rows, inputs=inputs, target=target, n_groups=n_groups)
        return part.with_sqrt_weights(self.sqrt_weights[kept])

    @cached_property
    def mean(self) -> float:
        return float(np.average(self.target, weights=self.sqrt_weights**2))

    @cached_property
    def positive(self) -> Bools:
        """For each feature, whether it is above zero on every row."""
        return self.inputs.min(axis=1) > 0

    @cached_property
    def varying(self) -> Ints:
        """The features that are neither constant nor redundant."""
        return np.setdiff1d(np.flatnonzero(np.ptp(self.inputs, axis=1) > 0), self.redundant)

    @cached_property
    def logs(self) -> Floats:
        return np.log(np.abs(self.inputs))

    @cached_property
    def exact_loss(self) -> float:
        """A loss below this is only rounding."""
        return max(_EXACT_LOSS, (_RELATIVE_ROUNDING * length(self.sqrt_weights * self.target)) ** 2)


class SearchData:
    """The whole problem, with its ranges and with nested random samples of its rows."""

    def __init__(self, problem: Problem, counter: WorkCounter, rng: np.random.Generator) -> None:
        self.problem, self.counter = problem, counter
        low, high = problem.values.min(axis=1), problem.values.max(axis=1)
        self.shifts = _shifts(low, high)
        self.low, self.high = low - self.shifts, high - self.shifts
        target, weights = problem.target, problem.weights
        self.mean = float(target[0] + np.average(target - target[0], weights=weights))
        self.spread = length((target - self.mean) * np.sqrt(weights / len(target)))
        self._redundant = tuple(redundant_levels(problem))
        self._shuffled = rng.permutation(len(target))
        self._samples: dict[int, Sample] = {}

    def sample(self, count: int) -> Sample:
        """At most `count` rows. They include the rows of every smaller sample."""
        problem = self.problem
        rows = np.sort(
            self._shuffled[: min(count, max(_MIN_ROWS, _MAX_CELLS // max(1, len(self.low))))]
        )
        if len(rows) not in self._samples:
            inputs = np.ascontiguousarray(problem.values[:, rows]) - self.shifts[:, None]
            n_groups, sqrt_weights = (
                len(np.unique(problem.groups[rows])),
                np.sqrt(problem.weights[rows]),
            )
            sample = Sample(
                rows,
                inputs,
                problem.target[rows],
                sqrt_weights,
                n_groups,
                self.counter,
                self._redundant,
            )
            self._samples[len(rows)] = sample.with_sqrt_weights(sqrt_weights)
        return self._samples[len(rows)]

    def outputs(self, form: Form) -> Floats:
        """The form's values on every row."""
        values, used = self.problem.values, features_in(form)
        outputs = np.empty(values.shape[1])
        for start in range(0, len(outputs), _BLOCK):
            block = slice(start, start + _BLOCK)
            inputs = np.empty_like(values[:, block], order="C")
            inputs[used] = values[used, block] - self.shifts[used, None]
            outputs[block] = values_of(form, inputs)
        return outputs


def residuals_of(form: Form, sample: Sample) -> Floats:
    """The weighted residuals, whose sum of squares is the loss."""
    return (sample.target - values_of(form, sample.inputs)) * sample.sqrt_weights


def _shifts(low: Floats, high: Floats) -> Floats:
    """A round origin for each feature that lies far from zero, such as a timestamp; else 0."""
    far = (np.abs(low) > _FAR_OFF * (high - low)) & (high > low)
    step = 10 ** np.floor(np.log10(np.where(far, high - low, 1.0)))
    return np.where(far, np.floor(low / step) * step, 0.0)


def length(vector: Floats) -> float:
    """The Euclidean norm, without overflow or underflow."""
    largest = np.abs(vector).max()
    return float(largest * np.linalg.norm(vector / largest)) if largest > 0 else 0.0
