"""Rows that sum up other rows, told by their arithmetic."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from gsgp_export.arrays import Bools, Floats, Ints
from gsgp_export.data.cells import Cells, is_floats
from gsgp_export.data.text import fold

_TOTALS = (
    r"(?:(?:grand|sub)[- ]?)?(?:totals?|totale|totaal|totalt|sum|summe|summa|suma|somme|gesamt|"
    r"zwischensumme|итого|合计|合計|총계|\u03c3)"
)
TOTAL_LABEL = re.compile(rf"{_TOTALS} ?:?")
SUMMARY_LABEL = re.compile(
    rf"(?:{_TOTALS}|mean|average|avg\.?|mittelwert|moyenne|median|min(?:imum)?|max(?:imum)?|"
    r"std\.?(?: ?dev\.?)?|stdev|sd|count|all) ?:?"
)
_NAMED_TOTAL = re.compile(rf"{_TOTALS}\b.*|.*\b{_TOTALS} ?:?")
# Spreadsheets show totals rounded.
_TOLERANCE = 0.002


def summary_rows(target: Floats, numbers: Iterable[Floats], texts: Sequence[Cells]) -> Bools:
    """Subtotals with a label, and last rows that hold the sum or, with a label, the mean."""
    summary = np.zeros(len(target), dtype=np.bool_)
    start = 0
    for row in _labelled_rows(texts):
        if row > start and _is_close(target[row], target[start:row].sum()):
            summary[row], start = True, row + 1
    data = np.flatnonzero(~summary)
    # Further summaries, such as a mean or a count, may stand below the first.
    for end in range(max(3, len(data) - 3), len(data)):
        row, above = data[end], data[:end]
        if _sums_up(target, row, above, or_mean=_has_label(row, texts)):
            others = [_sums_up(v, row, above, True) for v in numbers if not np.isnan(v[row])]
            if 2 * sum(others) >= len(others):
                summary[[row, *(below for below in data[end:] if _has_label(below, texts))]] = True
            break
    return summary


def _labelled_rows(texts: Sequence[Cells]) -> list[int]:
    rows: set[int] = set()
    for cells in texts:
        distinct = set() if is_floats(cells) else set(cells)
        labels = {
            c for c in distinct if isinstance(c, str) and _NAMED_TOTAL.fullmatch(c.lower().strip())
        }
        rows.update(row for row, cell in enumerate(cells if labels else ()) if cell in labels)
    return sorted(rows)


def _has_label(row: int, texts: Sequence[Cells]) -> bool:
    labels = [fold(cells[row]) for cells in texts if isinstance(cells[row], str)]
    return any(SUMMARY_LABEL.fullmatch(text) or _NAMED_TOTAL.fullmatch(text) for text in labels)


def _sums_up(values: Floats, row: int, above: Ints, or_mean: bool) -> bool:
    known = values[above][~np.isnan(values[above])]
    averaged = or_mean and len(known) > 0 and _is_close(values[row], known.mean())
    return averaged or _is_close(values[row], known.sum())


def _is_close(value: float, total: float) -> bool:
    return bool(abs(value - total) < _TOLERANCE * abs(total))
