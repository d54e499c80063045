"""A saved formula with its constants open, and the ways in which a refit may move them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.constants.lifting import (
    Slot,
    effect_slots,
    fitted_slots,
    lift,
    of_logarithm,
    result_bounds,
    with_slots,
)
from gsgp_export.engine.constants.parametric import ConstantBounds, FitRows, Parametric
from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Builder, Graph
from gsgp_export.schema.schema import Schema
from gsgp_export.storage.estimates import Constant, Estimates
from gsgp_export.storage.record import Formula
from gsgp_export.support.arrays import Floats
from gsgp_export.support.messages import listing, quote

GAIN, OFFSET = "gain", "offset"
# Of a formula with more constants, only the weights of the outermost sum move.
MOST_MOVED = 200


class RefitForm(NamedTuple):
    """A formula with its constants open. `slots` are their places, unless it was typed."""

    formula: Parametric
    constants: dict[str, Constant]
    slots: list[Slot] | None

    @property
    def values(self) -> Floats:
        return np.array([constant.value for constant in self.constants.values()])


def open_form(old: Formula, exported: Graph, schema: Schema, opens_tables: bool) -> RefitForm:
    """A typed formula has its own constants, and any other those of its exported graph."""
    if old.estimates and old.estimates.is_typed:
        constants = old.estimates.constants
        return RefitForm(Parametric(old.estimates.graph, tuple(constants)), constants, None)
    slots = fitted_slots(exported)
    if len(slots) > MOST_MOVED:
        outermost = _outermost_sum(exported)
        slots = [slot for slot in slots if slot[0] == outermost] or slots[-MOST_MOVED:]
    elif opens_tables and len(slots) + len(effects := effect_slots(exported)) <= MOST_MOVED:
        slots += effects
    formula, values, _ = lift(exported, schema.names, slots)
    constants = dict(zip(formula.names, map(Constant, values.tolist()), strict=True))
    return RefitForm(formula, constants, slots)


def with_moved_defaults(graph: Graph, before: Graph, schema: Schema) -> Graph:
    """Each table's default moves as far as its levels' effects have on average."""
    slots, defaults = [], []
    for position, (new, old) in enumerate(zip(graph.nodes, before.nodes, strict=True)):
        if new.op == "lookup" and new != old:
            moves = np.subtract(new.values[1:], old.values[1:])
            slots.append((position, 0))
            defaults.append(old.values[0] + moves @ schema.columns[new.args[0]].frequencies)
    return with_slots(graph, slots, np.array(defaults))


def _outermost_sum(graph: Graph) -> int:
    """The node under the result's bounds and its link."""
    position = result_bounds(graph)[0]
    node = graph.nodes[position]
    return node.args[0] if node.op == "exp" else position


def scaling_direction(form: RefitForm, name: str) -> Floats | None:
    """The change of the constants that scales or shifts the result, if there is one."""
    position = result_bounds(form.formula.graph)[0]
    if (node := form.formula.graph.nodes[position]).op == "exp":
        return _sum_direction(form, node.args[0], OFFSET) if name == GAIN else None
    return _sum_direction(form, position, name)


def _sum_direction(form: RefitForm, position: int, name: str) -> Floats | None:
    graph, first = form.formula.graph, form.formula.n_columns
    node = graph.nodes[position]
    terms, offset = (node.args, node.values[0]) if node.op == "sum" else ((position,), 0.0)
    uses = np.bincount([graph.output, *(arg for node in graph.nodes for arg in node.args)])
    direction, values = np.zeros(len(form.constants)), form.values
    for term in terms:
        is_product = graph.nodes[term].op == "mul" and name == GAIN
        factors = graph.nodes[term].args if is_product else (term,)
        own = [k - first for k in factors if first <= k < graph.n_inputs and uses[k] == 1]
        if own and name == OFFSET:
            direction[own[0]] = 1.0
            return direction
        if own:
            direction[own[0]] = values[own[0]]
        elif name == GAIN:
            return None
    return direction if name == GAIN and not offset else None


def with_scaling(form: RefitForm, added: list[str]) -> RefitForm:
    """The formula with a gain or an offset as new constants, inside its bounds."""
    graph = form.formula.graph
    b, (core, bounds) = Builder(graph.n_inputs + len(added)), result_bounds(graph)
    [result] = b.copy(graph.nodes, [core])
    for position, name in enumerate(added, graph.n_inputs):
        result = b.apply("mul" if name == GAIN else "add", position, result)
    for op, bound in reversed(bounds):
        result = b.apply(op, result, b.add(graph.nodes[bound]))
    constants = form.constants | {name: Constant(float(name == GAIN)) for name in added}
    return RefitForm(Parametric(b.graph(result), tuple(constants)), constants, None)


def exported_name(name: str, printed: Estimates, form: RefitForm) -> str:
    """The exported form can order its constants differently, or hold others."""
    if name not in printed.constants:
        return name
    value = printed.constants[name].value
    same = [n for n, c in form.constants.items() if math.isclose(c.value, value, rel_tol=1e-12)]
    if not same:
        raise GSGPError(
            f"The exports write the formula in another way, without the constant {quote(name)}. "
            "Refit all the constants, or the gain and offset."
        )
    return name if name in same else same[0]


def free_directions(form: RefitForm, only: Sequence[str], probes: Floats, is_log: bool) -> Floats:
    """The ways in which the constants may move, as columns, each scaled by its effect.

    Drift is most often a gain or an offset, so each of those counts as much as all else together.
    """
    names = list(form.constants)
    for name in only:
        if name not in (*names, GAIN, OFFSET):
            raise GSGPError(
                f"The formula has no constant {quote(name)}. "
                f"Choose from {listing([GAIN, OFFSET, *names], 30)}."
            )
    singles = np.eye(len(names))[:, [k for k, name in enumerate(names) if not only or name in only]]
    wanted = [n for n in (GAIN, OFFSET) if not only or (n in only and n not in names)]
    whole = [d for name in wanted if (d := scaling_direction(form, name)) is not None]
    directions = np.column_stack([singles, *whole])
    formula = of_logarithm(form.formula) if is_log else form.formula
    rows = FitRows(probes.T, np.zeros(len(probes)), np.ones(len(probes)))
    system = formula.linearised(form.values, rows, range(len(names))).T
    system = np.where(np.isfinite(system), system, 0.0)
    slopes, values = system[:, :-1], system[:, -1]
    spread = float(values.std() or np.abs(values).max() or 1.0)
    effects = np.linalg.norm(slopes @ directions, axis=0) / math.sqrt(len(probes)) / spread
    effects[: singles.shape[1]] *= math.sqrt(singles.shape[1])
    return directions[:, effects > 0] / effects[effects > 0]


def constant_bounds(form: RefitForm, is_monotone: bool) -> ConstantBounds:
    """The constants' own bounds, and those that keep a monotone formula so."""
    constants = form.constants.values()
    low = np.array([-math.inf if c.low is None else c.low for c in constants])
    high = np.array([math.inf if c.high is None else c.high for c in constants])
    if is_monotone:
        # A negative gain would turn the formula round.
        offset = _sum_direction(form, _outermost_sum(form.formula.graph), OFFSET)
        keeps_sign = np.ones(len(low), bool) if offset is None else offset == 0
        low[keeps_sign & (form.values > 0)] = high[keeps_sign & (form.values < 0)] = 0.0
    return ConstantBounds(low, high)
