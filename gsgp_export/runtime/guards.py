"""The one rule for gaps, categories, infinity and ranges.

It is stated as graphs, which tensors can compute, and as tests, which code spells as conditions.
"""

from collections import Counter
from collections.abc import Iterator
from enum import IntFlag
from math import inf, nan
from typing import Literal, NamedTuple

from gsgp_export.expr.graph import AnyGraph, Builder, Graph, Node, VectorGraph, reachable
from gsgp_export.expr.operators import CALENDAR
from gsgp_export.runtime.card import Card
from gsgp_export.schema.schema import Column


class Flag(IntFlag):
    """What `check` can find in a row."""

    GAP = 1
    UNSEEN_CATEGORY = 2
    OUT_OF_RANGE = 4
    IMPLAUSIBLE = 8


class InputTest(NamedTuple):
    """A test on one value. The predictions' positions follow the columns'.

    "gap" finds NaN and the gap markers; "unseen", anything but a whole number from 0 to below
    `high`; "outside", a number beyond `low` or `high` that is no gap; and "implausible", any such.
    """

    kind: Literal["gap", "unseen", "outside", "infinite", "implausible"]
    position: int
    low: float = 0
    high: float = 0


class InputReading(NamedTuple):
    """A value that a formula takes from one column, or else `fill` where there is a gap.

    "filled" and "raw" are the input itself, "level" is 1 or 0, and "missing" is 1 for a gap.
    "effect" is a level's entry in `effects`, and `number` tells one column's tables apart.
    """

    kind: Literal["filled", "raw", "level", "missing", "effect"]
    position: int
    level: int = 0
    fill: float | None = None
    effects: tuple[float, ...] = ()
    number: int = 1


def unused_inputs(graph: AnyGraph) -> tuple[int, ...]:
    """The positions of the inputs that no output depends on."""
    return tuple(sorted(set(range(graph.n_inputs)) - set(reachable(graph.nodes, graph.outputs))))


def filled(graph: AnyGraph, card: Card) -> VectorGraph:
    """The formula on inputs whose gaps are filled, and which are clamped if the policy says so."""
    rules = _Rules(card)
    return rules.b.vector_graph(rules.rewrite(graph))


def objections(card: Card) -> VectorGraph:
    """The tests on single inputs, each NaN where it rules out a prediction and otherwise 0."""
    rules = _Rules(card)
    return rules.b.vector_graph(list(rules.objections()))


def veto(card: Card) -> Graph:
    """The sum of the objections: NaN for a row that gets no prediction, and 0 for any other."""
    rules = _Rules(card)
    return rules.b.graph(rules.b.sum((1, node) for node in rules.objections()))


def refusals(card: Card) -> list[InputTest]:
    """The objections as tests: a row gets no prediction if any finds something."""
    rules, tests = _Rules(card), []
    for position, column in rules.used_columns():
        if not rules.fills(column):
            tests.append(unknown_test(column, position))
        if card.policy.out_of_range == "nan" and column.low is not None:
            tests.append(_range_test(column, position))
        tests.append(InputTest("infinite", position))
    return tests


def unknown_test(column: Column, position: int) -> InputTest:
    """The test for a gap, or for a category that is missing or unseen."""
    kind: Literal["gap", "unseen"] = "unseen" if column.kind == "category" else "gap"
    return InputTest(kind, position, high=len(column.categories))


def flag_tests(card: Card) -> dict[Flag, list[InputTest]]:
    """The tests that raise each flag. A flag that no row can raise is left out."""
    tests: dict[Flag, list[InputTest]] = {flag: [] for flag in Flag}
    columns = card.schema.columns
    for position, column in enumerate(columns):
        if column.kind == "category":
            tests[Flag.UNSEEN_CATEGORY].append(unknown_test(column, position))
        else:
            tests[Flag.GAP].append(unknown_test(column, position))
            tests[Flag.OUT_OF_RANGE].append(_range_test(column, position))
    for position, target in enumerate(card.targets, len(columns)):
        if plausible := target.schema.plausible_range:
            tests[Flag.IMPLAUSIBLE].append(InputTest("implausible", position, *plausible))
    return {flag: alike for flag, alike in tests.items() if alike}


def flags(card: Card) -> Graph:
    """The sum of the flags that a row raises. The inputs are its columns, then its predictions."""
    rules = _Rules(card, len(card.targets))
    b, tests = rules.b, flag_tests(card)
    counts = {flag: b.sum((1, rules.found(test)) for test in tests[flag]) for flag in tests}
    return b.graph(b.sum((flag, b.apply("min", n, b.const(1))) for flag, n in counts.items()))


def split_readings(graph: AnyGraph, card: Card) -> tuple[VectorGraph, list[InputReading]]:
    """Take a `filled` formula apart: a graph whose inputs are readings of the row, and those."""
    rules = _Rules(card)
    rules.b = Builder.extending(graph)
    # The builder hands back a node that it already has, so this finds those that `filled` made.
    readings = dict(rules.readings()) | dict(_effect_readings(graph))
    cut = [Node("input") if k in readings else node for k, node in enumerate(graph.nodes)]
    kept = reachable(cut, graph.outputs)
    sources = sorted((k for k in kept if k in readings), key=lambda k: readings[k].position)
    b = Builder(len(sources))
    moved = {old: new for new, old in enumerate(sources)}
    for position in kept:
        if position not in moved:
            op, args, values = cut[position]
            moved[position] = b.add(Node(op, tuple([moved[arg] for arg in args]), values))
    return b.vector_graph([moved[y] for y in graph.outputs]), [readings[k] for k in sources]


def _effect_readings(graph: AnyGraph) -> Iterator[tuple[int, InputReading]]:
    counts: Counter[int] = Counter()
    for at, (op, args, values) in enumerate(graph.nodes):
        if op == "lookup":
            counts.update(args)
            yield at, InputReading("effect", args[0], 0, values[0], values[1:], counts[args[0]])


def _range_test(column: Column, position: int) -> InputTest:
    if column.low is None or column.upper_limit is None:
        return InputTest("infinite", position)
    return InputTest("outside", position, column.low, column.upper_limit)


def _marked_level(graph: AnyGraph, args: tuple[int, ...], card: Card) -> tuple[int, float] | None:
    """The column and level, where `equal` compares a category with a constant."""
    position, other = sorted(args)
    if position >= graph.n_inputs or graph.nodes[other].op != "const":
        return None
    is_category = card.schema.columns[position].kind == "category"
    return (position, graph.nodes[other].values[0]) if is_category else None


def _fill(column: Column) -> float:
    mean_index = sum(index * share for index, share in enumerate(column.frequencies))
    return mean_index if column.fill is None else column.fill


class _Rules:
    """Builds the tests on single inputs."""

    def __init__(self, card: Card, n_predictions: int = 0) -> None:
        self.card = card
        self.columns = card.schema.columns
        self.b = Builder(len(self.columns) + n_predictions)

    def rewrite(self, graph: AnyGraph) -> list[int]:
        moved = [self.value(position) for position in range(graph.n_inputs)]
        for op, args, values in graph.nodes[graph.n_inputs :]:
            marked = _marked_level(graph, args, self.card) if op == "equal" else None
            if marked:
                moved.append(self.indicator(*marked))
            elif op == "lookup":
                # It has a value of its own for a gap or an unseen level.
                moved.append(self.b.add(Node(op, args, values)))
            elif op == "missing" and args[0] < graph.n_inputs:
                moved.append(self.if_known(args[0], self.b.const(0), self.b.const(1)))
            elif op in CALENDAR and args[0] < graph.n_inputs:
                moved.append(self.b.apply(op, self.without_gap(args[0])))
            else:
                moved.append(self.b.add(Node(op, tuple([moved[arg] for arg in args]), values)))
        return [moved[node] for node in graph.outputs]

    def objections(self) -> Iterator[int]:
        """Values that are NaN where an input rules out a prediction, and otherwise 0."""
        b = self.b
        refuse, allow = b.const(nan), b.const(0)
        for position, column in self.used_columns():
            if column.kind == "category" and self.fills(column):
                yield self.when("equal", b.apply("abs", position), b.const(inf), refuse, allow)
            else:
                # Zero times infinity, or times a gap that was not filled, is NaN.
                yield b.apply("mul", self.without_gap(position), allow)
            if self.card.policy.out_of_range == "nan" and column.low is not None:
                yield self.if_outside(position, refuse, allow)

    def used_columns(self) -> list[tuple[int, Column]]:
        unused = set(self.card.unused)
        return [(k, column) for k, column in enumerate(self.columns) if k not in unused]

    def found(self, test: InputTest) -> int:
        """1 where a test finds something, and otherwise 0."""
        b, position = self.b, test.position
        yes, no = b.const(1), b.const(0)
        if test.kind == "implausible":
            above = self.when("less", b.const(test.high), position, yes, no)
            return self.when("less", position, b.const(test.low), yes, above)
        if test.kind in ("gap", "unseen"):
            return self.if_known(position, no, yes)
        return self.if_outside(position, yes, no)

    def readings(self) -> Iterator[tuple[int, InputReading]]:
        """Each node by which `rewrite` may read a column. Of two for one node, the later is apt."""
        b = self.b
        constants = {node.values[0] for node in b.nodes if node.op == "const"}
        for position, column in enumerate(self.columns):
            yield position, InputReading("raw", position)
            yield self.if_known(position, b.const(0), b.const(1)), InputReading("missing", position)
            fills = self.fills(column)
            fill = _fill(column) if fills else None
            yield self.without_gap(position), InputReading("filled", position, fill=fill)
            for level in filter(constants.__contains__, range(len(column.categories))):
                share = column.frequencies[level] if fills else None
                yield self.indicator(position, level), InputReading("level", position, level, share)

    def when(self, comparison: str, left: int, right: int, then: int, otherwise: int) -> int:
        return self.b.apply("select", self.b.apply(comparison, left, right), then, otherwise)

    def fills(self, column: Column) -> bool:
        has_fill = column.fill is not None or bool(column.frequencies)
        return has_fill and self.card.policy.on_gap == "fill"

    def known(self, position: int) -> int:
        """The input, or NaN for a gap marker or an invalid category index."""
        b, column = self.b, self.columns[position]
        if column.kind == "category":
            nearest = self._clipped(b.apply("floor", position), 0, len(column.categories) - 1)
            return self.when("equal", position, nearest, position, b.const(nan))
        value = position
        for marker in self.card.schema.missing:
            value = self.when("equal", position, b.const(marker), b.const(nan), value)
        return value

    def if_known(self, position: int, then: int, otherwise: int) -> int:
        known = self.known(position)
        return self.when("equal", known, known, then, otherwise)

    def if_outside(self, position: int, then: int, otherwise: int) -> int:
        b, column, known = self.b, self.columns[position], self.known(position)
        if column.low is None or column.upper_limit is None:
            return self.when("equal", b.apply("abs", known), b.const(inf), then, otherwise)
        above = self.when("less", b.const(column.upper_limit), known, then, otherwise)
        return self.when("less", known, b.const(column.low), then, above)

    def without_gap(self, position: int) -> int:
        """The input, with a gap filled or else NaN."""
        column, known = self.columns[position], self.known(position)
        if not self.fills(column):
            return known
        return self.if_known(position, known, self.b.const(_fill(column)))

    def value(self, position: int) -> int:
        column, value = self.columns[position], self.without_gap(position)
        low, high = column.low, column.upper_limit
        if self.card.policy.out_of_range != "clamp" or low is None or high is None:
            return value
        return self._clipped(value, low, high)

    def indicator(self, position: int, level: float) -> int:
        """1 or 0 for a known category, and otherwise the level's share of the training rows."""
        b, column = self.b, self.columns[position]
        marked = b.apply("equal", position, b.const(level))
        if not self.fills(column):
            return marked
        share = column.frequencies[int(level)] if level in range(len(column.frequencies)) else 0
        return self.if_known(position, marked, b.const(share))

    def _clipped(self, node: int, low: float, high: float) -> int:
        b = self.b
        return b.apply("min", b.apply("max", node, b.const(low)), b.const(high))
