"""Reading sympy expressions and fitted estimators, whose constants have all their digits."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from gsgp_export.errors import GSGPError
from gsgp_export.symbolic.importers.dialects import DIALECTS
from gsgp_export.symbolic.importers.inputs import numbered_names
from gsgp_export.symbolic.importers.syntax import Step, Syntax

_SYMPY_SIGNS = {"Add": "+", "Mul": "*", "Pow": "**", "And": "&", "Or": "|", "Not": "unary ~"}


def read_sympy(expression: Any, definitions: Sequence[tuple[Any, Any]]) -> Syntax:
    syntax = Syntax(DIALECTS["sympy"])
    if isinstance(expression, sympy.Eq) and isinstance(expression.lhs, sympy.Symbol):
        syntax.target, expression = expression.lhs.name, expression.rhs
    defined: dict[str, int] = {}
    # By identity, because comparing or hashing deep expressions recurses.
    read: dict[int, int] = {}
    for symbol, root in [*definitions, (None, expression)]:
        if not isinstance(root, sympy.Basic):
            raise GSGPError(f"Expected a sympy expression or text, not {type(root).__name__}.")
        pending = [root]
        while pending:
            unread = [arg for arg in pending[-1].args if id(arg) not in read]
            if unread:
                pending += reversed(unread)
            elif id(part := pending.pop()) not in read:
                args = tuple(read[id(arg)] for arg in part.args)
                read[id(part)] = _sympy_step(syntax, part, args, defined)
        syntax.result = defined[str(symbol)] = read[id(root)]
    return syntax


def _sympy_step(syntax: Syntax, part: Any, args: tuple[int, ...], defined: dict[str, int]) -> int:
    if isinstance(part, sympy.Symbol):
        return defined[part.name] if part.name in defined else syntax.variable(part.name)
    if part is sympy.nan:
        return syntax.call("nan")
    if part is sympy.true or part is sympy.false:
        return syntax.number(bool(part))
    if isinstance(part, sympy.Number | sympy.NumberSymbol):
        return syntax.number(float(part))
    if isinstance(part, sympy.Tuple):
        return syntax.add(Step("tuple", args=args))
    if isinstance(part, sympy.Mul):
        return _quotient(syntax, args)
    if isinstance(part, sympy.Pow) and part.exp is sympy.S.Half:
        return syntax.call("sqrt", args[0])
    name = getattr(part, "rel_op", None) or type(part).__name__
    if not args and not isinstance(part, AppliedUndef):
        raise GSGPError(f"The formula holds {part}, which is not a real number. Remove it.")
    return syntax.call(_SYMPY_SIGNS.get(name, name), *args)


def _quotient(syntax: Syntax, factors: Sequence[int]) -> int:
    """sympy holds a/b as a*b**-1, which would cost a power and one more rounding."""
    above, below = [], []
    for factor in factors:
        kind, name, args, _ = syntax.steps[factor]
        if (kind, name) == ("call", "**") and syntax.steps[args[1]] == Step("number", value=-1.0):
            below.append(args[0])
        else:
            above.append(factor)
    top = syntax.call("*", *above) if above else syntax.number(1)
    return syntax.call("/", top, syntax.call("*", *below)) if below else top


def read_gplearn(program: Any) -> tuple[Syntax, list[str]]:
    """The steps and the numbered inputs of a program, which lists its nodes in prefix order."""
    from gplearn.functions import _function_map

    syntax = Syntax(DIALECTS["gplearn"])
    names = numbered_names(syntax, program.n_features)
    stack: list[int] = []
    for node in reversed(program.program):
        if not hasattr(node, "arity"):
            is_input = isinstance(node, int)
            stack.append(syntax.variable(names[node]) if is_input else syntax.number(node))
        elif node.name in _function_map and node.function != _function_map[node.name].function:
            raise GSGPError(
                f"The function {node.name!r} is your own, not gplearn's, so it is not supported. "
                "Type the formula with its definition written out."
            )
        else:
            stack.append(syntax.call(node.name, *(stack.pop() for _ in range(node.arity))))
    syntax.result = stack.pop()
    return syntax, names


def read_operon(tree: Any, variables: dict[int, str]) -> tuple[Syntax, list[str]]:
    """A tree lists its nodes in postfix order, first argument last. Each node has a weight."""
    syntax = Syntax(DIALECTS["operon"])
    stack: list[int] = []
    for node in tree.Nodes:
        if node.IsConstant:
            stack.append(syntax.number(node.Value))
            continue
        args = [stack.pop() for _ in range(node.Arity)]
        if node.IsVariable:
            step = syntax.variable(variables[node.HashValue])
        else:
            # Not `node.Type`: pyoperon 0.6 has Fmin and Fmax the wrong way round there.
            step = _operon_call(syntax, node.Name, args)
        stack.append(step if node.Value == 1 else syntax.call("*", syntax.number(node.Value), step))
    syntax.result = stack.pop()
    return syntax, list(variables.values())


def _operon_call(syntax: Syntax, name: str, args: list[int]) -> int:
    if name not in ("+", "-", "*", "/"):
        return syntax.call(name, *args)
    if len(args) == 1 and name in ("-", "/"):
        return syntax.call("neg" if name == "-" else "inv", *args)
    return reduce(lambda left, right: syntax.call(name, left, right), args)
