"""What a user should know about the rows that a model was given."""

from collections.abc import Iterable, Sequence

import numpy as np

from gsgp_export.runtime.card import Card, Policy
from gsgp_export.runtime.long_batches import LONG_BATCH_ROWS, Columns
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Floats, column_extremes, row_chunks
from gsgp_export.support.caching import cached_by_identity
from gsgp_export.support.messages import counted, listing, quote

_OUTSIDE = {
    "extrapolate": "the formula was extrapolated",
    "clamp": "the inputs were clamped to it",
    "nan": "the prediction is NaN where the formula uses the input",
}


class InputTally:
    """Counts gaps, unknown categories and out-of-range rows over any number of encoded blocks."""

    def __init__(self, schema: Schema, unused: Sequence[int] = ()) -> None:
        self._schema = schema
        [self._low], [self._high] = _ranges(schema)
        self._counts = np.ones(len(schema.columns), dtype=np.bool_)
        self._counts[list(unused)] = False
        self._gaps = np.zeros(len(schema.columns), dtype=np.int64)
        self._outside = np.zeros(len(schema.columns), dtype=np.bool_)
        self._rows_outside = 0

    def add(self, matrix: Floats) -> None:
        """Count a block. On many rows, its `column_extremes` tell which columns need a look."""
        if len(matrix) < LONG_BATCH_ROWS:
            outside = ((matrix < self._low) | (matrix > self._high)) & self._counts
            self._gaps += np.isnan(matrix).sum(axis=0) * self._counts
            self._outside |= outside.any(axis=0)
            self._rows_outside += int(np.count_nonzero(outside.any(axis=1)))
            return
        for chunk in row_chunks(matrix):
            least, greatest = column_extremes(chunk)
            odd = np.flatnonzero(~((least >= self._low) & (greatest <= self._high)) & self._counts)
            self.add_columns(dict(zip(odd.tolist(), chunk.T[odd], strict=True)))

    def add_columns(self, columns: Columns) -> None:
        """Count a block whose other columns hold nothing odd. These may still hold gap markers."""
        marked = []
        for k, values in columns.items():
            gaps, outside = np.isnan(values), (values < self._low[k]) | (values > self._high[k])
            if self._schema.missing and self._schema.columns[k].kind != "category":
                gaps |= np.isin(values, self._schema.missing)
                outside &= ~gaps
            self._gaps[k] += np.count_nonzero(gaps)
            self._outside[k] |= outside.any()
            marked.append(outside)
        self._rows_outside += int(np.count_nonzero(np.logical_or.reduce(marked)))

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
    schema: Schema, matrix: Floats, policy: Policy | None = None, unused: Sequence[int] = ()
) -> list[str]:
    """A sentence each on an encoded matrix's gaps, unknown categories and out-of-range rows."""
    low, high = _ranges(schema)
    if (
        len(matrix) < LONG_BATCH_ROWS
        and np.count_nonzero((matrix >= low) & (matrix <= high)) == matrix.size
    ):
        return []
    tally = InputTally(schema, unused)
    tally.add(matrix)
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
    card: Card, matrix: Floats, predictions: Floats, unused: Sequence[int] = ()
) -> list[str]:
    """The notices on some rows' inputs, then on their predictions."""
    implausible = implausible_notices(card, count_implausible(card, predictions))
    return [*input_notices(card.schema, matrix, card.policy, unused), *implausible]


@cached_by_identity
def _ranges(schema: Schema) -> tuple[Floats, Floats]:
    low = [-np.inf if column.low is None else column.low for column in schema.columns]
    high = [np.inf if c.upper_limit is None else c.upper_limit for c in schema.columns]
    return np.array([low]), np.array([high])
