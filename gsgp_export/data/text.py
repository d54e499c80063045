"""Comparing and quoting the text in names and cells."""

import reprlib
import unicodedata
from collections.abc import Sequence
from typing import Any

# Padding that editors and exporters leave behind and nobody can see.
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\ufeff"))
_GAPS = {
    *("", "n/a", "n.a.", "nan", "-nan", "nat", "null", "?", "<na>", "\\n"),
    *("#n/a", "#na", "#div/0!", "#value!", "#num!", "#null!", "#ref!"),
}
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60


def tidy(text: str) -> str:
    """The text as it is shown: accents composed, and no stray spaces."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def fold(text: str) -> str:
    """The text as it is compared, whatever its spaces and letter case."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def is_gap(text: str, words: Sequence[str] = ()) -> bool:
    """`words` are further gap markers, folded."""
    folded = fold(text)
    # "Na" is sodium.
    return folded in _GAPS or folded in words or (folded == "na" and "Na" not in text)


def quote(value: Any) -> str:
    """A cell or a name for a message, shortened and with control characters escaped."""
    return _SHORT.repr(str(value) if isinstance(value, str) else value)


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(map(quote, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
