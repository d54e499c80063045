"""Collecting ONNX nodes, and each primitive as such nodes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from gsgp_export.expr.plan import is_uniform
from gsgp_export.support.arrays import Floats, Ints

_PICKING = ("Gather", "Slice", "Concat", "Min", "Max")


class Nodes:
    """Collects nodes and constants, handing back the existing tensor for a repeat."""

    def __init__(self, dtype: str, prefix: str) -> None:
        self.dtype, self.prefix = np.dtype(dtype), prefix
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self._names: dict[tuple[Any, ...], str] = {}
        self._scalars: dict[str, float] = {}
        self.never_nan: set[str] = set()
        # Changes on entering or leaving a subgraph, so that no node is reused across its edge.
        self._scope = 0

    @contextmanager
    def subgraph(self) -> Iterator[list[NodeProto]]:
        """Collect nodes in a list of their own. They share only constants with other nodes."""
        outer, self.nodes = self.nodes, []
        self._scope += 1
        yield self.nodes
        self._scope += 1
        self.nodes = outer

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        key = (op, inputs, repr(attributes), self._scope)
        if key not in self._names:
            name = self._names[key] = f"{self.prefix}{len(self._names)}"
            self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
            if op in _PICKING and self.never_nan.issuperset(inputs):
                self.never_nan.add(name)
        return self._names[key]

    def split(self, tensor: str, heights: Ints) -> list[str]:
        key = ("Split", tensor, heights.tobytes(), self._scope)
        is_new = key not in self._names
        name = self._names.setdefault(key, f"{self.prefix}{len(self._names)}")
        pieces = [f"{name}_{position}" for position in range(len(heights))]
        if is_new:
            inputs = [tensor, self.integers(heights)]
            # Here and in Gather the axis is the default, which OpenCV does not supply.
            self.nodes.append(helper.make_node("Split", inputs, pieces, axis=0))
        return pieces

    def constant(self, values: Any, dtype: Any = None) -> str:
        with np.errstate(over="ignore"):
            array = np.asarray(values, dtype=dtype or self.dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._names:
            name = self._names[key] = f"{self.prefix}{len(self._names)}"
            self.initializers.append(numpy_helper.from_array(array, name))
            if array.size == 1:
                self._scalars[name] = array.item()
            if not np.isnan(array).any():
                self.never_nan.add(name)
        return self._names[key]

    def scalar(self, value: float) -> str:
        """With no dimensions, onnxruntime would go through a single row one value at a time."""
        return self.constant([[value]])

    def integers(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def column(self, values: Floats) -> str:
        return self.scalar(values[0]) if is_uniform(values) else self.constant(values[:, None])

    # onnxruntime's optimiser reads scalars as float32, and drops or fuses an operation whose scalar
    # then is 0 or 1. The next two methods avoid such scalars, and give the same bits.

    def plus(self, x: str, y: str) -> str:
        tiny = any(abs(self._scalars.get(name, 1)) < 1e-37 for name in (x, y))
        return self.add("Sum" if tiny else "Add", x, y)

    def scaled(self, op: str, x: str, y: str) -> str:
        if op == "Div" and self._scalars.get(x) == 1:
            return self.add("Reciprocal", y)
        for position, name in enumerate((x, y)):
            if abs(self._scalars.get(name, 0) - 1) < 1e-6:
                factor = 2 if op == "Div" and position == 1 else 0.5
                inputs = [x, y]
                inputs[position] = self.scalar(self._scalars[name] * factor)
                return self.add("Mul", self.scaled(op, *inputs), self.scalar(2))
        return self.add(op, x, y)

    def where(self, comparison: str, left: str, right: str, then: str, otherwise: str) -> str:
        name = self.add("Where", self.add(comparison, left, right), then, otherwise)
        if comparison == "Equal" and left == right == then and otherwise in self.never_nan:
            self.never_nan.add(name)
        return name


def _rise(n: Nodes, u: str) -> str:
    root = n.add("Sqrt", n.add("Add", n.add("Mul", u, u), n.scalar(1)))
    return n.add("Add", n.add("Div", u, root), n.scalar(1))


def _cos(n: Nodes, x: str) -> str:
    """Older runtimes have no float64 Cos. The ratio keeps its digits near the zeros.

    Near multiples of pi the runtime's Sin has too few digits for it, so the half angle serves.
    """
    sine = n.add("Sin", x)
    ratio = n.add("Div", n.add("Sin", n.add("Add", x, x)), n.add("Add", sine, sine))
    half = n.add("Sin", n.add("Mul", x, n.scalar(0.5)))
    by_half = n.add("Sub", n.scalar(1), n.add("Mul", n.add("Add", half, half), half))
    return n.where("Less", n.add("Abs", sine), n.scalar(0.5), by_half, ratio)


def _floor(n: Nodes, x: str) -> str:
    """Older runtimes have no float64 Floor."""
    nearest = n.add("Round", x)
    return n.where("Less", x, nearest, n.add("Sub", nearest, n.scalar(1)), nearest)


def _extreme(op: str, comparison: str) -> Callable[[Nodes, str, str], str]:
    """Min and Max swallow NaN on older runtimes."""

    def choose(n: Nodes, x: str, y: str) -> str:
        if {x, y} <= n.never_nan:
            return n.add(op, x, y)
        x_unless_nan = x if y in n.never_nan else n.where("Equal", y, y, x, y)
        return n.where(comparison, y, x, y, x_unless_nan)

    return choose


def _plain(op: str) -> Callable[..., str]:
    return lambda n, *inputs: n.add(op, *inputs)


LINES: dict[str, Callable[..., str]] = {
    **{op: _plain(op.title()) for op in ("pow", "sqrt", "exp", "log", "sin", "tanh", "abs")},
    "mul": lambda n, x, y: n.scaled("Mul", x, y),
    "div": lambda n, x, y: n.scaled("Div", x, y),
    "cos": _cos,
    "floor": _floor,
    "min": _extreme("Min", "Less"),
    "max": _extreme("Max", "Greater"),
    "rise": _rise,
    "if_less": lambda n, *inputs: n.where("Less", *inputs),
    "if_equal": lambda n, *inputs: n.where("Equal", *inputs),
}
