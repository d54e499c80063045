"""The scikit-learn estimator."""

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gsgp_export.engine.methods import METHODS
from gsgp_export.errors import GSGPError, InputWarning
from gsgp_export.model import Model
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.encode import encode
from gsgp_export.schema.frames import is_frame, is_series
from gsgp_export.schema.from_arrays import dataset_from_arrays, datasets_from_arrays
from gsgp_export.schema.schema import Schema
from gsgp_export.schema.true_values import has_several_targets, scoring_datasets
from gsgp_export.support.arrays import Floats
from gsgp_export.support.messages import target_notices
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.option_help import numpydoc_parameters
from gsgp_export.training.options import TrainingOptions
from gsgp_export.training.screening.data_warnings import data_warnings
from gsgp_export.training.targets import coverage_notices, train_targets
from gsgp_export.training.train import Trained, Trainer

_NUMERIC = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


@dataclass(kw_only=True, repr=False, eq=False)
class GSGPRegressor(RegressorMixin, BaseEstimator, TrainingOptions):
    """Finds a formula for y, by geometric semantic genetic programming with Adam.

    Parameters
    ----------
    {options}
    test_size : float, default=0.0
        The share of rows held out to score the model and calibrate its intervals. 0 fits once.
        Up to 40 rows are all fitted, and scored by leaving out each in turn.
    refit : bool, default=True
        After scoring on held-out rows, tune the formulas' constants on all rows (auto only).
    warm_start : bool, default=False
        Carry on from `model_`, which may also be set to a loaded model.
    n_jobs : int, default=None
        As in joblib. The model does not depend on it.
    random_state : int or RandomState, default=None
        An int gives the same model as that `--seed`.

    Attributes
    ----------
    model_ : Model
        The formula, which predicts, saves and exports itself.
    curve_ : list of (step, train_rmse, validation_rmse, test_rmse)
        The learning curve of the scored fit. With several targets, a dict of these by name.
    distrusted_rows_ : ndarray of int
        The positions of the rows that were left out as wild; or a dict of these by target.
    cut_short_ : bool
        Whether `max_time` ended the search early.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        The columns' names, if `X` had any.

    Notes
    -----
    Brackets name the methods that take a parameter, and what None stands for in each. Setting a
    parameter that has no effect on the chosen search is an error.
    """

    test_size: float = 0.0
    refit: bool = True
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sigma: Any = None,
        groups: Any = None,
        order: Any = None,
        test_data: tuple[Any, Any] | None = None,
    ) -> Self:
        """Search for a formula.

        Parameters
        ----------
        X : array-like or DataFrame of shape (rows, inputs)
            A pandas, polars or Arrow frame may also hold categories, booleans and dates. NaN or
            null is a gap.
        y : array-like of shape (rows,) or (rows, targets)
            The target. Of several, each gets a formula, fitted on the rows where it is not NaN.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight. A row of weight 0 changes nothing.
        sigma : array-like of shape (rows,), optional
            Each row's error bar, in place of a weight. Standard errors then follow from these.
        groups : array-like of shape (rows,), optional
            Rows with the same label stay on one side of every split.
        order : array-like of shape (rows,), optional
            Every split validates on the rows with the highest values, such as the latest.
        test_data : (X, y), optional
            Rows to score and calibrate on, in place of held-out rows.

        Returns
        -------
        GSGPRegressor
            This estimator, fitted.

        Raises
        ------
        GSGPError
            If a parameter or the data cannot be used.
        """
        trainer = Trainer(
            TrainingConfig.of(self), self._seed(), self.n_jobs, self.test_size, self.refit
        )
        several = has_several_targets(y)
        if is_frame(X):
            validate_data(self, X, y, skip_check_array=True)
        elif several:
            X = validate_data(self, X, ensure_min_samples=2, **_NUMERIC)
        else:
            X = validate_data(self, X, y, ensure_min_samples=2, y_numeric=True, **_NUMERIC)[0]
        if not (several or is_series(y)):
            y = column_or_1d(y, warn=is_frame(X))
        weights = None if sample_weight is None else np.asarray(sample_weight)
        if sigma is not None:
            weights, trainer.has_sigma = _weights_from(sigma, sample_weight), True
        roles = {"weights": weights, "groups": groups, "order": order}
        data = (
            datasets_from_arrays(X, y, **roles) if several else [dataset_from_arrays(X, y, **roles)]
        )
        tests = None if test_data is None else _test_rows([d.schema for d in data], *test_data)
        previous = getattr(self, "model_", None) if self.warm_start else None
        resumed = previous.record if previous else None
        record, targets = train_targets(trainer, data, tests, resumed)
        told = {
            name: [*self._warnings(rows, trained), *coverage_notices(rows, data)]
            for rows, (name, trained) in zip(data, targets.items(), strict=True)
        }
        for sentence in target_notices(told):
            warnings.warn(sentence, InputWarning, stacklevel=2)
        self.model_: Model = Model(record)
        self.curve_ = _by_target({name: list(t.curve) for name, t in targets.items()})
        self.distrusted_rows_ = _by_target({name: t.distrusted - 1 for name, t in targets.items()})
        self.cut_short_ = any(trained.cut_short for trained in targets.values())
        return self

    def _warnings(self, rows: Dataset, trained: Trained) -> Sequence[str]:
        estimates = trained.record.formulas[trained.record.default].estimates
        if self.formula and estimates:
            return (*trained.notices, *estimates.notices)
        return (*trained.warnings, *data_warnings(rows))

    def predict(self, X: Any) -> Floats:
        """Evaluate the formula.

        Parameters
        ----------
        X : array-like, DataFrame or dict of columns
            Named columns are matched by name, and others by position.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
            The predictions.
        """
        check_is_fitted(self)
        return predictions(self, X)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Give prediction intervals, after a fit with `test_size`, `test_data` or up to 40 rows.

        Parameters
        ----------
        X : array-like, DataFrame or dict of columns
            Named columns are matched by name, and others by position.
        level : float, default=0.9
            The share of new rows whose target should lie inside.

        Returns
        -------
        lower, upper : ndarray of shape (rows,) or (rows, targets)
            The edges.
        """
        predictions = self.predict(X)
        return self.model_.interval(predictions, level)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give R2 or, with several targets, the mean of each one's R2 on the rows that have it.

        Parameters
        ----------
        X : array-like, DataFrame or dict of columns
            As for `predict`.
        y : array-like of shape (rows,) or (rows, targets)
            The true values.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight.

        Returns
        -------
        float
        """
        predictions = self.predict(X)
        if predictions.ndim == 1:
            return r2_score(y, predictions, sample_weight=sample_weight)
        schemas = [card.schema for card in self.model_.card.targets]
        # With the predictions as its inputs, each target's rows keep theirs.
        parts = scoring_datasets(schemas, predictions, y, sample_weight)
        scores = [r2_score(p.y, p.X[:, k], sample_weight=p.weights) for k, p in enumerate(parts)]
        return float(np.mean(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        method = METHODS.get(self.method)
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = not (method and method.settings.is_general_purpose)
        return tags

    def _seed(self) -> int:
        generator = check_random_state(self.random_state)
        is_seed = isinstance(self.random_state, Integral)
        return int(self.random_state if is_seed else generator.randint(2**31))


# `python -OO` drops docstrings, and then this leaves an empty one.
GSGPRegressor.__doc__ = inspect.cleandoc(GSGPRegressor.__doc__ or "").replace(
    "{options}", numpydoc_parameters()
)


def predictions(estimator: Any, X: Any) -> Floats:
    """A fitted estimator's `model_` on X. Plain arrays get scikit-learn's checks first."""
    model = estimator.model_
    numeric = all(column.kind == "number" for column in model.schema.columns)
    if isinstance(X, dict) or is_frame(X) or model.schema.named or not numeric:
        return model.predict(X)
    return model.predict(validate_data(estimator, X, reset=False, **_NUMERIC))


def _weights_from(sigma: Any, sample_weight: Any) -> Floats:
    if sample_weight is not None:
        raise GSGPError("sigma takes the place of sample_weight. Give only one of them.")
    bars = column_or_1d(sigma, dtype=np.float64)
    if not (np.isfinite(bars) & (bars > 0)).all():
        raise GSGPError("sigma must give every row a number above 0.")
    return bars**-2.0


def _test_rows(schemas: list[Schema], X: Any, y: Any) -> list[Dataset]:
    return scoring_datasets(schemas, encode(schemas[0], X), y if schemas[1:] else column_or_1d(y))


def _by_target(values: dict[str, Any]) -> Any:
    """One target's value alone, and several targets' by name."""
    return values if len(values) > 1 else next(iter(values.values()))
