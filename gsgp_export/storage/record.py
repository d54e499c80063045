"""The contents of a model file."""

from typing import Any

import msgspec

from gsgp_export.expr.graph import Graph
from gsgp_export.expr.history import History
from gsgp_export.runtime.card import Limits, Policy
from gsgp_export.runtime.intervals import Calibration
from gsgp_export.schema.schema import Schema
from gsgp_export.storage.estimates import Estimates
from gsgp_export.support.scores import CurvePoint, Scores


class Formula(msgspec.Struct, frozen=True):
    """One point of the trade-off between size and error, for rows without gaps."""

    graph: Graph
    # Under a likelihood, the root of the mean deviance.
    validation_rmse: float | None = None
    held_out: Scores | None = None
    calibration: Calibration | None = None
    # The step of the history that it was rebuilt from.
    individual: int | None = None
    # The search found that it leaves nothing but noise or rounding unexplained.
    is_law: bool = False
    # The name of the standard curve that it is, if any.
    curve: str = ""
    # Its constants with their standard errors, if it is typed or small.
    estimates: Estimates | None = None
    # Exports are written from the graph as it is, so that a refit changes only their numbers.
    keeps_form: bool = False


class Training(msgspec.Struct, frozen=True):
    method: str
    settings: dict[str, Any]
    rows: int
    # The formulas were scored before they were tuned on the held-out rows too.
    refitted: bool
    history: History
    curve: tuple[CurvePoint, ...]
    checkpoint: str | None = None
    # Of the rows that the checkpoint has seen, so that a resumed run can hold out the others.
    rows_digest: str = ""
    # The scores come from leaving out each row in turn, and choosing the formula again without it.
    leave_one_out: bool = False
    # The form was given, and each row was predicted with constants fitted without its fold.
    cross_validated: bool = False


class Record(msgspec.Struct, frozen=True):
    schema: Schema
    # In rising order of size.
    formulas: tuple[Formula, ...]
    default: int = 0
    policy: Policy = Policy()
    limits: Limits = Limits()
    training: Training | None = None
    # With several targets, the fields above are the first one's, and these are the rest.
    others: tuple["Record", ...] = ()
    # Under a likelihood: the generalised linear model and the constant, to compare with.
    baselines: tuple[Formula, ...] = ()
    # Only in the file, where lookups refer to these. See `storage.tables`.
    tables: tuple[tuple[float, ...], ...] = ()

    @property
    def has_log_target(self) -> bool:
        """Whether the formulas were fitted to the target's logarithm."""
        return bool(self.training and self.training.settings.get("log_target"))
