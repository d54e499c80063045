"""A second opinion on exports, which shares no evaluator, guard or runner with the package."""

import ctypes
import math

import numpy as np
import onnxruntime

from tests.exports.peers import module_at, program, run

_FUNCTIONS = {
    **{op: getattr(np, op) for op in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "floor")},
    **{op: getattr(math, op) for op in ("atan", "erf", "erfc")},
    **{"asin": np.arcsin, "acos": np.arccos, "expm1": np.expm1},
    "atan2": lambda y, x: math.atan2(y + 0.0, x + 0.0),
    "abs": abs,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "min": lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else min(a, b),
    "max": lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else max(a, b),
    "less": lambda a, b: a < b,
    "equal": lambda a, b: a == b,
    "select": lambda test, a, b: a if test != 0 else b,
    "gate": lambda u: (1 + u / math.sqrt(1 + u * u)) / 2,
    "sigmoid": lambda u: (1 + math.tanh(u / 2)) / 2,
    "pdiv": lambda a, b: a / b if b != 0 else 1,
    "gplearn_div": lambda a, b: a / b if abs(b) > 0.001 else 1,
    "gplearn_inv": lambda a: 1 / a if abs(a) > 0.001 else 0,
    "gplearn_log": lambda a: math.log(abs(a)) if abs(a) > 0.001 else 0,
    "missing": math.isnan,
    "time_of_year": lambda days: days / 365.2425 % 1,
    "weekday": lambda days: (days // 1 + 3) % 7 + 1,
    "weekend": lambda days: (days + 3) % 7 >= 5 if math.isfinite(days) else math.nan,
    "hour": lambda days: days % 1 * 24,
}


def formula_values(graph, X):
    """The bare formula on rows without gaps, one number at a time."""
    results = []
    for row in X:
        known = list(row)
        for op, args, values in graph.nodes[graph.n_inputs :]:
            operands = [known[arg] for arg in args]
            with np.errstate(all="ignore"):
                if op in ("const", "sum"):
                    value = (
                        sum(w * x for w, x in zip(values[1:], operands, strict=True)) + values[0]
                    )
                elif op == "lookup":
                    value = dict(enumerate(values[1:])).get(operands[0], values[0])
                else:
                    value = _FUNCTIONS[op](*operands)
            known.append(np.float64(value))
        results.append(known[graph.output])
    return np.array(results)


def rows_in_range(schema, count=12):
    rng = np.random.default_rng(7)
    return np.column_stack(
        [
            rng.integers(len(c.categories), size=count)
            if c.categories
            else rng.uniform(c.low, c.high, count)
            for c in schema.columns
        ]
    )


def exported_values(path, schema, X):
    """An export's predictions, called as its page in docs/ says. A C export is named m.c."""
    if path.suffix == ".py":
        return np.array(module_at(path).predict(X.tolist()))
    if path.suffix == ".c":
        run(program("cc"), "-shared", "-fPIC", path, "-o", path.with_suffix(".so"), "-lm")
        predict = ctypes.CDLL(str(path.with_suffix(".so"))).m_predict
        predict.restype = ctypes.c_double
        return np.array([predict((ctypes.c_double * len(row))(*row)) for row in X])
    session = onnxruntime.InferenceSession(path)
    names = [tensor.name for tensor in session.get_inputs()]
    if names == ["X"]:
        return session.run(["variable"], {"X": X})[0][:, 0]
    columns = [
        [[c.categories[int(x)] if c.categories else x] for x in values]
        for c, values in zip(schema.columns, X.T.tolist(), strict=True)
    ]
    return session.run(["variable"], dict(zip(names, columns, strict=True)))[0][:, 0]
