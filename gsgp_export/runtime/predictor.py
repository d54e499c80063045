"""What every runnable model offers, whether numpy or onnxruntime does the arithmetic."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from gsgp_export.errors import GSGPError, InputWarning
from gsgp_export.expr.plan import make_plan
from gsgp_export.expr.program import Program
from gsgp_export.runtime import guards
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.notices import (
    row_notices,
)
from gsgp_export.runtime.outputs import EDGES, FLAGS, PREDICTION, NamedOutput, deploy
from gsgp_export.schema.encode import (
    encode,
    with_level_indices,
)
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Floats, Ints
from gsgp_export.support.messages import listing

# A server's clients choose the interval's level, so the programs kept for them need a bound.
_MOST_PROGRAMS = 32


class Predictor(ABC):
    """A runnable model. A subclass computes the prediction, and the rest follows from the card.

    Attributes
    ----------
    card : Card
        The schema, checksum, policy, limits, held-out scores and calibration.
    """

    card: Card

    @property
    def schema(self) -> Schema:
        """The input columns with their ranges, and the target's name."""
        return self.card.schema

    @property
    def target_names(self) -> list[str]:
        """The targets' names, in the order of the prediction's columns."""
        return self.card.target_names

    def by_target(self) -> list["Predictor"]:
        """Return a predictor of one target for each column of the prediction."""
        count = len(self.card.targets)
        return [self] if count == 1 else [_TargetColumn(self, k) for k in range(count)]

    @abstractmethod
    def compute(self, X: Floats) -> Floats:
        """Predict rows that are already encoded, with no checks or warnings.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            float64, in the schema's order. A gap is NaN, and a category is its index.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_targets) for several targets
        """

    def predict(self, X: Any) -> Floats:
        """Predict the target for each row.

        Parameters
        ----------
        X : array, DataFrame, dict of columns or list of rows
            Named columns are matched by name, and others by position.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_targets) for several targets
            NaN only where the model's policy asks for it.

        Raises
        ------
        GSGPError
            If a column is missing, a cell cannot be read, or the formula is not finite on a row.

        Warns
        -----
        InputWarning
            For gaps, unseen categories, rows outside the training range, and predictions well
            outside the target's. Inputs that the formula does not use are left to `check`.
        """
        predictions, notices = self._predict_with_notices(X)
        for notice in notices:
            warnings.warn(notice, InputWarning, stacklevel=2)
        return predictions

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Predict the edges between which each row's target is expected.

        Parameters
        ----------
        X : array, DataFrame, dict of columns or list of rows
            As for `predict`.
        level : float, default=0.9
            The share of new rows whose target should lie between the edges.

        Returns
        -------
        lower, upper : ndarray
            Each has the shape of what `predict` returns.

        Raises
        ------
        GSGPError
            If the formula was scored on too few held-out rows for this level, or on none.
        """
        return self.interval(self.predict(X), level)

    def interval(self, predictions: Floats, level: float = 0.9) -> tuple[Floats, Floats]:
        """Find the interval's edges around predictions already made.

        Parameters
        ----------
        predictions : ndarray
            What `predict` returned.
        level : float, default=0.9
            As for `predict_interval`.

        Returns
        -------
        lower, upper : ndarray
            Each has the shape of `predictions`.
        """
        no_columns = np.empty((len(predictions), 0))
        lower, upper = self.outputs(no_columns, EDGES, level, predictions).values()
        return lower, upper

    def check(self, X: Any) -> Ints:
        """Flag the rows whose prediction deserves doubt. The exports give the same flags.

        Parameters
        ----------
        X : array, DataFrame, dict of columns or list of rows
            As for `predict`.

        Returns
        -------
        ndarray of int, of shape (n_rows,)
            The sum of 1 for a gap, 2 for a missing or unseen category, 4 for an input outside
            the training range, and 8 for a prediction well outside the target's.
        """
        is_matrix = type(X) is np.ndarray and X.dtype.kind == "f"
        # `encode` would refuse infinity, which must be flagged here.
        if is_matrix and X.shape[1:] == (len(self.schema.columns),):
            X = with_level_indices(self.schema, X)
        else:
            X = encode(self.schema, X)
        return self.outputs(X, [FLAGS])[FLAGS]

    def outputs(
        self,
        X: Floats,
        names: Iterable[str],
        level: float | None = None,
        predictions: Floats | None = None,
    ) -> dict[str, Any]:
        """Compute named outputs for rows that are already encoded.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            As for `compute`.
        names : iterable of {"prediction", "flags", "lower", "upper"}
            The outputs wanted.
        level : float, optional
            The interval's level, which "lower" and "upper" need.
        predictions : ndarray, optional
            The rows' predictions, if they are already made.

        Returns
        -------
        dict of str to ndarray
            Each output's values, in the order of `names`.
        """
        values = {}
        for name in names:
            if name == PREDICTION:
                values[name] = predictions = self.compute(X) if predictions is None else predictions
                continue
            output, program = self._compiled(name, level)
            inputs = X
            if output.reads_predictions:
                predictions = self.compute(X) if predictions is None else predictions
                inputs = np.column_stack([X, predictions] if output.reads_row else [predictions])
            values[name] = program(inputs).astype(int if output.is_integer else float, copy=False)
        return values

    def require_finite(self, X: Floats, predictions: Floats, first_row: int = 1) -> None:
        """Refuse predictions that are not finite, but for the NaN that the policy asks for.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            As for `compute`.
        predictions : ndarray
            What `compute` returned.
        first_row : int, default=1
            The number by which a message calls the first row of X.

        Raises
        ------
        GSGPError
            Naming the first row on which the formula overflows or is undefined.
        """
        finite = np.isfinite(predictions)
        if np.count_nonzero(finite) == finite.size:
            return
        suspects = np.flatnonzero(~finite.reshape(len(X), -1).all(axis=1))
        failed = suspects[self._veto(X[suspects]) == 0]
        if len(failed):
            row, names = X[failed[0]], enumerate(self.schema.names)
            cells = [f"{name}={row[k]:g}" for k, name in names if k not in self.card.unused]
            raise GSGPError(
                f"The formula has no finite value on row {failed[0] + first_row} "
                f"({listing(cells)}): it overflows or "
                "is undefined there. Check the row, or leave it out."
            )

    def _predict_with_notices(self, X: Any) -> tuple[Floats, list[str]]:
        matrix = encode(self.schema, X, unused=self.card.unused)
        predictions = self.compute(matrix)
        self.require_finite(matrix, predictions)
        return predictions, row_notices(self.card, matrix, predictions, self.card.unused)

    def _deployed(self, name: str, level: float | None) -> NamedOutput:
        return deploy(None, self.card, [name], level)[name]

    def _compiled(self, name: str, level: float | None) -> tuple[NamedOutput, Program]:
        compiled = self._programs.get((name, level))
        if compiled is None:
            if len(self._programs) >= _MOST_PROGRAMS:
                self._programs.clear()
            output = self._deployed(name, level)
            compiled = self._programs[name, level] = output, Program(make_plan(output.graph))
        return compiled

    @cached_property
    def _programs(self) -> dict[tuple[str, float | None], tuple[NamedOutput, Program]]:
        return {}

    @cached_property
    def _veto(self) -> Program:
        return Program(make_plan(guards.veto(self.card)))


class _TargetColumn(Predictor):
    """One column of another predictor's prediction."""

    def __init__(self, whole: Predictor, position: int) -> None:
        self._whole, self._position, self.card = whole, position, whole.card.targets[position]

    def compute(self, X: Floats) -> Floats:
        return self._whole.compute(X)[:, self._position]
