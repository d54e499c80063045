"""Plain text, LaTeX and MathML. In each, a column's name stays text whatever it holds."""

import html
import re
import unicodedata
from collections.abc import Sequence
from typing import ClassVar

from gsgp_export.symbolic.typesetting import Binding, Piece, Typesetter

_GREEK = {
    name: unicodedata.lookup(f"greek small letter {name.replace('lambda', 'lamda')}")
    for name in (
        *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda"),
        *("mu", "nu", "xi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega"),
    )
}
# A letter or a Greek name, with an optional subscript: x, x1, m_2, theta_0, k_B.
_SYMBOL = re.compile(rf"([A-Za-z]|{'|'.join(_GREEK)})(?:(\d+)|_([A-Za-z]|\d+))?", re.ASCII)
# Text reads these as constants, so a column of that name is quoted.
CONSTANT_NAMES = ("pi", "inf", "nan")


def printable(text: str) -> str:
    """Line breaks and terminal codes, written as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Text(Typesetter):
    """Python's syntax, with backticks around a name that is not an identifier."""

    plus, minus, negation, pi, comma, ellipsis = " + ", " - ", "-", "pi", ", ", "..."
    brackets, superscript, square_root, function = "({})", "{}**{}", "sqrt({})", "{}({})"
    level_mark = "({} == {})"
    special: ClassVar = {"less": "({} < {})", "equal": "({} == {})"}

    def name(self, name: str) -> Piece:
        if name.isidentifier() and name not in CONSTANT_NAMES:
            return Piece(name)
        return Piece(f"`{printable(name).replace('`', '``')}`")

    def label(self, text: str) -> str:
        return repr(text)

    def decimal(self, mantissa: str, exponent: int | None) -> Piece:
        return Piece(mantissa if exponent is None else f"{mantissa}e{exponent}")

    def times(self, factors: Sequence[Piece]) -> str:
        return "*".join(factor.text for factor in factors)

    def fraction(self, above: Piece, below: Piece) -> str:
        return f"{self.bound(above, Binding.FRACTION).text}/{self.bound(below, Binding.POWER).text}"

    def exponent(self, piece: Piece) -> str:
        return self.bound(piece, Binding.ATOM).text


class Latex(Typesetter):
    plus, minus, negation, pi, comma, ellipsis = " + ", " - ", "-", r"\pi", ", ", r"\cdots"
    brackets, superscript, square_root = r"\left({}\right)", "{}^{{{}}}", r"\sqrt{{{}}}"
    function = r"{}\left({}\right)"
    level_mark = r"\left[{} = {}\right]"
    special: ClassVar = {
        "abs": r"\left|{}\right|",
        "floor": r"\left\lfloor {}\right\rfloor",
        "less": r"\left[{} < {}\right]",
        "equal": level_mark,
        "select": r"\begin{{cases}} {1} & \text{{if }} {0} \ne 0 \\ {2} & \text{{else}} \end{{cases}}",  # noqa: E501
    }
    _ESCAPES: ClassVar = {
        **{c: f"\\{c}" for c in "_%#&${} "},
        **{"\\": r"\backslash{}", "^": r"\hat{\ }", "~": r"{\sim}", "-": r"\text{-}"},
        **{"'": r"\text{'}", "<": r"{<}", ">": r"{>}", "°": r"{}^{\circ}"},
    }

    def name(self, name: str) -> Piece:
        if not (match := _SYMBOL.fullmatch(name)):
            return Piece(self.label(name), is_word=True)
        letter = f"\\{match[1]}" if match[1] in _GREEK else match[1]
        subscript = match[2] or match[3]
        return Piece(f"{letter}_{{{subscript}}}" if subscript else letter)

    def label(self, text: str) -> str:
        escaped = (
            self._ESCAPES.get(c, c if c.isascii() else rf"\text{{{c}}}") for c in printable(text)
        )
        return rf"\mathrm{{{''.join(escaped)}}}"

    def function_name(self, op: str) -> str:
        if op in ("sin", "cos", "tan", "tanh", "exp", "log", "min", "max"):
            return r"\ln" if op == "log" else f"\\{op}"
        return r"\operatorname{" + op.replace("_", r"\_") + "}"

    def decimal(self, mantissa: str, exponent: int | None) -> Piece:
        if exponent is None:
            return Piece(mantissa)
        return Piece(rf"{mantissa} \times 10^{{{exponent}}}", Binding.PRODUCT)

    def times(self, factors: Sequence[Piece]) -> str:
        return (r" \cdot " if _needs_dots(factors) else r" \, ").join(f.text for f in factors)

    def fraction(self, above: Piece, below: Piece) -> str:
        return rf"\frac{{{self.signed(above)}}}{{{self.signed(below)}}}"


_OPEN, _CLOSE, _MINUS = "<mrow><mo>(</mo><mrow>", "</mrow><mo>)</mo></mrow>", "<mo>&minus;</mo>"


class MathML(Typesetter):
    """Browsers typeset this themselves, so a page needs no script and no font download."""

    plus, minus, negation = "<mo>+</mo>", _MINUS, '<mo form="prefix">&minus;</mo>'
    pi, comma, ellipsis = "<mi>&pi;</mi>", "<mo>,</mo>", "<mi>&ctdot;</mi>"
    brackets = _OPEN + "{}" + _CLOSE
    superscript = "<msup><mrow>{}</mrow><mrow>{}</mrow></msup>"
    square_root = "<msqrt>{}</msqrt>"
    function = "<mi>{}</mi>" + brackets
    level_mark = "<mrow><mo>[</mo>{}<mo>=</mo>{}<mo>]</mo></mrow>"
    special: ClassVar = {
        "abs": "<mrow><mo>|</mo><mrow>{}</mrow><mo>|</mo></mrow>",
        "floor": "<mrow><mo>&lfloor;</mo><mrow>{}</mrow><mo>&rfloor;</mo></mrow>",
        "less": "<mrow><mo>[</mo>{}<mo>&lt;</mo>{}<mo>]</mo></mrow>",
        "equal": level_mark,
    }

    def name(self, name: str) -> Piece:
        if not (match := _SYMBOL.fullmatch(name)):
            return Piece(self.label(name), is_word=True)
        letter = f"<mi>{_GREEK.get(match[1], match[1])}</mi>"
        subscript = match[2] or match[3]
        return Piece(f"<msub>{letter}<mn>{subscript}</mn></msub>" if subscript else letter)

    def label(self, text: str) -> str:
        return f"<mtext>{html.escape(printable(text))}</mtext>"

    def function_name(self, op: str) -> str:
        return "ln" if op == "log" else op

    def decimal(self, mantissa: str, exponent: int | None) -> Piece:
        if exponent is None:
            return Piece(f"<mn>{mantissa}</mn>")
        power = self.superscript.format("<mn>10</mn>", self.signed(self.number(exponent)))
        return Piece(f"<mn>{mantissa}</mn><mo>&times;</mo>{power}", Binding.PRODUCT)

    def times(self, factors: Sequence[Piece]) -> str:
        sign = "<mo>&sdot;</mo>" if _needs_dots(factors) else '<mspace width="0.2em"></mspace>'
        return sign.join(factor.text for factor in factors)

    def fraction(self, above: Piece, below: Piece) -> str:
        return f"<mfrac><mrow>{self.signed(above)}</mrow><mrow>{self.signed(below)}</mrow></mfrac>"


def _needs_dots(factors: Sequence[Piece]) -> bool:
    """Side by side, words would run together, and so would two numbers."""
    return any(f.is_word for f in factors) or any(f.value is not None for f in factors[1:])
