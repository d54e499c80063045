"""What a user should know about the rows that a model was given."""

from collections.abc import Iterable

import numpy as np

from gsgp_export.runtime.card import Card, Policy
from gsgp_export.runtime.long_batches import LONG_BATCH_ROWS
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Floats, column_extremes
from gsgp_export.support.caching import cached_by_identity
from gsgp_export.support.messages import counted, listing, quote

# A block of this many values stays in the processor's cache while its columns are picked out.
_BLOCK_VALUES = 1 << 16
_OUTSIDE = {
    "extrapolate": "the formula was extrapolated",
    "clamp": "the inputs were clamped to it",
    "nan": "the prediction is NaN where the formula uses the input",
}


class InputTally:
    """Counts gaps, unknown categories and out-of-range rows over any number of encoded blocks."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._low, self._high = _ranges(schema)
        self._gaps = np.zeros(len(schema.columns), dtype=np.int64)
        self._outside = np.zeros(len(schema.columns), dtype=np.bool_)
        self._rows_outside = 0

    def add(self, matrix: Floats, extremes: Floats | None = None) -> None:
        """Count a block. On many rows, its `column_extremes` tell which columns need a look."""
        if len(matrix) < LONG_BATCH_ROWS:
            outside = (matrix < self._low) | (matrix > self._high)
            self._gaps += np.isnan(matrix).sum(axis=0)
            self._outside |= outside.any(axis=0)
            self._rows_outside += int(np.count_nonzero(outside.any(axis=1)))
            return
        [low], [high] = self._low, self._high
        least, greatest = column_extremes(matrix) if extremes is None else extremes
        suspects = np.flatnonzero(~((least >= low) & (greatest <= high)))
        step = max(_BLOCK_VALUES // max(len(low), 1), LONG_BATCH_ROWS)
        for start in range(0, len(matrix), step) if len(suspects) else ():
            columns = matrix[start : start + step].T[suspects]
            outside = (columns < low[suspects, None]) | (columns > high[suspects, None])
            if (gaps := np.isnan(columns)).any():
                self._gaps[suspects] += list(map(np.count_nonzero, gaps))
            self._outside[suspects] |= outside.any(axis=1)
            self._rows_outside += int(np.count_nonzero(outside.any(axis=0)))

    def notices(self, policy: Policy | None = None) -> list[str]:
        notices = self._gap_notices(policy is None or policy.on_gap == "fill")
        if self._rows_outside:
            names = [self._schema.columns[k].name for k in np.flatnonzero(self._outside)]
            notices.append(
                f"{counted(self._rows_outside, 'row')} outside the training range of "
                f"{listing(names)}: {_OUTSIDE[policy.out_of_range if policy else 'extrapolate']}."
            )
        return notices

    def _gap_notices(self, filled: bool) -> list[str]:
        columns, affected = self._schema.columns, self._gaps.nonzero()[0].tolist()
        notices = []
        for categorical, noun, fill in (
            (False, "gap", "filled with the training median"),
            (True, "missing or unseen category value", "filled with the mean over categories"),
        ):
            positions = [k for k in affected if (columns[k].kind == "category") == categorical]
            if positions:
                count = counted(int(self._gaps[positions].sum()), noun)
                names = listing([columns[k].name for k in positions])
                notices.append(f"{count} in {names}: {fill if filled else _OUTSIDE['nan']}.")
        return notices


def input_notices(
    schema: Schema, matrix: Floats, policy: Policy | None = None, extremes: Floats | None = None
) -> list[str]:
    """A sentence each on an encoded matrix's gaps, unknown categories and out-of-range rows."""
    low, high = _ranges(schema)
    if extremes is None and len(matrix) >= LONG_BATCH_ROWS:
        extremes = column_extremes(matrix)
    telling = matrix if extremes is None else extremes
    if np.count_nonzero((telling >= low) & (telling <= high)) == telling.size:
        return []
    tally = InputTally(schema)
    tally.add(matrix, extremes)
    return tally.notices(policy)


def count_implausible(card: Card, predictions: Floats) -> list[int]:
    """For each target, how many predictions lie well outside its training range."""
    counts = []
    for target, values in zip(card.targets, card.split(predictions), strict=True):
        low, high = target.schema.plausible_range or (-np.inf, np.inf)
        counts.append(int(np.count_nonzero(values < low) + np.count_nonzero(values > high)))
    return counts


def implausible_notices(card: Card, counts: Iterable[int]) -> list[str]:
    """A sentence on each target that has such predictions."""
    notices = []
    for target, count in zip(card.targets, counts, strict=True):
        if count and target.schema.target_range is not None:
            low, high = target.schema.target_range
            name = f" of {quote(target.schema.target)}" if card.others else ""
            notices.append(
                f"{counted(count, 'prediction')}{name} well outside the target's training range, "
                f"{low:.6g} to {high:.6g}."
            )
    return notices


def row_notices(
    card: Card, matrix: Floats, predictions: Floats, extremes: Floats | None = None
) -> list[str]:
    """The notices on some rows' inputs, then on their predictions."""
    implausible = implausible_notices(card, count_implausible(card, predictions))
    return [*input_notices(card.schema, matrix, card.policy, extremes), *implausible]


@cached_by_identity
def _ranges(schema: Schema) -> tuple[Floats, Floats]:
    low = [-np.inf if column.low is None else column.low for column in schema.columns]
    high = [np.inf if c.upper_limit is None else c.upper_limit for c in schema.columns]
    return np.array([low]), np.array([high])
