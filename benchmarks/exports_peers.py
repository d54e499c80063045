"""What the exports are timed against: compiled LightGBM, and ONNX with a node per operation."""

import contextlib
import sys
from importlib.util import find_spec

import numpy as np
from onnx import TensorProto, helper

from gsgp_export.exports.onnx.nodes import LINES, Nodes
from gsgp_export.exports.onnx.writer import IR_VERSION, OPSET
from gsgp_export.expr.lower import lower
from gsgp_export.onnx_model import open_session


def _lleaves(path):
    import lleaves

    model = lleaves.Model(model_file=str(path))
    model.compile()
    return lambda X: model.predict(X, n_jobs=1)


def _tl2cgen(path):
    import tl2cgen
    import treelite

    library = path.with_suffix(".so")
    model = treelite.frontend.load_lightgbm_model(path)
    # It logs to standard output, which holds the tables.
    with contextlib.redirect_stdout(sys.stderr):
        tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": 8}, options=["-march=native"])
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda X: predictor.predict(tl2cgen.DMatrix(X))


def compiled_lightgbm(booster, folder, names):
    path = folder / "lightgbm.txt"
    booster.save_model(path)
    compiled = {}
    for name in names:
        if find_spec(name):
            compiled[name] = {"lleaves": _lleaves, "tl2cgen": _tl2cgen}[name](path)
        else:
            print(f"{name} is not installed, and is left out.", file=sys.stderr)
    return compiled


def scalar_onnx(model):
    """The formula alone, without the rule for gaps, run 10,000 rows at a time."""
    graph, n = lower(model.simplified), Nodes("float64", "t")
    tensors = [n.add("Gather", "X", n.integers([k]), axis=1) for k in range(graph.n_inputs)]
    for op, args, values in graph.nodes[graph.n_inputs :]:
        inputs = [tensors[arg] for arg in args]
        if op == "const":
            result = n.constant(values[0])
        elif op == "sum":
            result = n.constant(values[0])
            for weight, term in zip(values[1:], inputs, strict=True):
                result = n.add("Add", result, n.add("Mul", term, n.constant(weight)))
        elif op == "gate":
            result = n.add("Mul", LINES["rise"](n, *inputs), n.constant(0.5))
        else:
            result = LINES[op](n, *inputs)
        tensors.append(result)
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["N", width])]
        for name, width in (("X", graph.n_inputs), (tensors[graph.output], 1))
    ]
    proto = helper.make_model(
        helper.make_graph(n.nodes, "scalar", *ends, n.initializers),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    session = open_session(proto.SerializeToString(), threads=1)

    def predict(X):
        blocks = (X[start : start + 10_000] for start in range(0, len(X), 10_000))
        return np.concatenate([session.run(None, {"X": block})[0][:, 0] for block in blocks])

    return predict
