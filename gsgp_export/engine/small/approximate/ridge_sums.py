"""Ridge regression with forward selection, for noisy tables with many weak inputs."""

from collections.abc import Iterator

import numpy as np

from gsgp_export.engine.candidate import bias_of_choices
from gsgp_export.engine.small.fitting import timings
from gsgp_export.engine.small.fitting.linear_algebra import TINY
from gsgp_export.engine.small.fitting.sample import Sample
from gsgp_export.engine.small.fitting.validation import ValidatedForm, Validator
from gsgp_export.engine.small.form.algebra import Factor, Form, Term, variable
from gsgp_export.engine.small.form.to_graph import Grammar
from gsgp_export.support.arrays import Floats

# The ridge penalties tried, as shares of a standardised input's sum of squares.
_RIDGES = (0.02, 0.15, 0.5, 1.5, 4.0)
# The sum is squashed to this many times its spread, so that no wild cell can carry it away.
_REACH = 3.0
# How many counts of inputs are offered, spaced geometrically.
_COUNTS = 8
# The degrees of freedom used up by choosing the ridge and the count on the validation rows. Each
# option selects other inputs, so the best is luckier than two settings would make it. This number
# matches the shortfall on public tables of 90 to 450 rows.
_CHOICES = 5


def ridge_sums(
    validator: Validator, grammar: Grammar, most: int, squash: bool
) -> Iterator[ValidatedForm]:
    """Linear forms in up to `most` inputs.

    Each fold selects its own inputs, so that choice does not bias the errors. With `squash` the
    sum goes through tanh.
    """
    sample = validator.sample
    most = min(most, len(sample.varying))
    if most < 1 or not validator.folds:
        return
    errors = np.zeros((len(_RIDGES), most, len(sample)))
    for fit, check in validator.folds:
        if sample.counter.control.expired():
            return
        paths = _RidgePaths(
            sample, sample.sqrt_weights * np.isin(np.arange(len(sample)), fit), most, squash
        )
        errors[:, :, check] = (sample.target - paths.outputs())[:, :, check]
    residuals = (errors * sample.sqrt_weights)[:, :, validator.checked]
    paths = _RidgePaths(sample, sample.sqrt_weights, most, squash)
    losses = (((sample.target - paths.outputs()) * sample.sqrt_weights) ** 2).sum(axis=2)
    for count in np.unique(np.geomspace(1, most, _COUNTS).round().astype(int)).tolist():
        best = int(np.argmin((residuals[:, count - 1] ** 2).sum(axis=1)))
        form, own = paths.form(best, count), residuals[best, count - 1].copy()
        bias = bias_of_choices(validator.mean_square(own), _CHOICES, sample.n_groups)
        found = validator.with_errors(form, grammar.size(form), losses[best, count - 1], own, bias)
        yield found._replace(is_shrunk=True)


class _RidgePaths:
    """For each ridge, forward selection of the inputs that lower the penalised error most."""

    def __init__(self, sample: Sample, sqrt_weights: Floats, most: int, squash: bool) -> None:
        self._features, self._squash = sample.varying, squash
        shares = sqrt_weights**2 / (sqrt_weights @ sqrt_weights)
        inputs = sample.inputs[self._features]
        self._means, self._mean = inputs @ shares, float(sample.target @ shares)
        # The spread of all rows, so that an input that is constant in a fold stays at zero there.
        self._spreads = np.ptp(inputs, axis=1)
        self._spreads *= (inputs / self._spreads[:, None]).std(axis=1)
        self._standardised = (inputs - self._means[:, None]) / self._spreads[:, None]
        columns = self._standardised * np.sqrt(shares)
        correlations = columns @ ((sample.target - self._mean) * np.sqrt(shares))
        self._paths = [_forward_selection(columns, correlations, ridge, most) for ridge in _RIDGES]
        self._sums = np.array(
            [coefficients @ self._standardised[picks] for picks, coefficients in self._paths]
        )
        self._reach = _REACH * np.sqrt(self._sums**2 @ shares) + TINY
        selections = len(_RIDGES) * most
        sample.counter.charge(timings.RIDGE_PATHS, selections, selections * columns.size)

    def outputs(self) -> Floats:
        """Shaped (ridges, counts, rows)."""
        reach = self._reach[:, :, None]
        return self._mean + (reach * np.tanh(self._sums / reach) if self._squash else self._sums)

    def form(self, ridge: int, count: int) -> Form:
        picks, coefficients = self._paths[ridge]
        picks, reach = picks[:count], float(self._reach[ridge, count - 1]) if self._squash else 1.0
        weights = coefficients[count - 1, :count] / self._spreads[picks] / reach
        features = self._features[picks].tolist()
        line = tuple(
            Term(w, (variable(f),)) for w, f in zip(weights.tolist(), features, strict=True)
        )
        offset = -float(weights @ self._means[picks])
        if self._squash:
            return Term(reach, (Factor("tanh", (*line, Term(offset))),)), Term(self._mean)
        return (*line, Term(offset + self._mean))


def _forward_selection(
    columns: Floats, correlations: Floats, ridge: float, most: int
) -> tuple[list[int], Floats]:
    """The columns in the order picked, and a row of ridge coefficients for each count of them.

    This is a pivoted Cholesky factorisation of `Gram + ridge * I`, whose pivot is the column that
    lowers the penalised error most. `left` holds each column's correlation with the residuals, and
    `unexplained` its squared length outside the picks. The leading blocks of the triangular factor
    solve every shorter subset, so one inverse and a running sum give them all.
    """
    left, unexplained = correlations.copy(), np.einsum("ij,ij->i", columns, columns) + ridge
    factor, picks, gains = np.zeros((most, len(columns))), list[int](), np.zeros(most)
    for k in range(most):
        scores = np.abs(left) / np.sqrt(unexplained)
        scores[picks] = -1.0
        pick = int(np.argmax(scores))
        overlaps = columns @ columns[pick] - factor[:k, pick] @ factor[:k]
        overlaps[pick] += ridge
        factor[k], gains[k] = (
            overlaps / np.sqrt(unexplained[pick]),
            left[pick] / np.sqrt(unexplained[pick]),
        )
        left -= gains[k] * factor[k]
        unexplained = np.maximum(unexplained - factor[k] ** 2, ridge)
        picks.append(pick)
    return picks, np.cumsum(np.linalg.inv(np.triu(factor[:, picks])) * gains, axis=1).T
