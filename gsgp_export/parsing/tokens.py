"""Splitting formula text into tokens."""

import math
import re
from typing import NamedTuple

from gsgp_export.errors import GSGPError
from gsgp_export.support.messages import quote

MAX_LENGTH = 4_000_000

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""
    (?P<newline>\n+(?![ \t])|;)             # an indented line carries on the one above
    | (?P<space>[^\S\n]+|\n|\ufeff|\#[^\n]*)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEf][-+]?[0-9]+)?)    # Julia writes 1.5f0
    | Symbol\((?P<symbol>{_STRING})\)
    | (?P<euler>(?:np|numpy|math)\.e|(?:sp|sympy)\.E)\b
    | (?:(?:np|numpy|math|sp|sympy)\.)?(?P<name>[^\W\d](?:(?![²³])\w)*+)
    | `(?P<quoted>(?:[^`\n]|``)++)`
    | (?P<label>{_STRING})
    | =\s*+(?P<table>\{{(?:{_STRING}|[^{{}}'"])*+\}})
    | (?P<sign>\*\*|[<>=!]=|[-+*/^<>=&|~(),?\u2212\u00d7\u00b7])
    | (?P<other>.)
    """,
    re.VERBOSE,
)
_ENTRY = re.compile(
    rf"\s*+(?:(?P<label>{_STRING})|else)\s*+:\s*+(?P<effect>[-+]?{_NUMBER})\s*+(?:,\s*+|(?=\}}))"
)
_SPELLINGS = {"^": "**", "\u2212": "-", "\u00d7": "*", "\u00b7": "*"}
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u(?!d[89a-f])[0-9a-f]{4}|U00(?:0[1-9a-f]|10)[0-9a-f]{4}|.)")


class Token(NamedTuple):
    # A sign is its own kind. "quoted" is a name that cannot be a function or a constant.
    kind: str
    text: str
    start: int


def check_length(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise GSGPError(
            f"The formula is longer than the limit of {MAX_LENGTH:,} characters. "
            "Write its repeated parts once, as definitions on lines of their own."
        )


def tokenize(text: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        word = match[kind]
        if kind == "other":
            problem = f"{word!r} has no meaning here"
            raise mistake(text, match.start(), problem, "Put a name that holds it in `backticks`.")
        if kind == "sign":
            kind = _SPELLINGS.get(word, word)
        elif kind == "euler":
            kind, word = "number", repr(math.e)
        elif kind == "quoted":
            word = word.replace("``", "`")
        elif kind in ("symbol", "label"):
            kind, word = kind.replace("symbol", "quoted"), _ESCAPE.sub(_unescape, word[1:-1])
        if kind != "space":
            tokens.append(Token(kind, word, match.start()))
    return [*tokens, Token("end", "", len(text))]


def read_table(text: str, table: Token) -> tuple[float, dict[str, float]]:
    """The default and the levels' effects in a table such as `= {'oak': 1.5, else: 0}`."""
    effects: dict[str | None, float] = {}
    at = text.index("{", table.start) + 1
    while text[at] != "}":
        if not (entry := _ENTRY.match(text, at)) or math.isinf(float(entry["effect"])):
            raise mistake(text, at, "this is no entry of a table", "Write it as in {'oak': 1.5}.")
        label = entry["label"] and _ESCAPE.sub(_unescape, entry["label"][1:-1])
        if label in effects:
            raise mistake(text, at, "the table has this entry already", "Remove one of the two.")
        effects[label], at = float(entry["effect"]), entry.end()
    if None not in effects:
        remedy = "Add one as in {'oak': 1.5, else: 0}."
        raise mistake(text, at, "the table has no value for other levels", remedy)
    return effects[None], {label: value for label, value in effects.items() if label is not None}


def mistake(text: str, start: int, problem: str, remedy: str) -> GSGPError:
    line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
    place = f"line {line}, character {column}" if "\n" in text.strip() else f"character {column}"
    near = quote(text[max(start - 15, 0) : start + 15])
    return GSGPError(f"Cannot read the formula at {place}, near {near}: {problem}. {remedy}")


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return (
        chr(int(code[1:], 16))
        if len(code) > 1
        else {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)
    )
