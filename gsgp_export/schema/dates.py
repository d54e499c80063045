"""Dates as days since 1970-01-01 UTC, and times of day as hours.

The standard library parses them. Importing pandas would take longer than predicting a row.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from gsgp_export.schema.text import fold
from gsgp_export.support.arrays import Floats

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
# Longer text is no date, and is not worth matching.
MAX_LENGTH = 60

# The formats of a calendar date, for strptime. Its %b follows the locale, so a month's English
# name is first replaced by its number in angle brackets.
_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark in "-/." for year in ("%Y", "%y")]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark in "-/." for year in ("%Y", "%y")]
_UNAMBIGUOUS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"),
    *("%d<%m>%Y", "%d<%m>%y", "<%m>%d %Y", "<%m>%d, %Y", "<%m>%Y"),
]
# By whether the day comes first, and then by the format's shape, as `_shape` writes it.
_FORMATS = {
    day_first: {re.sub("%[dmy]", "9", form).replace("%Y", "Y"): form for form in _UNAMBIGUOUS + own}
    for day_first, own in ((True, _DAY_FIRST), (False, _MONTH_FIRST))
}
_NINES = str.maketrans("012345678", "9" * 9)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: f"<{number}>"
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_WORD = re.compile(r"\.?[- ]?([a-z]+)\.?[- ]?")
# Codes such as 4711-03, 2024-3 and MAR2024 fit a format without a day, but are not taken as dates.
_WITHOUT_DAY = re.compile(r"(?:19|20)\d\d-\d\d|[a-z]+[- ]\d{4}")

_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.ASCII)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(?:\d\d){1,2}(?!\d)")
_BEFORE_CLOCK = re.compile(r"(?<=\d),?[ t](?=\d+:|\d+\.\d\d\.)")
_ZONE = re.compile(r" ?(?:z|utc|gmt|(?P<offset>[+-]\d\d:?(?:\d\d)?))$")
# strptime has no format for 24:00, or for an elapsed time such as 125:30:00.
_CLOCK = re.compile(
    r"(?P<hour>\d{1,4}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
)
_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-4])\.([0-5]\d)\.([0-5]\d)")


def iso_dates(cells: Any) -> Floats | None:
    """Convert a whole column if it holds numpy's dates, or text like 2024-01-31 14:30:00."""
    with suppress(TypeError, ValueError):
        is_datetime = isinstance(cells, np.ndarray) and cells.dtype.kind == "M"
        if is_datetime or all(map(_ISO.fullmatch, cells)):
            elapsed = np.array(cells, "datetime64[us]") - np.datetime64(0, "us")
            return elapsed / np.timedelta64(_DAY)
    return None


def days_of(moment: date) -> float:
    """Return the days since the epoch. A moment without a time zone is taken as UTC."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment - (_UTC_EPOCH if moment.tzinfo else _EPOCH)) / _DAY


def moment_of(days: float) -> datetime:
    """The inverse of `days_of`."""
    return _EPOCH + timedelta(days=days)


def hours_of(clock: time | timedelta) -> float:
    if isinstance(clock, time):
        clock = datetime.combine(_EPOCH, clock, None) - _EPOCH
    return clock / _HOUR


def parse_time(text: str) -> float | None:
    """Return the hours, or None if the text is no time."""
    clock = _clock(fold(text)) if len(text) <= MAX_LENGTH else None
    return None if clock is None else hours_of(clock)


def parse_date(text: str, day_first: bool) -> float | None:
    """Return the days, or None if the text is no date. `day_first` settles 01/02/2024."""
    if _ISO.match(text):
        with suppress(ValueError):
            return days_of(datetime.fromisoformat(text))
    if len(text) > MAX_LENGTH:
        return None
    calendar, *rest = _BEFORE_CLOCK.split(fold(text), maxsplit=1)
    day = _calendar_date(calendar, day_first)
    if day is None:
        return None
    clock = _utc_clock(rest[0]) if rest else timedelta()
    return None if clock is None else (day - _EPOCH + clock) / _DAY


def needs_order(text: str) -> bool:
    """Whether the date depends on which of day and month comes first."""
    either = _DAY_AND_MONTH.match(fold(text)) is not None
    return either and parse_date(text, True) != parse_date(text, False)


def day_order(cells: Iterable[Any], default: bool | None) -> bool | None:
    """Whether the day comes first, going by the first date that can be read in only one way."""
    texts = (cell for cell in cells if isinstance(cell, str) and not _ISO.match(cell))
    for match in filter(None, (_DAY_AND_MONTH.match(fold(text)) for text in texts)):
        first, second = int(match[1]), int(match[3])
        if (first > 12) != (second > 12):
            return first > 12
    return default


# A column of timestamps repeats its dates and its clock times, even where no two cells are equal.
@lru_cache(maxsize=4096)
def _calendar_date(text: str, day_first: bool) -> datetime | None:
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    numeric = _WORD.sub(lambda word: _MONTHS.get(word[1], "?"), text) if text.islower() else text
    form = _FORMATS[day_first].get(_shape(numeric))
    if form is None or not ("%d" in form or _WITHOUT_DAY.fullmatch(text)):
        return None
    try:
        return datetime.strptime(numeric, form)
    except ValueError:
        return None


def _shape(text: str) -> str:
    """Write four digits as Y and one or two as 9, so that 31/1/2024 is 9/9/Y."""
    return text.translate(_NINES).replace("9999", "Y").replace("99", "9")


@lru_cache(maxsize=4096)
def _utc_clock(text: str) -> timedelta | None:
    zone = _ZONE.search(text)
    clock = _clock(text[: zone.start()] if zone else text)
    if clock is None or zone is None or not zone["offset"]:
        return clock
    with suppress(ValueError):
        return clock - (time.fromisoformat(f"00:00{zone['offset']}").utcoffset() or timedelta())
    return None


def _clock(text: str) -> timedelta | None:
    match = _CLOCK.fullmatch(text.replace(".", ":") if _DOTTED_CLOCK.fullmatch(text) else text)
    if match is None:
        return None
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    seconds = float((match["second"] or "0").replace(",", "."))
    return timedelta(hours=hour, minutes=int(match["minute"]), seconds=seconds)
