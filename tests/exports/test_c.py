import ctypes
import re
import subprocess

import numpy as np
import pytest

from gsgp_export import GSGPError
from tests.exports import models
from tests.exports.models import beam
from tests.exports.peers import STRICT, program, run

CORTEX_M4 = ("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")


@pytest.fixture(autouse=True)
def unchecked(tmp_path, monkeypatch):
    """These tests compile for themselves."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", "absent")


def test_without_a_compiler_it_writes_and_says_so(tmp_path):
    result = beam().to_c("2nd model.c")
    assert result.agreement is None
    assert "no C compiler" in str(result)
    assert "double model_2nd_model_predict(const double *x);" in result.paths[1].read_text()


def test_a_cross_compiler_in_cc_counts_as_none(monkeypatch):
    monkeypatch.setenv("CC", program("arm-none-eabi-gcc"))
    assert beam().to_c("m.c").agreement is None


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("bits", [0, 256, 512])
@pytest.mark.parametrize("compiler", ["gcc", "clang -fno-honor-nans -fno-signed-zeros"])
def test_a_batch_gives_what_single_rows_do_in_every_width(tmp_path, compiler, bits, dtype):
    models.gated(60).to_c("m.c", dtype=dtype)
    name, *flags = compiler.split()
    flags += [*STRICT, "-Wundef", "-O2", f"-DGSGP_VECTOR_BITS={bits}", "-shared", "-fPIC"]
    run(program(name), *flags, "m.c", "-o", "m.so", "-lm")
    batch = ctypes.CDLL(str(tmp_path / "m.so")).m_predict_batch
    batch.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    X = np.random.default_rng(0).normal(size=(325, 6)).astype(dtype)
    # Past these the estimate of the root overflows, and at last the square itself.
    X[:200, 2] = np.geomspace(1e3, np.finfo(dtype).max / 1e3, 200)
    X[200:260:3, 3] = np.resize([np.nan, np.inf, -np.inf, -np.finfo(dtype).max / 1e3], 20)
    together, alone = np.empty((2, len(X)), dtype)
    batch(X.ctypes.data, len(X), together.ctypes.data)
    for row in range(len(X)):
        batch(X[row:].ctypes.data, 1, alone[row:].ctypes.data)
    assert (np.isnan(alone) == np.isinf(X).any(axis=1)).all()
    tolerance = {"float64": 1e-12, "float32": 1e-5}[dtype]
    np.testing.assert_allclose(together, alone, tolerance, tolerance)
    for count in range(70):
        padded = np.full(count + 32, 7, dtype)
        batch(X[190:].ctypes.data, count, padded.ctypes.data)
        expected = [*alone[190 : 190 + count], *[7] * 32]
        np.testing.assert_allclose(padded, expected, tolerance, tolerance)


@pytest.mark.parametrize(
    "compiler", ["gcc -std=c99", "clang -std=c99", "g++ -x c++", "clang++ -x c++"]
)
def test_vector_code_of_two_exports_links_and_reads_no_further_than_its_rows(tmp_path, compiler):
    models.gated(60).to_c("a.c")
    models.gated(60).to_c("b.c", dtype="float32")
    (tmp_path / "main.c").write_text("""
        #include <stdlib.h>
        #include <sys/mman.h>
        #include "a.h"
        #include "b.h"
        int main(void) {
            enum { ROWS = 9, SIZE = 1 << 16 };
            char *end = (char *)mmap(0, 2 * SIZE, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0) + SIZE;
            double wide[ROWS];
            float narrow[ROWS];
            if (mprotect(end, SIZE, PROT_NONE))
                return 2;
            a_predict_batch((double *)end - ROWS * A_N_INPUTS, ROWS, wide);
            b_predict_batch((float *)end - ROWS * B_N_INPUTS, ROWS, narrow);
            return abs((int)(1e3 * (wide[0] - narrow[ROWS - 1])));
        }\n""")
    name, *flags = compiler.split()
    flags += [*STRICT[1:], "-Wshadow", "-O2", "-D_DEFAULT_SOURCE"]
    run(program(name), *flags, "a.c", "b.c", "main.c", "-lm")
    run("./a.out")


def test_a_short_formula_is_straight_code_with_its_cost(tmp_path):
    model = models.model_of(
        lambda b: b.sum([(2, b.apply("exp", 0)), (-3, 1)], 1), beam().schema.columns
    )
    result = model.to_c("m.c")
    assert "y = 2.0 * exp(x0_load) - 3.0 * x1_span + 1.0;" in (tmp_path / "m.c").read_text()
    assert re.search(r"Constants: \d+ bytes.*2 multiply.*1 exp", str(result))


def test_two_exports_link_into_one_cpp_program(tmp_path):
    beam().to_c("beam.c", interval=0.9, self_test=True)
    models.gated(60).to_c("other.c", prefix="gates", dtype="float32", self_test=True)
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "beam.h"
        #include "other.h"
        int main() {
            const double x[BEAM_N_INPUTS] = {6, 30, 2};
            std::printf("%g %d %g %d %d", beam_predict(x), beam_check(x) == BEAM_OUT_OF_RANGE,
                        beam_input_high[1], beam_self_test(), gates_self_test());
        }""")
    run(program("cc"), *STRICT, "-Wconversion", "-Wshadow", "-c", "beam.c", "other.c")
    run(program("c++"), "-Wall", "-Wextra", "-Werror", "main.cpp", "beam.o", "other.o")
    assert run("./a.out") == "11.4 1 5 0 0"
    # The sources are valid C++ too.
    run(program("c++"), "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "beam.c", "other.c")
    symbols = run(program("nm"), "beam.o", "other.o")
    assert not re.search(r" [BbDdC] |alloc", symbols)


@pytest.mark.parametrize(("dtype", "wrong"), [("float64", "2.00001"), ("float32", "2.1")])
def test_the_self_test_notices_a_wrong_constant(tmp_path, dtype, wrong):
    beam().to_c("m.c", self_test=True, dtype=dtype)
    source = re.sub(r"y = 2\.0", f"y = {wrong}", (tmp_path / "m.c").read_text())
    (tmp_path / "m.c").write_text(source + "int main(void) { return m_self_test(); }")
    run(program("cc"), "m.c", "-lm")
    assert subprocess.run("./a.out").returncode == 9


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_fast_math_does_not_compile(flag):
    beam().to_c("m.c")
    done = subprocess.run([program("cc"), flag, "-c", "m.c"], capture_output=True, text=True)
    assert done.returncode != 0
    assert "Fast math" in done.stderr


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "flags",
    [
        "-fno-honor-nans",
        "-fno-honor-infinities",
        "-fno-honor-nans -fno-signed-zeros -fassociative-math -freciprocal-math",
    ],
)
def test_the_parts_of_clangs_fast_math_change_nothing(monkeypatch, flags, dtype):
    for model, on_gap in [(beam(), "fill"), (models.gated(30), "nan")]:
        monkeypatch.setenv("CC", f"{program('clang')} {flags}")
        try:
            assert model.to_c("m.c", dtype=dtype, on_gap=on_gap, self_test=True).agreement
        except GSGPError as error:
            assert "Fast math" in str(error)
            assert "associative" in flags


def test_float64_does_not_compile_where_double_has_32_bits():
    command = [program("avr-gcc"), "-mmcu=atmega328p", "-std=c99", "-Os", "-c", "m.c"]
    beam().to_c("m.c")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "--dtype float32" in done.stderr
    beam().to_c("m.c", dtype="float32", self_test=True)
    run(*command, "-Wall", "-Werror")


def test_tables_compile_with_the_nan_of_the_windows_sdk(tmp_path):
    """From SDK 26100 on, NAN is a function call unless the old one is asked for."""
    (tmp_path / "math.h").write_text("""
        #include_next <math.h>
        #ifndef _UCRT_NOISY_NAN
        float int_to_float(int);
        #undef NAN
        #define NAN int_to_float(0x7FC00000)
        #endif""")
    beam().to_c("m.c", self_test=True)
    command = [program("cc"), "-I.", "-c", "m.c"]
    assert "not constant" in subprocess.run(command, capture_output=True, text=True).stderr
    run(*command, "-D_WIN32")


def test_a_users_own_header_is_never_replaced(tmp_path):
    (tmp_path / "m.h").write_text("int mine;")
    with pytest.raises(GSGPError, match=r"m\.h"):
        beam().to_c("m.c")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["int mine;"]


@pytest.mark.parametrize("inputs", [5, 10, 25])
def test_a_100_node_model_fits_a_cortex_m4(tmp_path, inputs):
    model = models.law(inputs)
    assert model.n_nodes >= 100
    model.to_c("m.c", dtype="float32", on_gap="fill")
    flags = (*CORTEX_M4, *STRICT, "-Wdouble-promotion", "-Os", "-fstack-usage")
    run(program("arm-none-eabi-gcc"), *flags, "-c", "m.c")
    text, data, bss = map(int, run(program("arm-none-eabi-size"), "m.o").split()[6:9])
    assert text < 2048
    assert data == bss == 0
    frames = [line.split("\t") for line in (tmp_path / "m.su").read_text().splitlines()]
    assert sum(int(size) for _, size, _ in frames) < 256
    assert "__aeabi_d" not in run(program("arm-none-eabi-nm"), "m.o")
