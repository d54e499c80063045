"""A function's body in any language: straight code, loops over tables, or a tape."""

from typing import NamedTuple

from gsgp_export.exports.code.loops import Loops
from gsgp_export.exports.code.straight import result_names, straight
from gsgp_export.exports.code.syntax import LoopSyntax
from gsgp_export.exports.code.tape import Tape
from gsgp_export.expr.graph import AnyGraph, lookups
from gsgp_export.expr.plan import TensorPlan, make_plan

# Below this many nodes a formula stays straight code, which a person can read.
SHORT_FORMULA = 200
# Tables pay once a step has this many members on average.
_TABLE_WIDTH = 4
# Past these, compiling takes seconds.
_MOST_LOOPS = 48
_MOST_STRAIGHT_OPERANDS = 1500


class FunctionBody(NamedTuple):
    """Code that computes a graph from the array `x`.

    Attributes
    ----------
    tables : list of str
        Definitions of constants, which go before the function.
    n_stored : int
        The length of the array `v` that the function must provide; 0 for straight code.
    lines : list of str
        The statements.
    results : list of str
        The code that then reads each of the graph's outputs.
    """

    tables: list[str]
    n_stored: int
    lines: list[str]
    results: list[str]


def table_plan(graph: AnyGraph) -> TensorPlan | None:
    """The graph's plan, or None where straight code serves better."""
    if len(graph.nodes) - graph.n_inputs < SHORT_FORMULA:
        return None
    plan = make_plan(graph)
    members = len(plan.owners) - graph.n_inputs
    return plan if members > _TABLE_WIDTH * (len(plan.steps) - 1) else None


def is_straight(graph: AnyGraph) -> bool:
    """Whether the graph suits straight code. `Conditions` writes the lookups of such code."""
    return _is_few_operands(graph) and _loop_plan(graph) is None


def function_body(graph: AnyGraph, syntax: LoopSyntax, name: str) -> FunctionBody:
    """Write a graph in the form that suits its size. `name` starts the names of its tables."""
    code: Loops | Tape
    if plan := _loop_plan(graph):
        code = Loops(plan, syntax, name)
    elif _is_few_operands(graph) and not lookups(graph.nodes):
        return FunctionBody([], 0, straight(graph, syntax.expressions), result_names(graph))
    else:
        code = Tape(graph, syntax, name)
    return FunctionBody(code.tables, code.n_stored, code.lines, code.results)


def _loop_plan(graph: AnyGraph) -> TensorPlan | None:
    plan = table_plan(graph)
    return plan if plan and len(plan.steps) <= _MOST_LOOPS else None


def _is_few_operands(graph: AnyGraph) -> bool:
    return sum(len(node.args) for node in graph.nodes) <= _MOST_STRAIGHT_OPERANDS
