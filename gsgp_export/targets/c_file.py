"""The C source file and its header."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gsgp_export import guards
from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Graph
from gsgp_export.expr.lower import CONDITIONALS, lower
from gsgp_export.expr.plan import Plan
from gsgp_export.targets.c_loops import Loops
from gsgp_export.targets.c_syntax import Syntax
from gsgp_export.targets.job import Job, Vectors, column_range
from gsgp_export.targets.straight import indented, straight, table_plan

_MOST_LANES = 32
_BATCH_STACK_BYTES = 1 << 16
# Tests on the inputs are alike, so loops keep them small in firmware from a few inputs on.
_SHORT_GUARD = 20
_OPERATIONS = {
    "gate": {"add": 2, "multiply": 2, "divide": 1, "sqrt": 1},
    "mul": {"multiply": 1},
    "div": {"divide": 1},
    **{op: {"compare": 1} for op in ("min", "max", *CONDITIONALS)},
}

_PREAMBLE = """\
#include <math.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) \\
    || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Fast math removes the tests for gaps. Compile this file with -fno-fast-math."
#endif

/* A fused a * b - c * d is not zero for equal products, which would defeat a protected division.
   Unroll-and-jam only costs speed: it moves running sums out of the registers. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__) && __GNUC__ >= 8
#pragma GCC optimize("fp-contract=off", "no-loop-unroll-and-jam")
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif"""

_LANE_MACROS = """\
/* A batch is computed LANES rows at a time. V(k) is the k-th stored value of row r. */
#define LANES {lanes}
#define V(k) v[(k) * lanes + r]
#if defined(__GNUC__)
#define INLINED inline __attribute__((always_inline))
#else
#define INLINED inline
#endif"""


@dataclass(frozen=True)
class CFiles:
    source: str
    header: str
    cost: str


def default_prefix(path: Path) -> str:
    name = "_".join(re.findall("[A-Za-z0-9]+", path.stem)) or "model"
    return f"model_{name}" if name[0].isdigit() else name


def header_path(path: Path) -> Path:
    header = path.with_suffix(".h")
    if path.suffix.lower() == ".h" or re.search(r'["\\\x00-\x1f]|\?\?', header.name):
        raise GSGPError(f"{path.name!r} cannot name a C file. Choose a name such as model.c.")
    return header


def write_c(job: Job, header_name: str, vectors: Vectors | None) -> CFiles:
    unit = _Unit(job)
    unit.add_predict()
    unit.add_check()
    if job.edges:
        unit.add_interval()
    cost = unit.cost()
    if vectors:
        unit.add_self_test(vectors)
    return CFiles(unit.source(header_name), unit.header(), cost)


class _Unit:
    """Collects the definitions for the source file and the declarations for the header."""

    def __init__(self, job: Job) -> None:
        self.job, self.prefix = job, str(job.options.prefix)
        self.syntax = Syntax(job.options.dtype)
        self.real, self.n_inputs = self.syntax.real, f"{self.prefix.upper()}_N_INPUTS"
        self.definitions: list[str] = []
        self.declarations: list[str] = []
        self.stored_values = 0

    def add_predict(self) -> None:
        job, real, name = self.job, self.real, f"{self.prefix}_predict"
        self._static(
            "NaN for a row that gets no prediction, else 0. Zero times infinity is NaN.",
            "veto",
            guards.veto(job.card),
        )
        graph = guards.filled(job.graph, job.card)
        plan = table_plan(graph)
        batch = ["size_t i = 0;"]
        if plan is None:
            self._straight("The formula, with gaps filled.", "formula", graph)
            single = ["return formula(x) + veto(x);"]
        else:
            stored = self._formula_in_lanes(plan)
            single = [f"{real} v[{stored}], y;", "predict_lanes(x, &y, v, 1);", "return y;"]
            batch += [
                f"{real} v[{stored} * LANES];",
                "for (; rows - i >= LANES; i += LANES) {",
                f"    predict_lanes(x + i * {self.n_inputs}, y + i, v, LANES);",
                "    for (size_t k = i; k < i + LANES; k++)",
                "        if (isnan(y[k]))",
                f"            y[k] = {name}(x + k * {self.n_inputs});",
                "}",
            ]
        batch += ["for (; i < rows; i++)", f"    y[i] = {name}(x + i * {self.n_inputs});"]
        self._public(
            "The prediction for one row. Infinity gives NaN.",
            f"{real} {name}(const {real} *x)",
            single,
        )
        self._public(
            "Predictions for rows that lie one after another in x.",
            f"void {name}_batch(const {real} *x, size_t rows, {real} *y)",
            batch,
        )

    def add_check(self) -> None:
        card, prefix = self.job.card, self.prefix
        self._static("The sum of the flags that a row raises.", "flags", guards.flags(card))
        self.declarations.append(
            "\n".join(f"#define {prefix.upper()}_{f.name} {f.value}u" for f in guards.Flag)
        )
        self._public(
            "0 for a sound row, else the sum of the flags above.",
            f"unsigned {prefix}_check(const {self.real} *x)",
            ["return (unsigned)flags(x);"],
        )
        ranges = np.array([column_range(column) for column in card.schema.columns]).reshape(-1, 2)
        for edge, values in zip(("low", "high"), ranges.T, strict=True):
            if len(values):
                table = self.syntax.table(f"const {{}} {prefix}_input_{edge}", values)
                self.definitions.append("\n".join(table))
                self.declarations.append(
                    f"/* The {edge} end of each input's training range. */\n"
                    f"extern const {self.real} {prefix}_input_{edge}[{self.n_inputs}];"
                )

    def add_interval(self) -> None:
        for name, edge in self.job.edges.items():
            self._straight(f"The {name} edge around the prediction x[0].", f"{name}_edge", edge)
        real = self.real
        self._public(
            f"The interval around a prediction, at level {self.job.options.interval}.",
            f"void {self.prefix}_interval({real} prediction, {real} *lower, {real} *upper)",
            [f"*{name} = {name}_edge(&prediction);" for name in self.job.edges],
        )

    def add_self_test(self, vectors: Vectors) -> None:
        for name, values in vectors._asdict().items():
            table = self.syntax.table(f"static const {{}} test_{name}", values)
            self.definitions.append("\n".join(table))
        absolute = self.syntax.dialect.lines["abs"].format("y - test_predictions[i]")
        self._public(
            "Predicts built-in rows and returns the number that come out wrong, so 0 is a pass.",
            f"int {self.prefix}_self_test(void)",
            [
                "int failures = 0;",
                f"for (int i = 0; i < {len(vectors.rows)}; i++) {{",
                f"    const {self.real} y = {self.prefix}_predict(test_rows[i]);",
                "    const int agrees = isnan(test_predictions[i]) ? isnan(y)",
                f"        : {absolute} <= test_tolerances[i];",
                f"    failures += !agrees || {self.prefix}_check(test_rows[i]) != test_flags[i];",
                "}",
                "return failures;",
            ],
        )

    def source(self, header_name: str) -> str:
        helpers = self.syntax.helpers("\n".join(self.definitions))
        parts = [_comment(self.job.header()), f'#include "{header_name}"', _PREAMBLE, *helpers]
        return "\n\n".join([*parts, *self.definitions]) + "\n"

    def header(self) -> str:
        macro = self.prefix.upper()
        parts = [
            _comment(self.job.header()),
            f"#ifndef GSGP_EXPORT_{macro}_H\n#define GSGP_EXPORT_{macro}_H",
            "#include <stddef.h>",
            f"#define {self.n_inputs} {self.job.graph.n_inputs}\n"
            f'#define {macro}_CHECKSUM "{self.job.card.checksum}"',
            '#ifdef __cplusplus\nextern "C" {\n#endif',
            *self.declarations,
            "#ifdef __cplusplus\n}\n#endif",
            "#endif",
        ]
        return "\n\n".join(parts) + "\n"

    def cost(self) -> str:
        counts = _operations(guards.guarded(self.job.graph, self.job.card))
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
        cost = f"Constants: {self.syntax.constant_bytes:,} bytes. "
        cost += f"Operations per prediction: {counts.total():,} ({listed})."
        if self.stored_values:
            size = self.stored_values * self.syntax.dtype.itemsize
            cost += f" Arrays on the stack: {size:,} bytes for one row"
            cost += f", {(size + self.syntax.dtype.itemsize) * self._lanes():,} for a batch."
        return cost

    def _lanes(self) -> int:
        fitting = _BATCH_STACK_BYTES // (self.stored_values * self.syntax.dtype.itemsize)
        return min(1 << max(fitting.bit_length() - 1, 0), _MOST_LANES)

    def _formula_in_lanes(self, plan: Plan) -> int:
        loops, real = Loops(plan, self.syntax, "formula", lanes=True), self.real
        self.stored_values = loops.n_stored
        self.definitions += [*loops.tables, _LANE_MACROS.format(lanes=self._lanes())]
        result = loops.each_lane([f"y[r] = {loops.result} + veto(x + r * {self.n_inputs});"])
        self._define(
            "The formula, with gaps filled. Each pass of a loop over j computes one term or value.",
            f"static INLINED void predict_lanes(const {real} *x, {real} *y, {real} *v, int lanes)",
            [*loops.lines, *result],
        )
        return loops.n_stored

    def _static(self, about: str, name: str, graph: Graph) -> None:
        plan = table_plan(graph, _SHORT_GUARD)
        if plan is None:
            self._straight(about, name, graph)
            return
        loops = Loops(plan, self.syntax, name, lanes=False)
        self.definitions += loops.tables
        body = [f"{self.real} v[{loops.n_stored}];", *loops.lines, f"return {loops.result};"]
        self._define(about, f"static {self.real} {name}(const {self.real} *x)", body)

    def _straight(self, about: str, name: str, graph: Graph) -> None:
        names = self.job.card.schema.names if name == "formula" else ()
        lines = straight(graph, self.syntax.dialect, names)
        unused = [] if any("x[" in line for line in lines) else ["(void)x;"]
        signature = f"static {self.real} {name}(const {self.real} *x)"
        self._define(about, signature, [*unused, *lines, "return y;"])

    def _public(self, about: str, signature: str, body: list[str]) -> None:
        self.declarations.append(f"/* {about} */\n{signature};")
        self._define(about, signature, body)

    def _define(self, about: str, signature: str, body: list[str]) -> None:
        self.definitions.append("\n".join([f"/* {about} */", signature, "{", *indented(body), "}"]))


def _comment(lines: list[str]) -> str:
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])


def _operations(graph: Graph) -> Counter[str]:
    counts: Counter[str] = Counter()
    for op, args, values in lower(graph).nodes:
        if op == "sum":
            counts["add"] += len(args) - (values[0] == 0)
            counts["multiply"] += sum(abs(weight) != 1 for weight in values[1:])
        elif args:
            counts.update(_OPERATIONS.get(op, {op: 1}))
    return +counts
