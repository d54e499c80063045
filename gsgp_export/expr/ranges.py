"""Bounds on every node of a graph, by interval arithmetic from the ranges of its inputs.

The bounds are safe but not tight: two uses of one value are treated as independent, so x - x is
not found to be 0. They are computed in the same floating-point order as the values, so they hold
for computed values too, up to the last digits of library functions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gsgp_export.expr import intervals
from gsgp_export.expr.graph import Node
from gsgp_export.expr.intervals import UNBOUNDED, Interval
from gsgp_export.expr.operators import OPERATORS


class Range(NamedTuple):
    """What is proved of a node while the inputs stay in their ranges.

    Attributes
    ----------
    low, high : float
        Bounds on the value wherever it is defined. One is infinite where no bound was found,
        or where the value may overflow.
    may_be_undefined : bool
        False only if the node and all that feeds it stay in their domains: no division by zero,
        no logarithm or root of a negative number. Overflow does not count.
    """

    low: float
    high: float
    may_be_undefined: bool

    @property
    def is_positive(self) -> bool:
        """Whether the value is proved to be defined and above zero."""
        return self.low > 0 and not self.may_be_undefined


def node_ranges(nodes: Sequence[Node], inputs: Sequence[Interval]) -> list[Range]:
    """The range of each node, given (low, high) for each input. An end may be infinite."""
    boxes: list[Interval] = [(float(low), float(high)) for low, high in inputs]
    undefined: set[int] = set()
    for position in range(len(inputs), len(nodes)):
        op, args, values = nodes[position]
        box = [boxes[arg] for arg in args]
        is_defined = undefined.isdisjoint(args)
        if not all(map(math.isfinite, values)):
            bounds, is_defined = UNBOUNDED, False
        elif op in ("const", "sum"):
            bounds = _sum_bounds(values, box)
        elif op == "lookup":
            bounds = min(values), max(values)
        elif op == "mul" and args[0] == args[1]:
            bounds = intervals.multiply(*[intervals.magnitude(box[0])] * 2)
        else:
            operator = OPERATORS[op]
            if not operator.passes_nan:
                # It may turn a NaN into a number, so an undefined argument's bounds prove nothing.
                box = [UNBOUNDED if arg in undefined else boxes[arg] for arg in args]
            bounds, is_defined = operator.bounds(*box), is_defined and operator.domain(*box)
        boxes.append(bounds)
        if not is_defined:
            undefined.add(position)
    return [Range(*bounds, position in undefined) for position, bounds in enumerate(boxes)]


def _sum_bounds(values: tuple[float, ...], terms: list[Interval]) -> Interval:
    offset, *weights = values
    low = high = 0.0
    for weight, (least, most) in zip(weights, terms, strict=True):
        if weight > 0:
            low, high = low + weight * least, high + weight * most
        elif weight < 0:
            low, high = low + weight * most, high + weight * least
    return intervals.add((low, high), (offset, offset))
