"""A model's methods for moving its constants to suit new rows."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Self

from gsgp_export.errors import InputWarning
from gsgp_export.expr.graph import Graph
from gsgp_export.runtime.predictor import Predictor
from gsgp_export.storage.estimates import Estimates
from gsgp_export.storage.record import Record
from gsgp_export.storage.targets import joined_record
from gsgp_export.support.messages import naming_target, target_notices

if TYPE_CHECKING:
    from gsgp_export.schema.dataset import Dataset
    from gsgp_export.training.given.recalibration import Recalibrated


class RefitMethods(Predictor):
    """The part of `Model` that refits it. The engine loads only when a refit is asked for."""

    record: Record

    @abstractmethod
    def __init__(self, record: Record) -> None:
        """See `Model`."""

    @property
    @abstractmethod
    def targets(self) -> Mapping[str, Self]:
        """See `Model.targets`."""

    @property
    @abstractmethod
    def simplified(self) -> Graph:
        """See `Model.simplified`."""

    @property
    @abstractmethod
    def estimates(self) -> Estimates | None:
        """See `Model.estimates`."""

    def refit(
        self, X: Any, y: Any, sample_weight: Any = None, *, only: str | Sequence[str] | None = None
    ) -> Self:
        """Fit the constants to new rows, and keep the form. On few rows they move little.

        Parameters
        ----------
        X : array-like, DataFrame or dict of columns
            The new rows, as for `predict`.
        y : array-like of shape (rows,) or (rows, targets)
            Their true values.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight.
        only : str or list of str, optional
            What may move: "gain", "offset", or names from `constants`. By default, all.

        Returns
        -------
        Model
            A new model, with its score and intervals from the new rows.
        """
        from gsgp_export.schema.encode import encode
        from gsgp_export.schema.true_values import scoring_datasets
        from gsgp_export.training.given.recalibration import require_least_squares

        require_least_squares(self.schema)
        schemas = [card.schema for card in self.card.targets]
        rows = scoring_datasets(schemas, encode(self.schema, X), y, sample_weight)
        record, refitted = self.refit_to(rows, only)
        for sentence in target_notices({name: r.notices for name, r in refitted.items()}):
            warnings.warn(sentence, InputWarning, stacklevel=2)
        return type(self)(record)

    def refit_to(
        self, rows: Sequence["Dataset"], only: str | Sequence[str] | None = None
    ) -> tuple[Record, dict[str, "Recalibrated"]]:
        """Do what `refit` does, on a table that has been read.

        Parameters
        ----------
        rows : sequence of Dataset
            Each target's new rows, encoded by this model's schema.
        only : str or list of str, optional
            As for `refit`.

        Returns
        -------
        record : Record
            The new model's.
        targets : dict of str to Recalibrated
            For each target, this model's error on the rows, and what there is to tell.
        """
        from gsgp_export.training.given.recalibration import recalibrate

        names = [name.strip() for name in only.split(",")] if isinstance(only, str) else only or ()
        found = {}
        for (name, model), data in zip(self.targets.items(), rows, strict=True):
            with naming_target(name) if self.record.others else nullcontext():
                found[name] = recalibrate(
                    model.record, model.simplified, model.estimates, data, names
                )
        return joined_record([refitted.record for refitted in found.values()]), found
