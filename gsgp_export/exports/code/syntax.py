"""What a language states about its syntax, so that the shared writers can write it."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gsgp_export.expr.graph import AnyGraph

# How tightly an expression binds.
CHOICE, SUM, PRODUCT, ATOM = range(4)

_STEP_NOUNS = {
    **dict.fromkeys(("sum", "affine", "dot"), "weighted sum"),
    **dict.fromkeys(("if_less", "if_equal"), "choice"),
    **{"rise": "gate", "mul": "product", "div": "quotient", "input": "input"},
    "lookup": "effect of a level",
}

LOOKUP_TABLE = "For each category: the effect of a gap or an unseen level, and then each level's."


class Expression(NamedTuple):
    """Code for a value, and how tightly it binds."""

    code: str
    binds: int = ATOM

    def within(self, binds: int) -> str:
        """The code, bracketed if an operator that binds this tightly would split it."""
        return self.code if self.binds >= binds else f"({self.code})"


@dataclass(frozen=True)
class ExpressionSyntax:
    """How a language spells values. This is all that straight code needs.

    Attributes
    ----------
    lines : mapping of str to str
        A template for each primitive and for "if_nan" (value, then, otherwise). Loops also need
        "rise", which is twice the gate, and "lookup", with the arguments of `kernels.lookup`.
        "div_by_nonzero" and "pow_to_fraction" are optional, for those constants as the second
        argument.
    literal : callable
        Spells a number, NaN and the infinities included.
    input : callable
        Spells the input at a position.
    assignment : str
        A template that gives a name to a value.
    longest_inlined : int
        A value whose code is longer gets a name.
    longest_sum : float
        A sum whose code is longer is taken in parts.
    repeats_values : bool
        Whether a short value is written out for each of several readers.
    rewrite : callable
        Adapts a lowered graph to the host's arithmetic. It may add operators that `lines` has.
    """

    lines: Mapping[str, str]
    literal: Callable[[float], str]
    input: Callable[[int], str]
    assignment: str
    longest_inlined: int = 48
    longest_sum: float = math.inf
    repeats_values: bool = False
    rewrite: Callable[[AnyGraph], AnyGraph] = field(default=lambda graph: graph)

    def number(self, value: float) -> Expression:
        """A constant."""
        code = self.literal(value)
        return Expression(code, PRODUCT if code.startswith("-") else ATOM)

    def apply(self, op: str, args: Sequence[Expression]) -> Expression:
        """A primitive of its arguments."""
        if op == "if_equal" and args[0] == args[1]:
            op, args = "if_nan", (args[0], args[3], args[2])
        line = self.lines[op]
        if line in ("{} * {}", "{} / {}"):
            return Expression(line.format(args[0].within(PRODUCT), args[1].within(ATOM)), PRODUCT)
        is_call = re.match(r"[\w.]+\(.*\)$|CASE .* END$", line)
        # Beside a sign of multiplication or division, an argument needs brackets of its own.
        binds = ATOM if re.search(r"\} ?[*/]|[*/] ?\{", line) else SUM
        return Expression(
            line.format(*(arg.within(binds) for arg in args)), ATOM if is_call else CHOICE
        )

    def terms(self, values: Sequence[float], args: Sequence[Expression]) -> list[str]:
        """A sum's terms and then its offset, each but the first with its sign in front."""
        terms = []
        for weight, arg in zip(values[1:], args, strict=True):
            size = f"{self.literal(abs(weight))} * {arg.within(ATOM)}"
            terms.append((weight < 0, arg.within(PRODUCT) if abs(weight) == 1 else size))
        if values[0]:
            terms.append((values[0] < 0, self.literal(abs(values[0]))))
        (negative, first), *rest = terms
        lead = f"-({first})" if negative and first.startswith("-") else "-" * negative + first
        return [lead, *(f"{'-' if negative else '+'} {term}" for negative, term in rest)]


class LoopSyntax(ABC):
    """How a language spells loops over constant tables. The defaults suit the C family.

    The code reads the array `x` and keeps its values in the array `v`, both of which the enclosing
    function provides. It computes one row, unless a subclass gives each value several lanes.
    """

    # The type of a loop's counter, and of one that may pass 32,767.
    counter, long_counter = "int", "int"
    # Whether reading an input again is as cheap as reading a stored value.
    has_cheap_inputs = True
    # Makes an array's index of a real that is a whole number.
    index = "(int){}"

    def __init__(self, expressions: ExpressionSyntax) -> None:
        self.expressions = expressions

    @abstractmethod
    def table(self, name: str, values: np.ndarray) -> str:
        """Define a constant array of one or two dimensions, of reals or of indices."""

    @abstractmethod
    def table_row(self, name: str, table: str, values: np.ndarray) -> str:
        """Give a name to row `j` of the table that holds these values."""

    @abstractmethod
    def variable(self, name: str, value: str) -> str:
        """Declare a real variable that will be updated."""

    def row_entry(self, name: str, table: str, column: int) -> str:
        """An entry of the row that `table_row` named."""
        return f"{name}[{column}]"

    def comment(self, text: str) -> str:
        """A comment on one line."""
        return f"/* {text} */"

    def block(self, head: str, lines: list[str]) -> list[str]:
        """Statements under a head, or in a scope of their own."""
        if head and len(lines) == 1:
            return [head, *indented(lines)]
        return [f"{head} {{".lstrip(), *indented(lines), "}"]

    def loop(self, declared: str, start: object, stop: object, lines: list[str]) -> list[str]:
        """A loop whose counter is declared as in "int j", up to but not including `stop`."""
        name = declared.split()[-1]
        return self.block(f"for ({declared} = {start}; {name} < {stop}; {name}++)", lines)

    def nonempty_loop(self, declared: str, start: str, stop: str, lines: list[str]) -> list[str]:
        """A `loop` that is known to run at least once."""
        return self.loop(declared, start, stop, lines)

    def switch(self, value: str, cases: Sequence[list[str]]) -> list[str]:
        """Run the case that `value` numbers, from 0."""
        labelled = ([f"case {k}:", *indented([*lines, "break;"])] for k, lines in enumerate(cases))
        return self.block(f"switch ({value})", [line for case in labelled for line in case])

    def multiply_add(self, a: str, b: str, c: str) -> str:
        """`a * b + c`, which may be rounded once or twice."""
        return f"{a} * {b} + {c}"

    def rise_in_place(self, accumulator: str) -> list[str]:
        """Statements that turn an affine sum into its rise, or none to leave that to `expressions`.

        They may give NaN for a huge sum, since from there a NaN is sure to reach the output.
        """
        return []

    def cell(self, place: str) -> str:
        """A stored value."""
        return f"v[{place}]"

    def input(self, position: str, n_inputs: int) -> str:
        """The input whose position is computed by this code."""
        return f"x[{position}]"

    def accumulator(self, name: str, value: str) -> tuple[str, list[str]]:
        """A running sum: the code that reads it, and the lines that start it."""
        return name, [self.variable(name, value)]

    def single_pass(self, lines: list[str]) -> list[str]:
        """The body of a loop that runs once, with its names kept local."""
        return self.block("", lines)

    def each_lane(self, lines: list[str]) -> list[str]:
        """Run statements for each of the rows that are computed together."""
        return lines


def describe(ops: Sequence[str]) -> str:
    """What a loop computes from these steps of a plan, as a noun for a comment."""
    if not ops:
        return "term of a sum"
    return _STEP_NOUNS.get(ops[-1], f"{ops[-1]}()")


def called_helpers(code: str, helpers: Mapping[str, str]) -> list[str]:
    """The definitions of the helpers that code needs, directly or not, in the table's order."""
    needed: set[str] = set()
    pending = [code]
    while pending:
        uncommented = re.sub(r"(?s)/\*.*?\*/", "", pending.pop())
        found = set(re.findall(r"\w+", uncommented)) & helpers.keys() - needed
        needed |= found
        pending += [helpers[name] for name in found]
    return [source for name, source in helpers.items() if name in needed]


def documented_function(about: str, head: str, lines: Sequence[str]) -> str:
    """A function in braces under a doc comment, as Java and JavaScript write it."""
    return "\n".join([f"/** {about} */", f"{head} {{", *indented(lines), "}"])


def indented(lines: Sequence[str]) -> list[str]:
    """The lines, one level deeper."""
    return [f"    {line}" if line else "" for line in lines]


def wrapped(cells: Sequence[str]) -> list[str]:
    """The cells of a table, separated by commas, on as few indented lines as fit."""
    per_line = max(1, 94 // (2 + max(map(len, cells), default=0)))
    starts = range(0, len(cells), per_line)
    return indented([", ".join(cells[start : start + per_line]) + "," for start in starts])
