"""What holds for all languages. Each export raises unless it agrees with `predict`."""

import msgspec
import numpy as np
import pytest

from gsgp_export import GSGPError, Model
from gsgp_export.exports.c import syntax as c_syntax
from gsgp_export.exports.check.compare import Check
from gsgp_export.exports.onnx import OnnxOptions
from gsgp_export.exports.onnx import nodes as onnx_nodes
from gsgp_export.exports.python import syntax as python_syntax
from gsgp_export.exports.trial import RunOutputs
from gsgp_export.expr.graph import Builder
from gsgp_export.expr.lower import PRIMITIVES
from gsgp_export.model import onnx_bytes
from gsgp_export.onnx_model import OnnxModel
from gsgp_export.runtime.card import Limits
from gsgp_export.schema.schema import Column
from gsgp_export.support.files import GENERATED_MARK
from tests.exports import models, oracle
from tests.exports.models import beam, model_of, numbers

pytestmark = pytest.mark.usefixtures("strict_compiler")

VARIANTS = {
    "c": ("c", "m.c", {"self_test": True}),
    "onnx": ("onnx", "m.onnx", {"flags": True}),
    "named": ("onnx", "m.onnx", {"flags": True, "named_inputs": True}),
    "numpy": ("python", "m.py", {}),
    "plain": ("python", "m.py", {"numpy": False}),
}


@pytest.fixture(params=VARIANTS)
def write(request, tmp_path):
    language, name, options = VARIANTS[request.param]
    return lambda model, **more: model.export(language, tmp_path / name, **options, **more)


def assert_matches_the_oracle(result, model):
    X = oracle.rows_in_range(model.schema)
    actual = oracle.exported_values(result.paths[0], model.schema, X)
    np.testing.assert_allclose(actual, oracle.formula_values(model.graph, X), rtol=1e-9, atol=1e-9)


def test_every_language_has_a_line_for_every_primitive():
    for lines in (c_syntax.LINES, python_syntax.NUMPY_LINES, python_syntax.PLAIN_LINES):
        assert set(PRIMITIVES) <= set(lines)
    assert set(PRIMITIVES) - {"gate"} | {"rise"} == set(onnx_nodes.LINES)


@pytest.mark.parametrize(("seed", "copies"), [(0, 1), (1, 1), (2, 10)])
def test_random_graphs_over_every_operator(write, seed, copies):
    model = models.every_operator(seed, copies)
    result = write(model)
    assert_matches_the_oracle(result, model)
    assert result.agreement.unsettled_rows < result.agreement.rows / 10


@pytest.mark.parametrize(
    "model",
    [models.gated(60), models.irregular(150), model_of(lambda b: b.const(3), numbers(2), None)],
    ids=["gated", "irregular", "constant"],
)
def test_kinds_of_formula(write, model):
    result = write(model, interval=0.9)
    assert_matches_the_oracle(result, model)
    assert result.agreement.unsettled_rows == 0


def test_policies_and_awkward_names(write):
    columns = [msgspec.structs.replace(numbers(1)[0], name=name) for name in models.AWKWARD_NAMES]
    columns.append(
        Column("k", "category", categories=("*/", '"\n', "é"), frequencies=(0.5, 0.2, 0.3))
    )
    model = model_of(lambda b: b.sum((k + 2, k) for k in range(len(columns))), columns)
    path = write(model, on_gap="nan", out_of_range="clamp").paths[0]
    X = np.zeros((3, len(columns)))
    X[:, 0], X[:, 1], X[:, -1] = [1, 100, np.nan], -100, 2
    # The inputs lie between -2 and 3, and the category's weight is 22.
    expected = [2 * 1 - 3 * 2 + 44, 2 * 3 - 3 * 2 + 44, np.nan]
    np.testing.assert_array_equal(oracle.exported_values(path, model.schema, X), expected)


def test_equal_products_leave_a_protected_division_protected(write):
    def build(b):
        left, right = (
            b.apply("mul", b.sum([(1, k)], 0.1), b.sum([(1, 1 - k)], 0.1)) for k in (0, 1)
        )
        return b.apply("pdiv", 0, b.apply("sub", left, right))

    model = model_of(build, numbers(2))
    X = oracle.rows_in_range(model.schema)
    assert set(oracle.exported_values(write(model).paths[0], model.schema, X)) == {1}


@pytest.mark.parametrize(
    "build",
    [
        lambda b: b.apply("sqrt", b.sum([(1, 0)], -100)),
        lambda b: b.apply(
            "log", b.apply("mul", b.apply("log", 0), b.apply("sqrt", b.apply("neg", 1)))
        ),
        lambda b: b.apply("exp", b.apply("div", 1, b.apply("neg", 0))),
        lambda b: b.apply("tan", b.apply("exp", b.apply("mul", 0, 1))),
    ],
)
def test_restricted_domains_and_poles_without_ranges(build):
    model = model_of(build, (Column("a"), Column("b")), spread=None)
    assert onnx_bytes(model).startswith(b"\x08\x08")


def test_a_formula_that_is_nowhere_finite_is_refused(write):
    model = model_of(lambda b: b.apply("log", b.sum([(1, 0)], -10)), numbers(1))
    with pytest.raises(GSGPError, match="undefined on nearly every row"):
        write(model)


def test_the_same_bytes_each_time_with_a_full_header(write):
    result = write(beam(), out_of_range="nan")
    first = [path.read_bytes() for path in result.paths]
    assert [path.read_bytes() for path in write(beam(), out_of_range="nan").paths] == first
    checksum = beam().with_policy(out_of_range="nan").card.checksum
    for fact in (GENERATED_MARK, checksum, '"span": 1.0 to 5.0', 'Predicts "y"', "RMSE 0.625"):
        assert all(fact.encode() in content[:4096] for content in first)


@pytest.mark.parametrize(
    ("language", "name"), [VARIANTS[key][:2] for key in ("numpy", "c", "onnx")]
)
def test_a_chain_1200_deep(tmp_path, language, name):
    model = models.chain(1200)
    assert_matches_the_oracle(model.export(language, tmp_path / name), model)


def test_a_simplification_that_changes_values_is_not_exported(tmp_path):
    model = beam()
    model.simplified = Builder(3).graph(0)
    assert "unsimplified" in str(model.to_onnx(tmp_path / "m.onnx"))


@pytest.mark.parametrize("language", ["c", "onnx"])
def test_float32(tmp_path, language):
    path = tmp_path / "m"
    agreement = models.gated(60).export(language, path, dtype="float32", interval=0.9).agreement
    assert 1e-9 < agreement.largest_difference < 1e-3
    before = path.read_bytes()
    clock = Column("time", low=1.7e9, high=1.7e9 + 50, fill=1.7e9 + 20)
    model = model_of(
        lambda b: b.apply("gate", b.sum([(0.1, b.sum([(1, 0)], -1.7e9))], -2)), [clock]
    )
    with pytest.raises(GSGPError, match="float32 is too coarse"):
        model.export(language, path, dtype="float32")
    assert path.read_bytes() == before
    assert model.export(language, path).agreement.largest_difference < 1e-14


def test_float32_without_ranges_is_not_refused_for_a_probe_beside_a_pole():
    model = model_of(
        lambda b: b.apply("div", 0, b.apply("log", 1)), (Column("a"), Column("b")), None
    )
    near_the_pole = np.array([[2, 1 + 1e-6]])
    options = OnnxOptions(dtype="float32")
    check = Check(model, options, near_the_pole)
    runs = [
        RunOutputs(
            "", {"prediction": OnnxModel(onnx_bytes(model, dtype="float32")).compute(check.X)}
        )
    ]
    assert 1 <= check.judge(runs).unsettled_rows < 5


def limited(**limits):
    def build(b):
        return b.apply("max", b.apply("sub", b.apply("tanh", 0), b.apply("mul", 1, 1)), b.const(-2))

    return model_of(build, numbers(2), limits=Limits(**limits))


def test_limits_that_hold(tmp_path):
    assert "limits hold" in str(limited(low=-2, high=1, increasing=(0,)).to_onnx(tmp_path / "m"))


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"low": -1}, "lower bound"),
        ({"high": 0.5}, "upper bound"),
        ({"decreasing": (0,)}, "not decreasing in 'x1'"),
        ({"increasing": (0,), "decreasing": (1,)}, "not decreasing in 'x2'"),
    ],
)
def test_limits_that_do_not_hold(tmp_path, limits, message):
    with pytest.raises(GSGPError, match=message):
        limited(**limits).to_python(tmp_path / "m.py")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("language", "options", "message"),
    [
        ("python", {"dtype": "float32"}, "no option 'dtype'"),
        ("c", {"dtype": "half"}, "dtype"),
        ("c", {"prefix": "2 x"}, "prefix"),
        ("onnx", {"interval": 90}, "between 0 and 1"),
        ("onnx", {"on_gap": "zero"}, "on_gap"),
    ],
)
def test_wrong_options(tmp_path, language, options, message):
    with pytest.raises(GSGPError, match=message):
        beam().export(language, tmp_path / "m", **options)


def test_numpy_scalars_pass_as_options(tmp_path):
    model = Model(beam().record)
    assert model.to_python(tmp_path / "m.py", interval=np.float64(0.9)).agreement.rows > 300
