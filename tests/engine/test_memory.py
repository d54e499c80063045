"""What spares a large table's memory changes no result."""

import numpy as np
import pytest

from gsgp_export import GSGPRegressor
from gsgp_export.engine import problem
from gsgp_export.schema.schema import Column, Schema
from gsgp_export.support import arrays

SCHEMA = Schema((Column("a", fill=5.0), Column("b", fill=7.0)))


def test_a_large_table_without_gaps_is_read_in_place(monkeypatch):
    monkeypatch.setattr(problem, "_MOST_COPIED_BYTES", 0)
    X, features = np.array([[1.0, 2], [3, 4]]), problem.features_of(SCHEMA)
    values = problem.feature_values(SCHEMA, features, X)
    assert values.tolist() == [[1, 3], [2, 4]]
    assert np.shares_memory(values, X) and not values.flags.writeable
    X[0, 1] = np.nan
    assert problem.feature_values(SCHEMA, features, X).tolist() == [[1, 3], [7, 4]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("inputs", [3, 60])
def test_a_fit_in_place_and_in_chunks_is_the_same(monkeypatch, inputs):
    rng = np.random.default_rng(0)
    X = rng.random((300, inputs))
    y = np.sin(5 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=len(X))
    usual = GSGPRegressor(effort=0.1, random_state=0).fit(X, y).predict(X)
    monkeypatch.setattr(problem, "_MOST_COPIED_BYTES", 0)
    monkeypatch.setattr(arrays, "_CHUNK_VALUES", 500)
    sparing = GSGPRegressor(effort=0.1, random_state=0).fit(X, y).predict(X)
    np.testing.assert_allclose(sparing, usual, atol=1e-3)
