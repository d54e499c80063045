"""Models of every shape that the exports must take, built by hand."""

import numpy as np

from gsgp_export.expr.graph import Builder
from gsgp_export.expr.operators import OPERATORS
from gsgp_export.model import Model
from gsgp_export.runtime.intervals import Calibration
from gsgp_export.schema.schema import Column, Schema
from gsgp_export.storage.record import Formula, Record
from gsgp_export.support.scores import Scores

CALIBRATION = Calibration(tuple(np.linspace(0.01, 1, 99).tolist()), low=-50.0)
SCORES = Scores(rows=99, rmse=0.625, mae=0.5, r2=0.9, p95_error=0.95, max_error=1.0)
AWKWARD_NAMES = (
    "N",
    "lambda",
    "double",
    "a.b",
    "a_b",
    "temp_%",
    "温度",
    "2nd",
    "a*/b",
    "two\nlines",
)
AWKWARD_NAMES += ("/*", "what??/", '"""', "end\\", "variable", "t1", "{x}", "NAN", "x[0]", "_gate(")
WOOD = Column("wood", "category", categories=("ash", "elm", "oak"), frequencies=(0.5, 0.3, 0.2))


def numbers(count, low=-2.0, high=3.0):
    return tuple(Column(f"x{k + 1}", low=low, high=high, fill=low + 1.25) for k in range(count))


def model_of(build, columns, spread=1.0, missing=(), **record):
    """`build` takes a Builder and returns the output node."""
    b = Builder(len(columns))
    formula = Formula(b.graph(build(b)), held_out=SCORES, calibration=CALIBRATION)
    return Model(Record(Schema(tuple(columns), "y", spread, missing), (formula,), **record))


def beam(**record):
    """2 * load / span + 10 * [wood is oak] + 1, where -200 marks a gap."""

    def build(b):
        oak = b.apply("equal", 2, b.const(2))
        return b.sum([(2, b.apply("div", 0, 1)), (10, oak)], 1)

    load = Column("load", low=0.0, high=10.0, fill=4.0)
    span = Column("span", low=1.0, high=5.0, fill=2.0)
    return model_of(build, (load, span, WOOD), missing=(-200.0,), **record)


def category(name, labels):
    labels = tuple(labels)
    return Column(name, "category", categories=labels, frequencies=(1 / len(labels),) * len(labels))


def with_effects(model, labels, **record):
    """The model with a category, one of whose two tables stands in for its second input."""
    rng, position = np.random.default_rng(0), len(model.schema.columns)
    columns = (*model.schema.columns, category("shop", labels), category("lane", "abcde"))

    def build(b):
        first, second, lane = (
            b.lookup(k, rng.normal(), rng.normal(size=len(columns[k].categories)))
            for k in (position, position, position + 1)
        )
        inner = b.inline(model.graph, [0, b.sum([(0.1, first), (1, 1)]), *range(2, position)])
        return b.sum([(1, inner), (2, b.apply("mul", second, lane)), (1, first)])

    return model_of(build, columns, **record)


def gated(trees, inputs=5, seed=0):
    """A sum of products of gates on a few features, as `auto` makes."""
    rng = np.random.default_rng(seed)

    def build(b):
        features = [b.apply("log", b.apply("max", 0, b.const(0.1))), *range(1, inputs)]
        features += [b.apply("equal", inputs, b.const(level)) for level in range(3)]

        def gate():
            chosen = rng.choice(features, rng.integers(1, 3), replace=False)
            return b.apply("gate", b.sum([(rng.normal(), f) for f in chosen], rng.normal()))

        terms = [(0.5, 1)]
        for _ in range(trees):
            tree = gate()
            for _ in range(rng.integers(3)):
                tree = b.apply("mul", tree, gate())
            terms.append((rng.normal(), tree))
        return b.sum(terms, 3)

    return model_of(build, (*numbers(inputs), WOOD))


def irregular(trees, inputs=5, seed=0):
    """A sum of small random trees with protected division, as the published methods make."""
    rng = np.random.default_rng(seed)

    def build(b):
        leaves = [*range(inputs), b.const(1), b.const(-1)]

        def tree(depth):
            if depth == 0 or rng.random() < 0.15:
                return leaves[rng.integers(len(leaves))]
            op = ("add", "sub", "mul", "pdiv")[rng.integers(4)]
            return b.apply(op, tree(depth - 1), tree(depth - 1))

        return b.sum([(rng.normal(), tree(2 if k % 50 else 5)) for k in range(trees)])

    return model_of(build, numbers(inputs))


def chain(depth):
    """Each level reads the one below twice, so as a tree it has 2**depth nodes."""

    def build(b):
        node = 0
        for level in range(depth):
            node = b.sum([(0.6, node), (0.3, b.apply("tanh", node)), (0.1, level % 3)], 0.01)
        return node

    return model_of(build, numbers(3))


def every_operator(seed, copies):
    """Random subtrees under each operator. More copies make a formula that is worth tables."""
    rng = np.random.default_rng(seed)
    names = list(OPERATORS)

    def build(b):
        def leaf():
            constant = b.const(rng.choice([0, 1, -1, 2, 0.5, -2.5, 3, 1 + 1e-9, rng.normal()]))
            return constant if rng.random() < 0.2 else rng.integers(b.n_inputs)

        def apply(name, argument):
            return b.apply(name, *(argument() for _ in range(OPERATORS[name].arity)))

        def subtree():
            return apply(names[rng.integers(len(names))], leaf) if rng.random() < 0.4 else leaf()

        def tamed(node):
            """Shows NaN and the infinities as numbers, so that no term hides another."""
            return b.apply(
                "select", b.apply("equal", node, node), b.apply("tanh", node), b.const(7)
            )

        return b.sum((rng.normal(), tamed(apply(name, subtree))) for name in names * copies)

    return model_of(build, numbers(6))


def law(inputs):
    """About 100 nodes, each term with constants of its own."""
    rng = np.random.default_rng(0)

    def build(b):
        def line():
            return b.sum([(rng.normal(), rng.integers(inputs))], rng.normal())

        functions = ("exp", "tanh", "sin", "abs") * 2
        return b.sum((rng.normal(), b.apply("mul", line(), b.apply(f, line()))) for f in functions)

    return model_of(build, numbers(inputs))
