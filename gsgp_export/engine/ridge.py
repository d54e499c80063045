"""Ridge regression, with the penalty that makes the data most likely."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gsgp_export.support.arrays import Floats

# For each row and feature: from mere rounding to a flat line, in quarters of a decade.
_PENALTIES = np.logspace(-12, 4, 65)
# Rows that are centred at a time, so that the table is never copied whole.
_BLOCK = 1 << 16
# Beyond this many features, if at most this share of the cells stand out from their feature's least
# value, as with the levels of categories, a sparse matrix is far cheaper than the Gram matrix.
_MANY, _SPARSE = 300, 0.1
# Lanczos steps. Standardised levels are nearly orthogonal, so the solution settles well before.
_STEPS = 80
# Beyond this many dense features, those steps cost less than a full decomposition too.
_MANY_DENSE = 600
# The steps that are taken even when time is up. Stopping early only shrinks the slopes further.
_FEWEST_STEPS = 10


class Line(NamedTuple):
    """A linear model."""

    slopes: Floats
    offset: float

    def predict(self, values: Floats) -> Floats:
        """Predictions for values shaped (features, rows)."""
        return np.einsum("i,ij->j", self.slopes, values) + self.offset


def fit_ridge(
    values: Floats,
    target: Floats,
    weights: Floats,
    expired: Callable[[], bool] = lambda: False,
    variance: float | None = None,
) -> Line:
    """`values` is (features, rows), with features on like scales.

    One eigendecomposition of the Gram matrix gives the fit for every penalty on a grid, and the
    penalty with the highest marginal likelihood is taken. With more features than rows, the smaller
    rows-by-rows matrix is decomposed. For very many features, Lanczos' method stands in for both,
    and ends early once the time has `expired`. `variance` is the noise's, if it is known.
    """
    count, rows = values.shape
    centre = np.einsum("ij,j->i", values, weights) / weights.sum()
    mean = float(np.average(target, weights=weights))
    sqrt_weights = np.sqrt(weights)
    y = (target - mean) * sqrt_weights
    spectrum = None
    sparse = _as_sparse(values) if min(count, rows) > _MANY else None
    if sparse is not None or min(count, rows) > _MANY_DENSE:
        matrix = values - centre[:, None].astype(values.dtype) if sparse is None else sparse
        eigenvalues, directions, moments, spectrum = _ritz_pairs(matrix, y, sqrt_weights, expired)
    elif count > rows:
        wide = (values - centre[:, None]) * sqrt_weights
        eigenvalues, vectors = np.linalg.eigh(wide.T @ wide)
        kept = eigenvalues > 1e-12 * eigenvalues[-1]
        eigenvalues = eigenvalues[kept]
        directions = wide @ (vectors[:, kept] / np.sqrt(eigenvalues))
        moments = wide @ y
    else:
        gram, moments = np.zeros((count, count)), np.zeros(count)
        for start in range(0, rows, _BLOCK):
            block = slice(start, start + _BLOCK)
            part = (values[:, block] - centre[:, None]) * sqrt_weights[block]
            gram += part @ part.T
            moments += part @ y[block]
        eigenvalues, directions = np.linalg.eigh(gram)
    eigenvalues, projected = np.maximum(eigenvalues, 0), moments @ directions
    if not (y @ y > 0 and eigenvalues.any()):
        return Line(np.zeros(count), mean)
    penalties = (_PENALTIES * rows * count)[:, None]
    unexplained = 1 - (projected**2 / (eigenvalues + penalties)).sum(axis=1) / (y @ y)
    nodes, multiplicities = spectrum or (eigenvalues, 1.0)
    complexity = (np.log1p(nodes / penalties) * multiplicities).sum(axis=1)
    if variance is None:
        deviance = (rows - 1) * np.log(np.maximum(unexplained, 1e-15)) + complexity
    else:
        deviance = unexplained * (y @ y) / variance + complexity
    slopes = directions @ (projected / (eigenvalues + penalties[deviance.argmin()]))
    return Line(slopes, mean - float(slopes @ centre))


def _as_sparse(values: Floats) -> Any:
    """Each feature less its least value, or None if too few cells are then 0."""
    least = values.min(axis=1)
    raised = values != least[:, None]
    if np.count_nonzero(raised) > _SPARSE * values.size:
        return None
    from scipy.sparse import csr_array

    features, rows = np.divmod(np.flatnonzero(raised), values.shape[1])
    cells = values[features, rows].astype(float) - least[features]
    return csr_array((cells, (features, rows)), shape=values.shape)


def _ritz_pairs(
    values: Any, y: Floats, sqrt_weights: Floats, expired: Callable[[], bool]
) -> tuple[Floats, Floats, Floats, tuple[Floats, Floats]]:
    """The Gram matrix's eigenpairs as far as the target needs them, the moments, and its spectrum.

    The spectrum is a few eigenvalues with how many each stands for, from one random probe.
    """
    weights, transposed = sqrt_weights**2, values.T
    shares = weights / weights.sum()

    def times_gram(slopes: Floats) -> Floats:
        outputs = transposed @ slopes.astype(values.dtype)
        return values @ (weights * (outputs - outputs @ shares)).astype(values.dtype)

    moments = (values @ (y * sqrt_weights).astype(values.dtype)).astype(float)
    probe = np.random.default_rng(0).choice([-1.0, 1.0], len(moments))
    nodes, vectors = _lanczos(times_gram, probe, expired)
    spectrum = np.maximum(nodes, 0), (probe @ vectors) ** 2
    return *_lanczos(times_gram, moments if moments.any() else probe, expired), moments, spectrum


def _lanczos(
    multiply: Callable[[Floats], Floats], start: Floats, expired: Callable[[], bool]
) -> tuple[Floats, Floats]:
    """A symmetric matrix's Ritz values and vectors, in the Krylov space of `start`."""
    basis, products = np.empty((2, _STEPS, len(start)))
    vector = start
    for size in range(1, _STEPS + 1):
        basis[size - 1] = vector / np.linalg.norm(vector)
        vector = products[size - 1] = multiply(basis[size - 1])
        # Rounding leaves a part along the basis after one pass, but not after two.
        for _ in range(2):
            vector = vector - (basis[:size] @ vector) @ basis[:size]
        is_spanned = np.linalg.norm(vector) <= 1e-10 * np.linalg.norm(products[0])
        if is_spanned or (size >= _FEWEST_STEPS and expired()):
            break
    eigenvalues, vectors = np.linalg.eigh(basis[:size] @ products[:size].T)
    return eigenvalues, basis[:size].T @ vectors


def fit_standardised(
    values: Floats, target: Floats, weights: Floats, variance: float | None = None
) -> Line:
    """`fit_ridge` for features on any scale."""
    scale = np.array([1 / s if np.ptp(row) and (s := row.std()) else 0.0 for row in values])
    line = fit_ridge(values * scale[:, None], target, weights / weights.mean(), variance=variance)
    return Line(line.slopes * scale, line.offset)
