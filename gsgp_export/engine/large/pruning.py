"""Backward elimination of the trees and linear terms that remove too little error."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.large.forest import Forest
from gsgp_export.engine.large.steps import Solution
from gsgp_export.support.arrays import Bools, Floats

# A term stays if it removes this many times the noise's variance from the summed squared error.
# That is laxer than AIC's 2, since averaging the lineages removes much of their variance.
_LEAST_GAIN = 1.0
# Nodes in sympy's form: a gate's own, which holds its sum twice, and a weighted term's.
_GATE_NODES, _TERM_NODES = 11, 2


class SizeLimit(NamedTuple):
    """How large a lineage may grow."""

    trees: int
    # The size of each signal's own formula, and the most for the whole sum.
    signal_sizes: Floats
    nodes: float = math.inf

    def term_sizes(self, forest: Forest) -> Floats:
        """For each line, then each tree, the most nodes that it can add to the formula."""
        each = np.append(self.signal_sizes[forest.signals] + _TERM_NODES, 2)
        gates = 2 * (forest.free @ each) + _GATE_NODES * forest.free[..., -1]
        return np.concatenate([each[forest.lines], gates.sum(axis=1) + _TERM_NODES])

    def slope_sizes(self, forest: Forest) -> Floats:
        """The nodes that go with each slope. A gate's only slope takes the gate with it."""
        read = forest.free[..., :-1]
        gate = (_GATE_NODES + 2 * _TERM_NODES) * (read.sum(axis=-1, keepdims=True) == 1)
        return read * (2 * (self.signal_sizes[forest.signals] + _TERM_NODES) + gate)


def worth_keeping(
    forest: Forest, solution: Solution, noise: float, limit: SizeLimit, most: int | None = None
) -> Bools:
    """Which terms survive backward elimination.

    Terms go until the forest fits the limit, and then while they remove too little error, up to
    `most` of them. With H the penalised Gram matrix, dropping term k and refitting the others adds
    `steps[k]**2 / inv(H)[k, k]` to the loss. A rank-one update of inv(H) then does that refit.
    """
    whitener, steps = solution.whitener(), solution.steps.copy()
    inverse, sizes = whitener.T @ whitener, limit.term_sizes(forest)
    kept, constant = np.ones(len(steps), bool), forest.n_lines - 1
    for dropped in range(len(steps) - 1):
        loss = np.where(kept, steps**2 / np.maximum(inverse.diagonal(), 1e-300), np.inf)
        loss[constant] = np.inf
        if sizes @ kept > limit.nodes:
            loss /= sizes
        elif kept[forest.n_lines :].sum() > limit.trees:
            loss[: forest.n_lines] = np.inf
        elif loss.min() > _LEAST_GAIN * noise or (most is not None and dropped >= most):
            break
        worst = loss.argmin()
        kept[worst] = False
        share = inverse[worst] / max(inverse[worst, worst], 1e-300)
        steps -= share * steps[worst]
        inverse -= share[:, None] * inverse[worst]
    return kept


def split(forest: Forest, kept: Bools) -> tuple[Forest, Forest]:
    """The forest with only the kept terms, and the trees that it loses."""
    lines, (on_lines, on_trees) = forest.lines.copy(), np.split(kept, [forest.n_lines])
    lines[forest.lines] = on_lines
    return replace(forest.take(on_trees), lines=lines), forest.take(~on_trees)
