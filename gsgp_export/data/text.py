"""Comparing and quoting the text in names and cells."""

import reprlib
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Padding that editors and exporters leave behind and nobody can see.
_UNSEEN = "\0\x1a\u200b\ufeff"
_INVISIBLE = dict.fromkeys(map(ord, _UNSEEN))
PADDING = _UNSEEN + "".join(filter(str.isspace, map(chr, range(0x3001))))
GAP_WORDS = {
    *("", "n/a", "n.a.", "nan", "-nan", "nat", "null", "?", "<na>", "\\n"),
    *("#n/a", "#na", "#div/0!", "#value!", "#num!", "#null!", "#ref!"),
}
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60


def tidy(text: str) -> str:
    """The text as it is shown: accents composed, and no stray spaces."""
    if text.isascii() and text.isprintable():
        return " ".join(text.split())
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def fold(text: str) -> str:
    """The text as it is compared, whatever its spaces and letter case."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def is_gap(text: str, words: Sequence[str] = ()) -> bool:
    """`words` are further gap markers, folded."""
    folded = fold(text)
    # "Na" is sodium.
    return folded in GAP_WORDS or folded in words or (folded == "na" and "Na" not in text)


def quote(value: Any) -> str:
    """A cell or a name for a message, shortened and with control characters escaped."""
    return _SHORT.repr(value.item() if isinstance(value, np.generic) else value)


def listing(names: Sequence[str], most: int = 8, show: Callable[[str], str] = quote) -> str:
    shown = ", ".join(map(show, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def line_list(lines: Sequence[int], most: int = 5) -> str:
    shown = ", ".join(map(str, lines[:most])) + ", ..." * (len(lines) > most)
    return f"line{'s' * (len(lines) > 1)} {shown}"


def cell_text(cell: Any) -> str:
    """A cell of a workbook or a Parquet file as a CSV file would hold it."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0") if cell == cell else ""
    return "" if cell is None else str(cell)


def dropped_rows(lines: Sequence[int], reason: str) -> list[str]:
    """A note on these rows, if there are any."""
    return [f"Dropped {counted(len(lines), 'row')} {reason} ({line_list(lines)})."] if lines else []


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
