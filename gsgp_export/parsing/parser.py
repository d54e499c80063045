"""Formula text is parsed by the shunting-yard algorithm. It is never evaluated."""

import math
from typing import NamedTuple, NoReturn

from gsgp_export.errors import GSGPError
from gsgp_export.parsing.dialects import CONSTANTS, ToolDialect
from gsgp_export.parsing.syntax import UNKNOWN, ParsedFormula, SyntaxStep
from gsgp_export.parsing.tokens import Token, mistake, read_table, tokenize
from gsgp_export.support.messages import counted, option, quote

# Brackets. Far deeper than any tool's trees; the parser itself does not recurse.
MAX_DEPTH = 5_000
# Functions that call each other can double the steps with each line. No formula needs this many.
MAX_EXPANDED_STEPS = 1_000_000

_COMPARISON = 4
_PRECEDENCE = {
    **{"|": 1, "&": 2, "unary ~": 3},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARISON),
    **{"+": 5, "-": 5, "*": 6, "/": 6, "unary -": 7, "**": 8},
}
_NAMES = ("name", "quoted")


class _Open(NamedTuple):
    """An operator that waits for its right side, or a bracket that waits to be closed."""

    token: Token
    # The operator, or for a bracket the function in front of it, if any.
    name: str
    # For a bracket, the number of operands when it was opened.
    height: int | None = None


class _Definition(NamedTuple):
    """A function that the text defines. Its steps were cut out at `start`, parameters first."""

    arity: int
    start: int
    steps: list[SyntaxStep]
    result: int


def parse(text: str, dialect: ToolDialect, allow_unknown: bool = False) -> ParsedFormula:
    """One expression, or lines of `name = expression` of which the last is the result.

    A line such as `bell(u) = exp(-u**2)` defines a function, which is written out at each call.
    One such as `effect(wood) = {'oak': 1.5, else: 0}` is a table, and may stand anywhere.
    With `allow_unknown`, one `?` is read as the variable UNKNOWN.
    """
    return _Parser(text, dialect, allow_unknown).run()


class _Parser:
    def __init__(self, text: str, dialect: ToolDialect, allow_unknown: bool) -> None:
        self._text = text
        self._allow_unknown = allow_unknown
        self._tokens = tokenize(text)[::-1]
        self._syntax = ParsedFormula(dialect)
        self._operands: list[int] = []
        self._pending: list[_Open] = []
        self._depth = 0
        # Inputs and definitions by name.
        self._known: dict[str, int] = {}
        self._defined: set[str] = set()
        # Lines whose value nothing has used yet, by name.
        self._unused: dict[str | int, Token] = {}
        self._functions: dict[str, _Definition] = {}
        # Names that the functions' bodies read, which no later line may define.
        self._read_by_functions: set[str] = set()
        self._expanded_steps = 0
        # By the names of the function and of the category.
        self._tables: dict[tuple[str, str], SyntaxStep] = {}

    def run(self) -> ParsedFormula:
        while self._peek(skip_lines=True).kind != "end":
            if self._is_at_table():
                self._table()
            elif parameters := self._function_head():
                self._function(parameters)
            else:
                self._line()
        if not self._unused and self._functions:
            raise GSGPError(
                f"The text defines the function {quote(list(self._functions)[-1])}, but has no "
                "formula. Add a line such as 'y = ...', with just a name on its left side."
            )
        if not self._unused:
            raise GSGPError("The formula is empty. Give one such as '2*x + sin(y)'.")
        if len(self._unused) > 1:
            remedy = "To carry a formula on to the next line, indent that line."
            self._fail(next(iter(self._unused.values())), "nothing uses this line", remedy)
        self._syntax.steps = list(map(self._with_table, self._syntax.steps))
        return self._syntax

    def _is_at_table(self) -> bool:
        kinds = [token.kind.replace("quoted", "name") for token in self._tokens[:-6:-1]]
        return kinds == ["name", "(", "name", ")", "table"]

    def _table(self) -> None:
        name, _, category, _, table = (self._take() for _ in range(5))
        if (key := (name.text, category.text)) in self._tables:
            self._fail(name, "this table is already defined", "Give it another name.")
        self._tables[key] = SyntaxStep("lookup", name.text, (), *read_table(self._text, table))

    def _with_table(self, step: SyntaxStep) -> SyntaxStep:
        """A call of a table's function on its category becomes a lookup."""
        if step.kind != "call" or len(step.args) != 1:
            return step
        kind, category, *_ = self._syntax.steps[step.args[0]]
        table = self._tables.get((step.name, category)) if kind == "variable" else None
        return table._replace(args=step.args) if table else step

    def _line(self) -> None:
        first, name = self._peek(), None
        if first.kind in _NAMES and self._tokens[-2].kind == "=":
            name = first.text
            del self._tokens[-2:]
        self._syntax.result, self._syntax.target = self._expression(), name
        if name in self._known or name in self._read_by_functions:
            self._fail(first, f"{quote(name)} is already in use", "Give the result another name.")
        self._unused[first.start if name is None else name] = first
        if name is not None:
            self._known[name] = self._syntax.result
            self._defined.add(name)

    def _function_head(self) -> list[str]:
        """The parameters, if the line starts as in `f(a, b) =`."""
        ahead = reversed(self._tokens)
        if next(ahead).kind != "name" or next(ahead).kind != "(":
            return []
        parameters = []
        while (token := next(ahead)).kind == "name":
            parameters.append(token.text)
            if (sign := next(ahead).kind) != ",":
                return parameters if sign == ")" and next(ahead).kind == "=" else []
        return []

    def _function(self, parameters: list[str]) -> None:
        name = self._peek()
        if name.text in self._functions:
            self._fail(name, f"{quote(name.text)} is already defined", "Give it another name.")
        if len(set(parameters)) < len(parameters):
            self._fail(name, "two parameters have the same name", "Give each a name of its own.")
        del self._tokens[-(2 * len(parameters) + 3) :]
        start, known, defined = len(self._syntax.steps), self._known, self._defined
        own = {text: self._syntax.add(SyntaxStep("parameter", text)) for text in parameters}
        # A parameter hides an earlier line of the same name, and does not count as its use.
        hidden = {text: self._unused[text] for text in own if text in self._unused}
        self._known, self._defined = known | own, defined | own.keys()
        result = self._expression()
        self._read_by_functions |= self._known.keys() - own.keys()
        self._known, self._defined = known, defined
        self._unused.update(hidden.items())
        body = self._syntax.steps[start:]
        del self._syntax.steps[start:]
        self._functions[name.text] = _Definition(len(parameters), start, body, result)

    def _expand(self, token: Token, name: str, args: tuple[int, ...]) -> int:
        """Write out a call of a function that the text defines."""
        arity, start, steps, result = self._functions[name]
        if len(args) != arity:
            problem = f"{name} takes {counted(arity, 'argument')}, but was given {len(args)}"
            self._fail(token, problem, "Check the commas and brackets.")
        self._expanded_steps += len(steps)
        if self._expanded_steps > MAX_EXPANDED_STEPS:
            problem = f"written out, its functions have more than {MAX_EXPANDED_STEPS:,} steps"
            self._fail(token, problem, "Nest them less deeply.")
        moved = dict(enumerate(args, start))
        for position, step in enumerate(steps[arity:], start + arity):
            inner = tuple(moved.get(arg, arg) for arg in step.args)
            moved[position] = self._syntax.add(step._replace(args=inner))
        return moved.get(result, result)

    def _expression(self) -> int:
        self._operand()
        while self._operator():
            self._operand()
        return self._operands.pop()

    def _operand(self) -> None:
        """Read signs and opening brackets up to and including the next value."""
        while True:
            token = self._take(skip_lines=True)
            if token.kind in ("-", "~"):
                self._push(_Open(token, f"unary {token.kind}"))
            elif token.kind == "(" or (token.kind == "name" and self._peek().kind == "("):
                name = "" if token.kind == "(" else token.text
                token = self._take() if name else token
                self._push(_Open(token, name, len(self._operands)))
                self._depth += 1
            elif token.kind != "+":
                return self._operands.append(self._value(token))

    def _value(self, token: Token) -> int:
        kind, text, _ = token
        if kind == "number":
            if math.isinf(value := float(text.replace("f", "e"))):
                self._fail(token, "the number is too large", "The limit is 1.8e308.")
            return self._syntax.number(value)
        if kind == "label":
            return self._syntax.add(SyntaxStep("label", text))
        if kind == UNKNOWN:
            return self._unknown(token)
        if kind not in _NAMES:
            self._fail(token, "a value is missing", "Put a number or a name there.")
        if kind == "name" and text not in self._defined:
            if text in CONSTANTS:
                return self._syntax.number(CONSTANTS[text])
            if text in ("nan", "NaN"):
                return self._syntax.call("nan")
            if text in ("inf", "Inf", "oo", "zoo"):
                self._fail(token, "a formula cannot hold infinity", "Use a finite number.")
        self._unused.pop(text, None)
        if text not in self._known:
            self._known[text] = self._syntax.variable(text)
        return self._known[text]

    def _unknown(self, token: Token) -> int:
        if not self._allow_unknown:
            remedy = f"It can stand once in a formula that is trained, with {option('formula')}."
            self._fail(token, "'?' cannot be searched for here", remedy)
        self._allow_unknown = False
        return self._syntax.variable(UNKNOWN)

    def _operator(self) -> bool:
        """Read closing brackets and the next operator or comma. False at the end of the line."""
        while (token := self._peek(skip_lines=self._depth > 0)).kind == ")":
            self._close(self._take())
        if token.kind in ("newline", "end"):
            self._reduce(0)
            if self._pending:
                self._fail(self._pending[-1].token, "this bracket is never closed", "Add a ')'.")
            return False
        self._take()
        if token.kind == "," and self._depth:
            self._reduce(0)
        elif token.kind in _PRECEDENCE:
            self._binary(token)
        elif token.kind == "table":
            self._fail(token, "a table is out of place", "Write it as in effect(wood) = {...}.")
        elif token.kind in (",", "="):
            remedy = "Write decimals with a point, and compare with '=='."
            self._fail(token, f"'{token.kind}' is out of place", remedy)
        else:
            remedy = "Write a product with '*', and a name with spaces in `backticks`."
            self._fail(token, "an operator is missing", remedy)
        return True

    def _binary(self, token: Token) -> None:
        precedence = _PRECEDENCE[token.kind]
        self._reduce(precedence + 1)
        if precedence == _COMPARISON == self._top_precedence():
            self._fail(token, "comparisons cannot be chained", "Write (a < b) & (b < c).")
        if token.kind != "**":
            self._reduce(precedence)
        self._push(_Open(token, token.kind))

    def _close(self, token: Token) -> None:
        self._reduce(0)
        if not self._pending:
            self._fail(token, "this bracket was never opened", "Remove it.")
        opening, name, height = self._pending.pop()
        self._depth -= 1
        args = tuple(self._operands[height:])
        if name in self._functions:
            self._operands[height:] = [self._expand(opening, name, args)]
        elif name or len(args) > 1:
            self._operands[height:] = [
                self._syntax.add(SyntaxStep("call" if name else "tuple", name, args))
            ]

    def _reduce(self, least: int) -> None:
        """Apply the waiting operators that bind at least this tightly."""
        while self._top_precedence() >= least:
            name = self._pending.pop().name
            count = 1 if name.startswith("unary") else 2
            self._operands[-count:] = [self._syntax.call(name, *self._operands[-count:])]

    def _top_precedence(self) -> int:
        is_operator = self._pending and self._pending[-1].height is None
        return _PRECEDENCE[self._pending[-1].name] if is_operator else -1

    def _push(self, waiting: _Open) -> None:
        self._pending.append(waiting)
        # A bracket can have an operator of each precedence waiting in front of it.
        if self._depth >= MAX_DEPTH or len(self._pending) > MAX_DEPTH * 4:
            remedy = "Write its inner parts as definitions, on lines of their own."
            self._fail(waiting.token, f"it is nested more than {MAX_DEPTH:,} deep", remedy)

    def _peek(self, skip_lines: bool = False) -> Token:
        while skip_lines and self._tokens[-1].kind == "newline":
            self._tokens.pop()
        return self._tokens[-1]

    def _take(self, skip_lines: bool = False) -> Token:
        self._peek(skip_lines)
        return self._tokens.pop()

    def _fail(self, token: Token, problem: str, remedy: str) -> NoReturn:
        raise mistake(self._text, token.start, problem, remedy)
