"""Synthetic problems with a known truth, for checking `auto` away from the public data sets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

TEST_ROWS = 3000


class Case(NamedTuple):
    X: object
    y: np.ndarray
    X_test: object
    # Free of noise.
    truth: np.ndarray


def friedman1(X):
    x = X.T
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def _impedance(X):
    resistance, pulsation = 100 * X[:, 0], 40 * np.pi + 520 * np.pi * X[:, 1]
    return resistance + 1e-9, pulsation * X[:, 2] - 1 / (pulsation * (1 + 10 * X[:, 3]))


def sampled(rng, law, inputs, noise, rows=1000, draw="random"):
    X, X_test = (getattr(rng, draw)((count, inputs)) for count in (rows, TEST_ROWS))
    return Case(X, law(X) + noise * rng.standard_normal(rows), X_test, law(X_test))


def friedman(rng, rows=1000, inputs=10, noise=1.0):
    return sampled(rng, friedman1, inputs, noise, rows)


def steps(rng):
    def law(X):
        return (
            3.0 * (X[:, 0] > 0.4) + 2.0 * (X[:, 1] > 0.7) * (X[:, 2] < 0.5) + np.floor(4 * X[:, 3])
        )

    return sampled(rng, law, 5, 0.2)


def sharp_ridge(rng):
    return sampled(
        rng, lambda X: 5 * np.exp(-(((X[:, 0] - X[:, 1]) / 0.05) ** 2)) + X[:, 2], 4, 0.1
    )


def dense_interactions(rng):
    first, second = rng.standard_normal((8, 4)) / 2, rng.standard_normal(4)
    pairs = np.triu(rng.standard_normal((8, 8)), 1) / 5

    def law(X):
        return np.tanh(X @ first) @ second + ((X @ pairs) * X).sum(axis=1)

    return sampled(rng, law, 8, 0.2, 2000, "standard_normal")


def collinear(rng):
    case = friedman(rng, inputs=5)
    mixing = np.c_[np.eye(5), rng.standard_normal((5, 15))]
    X, X_test = (
        X @ mixing + 0.005 * rng.standard_normal((len(X), 20)) for X in (case.X, case.X_test)
    )
    return case._replace(X=X, X_test=X_test)


def heavy_tailed_noise(rng):
    case = friedman(rng, noise=0)
    return case._replace(y=case.y + rng.standard_t(2, len(case.y)))


def category(rng):
    offsets, slopes = 2 * rng.standard_normal(30), rng.standard_normal(30)

    def rows(count):
        level, x = rng.integers(30, size=count), rng.standard_normal((2, count))
        names = pd.Categorical.from_codes(level, [f"site {k:02}" for k in range(30)])
        truth = offsets[level] + (1 + slopes[level] / 2) * x[0] + np.sin(2 * x[1])
        return pd.DataFrame({"site": names, "a": x[0], "b": x[1]}), truth

    X, y = rows(1500)
    return Case(X, y + 0.3 * rng.standard_normal(len(y)), *rows(TEST_ROWS))


def extrapolated_line(rng):
    X, X_test = 10 * rng.random((300, 1)), 10 + 10 * rng.random((TEST_ROWS, 1))
    return Case(X, 2 * X[:, 0] + 1 + 0.1 * rng.standard_normal(300), X_test, 2 * X_test[:, 0] + 1)


def heavy_tailed_input(rng):
    X, X_test = rng.lognormal(0, 1.5, (500, 3)), rng.lognormal(0, 1.5, (TEST_ROWS, 3))
    return Case(X, 2 * X[:, 0] + 0.1 * rng.standard_normal(500), X_test, 2 * X_test[:, 0])


def linear(rng, rows, inputs, noise):
    slopes = rng.standard_normal(inputs)
    return sampled(rng, lambda X: X @ slopes, inputs, noise, rows, "standard_normal")


def gross_outliers(rng):
    case = friedman(rng)
    case.y[:20] += rng.choice([-1, 1], 20) * rng.uniform(20, 100, 20)
    return case


def one_wild_target(rng):
    case = friedman(rng)
    case.y[7] += 9999
    return case


def one_wild_cell(rng):
    case = friedman(rng)
    case.X[7, 3] = -9999
    return case


def copied_rows(rng):
    case = friedman(rng, rows=100)
    return case._replace(X=np.repeat(case.X, 10, axis=0), y=np.repeat(case.y, 10))


def log_normal_target(rng):
    case = sampled(rng, lambda X: np.exp(X[:, 0] + X[:, 1] / 2), 4, 0, draw="standard_normal")
    return case._replace(y=case.y * rng.lognormal(-0.125, 0.5, len(case.y)))


GENERAL = {
    "Friedman 1": friedman,
    "Friedman 2": lambda rng: sampled(rng, lambda X: np.hypot(*_impedance(X)), 4, 125),
    "Friedman 3": lambda rng: sampled(rng, lambda X: np.arctan2(*_impedance(X)[::-1]), 4, 0.1),
    "steps": steps,
    "sharp ridge": sharp_ridge,
    "195 irrelevant inputs": lambda rng: friedman(rng, inputs=200),
    "dense interactions of 8": dense_interactions,
    "collinear inputs": collinear,
    "heavy-tailed noise": heavy_tailed_noise,
    "30-level category": category,
    "very low noise": lambda rng: sampled(
        rng, lambda X: np.arctan(3 * X[:, 0] * X[:, 1]) + np.hypot(X[:, 2], X[:, 0]), 3, 1e-4
    ),
}
AWKWARD = {
    "line in 10 inputs": lambda rng: linear(rng, 500, 10, 1.0),
    "line in 5 inputs, 20 rows": lambda rng: linear(rng, 20, 5, 0.5),
    "line, tested beyond its range": extrapolated_line,
    "heavy-tailed input, linear effect": heavy_tailed_input,
    "30 rows of pure noise": lambda rng: sampled(rng, lambda X: 0 * X[:, 0], 5, 1.0, 30),
    "Friedman 1, 2% gross outliers": gross_outliers,
    "Friedman 1, one target off by 9999": one_wild_target,
    "Friedman 1, one input at -9999": one_wild_cell,
    "100 rows, each copied 10 times": copied_rows,
    "log-normal target": log_normal_target,
}
