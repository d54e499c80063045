"""A plan as loops over constant tables, in any language.

A value with about one reader is computed inside that reader's loop. Only the rest are stored.
"""

from collections import Counter

import numpy as np

from gsgp_export.exports.code.syntax import (
    LOOKUP_TABLE,
    PRODUCT,
    SUM,
    Expression,
    LoopSyntax,
    describe,
)
from gsgp_export.expr.plan import Operand, TensorPlan, TensorStep, as_slice, is_constant, is_uniform
from gsgp_export.support.arrays import Floats, Ints

# With more readers on average, storing a value costs less than computing it for each.
_MOST_READERS = 1.5
# Bounds the length of one loop's body.
_DEEPEST_FUSION = 6


class Loops:
    """Writes one plan. It has the attributes of a `FunctionBody`."""

    def __init__(self, plan: TensorPlan, syntax: LoopSyntax, name: str) -> None:
        self.plan, self.syntax, self.name = plan, syntax, name
        self.tables: list[str] = []
        self._counts: Counter[str] = Counter()
        self.effects = {
            step: self.table(self.table_name("effects"), step.table, LOOKUP_TABLE)
            for step in plan.steps
            if step.table is not None
        }
        self._readers = np.zeros(len(plan.owners))
        for step in plan.steps:
            for slots in {o.tobytes(): o for o in step.operands if not is_constant(o)}.values():
                np.add.at(self._readers, slots, 1)
        self._stored = np.zeros(len(plan.owners), dtype=bool)
        for output in plan.outputs:
            if not is_constant(output):
                self._stored[output] = True
        # Backwards, because a loop settles which earlier values it needs to find stored.
        work = [(step, self._trees(step)) for step in reversed(plan.steps)]
        self.places = np.cumsum(self._stored) - 1
        self.n_stored = int(self._stored.sum())
        self.lines = [line for step, trees in reversed(work) for line in self._step(step, trees)]
        self.results = [
            syntax.expressions.literal(y[0])
            if is_constant(y)
            else syntax.cell(str(self.places[y[0]]))
            for y in plan.outputs
        ]

    def table_name(self, kind: str) -> str:
        """A name that no other table has."""
        self._counts[kind] += 1
        return f"{self.name}_{kind}_{self._counts[kind]}"

    def table(self, name: str, values: np.ndarray, about: str) -> str:
        """Define a table under a comment, and return its name."""
        self.tables.append(f"{self.syntax.comment(about)}\n{self.syntax.table(name, values)}")
        return name

    def step_of(self, slots: Ints) -> TensorStep:
        """The step that fills the first of these slots."""
        return self.plan.steps[self.plan.owners[slots[0]]]

    def _trees(self, step: TensorStep) -> list[tuple[Ints, list[Ints]]]:
        """For each of the step's loops, the slots that it yields and all that it computes."""
        wanted = step.start + np.flatnonzero(self._stored[step.slots])
        if not len(wanted):
            return []
        if step.op == "dot":
            return [(slots, self._fused([slots], [])) for slots in step.operands]
        return [(wanted, self._fused(self._reads(wanted), [wanted]))]

    def _fused(self, reads: list[Ints], computed: list[Ints]) -> list[Ints]:
        """Add to `computed` the reads that the same loop can compute, and store the others."""
        found = {slots.tobytes(): slots for slots in computed}
        for depth in range(_DEEPEST_FUSION + 1):
            deeper = []
            for slots in reads:
                if slots.tobytes() in found:
                    continue
                if depth < _DEEPEST_FUSION and self._is_fusible(slots):
                    found[slots.tobytes()] = slots
                    deeper += self._reads(slots)
                else:
                    self._stored[slots] = True
            reads = deeper
        return sorted(found.values(), key=lambda slots: self.plan.owners[slots[0]])

    def _reads(self, slots: Ints) -> list[Ints]:
        """The operands that may be fused. An affine sum looks its terms up, so they are stored."""
        step = self.step_of(slots)
        reads = [o[slots - step.start] for o in step.operands if not is_constant(o)]
        if step.op != "affine":
            return reads
        self._stored[np.concatenate(reads)] = True
        return []

    def _is_fusible(self, slots: Ints) -> bool:
        step = self.step_of(slots)
        if step.op == "dot" or slots.min() < step.start or slots.max() >= step.slots.stop:
            return False
        is_free = step.op == "input" and self.syntax.has_cheap_inputs
        return is_free or self._readers[slots].mean() <= _MOST_READERS

    def _step(self, step: TensorStep, trees: list[tuple[Ints, list[Ints]]]) -> list[str]:
        if not trees:
            return []
        syntax = self.syntax
        if step.op != "dot":
            [(slots, computed)] = trees
            body = _LoopBody(self, computed)
            return body.loop(len(slots), f"{body.stored(slots)} = {body.read(slots).code};")
        total, lines = syntax.accumulator("total", syntax.expressions.literal(step.weights[0][0]))
        for weights, (slots, computed) in zip(step.weights[1:], trees, strict=True):
            body = _LoopBody(self, computed)
            term = body.accumulated(weights, body.read(slots), total)
            lines += body.loop(len(slots), f"{total} = {term};")
        lines += syntax.each_lane([f"{syntax.cell(str(self.places[step.start]))} = {total};"])
        return syntax.block("", lines)


class _LoopBody:
    """The statements of one loop over j, and its tables, which have a row for each pass."""

    def __init__(self, loops: Loops, computed: list[Ints]) -> None:
        self.loops, self.syntax, self.expressions = loops, loops.syntax, loops.syntax.expressions
        self._columns: dict[str, dict[bytes, Operand]] = {"c": {}, "at": {}}
        self._tables: dict[str, str] = {}
        self._names: dict[bytes, str] = {}
        self._before: list[str] = []
        self._lines: list[str] = []
        self._computes = describe([loops.step_of(slots).op for slots in computed])
        sums: dict[bytes, tuple[str, str]] = {}
        for count, slots in enumerate(computed, 1):
            step, name = loops.step_of(slots), f"t{count}"
            if step.op == "affine":
                name = self._affine(step, slots - step.start, name)
                sums[slots.tobytes()] = f"t{count}", name
            elif step.op == "rise" and (risen := self._risen(step, slots, sums)):
                name = risen
            else:
                self._lines.append(
                    self.expressions.assignment.format(name, self._value(step, slots))
                )
            self._names[slots.tobytes()] = name

    def loop(self, passes: int, last: str) -> list[str]:
        loops, syntax, rows = self.loops, self.syntax, []
        for local, holds in (
            ("c", "weights and other constants"),
            ("at", "positions of the values read and stored"),
        ):
            if self._columns[local]:
                values = np.column_stack(list(self._columns[local].values()))
                table = loops.table(
                    self._tables[local],
                    values,
                    f"Row j: the {holds} for the j-th {self._computes}.",
                )
                rows.append(syntax.table_row(local, table, values))
        lines = [*rows, *self._before, *self.syntax.each_lane([*self._lines, last])]
        if passes == 1 and not self._before:
            return syntax.single_pass(lines)
        return syntax.loop(f"{syntax.counter} j", 0, passes, lines)

    def read(self, operand: Operand) -> Expression:
        if is_constant(operand):
            uniform = is_uniform(operand)
            return (
                self.expressions.number(operand[0])
                if uniform
                else Expression(self._entry("c", operand))
            )
        return Expression(self._names.get(operand.tobytes()) or self.stored(operand))

    def stored(self, slots: Ints) -> str:
        return self.syntax.cell(self._index(self.loops.places[slots]))

    def accumulated(self, weights: Floats, value: Expression, total: str) -> str:
        if (weights == 1).all():
            return f"{total} + {value.within(PRODUCT)}"
        return self.syntax.multiply_add(self.read(weights).code, value.code, total)

    def _index(self, places: Ints) -> str:
        if is_uniform(places):
            return str(places[0])
        if as_slice(places):
            return f"{places[0]} + j" if places[0] else "j"
        return self._entry("at", places)

    def _entry(self, table: str, column: Operand) -> str:
        columns = self._columns[table]
        if not columns:
            self._tables[table] = self.loops.table_name("constants" if table == "c" else "places")
        columns[column.tobytes()] = column
        return self.syntax.row_entry(
            table, self._tables[table], list(columns).index(column.tobytes())
        )

    def _affine(self, step: TensorStep, members: Ints, name: str) -> str:
        """Sums of any lengths, whose terms lie end to end in a table."""
        loops = self.loops
        weights, slots = (np.array(a)[:, members].T for a in (step.weights[1:], step.operands))
        kept = (weights != 0) | (slots != slots[:, :1])
        kept[:, 0] = True
        starts = loops.table(
            loops.table_name("starts"),
            np.append(0, kept.sum(axis=1).cumsum()),
            "Where the terms of each weighted sum begin in the next two tables.",
        )
        weight = (
            loops.table(loops.table_name("weights"), weights[kept], "The weight of each term.")
            + "[k]"
        )
        about = "The position in v of the value that each term weighs."
        term = self.syntax.cell(
            loops.table(loops.table_name("places"), loops.places[slots[kept]], about) + "[k]"
        )
        total, lines = self.syntax.accumulator(name, self.read(step.weights[0][members]).code)
        adding = self.syntax.each_lane(
            [f"{total} = {self.syntax.multiply_add(weight, term, total)};"]
        )
        counter = f"{self.syntax.long_counter} k"
        self._before += lines + self.syntax.nonempty_loop(
            counter, f"{starts}[j]", f"{starts}[j + 1]", adding
        )
        return total

    def _risen(self, step: TensorStep, slots: Ints, sums: dict[bytes, tuple[str, str]]) -> str:
        """The code that reads a rise made in place from one of `sums`, if the language does that.

        `sums` has each affine sum's name and the code that reads it. Only its rise reads it.
        """
        name, total = sums.get(step.operands[0][slots - step.start].tobytes(), ("", ""))
        lines = self.syntax.rise_in_place(name) if name else []
        self._before += lines
        return total if lines else ""

    def _value(self, step: TensorStep, slots: Ints) -> str:
        if step.op == "input":
            return self.syntax.input(self._index(slots), step.width)
        members = slots - step.start
        args = [self.read(operand[members]) for operand in step.operands]
        if step.op == "lookup":
            args.insert(0, Expression(self.loops.effects[step]))
        if not step.weights:
            return self.expressions.apply(step.op, args).code
        offsets, *weights = (column[members] for column in step.weights)
        terms = [
            arg.code if (column == 1).all() else f"{self.read(column).code} * {arg.code}"
            for column, arg in zip(weights, args, strict=True)
        ]
        return " + ".join([*terms, self.read(offsets).within(SUM)] if offsets.any() else terms)
