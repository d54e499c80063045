"""A plan as ONNX nodes. Each step is a tensor of shape [members, rows]."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from gsgp_export.expr.plan import Operand, TensorPlan, TensorStep, as_slice, is_constant, is_uniform
from gsgp_export.support.arrays import Floats, Ints

# Gather from a step before joining it to others, where that leaves out this many of its members.
_WORTH_LEAVING_OUT = 64
# Fewer gates than this cost less to copy out of a larger tensor than to give nodes of their own.
_FEWEST_GATES_APART = 32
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
        self._subgraphs = 0

    @contextmanager
    def subgraph(self) -> Iterator[list[NodeProto]]:
        """Collect nodes in a list of their own. They share only constants with other nodes."""
        outer, self.nodes = self.nodes, []
        self._subgraphs += 1
        yield self.nodes
        self._subgraphs += 1
        self.nodes = outer

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        key = (op, inputs, repr(attributes), self._subgraphs)
        if key not in self._names:
            name = self._names[key] = f"{self.prefix}{len(self._names)}"
            self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
            if op in _PICKING and self.never_nan.issuperset(inputs):
                self.never_nan.add(name)
        return self._names[key]

    def split(self, tensor: str, heights: Ints) -> list[str]:
        key = ("Split", tensor, heights.tobytes(), self._subgraphs)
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


def add_plan(n: Nodes, plan: TensorPlan, inputs: str, has_many_rows: bool) -> str:
    """Compute a plan from a tensor [inputs, rows]. The result is [outputs, rows].

    On few rows the time goes into calling nodes, so tensors are joined. On many it goes into
    passes over the values, so each is computed where it is read and is not copied.
    """
    plan = _with_gates_apart(plan) if has_many_rows else plan
    steps = _Steps(n, plan, inputs, has_many_rows)
    for step in plan.steps[1:]:
        steps.tensors.append(steps.compute(step))
    rows = [
        n.add("Expand", n.constant([output]), n.add("Shape", inputs, start=1))
        if is_constant(output)
        else steps.read(output)
        for output in plan.outputs
    ]
    return rows[0] if len(rows) == 1 else n.add("Concat", *rows, axis=0)


def _run(plan: TensorPlan, operand: Operand) -> slice | None:
    """The slots as a slice, if they are part of a single step's tensor, in order."""
    run, owners = None if is_constant(operand) else as_slice(operand), plan.owners
    if run is None or owners[run.start] != owners[run.stop - 1]:
        return None
    return run if len(operand) < plan.steps[owners[run.start]].width else None


def _cuts(plan: TensorPlan) -> defaultdict[int, set[int]]:
    """For each step, where the slices that are read from it begin and end."""
    cuts: defaultdict[int, set[int]] = defaultdict(set)
    for operand in (operand for step in plan.steps for operand in step.operands):
        if run := _run(plan, operand):
            cuts[plan.owners[run.start]] |= {run.start, run.stop}
    return cuts


def _with_gates_apart(plan: TensorPlan) -> TensorPlan:
    """The same slots, with steps of their own for each long slice of gates that is read."""
    parts = [[step] for step in plan.steps]
    for owner, cuts in _cuts(plan).items():
        gates = plan.steps[owner]
        if gates.op != "rise":
            continue
        sums = plan.steps[source := plan.owners[gates.operands[0][0]]]
        if as_slice(gates.operands[0]) != sums.slots or not sums.dense():
            continue
        ends = [0]
        for end in sorted(cut - gates.start for cut in cuts):
            if min(end - ends[-1], gates.width - end) >= _FEWEST_GATES_APART:
                ends.append(end)
        for position, step in ((owner, gates), (source, sums)):
            parts[position] = [step.part(*pair) for pair in pairwise([*ends, gates.width])]
    return TensorPlan(tuple(step for part in parts for step in part), plan.outputs)


class _Steps:
    def __init__(self, n: Nodes, plan: TensorPlan, inputs: str, has_many_rows: bool) -> None:
        self.n, self.plan, self.tensors, self._has_many_rows = n, plan, [inputs], has_many_rows
        # One Split serves all the slices that are read from a step.
        self._cuts = _cuts(plan)

    def compute(self, step: TensorStep) -> str:
        n = self.n
        if dense := step.dense():
            return self._dense(*dense)
        if step.op == "dot":
            return self._dot(step)
        if step.table is not None:
            return self._lookup(step, step.table)
        operands = [self.read(operand) for operand in step.operands]
        return self._sum(step, operands) if step.weights else LINES[step.op](n, *operands)

    def _dense(self, sources: Ints, matrix: Floats) -> str:
        n, values = self.n, self.read(sources)
        if not self._has_many_rows:
            return n.add("Gemm", n.constant(matrix[:, :-1]), values, n.constant(matrix[:, -1:]))
        # A row of ones spares the pass that fills the result with the offsets.
        with_ones = n.add("Pad", values, n.integers([0, 0, 1, 0]), n.constant(1))
        return n.add("Gemm", n.constant(matrix), with_ones)

    def _dot(self, step: TensorStep) -> str:
        n, [offset] = self.n, step.weights[0]
        terms = list(zip(step.weights[1:], step.operands, strict=True))
        is_start = offset == 0 and terms[-1][0].tolist() == [1]
        total = self.read(terms.pop()[1]) if is_start else n.scalar(offset)
        # A node costs more than copying a few values, so those operands go together.
        widest = _WORTH_LEAVING_OUT if self._has_many_rows else np.inf
        narrow = [term for term in terms if len(term[0]) < widest]
        terms = [term for term in terms if len(term[0]) >= widest]
        if narrow:
            weights, slots = map(np.concatenate, zip(*narrow, strict=True))
            terms.append((weights, slots))
        for weights, operand in terms:
            # Gemm, because the optimiser folds a neighbouring scalar into MatMul as a float32.
            total = n.add("Gemm", n.constant([weights]), self.read(operand), total)
        return total

    def _lookup(self, step: TensorStep, table: Floats) -> str:
        """Anything but a level's index becomes -1, which leads to the default."""
        n, (indices, starts, levels) = self.n, step.operands
        x, unseen = self.read(indices), n.scalar(-1)
        x = n.where("Equal", n.add("Round", x), x, x, unseen)
        x = n.where("Less", x, n.column(levels), x, unseen)
        x = n.where("Less", x, unseen, unseen, x)
        places = n.add(
            "Add", n.add("Cast", x, to=TensorProto.INT64), n.integers(starts[:, None] + 1)
        )
        return n.add("Gather", n.constant(table), places, axis=0)

    def _sum(self, step: TensorStep, operands: list[str]) -> str:
        n, total = self.n, ""
        for weights, operand in zip(step.weights[1:], operands, strict=True):
            term = operand if (weights == 1).all() else n.scaled("Mul", operand, n.column(weights))
            total = n.plus(total, term) if total else term
        return n.plus(total, n.column(step.weights[0])) if step.weights[0].any() else total

    def read(self, operand: Operand) -> str:
        if is_constant(operand):
            return self.n.column(operand)
        return self._piece(operand) or self._gathered(operand)

    def _piece(self, operand: Ints) -> str | None:
        run = _run(self.plan, operand)
        if run is None:
            return None
        owner = self.plan.owners[run.start]
        whole = self.plan.steps[owner].slots
        cuts = sorted(self._cuts[owner] | {whole.start, whole.stop})
        if (run.start, run.stop) not in pairwise(cuts):
            return None
        return self.n.split(self.tensors[owner], np.diff(cuts))[cuts.index(run.start)]

    def _gathered(self, operand: Ints) -> str:
        owners = self.plan.owners[operand]
        parts, held = [], []
        for owner in np.unique(owners):
            step, wanted = self.plan.steps[owner], np.unique(operand[owners == owner])
            piece = self._piece(wanted) if step.width >= _WORTH_LEAVING_OUT else None
            is_nearly_all = step.width - len(wanted) < _WORTH_LEAVING_OUT
            if not piece and (is_nearly_all or owners.min() == owners.max()):
                wanted = np.arange(step.start, step.start + step.width)
            parts.append(piece or self._rows(self.tensors[owner], step.width, wanted - step.start))
            held.append(wanted)
        joined = parts[0] if len(parts) == 1 else self.n.add("Concat", *parts, axis=0)
        slots = np.concatenate(held)
        return self._rows(joined, len(slots), np.searchsorted(slots, operand))

    def _rows(self, tensor: str, height: int, rows: Ints) -> str:
        n, run = self.n, as_slice(rows)
        if run is None:
            return n.add("Gather", tensor, n.integers(rows), axis=0)
        if len(rows) == height:
            return tensor
        return n.add("Slice", tensor, n.integers([run.start]), n.integers([run.stop]))
