"""Every target at 1, 256 and 100,000 rows on one core, beside LightGBM and its compiled form.

python -m benchmarks.exports [--models FOLDER] [NAME...]
"""

import argparse
import ctypes
import itertools
import os
import runpy
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import sympy
from threadpoolctl import threadpool_limits

from benchmarks.common import lightgbm, load_data, print_table
from benchmarks.exports_peers import compiled_lightgbm, scalar_onnx
from gsgp_export import GSGPRegressor, Model, load
from gsgp_export.exports.c.runner import FAST_FLAGS
from gsgp_export.onnx_model import OnnxModel
from tests.exports import models as shapes

SIZES = (1, 256, 100_000)
MODELS = {
    "air": ("air", {}),
    "small": ("air", {"max_nodes": 40}),
    "tower": ("tower", {}),
    "sparse": ("tower", {"max_nodes": 20}),
    "ld50": ("ld50", {"method": "gsgp"}),
    "hyb": ("air", {"method": "hyb"}),
}
LAMBDIFIED = ("air", "small", "sparse", "hyb")
# Given views of the matrix's columns, and given a copy in which each column is contiguous.
LAMBDIFY = ("sympy.lambdify", "sympy.lambdify, columns copied")
COMPILED = ("lleaves", "tl2cgen")


def fastest(function, seconds=0.25):
    """The least processor time of one call, over batches of calls that last about a millisecond."""
    best, calls, end = np.inf, 1, time.process_time() + seconds
    while time.process_time() < end:
        start = time.process_time()
        for _ in range(calls):
            function()
        best = min(best, (time.process_time() - start) / calls)
        calls = max(1, int(1e-3 / best))
    return best


def elapsed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def c_export(model, folder, dtype, flags):
    """The batch function through ctypes, and the seconds that compiling took."""
    source = folder / f"{dtype}_{len(flags)}.c"
    model.to_c(source, dtype=dtype, prefix="model")
    library = source.with_suffix(".so")
    command = [os.environ.get("CC", "cc"), *flags, "-shared", "-fPIC", source, "-o", library, "-lm"]
    seconds = elapsed(lambda: subprocess.run(command, check=True))
    batch = ctypes.CDLL(str(library)).model_predict_batch
    batch.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)

    def predict(X):
        X, y = np.ascontiguousarray(X, dtype), np.empty(len(X), dtype)
        batch(X.ctypes.data, len(X), y.ctypes.data)
        return y

    return predict, seconds


def our_targets(name, model, folder):
    """The functions to time, and facts about the exports."""
    fast, compile_seconds = c_export(model, folder, "float64", FAST_FLAGS)
    model.to_onnx(folder / "model.onnx")
    model.to_python(folder / "model.py")
    onnx = OnnxModel(folder / "model.onnx", threads=1)
    targets = {
        "C": fast,
        "ONNX": onnx.compute,
        "Model.predict": model.predict,
        "Python export": runpy.run_path(str(folder / "model.py"))["predict"],
    }
    if name in LAMBDIFIED:
        formula = sympy.lambdify(model.symbols, model.sympy())
        targets[LAMBDIFY[0]] = lambda X: formula(*X.T)
        targets[LAMBDIFY[1]] = lambda X: formula(*np.ascontiguousarray(X.T))
    if name == "air":
        targets["C, -O2"] = c_export(model, folder, "float64", ("-O2",))[0]
        targets["C, float32"] = c_export(model, folder, "float32", FAST_FLAGS)[0]
        targets["ONNX as scalar nodes"] = scalar_onnx(model)
    load_ms = 1e3 * fastest(lambda: OnnxModel(folder / "model.onnx", threads=1))
    return targets, [name, model.n_nodes, compile_seconds, load_ms, onnx.bytes_per_row]


def peers(X, y, folder, compilers):
    booster = lightgbm().fit(X, y).booster_
    plain = {"LightGBM": lambda rows: booster.predict(rows, num_threads=1)}
    return plain | compiled_lightgbm(booster, folder, compilers)


def microseconds_per_row(targets, X):
    rows = X[np.random.default_rng(0).integers(len(X), size=max(SIZES))]

    def per_row(function, size):
        # Each call gets other rows, or the processor would learn the trees' branches by heart.
        batches = itertools.cycle(rows[: len(rows) // size * size].reshape(-1, size, X.shape[1]))
        return 1e6 * fastest(lambda: function(next(batches))) / size

    return {name: [per_row(f, size) for size in SIZES] for name, f in targets.items()}


def speed_ratios(times):
    """(what, against what, rows, times faster) on the air model."""

    def ratio(ours, theirs, size):
        column = SIZES.index(size)
        slower = min(times[name][column] for name in theirs if name in times)
        return slower / times[ours][column]

    listed = [
        ("C", ["LightGBM"], 100_000),
        *([("C", COMPILED, 100_000)] if set(COMPILED) & set(times) else []),
        ("ONNX", ["LightGBM"], 1),
        ("ONNX", ["ONNX as scalar nodes"], 1),
        *(("ONNX", ["LightGBM"], size) for size in SIZES[1:]),
        *((ours, LAMBDIFY, size) for ours in ("Model.predict", "Python export") for size in SIZES),
    ]
    return [[o, " or ".join(t), size, ratio(o, t, size)] for o, t, size in listed]


def export_seconds(folder):
    cases = {
        "2,500 products of gates": shapes.gated(2500),
        "5,000 products of gates": shapes.gated(5000),
        "5,000 irregular trees": shapes.irregular(5000, inputs=25),
        "A chain 1,200 deep": shapes.chain(1200),
    }
    for name, model in cases.items():
        writers = (Model.to_python, Model.to_c, Model.to_onnx)
        yield [
            name,
            *(elapsed(lambda w=w, m=model: w(Model(m.record), folder / "m")) for w in writers),
        ]


def trained(name, X, y, cache):
    path = cache / f"{name}.pkl"
    if not path.exists():
        GSGPRegressor(random_state=0, **MODELS[name][1]).fit(X, y).model_.save(path)
    return load(path)


def main(names, cache, scratch):
    facts, peer_times = [], {}
    for name in filter(MODELS.__contains__, names):
        data, folder = MODELS[name][0], Path(tempfile.mkdtemp(dir=scratch))
        X, y = load_data(data)
        model = trained(name, X, y, cache or scratch)
        with threadpool_limits(1):
            targets, fact = our_targets(name, model, folder)
            for target in targets.values():
                np.testing.assert_allclose(target(X), model.predict(X), atol=1e-3 * y.std())
            if data not in peer_times:
                # tl2cgen is slow to compile and well behind lleaves, so it runs on air alone.
                compilers = COMPILED if data == "air" else COMPILED[:1]
                peer_times[data] = microseconds_per_row(peers(X, y, folder, compilers), X)
            times = microseconds_per_row(targets, X) | peer_times[data]
        facts.append(fact)
        header = [f"{name}: µs per row", *(f"{size:,} row{'s' * (size > 1)}" for size in SIZES)]
        print_table(header, [[target, *values] for target, values in times.items()])
        if name == "air":
            print_table(["On air", "Against", "Rows", "Times faster"], speed_ratios(times))
    print_table(["Model", "Nodes", "C compile, s", "ONNX load, ms", "ONNX bytes per row"], facts)
    if "large" in names:
        print_table(["Checked export, s", "Python", "C", "ONNX"], export_seconds(scratch))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*MODELS, "large"])
    parser.add_argument("--models", type=Path, help="a folder that keeps the trained models")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        main(arguments.names, arguments.models, Path(temporary))
