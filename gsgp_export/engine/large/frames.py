"""Coordinates in which Adam moves a gate's place and its steepness independently.

A gate matters only on the rows where it is rising and the rest of its tree is on. Unless those lie
around 0, a change of slope shifts the gate far more than it steepens it, and Adam cannot follow so
narrow a valley. So each gate's signals are standardised anew, over the rows where it matters.
"""

from typing import NamedTuple

import numpy as np

from gsgp_export.engine.large.steps import TINY
from gsgp_export.support.arrays import Bools, Floats, evenly

# Rows enough to place a gate.
_ROWS = 1500
# A slope moves at the plain rate where its rows have this spread, and faster where they have less.
_PLAIN_SPREAD = 0.5
# A gate that rises across a few rows must not steepen without limit, so its spread counts as this.
_LEAST_SPREAD = 0.25


def local_moments(sensitivities: Floats, inputs: Floats) -> tuple[Floats, Floats, Floats]:
    """For each gate: its rows' total leverage, and each input's mean and variance under that.

    It uses up `sensitivities`.
    """
    leverage = np.square(sensitivities, out=sensitivities)
    sums = leverage @ inputs.T
    totals = sums[:, -1:] + TINY
    means = sums / totals
    return totals, means, np.maximum(leverage @ (inputs * inputs).T / totals - means * means, 0)


class Frames(NamedTuple):
    """For each gate and signal, the origin and the unit. The bias keeps 0 and 1."""

    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, sensitivities: Floats, inputs: Floats, free: Bools, freedom: float) -> "Frames":
        """With a `freedom` of 0 these are the plain coordinates, and with 1 the gates' own."""
        rows = evenly(inputs.shape[1], _ROWS)
        _, means, variances = local_moments(sensitivities[:, rows], inputs[:, rows])
        centres = means * free * freedom
        scales = (_PLAIN_SPREAD**2 / (variances + _LEAST_SPREAD**2)) ** (freedom / 2)
        centres[:, -1], scales[:, -1] = 0, 1
        return cls(centres, scales)

    def local_gradient(self, gradient: Floats) -> Floats:
        """From the gradient by the slopes."""
        return (gradient - self.centres * gradient[:, -1:]) * self.scales

    def slope_change(self, move: Floats) -> Floats:
        """What a move in these coordinates does to the slopes."""
        change = move * self.scales
        change[:, -1] -= np.einsum("ij,ij->i", change, self.centres)
        return change
