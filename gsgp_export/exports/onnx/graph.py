"""A plan as ONNX nodes. Each step is a tensor of shape [members, rows]."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from onnx import TensorProto

from gsgp_export.exports.onnx.nodes import LINES, Nodes
from gsgp_export.expr.plan import Operand, TensorPlan, TensorStep, as_slice, is_constant
from gsgp_export.support.arrays import Floats, Ints

# Gather from a step before joining it to others, where that leaves out this many of its members.
_WORTH_LEAVING_OUT = 64
# Fewer gates than this cost less to copy out of a larger tensor than to give nodes of their own.
_FEWEST_GATES_APART = 32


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
