"""Java's spelling of numbers, text, operators and tables."""

import json
import math
from collections.abc import Sequence

import numpy as np

from gsgp_export.exports.code.row_functions import RowFunctions
from gsgp_export.exports.code.syntax import ExpressionSyntax, LoopSyntax, indented, wrapped

_FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tanh", "abs", "floor")
LINES = {
    **{op: f"Math.{op}({{}})" for op in _FUNCTIONS},
    **{op: f"Math.{op}({{}}, {{}})" for op in ("min", "max")},
    "mul": "{} * {}",
    "div": "{} / {}",
    "pow": "power({}, {})",
    "pow_to_fraction": "Math.pow({}, {})",
    "gate": "gate({})",
    "rise": "rise({})",
    "lookup": "lookup({}, {}, {}, {})",
    "if_less": "{} < {} ? {} : {}",
    "if_equal": "{} == {} ? {} : {}",
    "if_nan": "Double.isNaN({}) ? {} : {}",
}
# Reading a row has already made NaN of gap markers and unseen categories.
TESTS = {
    **dict.fromkeys(("gap", "unseen"), "Double.isNaN({value})"),
    **dict.fromkeys(("outside", "implausible"), "{value} < {low} || {value} > {high}"),
    "infinite": "Double.isInfinite({value})",
}
HELPERS = {
    "gate": """\
/** A smooth step from 0 to 1. */
private static double gate(double u) {
    return 0.5 + 0.5 * (u / Math.sqrt(1.0 + u * u));
}""",
    "rise": """\
/** A smooth step from 0 to 2. */
private static double rise(double u) {
    return 1.0 + u / Math.sqrt(1.0 + u * u);
}""",
    "lookup": """\
/** From start, the table has a default, which NaN gets, and then a value for each level. */
private static double lookup(double[] table, double index, double start, double levels) {
    return table[(int) (index < levels ? start + 1 + index : start)];
}""",
    "power": """\
/** Math.pow, but 1 where IEEE 754 says so and Math.pow gives NaN. */
private static double power(double a, double b) {
    return a == 1.0 || (a == -1.0 && Double.isInfinite(b)) ? 1.0 : Math.pow(a, b);
}""",
    "unpackReals": """\
/** Long tables are text, since a method, and so a class's initialiser, holds only 64 KB. */
private static double[] unpackReals(String... text) {
    final String[] cells = String.join("", text).split(" ");
    return Arrays.stream(cells).mapToDouble(Double::parseDouble).toArray();
}""",
    "unpackIndices": """\
private static int[] unpackIndices(String... text) {
    return Arrays.stream(unpackReals(text)).mapToInt(value -> (int) value).toArray();
}""",
    "unpackTexts": """\
private static String[] unpackTexts(String separator, String... text) {
    return String.join("", text).split(separator, -1);
}""",
}

# An array's initialiser takes about 8 bytes of code for each cell.
_MOST_PLAIN_CELLS = 64
# A string constant holds 65,535 bytes, and a character takes up to 6.
_PIECES_PER_CONSTANT = 100
_PIECE = 84


def literal(value: float) -> str:
    if math.isfinite(value):
        return repr(float(value))
    sign = "POSITIVE" if value > 0 else "NEGATIVE"
    return "Double.NaN" if math.isnan(value) else f"Double.{sign}_INFINITY"


def string(text: str) -> str:
    """JSON's escapes are Java's, and it never spells a quote or a line break as \\uXXXX."""
    return json.dumps(text)


def strings(texts: Sequence[str]) -> str:
    """Arguments for a method that takes any number of strings."""
    if len(texts) > _MOST_PLAIN_CELLS:
        joined = "".join(texts)
        separator = next(c for c in map(chr, (59, *range(0xE000, 0xF900))) if c not in joined)
        whole = separator.join(texts)
        pieces = [whole[start : start + _PIECE] for start in range(0, len(whole), _PIECE)]
        return f"unpackTexts({string(separator)},\n{_constants(pieces)})"
    cells = list(map(string, texts))
    line = ", ".join(cells)
    return line if len(line) < 50 else "\n" + "\n".join(wrapped(cells)).removesuffix(",")


def _constants(pieces: list[str]) -> str:
    """String constants that together hold the pieces, one to a line."""
    starts = range(0, len(pieces), _PIECES_PER_CONSTANT)
    groups = (map(string, pieces[start : start + _PIECES_PER_CONSTANT]) for start in starts)
    return "\n".join(indented(",\n".join("\n+ ".join(group) for group in groups).split("\n")))


class JavaSyntax(LoopSyntax):
    """Tables are flat, so that a row costs no reference to follow."""

    def __init__(self) -> None:
        super().__init__(ExpressionSyntax(LINES, literal, "x[{}]".format, "final double {} = {};"))

    def table(self, name: str, values: np.ndarray) -> str:
        is_real, cells = values.dtype.kind == "f", values.ravel().tolist()
        head = f"private static final {'double' if is_real else 'int'}[] {name} = "
        if len(cells) <= _MOST_PLAIN_CELLS:
            listed = wrapped(list(map(literal if is_real else str, cells)))
            return "\n".join([head + "{", *listed, "};"])
        # Double.parseDouble spells NaN and the infinities as JSON's extension does.
        pieces = [
            line.strip().replace(",", "") + " " for line in wrapped([*map(json.dumps, cells)])
        ]
        return f"{head}unpack{'Reals' if is_real else 'Indices'}(\n{_constants(pieces)});"

    def table_row(self, name: str, table: str, values: np.ndarray) -> str:
        return f"final int {name} = j * {values.shape[1]};"

    def row_entry(self, name: str, table: str, column: int) -> str:
        return f"{table}[{name} + {column}]"

    def variable(self, name: str, value: str) -> str:
        return f"double {name} = {value};"


class JavaFunctions(RowFunctions):
    predicate = "private static boolean {}(double[] x)"
    has_text_categories = True
