import numpy as np
import onnx
import pytest

from gsgp_export.exports.check.compare import Check
from gsgp_export.exports.onnx import OnnxOptions
from gsgp_export.exports.trial import RunOutputs
from gsgp_export.model import onnx_bytes
from gsgp_export.onnx_model import OnnxModel, open_session
from tests.exports import models
from tests.exports.models import beam, model_of, numbers
from tests.exports.peers import old_onnxruntime_python, run

NEAR_ONE = 1 + 1e-8

_OLD_RUNNER = """
import pathlib, numpy, onnxruntime
assert onnxruntime.__version__.startswith("1.17.")
for path in pathlib.Path().glob("*.onnx"):
    feed = dict(numpy.load(path.with_suffix(".npz")))
    numpy.save(path.stem, onnxruntime.InferenceSession(str(path)).run(None, feed)[0])
"""

# Each of these is a pattern that onnxruntime's optimiser rewrites wrongly when it can see it.
TRAPS = [
    lambda b: b.sum([(NEAR_ONE, 0)]),
    lambda b: b.apply("div", b.apply("exp", 0), b.const(NEAR_ONE)),
    lambda b: b.apply("mul", b.apply("div", b.const(NEAR_ONE), b.apply("exp", 0)), 1),
    lambda b: b.apply("log", b.sum([(1e-60, b.apply("abs", 0))], 1e-60)),
    lambda b: b.apply("mul", 0, b.apply("sigmoid", 0)),
    lambda b: b.apply("mul", b.const(0.1), b.sum((k + 2, k) for k in range(6))),
]


def test_the_contract():
    model = onnx.load_from_string(onnx_bytes(beam()))
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 8
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
    session = open_session(model.SerializeToString(), None)
    assert [(t.name, t.shape, t.type) for t in (*session.get_inputs(), *session.get_outputs())] == [
        ("X", ["N", 3], "tensor(double)"),
        ("variable", ["N", 1], "tensor(double)"),
    ]
    assert session.run(None, {"X": np.empty((0, 3))})[0].shape == (0, 1)


def test_named_inputs_flags_and_intervals():
    data = onnx_bytes(beam(), named_inputs=True, flags=True, interval=0.9)
    onnx.checker.check_model(data, full_check=True)
    feed = {"load": [[6.0], [np.nan]], "span": [[3.0], [4.0]], "wood": [["oak"], ["teak"]]}
    y, flags, *edges = open_session(data, None).run(None, feed)
    assert (y.tolist(), flags.tolist()) == ([[15], [5]], [[0], [3]])
    np.testing.assert_allclose(np.squeeze(edges), beam().interval(y[:, 0], 0.9))


def test_like_trees_share_nodes():
    assert len(onnx.load_from_string(onnx_bytes(models.gated(300))).graph.node) < 80


@pytest.mark.parametrize("build", TRAPS)
def test_the_optimiser_changes_no_value(build, capfd):
    model, X = model_of(build, numbers(6)), np.full((1, 6), 0.7)
    assert OnnxModel(onnx_bytes(model)).compute(X) == pytest.approx(model.compute(X), rel=1e-14)
    assert capfd.readouterr().err == ""


def test_onnxruntime_1_17(tmp_path):
    python = old_onnxruntime_python()
    cases = [(model_of(build, numbers(6)), {}) for build in TRAPS]
    cases += [(models.every_operator(seed, 1 + 3 * seed), {}) for seed in range(2)]
    cases += [(models.gated(60), {"dtype": dtype}) for dtype in ("float64", "float32")]
    cases += [(models.gated(200), {}), (beam(), {"named_inputs": True, "flags": True})]
    checks = []
    for number, (model, options) in enumerate(cases):
        data = onnx_bytes(model, **options)
        checks.append(Check(model, OnnxOptions(**options | {"flags": False})))
        feed = OnnxModel(data).feed(checks[-1].X)
        (tmp_path / f"{number}.onnx").write_bytes(data)
        texts = {
            name: values.astype(str) for name, values in feed.items() if values.dtype == object
        }
        np.savez(tmp_path / f"{number}.npz", **feed | texts)
    run(python, "-c", _OLD_RUNNER, cwd=tmp_path)
    for number, check in enumerate(checks):
        predictions = np.load(tmp_path / f"{number}.npy")[:, 0].astype(float)
        agreement = check.judge([RunOutputs("onnxruntime 1.17", {"prediction": predictions})])
        assert agreement.largest_share <= agreement.tolerance


def test_every_axis_is_written_out():
    seen = set()
    for model in (models.gated(60), models.irregular(60)):
        for node in onnx.load_from_string(onnx_bytes(model, plain_graph=True)).graph.node:
            if "axis" in onnx.defs.get_schema(node.op_type, 17).attributes:
                assert "axis" in [attribute.name for attribute in node.attribute]
                seen.add(node.op_type)
    assert {"Split", "Gather"} <= seen


@pytest.mark.parametrize("named_inputs", [False, True])
def test_a_large_model_runs_a_long_batch_in_blocks(named_inputs):
    model, options = models.gated(200), {"flags": True, "named_inputs": named_inputs}
    blocked, plain = (onnx_bytes(model, plain_graph=p, **options) for p in (False, True))
    assert b"Scan" in blocked
    assert b"Scan" not in plain + onnx_bytes(beam())
    onnx.checker.check_model(onnx.load_from_string(blocked), full_check=True)
    loaded = OnnxModel(blocked)
    for rows in (0, 1, 128, 129, 256, 257, 1001):
        X = np.random.default_rng(rows).normal(size=(rows, len(model.schema.columns)))
        X[::7, 0] = np.nan
        predictions, flags = loaded.session.run(None, loaded.feed(X))
        assert predictions.shape == flags.shape == (rows, 1)
        np.testing.assert_allclose(predictions[:, 0], model.compute(X), rtol=0, atol=1e-11)
        np.testing.assert_array_equal(flags[:, 0], model.check(X))


def test_a_few_long_sums_over_many_inputs_make_one_matrix_product():
    rng = np.random.default_rng(0)

    def build(b):
        chosen = [rng.choice(100, 30 if k % 10 == 0 else 2, replace=False) for k in range(100)]
        sums = [b.sum([(rng.normal(), int(k)) for k in inputs], 0.5) for inputs in chosen]
        return b.sum((rng.normal(), b.apply("gate", u)) for u in sums)

    data = onnx_bytes(model_of(build, numbers(100)), plain_graph=True)
    assert len(onnx.load_from_string(data).graph.node) < 30
