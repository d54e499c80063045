"""How SQLite, DuckDB and PostgreSQL spell values, and where their arithmetic needs a guard.

All three have the infinities. For NaN, SQLite has NULL; the others have a NaN that equals itself
and is above all numbers, so their comparisons must set it aside. The guards give IEEE 754's value
where a database would give NULL or stop the query.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from gsgp_export.exports.code.syntax import ExpressionSyntax
from gsgp_export.exports.sql import POSTGRES_LARGEST
from gsgp_export.exports.sql.magnitudes import LIMITED, with_limits
from gsgp_export.expr.graph import AnyGraph

_CELLS_PER_LINE = 4

# In templates, INF and NAN stand for the dialect's spelling of those.
_SHARED = {
    **{op: f"{op}({{}})" for op in ("exp", "tanh", "abs", "floor")},
    "mul": "{} * {}",
    "div_by_nonzero": "{} / {}",
    "div": "CASE WHEN {1} = 0 THEN {0} * INF ELSE {0} / {1} END",
    "gate": "0.5 + 0.5 * {0} / sqrt(1 + {0} * {0})",
}
_SQLITE = {
    **_SHARED,
    **{op: f"{op}({{}})" for op in ("sqrt", "sin", "cos")},
    **{op: f"{op}({{}}, {{}})" for op in ("min", "max")},
    "log": "CASE WHEN {0} = 0 THEN -INF ELSE ln({0}) END",
    "pow": "CASE WHEN {0} = 1 OR {1} = 0 THEN 1.0 ELSE pow({0}, {1}) END",
    "pow_to_fraction": "pow({}, {})",
    "if_less": "CASE WHEN {} < {} THEN {} ELSE {} END",
    "if_equal": "CASE WHEN {} = {} THEN {} ELSE {} END",
    "if_nan": "CASE WHEN {} IS NULL THEN {} ELSE {} END",
}
_WITH_NAN = {
    **_SHARED,
    **{op: f"CASE WHEN abs({{0}}) < INF THEN {op}({{0}}) ELSE NAN END" for op in ("sin", "cos")},
    "sqrt": "CASE WHEN {0} >= 0 THEN sqrt({0}) ELSE NAN END",
    "log": "CASE WHEN {0} > 0 THEN ln({0}) WHEN {0} = 0 THEN -INF ELSE NAN END",
    "max": "greatest({}, {})",
    "min": "CASE WHEN NAN IN ({0}, {1}) THEN NAN ELSE least({0}, {1}) END",
    "if_less": "CASE WHEN {} < nullif({}, NAN) THEN {} ELSE {} END",
    "if_equal": "CASE WHEN {} = nullif({}, NAN) THEN {} ELSE {} END",
    "if_nan": "CASE WHEN {} = NAN THEN {} ELSE {} END",
}
_DUCKDB = {**_WITH_NAN, "div": "{} / {}", "pow": "pow({}, {})"}
# The exponential overflows above 709.78, and comes to 0 below -745.
_POWER_LIMITS = (
    "WHEN {0} = 0 THEN CASE WHEN {1} > 0 THEN 0 ELSE INF END "
    "WHEN {1} * ln(abs({0})) > 709.78 THEN power(sign({0}), {1}) * INF "
    "WHEN {1} * ln(abs({0})) < -744 THEN 0 ELSE power({0}, {1}) END"
)
_POSTGRES = {
    **_WITH_NAN,
    # A choice between two literals would have the type numeric.
    **{op: f"CAST({_WITH_NAN[op]} AS float8)" for op in ("if_less", "if_equal", "if_nan")},
    "exp": "CASE WHEN {0} > 709.78 THEN {0} * INF WHEN {0} < -744 THEN 0 ELSE exp({0}) END",
    "pow": "CASE WHEN {0} = 1 OR {1} = 0 THEN 1 WHEN NAN IN ({0}, {1}) THEN NAN "
    "WHEN {0} = -INF AND {1} <> floor({1}) THEN power(INF, {1}) "
    "WHEN {0} < 0 AND {1} <> floor({1}) THEN NAN "
    "WHEN abs({1}) = INF AND {0} <> 0 THEN power({0}, {1}) " + _POWER_LIMITS,
    "pow_to_fraction": "CASE WHEN {0} = -INF THEN power(INF, {1}) "
    f"WHEN {{0}} < 0 OR {{0}} = NAN THEN NAN {_POWER_LIMITS}",
    LIMITED: f"CASE WHEN abs({{0}}) > {POSTGRES_LARGEST} THEN {{0}} * INF "
    f"WHEN abs({{0}}) < {1 / POSTGRES_LARGEST} THEN 0 ELSE {{0}} END",
}


@dataclass(frozen=True)
class Dialect:
    """One database's spelling.

    Attributes
    ----------
    lines : mapping of str to str
        The operators' templates.
    infinity, nan, real : str
        Those values, and the name of the type float64.
    readers : mapping of str to str
        For each kind of number, a template that gives a column's value, or NULL for a gap.
    fence : str
        Ends a subquery, so that its values are computed once and not copied into each reader.
    most_columns : int
        The columns that a subquery may have.
    exponent : str
        Makes a literal without an exponent a float64.
    rewrite : callable
        As in `ExpressionSyntax`.
    """

    lines: Mapping[str, str]
    infinity: str
    nan: str
    real: str
    readers: Mapping[str, str]
    fence: str
    most_columns: int
    exponent: str = ""
    rewrite: Callable[[AnyGraph], AnyGraph] | None = None

    def literal(self, value: float) -> str:
        """A number that is no integer, so that no division is an integer's."""
        if not math.isfinite(value):
            return self.nan if math.isnan(value) else "-" * (value < 0) + self.infinity
        text = repr(float(value))
        return text if "e" in text else text + self.exponent

    def expressions(self) -> ExpressionSyntax:
        """The syntax for straight code, whose inputs the caller names."""
        lines = {
            op: line.replace("INF", self.infinity).replace("NAN", self.nan)
            for op, line in self.lines.items()
        }
        rewrite = self.rewrite or (lambda graph: graph)
        return ExpressionSyntax(lines, self.literal, str, "", longest_inlined=200, rewrite=rewrite)


_SECONDS = "strftime('%s', {0}) + strftime('%f', {0}) - strftime('%S', {0})"
# The comparison holds for a number and for text that spells one, and not for an empty cell.
_SQLITE_NUMBER = "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END"
_TRUTH = "CASE lower(CAST({0} AS TEXT)) WHEN 'true' THEN 1.0 WHEN 'false' THEN 0.0 ELSE %s END"

DIALECTS = {
    "sqlite": Dialect(
        _SQLITE,
        infinity="9e999",
        nan="NULL",
        real="REAL",
        readers={
            "number": _SQLITE_NUMBER,
            "truth": _TRUTH % _SQLITE_NUMBER,
            # SQLite would take a number for a Julian day.
            "date": f"CASE WHEN typeof({{0}}) = 'text' THEN ({_SECONDS}) / 86400.0 END",
            "time": "(strftime('%H', {0}) * 3600 + strftime('%M', {0}) * 60"
            " + strftime('%f', {0})) / 3600.0",
        },
        fence="LIMIT -1 OFFSET 0",
        most_columns=2000,
    ),
    "duckdb": Dialect(
        _DUCKDB,
        infinity="'Infinity'::DOUBLE",
        nan="'NaN'::DOUBLE",
        real="DOUBLE",
        readers={
            **dict.fromkeys(("number", "truth"), "nullif(CAST({0} AS DOUBLE), 'NaN')"),
            "date": "epoch(CAST({0} AS TIMESTAMP)) / 86400",
            "time": "epoch(CAST({0} AS TIME)) / 3600",
        },
        fence="",
        # It states no limit, but plans more slowly with each column.
        most_columns=20000,
        exponent="e0",
    ),
    "postgres": Dialect(
        _POSTGRES,
        infinity="'Infinity'::float8",
        nan="'NaN'::float8",
        real="float8",
        readers={
            "number": "nullif(CAST({0} AS float8), 'NaN')",
            # There is no cast from boolean to float8.
            "truth": _TRUTH % "nullif(CAST(CAST({0} AS TEXT) AS float8), 'NaN')",
            "date": "CAST(extract(epoch FROM {0}) AS float8) / 86400",
            "time": "CAST(extract(epoch FROM {0}) AS float8) / 3600",
        },
        fence="OFFSET 0",
        most_columns=1600,
        rewrite=with_limits,
    ),
}


def indexed_lookup(key: str, table: Mapping[str, float], dialect: str, line_break: str) -> str:
    """The table's number for a text, or else NULL, in a time that hardly grows with the table.

    A CASE would try the texts one by one, and a join would change the order of DuckDB's rows.
    """

    def listed(cells: list[str]) -> str:
        starts = range(0, len(cells), _CELLS_PER_LINE)
        return f",{line_break}".join(", ".join(cells[k : k + _CELLS_PER_LINE]) for k in starts)

    if dialect == "duckdb":
        texts = listed([string(text, dialect) for text in table])
        numbers = listed(list(map(repr, table.values())))
        place = f"enum_code(TRY_CAST({key} AS ENUM({texts})))"
        return f"CAST('[{numbers}]' AS DOUBLE[])[CAST({place} AS BIGINT) + 1]"
    pairs = [f"{json.dumps(text, ensure_ascii=False)}: {value!r}" for text, value in table.items()]
    document = string(f"{{{listed(pairs)}}}", dialect)
    if dialect == "postgres":
        return f"CAST(CAST({document} AS jsonb) ->> {key} AS float8)"
    # SQLite reads the subquery once, and makes an index of it.
    entries = f"SELECT key, value FROM json_each({document}) {DIALECTS[dialect].fence}"
    return f"(SELECT value FROM ({entries}) WHERE key = {key})"


def identifier(name: str) -> str:
    """A name in quotes."""
    return '"' + name.replace('"', '""') + '"'


def string(text: str, dialect: str) -> str:
    """Text in quotes. PostgreSQL's form means the same whatever the server makes of backslashes."""
    quoted = "'" + text.replace("'", "''") + "'"
    return "E" + quoted.replace("\\", "\\\\") if dialect == "postgres" and "\\" in text else quoted
