"""Tables of effects as people and sympy get them, and the way back."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy

from gsgp_export import GSGPError
from gsgp_export.expr.graph import lookups
from gsgp_export.expr.ranges import node_ranges
from gsgp_export.report.formula import formula_section
from gsgp_export.symbolic.importers import from_sympy, from_text
from gsgp_export.symbolic.source import sympy_source
from tests.exports.models import WOOD, beam, model_of, numbers, with_effects
from tests.exports.oracle import rows_in_range

AWKWARD = ("it's", 'a"b', "}", "x: 1, y", "else", "#1", "a\\b", "温度", "<b>", "=\U000e0001")


def simple():
    def build(b):
        return b.sum([(2, 0), (1, b.lookup(1, 0.25, [1.5, -2, 1 / 3]))])

    return model_of(build, (*numbers(1), WOOD))


def shops(count):
    """A model, and rows that hold all its levels."""
    model = with_effects(beam(), sorted([*AWKWARD, *map("s{}".format, range(count))]))
    X = rows_in_range(model.schema, 400)
    columns = {}
    for k, column in enumerate(model.schema.columns):
        if column.categories:
            X[:, k] = np.arange(400) % len(column.categories)
        labels = column.categories
        columns[column.name] = [labels[int(x)] for x in X[:, k]] if labels else X[:, k]
    return model, X, pd.DataFrame(columns)


def test_a_short_table_is_shown_below_its_formula():
    model = simple()
    assert model.text().split("\n") == [
        "y = 2*x1 + effect(wood)",
        "effect(wood) = {'ash': 1.5, 'elm': -2, 'oak': 0.3333, else: 0.25}",
    ]
    assert r"\begin{cases} 1.5 & \mathrm{ash} \\ -2 & \mathrm{elm}" in model.latex()
    table = "wood", {"ash": 1.5, "elm": -2, "oak": 1 / 3}, 0.25
    assert model.effects == {"effect(wood)": table}


def test_a_tables_numbers_count_once_and_each_use_as_a_function_of_one_input():
    def thrice(b):
        effect = b.lookup(0, 0, [1, 2, 3])
        return b.sum([(1, b.apply(op, effect)) for op in ("sin", "cos", "exp")])

    model = model_of(thrice, [WOOD])
    assert len(list(sympy.preorder_traversal(model.sympy()))) == 1 + 3 * 3
    assert model.n_nodes == 1 + 3 * 3 + 4


def test_the_range_of_a_lookup_takes_in_its_default():
    graph = model_of(lambda b: b.lookup(0, -1, [1, 5, 3]), [WOOD]).graph
    assert node_ranges(graph.nodes, [(0, 2)])[-1] == (-1, 5, False)


def test_a_long_table_is_summed_up_and_every_format_of_show_can_give_it(cli):
    model, _, frame = shops(200)
    assert "# effect2(shop): 210 levels, from" in model.text()
    with pytest.raises(GSGPError, match="show --all"):
        from_text(model.text(), data=frame)
    model.save("m.pkl")
    assert cli("show", "m.pkl", "--all").stdout.count("'s199': ") == 2
    effects = json.loads(cli("show", "m.pkl", "--format", "json").stdout)["effects"]
    assert effects["effect(shop)"]["levels"] == model.effects["effect(shop)"].levels
    assert "is a table of 210 levels" in cli("show", "m.pkl", "--format", "latex").stdout
    page = str(formula_section(model))
    assert "(110 more," in page
    assert "<b>" not in page


@pytest.mark.parametrize("count", [5, 200])
def test_text_and_sympy_read_back(count):
    model, X, frame = shops(count)
    wanted, names = model.compute(X), model.schema.names
    np.testing.assert_allclose(
        from_text(model.text(whole=True), data=frame).predict(frame), wanted, atol=2e-4
    )
    expression = pickle.loads(pickle.dumps(model.sympy()))
    np.testing.assert_allclose(sympy.lambdify(model.symbols, expression)(*X.T), wanted)
    definitions, result = sympy_source(model.readable, model.schema)
    text = "\n".join([*map(" = ".join, definitions.items()), result])
    for found in (from_sympy(expression, names, data=frame), from_text(text, data=frame)):
        assert sorted(n.values for n in lookups(found.graph.nodes)) == sorted(
            n.values for n in lookups(model.graph.nodes)
        )


def test_sympy_computes_the_printed_form_and_the_expression_alike():
    model = simple()
    printed = sympy.sympify(sympy_source(model.readable, model.schema)[1])
    for expression in (printed, model.sympy()):
        assert float(expression.subs({"x1": 1, "wood": 0}).evalf()) == 3.5


def test_a_level_that_a_table_lacks_gets_its_default():
    data = pd.DataFrame({"the wood": ["oak", "ash", "elm"]})
    text = "f(`the wood`) = {'Oak': 1, \"ash\": -2e0, else: 7}\ny = 2*f(`the wood`)"
    assert from_text(text, data=data).predict(data).tolist() == [2, -4, 14]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("effect(wood) = {'oak': 1}", "no value for other levels"),
        ("effect(wood) = {'oak': 1, 'oak': 2, else: 0}", "has this entry already"),
        ("effect(wood) = {'oak' 1, else: 0}", "no entry of a table"),
        ("effect(wood) = {'oak': 1e999, else: 0}", "no entry of a table"),
        ("effect(wood) = {'teak': 1, else: 0}", "lists 'teak', which 'wood' lacks"),
        ("effect(wood) = {else: 0}\neffect(wood) = {else: 1}", "already defined"),
        ("effect = {else: 0}", "table is out of place"),
        ("effect(wood) = {else: 0}; effect(x) = {else: 0}; z = y + effect(x)", "needs categories"),
    ],
)
def test_a_wrong_table_gets_a_clear_error(table, message):
    with pytest.raises(GSGPError, match=message):
        from_text(
            f"y = effect(wood)\n{table}", data=pd.DataFrame({"wood": ["oak", "ash"], "x": [1, 2]})
        )
