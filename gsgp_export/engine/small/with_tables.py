"""A second search for small formulas, in which a category is a table of effects and not marks.

A small formula has room for only a few marks. It never gets both forms of one category: a row's
level mean leaves that row out, and beside the level's mark that would give away its target.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.candidate import Candidate
from gsgp_export.engine.folds import Folds
from gsgp_export.engine.level_means import Category, tables_within, with_effects
from gsgp_export.engine.mark_tables import FEWEST_LEVELS
from gsgp_export.engine.problem import Control, Feature, Problem
from gsgp_export.engine.small.candidates import SmallFormula
from gsgp_export.engine.small.form.algebra import features_in
from gsgp_export.engine.small.refit import refit_small_formulas
from gsgp_export.engine.small.search import SmallSettings, search_small
from gsgp_export.expr.history import Recorder
from gsgp_export.schema.codes import share_explained
from gsgp_export.support.arrays import Floats, Ints, evenly

# Rows enough to tell whether a category's levels explain much.
_TESTED_ROWS = 20_000


class FormulaWithTables(NamedTuple):
    """A candidate's source: a small formula, and the columns whose marks it has as tables."""

    formula: SmallFormula
    columns: tuple[int, ...]


def search_with_tables(
    found: Sequence[Candidate],
    problem: Problem,
    folds: Folds,
    settings: SmallSettings,
    control: Control,
    recorder: Recorder,
) -> list[Candidate]:
    """More candidates, if levels explain much of what the best of those `found` leaves."""
    marks, scored = _marks(problem), [each.out_of_fold for each in found if each.out_of_fold]
    if not marks or any(each.exact for each in found) or control.expired():
        return []
    tested = evenly(len(folds.rows), _TESTED_ROWS)
    residuals = min(scored, key=lambda each: each.loss(problem)).residuals(problem)[tested]
    columns = tuple(
        column
        for column, features in marks.items()
        if share_explained(_levels(problem, features, folds.rows[tested]), residuals)
    )
    if not columns:
        return []
    tabled, settings = _with_tables(problem, columns), settings._replace(seeks_laws=False)
    if settings.max_nodes:
        # The other tables have come off the budget already.
        tabled, taken, _ = tables_within(tabled, settings.max_nodes, columns)
        settings = settings._replace(max_nodes=settings.max_nodes - taken)
    tables = {k for k, f in enumerate(tabled.features) if f.column in columns and any(f.effects)}
    return [
        replace(each, source=FormulaWithTables(each.source, columns))
        for each in (search_small(tabled, folds, settings, control, recorder) if tables else ())
        if isinstance(each.source, SmallFormula)
        and not tables.isdisjoint(features_in(each.source.form))
    ]


def refit_with_tables(
    sources: Sequence[FormulaWithTables],
    before: Problem,
    problem: Problem,
    control: Control,
    recorder: Recorder,
) -> list[int]:
    """Record each formula with its tables measured, and its constants tuned, on the new rows."""
    formulas, columns = [source.formula for source in sources], sources[0].columns
    # Only a ridge sum looks back at the rows that it was fitted to.
    before = _with_tables(before, columns) if any(f.is_shrunk for f in formulas) else before
    return refit_small_formulas(formulas, before, _with_tables(problem, columns), control, recorder)


def _marks(problem: Problem) -> dict[int, list[int]]:
    """For each category with levels enough for a table, its marks in the order of the levels."""
    marks = defaultdict(list)
    for k, feature in enumerate(problem.features):
        if feature.level is not None and not feature.is_derived:
            marks[feature.column].append(k)
    return {column: found for column, found in marks.items() if len(found) >= FEWEST_LEVELS}


def _levels(problem: Problem, marks: list[int], rows: Ints | slice = slice(None)) -> Floats:
    """Each row's level as its marks have it, or NaN for a gap."""
    cells = np.full(len(problem.target[rows]), np.nan)
    for level, k in enumerate(marks):
        cells[problem.values[k, rows] == 1] = level
    return cells


def _category(problem: Problem, marks: list[int]) -> Category:
    """Read back from its marks. In a gap, each mark has its level's share of the rows."""
    shares = [np.average(problem.values[k], weights=problem.weights) for k in marks]
    return Category(_levels(problem, marks), shares)


def _with_tables(problem: Problem, columns: Sequence[int]) -> Problem:
    """The problem with level means in place of these columns' marks."""
    marks = {column: found for column, found in _marks(problem).items() if column in columns}
    kept = sorted(set(range(len(problem.features))).difference(*marks.values()))
    tabled = replace(
        problem,
        features=[*(problem.features[k] for k in kept), *map(Feature, marks)],
        # The tables' rows are written over.
        values=problem.values[kept + [0] * len(marks)],
        test_values=None,
        test_target=None,
    )
    categories = (_category(problem, found) for found in marks.values())
    return with_effects(tabled, dict(enumerate(categories, len(kept))))
