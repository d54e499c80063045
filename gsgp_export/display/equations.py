"""What people are shown of a formula: its leading terms first, and names for its shared parts."""

from collections import Counter
from typing import NamedTuple

from gsgp_export.display.glossary import glossary
from gsgp_export.display.idle_guards import HIDDEN_GUARDS, without_idle_guards
from gsgp_export.display.rounding import round_constants
from gsgp_export.display.typesetting import Piece, Typesetter
from gsgp_export.expr.evaluate import node_values
from gsgp_export.expr.graph import INPUT, Graph, Node, lookups, reachable
from gsgp_export.expr.operators import CALENDAR
from gsgp_export.expr.size import node_sizes, written_size
from gsgp_export.schema.schema import Schema
from gsgp_export.symbolic.definitions import fits_one_expression, parts_to_name, write_definitions
from gsgp_export.symbolic.probes import finite_spread, typical_rows

# A formula up to this size is always shown whole.
SHORT_SIZE = 400
# Of a larger one, as many terms and definitions as fit on one screen.
_LEADING_TERMS = 8
_LAST_DEFINITIONS = 8
# From this many terms on, a sum inside the formula gets lines of its own.
_LONG_SUM = 6
# A logarithm that this many terms use, and that holds more than an input, gets a name.
_COMMON_USES = 3
_PLAIN_LOG_SIZE = 3
# Parts get names when the formula written out is this many times as large as its graph,
_REPETITION = 20
# and when an excerpt is still this large.
_LONG_EXCERPT = 5 * SHORT_SIZE
# Enough rows to rank terms by their standard deviation.
_PROBES = 128
_TIME_UNITS = {"date": "a date counts days since 1970-01-01", "time": "a time counts hours"}


class Equations(NamedTuple):
    """(left side, right side) pairs. Each uses only earlier ones, and the target's is last."""

    lines: list[tuple[Piece, Piece]]
    # What the functions that are not everyday ones mean, as text.
    glossary: list[str]
    # What was left out, as a sentence; empty where the formula is whole.
    omitted: str
    # That idle guards were left out, as a sentence; empty where there were none.
    hidden_guards: str
    # Those that the lines use, with rounded effects.
    lookups: list[Node]


def equations(graph: Graph, schema: Schema, typesetter: Typesetter, whole: bool) -> Equations:
    """The formula with rounded constants. A long one is cut to an excerpt, unless `whole`."""
    unguarded = without_idle_guards(graph, schema)
    hidden_guards = HIDDEN_GUARDS if unguarded is not graph else ""
    graph = round_constants(unguarded, schema)
    is_short = written_size(graph) <= SHORT_SIZE
    whole = whole or is_short
    notes = []
    # A table keeps its name, whichever others an excerpt leaves out.
    for node in lookups(graph.nodes):
        typesetter.lookup(node, typesetter.input(node.args[0]))
    if (main := _main_sum(graph)) is not None:
        terms = _terms_by_effect(graph, schema, main)
        if not whole and len(terms) > _LEADING_TERMS:
            notes.append(f"the {_LEADING_TERMS} leading terms of {len(terms):,}")
        graph, main = _with_terms(graph, main, terms, _LEADING_TERMS if notes else len(terms))
    in_parts = _needs_names(graph, whole)
    named = parts_to_name(graph) if in_parts else set() if is_short else _common_features(graph)
    if main is not None and main != graph.output:
        named.add(main)
    taken = {*schema.names, schema.target}
    definitions, result = write_definitions(graph, typesetter, named, typesetter.name, taken)
    if in_parts and not whole and len(definitions) > _LAST_DEFINITIONS:
        notes.append(f"the last {_LAST_DEFINITIONS} definitions of {len(definitions):,}")
        definitions = definitions[-_LAST_DEFINITIONS:]
    used = {node.op for node in graph.nodes}
    return Equations(
        [*definitions, (typesetter.name(schema.target), result)],
        glossary(used) + _time_units(graph, schema),
        f"These are {', and '.join(notes)}." if notes else "",
        hidden_guards,
        lookups(graph.nodes),
    )


def _time_units(graph: Graph, schema: Schema) -> list[str]:
    """What a date or a time stands for, where the formula computes with it as a number."""
    numbers = {graph.output}
    for op, args, _ in graph.nodes:
        numbers.update(() if op in CALENDAR or op == "missing" else args)
    kinds = {column.kind for k, column in enumerate(schema.columns) if k in numbers}
    return [meaning for kind, meaning in _TIME_UNITS.items() if kind in kinds]


def _main_sum(graph: Graph) -> int | None:
    """The long sum that makes up the formula, under whatever clips or transforms it."""
    sizes = node_sizes(graph.nodes)
    position = graph.output
    while 2 * sizes[position] > sizes[graph.output] and graph.nodes[position].args:
        op, args, _ = graph.nodes[position]
        if op == "sum" and len(args) >= _LONG_SUM:
            return position
        position = max(args, key=sizes.__getitem__)
    return None


def _terms_by_effect(graph: Graph, schema: Schema, position: int) -> list[tuple[float, int]]:
    values = node_values(graph.nodes, typical_rows(schema, _PROBES))
    _, args, (_, *weights) = graph.nodes[position]
    terms = zip(weights, args, strict=True)
    return sorted(terms, key=lambda term: -abs(term[0]) * finite_spread(values[term[1]]))


def _with_terms(
    graph: Graph, position: int, terms: list[tuple[float, int]], count: int
) -> tuple[Graph, int]:
    """The graph with `count` of these terms in the sum, and where that sum now stands.

    One more input, beyond the schema's, stands for the terms that are left out.
    """
    rest = len(graph.nodes)
    weights, args = zip(*terms[:count], *[(1.0, rest)] * (count < len(terms)), strict=True)
    nodes = [*graph.nodes, INPUT]
    nodes[position] = Node("sum", args, (nodes[position].values[0], *weights))
    inputs = [*range(graph.n_inputs), rest]
    order = inputs + [p for p in reachable(nodes, [graph.output]) if nodes[p].op != "input"]
    moved = {old: new for new, old in enumerate(order)}
    kept = (nodes[p]._replace(args=tuple(moved[arg] for arg in nodes[p].args)) for p in order)
    return Graph(len(inputs), tuple(kept), moved[graph.output]), moved[position]


def _common_features(graph: Graph) -> set[int]:
    """The logarithms of clipped inputs, which many terms repeat."""
    users = Counter(arg for node in graph.nodes for arg in node.args)
    sizes = node_sizes(graph.nodes)
    return {
        position
        for position, count in users.items()
        if count >= _COMMON_USES
        and sizes[position] > _PLAIN_LOG_SIZE
        and graph.nodes[position].op == "log"
    }


def _needs_names(graph: Graph, whole: bool) -> bool:
    size = written_size(graph)
    repetitive = size > max(SHORT_SIZE, _REPETITION * sum(len(node.args) for node in graph.nodes))
    return repetitive or not fits_one_expression(graph) or (not whole and size > _LONG_EXCERPT)
