"""From the small search's validated forms to candidates for the front."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.candidate import Candidate, OutOfFold
from gsgp_export.engine.folds import Folds
from gsgp_export.engine.small.fitting.bounds import has_pole
from gsgp_export.engine.small.fitting.sample import SearchData, length
from gsgp_export.engine.small.fitting.validation import ValidatedForm
from gsgp_export.engine.small.form.algebra import Form, features_in
from gsgp_export.engine.small.form.to_graph import Grammar
from gsgp_export.expr.history import Recorder
from gsgp_export.support.arrays import Floats

# A formula is exact if its RMSE on all rows is within this many roundings. Its validation RMSE must
# be within the second number too, which a fit that is exact by chance misses by far.
_EXACT, _EXACT_OUT_OF_FOLD = 3, 1e3
# The best of many approximations does worse on new rows than its terms' penalties allow for, and
# would displace a better large model. On public tables the logarithm of its loss is short by about
# (120 / rows)**2, or this share of its selection leverage if that is more, and at most 0.7. A
# formula of under 12 nodes was chosen from fewer, and bears its share.
_OPTIMISTIC_ROWS, _OPTIMISM, _MOST_OPTIMISM, _OPTIMISTIC_NODES = 120, 0.15, 0.7, 12
POLE_NOTICE = (
    "The formula has a pole inside the training ranges. The law that was recovered needs it, "
    "so inputs near the pole give very large predictions."
)


class SmallFormula(NamedTuple):
    """A small candidate's source: its form, over the features less the grammar's shifts."""

    form: Form
    grammar: Grammar
    is_law: bool
    is_shrunk: bool


def as_candidate(
    found: ValidatedForm, grammar: Grammar, data: SearchData, folds: Folds, recorder: Recorder
) -> Candidate | None:
    """Record the form. None if it is not finite on every row."""
    problem, outputs = data.problem, data.outputs(found.form)
    if not np.isfinite(outputs).all():
        return None
    rounding = math.sqrt(found.validator.sample.exact_loss) * data.spread
    error = length((problem.target - outputs) * np.sqrt(problem.weights / len(outputs)))
    out_of_fold = _out_of_fold(found, outputs, data, folds)
    exact = (
        error <= _EXACT * rounding and out_of_fold.rmse(problem) <= _EXACT_OUT_OF_FOLD * rounding
    )
    if not (exact or found.is_law or found.is_shrunk):
        bias = out_of_fold.selection_bias + out_of_fold.loss(problem) * _optimism(found)
        out_of_fold = replace(out_of_fold, selection_bias=bias)
    return Candidate(
        grammar.record(found.form, recorder),
        out_of_fold,
        exact,
        [POLE_NOTICE] if has_pole(found.form, data.low, data.high) else [],
        SmallFormula(found.form, grammar, found.is_law, found.is_shrunk),
        is_law=bool(found.is_law or (exact and features_in(found.form))),
    )


def _optimism(found: ValidatedForm) -> float:
    """The share by which an approximation's loss on new rows is likely to be higher."""
    of_few_rows = (_OPTIMISTIC_ROWS / found.validator.sample.n_groups) ** 2
    most = min(_MOST_OPTIMISM, max(of_few_rows, _OPTIMISM * found.selection_leverage))
    return math.expm1(most * min(1.0, (found.size - 1) / _OPTIMISTIC_NODES))


def _out_of_fold(
    found: ValidatedForm, outputs: Floats, data: SearchData, folds: Folds
) -> OutOfFold:
    """Rows outside the form's sample were never seen, so they keep its outputs and have no bias."""
    problem, sample, checked = data.problem, found.validator.sample, found.validator.checked
    rows, predictions = sample.rows[checked], outputs.copy()
    predictions[rows] = problem.target[rows] - found.residuals / sample.sqrt_weights[checked]
    # The sample's weights are scaled to its own variance, and the problem's are not.
    scale = math.sqrt(problem.weights[sample.rows[0]]) / sample.sqrt_weights[0] / problem.spread
    bias_per_row = found.selection_bias * scale**2 / len(sample)
    bias = bias_per_row * np.isin(rows, folds.rows).sum() / problem.weights[folds.rows].sum()
    return OutOfFold(folds, predictions[folds.rows], float(bias) if found.selection_bias else 0.0)
