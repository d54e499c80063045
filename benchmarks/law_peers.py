"""Operon and gplearn on a law's table for a given time. Each returns its candidate formulas."""

import math
import time

import numpy as np
import sympy

_GPLEARN_FUNCTIONS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
}


def operon_texts(X, y, seconds, seed):
    """Its whole front of length against error. Its time limit takes whole seconds."""
    from pyoperon.sklearn import SymbolicRegressor

    search = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=20,
        population_size=200,
        generations=10**6,
        max_evaluations=10**9,
        max_time=math.ceil(seconds),
        random_state=seed,
    ).fit(np.asfortranarray(X), y)
    names = [f"X{i}" for i in range(X.shape[1])]
    trees = (member["tree"] for member in search.pareto_front_)
    return [search.get_model_string(tree, 12, names).replace("^", "**") for tree in trees]


def gplearn_texts(X, y, seconds, seed):
    """The best program of each generation. It finishes the generation in which time runs out."""
    from gplearn.functions import make_function
    from gplearn.genetic import SymbolicRegressor

    exp = make_function(function=lambda x: np.exp(np.minimum(x, 50)), name="exp", arity=1)
    tanh = make_function(function=lambda x: np.tanh(x), name="tanh", arity=1)
    search = SymbolicRegressor(
        population_size=500,
        function_set=(*_GPLEARN_FUNCTIONS, "sqrt", "log", "sin", "cos", exp, tanh),
        const_range=(-5, 5),
        stopping_criteria=-1.0,
        generations=0,
        warm_start=True,
        random_state=seed,
    )
    texts, deadline = [], time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        search.set_params(generations=search.generations + 1).fit(X, y)
        texts += [str(search._program)] if search._program.length_ < 100 else []
    return list(dict.fromkeys(texts))


def candidates(peer, X, y, symbols, seconds, seed):
    """A peer's formulas in the law's symbols. Huge and tiny columns are scaled for it."""
    units, unit = np.array([_power_of_ten(column) for column in X.T]), _power_of_ten(y)
    texts = {"Operon": operon_texts, "gplearn": gplearn_texts}[peer](
        X / units, y / unit, seconds, seed
    )
    names = {
        f"X{i}": s if u == 1 else s / u for i, (s, u) in enumerate(zip(symbols, units, strict=True))
    }
    formulas = (sympy.parse_expr(text, names | _GPLEARN_FUNCTIONS) for text in texts)
    return [formula if unit == 1 else unit * formula for formula in formulas]


def _power_of_ten(values):
    size = np.abs(values).mean()
    return 1.0 if 0.01 < size < 100 else 10.0 ** round(math.log10(size))
