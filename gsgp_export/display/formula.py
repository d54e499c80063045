"""A formula as text and as LaTeX."""

from gsgp_export.display.effects import latex_table, table_lines
from gsgp_export.display.equations import Equations, equations
from gsgp_export.display.glossary import latex_definitions
from gsgp_export.display.idle_guards import without_idle_guards
from gsgp_export.display.notations import Latex, PlainText
from gsgp_export.display.rounding import round_constants
from gsgp_export.display.typesetting import Piece, Typesetter
from gsgp_export.expr.graph import Graph
from gsgp_export.expr.layout import write
from gsgp_export.schema.schema import Schema

# A longer sum is set one term to a line.
_TEXT_WIDTH = 90
_LATEX_WIDTH = 240
# Said of a formula that was simplified with what the ranges prove.
RANGES_CAVEAT = (
    "This form holds inside the inputs' ranges. Outside them it can be undefined where predict and "
    "the exports are not, or the reverse."
)


def formula_text(graph: Graph, schema: Schema, whole: bool = False) -> str:
    """`target = ...`; of a long formula only the leading terms, unless `whole`."""
    text = PlainText(schema)
    shown = equations(graph, schema, text, whole)
    lines = [
        f"{left.text} = " + "\n   ".join(term_lines(text, right, _TEXT_WIDTH))
        for left, right in shown.lines
    ]
    lines += table_lines(shown.lookups, schema, text, whole)
    lines += [f"# {meaning}" for meaning in shown.glossary]
    if shown.hidden_guards:
        lines.append(f"# {shown.hidden_guards}")
    if shown.omitted:
        lines.append(f"# {shown.omitted} `gsgp-export show --all` prints the whole formula.")
    return "\n".join(lines)


def formula_line(graph: Graph, schema: Schema) -> str:
    """The right side of a short formula, on one line."""
    text, shown = PlainText(schema), round_constants(without_idle_guards(graph, schema), schema)
    return text.signed(write(shown.nodes, text)[shown.output])


def formula_latex(graph: Graph, schema: Schema) -> str:
    """The whole formula, for math mode."""
    return _latex(graph, schema, whole=True)[0]


def notebook_latex(graph: Graph, schema: Schema) -> str:
    latex, shown = _latex(graph, schema, whole=False)
    omitted = shown.omitted and f"{shown.omitted} model.latex() has the whole formula."
    if notes := [rf"\text{{{note}}}" for note in (shown.hidden_guards, omitted) if note]:
        latex = r"\begin{array}{l} " + r" \\ ".join([latex, *notes]) + r" \end{array}"
    return rf"$\displaystyle {latex}$"


def term_lines(typesetter: Typesetter, piece: Piece, width: int) -> list[str]:
    if piece.terms and len(piece.text) > width:
        return typesetter.signed_terms(piece.terms)
    return [typesetter.signed(piece)]


def _latex(graph: Graph, schema: Schema, whole: bool) -> tuple[str, Equations]:
    latex = Latex(schema)
    shown = equations(graph, schema, latex, whole)
    lines = []
    for left, right in shown.lines:
        first, *rest = term_lines(latex, right, _LATEX_WIDTH)
        lines += [(left.text, f"= {first}"), *(("", rf"\quad{term}") for term in rest)]
    rows = [f"{left} &{right}".lstrip() for left, right in lines]
    rows += [latex_table(node, schema, latex) for node in shown.lookups]
    used = {node.op for node in graph.nodes}
    rows += latex_definitions(used)
    if len(rows) == 1:
        return " ".join(lines[0]), shown
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}", shown
