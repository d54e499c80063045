"""The predictor that computes a formula with numpy."""

from functools import cached_property
from typing import Any

import numpy as np

from gsgp_export.expr.graph import AnyGraph
from gsgp_export.expr.plan import make_plan
from gsgp_export.expr.program import Program
from gsgp_export.runtime.card import Card, Policy
from gsgp_export.runtime.guards import unused_inputs
from gsgp_export.runtime.long_batches import LONG_BATCH_ROWS, Columns, LongBatchProgram
from gsgp_export.runtime.notices import (
    InputTally,
    count_implausible,
    implausible_notices,
)
from gsgp_export.runtime.outputs import PREDICTION, NamedOutput, deploy
from gsgp_export.runtime.predictor import Predictor
from gsgp_export.schema.encode import (
    encode,
    encode_columns,
    has_columns,
    refuse_infinity,
)
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Floats


class GraphPredictor(Predictor):
    """Computes a formula with numpy.

    Parameters
    ----------
    graph : Graph or VectorGraph
        The formula, for rows without gaps. With several outputs, predictions have a column each.
    card : Card
        The schema, and the policy for gaps and for inputs outside the training range.
    """

    def __init__(self, graph: AnyGraph, card: Card) -> None:
        self.graph, self.card = graph, card

    def compute(self, X: Floats) -> Floats:
        """Predict encoded rows with numpy; see `Predictor.compute`."""
        if not self._is_long(X):
            return self._program(X)
        return self._long_batch_program(dict(enumerate(X.T)), len(X))

    def _is_long(self, X: Any) -> bool:
        # A plan with matrix products, as a large model's is, is the faster on any number of rows.
        return len(X) >= LONG_BATCH_ROWS and not self._program.has_matrix_products

    def _predict_with_notices(self, X: Any) -> tuple[Floats, list[str]]:
        if not (has_columns(X) and self._is_long(X)):
            return super()._predict_with_notices(X)
        card, program, tally = self.card, self._long_batch_program, InputTally(self.schema)
        columns = encode_columns(card.schema, X, program.used)

        def notice(odd: Columns) -> None:
            if any(np.isinf(values).any() for values in odd.values()):
                refuse_infinity(card.schema, columns)
            tally.add_columns(odd)

        predictions = program(columns, len(X), notice)
        if not np.isfinite(predictions).all():
            self.require_finite(encode(card.schema, X, unused=card.unused), predictions)
        implausible = implausible_notices(card, count_implausible(card, predictions))
        return predictions, [*tally.notices(card.policy), *implausible]

    def _deployed(self, name: str, level: float | None) -> NamedOutput:
        return deploy(self.graph, self.card, [name], level)[name]

    @cached_property
    def _program(self) -> Program:
        return Program(make_plan(self._deployed(PREDICTION, None).graph))

    @cached_property
    def _long_batch_program(self) -> LongBatchProgram:
        return LongBatchProgram(self.graph, self.card)


def predictions_of(
    graph: AnyGraph, schema: Schema, X: Floats, policy: Policy | None = None
) -> Floats:
    """What a model of this formula would `compute` for encoded rows."""
    card = Card(schema, policy=policy or Policy(), unused=unused_inputs(graph))
    return GraphPredictor(graph, card).compute(X)
