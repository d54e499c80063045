"""Rows labelled by the ensemble, from which a smaller model learns to predict as it does."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from gsgp_export.engine.large.lineage import Individual
from gsgp_export.engine.large.scaling import Batch, Scaling
from gsgp_export.engine.problem import Problem
from gsgp_export.support.arrays import Floats, Ints

# The sum of `share * individual`, on the scaled target.
Parts = Sequence[tuple[float, Individual]]

# A row moves towards or away from the nearest of this many others, by up to this share of the way.
_NEIGHBOURS, _REACH = 128, 0.5
# A row this near, for its squared length, is the row itself but for float32's rounding.
_SAME = 1e-5
# The ensemble's predictions have no noise, so against the prior each counts as this many rows.
_ROW_WORTH = 5
# At most one of this many rows is kept from the lessons, to check the students on.
_CHECKED = 5
# Rows at a time, so that the trees' values stay in the cache.
_BLOCK = 1024


def mixed_predictions(parts: Parts, batch: Batch) -> Floats:
    """The parts' predictions of the scaled target."""
    blocks = (batch.take(slice(at, at + _BLOCK)) for at in range(0, len(batch.target), _BLOCK))
    return np.concatenate(
        [np.sum([share * part.predict(block) for share, part in parts], 0) for block in blocks]
    )


class Teacher:
    """An ensemble, and the table's rows, which show where its predictions matter."""

    def __init__(
        self, parts: Parts, rows: Batch, problem: Problem, scaling: Scaling, seed: int
    ) -> None:
        self.parts, self._rows, self._rng = parts, rows, np.random.default_rng([seed, 4])
        features = [problem.features[signal.feature] for signal in scaling.signals]
        self._movable = np.flatnonzero([not feature.is_mark for feature in features])
        self._columns = np.array([features[k].column for k in self._movable], int)
        self._unused = self._rng.permutation(len(rows.target))

    def check_rows(self, count: int) -> Batch:
        """Labelled rows that no later lesson repeats."""
        own, self._unused = np.split(self._unused, [min(count, len(self._unused) // _CHECKED)])
        return self._labelled(own, count)

    def lessons(self, count: int) -> Batch:
        """Labelled rows in a random order."""
        return self._labelled(self._unused[:count], count).take(self._rng.permutation(count))

    def _labelled(self, own: Ints, count: int) -> Batch:
        """These rows of the table, and new ones where they are too few."""
        batch = self._rows.take(own)
        if count > len(own):
            pairs = zip(batch, self._jittered(count - len(own)), strict=True)
            batch = Batch(*(np.concatenate(pair, axis=-1) for pair in pairs))
        scale = np.sqrt(_ROW_WORTH / np.mean(batch.sqrt_weights**2))
        return Batch(batch.values, mixed_predictions(self.parts, batch), batch.sqrt_weights * scale)

    def _jittered(self, count: int) -> Batch:
        """Each row moves along the line to a neighbour, and then as some other row has moved.

        So inputs that go together in the table still do, and a category keeps one level. Rows move
        in ranks, so they take only values that the table has: between those, the ensemble is
        arbitrary, and a student would spend its nodes on copying that.
        """
        drawn = self._rows.take(self._rng.permutation(len(self._rows.target))[:count])
        values, rows = drawn.values[self._movable], np.arange(count) % len(drawn.target)
        ordered = np.sort(values, axis=1)
        low, high = (_ranks(ordered, values, side) for side in ("left", "right"))
        middles = (low + high) / 2
        neighbours = _neighbours(values, rows, self._rng)
        shares = self._rng.uniform(-_REACH, _REACH, count)
        moves = shares * (middles[:, neighbours] - middles[:, rows])
        # A tied value starts anywhere among its ties, at the same place for an input's signals.
        places = self._rng.random((self._columns.max(initial=0) + 1, count))[self._columns]
        ranks = low[:, rows] + (high - low)[:, rows] * places
        ranks += moves + moves[:, self._rng.permutation(count)]
        drawn = drawn.take(rows)
        ranks = ranks.astype(int).clip(0, values.shape[1] - 1)
        drawn.values[self._movable] = np.take_along_axis(ordered, ranks, axis=1)
        return drawn


def _ranks(ordered: Floats, values: Floats, side: Literal["left", "right"]) -> Ints:
    ranks = [known.searchsorted(row, side) for known, row in zip(ordered, values, strict=True)]
    return np.reshape(ranks, values.shape)


def _neighbours(values: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """For each of these rows, the nearest of some others."""
    others = rng.permutation(values.shape[1])[:_NEIGHBOURS]
    lengths = np.einsum("ij,ij->j", values, values)
    distances = lengths[:, None] - 2 * values.T @ values[:, others] + lengths[others]
    distances[distances <= _SAME * lengths[:, None]] = np.inf
    return others[distances.argmin(axis=1)][rows]
