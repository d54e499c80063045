"""Splits that keep duplicates and groups together, and respect time order."""

import math
from dataclasses import dataclass

import numpy as np

from gsgp_export.support.arrays import Bools, Floats, Ints

# One for each of the large model's lineages.
FOLDS = 6
# Validating on more rows than this would cost time and change no choice.
_MOST_VALIDATION_ROWS = 8000 * FOLDS
# Ordered folds tile the latest rows: few, so that each is fitted on nearly all that the model will
# see, but up to half where that would be too few to choose by.
_LATEST_SHARES, _ENOUGH_LATEST_ROWS = (0.3, 0.5), 100


@dataclass(frozen=True)
class Folds:
    """One division of a problem's rows, on which every candidate is validated.

    Without an order, each fold is predicted from all the others. With one, the folds tile the
    latest rows, and each is predicted from the rows before it.
    """

    # Each row's fold. It is negative for the earlier part of ordered rows.
    labels: Ints
    is_ordered: bool
    # The rows on which errors are measured, in rising order. All rows if no split is possible.
    rows: Ints
    # How many folds have rows both to fit and to validate on.
    count: int
    # With this seed, `deal_folds` gives the same folds again.
    seed: int

    def splits(self) -> list[tuple[Ints, Ints]]:
        """For each fold, the rows to fit and those of `rows` to validate on."""
        labels = self.labels[self.rows]
        return [
            (fit, self.rows[labels == self.labels[check[0]]])
            for fit, check in _splits(self.labels, self.is_ordered)
        ]

    def splits_within(self, sample: Ints) -> list[tuple[Ints, Ints]]:
        """The same folds for a sample of the rows, as positions in that sample."""
        return _splits(self.labels[sample], self.is_ordered)


def deal_folds(groups: Ints, order: Floats | None, seed: int, repeat: int = 0) -> Folds:
    """Divide the rows into folds of whole groups. Each `repeat` gives another division."""
    rng = np.random.default_rng([seed, 3])
    for _ in range(repeat + 1):
        position = _positions(groups, order, rng)
    start = 0.0 if order is None else 1 - _latest_share(len(groups))
    labels = np.floor((position - start) / (1 - start) * FOLDS).astype(np.int8)
    checks = [check for _, check in _splits(labels, order is not None)]
    # Every fold keeps its share of the rows, and at least one.
    share = _MOST_VALIDATION_ROWS / max(_MOST_VALIDATION_ROWS, sum(map(len, checks)))
    kept = [rng.choice(check, math.ceil(share * len(check)), replace=False) for check in checks]
    rows = np.sort(np.concatenate(kept)) if kept else np.arange(len(groups))
    return Folds(labels, order is not None, rows, len(checks), seed)


def _latest_share(rows: int) -> float:
    """The share of ordered rows that the folds tile."""
    return float(np.clip(_ENOUGH_LATEST_ROWS / rows, *_LATEST_SHARES))


def _splits(labels: Ints, is_ordered: bool) -> list[tuple[Ints, Ints]]:
    # Every lineage keeps its fold's row numbers, which in 64 bits would outweigh several columns.
    rows = np.arange(len(labels), dtype=np.int32)
    pairs = [
        (rows[labels < k if is_ordered else labels != k], rows[labels == k]) for k in range(FOLDS)
    ]
    return [(fit, check) for fit, check in pairs if len(fit) and len(check)]


def held_out_rows(
    groups: Ints, order: Floats | None, share: float, rng: np.random.Generator
) -> Bools:
    """About `share` of the rows, in whole groups: the latest where there is an order."""
    position = _positions(groups, order, rng)
    return (position >= min(1 - share, position.max())) & (position > position.min())


def left_out_parts(groups: Ints) -> list[Ints]:
    """The rows of each group or, if there is only one group, each row by itself."""
    labels = np.unique(groups, return_inverse=True)[1]
    labels = labels if labels.any() else np.arange(len(labels))
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]


def _positions(groups: Ints, order: Floats | None, rng: np.random.Generator) -> Floats:
    """Line the groups up, and give each row the place of its group's middle, between 0 and 1."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if order is None:
        rank = rng.permutation(len(sizes))
    else:
        latest = np.full(len(sizes), -np.inf)
        np.maximum.at(latest, codes, order)
        # Units that end at the same time share a place, so no split falls between them.
        rank = np.unique(latest, return_inverse=True)[1]
    rows = np.bincount(rank, sizes)
    return ((np.cumsum(rows) - rows / 2) / len(groups))[rank][codes]
