"""A formula as text that `sympy.sympify` reads back, with every digit of every constant."""

import builtins

import sympy
from sympy.printing.str import StrPrinter

from gsgp_export.expr.graph import Graph
from gsgp_export.schema.schema import Schema
from gsgp_export.symbolic.definitions import fits_one_expression, parts_to_name
from gsgp_export.symbolic.from_sympy import LevelEffects
from gsgp_export.symbolic.to_sympy import input_symbols, to_definitions

# sympify would read E, I, N, S, beta and the like as its own objects.
_SYMPY_NAMES = {*dir(sympy), *dir(builtins)}
# A longer table is a definition, and is not written again at each use.
_MOST_REPEATED_LEVELS = 100


def sympy_source(graph: Graph, schema: Schema) -> tuple[dict[str, str], str]:
    """The definitions and the result. There are none where one expression can hold it all."""
    symbols, printer = input_symbols(schema), _Printer({"order": "none"})
    named = set() if fits_one_expression(graph) else parts_to_name(graph)
    for position, (op, _, values) in enumerate(graph.nodes):
        if op == "lookup" and len(values) - 1 > _MOST_REPEATED_LEVELS:
            named.add(position)
    definitions, result = to_definitions(graph, symbols, named)
    texts = {symbol.name: printer.doprint(expression) for symbol, expression in definitions}
    return texts, printer.doprint(result)


class _Printer(StrPrinter):
    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number))

    def _print_Function(self, call: sympy.Function) -> str:
        if not isinstance(table := getattr(call, "_imp_", None), LevelEffects):
            return str(super()._print_Function(call))
        category, (default, *effects) = self._print(call.args[0]), table.values
        cases = (f"({effect!r}, Eq({category}, {k})), " for k, effect in enumerate(effects))
        return f"Piecewise({''.join(cases)}({default!r}, True))"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        plain = symbol.name.isascii() and symbol.name not in _SYMPY_NAMES
        return symbol.name if plain else f"Symbol({symbol.name!r})"
