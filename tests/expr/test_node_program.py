import numpy as np
import pytest

from gsgp_export.expr.graph import Builder
from gsgp_export.expr.node_program import NodeProgram
from gsgp_export.expr.plan import make_plan
from gsgp_export.expr.program import Program
from gsgp_export.support.arrays import column_extremes
from tests.symbolic.formulas import random_graph, sample_rows


def node_by_node(graph, X):
    result = np.empty((len(graph.outputs), len(X)))
    with np.errstate(all="ignore"):
        NodeProgram(graph)(dict(enumerate(X.T)), result)
    return result.T.squeeze()


def test_it_computes_what_a_plan_does():
    X = np.vstack([sample_rows(), [[np.nan, 1, 2], [0, 0, 0]]])
    for seed in range(300):
        graph = random_graph(seed)
        np.testing.assert_allclose(node_by_node(graph, X), Program(make_plan(graph))(X), 1e-5, 1e-8)


def test_several_outputs():
    b = Builder(2)
    product = b.apply("mul", 0, 1)
    graph = b.vector_graph([b.sum([(2, product), (-1, 0)], 1), product, 1, b.const(3)])
    x, y = (X := np.random.default_rng(0).normal(size=(20, 2))).T
    expected = np.column_stack([2 * (x * y) - x + 1, x * y, y, np.full(len(X), 3)])
    np.testing.assert_array_equal(node_by_node(graph, X), expected)


@pytest.mark.parametrize("rows", [0, 1, 341, 342, 1000, 100_000])
@pytest.mark.parametrize("order", "CF")
def test_column_extremes(rows, order):
    X = np.random.default_rng(rows).normal(size=(rows, 3)).copy(order)
    X[rows // 2 :, 1] = np.nan
    expected = X.min(axis=0, initial=np.inf), X.max(axis=0, initial=-np.inf)
    np.testing.assert_array_equal(column_extremes(X), expected)
