"""The functions that a Python export calls on its tables, as text.

Each computes what its namesake in `expr.kernels` does, and every export's check compares the two.
"""

from gsgp_export.exports.python.syntax import functions_by_name

KERNELS = functions_by_name('''
def _rise(u, out):
    """Twice the gate: 1 + u / sqrt(1 + u * u)."""
    np.multiply(u, u, out=out)
    out += 1.0
    np.sqrt(out, out=out)
    np.divide(u, out, out=out)
    out += 1.0


def _if_less(a, b, x, y, out):
    out[...] = y
    np.copyto(out, x, where=a < b)


def _if_equal(a, b, x, y, out):
    out[...] = x
    np.copyto(out, y, where=a != b)


def _lookup(table, x, start, levels, out):
    """From `start`, the table has a default and then a value for each level. `x` is an index."""
    is_level = (x >= 0) & (x < levels) & (x == np.floor(x))
    out[...] = table[np.where(is_level, x + (start + 1), start).astype(np.intp)]


def _weighted_sums(offsets, *terms, out):
    """One sum for each row of `out`. The terms alternate weights and values."""
    np.multiply(terms[0], terms[1], out=out)
    for k in range(2, len(terms), 2):
        out += terms[k] * terms[k + 1]
    out += offsets


def _long_sum(offset, *terms, out):
    """One sum over all the rows of the terms, which alternate weights and values."""
    out[...] = offset
    for k in range(0, len(terms), 2):
        out += np.dot(terms[k], terms[k + 1])
''')
