"""A plan as numpy calls on one buffer, which holds a row of values for each slot."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gsgp_export.expr import kernels
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.expr.plan import Operand, TensorPlan, TensorStep, as_slice, is_constant, is_uniform
from gsgp_export.support.arrays import Floats, Ints

# Enough values to pay for a call, and few enough to stay in the processor's caches.
_CALL_VALUES = 20_000
_MOST_VALUES = 1 << 22
_FEWEST_ROWS, _MOST_ROWS = 64, 8192
_KERNELS = {"sum": "weighted_sums", "affine": "weighted_sums", "dot": "long_sum"}


def block_rows(values_per_row: int, calls: int) -> int:
    fitting = min(_CALL_VALUES * calls, _MOST_VALUES) // values_per_row
    return min(max(fitting, _FEWEST_ROWS), _MOST_ROWS)


class Read(NamedTuple):
    rows: slice | Ints


class NumpyCall(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Read | Floats, ...]
    out: slice


class Program:
    """Evaluates a plan. It keeps no state between runs, so threads may share it."""

    def __init__(self, plan: TensorPlan) -> None:
        self.n_inputs = plan.steps[0].width
        # After the slots come a row of ones, for the offsets of matrix products, and the results.
        self.ones = ones = len(plan.owners)
        self.width = len(plan.outputs)
        self.height = ones + 1 + self.width
        self.calls = [_call(step, ones) for step in plan.steps[1:]]
        for row, output in enumerate(plan.outputs, ones + 1):
            self.calls.append(NumpyCall(np.positive, (_argument(output),), slice(row, row + 1)))
        self.has_matrix_products = any(call.function is np.matmul for call in self.calls)
        self.block_rows = block_rows(self.height, len(self.calls))

    def __call__(self, X: Floats) -> Floats:
        """The values on each row of X: a vector for one output, else a column for each."""
        result = np.empty((self.width, len(X)))
        memory = np.empty(self.height * min(len(X), self.block_rows))
        with np.errstate(all="ignore"):
            for start in range(0, len(X), self.block_rows):
                block = X[start : start + self.block_rows]
                v = memory[: self.height * len(block)].reshape(self.height, len(block))
                v[: self.n_inputs] = block.T
                v[self.ones] = 1.0
                for function, arguments, out in self.calls:
                    function(*[v[a.rows] if type(a) is Read else a for a in arguments], out=v[out])
                result[:, start : start + len(block)] = v[self.ones + 1 :]
        return result[0] if self.width == 1 else result.T


def _call(step: TensorStep, ones: int) -> NumpyCall:
    if dense := step.dense():
        sources, matrix = dense
        return NumpyCall(np.matmul, (matrix, _argument(np.append(sources, ones))), step.slots)
    name = _KERNELS.get(step.op, step.op)
    function = getattr(kernels, name, None) or OPERATORS[name].compute
    arguments = [_argument(operand) for operand in step.operands]
    if step.weights:
        weights = step.weights[1:] if step.op == "dot" else map(_argument, step.weights[1:])
        terms = [part for term in zip(weights, arguments, strict=True) for part in term]
        arguments = [_argument(step.weights[0]), *terms]
    if step.table is not None:
        arguments.insert(0, step.table)
    return NumpyCall(function, tuple(arguments), step.slots)


def _argument(operand: Operand) -> Read | Floats:
    if not is_constant(operand):
        return Read(as_slice(operand) or operand)
    return np.array(operand[0]) if is_uniform(operand) else operand[:, None]
