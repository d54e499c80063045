"""Searching again for small formulas, where the sums that they were sought around lie far off.

Least squares stands for the deviance only near those sums. Far from them it misjudges both the
terms that a formula needs and the formula's error on new rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gsgp_export.engine.baselines import Baseline
from gsgp_export.engine.candidate import Candidate, Outcome
from gsgp_export.engine.folds import Folds
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.reweighting.tuning import is_large, on_deviance
from gsgp_export.engine.settings import FEW_ROWS
from gsgp_export.expr.history import Recorder
from gsgp_export.expr.reconstruction import reconstruct
from gsgp_export.support.arrays import Floats
from gsgp_export.support.likelihoods import Bernoulli

# Sums are far from a formula's if it has less than the first share of their deviance, or explains
# less than the second share of what they do, as under a tight budget. A smaller gain may be only
# that of the rows fitted over rows left out.
_MUCH_BETTER, _MUCH_WORSE = 0.5, 0.7
# Few tables get more than one.
_MOST_ROUNDS = 4

Search = Callable[[Problem, Recorder], Sequence[Candidate]]


def with_further_rounds(
    outcome: Outcome,
    problem: Problem,
    around: Floats,
    folds: Folds,
    control: Control,
    search: Search,
) -> Outcome:
    """Add what `search` finds around the best formula's sums, until they no longer move far."""
    # A large model's gain on its own rows says nothing against its out-of-fold sums.
    response, newest = problem.response, [c for c in outcome.candidates if not is_large(c)]
    has_large = len(newest) < len(outcome.candidates)
    assert response and response.sums_of
    # Only the large model can be held monotone.
    if problem.directions is not None:
        return outcome
    if len(problem.target) <= FEW_ROWS:
        # So few rows confirm no term that a search has chosen, but the linear model was not chosen.
        outcome = _with_line(outcome, problem, folds)
    for done in range(_MOST_ROUNDS):
        graphs = (reconstruct(outcome.history, found.individual) for found in newest)
        best = min(map(response.sums_of, graphs), key=response.deviance)
        null, old, new = response.null_deviance, *map(response.deviance, (around, best))
        is_worse = not (done or has_large) and null - new < _MUCH_WORSE * (null - old)
        # Classes can be told apart by chance, and each round would fit that more closely.
        is_better = new < _MUCH_BETTER * old and not isinstance(response.likelihood, Bernoulli)
        if not (is_better or is_worse) or control.expired():
            break
        if has_large and not done:
            # The large search validated its linear model around the same poor sums.
            outcome = _with_line(outcome, problem, folds)
        around, recorder = best, Recorder.continuing(outcome.history)
        found = search(problem.around(around), recorder)
        more = on_deviance(Outcome(recorder.history(), found), problem, around, control)
        newest = list(more.candidates)
        outcome = replace(outcome, history=more.history, candidates=[*outcome.candidates, *newest])
    return outcome


def _with_line(outcome: Outcome, problem: Problem, folds: Folds) -> Outcome:
    """Add the generalised linear model, which each fold fits on the deviance itself."""
    recorder = Recorder.continuing(outcome.history)
    line = Baseline(is_linear=True).candidate(problem, folds, recorder)
    return replace(outcome, history=recorder.history(), candidates=[*outcome.candidates, line])
