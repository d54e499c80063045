"""A plan as C loops over constant tables, on several rows at once so that compilers vectorise.

A value with about one reader is computed inside that reader's loop. Only the rest are stored.
"""

import numpy as np

from gsgp_export.arrays import Floats, Ints
from gsgp_export.expr.plan import Operand, Plan, Step, as_slice, is_constant, is_uniform
from gsgp_export.targets.c_syntax import Syntax
from gsgp_export.targets.straight import PRODUCT, SUM, Text, indented

_MOST_READERS = 1.5
_DEEPEST_FUSION = 6


class Loops:
    """Code for one plan. With `lanes`, it reads that variable's number of rows from `x`."""

    def __init__(self, plan: Plan, syntax: Syntax, name: str, *, lanes: bool) -> None:
        self.plan, self.syntax, self.name, self.lanes = plan, syntax, name, lanes
        self.tables: list[str] = []
        self._readers = np.zeros(len(plan.owners))
        for step in plan.steps:
            for slots in {o.tobytes(): o for o in step.operands if not is_constant(o)}.values():
                np.add.at(self._readers, slots, 1)
        self._stored = np.zeros(len(plan.owners), dtype=bool)
        self._stored[plan.output] = True
        # Backwards, because a loop settles which earlier values it needs to find stored.
        work = [(step, self._trees(step)) for step in reversed(plan.steps)]
        self.places = np.cumsum(self._stored) - 1
        self.n_stored = int(self._stored.sum())
        self.lines = [line for step, trees in reversed(work) for line in self._step(step, trees)]
        self.result = self.cell(str(self.places[plan.output[0]]))

    def cell(self, place: str) -> str:
        return f"V({place})" if self.lanes else f"v[{place}]"

    def each_lane(self, lines: list[str]) -> list[str]:
        return _block("for (int r = 0; r < lanes; r++)", lines) if self.lanes else lines

    def step_of(self, slots: Ints) -> Step:
        return self.plan.steps[self.plan.owners[slots[0]]]

    def _trees(self, step: Step) -> list[tuple[Ints, list[Ints]]]:
        """For each of the step's loops, the slots that it yields and all that it computes."""
        wanted = step.start + np.flatnonzero(self._stored[step.slots])
        if not len(wanted):
            return []
        if step.op == "dot":
            return [(slots, self._fused([slots], [])) for slots in step.operands]
        return [(wanted, self._fused(self._reads(wanted), [wanted]))]

    def _fused(self, reads: list[Ints], computed: list[Ints]) -> list[Ints]:
        found = {slots.tobytes(): slots for slots in computed}
        for depth in range(_DEEPEST_FUSION + 1):
            deeper = []
            for slots in reads:
                if depth == _DEEPEST_FUSION or not self._is_fusible(slots):
                    self._stored[slots] |= slots.tobytes() not in found
                elif slots.tobytes() not in found:
                    found[slots.tobytes()] = slots
                    deeper += self._reads(slots)
            reads = deeper
        return sorted(found.values(), key=lambda slots: self.plan.owners[slots[0]])

    def _reads(self, slots: Ints) -> list[Ints]:
        step = self.step_of(slots)
        return [o[slots - step.start] for o in step.operands if not is_constant(o)]

    def _is_fusible(self, slots: Ints) -> bool:
        step = self.step_of(slots)
        if step.op == "dot" or slots.min() < step.start or slots.max() >= step.slots.stop:
            return False
        is_free = step.op == "input" and not self.lanes
        return is_free or self._readers[slots].mean() <= _MOST_READERS

    def _step(self, step: Step, trees: list[tuple[Ints, list[Ints]]]) -> list[str]:
        if not trees:
            return []
        if step.op != "dot":
            [(slots, computed)] = trees
            body = _Body(self, computed)
            return body.loop(len(slots), f"{body.stored(slots)} = {body.read(slots).code};")
        size, total = ("[LANES]", "total[r]") if self.lanes else ("", "total")
        offset = self.syntax.dialect.literal(step.weights[0][0])
        lines = [f"{self.syntax.real} total{size};", *self.each_lane([f"{total} = {offset};"])]
        for weights, (slots, computed) in zip(step.weights[1:], trees, strict=True):
            body = _Body(self, computed)
            term = body.accumulated(weights, body.read(slots), total)
            lines += body.loop(len(slots), f"{total} = {term};")
        lines += self.each_lane([f"{self.cell(str(self.places[step.start]))} = {total};"])
        return _block("", lines)


class _Body:
    """The statements of one loop, and its tables, which have a row for each pass."""

    def __init__(self, loops: Loops, computed: list[Ints]) -> None:
        self.loops, self.dialect = loops, loops.syntax.dialect
        self._columns: dict[str, dict[bytes, Operand]] = {"c": {}, "at": {}}
        self._names: dict[bytes, str] = {}
        self._lines: list[str] = []
        for count, slots in enumerate(computed, 1):
            self._lines.append(self.dialect.assignment.format(f"t{count}", self._value(slots)))
            self._names[slots.tobytes()] = f"t{count}"

    def loop(self, passes: int, last: str) -> list[str]:
        loops, rows = self.loops, []
        for local, columns in self._columns.items():
            if columns:
                name = f"{loops.name}_{'constants' if local == 'c' else 'places'}"
                name += f"_{len(loops.tables) + 1}"
                values = np.column_stack(list(columns.values()))
                table = loops.syntax.table(f"static const {{}} {name}", values)
                loops.tables.append("\n".join(table))
                rows.append(f"const {table[0].split()[2]} *{local} = {name}[j];")
        head = f"for (int j = 0; j < {passes}; j++)" if passes > 1 else ""
        return _block(head, [*rows, *loops.each_lane([*self._lines, last])])

    def read(self, operand: Operand) -> Text:
        if is_constant(operand):
            uniform = is_uniform(operand)
            return self.dialect.number(operand[0]) if uniform else Text(self._entry("c", operand))
        return Text(self._names.get(operand.tobytes()) or self.stored(operand))

    def stored(self, slots: Ints) -> str:
        return self.loops.cell(self._index(self.loops.places[slots]))

    def accumulated(self, weights: Floats, value: Text, total: str) -> str:
        if (weights == 1).all():
            return f"{total} + {value.within(PRODUCT)}"
        return f"muladd({self.read(weights).code}, {value.code}, {total})"

    def _index(self, places: Ints) -> str:
        if is_uniform(places):
            return str(places[0])
        return (
            f"{places[0]} + j".removeprefix("0 + ")
            if as_slice(places)
            else self._entry("at", places)
        )

    def _entry(self, table: str, column: Operand) -> str:
        columns = self._columns[table]
        columns[column.tobytes()] = column
        return f"{table}[{list(columns).index(column.tobytes())}]"

    def _value(self, slots: Ints) -> str:
        step = self.loops.step_of(slots)
        if step.op == "input":
            return f"x[{f'r * {step.width} + ' * self.loops.lanes}{self._index(slots)}]"
        members = slots - step.start
        args = [self.read(operand[members]) for operand in step.operands]
        if not step.weights:
            return self.dialect.apply(step.op, args).code
        offsets, *weights = (column[members] for column in step.weights)
        if step.op == "affine":
            total = self.read(offsets).code
            for column, arg in zip(weights, args, strict=True):
                total = self.accumulated(column, arg, total) if column.any() else total
            return total
        terms = [
            arg.code if (column == 1).all() else f"{self.read(column).code} * {arg.code}"
            for column, arg in zip(weights, args, strict=True)
        ]
        return " + ".join([*terms, self.read(offsets).within(SUM)] if offsets.any() else terms)


def _block(head: str, lines: list[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *indented(lines), "}"]
