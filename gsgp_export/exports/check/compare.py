"""Compare what an export computes with what the model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsgp_export.errors import GSGPError
from gsgp_export.exports.check import probes
from gsgp_export.exports.check.tolerance import (
    TOLERANCES,
    differences,
    has_extreme_step,
    ill_conditioned,
    largest_terms,
)
from gsgp_export.exports.language import ExportOptions
from gsgp_export.exports.trial import RunOutputs, exported_names
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.runtime import guards
from gsgp_export.runtime.card import Limits
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.runtime.outputs import FLAGS, PREDICTION, deploy
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Bools, Floats, Ints
from gsgp_export.support.messages import counted, listing, quote

_SELF_TEST_ROWS = 8
# Past this share of the ordinary rows the check would say too little, so none is left out.
_MOST_EXCUSED = 0.25


class SelfTestRows(NamedTuple):
    """Rows with their right answers, for an export that tests itself."""

    rows: Floats
    predictions: Floats
    tolerances: Floats
    flags: Ints


@dataclass(frozen=True)
class Agreement:
    """How closely an export agrees with `predict`. It prints as a report."""

    rows: int
    # In the target's units, inside the training ranges or else the standard ones.
    largest_difference: float
    # On any row, as a share of the scale that `tolerance` is a share of.
    largest_share: float
    tolerance: float
    runs: tuple[str, ...]
    unsettled_rows: int
    checked_limits: bool
    # Rows on which the host gives no value, because a step of the formula is beyond it.
    valueless_rows: int = 0

    def __str__(self) -> str:
        text = (
            f"Largest difference from predict: {self.largest_difference:.2g} inside the ranges; "
            f"{self.largest_share:.2g} of the scale on all {self.rows:,} rows, where "
            f"{self.tolerance:g} is allowed.\nRun with: {'; '.join(self.runs)}."
        )
        if self.unsettled_rows:
            text += (
                f"\nLeft out {counted(self.unsettled_rows, 'row')} on which rounding alone decides "
                "the formula's value, as beside a pole."
            )
        if self.valueless_rows:
            text += (
                f"\nThe export gives no value on {counted(self.valueless_rows, 'row')} where "
                "predict has one, because a step of the formula is undefined or extreme there."
            )
        return text + "\nThe declared limits hold." * self.checked_limits


class Check:
    """Chooses the rows `X` to run an export on, and compares its outputs with the model's."""

    def __init__(
        self, model: GraphPredictor, options: ExportOptions, data: Floats | None = None
    ) -> None:
        self.model, self.options = model, options
        self.tolerance = TOLERANCES[options.dtype]
        schema, limits = model.schema, model.card.limits
        self.ordinary = ordinary = probes.ordinary_rows(model)
        self._slopes = dict.fromkeys(limits.increasing, 1) | dict.fromkeys(limits.decreasing, -1)
        sweeps = [probes.sweeps(schema, ordinary, position) for position in self._slopes]
        parts = [*sweeps, ordinary, probes.awkward_rows(schema, ordinary)]
        self._swept = sum(map(len, sweeps))
        self._ordinary_rows = slice(self._swept, self._swept + len(ordinary))
        X = np.concatenate(parts if data is None else [*parts, data])
        self.X = probes.as_given(X, schema, options)
        self.expected = model.compute(self.X)
        self._inside = (model.outputs(self.X, [FLAGS])[FLAGS] & guards.Flag.OUT_OF_RANGE) == 0
        self._graph = deploy(model.graph, model.card, [PREDICTION])[PREDICTION].unchecked
        self._has_ranges = all(c.categories or c.low is not None for c in schema.columns)
        self._spread = self._target_spread()

    def agrees(self, predictions: Floats) -> bool:
        """Whether these are the model's values in float64, with no row excused."""
        errors = differences(predictions, self.expected)
        return bool((self._shares(errors, "float64") <= TOLERANCES["float64"]).all())

    def judge(self, runs: list[RunOutputs]) -> Agreement:
        """Report how closely the runs agree with the model, or raise GSGPError if they do not."""
        require_outputs(runs, self.options)
        return self.compare(runs)

    def compare(self, runs: list[RunOutputs]) -> Agreement:
        """Judge whichever outputs the runs have."""
        expected = self.expected
        if self.options.no_value != "NaN":
            expected = np.where(np.isinf(expected), np.nan, expected)
        errors = np.array([differences(run.values[PREDICTION], expected) for run in runs])
        valueless = self._valueless(runs[0].values[PREDICTION])
        errors[:, valueless | ~self._judged()] = 0
        shares = self._shares(errors.max(axis=0), self.options.dtype)
        excused = self._excused(shares > self.tolerance)
        shares[excused], errors[:, excused] = 0, 0
        if shares.max() > self.tolerance:
            row = int(shares.argmax())
            raise self._disagreement(runs[errors[:, row].argmax()], row)
        for run in runs:
            self._judge_derived(run)
            self._judge_limits(run)
        typical = self._inside if self._has_ranges else self._ordinary_rows
        return Agreement(
            rows=int(self._judged().sum()),
            largest_difference=float(errors[:, typical].max(initial=0)),
            largest_share=float(shares.max()),
            tolerance=self.tolerance,
            runs=tuple(dict.fromkeys(run.label for run in runs)),
            unsettled_rows=int(excused.sum()),
            checked_limits=self.model.card.limits != Limits(),
            valueless_rows=int(valueless.sum()),
        )

    def self_test_rows(self) -> SelfTestRows:
        """A few rows for a device to test itself on: ordinary ones, gaps, and infinity."""
        return self_test_rows(self.model, [self])

    def allowed_errors(self, X: Floats) -> Floats:
        """How far an export may be off on each row; NaN where rounding alone would pass that."""
        allowed = self.tolerance * np.maximum(self._spread, self._terms(X, self.options.dtype))
        unsettled = ill_conditioned(self._graph, X, allowed, self.options.dtype)
        return np.where(unsettled, np.nan, allowed)

    def _target_spread(self) -> float:
        if self.model.schema.target_spread:
            return self.model.schema.target_spread
        values = self.model.compute(self.ordinary)
        # Quartiles, because one row beside a pole would inflate a standard deviation.
        return float(np.ptp(np.quantile(values[np.isfinite(values)], (0.25, 0.75)))) / 1.35

    def _is_held_to_spread(self, dtype: str) -> bool:
        return dtype == "float32" and self._has_ranges and self._spread > 0

    def _terms(self, X: Floats, dtype: str) -> Floats:
        return np.zeros(len(X)) if self._is_held_to_spread(dtype) else largest_terms(self._graph, X)

    def _shares(self, errors: Floats, dtype: str) -> Floats:
        """Each error as a share of the larger of the spread and the row's largest term."""
        scales = np.full(len(errors), self._spread)
        # The terms are costly to find, and matter only where an error is large for the spread.
        large = errors > 1e-3 * TOLERANCES[dtype] * scales
        if large.any():
            scales[large] = np.maximum(self._spread, self._terms(self.X[large], dtype))
        with np.errstate(all="ignore"):
            return np.where(errors == 0, 0.0, errors / scales)

    def _judged(self) -> Bools:
        """The rows to compare: in float32, none that is extrapolated."""
        if self.options.dtype == "float64" or self.model.card.policy.out_of_range != "extrapolate":
            return np.ones(len(self.X), dtype=bool)
        return self._inside | np.isinf(self.X).any(axis=1)

    def _valueless(self, predictions: Floats) -> Bools:
        """The rows on which a host without infinities rightly gives no value."""
        rows = np.isnan(predictions) & np.isfinite(self.expected)
        if self.options.largest_step is None:
            return np.zeros_like(rows)
        rows[rows] = has_extreme_step(self._graph, self.X[rows], self.options.largest_step)
        if (share := rows[self._ordinary_rows].mean()) >= _MOST_EXCUSED:
            raise GSGPError(
                f"The export gives no value on {share:.0%} of ordinary rows, because a step of the "
                "formula is undefined or extreme there, and its host cannot go on from such a "
                "step. Export another formula, or in another language."
            )
        return rows

    def _excused(self, failing: Bools) -> Bools:
        """The failing rows on which the formula is too ill-conditioned to compare."""
        dtype = self.options.dtype
        if self._is_held_to_spread(dtype) or not failing.any():
            return np.zeros_like(failing)
        excused = failing & (evaluate(guards.veto(self.model.card), self.X) == 0)
        X = self.X[excused]
        allowed = self.tolerance * np.maximum(self._spread, self._terms(X, dtype))
        excused[excused] = ill_conditioned(self._graph, X, allowed, dtype)
        return excused & (excused[self._ordinary_rows].mean() < _MOST_EXCUSED)

    def _disagreement(self, run: RunOutputs, row: int) -> GSGPError:
        found = (
            f"gives {run.values[PREDICTION][row]:.17g} where predict gives "
            f"{self.expected[row]:.17g}, on the row {self._row_text(row)}"
        )
        if self.options.dtype == "float64":
            return GSGPError(f"The export differs from the model: with {run.label} it {found}.")
        return GSGPError(
            f"float32 is too coarse for this model: the export {found}, and {self.tolerance:g} of "
            f"the target's spread ({self._spread:.4g}) is allowed. Export in float64, or shift "
            "inputs that are large beside their range towards zero and train again."
        )

    def _judge_derived(self, run: RunOutputs) -> None:
        """Compare the other outputs with what the library makes of the run's own predictions."""
        predictions = run.values[PREDICTION]
        expected = self.model.outputs(self.X, run.values, self.options.interval, predictions)
        for name, wanted in expected.items():
            errors = differences(run.values[name], wanted)
            if wanted.dtype.kind == "i":
                wrong = errors > 0
            else:
                sizes = np.nan_to_num(np.abs(wanted) + np.abs(predictions), posinf=0)
                wrong = (errors > self._rounding() * sizes) & self._judged()
            if wrong.any():
                row = int(wrong.argmax())
                raise GSGPError(
                    f"The export's output {name!r} is {run.values[name][row]:.17g} where the "
                    f"model's is {wanted[row]:.17g}, with {run.label} on the row "
                    f"{self._row_text(row)}."
                )

    def _judge_limits(self, run: RunOutputs) -> None:
        limits, values = self.model.card.limits, run.values[PREDICTION]
        for sign, word, bound in ((1, "upper", limits.high), (-1, "lower", limits.low)):
            if bound is not None:
                beyond = sign * (values - bound) > self._rounding() * abs(bound)
                if beyond.any():
                    row = int(beyond.argmax())
                    raise GSGPError(
                        f"The export breaks its {word} bound of {bound:g}: it gives "
                        f"{values[row]:.17g} on the row {self._row_text(row)}. Train it again."
                    )
        runs = np.split(values[: self._swept], len(self._slopes)) if self._slopes else []
        for (position, sign), swept in zip(self._slopes.items(), runs, strict=True):
            swept = swept.reshape(-1, probes.SWEEP_STEPS)
            slack = self.tolerance * self._spread + self._rounding() * np.abs(swept[:, 1:])
            if (sign * np.diff(swept) < -slack).any():
                raise GSGPError(
                    f"The export is not {'increasing' if sign > 0 else 'decreasing'} in "
                    f"{quote(self.model.schema.names[position])}, as declared. Train it again."
                )

    def _rounding(self) -> float:
        return 4 * max(float(np.finfo(self.options.dtype).eps), self.options.output_precision)

    def _row_text(self, row: int) -> str:
        return row_text(self.model.schema, self.X[row])


def require_outputs(runs: list[RunOutputs], options: ExportOptions) -> None:
    """Raise GSGPError if no run gave one of the outputs that the options ask for."""
    for name in exported_names(options):
        if not any(name in run.values for run in runs):
            raise GSGPError(f"The export did not give its output {name!r}.")


def self_test_rows(model: GraphPredictor, checks: Sequence[Check]) -> SelfTestRows:
    """Ordinary rows, gaps and infinity, on which the check of every target can judge."""
    ordinary = checks[0].ordinary
    width = ordinary.shape[1]
    X = np.concatenate([ordinary[: 4 * _SELF_TEST_ROWS], np.full((1, width), np.nan)])
    allowed = np.column_stack([check.allowed_errors(X) for check in checks])
    settled = np.flatnonzero(~np.isnan(allowed).any(axis=1))
    kept = np.union1d(settled[:_SELF_TEST_ROWS], settled[-1:])
    kept = kept[~np.isinf(model.compute(X[kept])).reshape(-1, len(checks)).any(axis=1)]
    X = np.vstack([X[kept], np.full(width, np.inf)])
    predictions, allowed = model.compute(X), np.vstack([allowed[kept], np.zeros(len(checks))])
    flags = model.outputs(X, [FLAGS])[FLAGS]
    return SelfTestRows(X, predictions, allowed.reshape(predictions.shape), flags)


def row_text(schema: Schema, row: Floats) -> str:
    """An encoded row for a message, with every digit."""
    cells = zip(schema.names, row.tolist(), strict=True)
    return listing([f"{quote(name)}={value!r}" for name, value in cells], show=str)
