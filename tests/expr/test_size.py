import pytest
import sympy

from gsgp_export.expr.graph import Builder
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.expr.size import graph_size, size_text
from gsgp_export.symbolic.importers import from_text
from gsgp_export.symbolic.to_sympy import to_expression
from tests.symbolic.formulas import doubling, gated_sum, model_of, random_graph


def sympy_size(expression):
    return sum(1 for _ in sympy.preorder_traversal(expression))


def test_size_never_undercounts_and_is_nearly_always_exact():
    exact, used = 0, set()
    for seed in range(500):
        graph = random_graph(seed)
        model = model_of(graph)
        unsimplified = sympy_size(to_expression(graph, model.symbols))
        assert max(sympy_size(model.sympy()), unsimplified) <= model.n_nodes, seed
        exact += unsimplified == model.n_nodes
        used |= {node.op for node in graph.nodes}
    assert used >= OPERATORS.keys() - {"add", "sub", "neg"}
    assert exact > 470


@pytest.mark.parametrize(
    "text",
    ["x*x*x", "3*x*y/z**2", "x/(y*z)", "2*pi_*sqrt(x/y)", "x/sqrt(1 - y**2)", "exp(-x*y) + 1"],
)
def test_size_is_that_of_sympys_own_form(text):
    assert from_text(text).n_nodes == sympy_size(sympy.sympify(text))


def test_size_of_gates_and_of_a_sum_written_in_groups():
    b = Builder(1)
    long = b.graph(b.sum((k + 2, b.apply("max", 0, b.const(k))) for k in range(2100)))
    for graph in gated_sum(20), long:
        assert graph_size(graph) == sympy_size(to_expression(graph, model_of(graph).symbols))


def test_a_size_too_large_for_a_float_can_be_told():
    assert size_text(graph_size(doubling(1100))) == "about 10^332"
    assert size_text(12345) == "12,345"
