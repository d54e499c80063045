"""The objective of yes/no targets, counts and amounts."""

from functools import partial

import numpy as np

from gsgp_export.engine.output import LOG, LOGIT
from gsgp_export.engine.reweighting.response import Response
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.graph import Graph
from gsgp_export.runtime.graph_predictor import predictions_of
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Floats
from gsgp_export.support.likelihoods import Likelihood, Tweedie
from gsgp_export.support.messages import option, quote
from gsgp_export.support.scores import Scores, likelihood_score
from gsgp_export.training.objective import Objective, WorkingRows, baseline_features, require_all

# Up to this many rows, walking a graph is quicker than planning a program for it.
_FEW_ROWS = 20_000


def exposures(rows: Dataset) -> Floats:
    """Each row's exposure, which is 1 where the schema has none."""
    position = rows.schema.exposure
    return np.ones(len(rows)) if position is None else rows.X[:, position]


class Deviance(Objective):
    """Maximum likelihood, with a logistic or a logarithmic link."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self._power = likelihood.power if isinstance(likelihood, Tweedie) else None
        self.link, self.least = LOGIT if self._power is None else LOG, 0.0
        # Only the gamma's errors are in proportion to the mean, and only it has no zeros.
        self.has_intervals, self.has_relative_errors = self._power is not None, self._power == 2

    def check(self, rows: Dataset) -> None:
        y, rule = rows.y, f"Under the loss {rows.schema.loss} the target must be"
        if self._power == 2:
            remedy = f"For amounts with zeros, set {option('loss')} to tweedie."
            require_all(rows, y, y > 0, f"{rule} above 0", remedy)
        require_all(rows, y, y >= 0, f"{rule} at least 0", "Correct or leave out such rows.")
        if rows.schema.exposure is not None:
            values, name = exposures(rows), quote(rows.schema.names[rows.schema.exposure])
            rule = f"The exposure {name} must be above 0"
            require_all(rows, values, values > 0, rule, "Correct or leave out such rows.")

    def response(self, rows: Dataset, schema: Schema) -> Response:
        """A count's deviance is its rate's, times a power of the exposure."""
        exposure, weights = exposures(rows), rows.relative_weights
        parts = exposure ** (2 - (self._power or 2))
        scale = float(np.average(parts, weights=weights))
        weights = weights * parts / np.mean(weights * parts)
        sums_of = partial(_sums, schema, rows.X)
        return Response(self.likelihood, rows.y / exposure, weights, scale, sums_of)

    def working_rows(self, rows: Dataset) -> WorkingRows:
        response = self.response(rows, rows.schema)
        slopes, curvatures = self.likelihood.derivatives(response.observed, response.constant)
        steps = slopes / curvatures if np.ptp(response.observed) else 0.0
        return WorkingRows(response.constant + steps, response.weights)

    def needs_floor(self, rows: Dataset) -> bool:
        return False

    def loss(self, rows: Dataset, predicted: Floats) -> float:
        return float(np.sqrt(self.row_losses(rows, predicted).mean()))

    def row_losses(self, rows: Dataset, predicted: Floats) -> Floats:
        return rows.relative_weights * self.likelihood.deviances(
            rows.y, self.likelihood.link(predicted)
        )

    def scores(self, rows: Dataset, predicted: Floats) -> Scores:
        return likelihood_score(self.likelihood, rows.y, predicted, rows.weights)

    def baselines(self, schema: Schema, fitted: Dataset, held: Dataset) -> tuple[Floats, Floats]:
        response = self.response(fitted, schema)
        values, others = baseline_features(schema, fitted, self.working_rows(fitted), held)
        linear, constant = response.line(values).predict(others), response.constant[:1]
        means, exposure = self.likelihood.means, exposures(held)
        return exposure * means(linear), exposure * means(constant)


def _sums(schema: Schema, X: Floats, graph: Graph) -> Floats:
    # Only the predictor fills gaps.
    if len(X) <= _FEW_ROWS and not np.isnan(X).any():
        return evaluate(graph, X)
    return predictions_of(graph, schema, X)
