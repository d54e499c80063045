"""Compile a C export with a small driver, and run it."""

import os
import re
import shlex
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np

from gsgp_export.errors import GSGPError
from gsgp_export.exports.c import COptions
from gsgp_export.exports.c.syntax import REALS
from gsgp_export.exports.programs import output_of
from gsgp_export.exports.trial import RunOutputs, Trial
from gsgp_export.runtime.outputs import FLAGS, LOWER, PREDICTION, UPPER

PLAIN_FLAGS = ("-std=c99", "-O2")
FAST_FLAGS = ("-O3", "-march=native", "-fno-math-errno")

_DRIVER = """\
#include <stdio.h>
#include <stdlib.h>
#include "{header}"

int main(void)
{{
    const size_t rows = {rows}, width = {width}, n = {targets}, size = rows * n;
    {real} *x = calloc(rows * width + 1, sizeof *x), *y = calloc(5 * size, sizeof *y);
    FILE *in = fopen("rows", "rb"), *out = fopen("results", "wb");
    if (!x || !y || !in || !out || fread(x, sizeof *x, rows * width, in) != rows * width)
        return 2;
    {prefix}_predict_batch(x, rows, y + size);
    for (size_t i = 0; i < rows; i++) {{
        {real} *at = y + i * n;
#if {targets} > 1
        {prefix}_predict(x + i * width, at);
#else
        *at = {prefix}_predict(x + i * width);
#endif
        at[2 * size] = {prefix}_check(x + i * width);
#if {interval:d} && {targets} > 1
        {prefix}_interval(at + size, at + 3 * size, at + 4 * size);
#elif {interval:d}
        {prefix}_interval(at[size], at + 3 * size, at + 4 * size);
#endif
    }}
#if {self_test:d}
    if ({prefix}_self_test() != 0)
        return fputs("its self-test fails", stderr), 1;
#endif
    return fwrite(y, sizeof *y, 5 * size, out) != 5 * size || fclose(out) != 0;
}}
"""


def run(trial: Trial[COptions]) -> list[RunOutputs]:
    """Compile the export in both ways and run it. Without a working compiler there are no runs."""
    path = Path(trial.name)
    name = path.with_suffix(".c").name if path.suffix == ".h" else path.name
    source = trial.read(name)
    included = re.search(rb'^#include "([^"/]+)"', source, re.MULTILINE)
    header_name = included[1].decode() if included else path.with_suffix(".h").name
    files = {name: source, header_name: trial.read(header_name)}
    usual = next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    compiler = shlex.split(os.environ.get("CC", "")) or [usual]
    with ThreadPoolExecutor() as pool:
        builds = [
            pool.submit(_build_and_run, [*compiler, *flags], files, trial)
            for flags in (PLAIN_FLAGS, FAST_FLAGS)
        ]
        return [outputs for build in builds for outputs in build.result()]


def _build_and_run(
    compiler: list[str], files: dict[str, bytes], trial: Trial[COptions]
) -> list[RunOutputs]:
    (name, source), (header_name, header) = files.items()
    X, options = trial.X, trial.options
    label = shlex.join(compiler)
    declared = re.search(rb"^#define \w+_N_TARGETS (\d+)$", header, re.MULTILINE)
    n_targets = int(declared[1]) if declared else 1
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "export.c").write_bytes(source)
        (folder / header_name).write_bytes(header)
        fields = msgspec.structs.asdict(options) | {"interval": options.interval is not None}
        fields["targets"] = n_targets
        driver = _DRIVER.format(
            **fields, header=header_name, rows=len(X), width=X.shape[1], real=REALS[options.dtype]
        )
        (folder / "driver.c").write_text(driver, encoding="utf-8")
        with np.errstate(over="ignore"):
            X.astype(options.dtype).tofile(folder / "rows")
        try:
            _run_sources(compiler, ["export.c", "driver.c"], folder, f"With {label}, {name}")
        except GSGPError:
            # A cross-compiler, or one that lacks a flag, cannot judge the export.
            if not _works(compiler, folder):
                return []
            raise
        results = np.fromfile(folder / "results", options.dtype).astype(np.float64)
    blocks = results.reshape(5, len(X), n_targets)
    single, predicted, _, lower, upper = blocks if n_targets > 1 else blocks[:, :, 0]
    values = {PREDICTION: predicted, FLAGS: blocks[2, :, 0], LOWER: lower, UPPER: upper}
    batch = {name: values[name] for name in trial.output_names}
    return [RunOutputs(label, batch), RunOutputs(label, {PREDICTION: single})]


def _run_sources(compiler: list[str], sources: list[str], folder: Path, subject: str) -> None:
    program = folder / "program.exe"
    output_of([*compiler, *sources, "-o", program, "-lm"], folder, f"{subject} does not compile")
    output_of([program], folder, f"{subject} does not run")


def _works(compiler: list[str], folder: Path) -> bool:
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    try:
        _run_sources(compiler, ["empty.c"], folder, "An empty program")
    except GSGPError:
        return False
    return True
