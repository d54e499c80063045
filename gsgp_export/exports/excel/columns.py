"""The columns of the sheet that predicts: the inputs, the outputs, and the steps between them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from openpyxl.utils import get_column_letter

from gsgp_export.errors import GSGPError
from gsgp_export.exports.code.conditions import Conditions
from gsgp_export.exports.code.function import is_straight
from gsgp_export.exports.code.straight import Assignment, assignments, result_names
from gsgp_export.exports.excel import ExcelOptions
from gsgp_export.exports.excel.syntax import expressions, literal
from gsgp_export.exports.job import ExportJob
from gsgp_export.exports.language import HostLimitError
from gsgp_export.runtime import guards
from gsgp_export.runtime.guards import InputReading, InputTest
from gsgp_export.runtime.outputs import EDGES, FLAGS, PREDICTION

TABLE, LEVELS_SHEET = "Predictions", "Levels"
# Stands for the row's number in a formula.
ROW = "\0"
# The serial number of 1970-01-01.
EPOCH_SERIAL = 25569

_MOST_COLUMNS, _MOST_ROWS, _MOST_CHARACTERS = 16384, 1_048_576, 8192
# Among more levels, comparing a cell with each of them makes the sheet slow.
_MOST_COMPARED = 100
# Conditions in one cell. OR takes 255, and each is up to 80 characters long.
_MOST_CONDITIONS = 60
# A formula with more references is easier to read with A1 than with its columns' names.
_MOST_NAMED = 40
_COMMON_GAPS = ("", "NA", "N/A", "NaN", "null", "?")
_TESTS = {
    **dict.fromkeys(("gap", "unseen"), '{value}=""'),
    # Text is above every number.
    "outside": 'IF({value}="",FALSE,OR({value}<{low},{value}>{high}))',
    "implausible": "IFERROR(OR({value}<{low},{value}>{high}),FALSE)",
}
_NUMBERS = {
    "number": "{0}+0",
    # Rounding to a millisecond takes away the error of the serial number.
    "date": f"ROUND(({{0}}-{EPOCH_SERIAL})*86400,3)/86400",
    "time": "ROUND({0}*86400,3)/3600",
}
_WORD = re.compile(r'"[^"]*"|\b[a-z]\w*')


def level_range(position: int, count: int) -> str:
    """The cells of a column of the sheet of levels, below its heading."""
    letter = get_column_letter(position + 1)
    return f"{LEVELS_SHEET}!${letter}$2:${letter}${count + 1}"


class _CellConditions(Conditions):
    """Each input has a column that holds a number or a level's index, or else empty text."""

    choice = "IF({},{},{})"
    nested_choice = "{}"

    def __init__(self, job: ExportJob[ExcelOptions]) -> None:
        is_short = is_straight(job.outputs[PREDICTION].unchecked)
        super().__init__(job.card, expressions(is_short), _TESTS)
        self.predictions = job.column_names(PREDICTION)
        self.effects: list[InputReading] = []

    def cell(self, position: int) -> str:
        return self.names.inputs[position].lower()

    def prediction(self, target: int) -> str:
        return self.predictions[target]

    def is_level(self, position: int, level: int) -> str:
        return f"{self.cell(position)}={level}"

    def effect(self, reading: InputReading) -> str:
        cells = level_range(len(self.columns) + len(self.effects), len(reading.effects))
        self.effects.append(reading)
        return f"INDEX({cells},{self.cell(reading.position)}+1)"


class SheetColumns:
    """The formulas of one row, in which ROW stands for its number.

    Attributes
    ----------
    outputs, steps : dict of str to str
        By heading, the formulas of the columns that follow the inputs, in order.
    effects : list of InputReading
        The tables that the formulas expect on the sheet of levels, after a column for each input.
    """

    def __init__(self, job: ExportJob[ExcelOptions]) -> None:
        self._job, graph = job, job.outputs[PREDICTION].unchecked
        self._rows = _CellConditions(job)
        self.effects = self._rows.effects
        n_inputs = graph.n_inputs
        self._outputs: dict[str, str] = {}
        is_empty = f"COUNTA(A{ROW}:{get_column_letter(n_inputs)}{ROW})=0" if n_inputs else "FALSE"
        self._steps = {"is_empty": is_empty}
        for position in range(n_inputs):
            self._steps[self._rows.cell(position)] = self._read(position)
        self._add_predictions()
        self._add_flags()
        for name in EDGES if job.options.interval is not None else ():
            syntax = replace(self._rows.expressions, input=self._rows.prediction)
            edge = job.outputs[name].graph
            self._add(assignments(edge, syntax, f"{name}_edge"))
            results = map(self._taken, result_names(edge, f"{name}_edge"))
            self._outputs |= zip(job.column_names(name), results, strict=True)
        self._places = {name: k for k, name in enumerate([*self._outputs, *self._steps], n_inputs)}
        if (width := n_inputs + len(self._places)) > _MOST_COLUMNS:
            raise HostLimitError(f"The sheet would need {width:,} columns, and Excel has 16,384.")
        self.outputs = {name: self._formula(code, True) for name, code in self._outputs.items()}
        self.steps = {name: self._formula(code, False) for name, code in self._steps.items()}
        self.steps["is_empty"] = is_empty

    def _read(self, position: int) -> str:
        schema = self._job.card.schema
        column, cell = schema.columns[position], f"{get_column_letter(position + 1)}{ROW}"
        if column.kind == "category":
            return self._level_index(position, cell, len(column.categories))
        words = ('"' + w.replace('"', '""') + '"' for w in (*_COMMON_GAPS, *schema.missing_words))
        is_gap = f"OR(TRIM({cell})={{{','.join(words)}}})"
        value = number = _NUMBERS[column.kind].format(cell)
        for marker in schema.missing:
            value = f'IF({number}={literal(marker)},"",{value})'
        return f'IF(ISERROR({cell}),"",IF({is_gap},"",{value}))'

    def _level_index(self, position: int, cell: str, count: int) -> str:
        if count >= _MOST_ROWS:
            raise GSGPError(
                f"A sheet lists at most {_MOST_ROWS - 1:,} levels, and a column has {count:,}. "
                "Export in another language."
            )
        levels, key = level_range(position, count), f"LOWER(TRIM({cell}))"
        found = f"EXACT(LOWER(TRIM({levels})),{key})"
        # The first level has the index 0. Without a match, this divides by zero.
        index = f'IFERROR(SUMPRODUCT({found}*(ROW({levels})-2))/SUMPRODUCT(--{found}),"")'
        if count <= _MOST_COMPARED:
            return index
        # MATCH is quick, but takes * and ? for wildcards. So what it finds is only a guess.
        guess = f"guess_{position}"
        self._steps[guess] = f"IFERROR(MATCH(TRIM({cell}),{levels},0),1)"
        is_right = f"IFERROR(EXACT(LOWER(TRIM(INDEX({levels},{guess}))),{key}),FALSE)"
        return f'IF({is_right},{guess}-1,IF(ISBLANK({cell}),"",{index}))'

    def _add(self, steps: Iterable[Assignment]) -> None:
        self._steps |= {name: " ".join(parts) for name, parts in steps}

    def _taken(self, name: str) -> str:
        """A result's code, which moves into its output's cell unless another step reads it."""
        is_read = any(re.search(rf"\b{name}\b", code) for code in self._steps.values())
        # Several targets may have one formula, and then one result is another's.
        return name if is_read or self._job.card.others else self._steps.pop(name)

    def _any_of(self, tests: Sequence[InputTest], name: str) -> str:
        """Whether any test finds something. No cell is infinite."""
        conditions = self._rows.alternatives([t for t in tests if t.kind != "infinite"], name)
        if len(conditions) > _MOST_CONDITIONS:
            starts = range(0, len(conditions), _MOST_CONDITIONS)
            runs = {f"{name}_{k}": conditions[k : k + _MOST_CONDITIONS] for k in starts}
            self._steps |= {part: f"OR({','.join(run)})" for part, run in runs.items()}
            conditions = list(runs)
        return f"OR({','.join(conditions)})" if conditions[1:] else "".join(conditions)

    def _add_predictions(self) -> None:
        graph = self._job.outputs[PREDICTION].unchecked
        for steps in self._rows.formula(graph):
            self._add(steps)
        if refused := self._any_of(guards.refusals(self._job.card), "is_refused"):
            self._steps["is_refused"] = refused
        for name, y in zip(self._rows.predictions, result_names(graph), strict=True):
            code = self._taken(y)
            self._outputs[name] = f"IF(is_refused,NA(),{code})" if refused else code

    def _add_flags(self) -> None:
        terms = []
        for flag, tests in guards.flag_tests(self._job.card).items():
            name = f"flag_{flag.name}".lower()
            if condition := self._any_of(tests, name):
                self._steps[name] = condition
                terms.append(f"IF({name},{flag.value},0)")
        self._outputs[FLAGS] = "+".join(terms) or "0"

    def _formula(self, code: str, is_output: bool) -> str:
        """The code with references in place of names, giving empty text for an empty row."""
        code = f'IF(is_empty,"",{code})'
        is_named = is_output and len(_WORD.findall(code)) <= _MOST_NAMED

        def reference(word: re.Match[str]) -> str:
            if word[0] not in self._places:
                return word[0]
            if is_named:
                return f"{TABLE}[[#This Row],[{word[0]}]]"
            return f"{get_column_letter(self._places[word[0]] + 1)}{ROW}"

        formula = _WORD.sub(reference, code)
        # A row's number has up to 7 digits.
        if len(formula) + 6 * formula.count(ROW) > _MOST_CHARACTERS:
            raise HostLimitError("A cell would pass Excel's limit of 8,192 characters.")
        return formula
