"""A lineage's trees as arrays. A tree is a product of gates, each of a weighted sum of signals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsgp_export.support.arrays import Bools, Floats, Ints

MAX_GATES = 4
_PER_TREE = ("slopes", "free", "depth", "born", "moments", "age")


@dataclass(frozen=True)
class Forest:
    """The linear terms ("lines") and trees of one individual, without their mutation steps."""

    # The signals that the last axis of `slopes` stands for, in rising order; then comes the bias.
    signals: Ints
    # Which of them are linear terms. The last, the constant, always is.
    lines: Bools
    # (trees, MAX_GATES, signals + 1), and where among them Adam may move.
    slopes: Floats
    free: Bools
    # How many gates each tree has. Trees are sorted deepest first.
    depth: Ints
    # The generation of the mutation that brought each tree.
    born: Ints
    # Adam's two moments, (trees, MAX_GATES, 2, signals + 1), and its steps so far.
    moments: Floats
    age: Ints

    @classmethod
    def of(
        cls, signals: Ints, lines: Bools, slopes: Floats, free: Bools, depth: Ints, born: Ints
    ) -> "Forest":
        """A forest whose Adam state is fresh."""
        moments = np.zeros((len(slopes), MAX_GATES, 2, len(lines)), slopes.dtype)
        return cls(signals, lines, slopes, free, depth, born, moments, np.zeros_like(depth))

    @classmethod
    def bare(cls, signals: Ints) -> "Forest":
        """The constant and a line for each signal."""
        slopes, none = np.zeros((0, MAX_GATES, len(signals) + 1), np.float32), np.zeros(0, int)
        return cls.of(signals, np.ones(len(signals) + 1, bool), slopes, slopes != 0, none, none)

    def __len__(self) -> int:
        return len(self.depth)

    @cached_property
    def n_lines(self) -> int:
        """How many linear terms there are, the constant included."""
        return int(self.lines.sum())

    @cached_property
    def layers(self) -> list[slice]:
        """Gates are listed layer by layer; a layer has one for each of the first so many trees."""
        ends = np.cumsum([0, *((self.depth > layer).sum() for layer in range(MAX_GATES))]).tolist()
        return [slice(ends[layer], ends[layer + 1]) for layer in range(MAX_GATES)]

    @cached_property
    def gate_index(self) -> tuple[Ints, Ints]:
        """Each gate's tree and layer."""
        layer, tree = np.nonzero(self.depth > np.arange(MAX_GATES)[:, None])
        return tree, layer

    def take(self, trees: Ints | Bools) -> "Forest":
        """The forest with only these trees."""
        return replace(self, **{name: getattr(self, name)[trees] for name in _PER_TREE})

    def joined(self, other: "Forest") -> "Forest":
        """The trees and lines of both forests, which must have the same signals."""
        order = np.argsort(-np.concatenate([self.depth, other.depth]), kind="stable")
        arrays = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])[order]
            for name in _PER_TREE
        }
        return replace(self, lines=self.lines | other.lines, **arrays)

    def used_signals(self) -> Ints:
        """The signals that some line or gate reads."""
        return self.signals[(self.lines | self.slopes.any(axis=(0, 1)))[:-1]]

    def over(self, signals: Ints) -> "Forest":
        """The same trees, laid out over other signals, which include those in use."""
        if np.array_equal(signals, self.signals):
            return self
        _, old, new = np.intersect1d(self.signals, signals, return_indices=True)
        arrays = {}
        for name in ("lines", "slopes", "free", "moments"):
            before = getattr(self, name)
            arrays[name] = np.zeros((*before.shape[:-1], len(signals) + 1), before.dtype)
            arrays[name][..., np.r_[new, -1]] = before[..., np.r_[old, -1]]
        return replace(self, signals=signals, **arrays)

    def basis(self, inputs: Floats, sqrt_weights: Floats) -> Floats:
        """The values of the lines, then of the trees, each row scaled by `sqrt_weights`."""
        semantics = Semantics(self, inputs, sqrt_weights)
        semantics.update(self.slopes[self.gate_index])
        return semantics.basis


def apply_gate(u: Floats, scale: Floats) -> None:
    """Turn u into gate(u) in place, leaving 1 / (2 sqrt(1 + u^2)) in `scale`."""
    np.multiply(u, u, out=scale)
    scale += 1
    np.sqrt(scale, out=scale)
    np.divide(0.5, scale, out=scale)
    u *= scale
    u += 0.5


class Semantics:
    """A forest's values on some rows, in buffers that serve for all of Adam's steps."""

    def __init__(self, forest: Forest, inputs: Floats, sqrt_weights: Floats) -> None:
        self._layers, self._inputs, self._sqrt_weights = forest.layers, inputs, sqrt_weights
        self.basis = np.empty((forest.n_lines + len(forest), len(sqrt_weights)), inputs.dtype)
        self.basis[: forest.n_lines] = inputs[forest.lines] * sqrt_weights
        self.trees = self.basis[forest.n_lines :]
        self.gates = np.empty((self._layers[-1].stop, len(sqrt_weights)), inputs.dtype)
        self._scale = np.empty_like(self.gates)

    def update(self, slopes: Floats) -> None:
        """Compute the gates and trees for these slopes, given by gate."""
        np.matmul(slopes, self._inputs, out=self.gates)
        apply_gate(self.gates, self._scale)
        first, *others = (self.gates[layer] for layer in self._layers)
        np.multiply(first, self._sqrt_weights, out=self.trees)
        for gates in others:
            self.trees[: len(gates)] *= gates

    def sensitivities(self) -> Floats:
        """A quarter of each tree's derivative by each of its gates' sums. It uses up `gates`."""
        # gate'/gate = 4 (1 - gate) * scale, so no tree has to be divided by one of its gates.
        work = np.subtract(1, self.gates, out=self.gates)
        work *= self._scale
        for layer in self._layers:
            work[layer] *= self.trees[: layer.stop - layer.start]
        return work
