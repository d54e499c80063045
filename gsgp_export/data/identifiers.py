"""Telling row counters, identifiers and free text from inputs.

Leaving out a real input does more harm than keeping a useless one, so a column of numbers is left
out only where its name agrees with its values.
"""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from gsgp_export.arrays import Floats
from gsgp_export.data.cells import Cells, is_floats
from gsgp_export.data.roles import MAX_LEVELS
from gsgp_export.data.schema import Column
from gsgp_export.data.text import fold

Verdict = Literal["a row counter", "an identifier", "free text", "a code"]

# With fewer levels than this, an identifier serves better as a category.
MIN_SUBJECTS = 10

_THINGS = (
    "subject|subj|patient|participant|person|individual|respondent|volunteer|proband|student|"
    "customer|client|user|employee|account|household|player|athlete|animal|mouse|rat|cow|donor|"
    "specimen|sample|batch|lot|wafer|unit|device|machine|engine|vehicle|serial|session|experiment|"
    "trial|run|test|case|record|row|line|obs|observation|item|entry|order|invoice|ticket|part"
)
_NUMBER = r"(?:no|nr|num|number|#|code|key|name|index|idx)"
_IDENTIFIER = re.compile(
    rf"(?:.* )?(?:id|uid|uuid|guid|identifier)|id .*|(?:{_THINGS}) ?(?:{_NUMBER}|id)|"
    rf"(?:{_THINGS})|rownames"
)
# These also name measurements, such as NO or an index of refraction, and then the values repeat.
_COUNTER = re.compile(r"|#|no|nr|num|number|index|idx|unnamed 0|level 0|s ?no|s[lr] no|s n|lfd nr")
_KIND = re.compile(r".*(?:type|kind|class|category|cat|grade|model|material|level|variety|code)")
_PROSE = re.compile(r"(?:.* )?(?:notes?|comments?|remarks?|description)")
_SERIAL = re.compile(r"\D{0,12}\d+|[0-9a-f-]{8,}")


def words_of(name: str) -> str:
    """ "SubjectID", "subject_id" and "Subject-Id." alike as "subject id"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", fold(spaced)))


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER.fullmatch(words_of(name)) is not None


def counts_rows(cells: Cells) -> bool:
    starts = is_floats(cells) and len(cells) > 2 and cells[0] in (0, 1)
    return starts and bool((np.diff(cells) == 1).all())


def judge_numbers(name: str, values: Floats) -> Verdict | None:
    """`name` is as the header has it, so empty above pandas' index."""
    words = words_of(name)
    identifier = _IDENTIFIER.fullmatch(words) is not None
    if not identifier and not (_COUNTER.fullmatch(words) and (words or not name)):
        return None
    known = values[~np.isnan(values)]
    if not len(known) or (known != np.floor(known)).any() or known.min() < 0:
        return None
    levels = np.unique(known)
    dense = levels[-1] - levels[0] < 2 * len(levels)
    if len(levels) == len(known) > 1:
        rising = bool((np.diff(known) > 0).all())
        if dense and rising:
            return "a row counter"
        return "an identifier" if identifier or dense or words in ("", "unnamed 0") else None
    if not identifier:
        # An index repeats where frames were concatenated.
        return "a row counter" if np.mean(np.diff(known) == 1) > 0.8 else None
    if len(levels) >= MIN_SUBJECTS:
        return "an identifier"
    return "a code" if words != "id" and len(levels) > 1 else None


def judge_text(
    name: str, column: Column, values: Floats, others: Sequence[Floats]
) -> Verdict | None:
    """`values` are the column's indices, and `others` the values of the numeric inputs."""
    labels, rows = column.categories, int(np.count_nonzero(~np.isnan(values)))
    sample = labels[:: max(1, len(labels) // 200)]
    length = sum(len(label.split()) for label in sample) / max(1, len(sample))
    mostly_distinct = 2 * len(labels) > rows and (
        len(labels) >= MIN_SUBJECTS or len(labels) == rows > 3
    )
    if _PROSE.fullmatch(words_of(name)) and (length > 1.5 or 2 * rows < len(values)):
        return "free text"
    if mostly_distinct or len(labels) > MAX_LEVELS:
        return "free text" if length > 3 else "an identifier"
    if len(labels) < MIN_SUBJECTS:
        return None
    if is_identifier_name(name):
        return "an identifier"
    coded = len(labels) >= 2 * MIN_SUBJECTS and all(_SERIAL.fullmatch(fold(s)) for s in labels)
    if coded and not _KIND.fullmatch(words_of(name)) and any(_is_trait(v, values) for v in others):
        return "an identifier"
    return None


def _is_trait(values: Floats, codes: Floats) -> bool:
    """Whether an input varies between subjects but never within one, as age or height does."""
    known = ~np.isnan(values) & ~np.isnan(codes)
    values, subjects = values[known], codes[known].astype(np.int64)
    last = np.zeros(MAX_LEVELS)
    last[subjects] = values
    return (
        len(values) > 0 and values.min() < values.max() and bool((last[subjects] == values).all())
    )
