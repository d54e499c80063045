"""The steps of a plan that numpy has no single function for. Python exports copy their source."""

import numpy as np


def rise(u: np.ndarray, out: np.ndarray) -> None:
    """Twice the gate, computed in place to avoid temporary arrays."""
    np.multiply(u, u, out=out)
    out += 1.0
    np.sqrt(out, out=out)
    np.divide(u, out, out=out)
    out += 1.0


def if_less(a: np.ndarray, b: np.ndarray, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    out[...] = y
    np.copyto(out, x, where=a < b)


def if_equal(a: np.ndarray, b: np.ndarray, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    out[...] = x
    np.copyto(out, y, where=a != b)


def lookup(
    table: np.ndarray, x: np.ndarray, start: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """From `start`, the table has a default and then a value for each level. `x` is an index."""
    is_level = (x >= 0) & (x < levels) & (x == np.floor(x))
    out[...] = table[np.where(is_level, x + (start + 1), start).astype(np.intp)]


def weighted_sums(offsets: np.ndarray, *terms: np.ndarray, out: np.ndarray) -> None:
    """One sum for each row of `out`. The terms alternate weights and values."""
    np.multiply(terms[0], terms[1], out=out)
    for k in range(2, len(terms), 2):
        out += terms[k] * terms[k + 1]
    out += offsets


def long_sum(offset: np.ndarray, *terms: np.ndarray, out: np.ndarray) -> None:
    """One sum over all the rows of the terms, which alternate weights and values."""
    out[...] = offset
    for k in range(0, len(terms), 2):
        out += np.dot(terms[k], terms[k + 1])
