"""Rounding constants for display, as far as the predictions allow."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.graph import Graph, Node
from gsgp_export.expr.layout import feeding_jumps
from gsgp_export.schema.schema import Schema
from gsgp_export.symbolic.constants import constant_form, is_short
from gsgp_export.symbolic.probes import finite_spread, typical_rows

# The share of the target's spread by which rounding may move a prediction.
TOLERANCE = 1e-4
# A prediction further than this many spreads from the median is allowed a larger change.
_FAR_SPREADS = 10
_PROBES = 256
# With fewer digits a fitted constant would look exact.
_FEWEST_DIGITS = 3
_ALL_DIGITS = 17
# Each constant costs a few evaluations, so more than this all get the same number of digits.
_MAX_SINGLY_ROUNDED = 80

# A node, and a position among its values.
_Slot = tuple[int, int]


def round_constants(graph: Graph, schema: Schema) -> Graph:
    """Round each constant to the fewest digits that keep the predictions within the tolerance.

    Without the inputs' ranges the effect of rounding is unknown, so nothing is rounded.
    """
    if any(c.kind != "category" and c.low is None and c.fill is None for c in schema.columns):
        return graph
    slots = _roundable(graph)
    close_enough = _tolerance_test(graph, schema, TOLERANCE)

    def fewest_digits(start: Graph, chosen: list[_Slot], most: int) -> tuple[int, Graph]:
        def attempt(digits: int) -> Graph:
            return _rounded(graph, start, chosen, digits)

        options = range(_FEWEST_DIGITS, most)
        digits = _FEWEST_DIGITS + bisect_left(options, True, key=lambda d: close_enough(attempt(d)))
        return digits, attempt(digits)

    digits, shown = fewest_digits(_with_rounded_tables(graph, schema), slots, _ALL_DIGITS)
    if len(slots) <= _MAX_SINGLY_ROUNDED:
        for slot in slots:
            _, shown = fewest_digits(shown, [slot], digits)
    return shown


def _with_rounded_tables(graph: Graph, schema: Schema) -> Graph:
    """A table's numbers all get the same decimals, so the levels probed stand for the others."""
    tables = {k: node for k, node in enumerate(graph.nodes) if node.op == "lookup"}
    if not tables:
        return graph
    # The other half is for the constants.
    close_enough = _tolerance_test(graph, schema, TOLERANCE / 2)

    def attempt(digits: int) -> Graph:
        nodes = list(graph.nodes)
        for position, node in tables.items():
            decimals = digits - math.ceil(math.log10(max(map(abs, node.values)) or 1))
            nodes[position] = node._replace(values=tuple(round(v, decimals) for v in node.values))
        return Graph(graph.n_inputs, tuple(nodes), graph.output)

    attempts = map(attempt, range(_FEWEST_DIGITS, _ALL_DIGITS))
    return next(filter(close_enough, attempts), graph)


def _roundable(graph: Graph) -> list[_Slot]:
    """Every constant but tables, thresholds, fractions, multiples of pi and short ones."""
    thresholds = feeding_jumps(graph.nodes)
    return [
        (position, index)
        for position, node in enumerate(graph.nodes)
        for index, value in enumerate(() if node.op == "lookup" else node.values)
        if position not in thresholds and not is_short(value) and constant_form(value)[1:] == (1, 0)
    ]


def _rounded(exact: Graph, start: Graph, slots: list[_Slot], digits: int) -> Graph:
    changed = {position: list(start.nodes[position].values) for position in dict(slots)}
    for position, index in slots:
        changed[position][index] = float(f"{exact.nodes[position].values[index]:.{digits}g}")
    nodes = list(start.nodes)
    for position, values in changed.items():
        nodes[position] = Node(nodes[position].op, nodes[position].args, tuple(values))
    return Graph(start.n_inputs, tuple(nodes), start.output)


def _tolerance_test(graph: Graph, schema: Schema, share: float) -> Callable[[Graph], bool]:
    rows = typical_rows(schema, _PROBES)
    exact = evaluate(graph, rows)
    finite = exact[np.isfinite(exact)]
    if not len(finite):
        return lambda candidate: candidate == graph
    # Predictions near a pole are huge, so their tolerance is relative to their own size.
    spread = schema.target_spread or finite_spread(exact) or abs(finite[0])
    distance = np.nan_to_num(np.abs(exact - np.median(finite)) / _FAR_SPREADS, nan=0, posinf=0)
    allowed = share * np.maximum(spread, distance)

    def close_enough(candidate: Graph) -> bool:
        close = np.isclose(evaluate(candidate, rows), exact, rtol=0, atol=allowed, equal_nan=True)
        return bool(close.all())

    return close_enough
