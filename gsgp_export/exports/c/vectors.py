"""A batch's gates in x86 vector instructions, beside the plain C99 that every other build uses.

Compilers do not vectorise sqrt while it may set errno, and none uses the processor's estimate of
the reciprocal root, which with a short series is faster than a root and a division.
"""

from typing import NamedTuple

from gsgp_export.exports.code.syntax import indented

PREAMBLE = """\
/* On x86-64 a batch uses AVX2 or AVX-512. Define GSGP_VECTOR_BITS as 256 to leave out AVX-512, or
   as 0 for plain C99 throughout. */
#ifndef GSGP_VECTOR_BITS
#define GSGP_VECTOR_BITS 512
#endif
#if GSGP_VECTOR_BITS >= 256 && defined(__x86_64__) && defined(__SSE2__) && defined(__GNUC__) \\
    && (__GNUC__ >= 8 || defined(__clang__)) && defined(__OPTIMIZE__) \\
    && !defined(__OPTIMIZE_SIZE__) && (defined(__linux__) || defined(__AVX2__))
#define HAS_VECTORS
#if defined(__clang__)
#define AVX512 __attribute__((target("avx512f,fma")))
#else
/* At -O2, GCC would leave the loops over the lanes rolled, and their sums in memory. */
#pragma GCC optimize("O3")
#define AVX512 __attribute__((target("avx512f,fma,prefer-vector-width=512")))
#endif
#define AVX2 __attribute__((target("avx2,fma")))
#include <immintrin.h>

/* On Linux the processor is asked. Elsewhere the compiler's flags decide. */
#if defined(__linux__)
#define SUPPORTS(feature) __builtin_cpu_supports(feature)
#else
#define SUPPORTS(feature) 0
#endif
#if defined(__AVX512F__)
#define USES_AVX512 (GSGP_VECTOR_BITS >= 512)
#else
#define USES_AVX512 (GSGP_VECTOR_BITS >= 512 && SUPPORTS("avx512f"))
#endif
#if defined(__AVX2__) && defined(__FMA__)
#define USES_AVX2 1
#else
#define USES_AVX2 (SUPPORTS("avx2") && SUPPORTS("fma"))
#endif
#define USES_VECTORS (USES_AVX512 || USES_AVX2)
#define ALIGNED __attribute__((aligned(64)))
#else
#define USES_VECTORS 0
#define ALIGNED
#endif"""

# The series of 1 / sqrt(1 - e), as far as the precision needs after an estimate of 12 bits.
_SERIES = {"double": ("0.5", "0.375", "0.3125"), "float": ("0.5f", "0.375f")}


class _Extension(NamedTuple):
    name: str
    bits: int
    # For each real type, the statements that set `guess` near 1 / sqrt(square).
    guesses: dict[str, list[str]]


_EXTENSIONS = (
    _Extension(
        "AVX512",
        512,
        # Without a mask, GCC 12's header draws a warning of an uninitialised value in C++.
        {
            "double": ["const __m512d guess = _mm512_maskz_rsqrt14_pd(0xFF, square);"],
            "float": ["const __m512 guess = _mm512_maskz_rsqrt14_ps(0xFFFF, square);"],
        },
    ),
    _Extension(
        "AVX2",
        256,
        {
            "double": [
                "const __m128i bits = _mm_castps_si128(_mm_rsqrt_ps(_mm256_cvtpd_ps(square)));",
                "/* A square too large for a float gives 0. With every bit set, that is NaN. */",
                "const __m128i marked = bits | _mm_cmpeq_epi32(bits, _mm_setzero_si128());",
                "const __m256d guess = _mm256_cvtps_pd(_mm_castsi128_ps(marked));",
            ],
            "float": ["const __m256 guess = _mm256_rsqrt_ps(square);"],
        },
    ),
)
_REAL_BITS = {"double": 64, "float": 32}


def block_functions(real: str, lanes: int) -> str:
    """Defines `predict_block`, which runs `predict_lanes` in the widest vectors that there are."""
    fitting = [each for each in _EXTENSIONS if lanes * _REAL_BITS[real] >= each.bits]
    parameters = f"const {real} *x, int rows, {real} *y, {real} *"
    lines, choice = ["#ifdef HAS_VECTORS"], []
    for extension in fitting:
        name, suffix = extension.name, extension.name.lower()
        lines += [*_rises(extension, real), ""]
        lines += [f"static {name} void predict_{suffix}({parameters}__restrict v)", "{"]
        lines += [f"    predict_lanes(x, rows, y, v, LANES, rises_{suffix});", "}", ""]
        choice += [f"    if (USES_{name})", f"        predict_{suffix}(x, rows, y, v);", "    else"]
    return "\n".join(
        [
            *lines[: -1 if fitting else None],
            "#endif",
            "",
            "/* The predictions for up to LANES rows. */",
            f"static INLINED void predict_block({parameters}v)",
            "{",
            "#ifdef HAS_VECTORS",
            *"\n".join(choice).replace("else\n    if", "else if").splitlines(),
            "#endif",
            "        predict_lanes(x, rows, y, v, LANES, plain_rises);",
            "}",
        ]
    )


def _rises(extension: _Extension, real: str) -> list[str]:
    name, bits, kind = extension.name, extension.bits, "d" if real == "double" else ""

    def call(op: str, *arguments: str) -> str:
        return f"_mm{bits}_{op}_p{kind or 's'}({', '.join(arguments)})"

    vector, (*terms, last) = f"__m{bits}{kind}", [call("set1", term) for term in _SERIES[real]]
    body = [
        f"const {vector} one = {call('set1', '1')}, u = {call('loadu', 'values + r')};",
        f"const {vector} square = {call('fmadd', 'u', 'u', 'one')};",
        *extension.guesses[real],
        f"const {vector} error = {call('fnmadd', 'square * guess', 'guess', 'one')};",
        f"{vector} series = {last};",
        *(f"series = {call('fmadd', 'series', 'error', t)};" for t in [*reversed(terms), "one"]),
        f"{call('storeu', 'values + r', call('fmadd', 'u * guess', 'series', 'one'))};",
    ]
    return [
        "/* plain_rises() from an estimate of the reciprocal root, corrected by the series of",
        "   1 / sqrt(1 - error). An overflow gives NaN, and the batch computes that row alone. */",
        f"static inline {name} void rises_{name.lower()}({real} *values, int lanes)",
        "{",
        f"    for (int r = 0; r < lanes; r += {bits // _REAL_BITS[real]}) {{",
        *indented(indented(body)),
        "    }",
        "}",
    ]
