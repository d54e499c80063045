"""C's spelling of numbers and operators, in float64 or float32."""

import re
from collections.abc import Sequence

import numpy as np

from gsgp_export.exports.code.row_functions import RowFunctions
from gsgp_export.exports.code.syntax import (
    ExpressionSyntax,
    LoopSyntax,
    called_helpers,
    indented,
    wrapped,
)
from gsgp_export.runtime.card import Card

REALS = {"float64": "double", "float32": "float"}

# @ stands for the suffix of float32 functions and literals.
LINES = {
    **{op: f"{op}@({{}})" for op in ("sqrt", "exp", "log", "sin", "cos", "tanh", "floor")},
    "mul": "{} * {}",
    "div": "{} / {}",
    "pow": "pow@({}, {})",
    "abs": "fabs@({})",
    "min": "smaller({}, {})",
    "max": "larger({}, {})",
    "gate": "gate({})",
    "rise": "rise({})",
    "lookup": "lookup({}, {}, {}, {})",
    "if_less": "{} < {} ? {} : {}",
    "if_equal": "{} == {} ? {} : {}",
    "if_nan": "is_nan({}) ? {} : {}",
}

# A helper may call only those that follow it here.
_HELPERS = {
    "is_outside": """\
static inline int is_outside(real a, real low, real high) { return KNOWN(a < low || a > high); }""",
    "is_gap": """\
static inline int is_gap(real a) { return is_nan(a)MARKERS; }""",
    "lookup": """\
/* From start, the table has a default and then a value for each level. */
static inline real lookup(const real *table, real index, real start, real levels)
{
    return table[(size_t)start + (is_unseen(index, (int)levels) ? 0 : 1 + (size_t)index)];
}""",
    "is_unseen": """\
/* Whether this is anything but the index of one of a category's levels. */
static inline int is_unseen(real a, int levels)
{
    return is_nan(a) || a < 0.0@ || a >= (REAL)levels || a != floor@(a);
}""",
    "smaller": """\
/* Unlike fmin, this passes NaN on. */
static inline real smaller(real a, real b) { return a < b || is_nan(a) ? a : b; }""",
    "larger": """\
/* Unlike fmax, this passes NaN on. */
static inline real larger(real a, real b) { return a > b || is_nan(a) ? a : b; }""",
    "gate": """\
/* A smooth step from 0 to 1. */
static real gate(real u) { return 0.5@ + 0.5@ * (u / sqrt@(1.0@ + u * u)); }""",
    "plain_rises": """\
/* Replaces each value by its rise(). */
static inline void plain_rises(real *values, int lanes)
{
    for (int r = 0; r < lanes; r++)
        values[r] = rise(values[r]);
}""",
    "rise": """\
/* A smooth step from 0 to 2. */
static inline real rise(real u) { return 1.0@ + u / sqrt@(1.0@ + u * u); }""",
    "muladd": """\
/* a * b + c, in one instruction where there is one. */
static inline real muladd(real a, real b, real c)
{
#if defined(FP_FAST_FMA) || defined(__FMA__)
    return fma@(a, b, c);
#else
    return a * b + c;
#endif
}""",
    "is_nan": """\
/* Clang's -fno-honor-nans removes isnan(), and no macro reveals that flag. It leaves the bits. */
static inline int is_nan(real a)
{
#if defined(__clang__)
    BITS bits;
    __builtin_memcpy(&bits, &a, sizeof bits);
    return (BITS)(bits << 1) > INFINITE_BITS << 1;
#else
    return isnan(a);
#endif
}""",
}
# For `is_nan`: the integer of the same size, and the bits of infinity.
_BITS = {"double": ("uint64_t", "0x7FF0000000000000u"), "float": ("uint32_t", "0x7F800000u")}


class CSyntax(LoopSyntax):
    """C for one row at a time. It records the constants that it spells, for the cost report."""

    long_counter, index = "size_t", "(size_t){}"

    def __init__(self, dtype: str) -> None:
        self.dtype, self.real = np.dtype(dtype), REALS[dtype]
        self._suffix = "f" * (dtype == "float32")
        lines = {op: line.replace("@", self._suffix) for op, line in LINES.items()}
        assignment = f"const {self.real} {{}} = {{}};"
        super().__init__(ExpressionSyntax(lines, self._counted, "x[{}]".format, assignment))
        self.literals: set[str] = set()
        self.table_bytes = 0

    def literal(self, value: float) -> str:
        with np.errstate(over="ignore"):
            number = self.dtype.type(value)
        if np.isfinite(number):
            return f"{number!s}{self._suffix}"
        return (
            f"({self.real})" + {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}[str(number)]
        )

    def type_of(self, values: np.ndarray) -> str:
        return self.real if values.dtype.kind == "f" else f"{np.min_scalar_type(values.max())}_t"

    def variable(self, name: str, value: str) -> str:
        return f"{self.real} {name} = {value};"

    def multiply_add(self, a: str, b: str, c: str) -> str:
        return f"muladd({a}, {b}, {c})"

    def table_row(self, name: str, table: str, values: np.ndarray) -> str:
        return f"const {self.type_of(values)} *{name} = {table}[j];"

    def table(self, name: str, values: np.ndarray) -> str:
        return f"static {self.public_table(name, values)}"

    def public_table(self, name: str, values: np.ndarray) -> str:
        is_real, kind = values.dtype.kind == "f", self.type_of(values)
        spell = self.literal if is_real else str
        self.table_bytes += values.size * (self.dtype if is_real else np.dtype(kind[:-2])).itemsize
        cells = [
            f"{{{', '.join(map(spell, row))}}}" if values.ndim == 2 else spell(row)
            for row in values.tolist()
        ]
        shape = "".join(f"[{length}]" for length in values.shape)
        return "\n".join([f"const {kind} {name}{shape} = {{", *wrapped(cells), "};"])

    def helpers(self, code: str, markers: Sequence[float]) -> list[str]:
        """The definitions of the helpers that some code calls, each before its callers."""
        integer, infinite = _BITS[self.real]
        fields = {
            "@": self._suffix,
            "real ": f"{self.real} ",
            "REAL": self.real,
            "INFINITE_BITS": infinite,
            "BITS": integer,
            "MARKERS": "".join(f" || a == {self.literal(marker)}" for marker in markers),
            "KNOWN": f"!{'is_gap' if markers else 'is_nan'}(a) && ",
        }
        pattern = re.compile("|".join(fields))
        helpers = {n: pattern.sub(lambda m: fields[m[0]], text) for n, text in _HELPERS.items()}
        return called_helpers(code, helpers)[::-1]

    def _counted(self, value: float) -> str:
        code = self.literal(value)
        self.literals.add(code)
        return code


class CRowFunctions(RowFunctions):
    """Tests on a row as its caller gave it, with gap markers and invalid indices still in it."""

    predicate = "static int {}(const REAL *x)"
    truths = ("0", "1")

    def __init__(self, card: Card, syntax: CSyntax, prefix: str) -> None:
        size = syntax.expressions.lines["abs"].format("{value}")
        tests = {
            "gap": "is_gap({value})" if card.schema.missing else "is_nan({value})",
            "unseen": "is_unseen({value}, {high})",
            "outside": "is_outside({value}, {low}, {high})",
            "implausible": "{value} < {low} || {value} > {high}",
            "infinite": f"{size} == {syntax.literal(np.inf)}",
        }
        super().__init__(card, syntax, tests, prefix=prefix)
        self.predicate = self.predicate.replace("REAL", syntax.real)


class CLaneSyntax(CSyntax):
    """C whose loops compute `lanes` rows at once, so that compilers vectorise them."""

    has_cheap_inputs = False
    # Whether the code so far needs a function `rises`.
    calls_rises = False

    def cell(self, place: str) -> str:
        return f"V({place})"

    def input(self, position: str, n_inputs: int) -> str:
        is_from_table = "[" in position  # and so unsigned
        return f"x[ROW(r) * {n_inputs} + {'(int)' * is_from_table}{position}]"

    def accumulator(self, name: str, value: str) -> tuple[str, list[str]]:
        cell = f"{name}[r]"
        return cell, [f"{self.real} {name}[LANES];", *self.each_lane([f"{cell} = {value};"])]

    def single_pass(self, lines: list[str]) -> list[str]:
        # The loop over the lanes is already a scope.
        return lines

    def each_lane(self, lines: list[str]) -> list[str]:
        return self.loop("int r", 0, "lanes", lines)

    def nonempty_loop(self, declared: str, start: str, stop: str, lines: list[str]) -> list[str]:
        # Given a loop that may not run, GCC stores the running sums before it and after it.
        ending = f"}} while (++{declared.split()[-1]} < {stop});"
        return self.block("", [f"{declared} = {start};", "do {", *indented(lines), ending])

    def rise_in_place(self, accumulator: str) -> list[str]:
        self.calls_rises = True
        return [f"rises({accumulator}, lanes);"]
