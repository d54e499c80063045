"""Guided mutation: draw many random trees, and keep those that remove the most error."""

from typing import NamedTuple

import numpy as np

from gsgp_export.engine.large.forest import MAX_GATES, Forest, apply_gate
from gsgp_export.engine.large.gates import random_gates
from gsgp_export.engine.large.monotone import admissible, local_directions
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.steps import ROUNDING, TINY, Prior
from gsgp_export.engine.large.tuning import Tuned
from gsgp_export.support.arrays import Bools, Floats, Ints, row_chunks

# The random trees drawn for each generation of a lineage, and the share of them that noise spares.
_CANDIDATES, _SPARED = 200, 0.35
# The chance that a varied tree of several gates has one replaced, not one added.
_REPLACED = 0.3
# The share of candidates that vary a present tree. Of those, the second share add their gate to the
# tree that gains most by it, and the others pick a tree at random.
_VARIED, _GUIDED = 0.65, 0.4
# A product with less squared length than this is 0 on nearly every row, and gains only by chance.
_LEAST_LENGTH = 1e-3
# A gate's least value that float32 tells from 0.
_LEAST_GATE = 1e-7
# Forward selection looks at this many of the best candidates for each pick, and this many more.
_RIVALS, _MORE_RIVALS = 4, 8
# The most signals, besides those in use, that one generation considers.
FRESH_SIGNALS = 48


class _RandomTrees(NamedTuple):
    values: Floats
    slopes: Floats
    free: Bools
    depth: Ints


def widen(forest: Forest, batch: Batch, residual: Floats, rng: np.random.Generator) -> Forest:
    """Add signals to those in use, favouring any whose value or size tracks the residual."""
    count = len(batch.values)
    if count <= FRESH_SIGNALS:
        return forest.over(np.arange(count))
    weighted = residual * batch.sqrt_weights
    relevance = np.concatenate([_relevance(part, weighted) for part in row_chunks(batch.values)])
    draw = np.argsort(-((relevance + relevance.mean()) ** 2) / rng.exponential(size=count))
    return forest.over(np.union1d(forest.used_signals(), draw[:FRESH_SIGNALS]))


def _relevance(values: Floats, weighted: Floats) -> Floats:
    relevance = np.zeros(len(values))
    for shape in (values, np.abs(values)):
        centred = shape - shape.mean(axis=1, keepdims=True)
        relevance += (centred @ weighted) ** 2 / (np.einsum("ij,ij->i", centred, centred) + TINY)
    return relevance


def offspring(
    tuned: Tuned,
    forest: Forest,
    batch: Batch,
    prior: Prior,
    gated: Bools,
    count: int,
    rng: np.random.Generator,
) -> Forest:
    """Up to `count` new trees and lines for `forest`, which is `tuned.forest` widened."""
    inputs = batch.inputs(forest.signals)
    steepness = (prior.steepness * gated)[forest.signals]
    trees = _random_trees(tuned, forest, inputs, batch.sqrt_weights, steepness, prior, rng)
    drawn, spare = len(trees.values), np.flatnonzero(~forest.lines)
    values = np.vstack([trees.values, inputs[spare] * batch.sqrt_weights])
    correlations = values @ tuned.residual
    if prior.directions is not None:
        on_trees, on_lines = np.split(correlations, [drawn])
        on_trees *= admissible(forest, trees.slopes, on_trees, prior.directions)
        on_lines *= on_lines * local_directions(forest, prior.directions)[spare] >= 0
    chosen = _select(tuned, values, correlations, prior.tree_penalty, count)
    lines, picked = forest.lines.copy(), chosen[chosen < drawn]
    lines[spare[chosen[chosen >= drawn] - drawn]] = True
    genes = trees.slopes[picked], trees.free[picked], trees.depth[picked]
    return Forest.of(forest.signals, lines, *genes, born=np.zeros_like(picked))


def _random_trees(
    tuned: Tuned,
    forest: Forest,
    inputs: Floats,
    sqrt_weights: Floats,
    steepness: Floats,
    prior: Prior,
    rng: np.random.Generator,
) -> _RandomTrees:
    """A present tree with one gate added or replaced, or one or two fresh gates."""
    count = round(_CANDIDATES * (1 - _SPARED * prior.noisiness))
    slopes, free = random_gates(forest, inputs, steepness, count, prior.detail, rng)
    values = slopes @ inputs
    apply_gate(values, np.empty_like(values))
    shape = (count, MAX_GATES, len(inputs))
    trees = _RandomTrees(
        values, np.zeros(shape, slopes.dtype), np.zeros(shape, bool), np.ones(count, int)
    )
    varied = int(_VARIED * count) if len(forest) else 0
    layer = np.zeros(count, int)
    if varied:
        parent = rng.integers(len(forest), size=varied)
        guided = int(_GUIDED * prior.detail * varied) if forest.depth[-1] < MAX_GATES else 0
        if guided:
            parent[:guided] = _best_parents(tuned, values[:guided], prior.tree_penalty)
        depth = forest.depth[parent]
        replaces = (depth == MAX_GATES) | ((depth > 1) & (rng.random(varied) < _REPLACED))
        replaces[:guided] = False
        layer[:varied] = np.where(replaces, rng.integers(depth), depth)
        starts = np.array([gates.start for gates in forest.layers])
        old = tuned.semantics.gates[starts[layer[:varied][replaces]] + parent[replaces]]
        values[:varied] *= tuned.semantics.trees[parent]
        values[:varied][replaces] /= np.maximum(old, _LEAST_GATE)
        trees.slopes[:varied], trees.free[:varied] = forest.slopes[parent], forest.free[parent]
        trees.depth[:varied] = depth + ~replaces
    everyone = np.arange(count)
    trees.slopes[everyone, layer], trees.free[everyone, layer] = slopes, free
    pairs = (count - varied) // 2
    first, second = slice(varied, varied + pairs), slice(count - pairs, None)
    values[first] *= values[second]
    trees.slopes[first, 1], trees.free[first, 1], trees.depth[first] = (
        slopes[second],
        free[second],
        2,
    )
    values[varied:] *= sqrt_weights
    return trees


def _best_parents(tuned: Tuned, gates: Floats, penalty: float) -> Ints:
    """For each gate, the tree with room for it whose product with it removes the most error.

    Three matrix products score all the pairs, as if only the parent were projected off.
    """
    full = np.count_nonzero(tuned.forest.depth == MAX_GATES)
    trees = tuned.semantics.trees[full:]
    squares = trees * trees
    explained = (squares @ gates.T) ** 2 / (squares.sum(axis=1, keepdims=True) + TINY)
    unexplained = np.maximum(squares @ (gates * gates).T - explained, ROUNDING * explained)
    gains = ((trees * tuned.residual) @ gates.T) ** 2 / (unexplained + penalty + _LEAST_LENGTH)
    return full + gains.argmax(axis=0)


def _select(tuned: Tuned, values: Floats, correlations: Floats, penalty: float, count: int) -> Ints:
    """Forward selection by orthogonal least squares: the positions of up to `count` new trees.

    A tree's gain is `correlation**2 / unexplained`, where `unexplained` is its squared length
    after the present trees are projected off, plus its ridge penalty. The best few are kept, and
    each pick is then projected off the rest by one step of Gaussian elimination on their Gram
    matrix. This is also the equivalence filter: a tree that others can express has no gain.
    """
    shared = tuned.solution.whitener().astype(values.dtype) @ (tuned.semantics.basis @ values.T)
    energy = np.einsum("ij,ij->i", values, values)
    floor = ROUNDING * energy + penalty + TINY
    unexplained = np.maximum(energy - np.einsum("ij,ij->j", shared, shared), 0) + floor
    best = np.argsort(-(correlations**2) / unexplained)[: _RIVALS * count + _MORE_RIVALS]
    values, shared, floor = values[best], shared[:, best], floor[best]
    overlap = (values @ values.T - shared.T @ shared).astype(np.float64)
    np.fill_diagonal(overlap, unexplained[best])
    left, chosen = correlations[best].astype(np.float64), []
    open_to_choice = left != 0
    for _ in range(count):
        # What falls far below its floor has nothing left but rounding errors.
        open_to_choice &= overlap.diagonal() > floor / 2
        spread = np.maximum(overlap.diagonal(), floor)
        gains = open_to_choice * left * left / spread
        pick = gains.argmax()
        if not gains[pick] > 0:
            break
        chosen.append(best[pick])
        open_to_choice[pick] = False
        share = open_to_choice * overlap[pick] / spread[pick]
        left -= share * left[pick]
        overlap -= np.outer(share, share * spread[pick])
    return np.array(chosen, int)
