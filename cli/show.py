"""`gsgp-export show`."""

import json
from typing import TYPE_CHECKING, Any

import click

from gsgp_export.cli.model_options import FormulaChoice, formula_option, open_model
from gsgp_export.support.messages import counted

if TYPE_CHECKING:
    from gsgp_export.model import Model


@click.command()
@click.argument("path", metavar="MODEL")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "latex", "sympy", "json"]),
    default="text",
    show_default=True,
    help="text and latex round the constants; sympy and json keep every digit.",
)
@click.option("--all", "whole", is_flag=True, help="Print every term, and every level's effect.")
@formula_option
def show(path: str, form: str, whole: bool, formula: FormulaChoice) -> None:
    """Print a model's formula, its size and its error.

    \b
    Example:
      gsgp-export show best.pkl
      gsgp-export show best.pkl --formula 3 --format latex
    """
    model = open_model(path, formula)
    if form == "text":
        click.echo(under_names({name: summary(m, whole) for name, m in model.targets.items()}))
    elif form == "latex":
        _print_latex(model)
    elif form == "sympy":
        texts = {name: _sympy_text(part) for name, part in model.targets.items()}
        click.echo(under_names(texts, "# "))
    else:
        described = {name: _description(part) for name, part in model.targets.items()}
        if len(described) > 1:
            for part in described.values():
                del part["checksum"]
            whole_model = {"targets": described, "checksum": model.card.checksum}
        else:
            [whole_model] = described.values()
        click.echo(json.dumps(whole_model, indent=2))


def under_names(texts: dict[str, str], mark: str = "") -> str:
    """One target's text alone, and several targets' each under a heading."""
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n\n".join(f"{mark}== Target {name!r} ==\n{text}" for name, text in texts.items())


def summary(model: "Model", whole: bool = False) -> str:
    """The formula, its size and error, and the table of the model's other formulas."""
    from gsgp_export.display.comparison import comparison_text, meaning_comment
    from gsgp_export.display.constants import constants_text
    from gsgp_export.display.front import curve_comment, held_out_title
    from gsgp_export.display.numbers import table_number
    from gsgp_export.expr.size import graph_size, size_text, written_size

    facts = f"Size: {size_text(model.n_nodes)} node{'s' * (model.n_nodes != 1)}"
    if (simplified := graph_size(model.readable)) < model.n_nodes:
        facts += f", or {size_text(simplified)} as simplified"
    if tabled := model.n_nodes - written_size(model.formula.graph):
        facts += f"; {tabled:,} are the numbers in its tables"
    if scores := model.formula.held_out:
        refitted = model.record.training and model.record.training.refitted
        facts += f"\n{held_out_title(model.record)}: {table_number(scores.error)}"
        facts += f", on {scores.rows:,} rows"
        facts += ", before the refit on all rows" if refitted else ""
        if others := [each.held_out for each in model.record.baselines if each.held_out]:
            facts += f"\n{comparison_text(model.schema, [scores, *others])}"
    comments = curve_comment(model.record), meaning_comment(model.schema)
    parts = [model.text(whole), "\n".join(filter(None, [*comments, facts]))]
    if model.estimates:
        parts.insert(1, constants_text(model.estimates, model.schema))
    if len(model.formulas) > 1:
        parts.append(front_table(model))
    return "\n\n".join(parts)


def front_table(model: "Model") -> str:
    """The size/error table, and how to pick from it."""
    choice = "N,M,... (a number for each target)" if model.schema.other_targets else "N"
    return (
        f"{model.formulas}\n* is in use. --formula {choice} picks another, in show and the exports."
    )


def constants_json(model: "Model") -> dict[str, Any]:
    """The constants and how well they fit, where the formula has any such record."""
    if not model.estimates:
        return {}
    facts = ("constants", "residual_error", "degrees_of_freedom", "chi_squared", "converged")
    return {name: getattr(model.estimates, name) for name in facts}


def _print_latex(model: "Model") -> None:
    from gsgp_export.display.idle_guards import HIDDEN_GUARDS, without_idle_guards

    click.echo(model.latex())
    parts = model.targets.values()
    if any(without_idle_guards(m.readable, m.schema) is not m.readable for m in parts):
        click.echo(HIDDEN_GUARDS, err=True)


def _sympy_text(model: "Model") -> str:
    from gsgp_export.symbolic.source import sympy_source

    definitions, result = sympy_source(model.readable, model.schema)
    if definitions:
        click.echo(
            "The formula is too large or too deep for one expression, so here "
            f"{'are' if len(definitions) > 1 else 'is'} {counted(len(definitions), 'definition')} "
            "in order, and then the result.",
            err=True,
        )
    return "\n".join([*(f"{name} = {text}" for name, text in definitions.items()), result])


def _description(model: "Model") -> dict[str, Any]:
    import msgspec

    from gsgp_export.symbolic.source import sympy_source

    definitions, result = sympy_source(model.readable, model.schema)
    inputs = zip(msgspec.to_builtins(model.schema.columns), model.symbols, strict=True)
    description = {
        "target": model.schema.target,
        "loss": model.schema.loss,
        "probability_of": model.schema.probability_of,
        "inputs": [{**column, "symbol": symbol.name} for column, symbol in inputs],
        "definitions": definitions,
        "formula": result,
        "effects": {name: table._asdict() for name, table in model.effects.items()},
        "n_nodes": _exact_in_json(model.n_nodes),
        "held_out": model.formula.held_out,
        "formulas": [
            {**row._asdict(), "nodes": _exact_in_json(row.nodes)} for row in model.formulas
        ],
        **constants_json(model),
        "checksum": model.card.checksum,
    }
    # The trip through msgspec turns an error that overflowed into null.
    return dict(json.loads(msgspec.json.encode(description)))


def _exact_in_json(size: int) -> int | None:
    return size if size < 2**53 else None
