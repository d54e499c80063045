"""Flags that read the prediction, and several targets pass through the named outputs."""

import msgspec
import numpy as np
import pytest

from gsgp_export.exports.export import export
from gsgp_export.exports.job import ExportJob
from gsgp_export.exports.registry import find_language
from gsgp_export.exports.trial import Trial
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.graph import Builder
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.runtime.outputs import OUTPUT_NAMES, deploy
from tests.exports import models, oracle, tiny
from tests.exports.models import beam
from tests.exports.peers import program

pytestmark = pytest.mark.usefixtures("strict_compiler")

# The beam's formula gives 15, 3 (with the load filled) and 7.
ROWS = np.array([[6, 3, 2], [np.nan, 4, 0], [6, 2, 1]])
each_language = pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("c", "python", "sql")),
        ("onnx", {"flags": True}),
        ("python", {"numpy": False}),
    ],
)


def exported(predictor, name, options, folder):
    """Each output of a checked export on ROWS."""
    language = find_language(name)
    path = folder / f"m{language.suffix}"
    parsed = language.parse_options(options).for_file(path)
    export(predictor.graph, predictor, language, parsed, path)
    trial = Trial(path.name, lambda n: (folder / n).read_bytes(), parsed, predictor.schema, ROWS)
    return language.runner.run(trial)[0].values


@each_language
def test_a_flag_that_depends_on_the_prediction(tmp_path, name, options):
    schema = msgspec.structs.replace(beam().schema, target_range=(0.0, 10.0))
    predictor = GraphPredictor(beam().graph, msgspec.structs.replace(beam().card, schema=schema))
    assert predictor.check(ROWS).tolist() == [8, 1, 0]
    assert exported(predictor, name, options, tmp_path)["flags"].tolist() == [8, 1, 0]


def test_the_usual_flags_cost_no_prediction():
    assert not deploy(None, beam().card, ["flags"])["flags"].reads_predictions


def several_targets(first, second):
    """Two formulas, one that reads both, a repeat and a constant."""
    b = Builder(first.graph.n_inputs)
    p, q = b.inline(first.graph), b.inline(second.graph)
    outputs = [p, q, b.sum([(2, p), (-1, q)]), p, b.const(3)]
    return b.vector_graph(outputs), [b.graph(output) for output in outputs]


def card_of(model, n_targets):
    return msgspec.structs.replace(model.card, others=(model.card,) * (n_targets - 1))


def chain(depth, seed=0):
    return models.chain(depth + seed)


@pytest.mark.parametrize("name", ["library", "onnx", "tiny"])
@pytest.mark.parametrize(("make", "size"), [(models.gated, 3), (models.gated, 60), (chain, 500)])
def test_several_targets(name, make, size):
    first = make(size)
    graph, singles = several_targets(first, make(size, seed=1))
    X, card = oracle.rows_in_range(first.schema), card_of(first, len(singles))
    if name == "library":
        values = GraphPredictor(graph, card).outputs(X, OUTPUT_NAMES, 0.9)
    else:
        if name == "tiny":
            program("node")
        language = tiny.LANGUAGE if name == "tiny" else find_language(name)
        options = language.parse_options({"interval": 0.9})
        files = language.writer.write(ExportJob("m", graph, card, name, options, 1, None))
        [run] = language.runner.run(Trial("m", files.contents.get, options, first.schema, X))
        values = run.values
    expected = np.column_stack([oracle.formula_values(single, X) for single in singles])
    np.testing.assert_allclose(values["prediction"], expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(values["upper"], expected + 0.9, atol=0.01)


def test_targets_share_their_common_parts():
    model = models.gated(60)
    graph, _ = several_targets(model, model)
    alone = deploy(model.graph, model.card, ["prediction"])
    together = deploy(graph, card_of(model, len(graph.outputs)), ["prediction"])
    assert len(together["prediction"].graph.nodes) <= len(alone["prediction"].graph.nodes) + 5


def test_one_targets_nan_does_not_spread_to_another_through_a_matrix_product():
    b = Builder(2)
    undefined, defined = (
        b.sum((1, b.apply("gate", b.sum([(k, source)], 1))) for k in range(2, 12))
        for source in (b.apply("log", 0), b.apply("exp", 1))
    )
    card, X = card_of(models.model_of(lambda b: 0, models.numbers(2)), 2), np.array([[-1.0, 0.5]])
    values = GraphPredictor(b.vector_graph([undefined, defined]), card).compute(X)
    np.testing.assert_allclose(values[0], [np.nan, *evaluate(b.graph(defined), X)])
