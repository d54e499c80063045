"""The C source file and its header."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np

from gsgp_export.exports.c import COptions, vectors
from gsgp_export.exports.c.functions import CFunctions, count_operations, reading_x
from gsgp_export.exports.check.compare import SelfTestRows
from gsgp_export.exports.code.names import stems
from gsgp_export.exports.code.syntax import indented
from gsgp_export.exports.job import ExportFiles, ExportJob, column_range
from gsgp_export.expr.graph import AnyGraph
from gsgp_export.expr.lower import exact_nodes, lower
from gsgp_export.runtime import guards
from gsgp_export.runtime.outputs import EDGES, FLAGS, PREDICTION

_CONSTANT_NAN = """\
/* Without this, the Windows SDK's NAN is not a constant and cannot stand in a table. */
#if defined(_WIN32) && !defined(_UCRT_NOISY_NAN)
#define _UCRT_NOISY_NAN
#endif"""

_NO_FAST_MATH = """\
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) \\
    || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Fast math removes the tests for gaps. Compile this file with -fno-fast-math."
#endif

/* Clang has no macro for the parts of fast math, such as -fno-honor-nans. This turns them off. */
#if defined(__clang__) && __clang_major__ >= 11
#pragma float_control(precise, on)
#endif"""

_NO_CONTRACTION = """\
/* The formula jumps at a threshold, and a fused a * b + c could fall on its other side. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif"""

_NO_JAMMING = """\
/* Unroll-and-jam only costs speed here: it moves running sums out of the registers. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8
#pragma GCC optimize("no-loop-unroll-and-jam")
#endif"""

_NEEDS_64_BITS = """\
#if DBL_MANT_DIG < 53
#error "Here double has fewer than 64 bits. Export the model again with --dtype float32."
#endif"""


def write(job: ExportJob[COptions]) -> ExportFiles:
    unit = (_SeveralTargetsUnit if job.card.others else _TranslationUnit)(job)
    header_name = Path(job.name).with_suffix(".h").name
    unit.add_predict()
    unit.add_check()
    if job.options.interval is not None:
        unit.add_interval()
    cost = unit.cost()
    if job.options.self_test:
        unit.add_self_test(job.self_test_rows())
    contents = {job.name: unit.source(header_name).encode(), header_name: unit.header().encode()}
    return ExportFiles(contents, (cost,))


class _TranslationUnit:
    """Collects the definitions for the source file and the declarations for the header."""

    def __init__(self, job: ExportJob[COptions]) -> None:
        self.job, self.prefix = job, str(job.options.prefix)
        self.functions = CFunctions(job.card, job.options.dtype, f"{self.prefix.upper()}_")
        self.rows = self.functions.rows
        self.syntax, self.definitions = self.functions.syntax, self.functions.definitions
        self.real, self.n_inputs = self.syntax.real, f"{self.prefix.upper()}_N_INPUTS"
        self.declarations: list[str] = []

    def add_predict(self) -> None:
        job, real, name = self.job, self.real, f"{self.prefix}_predict"
        single = self.functions.formula(job.outputs[PREDICTION])
        batch = ["size_t i = 0;"]
        if self.functions.stored:
            again = ["if (is_nan(y[k]))", f"    y[k] = {name}(x + k * {self.n_inputs});"]
            batch += self.functions.block_loop(f"x + i * {self.n_inputs}", "y + i", again)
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
        body = ["unsigned flags = 0;", *self.rows.flags(), "return flags;"]
        if self.job.outputs[FLAGS].reads_predictions:
            body[:0] = self._predicting()
        self.declarations.append(
            "\n".join(f"#define {prefix.upper()}_{f.name} {f.value}u" for f in guards.Flag)
        )
        self._public(
            "0 for a sound row, else the sum of the flags above.",
            f"unsigned {prefix}_check(const {self.real} *x)",
            reading_x(body),
        )
        ranges = np.array([column_range(column) for column in card.schema.columns]).reshape(-1, 2)
        for edge, values in zip(("low", "high"), ranges.T, strict=True):
            if len(values):
                table = self.syntax.public_table(f"{prefix}_input_{edge}", values)
                self.definitions.append(table)
                self.declarations.append(
                    f"/* The {edge} end of each input's training range. */\n"
                    f"extern const {self.real} {prefix}_input_{edge}[{self.n_inputs}];"
                )

    def add_interval(self) -> None:
        real, body = self.real, []
        for name in EDGES:
            lines, [edge] = self.rows.edge(self.job.outputs[name].graph, f"{name}_edge")
            body += [*lines, f"*{name} = {edge};"]
        self._public(
            f"The interval around a prediction, at level {self.job.options.interval}.",
            f"void {self.prefix}_interval({real} prediction, {real} *lower, {real} *upper)",
            body,
        )

    def add_self_test(self, cases: SelfTestRows) -> None:
        for name, values in cases._asdict().items():
            table = self.syntax.table(f"test_{name}", values)
            self.definitions.append(table)
        self._public(
            "Predicts built-in rows and returns the number that come out wrong, so 0 is a pass.",
            f"int {self.prefix}_self_test(void)",
            [
                "int failures = 0;",
                f"for (int i = 0; i < {len(cases.rows)}; i++) {{",
                *indented(self._testing_row()),
                f"    failures += !agrees || {self.prefix}_check(test_rows[i]) != test_flags[i];",
                "}",
                "return failures;",
            ],
        )

    def source(self, header_name: str) -> str:
        code = "\n".join(self.definitions)
        helpers = self.syntax.helpers(code, self.job.card.schema.missing)
        is_double = self.real == "double"
        has_nan_in_table = re.search(r"\] = \{[^;]*NAN", code)
        parts = [
            _comment(self.job.header()),
            f'#include "{header_name}"',
            *[_CONSTANT_NAN] * bool(has_nan_in_table),
            "#include <float.h>\n" * is_double + "#include <math.h>\n#include <stdint.h>",
            _NO_FAST_MATH,
            *[vectors.PREAMBLE] * self.functions.has_vectors,
            *[_NO_CONTRACTION] * self._has_sums_before_jumps(),
            *[_NO_JAMMING] * bool(self.functions.stored),
            *[_NEEDS_64_BITS] * is_double,
        ]
        return "\n\n".join([*parts, *helpers, *self.definitions]) + "\n"

    def header(self) -> str:
        macro = self.prefix.upper()
        parts = [
            _comment(self.job.header()),
            f"#ifndef GSGP_EXPORT_{macro}_H\n#define GSGP_EXPORT_{macro}_H",
            "#include <stddef.h>",
            f"#define {self.n_inputs} {self.job.graph.n_inputs}\n"
            f'#define {macro}_CHECKSUM "{self.job.card.checksum}"',
            *self._enums(),
            '#ifdef __cplusplus\nextern "C" {\n#endif',
            *self.declarations,
            "#ifdef __cplusplus\n}\n#endif",
            "#endif",
        ]
        return "\n\n".join(parts) + "\n"

    def cost(self) -> str:
        counts = count_operations(self._bare_formula)
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.most_common()) or "none"
        cost = f"Constants: {self.functions.constant_bytes:,} bytes. "
        cost += f"Operations per prediction: {counts.total():,} ({listed}), besides input tests."
        if self.functions.stored:
            size = self.functions.stored * self.syntax.dtype.itemsize
            cost += f"\nStack: about {size:,} bytes for one row, and "
            cost += f"{size * self.functions.lanes:,} for a batch, besides a few local variables."
        return cost

    @cached_property
    def _bare_formula(self) -> AnyGraph:
        return guards.split_readings(self.job.outputs[PREDICTION].unchecked, self.job.card)[0]

    def _has_sums_before_jumps(self) -> bool:
        graph = lower(self._bare_formula)
        return any(graph.nodes[position].op in ("sum", "gate") for position in exact_nodes(graph))

    def _enums(self) -> list[str]:
        """Names for the inputs' positions in a row, and for each category's indices."""
        names, unused = self.rows.names, self.job.card.unused
        groups = [("Each input's position in a row.", names.inputs, unused)]
        groups += [
            (f"The values of {name}.", levels, ())
            for name, levels in zip(names.inputs, names.levels, strict=True)
        ]
        return [_enum(about, group, idle) for about, group, idle in groups if group]

    def _predicting(self) -> list[str]:
        """Defines `prediction` for the row `x`."""
        return [f"const {self.real} prediction = {self.prefix}_predict(x);"]

    def _testing_row(self) -> list[str]:
        """Defines `agrees` for the self-test's row `i`."""
        absolute = self.syntax.expressions.lines["abs"].format("y - test_predictions[i]")
        return [
            f"const {self.real} y = {self.prefix}_predict(test_rows[i]);",
            "const int agrees = is_nan(test_predictions[i]) ? is_nan(y)",
            f"    : {absolute} <= test_tolerances[i];",
        ]

    def _public(self, about: str, signature: str, body: list[str]) -> None:
        self.declarations.append(f"/* {about} */\n{signature};")
        self.functions.define(about, signature, body)


class _SeveralTargetsUnit(_TranslationUnit):
    """Its functions write an array with a value for each target, where one target's return it."""

    @property
    def n_targets(self) -> str:
        return f"{self.prefix.upper()}_N_TARGETS"

    def add_predict(self) -> None:
        real, name, width = self.real, f"{self.prefix}_predict", self.n_targets
        single = self.functions.formula(self.job.outputs[PREDICTION])
        batch = ["size_t i = 0;"]
        if self.functions.stored:
            again = [
                f"for (size_t t = 0; t < {width}; t++)",
                f"    if (is_nan(y[k * {width} + t])) {{",
                f"        {name}(x + k * {self.n_inputs}, y + k * {width});",
                "        break;",
                "    }",
            ]
            batch += self.functions.block_loop(
                f"x + i * {self.n_inputs}", f"y + i * {width}", again
            )
        batch += ["for (; i < rows; i++)", f"    {name}(x + i * {self.n_inputs}, y + i * {width});"]
        self._public(
            f"Writes one row's {width} predictions to y. Infinity gives NaN.",
            f"void {name}(const {real} *x, {real} *y)",
            single,
        )
        self._public(
            "Predictions for rows that lie one after another in x, and likewise in y.",
            f"void {name}_batch(const {real} *x, size_t rows, {real} *y)",
            batch,
        )

    def add_interval(self) -> None:
        real, steps, stores = self.real, [], []
        for name in EDGES:
            lines, edges = self.rows.edge(self.job.outputs[name].graph, f"{name}_edge")
            steps += lines
            stores += [f"{name}[{k}] = {edge};" for k, edge in enumerate(edges)]
        self._public(
            f"The intervals around a row's predictions, at level {self.job.options.interval}.",
            f"void {self.prefix}_interval(const {real} *prediction, {real} *lower, {real} *upper)",
            [*steps, *stores],
        )

    def _enums(self) -> list[str]:
        macro, names = self.prefix.upper(), self.job.card.target_names
        places = [f"{macro}_TARGET_{stem.upper()}" for stem in stems(names)]
        return [
            f"#define {self.n_targets} {len(names)}",
            _enum("Each target's position among a row's predictions.", places, ()),
            *super()._enums(),
        ]

    def _predicting(self) -> list[str]:
        return [
            f"{self.real} prediction[{self.n_targets}];",
            f"{self.prefix}_predict(x, prediction);",
        ]

    def _testing_row(self) -> list[str]:
        absolute = self.syntax.expressions.lines["abs"].format("y[t] - test_predictions[i][t]")
        return [
            f"{self.real} y[{self.n_targets}];",
            "int agrees = 1;",
            f"{self.prefix}_predict(test_rows[i], y);",
            f"for (int t = 0; t < {self.n_targets}; t++)",
            "    agrees &= is_nan(test_predictions[i][t]) ? is_nan(y[t])",
            f"        : {absolute} <= test_tolerances[i][t];",
        ]


def _enum(about: str, names: list[str], unused: tuple[int, ...]) -> str:
    lines = [
        f"    {name} = {k}" + "," * (k < len(names) - 1) + " /* unused */" * (k in unused)
        for k, name in enumerate(names)
    ]
    return "\n".join([f"/* {about} */", "enum {", *lines, "};"])


def _comment(lines: list[str]) -> str:
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])
