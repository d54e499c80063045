"""The Python module, which needs numpy or only the standard library."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gsgp_export.exports.code.conditions import Conditions
from gsgp_export.exports.code.function import table_plan
from gsgp_export.exports.code.straight import assignments, result_names, statements
from gsgp_export.exports.code.syntax import called_helpers, indented, wrapped
from gsgp_export.exports.job import ExportFiles, ExportJob, column_range, gap_words
from gsgp_export.exports.python import PythonOptions, syntax
from gsgp_export.exports.python.kernels import KERNELS
from gsgp_export.exports.python.reading import readers
from gsgp_export.expr.program import Program, Read, block_rows
from gsgp_export.runtime import guards
from gsgp_export.runtime.guards import InputReading, InputTest
from gsgp_export.runtime.outputs import EDGES, FLAGS, PREDICTION
from gsgp_export.schema.cells import has_numeric_levels
from gsgp_export.support.arrays import Floats

_MODULES = ("datetime", "functools", "math", "numbers", "unicodedata")
_LINE = 84

_INTERFACE = '''\
def predict(X):
    """One prediction for each row of an array, a DataFrame, a dict of columns or a list.

    Named columns are matched by name, and their categories are text. In a matrix of numbers a
    category is its index in CATEGORIES, or itself where the levels are numbers. Infinity is
    refused.{columns}
    """
{predict}


def check(X):
    """For each row, the sum of its flags: GAP, UNSEEN_CATEGORY, OUT_OF_RANGE and IMPLAUSIBLE."""
{check}'''
_INTERVAL = '''\
def predict_interval(X):
    """The lower and the upper edges of the predictions' intervals, at level {level}."""
{body}'''

_NUMPY_BODIES = {
    "predict": """\
    X = _matrix(X)
    if np.count_nonzero(np.isinf(X)):
        for row in X[np.isinf(X).any(axis=1)]:
            _refuse_infinity(row)
    return _in_blocks(_prediction, X)""",
    "check": "    return _in_blocks(_flags, _matrix(X)).astype(int)",
    "body": """\
    y = predict(X)
    return _lower(y), _upper(y)""",
}
_PLAIN_BODIES = {
    "predict": """\
    rows = _rows(X)
    for row in rows:
        _refuse_infinity(row)
    return [_prediction(row) for row in rows]""",
    "check": "    return [_flags(row) for row in _rows(X)]",
    "body": """\
    predictions = predict(X)
    return [_lower(y) for y in predictions], [_upper(y) for y in predictions]""",
}
_COLUMNS = "\n\n    A row's prediction has one value for each of TARGETS, in that order."
_SEVERAL_NUMPY_BODIES = {
    **_NUMPY_BODIES,
    "predict": _NUMPY_BODIES["predict"].replace("_in_blocks", "_columns_in_blocks"),
    "body": """\
    y = predict(X).T
    return np.column_stack(_lower(y)), np.column_stack(_upper(y))""",
}


def write(job: ExportJob[PythonOptions]) -> ExportFiles:
    numpy, level = job.options.numpy, job.options.interval
    module, bodies = _Module(job), _NUMPY_BODIES if numpy else _PLAIN_BODIES
    if numpy and job.card.others:
        bodies = _SEVERAL_NUMPY_BODIES
    functions = [
        _INTERFACE.format(**bodies, columns=_COLUMNS * bool(job.card.others)),
        *([] if level is None else [_INTERVAL.format(level=level, **bodies)]),
        module.prediction_function(),
        module.flags_function(),
        *([] if level is None else map(module.edge_function, EDGES)),
    ]
    arithmetic = syntax.NUMPY_HELPERS | KERNELS if numpy else syntax.PLAIN_HELPERS
    helpers = called_helpers("\n".join(functions), arithmetic | module.helpers | readers(job.card))
    code = "\n\n\n".join([*functions, *helpers, *module.tables])
    imports = [f"import {name}" for name in _MODULES if f"{name}." in code]
    head = [
        "\n".join(f"# {line}".rstrip() for line in job.header()),
        "\n".join([*imports, "from collections.abc import Mapping"]),
        *["import numpy as np"] * numpy,
        _constants(job, module, code),
    ]
    return ExportFiles({job.name: ("\n\n".join(head) + f"\n\n\n{code}\n").encode()})


def _constants(job: ExportJob[PythonOptions], module: "_Module", code: str) -> str:
    schema = job.card.schema
    columns = schema.columns
    ranges = (
        f"{column.name!a}: ({', '.join(map(syntax.literal, column_range(column)))})"
        for column in columns
        if column.kind != "category"
    )
    categories = (f"{c.name!a}: {c.categories!a}" for c in columns if c.categories)
    optional = {
        "UNUSED": [schema.names[position] for position in job.card.unused],
        "_DATES": [column.name for column in columns if column.kind == "date"],
        "_TIMES": [column.name for column in columns if column.kind == "time"],
        "_NUMERIC_LEVELS": [c.name for c in columns if has_numeric_levels(c.categories)],
        "_GAP_WORDS": gap_words(schema),
    }
    lines = [
        *_bracketed("FEATURES = (", map(ascii, schema.names), ")"),
        *(
            _bracketed("TARGETS = (", map(ascii, job.card.target_names), ")")
            if job.card.others
            else [f"TARGET = {schema.target!a}"]
        ),
        *(f"PROBABILITY_OF = {label!a}" for label in schema.labels[1:]),
        f"CHECKSUM = {job.card.checksum!a}",
        *_bracketed("RANGES = {", ranges, "}"),
        *_bracketed("CATEGORIES = {", categories, "}"),
        *(f"{flag.name} = {flag.value}" for flag in guards.Flag),
        "",
        *(f"{name} = {value}" for name, value in module.names.constants(code).items()),
    ]
    for name, texts in optional.items():
        lines += _bracketed(f"{name} = (", map(ascii, texts), ")") if texts else []
    return "\n".join(lines + [f"_BLOCK_ROWS = {module.block_rows}"] * module.numpy)


def _bracketed(opening: str, cells: Iterable[str], closing: str) -> list[str]:
    lines = wrapped(list(cells))
    return [opening, *lines, closing] if lines else [opening + closing]


class _Module(Conditions):
    """Writes functions of `x`, which holds a value or a row of values for each input."""

    def __init__(self, job: ExportJob[PythonOptions]) -> None:
        self.job, self.numpy = job, job.options.numpy
        tests, self.helpers = syntax.input_tests(self.numpy, job.card.schema.missing)
        super().__init__(job.card, syntax.NUMPY if self.numpy else syntax.PLAIN, tests)
        self.choice = "np.where({}, {}, {})" if self.numpy else "{1} if {0} else {2}"
        self.nested_choice = "{}" if self.numpy else "({})"
        self.tables: list[str] = []
        self.block_rows = 0

    def tabled(self, tests: Sequence[InputTest], name: str) -> list[str]:
        if not self.numpy:
            return super().tabled(tests, name)
        template, name = self.tests[tests[0].kind], name.upper()
        inputs = np.array([test.position for test in tests])
        fields = {"value": f"x[{self._table(inputs, 'The inputs to test.', f'_{name}_INPUTS')}]"}
        for end in ("low", "high"):
            if f"{{{end}}}" in template:
                ends = np.array([[getattr(test, end)] for test in tests])
                fields[end] = self._table(ends, f"Their {end} ends.", f"_{name}_{end.upper()}")
        return [f"{template.format(**fields)}.any(axis=0)"]

    def effect(self, reading: InputReading) -> str:
        name, index = f"_{self.name_of(reading).upper()}", self.cell(reading.position)
        about = f"The effect of each level of {self.names.inputs[reading.position]}."
        self._table(np.array(reading.effects), about, name)
        # numpy also computes the rows that are not chosen, whose indices may be anything.
        return (
            f'{name}.take({index}.astype(int), mode="clip")'
            if self.numpy
            else f"{name}[int({index})]"
        )

    def prediction_function(self) -> str:
        graph = self.job.outputs[PREDICTION].unchecked
        plan = table_plan(graph) if self.numpy else None
        if plan is None:
            inputs, steps = self.formula(graph)
            lines = statements([*inputs, *steps], self.expressions)
            results, height = result_names(graph), len(lines)
        else:
            program = Program(plan)
            lines, height = self._calls(program), program.height
            results = [f"v[{row}]" for row in range(-program.width, 0)]
        self.block_rows = block_rows(height, len(lines))
        # `predict` has refused infinity by name.
        if tests := [test for test in guards.refusals(self.card) if test.kind != "infinite"]:
            lines += self._any_of(tests, "refused", "is_refused = {}")
            results = [self.choice.format("is_refused", "math.nan", y) for y in results]
        return _function("_prediction(x)", [*lines, f"return {self._packed(results)}"])

    def flags_function(self) -> str:
        lines = ["flags = np.zeros(x.shape[1], dtype=int)" if self.numpy else "flags = 0"]
        if self.job.outputs[FLAGS].reads_predictions:
            prediction = "_prediction(x)"
            if self.numpy and self.card.others:
                # A formula that is a constant gives one number for all rows.
                prediction = f"np.broadcast_arrays(flags, *{prediction})[1:]"
            if tests := [test for test in guards.refusals(self.card) if test.kind == "infinite"]:
                lines += self._any_of(tests, "refused", "has_infinity = {}")
                is_list = self.card.others and not self.numpy
                nan = "[math.nan] * len(TARGETS)" if is_list else "math.nan"
                prediction = self.choice.format("has_infinity", nan, prediction)
            lines.append(f"prediction = {prediction}")
        for flag, tests in guards.flag_tests(self.card).items():
            name = f"flag_{flag.name}".lower()
            if self.numpy:
                lines += self._any_of(tests, name, f"flags[{{}}] |= {flag.name}")
            else:
                lines += [*self._any_of(tests, name, "if {}:"), f"    flags |= {flag.name}"]
        return _function("_flags(x)", [*lines, "return flags"])

    def edge_function(self, name: str) -> str:
        graph = self.job.outputs[name].graph
        steps = assignments(graph, replace(self.expressions, input=self.prediction))
        lines = [
            *statements(steps, self.expressions),
            f"return {self._packed(result_names(graph))}",
        ]
        return _function(f"_{name}(prediction)", lines)

    def _packed(self, values: list[str]) -> str:
        """One target's value alone, and several targets' as a list."""
        return values[0] if len(values) == 1 else f"[{', '.join(values)}]"

    def _any_of(self, tests: Sequence[InputTest], name: str, statement: str) -> list[str]:
        """A statement whose blank holds whether any of the tests finds something."""
        conditions, either = self.alternatives(tests, name), "|" if self.numpy else "or"
        code = f" {either} ".join(conditions)
        if len(code) + len(statement) > _LINE and conditions[1:]:
            code = "\n    " + f"\n    {either} ".join(conditions) + "\n"
            code = code if "[{}]" in statement else f"({code})"
        return statement.format(code).split("\n")

    def _calls(self, program: Program) -> list[str]:
        lines = [
            "# Each row of v holds one value of the formula, for all the rows of the block.",
            f"v = np.empty(({program.height}, x.shape[1]))",
            f"v[:{program.n_inputs}] = x",
            f"v[{program.ones}] = 1.0",
        ]
        for function, arguments, out in program.calls:
            name = ("np." if isinstance(function, np.ufunc) else "_") + function.__name__
            about = f"The {{}} for {name}() into v[{out.start}:{out.stop}]."
            texts = [self._argument(argument, about) for argument in arguments]
            lines.append(f"{name}({', '.join(texts)}, out=v[{out.start}:{out.stop}])")
        return lines

    def _argument(self, argument: Read | Floats, about: str) -> str:
        if not isinstance(argument, Read):
            if not argument.ndim:
                return syntax.literal(argument.item())
            return self._table(argument, about.format("weights or other constants"))
        rows = argument.rows
        if isinstance(rows, slice):
            return f"v[{rows.start}:{rows.stop}]"
        return f"v[{self._table(rows, about.format('rows of v that are read'))}]"

    def _table(self, values: np.ndarray, about: str, name: str = "") -> str:
        name = name or f"_TABLE_{len(self.tables) + 1}"
        spell = syntax.literal if values.dtype.kind == "f" else str
        opening, closing = ("np.array([", "])") if self.numpy else ("(", ")")
        closing += f".reshape{values.shape}" * (values.ndim > 1)
        lines = _bracketed(f"{name} = {opening}", map(spell, values.ravel().tolist()), closing)
        self.tables.append("\n".join([f"# {about}", *lines]))
        return name


def _function(signature: str, lines: list[str]) -> str:
    return "\n".join([f"def {signature}:", *indented(lines)])
