"""The query: a table's columns, with the prediction, its flags and its interval beside them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gsgp_export.errors import GSGPError
from gsgp_export.exports.code.conditions import Conditions
from gsgp_export.exports.code.function import SHORT_FORMULA
from gsgp_export.exports.code.straight import assignments, result_names
from gsgp_export.exports.code.syntax import indented
from gsgp_export.exports.job import ExportFiles, ExportJob
from gsgp_export.exports.language import HostLimitError
from gsgp_export.exports.sql import POSTGRES_LARGEST, SqlOptions
from gsgp_export.exports.sql.dialects import DIALECTS, identifier, indexed_lookup, string
from gsgp_export.exports.sql.layers import MOST_LAYERS, layers
from gsgp_export.exports.sql.magnitudes import LIMITED, with_limits
from gsgp_export.expr.graph import AnyGraph, lookups
from gsgp_export.runtime import guards
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.guards import InputReading, InputTest
from gsgp_export.runtime.outputs import EDGES, FLAGS, PREDICTION
from gsgp_export.schema.schema import Column
from gsgp_export.support.messages import quote

_LINE = 88
# Far inside the sizes that the PostgreSQL query takes for infinity and for 0.
_USUAL = POSTGRES_LARGEST**0.5
# Longer chains of OR are bracketed, since each link is a level of depth.
_MOST_LINKS = 100
# Marks where a line breaks. A user's text may hold line breaks, which indenting must not touch.
_BREAK = "\0"
_JIT_ADVICE = "Run SET jit = off first, or compiling this query can take longer than running it."
# Up to this many levels a CASE reads better than a table with an index, and is about as fast.
_MOST_CASES = 32
_TRUTHS = {"true": "1", "false": "0"}


def write(job: ExportJob[SqlOptions]) -> ExportFiles:
    _check_names(job)
    query = _Query(job)
    lines = query.for_sqlite() if job.options.dialect == "sqlite" else query.for_others()
    flags = ", ".join(f"{flag.value} {flag.name}" for flag in guards.Flag)
    header = [*job.header(), "", "flags is 0 for a sound row, else the sum of:", f"  {flags}"]
    notes: tuple[str, ...] = ()
    if job.options.dialect == "postgres":
        header += [
            "PostgreSQL stops at an overflow or underflow. So where arithmetic could have one, a",
            f"value past {POSTGRES_LARGEST} counts as infinite, and one below its inverse as 0.",
        ]
        if len(job.graph.nodes) > SHORT_FORMULA:
            notes = (_JIT_ADVICE,)
            header.append(_JIT_ADVICE)
    text = "\n".join([*(f"-- {line}".rstrip() for line in header), "", *lines]) + "\n"
    return ExportFiles({job.name: text.encode()}, notes)


def _check_names(job: ExportJob[SqlOptions]) -> None:
    if any("\0" in level for column in job.card.schema.columns for level in column.categories):
        raise GSGPError("SQL cannot hold a level with a NUL character. Remove it, and train again.")
    added = [column for name in job.outputs for column in job.column_names(name)]
    seen: dict[bytes, str] = {}
    for name in [*job.card.schema.names, *added]:
        # PostgreSQL keeps 63 bytes of a name, and the others ignore the case of ASCII letters.
        key = name.encode()[:63] if job.options.dialect == "postgres" else name.encode().lower()
        if key in seen or not name or "\0" in name:
            clash = f" beside {quote(seen[key])}" if key in seen else ""
            raise GSGPError(
                f"The query cannot have a column {quote(name)}{clash}. It adds "
                f"{', '.join(added)} to the inputs. Rename the input, and train again."
            )
        seen[key] = name


class _SqlConditions(Conditions):
    """Each input is a column that holds a number or a level's text, or else NULL."""

    choice = "CASE WHEN {} THEN {} ELSE {} END"
    nested_choice = "{}"
    has_text_categories = True

    def __init__(
        self, card: Card, dialect: str, predictions: Sequence[str], graph: AnyGraph
    ) -> None:
        self.dialect, self._name_of_dialect, self._predictions = (
            DIALECTS[dialect],
            dialect,
            predictions,
        )
        tests = {
            **dict.fromkeys(("gap", "unseen"), "{value} IS NULL"),
            **dict.fromkeys(("outside", "implausible"), "{value} NOT BETWEEN {low} AND {high}"),
            "infinite": f"abs({{value}}) = {self.dialect.infinity}",
        }
        super().__init__(card, self.dialect.expressions(), tests)
        # One guard for each input reads better than one for each use, where it suits their sizes.
        ends = [end for c in self.columns for end in (c.low, c.high, c.fill)]
        ends += [value for node in lookups(graph.nodes) for value in node.values]
        self._limits_inputs = dialect == "postgres" and all(
            1 / _USUAL < abs(end) < _USUAL for end in ends if end
        )
        if self._limits_inputs:
            rewrite = partial(with_limits, has_limited_inputs=True)
            self.expressions = replace(self.expressions, rewrite=rewrite)
        self._spellings = list(map(_spellings, self.columns))
        self._keys = [[list(map(self._lowered, texts)) for texts in c] for c in self._spellings]

    def cell(self, position: int) -> str:
        return self.names.inputs[position].lower()

    def prediction(self, target: int) -> str:
        return self._predictions[target]

    def is_level(self, position: int, level: int) -> str:
        keys = self._keys[position][level]
        test = f"IN ({', '.join(keys)})" if keys[1:] else f"= {keys[0]}"
        return f"{self.cell(position)} {test}"

    def number(self, position: int) -> str:
        if not self._keys[position]:
            return self.cell(position)
        return self._by_level(position, range(len(self._keys[position])))

    def effect(self, reading: InputReading) -> str:
        return self._by_level(reading.position, reading.effects)

    def _by_level(self, position: int, numbers: Sequence[float]) -> str:
        """The number for a category's level."""
        if len(numbers) <= _MOST_CASES:
            cases = (
                f"WHEN {self.is_level(position, level)} THEN {self.dialect.literal(number)}"
                for level, number in enumerate(numbers)
            )
            return f"CASE {_BREAK.join(cases)} END"
        table: dict[str, float] = {}
        for texts, number in zip(self._spellings[position], numbers, strict=True):
            for key in (key for text in texts for key in _lower_cases(text)):
                table.setdefault(key, float(number))
        return indexed_lookup(self.cell(position), table, self._name_of_dialect, _BREAK)

    def read(self, reading: InputReading) -> str:
        code = super().read(reading)
        if self.columns[reading.position].categories or reading.kind == "missing":
            # PostgreSQL gives a choice between literals the type numeric.
            return f"CAST({code} AS float8)" if self._name_of_dialect == "postgres" else code
        cell, fill = self.cell(reading.position), reading.fill
        value = self.expressions.lines[LIMITED].format(cell) if self._limits_inputs else cell
        return value if fill is None else f"coalesce({value}, {self.dialect.literal(fill)})"

    def from_source(self, position: int) -> str:
        """The code that reads an input from the table."""
        column = self.columns[position]
        # SQLite would take an unknown name for text, unless it follows a table's.
        source = f"source.{identifier(column.name)}"
        if column.kind == "category":
            key = f"lower(trim(CAST({source} AS TEXT)))"
            known = ", ".join(key for keys in self._keys[position] for key in keys)
            return f"CASE WHEN {key} IN ({known}) THEN {key} END"
        is_truth = column.kind == "number" and (column.low, column.high) == (0, 1)
        code = self.dialect.readers["truth" if is_truth else column.kind].format(source)
        for marker in self.card.schema.missing:
            code = f"nullif({code}, {self.dialect.literal(marker)})"
        return code

    def any_of(self, tests: Sequence[InputTest]) -> str:
        """Whether any of the tests finds something."""
        conditions = self.alternatives(tests, "")
        joint = " OR " if sum(map(len, conditions)) < _LINE else f"{_BREAK}OR "
        runs = [conditions[k : k + _MOST_LINKS] for k in range(0, len(conditions), _MOST_LINKS)]
        return joint.join(f"({joint.join(run)})" if runs[1:] else joint.join(run) for run in runs)

    def _lowered(self, text: str) -> str:
        """Databases differ on the case of other letters than ASCII's, so they lower those."""
        if text.isascii():
            return string(text.lower(), self._name_of_dialect)
        return f"lower({string(text, self._name_of_dialect)})"


def _spellings(column: Column) -> list[list[str]]:
    """For each level, the texts that a database makes of it."""
    levels = [[level] for level in column.categories]
    taken = {level.lower() for level in column.categories}
    for spellings in levels:
        with suppress(ValueError):
            value = float(_TRUTHS.get(spellings[0].lower(), spellings[0]))
            if abs(value) < 2**53:
                whole = repr(value).removesuffix(".0")
                truths = [word for word, digit in _TRUTHS.items() if digit == whole]
                spellings += sorted({repr(value), whole, *truths} - taken)
                taken.update(spellings)
    return [[text.strip(" ") for text in spellings] for spellings in levels]


def _lower_cases(text: str) -> list[str]:
    """What `lower` may give: by ASCII's rule, by Unicode's letter by letter, or by its full one."""
    if text.isascii():
        return [text.lower()]
    return [text.encode().lower().decode(), "".join(c.lower()[0] for c in text), text.lower()]


class _Query:
    """Holds the code of every named value, and writes the subqueries that compute them."""

    def __init__(self, job: ExportJob[SqlOptions]) -> None:
        self.job, self.dialect = job, DIALECTS[job.options.dialect]
        self.predictions = job.column_names(PREDICTION)
        self.rows = _SqlConditions(job.card, job.options.dialect, self.predictions, job.graph)
        self.table = ".".join(map(identifier, job.options.table_path))
        self.values: dict[str, str] = {}
        self._add_predictions()
        self._add_flags()
        for name in EDGES if job.options.interval is not None else ():
            self._add_edge(name)
        self.added = [column for name in job.outputs for column in job.column_names(name)]

    def for_others(self) -> list[str]:
        """DuckDB carries the table's row through the subqueries; PostgreSQL joins them to it."""
        inputs = self._inputs(range(len(self.rows.columns)))
        if self.job.options.dialect == "duckdb":
            first = {"source_row": "struct_pack(*COLUMNS(source.*))"} | inputs
            return self._chain(first, self.added, f"{self.table} AS source", "source_row")
        return [
            f"SELECT source.*, {', '.join(f'result.{name}' for name in self.added)}",
            f"FROM {self.table} AS source, LATERAL (",
            *indented(self._chain(inputs, self.added)),
            ") AS result",
        ]

    def for_sqlite(self) -> list[str]:
        """Each added column is a subquery. The predictions come first, since the rest read them."""
        used = [k for k in range(len(self.rows.columns)) if k not in self.job.card.unused]
        predicted = [self._scalar(name, self._inputs(used)) for name in self.predictions]
        known = {name: f"source.{name}" for name in self.predictions}
        for name in self.predictions:
            del self.values[name]
        all_inputs = self._inputs(range(len(self.rows.columns)))
        derived = [self._scalar(FLAGS, known | all_inputs)]
        for name in self.added[len(known) + 1 :]:
            is_one_step = len(layers(list(known), self.values, [name])) == 1
            code = f"{self.values[name]} AS {name}"
            derived.append(_broken(code) if is_one_step else self._scalar(name, known))
        unset = ", ".join(f"NULL AS {name}" for name in self.predictions)
        inner = [
            *_select_list(["source.*", *predicted]),
            "-- If the table has a column of this name already, SQLite stops here at an ambiguity.",
            f"FROM {self.table} AS source, (SELECT {unset})",
            f"WHERE {' AND '.join(f'{name} IS NULL' for name in self.predictions)}",
            self.dialect.fence,
        ]
        return [*_select_list(["source.*", *derived]), "FROM (", *indented(inner), ") AS source"]

    def _scalar(self, name: str, first: dict[str, str]) -> list[str]:
        return ["(", *indented(self._chain(first, [name])), f") AS {name}"]

    def _inputs(self, positions: Iterable[int]) -> dict[str, str]:
        return {self.rows.cell(position): self.rows.from_source(position) for position in positions}

    def _chain(
        self, first: dict[str, str], wanted: list[str], source: str = "", carried: str = ""
    ) -> list[str]:
        """A query that leads from the first columns to the wanted, and passes `carried` on."""
        chain = layers(list(first), self.values, wanted)
        widest = max(len(first), *(len(passed) + len(made) for passed, made in chain))
        if len(chain) > MOST_LAYERS or widest > self.dialect.most_columns:
            raise HostLimitError(
                f"The query would need {len(chain):,} nested steps of up to {widest:,} columns, "
                f"and {self.job.options.dialect} takes about {MOST_LAYERS} of "
                f"{self.dialect.most_columns:,}."
            )
        selects = [[f"{code} AS {name}" for name, code in first.items()] or ["1"]]
        for passed, made in chain[:-1]:
            passed = [carried] * bool(carried) + passed
            names = [", ".join(passed[start : start + 6]) for start in range(0, len(passed), 6)]
            selects.append([*names, *(f"{self.values[name]} AS {name}" for name in made)])
        last = [f"{self.values[n]} AS {n}" if n in chain[-1][1] else n for n in wanted]
        lines = []
        for count, columns in enumerate(selects):
            tail = " ".join(filter(None, [source and f"FROM {source}", self.dialect.fence]))
            source = f"gsgp_step_{count}"
            lines.append(f"{'),' if count else 'WITH'} {source} AS (")
            lines += indented([*_select_list(map(_broken, columns)), tail])
        last = [f"{carried}.*"] * bool(carried) + last
        return [*lines, ")", *_select_list(map(_broken, last)), f"FROM {source}"]

    def _add(self, steps: Iterable[tuple[str, list[str]]]) -> None:
        for name, parts in steps:
            self.values[name] = (" " if sum(map(len, parts)) < _LINE else _BREAK).join(parts)

    def _add_predictions(self) -> None:
        graph = self.job.outputs[PREDICTION].unchecked
        for steps in self.rows.formula(graph):
            self._add(steps)
        tests = self.rows.refusals()
        if tests:
            self.values["is_refused"] = self.rows.any_of(tests)
        refused = "WHEN is_refused THEN NULL " * bool(tests)
        for name, y in zip(self.predictions, result_names(graph), strict=True):
            finite = f"WHEN abs({y}) < {self.dialect.infinity} THEN {y}"
            self.values[name] = f"CASE {refused}{finite} END"

    def _add_flags(self) -> None:
        tests = guards.flag_tests(self.job.card)
        terms = [
            f"CASE WHEN {self.rows.any_of(alike)} THEN {flag.value} ELSE 0 END"
            for flag, alike in tests.items()
        ]
        self.values[FLAGS] = f"{_BREAK}| ".join(terms) or "0"

    def _add_edge(self, name: str) -> None:
        graph, stem = self.job.outputs[name].graph, f"{name}_edge"
        syntax = replace(self.dialect.expressions(), input=self.rows.prediction)
        self._add(assignments(graph, syntax, stem))
        names = zip(self.job.column_names(name), result_names(graph, stem), strict=True)
        for prediction, (column, edge) in zip(self.predictions, names, strict=True):
            # With one target, no other edge reads this one.
            code = self.values.pop(edge) if len(self.predictions) == 1 else edge
            self.values[column] = f"CASE WHEN {prediction} IS NOT NULL THEN {code} END"


def _broken(code: str) -> list[str]:
    first, *rest = code.split(_BREAK)
    return [first, *indented(rest)]


def _select_list(items: Iterable[str | list[str]]) -> list[str]:
    """SELECT and its columns, each of which is one line or several."""
    lines: list[str] = []
    for item in items:
        if lines:
            lines[-1] += ","
        lines += [item] if isinstance(item, str) else item
    return ["SELECT", *indented(lines)]
