"""JavaScript's spelling of numbers, operators and tables."""

import json

import numpy as np

from gsgp_export.exports.code.row_functions import RowFunctions
from gsgp_export.exports.code.syntax import ExpressionSyntax, LoopSyntax, wrapped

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
    "if_equal": "{} === {} ? {} : {}",
    "if_nan": "Number.isNaN({}) ? {} : {}",
}
# Reading a row has already made NaN of gap markers and unseen categories.
TESTS = {
    **dict.fromkeys(("gap", "unseen"), "Number.isNaN({value})"),
    **dict.fromkeys(("outside", "implausible"), "{value} < {low} || {value} > {high}"),
    "infinite": "Math.abs({value}) === Infinity",
}
HELPERS = {
    "gate": """\
/** A smooth step from 0 to 1. */
function gate(u) {
    return 0.5 + 0.5 * (u / Math.sqrt(1 + u * u));
}""",
    "rise": """\
/** A smooth step from 0 to 2. */
function rise(u) {
    return 1 + u / Math.sqrt(1 + u * u);
}""",
    "lookup": """\
/** From start, the table has a default, which NaN gets, and then a value for each level. */
function lookup(table, index, start, levels) {
    return table[index < levels ? start + 1 + index : start];
}""",
    "power": """\
/** Math.pow, but 1 where IEEE 754 says so and Math.pow gives NaN. */
function power(a, b) {
    return a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : Math.pow(a, b);
}""",
}


def literal(value: float) -> str:
    return json.dumps(float(value))


class JsSyntax(LoopSyntax):
    """Tables are flat typed arrays."""

    counter = long_counter = "let"
    index = "{}"

    def __init__(self) -> None:
        super().__init__(ExpressionSyntax(LINES, literal, "x[{}]".format, "const {} = {};"))

    def table(self, name: str, values: np.ndarray) -> str:
        kind = "Float64Array" if values.dtype.kind == "f" else "Int32Array"
        cells = wrapped(list(map(json.dumps, values.ravel().tolist())))
        return "\n".join([f"const {name} = new {kind}([", *cells, "]);"])

    def table_row(self, name: str, table: str, values: np.ndarray) -> str:
        return f"const {name} = j * {values.shape[1]};"

    def row_entry(self, name: str, table: str, column: int) -> str:
        return f"{table}[{name} + {column}]"

    def variable(self, name: str, value: str) -> str:
        return f"let {name} = {value};"


class JsFunctions(RowFunctions):
    predicate = "function {}(x)"
    has_text_categories = True

    def is_level(self, position: int, level: int) -> str:
        return f"{self.cell(position)} === {self.names.levels[position][level]}"
