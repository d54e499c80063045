import warnings

import numpy as np
import pytest

from gsgp_export import GSGPError, Model
from gsgp_export.expr.graph import Builder
from gsgp_export.expr.node_program import NodeProgram
from gsgp_export.expr.plan import make_plan
from gsgp_export.expr.program import Program
from gsgp_export.runtime.long_batches import LONG_BATCH_ROWS
from gsgp_export.schema.schema import Column, Schema
from gsgp_export.storage.record import Formula, Record
from gsgp_export.support.arrays import column_extremes
from tests.symbolic.formulas import random_graph, sample_rows


def test_it_computes_what_a_plan_does():
    X = np.vstack([sample_rows(), [[np.nan, 1, 2], [0, 0, 0]]])
    for seed in range(300):
        graph = random_graph(seed)
        np.testing.assert_allclose(NodeProgram(graph)(X), Program(make_plan(graph))(X), 1e-5, 1e-8)


def test_several_outputs_and_several_blocks():
    b = Builder(2)
    product = b.apply("mul", 0, 1)
    graph = b.vector_graph([b.sum([(2, product), (-1, 0)], 1), product, 1, b.const(3)])
    x, y = (X := np.random.default_rng(0).normal(size=(20_000, 2))).T
    expected = np.column_stack([2 * (x * y) - x + 1, x * y, y, np.full(len(X), 3)])
    np.testing.assert_array_equal(NodeProgram(graph)(X), expected)


@pytest.mark.parametrize("rows", [0, 1, 341, 342, 1000, 100_000])
@pytest.mark.parametrize("order", "CF")
def test_column_extremes(rows, order):
    X = np.random.default_rng(rows).normal(size=(rows, 3)).copy(order)
    X[rows // 2 :, 1] = np.nan
    expected = X.min(axis=0, initial=np.inf), X.max(axis=0, initial=-np.inf)
    np.testing.assert_array_equal(column_extremes(X), expected)


@pytest.mark.parametrize("out_of_range", ["extrapolate", "clamp", "nan"])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("odd", [1, np.nan, np.inf, -999, -1, 0.5, 2, 20])
def test_one_odd_row_in_a_long_batch_is_treated_as_it_is_alone(out_of_range, column, odd):
    wood = Column("wood", "category", categories=("ash", "oak"), frequencies=(0.75, 0.25))
    schema = Schema((Column("load", low=0.0, high=10.0, fill=4.0), wood), missing=(-999.0,))
    b = Builder(2)
    graph = b.graph(b.sum([(1, 0), (10, b.apply("equal", 1, b.const(1)))]))
    model = Model(Record(schema, (Formula(graph),))).with_policy(out_of_range=out_of_range)
    X = np.ones((LONG_BATCH_ROWS, 2))
    X[7, column] = odd
    np.testing.assert_array_equal(model.compute(X)[6:8], [11, *model.compute(X[7:8])])


def outcome(model, X):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return model.predict(X)[:40].tobytes(), [str(each.message) for each in caught]
        except GSGPError as error:
            return str(error)


@pytest.mark.parametrize("marker", [-999.0, 5.0])
def test_a_long_batch_gets_the_warnings_and_errors_of_its_odd_rows(marker):
    columns = tuple(Column(name, low=0.0, high=10.0, fill=4.0) for name in "abc")
    b = Builder(3)
    formula = Formula(b.graph(b.sum([(1, 0), (2, 1)])))
    model = Model(Record(Schema(columns, missing=(marker,), target_range=(0.0, 30.0)), (formula,)))
    rng, seen = np.random.default_rng(0), set()
    for _ in range(60):
        X = np.ones((50_000, 3))
        count = rng.integers(4)
        odd = rng.choice([np.nan, np.inf, marker, -1, 7, 50], count)
        X[rng.integers(40, size=count), rng.integers(3, size=count)] = odd
        whole = outcome(model, X)
        assert whole == outcome(model, X[:40])
        seen.add(-1 if isinstance(whole, str) else len(whole[1]))
        if not isinstance(whole, str):
            assert outcome(model, X[::-1].copy())[1] == whole[1]
    assert seen >= {-1, 0, 1, 2}
