import numpy as np
import pandas as pd
import pytest

from gsgp_export import load
from gsgp_export.engine.mark_tables import with_mark_tables
from gsgp_export.expr.graph import lookups, reachable
from gsgp_export.expr.size import graph_size
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.schema.schema import Column
from gsgp_export.support.scores import rmse
from tests.exports.models import WOOD, model_of, numbers
from tests.generated import quick

STORES = 30
EFFECTS = 5 * np.random.default_rng(3).standard_normal(STORES)


def stores(rows, seed, effects=EFFECTS):
    rng = np.random.default_rng(seed)
    level, z = rng.integers(STORES, size=rows), rng.random(rows)
    frame = pd.DataFrame({"store": [f"s{k:02}" for k in level], "z": z})
    return frame, 4 * z + effects[level] + 0.3 * rng.standard_normal(rows)


def marked(count, levels=40, seed=0):
    """A gate and an outer sum, each with this many marks of one category, and some of another."""
    rng = np.random.default_rng(seed)
    labels, shares = tuple(map("s{}".format, range(levels))), rng.dirichlet(np.ones(levels))
    store = Column("store", "category", categories=labels, frequencies=tuple(shares.tolist()))

    def build(b):
        def terms():
            pairs = [(1, level) for level in rng.choice(levels, count, replace=False)]
            marks = [b.apply("equal", k, b.const(level)) for k, level in [*pairs, (2, 0), (2, 1)]]
            return [(rng.normal(), node) for node in (0, *marks)]

        return b.sum([*terms(), (2, b.apply("gate", b.sum(terms(), 1)))], 3)

    return model_of(build, (*numbers(1), store, WOOD))


@pytest.mark.parametrize(
    ("count", "levels", "tables"), [(4, 12, 0), (5, 40, 2), (40, 40, 2), (8, 100, 0), (9, 9, 0)]
)
def test_marks_become_a_table_where_that_is_shorter_and_predict_the_same(count, levels, tables):
    model = marked(count, levels)
    graph = with_mark_tables(model.graph, model.schema)
    assert len(lookups(graph.nodes)) == tables
    assert graph_size(graph) < model.n_nodes if tables else graph == model.graph
    store = [*range(levels), np.nan, -1, levels]
    X = np.column_stack([np.linspace(-2, 3, len(store)), store, np.arange(len(store)) % 4])
    np.testing.assert_allclose(GraphPredictor(graph, model.card).compute(X), model.compute(X))


@pytest.fixture(scope="module")
def trained():
    return quick().fit(*stores(1500, 0)).model_


def test_the_linear_formula_reads_as_one_term_and_a_table(trained):
    assert "effect(store)" in trained.formulas.best_readable().text
    found = np.array(list(trained.effects["effect(store)"].levels.values()))
    assert np.std(found - EFFECTS) < 0.1


def test_a_refit_moves_each_effect_of_a_short_table(trained):
    moved = EFFECTS + 3 * (np.arange(STORES) < 10)
    refitted, (new, truth) = trained.refit(*stores(1500, 1, moved)), stores(500, 2, moved)
    assert rmse(refitted.predict(new) - truth) < 0.35
    [(_, levels, default)] = refitted.effects.values()
    assert default == pytest.approx(
        np.dot([*levels.values()], trained.schema.columns[0].frequencies)
    )
    assert trained.refit(new, truth, only="gain").effects == trained.effects


def test_no_formula_multiplies_marks_of_one_category():
    model = quick(max_nodes=100).fit(*stores(1500, 0)).model_
    counts = []
    for nodes in (formula.graph.nodes for formula in model.record.formulas):
        counts.append(sum(node.op == "equal" for node in nodes))
        for factors in (node.args for node in nodes if node.op in ("mul", "div")):
            marks = [any(nodes[k].op == "equal" for k in reachable(nodes, [f])) for f in factors]
            assert not all(marks)
    assert max(counts) >= 2


def test_a_small_formula_joins_a_table_to_a_curve_and_is_refitted_with_it(cli):
    (frame, y), (new, truth) = stores(1500, 0), stores(500, 1)
    frame.assign(y=y + 6 * np.abs(frame.z - 0.4)).to_csv("t.csv", index=False)
    assert cli("train", "--data", "t.csv", "--effort", 0.1, "--max-nodes", 70).exit_code == 0
    model = load("best.pkl")
    assert model.record.training.refitted
    assert STORES < model.n_nodes <= 70
    assert rmse(model.predict(new) - truth - 6 * np.abs(new.z - 0.4)) < 0.36
    assert model.formula.validation_rmse > 0.27
