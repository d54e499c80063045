"""Guards that keep a small formula finite and plausible where no training row lies.

An input is clipped where the formula breaks down just beyond its range. The result is bounded where
in-range inputs, combined as they never were in training, take it far from the target's range.
Neither changes the formula on a row that it was fitted to, unless it misses that row by far.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gsgp_export.engine.candidate import Candidate
from gsgp_export.engine.output import Output
from gsgp_export.engine.problem import Problem
from gsgp_export.engine.settings import SMALL_BUDGET
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.graph import Builder, Graph
from gsgp_export.expr.history import History, Recorder
from gsgp_export.expr.intervals import Interval
from gsgp_export.expr.ranges import node_ranges
from gsgp_export.expr.reconstruction import reconstruct
from gsgp_export.expr.size import written_size
from gsgp_export.schema.schema import Schema
from gsgp_export.support.arrays import Floats, evenly

# Steps beyond an input's range, as shares of it. The formula must be finite at all of them, and
# up to the second number must stay within the third many target ranges of that range.
_STEPS, _NEAR, _BREAKDOWN = np.arange(1, 13) / 80, 0.1, 3.0
# The training rows from which those steps are taken, and the points tried in the box of ranges.
_ROWS, _POINTS = 24, 2048
# Rounds of moving the lowest and the highest of those points, a few inputs at a time.
_CLIMBS = 4
# In shares of the target's range: a formula that passes it by the first is bounded at the second.
# Few rows understate the range, so both grow by the third over the number of rows.
_IMPLAUSIBLE, _MARGIN, _UNSEEN = 0.5, 0.2, 5.0
# Under a log link, rare rows carry the mean. A bound this many standard deviations above the sums
# that carry it takes under 1% off a log-normal mean.
_TAIL = 2.33
# Among many new rows, a normal input passes the range of a few hundred by about this share of it.
_OUTLYING = 0.3
# A law is beyond doubt if it leaves this share of the target's spread, or if its log-likelihood
# ratio against the mean is this large for each node. Chance laws on few rows reach about 15.
_CERTAIN_ERROR, _CERTAIN_EVIDENCE = 0.002, 200


class Guards:
    """Adds guards to the sums that were fitted to one problem."""

    def __init__(
        self, problem: Problem, schema: Schema, rows: Floats, left_out: Floats, output: Output
    ) -> None:
        """`rows` are the inputs that were fitted, and `output` will wrap the guarded sum."""
        self._problem, self._columns, self._output = problem, schema.columns, output
        self._box = [(c.low or 0.0, c.high or 0.0) for c in schema.columns]
        for position, column in enumerate(schema.columns):
            if column.kind == "category":
                self._box[position] = 0.0, len(column.categories) - 1.0
        fills = np.array([column.fill or 0.0 for column in schema.columns])
        few, many = (rows[evenly(len(rows), count)] for count in (_ROWS, _POINTS))
        self._rows, self._many_rows, self._left_out = (
            np.where(np.isnan(X), fills, X) for X in (few, many, left_out)
        )
        self._low, self._high = problem.sum_range
        self._range = self._high - self._low

    def applied(
        self, history: History, candidates: Sequence[Candidate], errors: Sequence[float | None]
    ) -> tuple[History, list[Candidate]]:
        """The candidates, given their validation RMSEs, with a new step for each guarded one."""
        recorder, guarded = Recorder.continuing(history), []
        for candidate, error in zip(candidates, errors, strict=True):
            graph = safe = reconstruct(history, candidate.individual)
            # No formula is smaller than its count of operations, which is quicker to tell.
            size = len(graph.nodes) - graph.n_inputs
            size = written_size(graph) if size <= SMALL_BUDGET else size
            is_small = 1 < size <= SMALL_BUDGET and self._range > 0
            if is_small and not self._is_beyond_doubt(candidate, error, size):
                with np.errstate(all="ignore"):
                    safe = self._with_clipped_inputs(graph)
                    # People extrapolate with a law, and its extremes in the box are real.
                    safe = safe if candidate.is_law else self._bounded(safe)
            if safe is not graph:
                step = recorder.regression([(1.0, recorder.builder.inline(safe))], 0.0)
                candidate = replace(candidate, individual=step)
            guarded.append(candidate)
        return recorder.history(), guarded

    def _is_beyond_doubt(self, candidate: Candidate, error: float | None, size: int) -> bool:
        if candidate.exact or not candidate.is_law or error is None:
            return candidate.exact
        share, rows = error / self._problem.spread, len(self._problem.target)
        return share < _CERTAIN_ERROR or -2 * rows * math.log(share) > _CERTAIN_EVIDENCE * size

    def _with_clipped_inputs(self, graph: Graph) -> Graph:
        inputs = [k for k in _inputs_of(graph) if self._columns[k].kind != "category"]
        wide = list(self._box)
        for k in inputs:
            wide[k] = self._beyond(k, "max")[-1], self._beyond(k, "min")[-1]
        reach = _BREAKDOWN * self._range
        is_proved = _is_proved(graph, wide, self._low - reach, self._high + reach)
        clips: dict[tuple[int, str], float] = {}
        for k, op in ((k, op) for k in inputs for op in ("max", "min") if not is_proved):
            if not self._holds(graph, k, self._beyond(k, op)):
                clips[k, op] = self._limit(graph, k, op)
        sums = evaluate(_clipped(graph, clips), self._left_out)
        for row in self._left_out[~np.isfinite(sums)]:
            for k in inputs:
                low, high = self._box[k]
                if not low <= row[k] <= high:
                    clips |= {(k, "max"): low} if row[k] < low else {(k, "min"): high}
        return _clipped(graph, clips)

    def _beyond(self, position: int, op: str) -> Floats:
        """Values past the end of the input's range that the operator would guard."""
        low, high = self._box[position]
        return low - _STEPS * (high - low) if op == "max" else high + _STEPS * (high - low)

    def _limit(self, graph: Graph, position: int, op: str) -> float:
        """Where to clip: at 0 or halfway to it if the formula holds that far, else at the end."""
        low, high = self._box[position]
        for limit in (0.0, float(f"{low / 2:.2g}")) if op == "max" and low > 0 else ():
            if self._holds(graph, position, np.linspace(low, limit, len(_STEPS)), all_near=True):
                return limit
        return low if op == "max" else high

    def _holds(self, graph: Graph, position: int, values: Floats, all_near: bool = False) -> bool:
        """Whether the formula is finite, and at first moderate, as the input takes these values."""
        points = np.repeat(self._rows, len(values), axis=0)
        points[:, position] = np.tile(values, len(self._rows))
        sums = evaluate(graph, points).reshape(-1, len(values))
        near, reach = sums[:, (_STEPS <= _NEAR) | all_near], _BREAKDOWN * self._range
        is_moderate = self._low - reach <= near.min() and near.max() <= self._high + reach
        return bool(np.isfinite(sums).all() and is_moderate)

    def _bounded(self, graph: Graph) -> Graph:
        inputs = _inputs_of(graph)
        if any("trend" in self._columns[k].derived for k in inputs):
            # A trend is meant to leave the range.
            return graph
        unseen = _UNSEEN / len(self._problem.target)
        reach, margin = ((share + unseen) * self._range for share in (_IMPLAUSIBLE, _MARGIN))
        # A target that is never negative cannot plausibly be so, however little that passes it.
        least = 0.0 if self._low >= 0 and not self._output.link.inverse else -math.inf
        low = -math.inf if self._output.floor_is_implied else max(least, self._low - reach)
        runs_away = self._runs_away(graph, inputs)
        if not runs_away and _is_proved(graph, self._box, low, self._high + reach):
            return graph
        sums = self._extremes(graph, inputs, self._box)
        b, result = Builder.extending(graph), graph.output
        if runs_away or not sums.max() <= self._high + reach:
            bound = min(max(self._high + margin, self._end_of_tail(graph)), self._high + reach)
            result = b.apply("min", result, b.const(self._rounded(bound)))
        if not sums.min() >= low:
            bound = max(least, self._rounded(self._low - margin))
            result = b.apply("max", result, b.const(bound))
        return graph if result == graph.output else b.graph(result)

    def _runs_away(self, graph: Graph, inputs: list[int]) -> bool:
        """Whether a log link would turn the sum on some outlying row into an absurd prediction."""
        if self._output.link.inverse != "exp" or not inputs:
            return False
        wide, most = list(self._box), self._high + _BREAKDOWN * self._range
        for k in (k for k in inputs if self._columns[k].kind != "category"):
            low, high = self._box[k]
            step = _OUTLYING * (high - low)
            wide[k] = max(low - step, 0.0 if low >= 0 else -math.inf), high + step
        if _is_proved(graph, wide, -math.inf, most):
            return False
        return bool((self._extremes(graph, inputs, wide) > most).any())

    def _end_of_tail(self, graph: Graph) -> float:
        """Under a log link, the sum up to which ordinary new rows still add to the mean."""
        if self._output.link.inverse != "exp":
            return -math.inf
        sums = evaluate(graph, self._many_rows)
        return float(sums.mean() + sums.var() + _TAIL * sums.std())

    def _extremes(self, graph: Graph, inputs: list[int], box: Sequence[Interval]) -> Floats:
        """The formula at random points of the box, and on a climb from the lowest and highest."""
        rng, (low, high) = np.random.default_rng(0), np.array(box)[inputs].T
        is_level = [self._columns[k].kind == "category" for k in inputs]

        def drawn(count: int) -> Floats:
            # Clipping puts half of the values on the box's faces, where extremes tend to lie.
            values = low + rng.uniform(-0.5, 1.5, (count, len(inputs))).clip(0, 1) * (high - low)
            return np.where(is_level, values.round(), values)

        b, places = Builder(len(inputs)), np.cumsum(np.isin(range(graph.n_inputs), inputs)) - 1
        narrow, points = b.graph(b.inline(graph, places.tolist())), drawn(_POINTS)
        for _ in range(_CLIMBS):
            sums = evaluate(narrow, points)
            ends = np.repeat(points[[sums.argmin(), sums.argmax()]], _POINTS // 8, axis=0)
            is_moved = rng.random(ends.shape) < 2 / (len(inputs) + 2)
            points = np.vstack([ends[[0, -1]], np.where(is_moved, drawn(len(ends)), ends)])
        return evaluate(narrow, points)

    def _rounded(self, bound: float) -> float:
        """To about a hundredth of the target's range."""
        return round(bound, 2 - math.ceil(math.log10(self._range)))


def _inputs_of(graph: Graph) -> list[int]:
    return sorted({arg for node in graph.nodes for arg in node.args if arg < graph.n_inputs})


def _is_proved(graph: Graph, box: Sequence[Interval], low: float, high: float) -> bool:
    found = node_ranges(graph.nodes, box)[graph.output]
    return not found.may_be_undefined and low <= found.low and found.high <= high


def _clipped(graph: Graph, clips: dict[tuple[int, str], float]) -> Graph:
    if not clips:
        return graph
    b, inputs = Builder(graph.n_inputs), list(range(graph.n_inputs))
    for (position, op), limit in clips.items():
        inputs[position] = b.apply(op, inputs[position], b.const(limit))
    return b.graph(b.inline(graph, inputs))
