"""What every runnable model offers, whether numpy or onnxruntime does the arithmetic."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gsgp_export.arrays import Floats
from gsgp_export.card import Card
from gsgp_export.data.schema import Schema
from gsgp_export.expr.evaluate import evaluate


class Predictor(ABC):
    card: Card

    @property
    def schema(self) -> Schema:
        return self.card.schema

    @abstractmethod
    def compute(self, X: Floats) -> Floats:
        """Predictions for a float64 matrix in the schema's order, with no checks or warnings."""

    def predict(self, X: Any) -> Floats:
        return self.compute(np.asarray(X, dtype=np.float64))

    def interval(self, predictions: Floats, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper edges around predictions already made."""
        lower, upper = self.card.required_calibration().edges(level)
        return evaluate(lower, predictions[:, None]), evaluate(upper, predictions[:, None])

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Edges between which a share `level` of new rows' targets is expected."""
        return self.interval(self.predict(X), level)
