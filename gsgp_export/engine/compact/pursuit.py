"""Sparse least squares: the few columns, among thousands, that best explain a target."""

import math
from typing import NamedTuple

import numpy as np

from gsgp_export.arrays import Floats
from gsgp_export.engine.compact.sample import Meter
from gsgp_export.engine.compact.tangent import row_lengths

# Working from inner products, a smaller share of the target cannot be told from none.
_RESOLUTION = 1e-12
_SWAPS = 4


class Subset(NamedTuple):
    members: list[int]
    weights: Floats
    # The logarithm of the loss, plus the price of the members.
    score: float
    is_exact: bool


class Pursuit:
    def __init__(
        self,
        columns: Floats,
        target: Floats,
        prices: Floats,
        meter: Meter,
        signed: int | None = None,
    ) -> None:
        """Columns past the first `signed` may join only with a positive weight."""
        self._signed = len(columns) if signed is None else signed
        norms, size = row_lengths(columns), np.linalg.norm(target)
        self._columns = columns / norms[:, None]
        self._units = size / norms
        self._pulls = self._columns @ (target / size)
        self._prices = np.where(np.isfinite(self._pulls), prices, np.inf)
        self._factors = np.exp(self._prices)
        self._overlaps: dict[int, Floats] = {}
        self._meter = meter
        self._best: dict[int, Subset] = {}
        meter.spent += 3e-9 * columns.size

    def subsets(self, most: int) -> list[Subset]:
        """The best subset found of each size, best first: add, swap, and at last remove again."""
        members: list[int] = []
        try:
            loss, added, _ = self._survey(members)
            while len(members) < most and loss > _RESOLUTION and added is not None:
                members = added
                for _ in range(_SWAPS):
                    loss, added, swapped = self._survey(members)
                    if swapped is None:
                        break
                    members = swapped
            while len(members) > 1:
                members = self._without_weakest(members)
                self._survey(members)
        except np.linalg.LinAlgError:
            pass  # The members have become dependent; those found before stand.
        return sorted(self._best.values(), key=lambda subset: subset.score)

    def singles(self) -> tuple[Floats, Floats]:
        """The score and the weight of each column alone."""
        scores = np.nan_to_num(np.log(np.maximum(1 - self._pulls**2, _RESOLUTION))) + self._prices
        return scores, self._pulls * self._units

    def _solve(self, members: list[int]) -> tuple[Floats, Floats, Floats]:
        for member in set(members) - self._overlaps.keys():
            self._overlaps[member] = self._columns @ self._columns[member]
            self._meter.spent += 3e-10 * self._columns.size
        overlaps = np.array([self._overlaps[k] for k in members]).reshape(-1, len(self._pulls))
        inverse = np.linalg.inv(overlaps[:, members])
        return overlaps, inverse, inverse @ self._pulls[members]

    def _without_weakest(self, members: list[int]) -> list[int]:
        _, inverse, weights = self._solve(members)
        losses = np.maximum(weights**2 / np.diag(inverse), _RESOLUTION)
        weakest = members[int(np.argmin(np.log(losses) - self._prices[members]))]
        return [member for member in members if member != weakest]

    def _survey(self, members: list[int]) -> tuple[float, list[int] | None, list[int] | None]:
        """Note a subset. Returns its loss, its best extension, and its best swap if one helps."""
        overlaps, inverse, weights = self._solve(members)
        self._meter.spent += 6e-5 + 8e-9 * overlaps.size
        loss = max(1 - float(weights @ self._pulls[members]), _RESOLUTION)
        score = math.log(loss) + float(self._prices[members].sum())
        if members and (len(members) not in self._best or score < self._best[len(members)].score):
            steps = weights * self._units[members]
            self._best[len(members)] = Subset(members, steps, score, loss <= 10 * _RESOLUTION)
        shares = inverse @ overlaps
        pulls, novelty = (
            self._pulls - weights @ overlaps,
            1 - np.einsum("kl,kl->l", shares, overlaps),
        )
        extended = self._priced(loss, pulls, novelty)
        newcomer = int(np.argmin(extended))
        added = [*members, newcomer] if np.isfinite(extended[newcomer]) else None
        if not members:
            return loss, added, None
        lever = 1 / np.diag(inverse)[:, None]
        swaps = self._priced(
            loss + weights[:, None] ** 2 * lever,
            pulls + shares * (weights[:, None] * lever),
            novelty + shares * shares * lever,
        )
        swaps /= self._factors[members, None]
        leaver, newcomer = map(int, np.unravel_index(np.argmin(swaps), swaps.shape))
        if not swaps[leaver, newcomer] < 0.98 * loss or newcomer in members:
            return loss, added, None
        return loss, added, [*members[:leaver], *members[leaver + 1 :], newcomer]

    def _priced(self, loss: float | Floats, pulls: Floats, novelty: Floats) -> Floats:
        """The loss with each column added, raised by the column's price."""
        after = np.maximum(loss - pulls * pulls / novelty, _RESOLUTION) * self._factors
        after[~(novelty > 1e-10)] = np.inf
        after[..., self._signed :][pulls[..., self._signed :] < 0] = np.inf
        return after
