"""The private functions of a C export, and the count of their operations."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from gsgp_export.exports.c import vectors
from gsgp_export.exports.c.syntax import CLaneSyntax, CRowFunctions, CSyntax
from gsgp_export.exports.code.syntax import indented
from gsgp_export.expr.graph import AnyGraph, Node
from gsgp_export.expr.lower import CONDITIONALS, lower
from gsgp_export.expr.operators import definition
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.outputs import NamedOutput

_MOST_LANES = 32
_BATCH_STACK_BYTES = 1 << 16
# In vector code, a block is faster than single rows once this share of its lanes is filled.
_FILLED_SHARE = 1 / 8
_OPERATION_NAMES = {
    "mul": "multiply",
    "div": "divide",
    **dict.fromkeys(("min", "max", *CONDITIONALS), "compare"),
}

_LANE_MACROS = """\
/* A batch is computed LANES rows at a time. V(k) is the k-th stored value of lane r. Where
   fewer rows are left, the spare lanes repeat the last one. */
#define LANES {lanes}
#define ROW(r) ((r) < rows ? (r) : rows - 1)
#define V(k) v[(int)(k) * lanes + r]
#if defined(__GNUC__)
#define INLINED inline __attribute__((always_inline))
#else
#define INLINED inline
#endif"""


class CFunctions:
    """Collects the definitions of a source file, in order."""

    def __init__(self, card: Card, dtype: str, prefix: str) -> None:
        self.syntax, self._lane_syntax = CSyntax(dtype), CLaneSyntax(dtype)
        self.real = self.syntax.real
        self.rows = CRowFunctions(card, self.syntax, prefix)
        self.definitions = self.rows.definitions
        # What `predict_lanes` needs on the stack; 0 where the formula is straight code.
        self.stored = 0

    @property
    def constant_bytes(self) -> int:
        """The size of the tables and literals so far."""
        one, many = self.syntax, self._lane_syntax
        literals = len(one.literals | many.literals) * one.dtype.itemsize
        return one.table_bytes + many.table_bytes + literals

    @property
    def lanes(self) -> int:
        """The rows that a batch computes at once: a power of two whose values fit the stack."""
        fitting = _BATCH_STACK_BYTES // (self.stored * self.syntax.dtype.itemsize)
        return min(1 << max(fitting.bit_length() - 1, 0), _MOST_LANES)

    @property
    def has_vectors(self) -> bool:
        """Whether batches have code for vector instructions, which needs `vectors.PREAMBLE`."""
        return self._lane_syntax.calls_rises

    def block_loop(self, x: str, y: str, again: list[str]) -> list[str]:
        """Predict from row `i` on, while enough rows are left for a block.

        `x` and `y` are where a block begins. `again` computes row `k` alone if it has a NaN.
        """
        call, fewest = f"predict_lanes({x}, count, {y}, v, LANES);", "LANES"
        if self.has_vectors:
            call = f"predict_block({x}, count, {y}, v);"
            if (partly := max(int(_FILLED_SHARE * self.lanes), 2)) < self.lanes:
                fewest = f"USES_VECTORS ? {partly} : LANES"
        block = [
            "const int count = rows - i < LANES ? (int)(rows - i) : LANES;",
            call,
            "/* A NaN may come from a shortcut that a single row does not take. */",
            "for (size_t k = i; k < i + (size_t)count; k++)",
            *indented(again),
            "i += (size_t)count;",
        ]
        return [
            "/* Fewer rows than this are faster one by one than as a block. */",
            f"const size_t fewest = {fewest};",
            f"{self.real} v[{self.stored} * LANES]{' ALIGNED' * self.has_vectors};",
            *self.syntax.block("while (rows - i >= fewest)", block),
        ]

    def define(self, about: str, signature: str, body: list[str]) -> None:
        """Add a function under a comment."""
        self.definitions.append("\n".join([f"/* {about} */", signature, "{", *indented(body), "}"]))

    def formula(self, prediction: NamedOutput) -> list[str]:
        """The body of the function that predicts one row. A long formula gets `predict_lanes`."""
        graph, real, nan = prediction.unchecked, self.real, self.syntax.literal(math.nan)
        body = self.rows.formula_body(graph, self._lane_syntax)
        self.stored, width = body.n_stored, len(body.results)
        if not self.stored:
            return reading_x(self._straight(body.lines, body.results))
        self.define(
            "Whether a row gets no prediction.",
            f"static int is_refused(const {real} *x)",
            reading_x([*self.rows.refusal("return 1;"), "return 0;"]),
        )
        places = ["r"] if width == 1 else [f"r * {width} + {k}" for k in range(width)]
        finish = [
            f"y[{place}] = is_refused(x + r * {graph.n_inputs}) ? {nan} : {result};"
            for place, result in zip(places, body.results, strict=True)
        ]
        self.definitions += [*body.tables, _LANE_MACROS.format(lanes=self.lanes)]
        parameters, alone = f"const {real} *x, int rows, {real} *y, {real} *v, int lanes", "v, 1"
        if self.has_vectors:
            parameters += f",\n    void (*rises)({real} *, int)"
            alone += ", plain_rises"
        self.define(
            f"{prediction.about} Each pass of a loop over j computes one term or value.",
            f"static INLINED void predict_lanes({parameters})",
            [*body.lines, *self.syntax.loop("int r", 0, "rows", finish)],
        )
        if self.has_vectors:
            self.definitions.append(vectors.block_functions(real, self.lanes))
        if width > 1:
            return [f"{real} v[{self.stored}];", f"predict_lanes(x, 1, y, {alone});"]
        return [f"{real} v[{self.stored}], y;", f"predict_lanes(x, 1, &y, {alone});", "return y;"]

    def _straight(self, lines: list[str], results: list[str]) -> list[str]:
        """One target's value is returned, and several targets' are written to `y`."""
        nan = self.syntax.literal(math.nan)
        if len(results) == 1:
            return [*self.rows.refusal(f"return {nan};"), *lines, f"return {results[0]};"]
        unset = [f"y[{k}] = {nan};" for k in range(len(results))]
        stores = [f"y[{k}] = {result};" for k, result in enumerate(results)]
        refusal = self.rows.refusal("return;")
        return [*unset * bool(refusal), *refusal, *lines, *stores]


def reading_x(lines: list[str]) -> list[str]:
    """A function's body, which draws no warning if it has no use for `x`."""
    return lines if any(re.search(r"\bx\b", line) for line in lines) else ["(void)x;", *lines]


def count_operations(graph: AnyGraph) -> Counter[str]:
    """The arithmetic that one row takes, by kind."""
    return +_counted(lower(graph).nodes)


def _counted(nodes: Sequence[Node]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for op, args, values in nodes:
        if op == "sum":
            counts["add"] += len(args) - (values[0] == 0)
            counts["multiply"] += sum(abs(weight) != 1 for weight in values[1:])
        elif args:
            counts[_OPERATION_NAMES.get(op, op)] += 1
    if gates := counts.pop("gate", 0):
        counts.update({name: gates * n for name, n in _counted(definition("gate")).items()})
    return counts
