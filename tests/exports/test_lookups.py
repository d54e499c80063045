"""Tables of effects in every language. Each export is run by its real host."""

import sqlite3

import numpy as np
import pytest

from gsgp_export.exports.code.function import is_straight, table_plan
from gsgp_export.runtime.outputs import PREDICTION, deploy
from tests.exports import models, oracle
from tests.exports.peers import require_host
from tests.exports.test_hosts import HOSTS, TEXTS

LANGUAGES = {
    "numpy": ("python", "m.py", {}),
    "plain Python": ("python", "m.py", {"numpy": False}),
    "c": ("c", "m.c", {}),
    "c float32": ("c", "m.c", {"dtype": "float32"}),
    "onnx": ("onnx", "m.onnx", {}),
    "onnx named": ("onnx", "m.onnx", {"named_inputs": True, "dtype": "float32"}),
    "onnx plain": ("onnx", "m.onnx", {"plain_graph": True}),
    **HOSTS,
}
LABELS = (*TEXTS, "7", "2.5", "ΟΔΟΣ", "a~b", "a  b", *(f"Shop {k}" for k in range(100)))
SHAPES = {
    "straight": models.beam,
    "loops": lambda: models.gated(60),
    "tape": lambda: models.chain(450),
}


def exported(model, language, folder, **more):
    if language in HOSTS:
        require_host(language)
    kind, name, options = LANGUAGES[language]
    return model.export(kind, folder / name, **options, **more)


def test_the_shapes_take_each_way_of_writing_a_function():
    ways = []
    for shape in SHAPES.values():
        model = models.with_effects(shape(), LABELS)
        graph = deploy(model.graph, model.card, [PREDICTION])[PREDICTION].unchecked
        ways.append((is_straight(graph), table_plan(graph) is not None))
    assert ways == [(True, False), (False, True), (False, False)]


@pytest.mark.parametrize("rows", [3, 2000])
def test_predict_gives_the_levels_effect_and_otherwise_the_default(rows):
    model = models.with_effects(models.beam(), LABELS)
    X = oracle.rows_in_range(model.schema, rows)
    for shops in (X[:3, 3].copy(), [np.nan, -1, 0.5], [len(LABELS), len(LABELS) - 1, 1e300]):
        X[:3, 3] = shops
        np.testing.assert_allclose(model.compute(X), oracle.formula_values(model.graph, X))
    assert np.isnan(model.with_policy(on_gap="nan").compute(X)[:3]).tolist() == [True, False, True]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language(language, tmp_path, strict_compiler):
    model = models.with_effects(models.beam(), LABELS)
    result = exported(model, language, tmp_path)
    assert result.agreement.unsettled_rows == 0
    if language in ("c", "onnx"):
        X = oracle.rows_in_range(model.schema)
        actual = oracle.exported_values(result.paths[0], model.schema, X)
        np.testing.assert_allclose(actual, oracle.formula_values(model.graph, X), rtol=1e-9)


@pytest.mark.parametrize("shape", ["loops", "tape"])
@pytest.mark.parametrize("language", ["numpy", "c", "c float32", "onnx", "js", "java"])
def test_long_formulas(language, shape, tmp_path, strict_compiler):
    model = models.with_effects(SHAPES[shape](), LABELS)
    assert exported(model, language, tmp_path, on_gap="nan" if shape == "tape" else None).agreement


def test_java_holds_a_table_past_its_limits_on_methods_and_constants(tmp_path):
    model = models.with_effects(models.beam(), (f"shop {k}" for k in range(12_000)))
    assert exported(model, "java", tmp_path).agreement.largest_difference < 1e-12


def test_sqlite_does_no_more_work_for_a_row_with_more_levels(tmp_path):
    def steps(levels, rows):
        model = models.with_effects(models.beam(), (f"s{k}" for k in range(levels)))
        query = model.to_sql(tmp_path / "m.sql", dialect="sqlite", table="t").paths[0].read_text()
        database, counted = sqlite3.connect(":memory:"), []
        database.execute("CREATE TABLE t (load, span, wood, shop, lane)")
        cells = [(f"s{k * 7 % levels}",) for k in range(rows)]
        database.executemany("INSERT INTO t VALUES (1, 2, 'oak', ?, 'a')", cells)
        database.set_progress_handler(lambda: counted.append(1), 100)
        database.execute(query).fetchall()
        database.close()
        return len(counted)

    few, many = (steps(levels, 600) - steps(levels, 100) for levels in (100, 2000))
    assert many <= 1.05 * few
