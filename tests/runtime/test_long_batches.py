import warnings

import numpy as np
import pandas as pd
import pytest

from gsgp_export import GSGPError, Model
from gsgp_export.expr.graph import Builder
from gsgp_export.runtime.long_batches import LONG_BATCH_ROWS
from gsgp_export.schema.schema import Column, Schema
from gsgp_export.storage.record import Formula, Record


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


def wide_model():
    """2*load + 10*(wood is oak), beside a number and a category that it does not read."""
    levels = {"categories": ("ash", "oak"), "frequencies": (0.75, 0.25)}
    numbers = [Column(name, low=0.0, high=10.0, fill=4.0) for name in ("idle", "load")]
    categories = [Column(name, "category", **levels) for name in ("wood", "handle")]
    b = Builder(4)
    graph = b.graph(b.sum([(2, 1), (10, b.apply("equal", 2, b.const(1)))]))
    return Model(Record(Schema((*numbers, *categories), missing=(-9.0,)), (Formula(graph),)))


def as_frame(X):
    frame = pd.DataFrame(X, columns=["idle", "load", "wood", "handle"])
    labels = {name: frame[name].map({0: "ash", 1: "oak"}) for name in ("wood", "handle")}
    return frame.assign(**labels).iloc[:, ::-1]


SHAPES = [np.array, np.asfortranarray, np.float32, np.ndarray.tolist, as_frame]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [5, 2 * LONG_BATCH_ROWS])
def test_inputs_that_the_formula_does_not_use_are_left_to_check(shape, rows):
    model, X = wide_model(), np.ones((rows, 4))
    X[:4, 0] = X[:4, 3] = np.nan, np.inf, -9, 50
    assert outcome(model, shape(X)) == (np.full(min(rows, 40), 12.0).tobytes(), [])
    assert model.check(X)[:5].tolist() == [3, 6, 3, 6, 0]


@pytest.mark.parametrize("shape", SHAPES)
def test_odd_rows_in_any_block_are_counted_and_named(shape):
    model, X = wide_model(), np.ones((70_000, 4))
    X[[3, 40_000, -1], 1], X[-1, 2] = (50, -9, -1), 7
    with pytest.warns() as caught:
        assert model.predict(shape(X))[[0, 3, 40_000, -1]].tolist() == [12, 110, 18, 0.5]
    assert [str(each.message).split(":")[0] for each in caught] == [
        "1 gap in 'load'",
        "1 missing or unseen category value in 'wood'",
        "2 rows outside the training range of 'load'",
    ]
    X[60_000, 1] = -np.inf
    assert outcome(model, shape(X)).startswith("Row 60001, column 'load': ")
