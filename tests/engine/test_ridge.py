import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge

from gsgp_export.engine.ridge import fit_ridge


@pytest.mark.parametrize(("rows", "inputs"), [(200, 5), (60, 40), (80, 120)])
def test_it_predicts_as_well_as_bayesian_ridge(rows, inputs):
    rng = np.random.default_rng(0)
    X, new = rng.standard_normal((2, rows, inputs))
    slopes = rng.standard_normal(inputs) / inputs**0.5
    y = X @ slopes + 5 + 0.5 * rng.standard_normal(rows)
    predictions = (
        fit_ridge(X.T, y, np.ones(rows)).predict(new.T),
        BayesianRidge().fit(X, y).predict(new),
    )
    ours, theirs = (np.std(predicted - new @ slopes) for predicted in predictions)
    assert ours < 1.1 * theirs
