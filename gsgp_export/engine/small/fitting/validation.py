"""A form's error on new rows: cross-validation of its constants, plus a penalty for selection bias,
since its structure was chosen on the same rows."""

import math
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.folds import Folds
from gsgp_export.engine.small.fitting import timings
from gsgp_export.engine.small.fitting.failures import skipping_failures
from gsgp_export.engine.small.fitting.linear_algebra import MOST_LEVERAGE, TINY, row_lengths
from gsgp_export.engine.small.fitting.linearisation import Linearisation
from gsgp_export.engine.small.fitting.sample import Sample
from gsgp_export.engine.small.form.algebra import Form, Path, sum_at, with_free_weights
from gsgp_export.support.arrays import Floats, Ints

# A term whose likelihood-ratio statistic is this many times the best of chance gets no penalty.
_SIGNIFICANT = 8
# The degrees of freedom that choosing a nonlinear shape uses up, however clear its effect.
_SHAPE_FREEDOM = 1.0
# A law's search tries about this many shapes for each input, or pair of inputs, that a term may
# read. Approximations try many more, at many more sites.
_LAW_SHAPES, _SHAPES, _INPUTS_PER_TERM = 5, 50, 1.5
# A term's evidence leaves out its best rows: one for so many rows of the sample, up to this many.
_ROWS_PER_TRIMMED, _MOST_TRIMMED = 8, 2
# Keeps a fold solvable when it leaves some constant undetermined.
_JITTER = 1e-9


class ValidatedForm(NamedTuple):
    """A fitted form with its errors. Losses are shares of the variance of its sample."""

    form: Form
    size: int
    # Its sample holds the rows that the form was tuned on.
    validator: "Validator"
    loss: float
    # Out-of-fold and weighted, for each row that the validator checks.
    residuals: Floats
    selection_bias: float
    # The mean square of the residuals, plus the selection bias.
    validation_loss: float
    is_law: bool = False
    # Its weights are shrunk on purpose, so it is not to be tuned again.
    is_shrunk: bool = False
    # How far choosing among shapes could bend it to single rows: the excess leverage of the rows
    # that its constants rest on, times the statistic that the best useless term reaches.
    selection_leverage: float = 0.0


class Validator:
    """Validates forms on one sample, divided as the shared folds divide the whole problem."""

    def __init__(self, sample: Sample, folds: Folds) -> None:
        self.sample, self.folds = sample, folds.splits_within(sample.rows)
        self._fitted = np.zeros((len(self.folds), len(sample)))
        self._fold = np.full(len(sample), -1)
        for k, (fit, check) in enumerate(self.folds):
            self._fitted[k, fit], self._fold[check] = 1.0, k
        self._parts = [np.flatnonzero(self._fold == k) for k in np.unique(self._fold)]
        self._fitted_parts = self._fitted[:, [rows[0] for rows in self._parts]]
        # The rows of the sample on which errors are measured.
        self.checked: Ints = np.flatnonzero((self._fold >= 0) | (not self.folds))
        self._inputs_tried = max(1, len(sample.varying)) ** _INPUTS_PER_TERM
        # A target with few values can be hit exactly by chance, so one row proves only so much.
        levels = len(np.unique(sample.target))
        self._most_evidence = 2 * math.log(levels + 1) if levels < sample.n_groups else math.inf

    def validate(self, form: Form, size: int, is_law: bool = False) -> ValidatedForm:
        """The errors of a form that was fitted by least squares on the whole sample."""
        linearised = Linearisation(with_free_weights(form), self.sample)
        if math.isfinite(linearised.loss):
            with skipping_failures():
                # The largest of m chi-squared statistics of useless terms is about 2 log(m).
                chance = 2 * math.log((_LAW_SHAPES if is_law else _SHAPES) * self._inputs_tried)
                residuals = self._out_of_fold(linearised)
                bias = self._selection_bias(linearised, chance)
                found = self.with_errors(form, size, linearised.loss, residuals, bias)
                leverages = _leverages(linearised)
                leverage = float(leverages @ leverages) / max(1, len(linearised.basis))
                leverage -= float(leverages.mean())
                return found._replace(is_law=is_law, selection_leverage=leverage * chance)
        return self.with_errors(form, size, math.inf, np.full(len(self.checked), math.inf), 0)

    def with_errors(
        self, form: Form, size: int, loss: float, residuals: Floats, bias: float
    ) -> ValidatedForm:
        """The same record, for a form whose out-of-fold residuals are already known."""
        expected = self.mean_square(residuals) + bias
        expected = expected if math.isfinite(expected) else math.inf
        return ValidatedForm(form, size, self, loss, residuals, bias, expected)

    def mean_square(self, residuals: Floats) -> float:
        """The share of the variance that the checked rows' weighted residuals leave."""
        return float(np.mean(residuals**2)) * len(self.sample)

    def _out_of_fold(self, linearised: Linearisation) -> Floats:
        """Each row's residual after one Gauss-Newton step on the rows outside its fold."""
        basis, residuals, checked = linearised.basis, linearised.residuals, self.checked
        if not len(self._fitted) or not len(basis):
            return residuals[checked]
        self.sample.counter.charge(timings.CROSS_VALIDATE, basis.size * len(basis))
        # Each fold's Gram matrix is summed from those of the parts that it is fitted on.
        parts = (basis[:, rows] for rows in self._parts)
        grams = np.tensordot(self._fitted_parts, np.array([part @ part.T for part in parts]), 1)
        correlations = (self._fitted * residuals) @ basis.T
        moves = np.linalg.solve(grams + _JITTER * np.eye(len(basis)), correlations[:, :, None])
        change = np.einsum("ik,ki->i", moves[self._fold[checked], :, 0], basis[:, checked])
        return residuals[checked] - change

    def _selection_bias(self, linearised: Linearisation, chance: float) -> float:
        """How much of the fit is owed to having picked these terms and shapes from many."""
        compiled = linearised.compiled
        freedom = max(self.sample.n_groups - len(linearised.basis), 0.5)
        # The weights of each sum in the form, by the sum's path.
        sums: dict[Path, list[int]] = {}
        for k, slot in enumerate(compiled.slots):
            if slot.factor is None:
                sums.setdefault(slot.path, []).append(k)
        bias = 0.0
        for path, weights in sums.items():
            terms = [sum_at(linearised.form, path)[compiled.slots[k].term] for k in weights]
            varying = [k for k, term in enumerate(terms) if term.factors]
            if not path or len(varying) > 1:
                parts = _own_parts(linearised.jacobian[weights], compiled.start[weights])
                bias += self._bias_of_terms(parts[varying], linearised, freedom, chance)
        shapes = sum(len(weights) - 1 or 1 for path, weights in sums.items() if path)
        return bias + 2 * _SHAPE_FREEDOM * shapes * linearised.loss / freedom

    def _bias_of_terms(
        self, parts: Floats, linearised: Linearisation, freedom: float, chance: float
    ) -> float:
        """A term that was picked by chance harms new rows by about as much as it seemed to help.

        So it costs twice its gain, times the chance that it is spurious. That is 1 while its
        likelihood-ratio statistic is within what the best useless term reaches, and then falls
        exponentially.
        """
        # How much each row's squared error would grow without each term.
        trimmed = min(_MOST_TRIMMED, len(self.sample) // _ROWS_PER_TRIMMED)
        gains = np.partition(parts * (parts + 2 * linearised.residuals), -trimmed, axis=1)
        robust_gains = np.maximum(gains[:, : -trimmed or None].sum(axis=1), 0)
        evidence = np.log1p(robust_gains / max(linearised.loss, 1e-40))
        # For a term on the noisiest rows, a Wald test with each row's own error is stricter.
        errors = linearised.residuals / (1 - np.minimum(_leverages(linearised), MOST_LEVERAGE))
        wald = (parts**2).sum(axis=1) ** 2 / (parts**2 @ errors**2 + TINY)
        evidence = np.minimum(evidence, np.log1p(wald / freedom))
        statistic = freedom * np.minimum(evidence, self._most_evidence) / chance
        spurious = np.exp(np.minimum(0, 1 - statistic)) * (statistic < _SIGNIFICANT)
        return 2 * float(np.maximum(gains.sum(axis=1), 0) @ spurious)


def _leverages(linearised: Linearisation) -> Floats:
    return np.einsum("kn,kn->n", linearised.basis, linearised.basis)


def _own_parts(rows: Floats, weights: Floats) -> Floats:
    """What each weighted row adds to the outputs that the other rows could not.

    With G the rows' Gram matrix, row k less its projection on the others is
    `(inv(G) @ rows)[k] / inv(G)[k, k]`.
    """
    norms = row_lengths(rows)
    normalised = np.nan_to_num(rows / norms[:, None])
    inverse = np.linalg.inv(normalised @ normalised.T + 1e-12 * np.eye(len(rows)))
    return (weights * norms / np.diag(inverse))[:, None] * (inverse @ normalised)
