"""Taking nodes out of a forest where they do least: whole terms, and single slopes of gates."""

from dataclasses import replace

import numpy as np

from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.frames import local_moments
from gsgp_export.engine.large.pruning import SizeLimit, split, worth_keeping
from gsgp_export.engine.large.scaling import Batch
from gsgp_export.engine.large.steps import ROUNDING, TINY
from gsgp_export.engine.large.tuning import Tuned
from gsgp_export.support.arrays import Bools, Floats

# A term's loss is measured with all other steps refitted, and a slope's with only its gate's bias.
# Tuning then makes up for all but about this share of the latter.
_LASTING_SHARE = 0.2


def forward_selection(
    gram: Floats, moments: Floats, sizes: Floats, signs: Floats | None, first: int, nodes: float
) -> Bools:
    """From term `first` on, take the one that removes the most error per node, while they fit.

    This is a pivoted Cholesky factorisation. A near twin of a term that is taken has nothing left
    to remove, so the one term comes to stand for both.
    """
    left, unexplained = moments.copy(), gram.diagonal().copy()
    floor = ROUNDING * unexplained + TINY
    factor, taken, pick = np.empty_like(gram), np.zeros(len(gram), bool), first
    for count in range(len(gram)):
        taken[pick], nodes = True, nodes - sizes[pick]
        root = np.sqrt(unexplained[pick] + floor[pick])
        column = factor[count] = (gram[pick] - factor[:count, pick] @ factor[:count]) / root
        unexplained = np.maximum(unexplained - column * column, 0)
        # A term with only rounding left is out for good, or each step would amplify that rounding.
        is_open = ~taken & (unexplained > floor)
        factor[count] *= is_open
        left = (left - column * (left[pick] / root)) * is_open
        gains = left * left / (unexplained + floor) / sizes * (sizes <= nodes)
        if signs is not None:
            gains *= left * signs >= 0
        pick = int(gains.argmax())
        if not gains[pick] > 0:
            break
    return taken


def thinned(tuned: Tuned, batch: Batch, limit: SizeLimit) -> Forest:
    """The forest within the limit's nodes. It uses up `tuned.semantics`."""
    forest, sizes = tuned.forest, limit.term_sizes(tuned.forest)
    if sizes.sum() <= limit.nodes:
        return forest
    losses, centres = _slope_losses(tuned, batch)
    slope_sizes = limit.slope_sizes(forest)
    prices = np.where(slope_sizes > 0, _LASTING_SHARE * losses / np.maximum(slope_sizes, 1), np.inf)
    term_prices = tuned.solution.steps**2 / (tuned.solution.whitener() ** 2).sum(axis=0) / sizes
    # One price for a node decides how much each kind gives up.
    is_cheap = _cheapest(
        np.append(term_prices, prices[slope_sizes > 0]),
        np.append(sizes, slope_sizes[slope_sizes > 0]),
        sizes.sum() - limit.nodes,
    )
    left = float(sizes @ ~is_cheap[: len(sizes)]) if is_cheap[len(sizes) :].any() else limit.nodes
    kept = worth_keeping(forest, tuned.solution, 0, limit._replace(nodes=max(left, limit.nodes)))
    if sizes @ kept - slope_sizes[kept[forest.n_lines :]].sum() > limit.nodes:
        kept = worth_keeping(forest, tuned.solution, 0, limit)
    slope_sizes *= kept[forest.n_lines :, None, None]
    dropped, held = np.zeros(prices.shape, bool), slope_sizes > 0
    dropped[held] = _cheapest(prices[held], slope_sizes[held], float(sizes @ kept) - limit.nodes)
    return _without_idle_gates(split(_without_slopes(forest, dropped, centres), kept)[0])


def _cheapest(prices: Floats, sizes: Floats, nodes: float) -> Bools:
    """The items of the lowest prices whose sizes add up to `nodes`."""
    order, chosen = np.argsort(prices), np.zeros(len(prices), bool)
    chosen[order] = np.cumsum(sizes[order]) - sizes[order] < nodes
    return chosen


def _slope_losses(tuned: Tuned, batch: Batch) -> tuple[Floats, Floats]:
    """What the loss gains, to second order, when a gate reads a constant in place of a signal.

    The best constant is the signal's mean over the rows where the gate matters. It is returned too.
    """
    forest, at = tuned.forest, tuned.forest.gate_index
    inputs = batch.inputs(forest.signals)
    totals, means, variances = local_moments(tuned.semantics.sensitivities(), inputs)
    steps = 4 * tuned.solution.steps[forest.n_lines + at[0], None]
    losses, centres = np.zeros((2, *forest.slopes.shape))
    losses[at], centres[at] = (steps * forest.slopes[at]) ** 2 * totals * variances, means
    return losses[..., :-1], centres[..., :-1]


def _without_slopes(forest: Forest, dropped: Bools, centres: Floats) -> Forest:
    slopes, free, moments = forest.slopes.copy(), forest.free.copy(), forest.moments.copy()
    slopes[..., -1] += (slopes[..., :-1] * centres * dropped).sum(axis=-1)
    free[..., :-1] &= ~dropped
    return replace(forest, slopes=slopes * free, free=free, moments=moments * free[:, :, None])


def _without_idle_gates(forest: Forest) -> Forest:
    """A gate that reads no signal is a constant factor, which its tree's step takes over."""
    reads = forest.free[..., :-1].sum(axis=-1) > 0
    at = np.arange(len(forest))[:, None], np.argsort(~reads, axis=1, kind="stable")
    free, depth = (forest.free & reads[..., None])[at], reads.sum(axis=1)
    moments = forest.moments[at] * free[:, :, None]
    forest = replace(
        forest, slopes=forest.slopes[at] * free, free=free, depth=depth, moments=moments
    )
    forest = forest.take(np.argsort(-depth, kind="stable")[: np.count_nonzero(depth)])
    return forest.over(forest.used_signals())
