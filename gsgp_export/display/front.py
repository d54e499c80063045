"""The table of a model's formulas: size against error, with each formula's text."""

import shutil
from collections.abc import Callable
from typing import NamedTuple

from gsgp_export.display.equations import SHORT_SIZE
from gsgp_export.display.formula import formula_line
from gsgp_export.display.numbers import table_number
from gsgp_export.expr.graph import Graph
from gsgp_export.expr.size import graph_size, size_text, written_size
from gsgp_export.runtime.measures import error_name, from_validation
from gsgp_export.storage.record import Record

# Up to this size a formula fits in a few lines, and a person can follow it.
READABLE_NODES = 100
# The text keeps this many characters even in a narrow terminal, where the line then wraps.
_LEAST_TEXT = 24
# The width where there is no terminal, as when the output goes to a file.
_DEFAULT_WIDTH = 120
_LEAVE_ONE_OUT = "Leave-one-out"


class FormulaRow(NamedTuple):
    """One of a model's formulas.

    Attributes
    ----------
    number : int
        From 1, for `Model.pick` and `--formula`.
    nodes : int
        Its size.
    validation_rmse, held_out_rmse : float or None
        The error that the search estimated, and the one measured on rows that it did not see.
    default : bool
        Whether it is the one in use.
    is_law : bool
        Whether the search found that it leaves nothing but noise or rounding unexplained.
    text : str or None
        The right side on one line, with rounded constants. None if it is too long to read.
    curve : str
        The name of the standard curve that it is, or "".
    validation_error, held_out_error : float or None
        The same two in the measure that was fitted: the RMSE, the log loss or the mean deviance.
        Under those last two, `validation_rmse` is None.
    table_nodes : int
        How many of the nodes are numbers in tables of effects, which the text only names.
    """

    number: int
    nodes: int
    validation_rmse: float | None
    held_out_rmse: float | None
    default: bool
    is_law: bool
    text: str | None
    curve: str = ""
    validation_error: float | None = None
    held_out_error: float | None = None
    table_nodes: int = 0

    @property
    def label(self) -> str:
        """The text as tables show it, with a law marked and a standard curve named."""
        named = f"  ({self.curve})" * bool(self.curve)
        return "law: " * self.is_law + (self.text or "(too long to read)") + named


class FormulaTable(list[FormulaRow]):
    """A model's formulas in rising order of size: a list that prints as a table."""

    def __init__(self, rows: list[FormulaRow], validation_title: str, held_out_title: str) -> None:
        super().__init__(rows)
        self.validation_title, self.held_out_title = validation_title, held_out_title

    def __repr__(self) -> str:
        columns = {
            "Formula": [f"{'* ' * row.default}{row.number}" for row in self],
            "Nodes": [size_text(row.nodes) for row in self],
            self.validation_title: [table_number(row.validation_error) for row in self],
            self.held_out_title: [table_number(row.held_out_error) for row in self],
        }
        if self.held_out_title.startswith(_LEAVE_ONE_OUT):
            # It is the same estimate.
            del columns[self.validation_title]
        filled = [[title, *cells] for title, cells in columns.items() if set(cells) != {"-"}]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in filled]
        title, *lines = ["  ".join(line) for line in zip(*padded, strict=True)]
        width = shutil.get_terminal_size((_DEFAULT_WIDTH, 0)).columns
        room = max(width - len(title) - 2, _LEAST_TEXT)
        rows = (f"{line}  {_cut(row.label, room)}" for line, row in zip(lines, self, strict=True))
        return "\n".join([title, *rows])

    def best_readable(self) -> FormulaRow | None:
        """The default if it is readable, and otherwise the most accurate formula that is."""
        readable = [row for row in self if row.nodes - row.table_nodes <= READABLE_NODES]
        return next((row for row in readable if row.default), readable[-1] if readable else None)


def formula_table(record: Record, readable: Callable[[int], Graph]) -> FormulaTable:
    """`readable` gives the form to show of a formula, by its number."""
    rows, schema = [], record.schema
    for number, formula in enumerate(record.formulas, 1):
        size, written = graph_size(formula.graph), written_size(formula.graph)
        # Simplifying a large formula takes long, and it would not be shown anyway.
        text = formula_line(readable(number), record.schema) if written <= SHORT_SIZE else None
        root, scores = formula.validation_rmse, formula.held_out
        rmses = root if schema.loss == "squared" else None, scores.rmse if scores else None
        errors = root and from_validation(schema, root), scores.error if scores else None
        marks = number == record.default + 1, formula.is_law
        rows.append(
            FormulaRow(number, size, *rmses, *marks, text, formula.curve, *errors, size - written)
        )
    title = f"Validation {error_name(schema)}" + " of log" * record.has_log_target
    return FormulaTable(rows, title, held_out_title(record))


def held_out_title(record: Record) -> str:
    """What the formulas' scores are called."""
    return f"{scoring_name(record)} {error_name(record.schema)}"


def scoring_name(record: Record) -> str:
    """How the rows that the scores come from were kept unseen."""
    if record.training and record.training.leave_one_out:
        return _LEAVE_ONE_OUT
    return "Cross-validated" if record.training and record.training.cross_validated else "Held-out"


def curve_comment(record: Record) -> str:
    """A line that names the default formula's standard curve, or "" if it is none."""
    if not (name := record.formulas[record.default].curve):
        return ""
    return f"Standard curve{' of the logarithm' * record.has_log_target}: {name}."


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - 3] + "..."
