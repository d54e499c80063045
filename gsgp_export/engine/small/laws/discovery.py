"""Run the search for a law within its budget, and judge what it finds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.candidate import OutOfFold
from gsgp_export.engine.small.fitting.bounds import has_pole
from gsgp_export.engine.small.fitting.compiled_form import CompiledForm
from gsgp_export.engine.small.fitting.levenberg_marquardt import tune
from gsgp_export.engine.small.fitting.neighbourhood import Neighbourhood
from gsgp_export.engine.small.fitting.sample import Sample, SearchData, length, residuals_of
from gsgp_export.engine.small.fitting.validation import ValidatedForm
from gsgp_export.engine.small.form.algebra import Form, Term, complexity, features_in, variable
from gsgp_export.engine.small.form.to_graph import Grammar
from gsgp_export.engine.small.laws.budget import MOST_LAW_ERROR, LawBudget, typical_size
from gsgp_export.engine.small.laws.search import LawSearch

# The most rows that the search reads.
LAW_ROWS = 2000
# A more complex form is an approximation, unless it is exact.
LAW_COMPLEXITY = 40

# Errors below are RMSEs as shares of the target's spread.
# The search ends at this share of its work, which leaves the rest to snap its constants.
_WORK_SHARE = 0.9
# A law's error is at most this many times that of the best approximation, on the same rows.
_LAW_SLACK = 1.03
# A search can get a larger error than this by chance, so a law then needs this many groups for each
# unit of its complexity.
_SMALL_ERROR, _GROUPS_PER_UNIT = 0.1, 5
# A straight line's slope and intercept.
_LINE_CONSTANTS = 2
# If a formula this accurate climbs steeply outside the data, so does the truth. It may climb this
# many times as far as others.
_ACCURATE_ERROR, _ACCURATE_SLACK = 0.02, 10
# A pole needs an error of mere rounding, or one below both this and this share of the rival's.
_ROUNDING_ERROR, _POLE_ERROR, _POLE_SHARE = 1e-9, 0.05, 0.9


class Discovered(NamedTuple):
    """A result of the search, fitted on the sample of `LAW_ROWS`."""

    form: Form
    # If not, it is one more approximation.
    is_law: bool


@dataclass
class LawDiscovery:
    """The search for a law on one table."""

    data: SearchData
    grammar: Grammar
    neighbourhood: Neighbourhood
    max_nodes: int
    effort: float
    # The large model's predictions, which show how much of the target can be explained.
    rival: OutOfFold | None
    rng: np.random.Generator

    def run(self, approximations: Sequence[ValidatedForm]) -> Iterator[Discovered]:
        """The best few forms that are safe to offer; none if the table shows no sign of a law."""
        ranked = sorted(approximations, key=lambda found: -found.validation_loss)
        counter, budget = self.data.counter, self._budget(ranked[-1])
        if not budget.work(1.0) or counter.control.expired():
            return
        start, hints = counter.spent, [found.form for found in ranked]
        search = LawSearch(budget.sample, self.grammar, self.max_nodes, hints, self.rng)
        while True:
            error = search.error
            work = self.effort * budget.work(error)
            # Residuals that look like noise still hide something if an approximation does better.
            is_complete = search.is_exact or (
                search.at_noise_floor and error < _LAW_SLACK * budget.error
            )
            is_settled = is_complete and search.is_settled(self.effort * budget.patience(error))
            if is_settled or counter.reached(start + _WORK_SHARE * work):
                break
            search.advance(start + work, budget.error)
        for rank, form in enumerate(search.results()):
            trusted = (
                is_complete
                and rank == 0
                and (search.is_exact or _is_supported(form, error, budget.sample))
            )
            if self._is_safe(form, error, trusted):
                yield Discovered(form, trusted)

    @property
    def _rival_error(self) -> float:
        return math.sqrt(self.rival.loss(self.data.problem)) if self.rival else math.inf

    def _is_safe(self, form: Form, error: float, is_law: bool) -> bool:
        """A law may be unbounded near the data, but only a clear one may have a pole in range."""
        slack = _ACCURATE_SLACK if error < _ACCURATE_ERROR else 1
        if self.neighbourhood.is_bounded_nearby(form, slack=slack):
            return True
        if not is_law or not np.isfinite(self.data.outputs(form)).all():
            return False
        clear = max(_ROUNDING_ERROR, min(_POLE_ERROR, _POLE_SHARE * self._rival_error))
        return error < clear or not has_pole(form, self.data.low, self.data.high)

    def _budget(self, best: ValidatedForm) -> LawBudget:
        """The approximations' errors are taken on the search's own rows, so that they compare."""
        sample, problem = self.data.sample(LAW_ROWS), self.data.problem
        residuals = residuals_of(best.form, sample)
        seen = min(1.0, len(best.validator.sample) / len(sample))
        optimism = seen * max(best.validation_loss - best.loss, 0.0)
        measured = length(residuals)
        error = math.sqrt(measured * measured + optimism)
        typical = typical_size(residuals) * math.sqrt(len(sample)) * error / (measured or 1.0)
        if not math.isfinite(error + typical):
            error = typical = 1.0
        if self.rival:
            residuals = self.rival.residuals(problem)
            _, own, theirs = np.intersect1d(sample.rows, self.rival.folds.rows, return_indices=True)
            if len(own):
                weighted = residuals[theirs] * sample.sqrt_weights[own]
                error = min(error, length(weighted) * math.sqrt(len(sample) / len(own)))
            typical = min(typical, typical_size(residuals) / self.data.spread)
        return LawBudget(sample, error, min(error, typical))


def _is_supported(form: Form, error: float, sample: Sample) -> bool:
    """Whether a form that leaves only noise says enough, briefly enough, to be called a law."""
    if error < _SMALL_ERROR:
        return complexity(form) < LAW_COMPLEXITY
    is_brief = complexity(form) < min(LAW_COMPLEXITY, sample.n_groups / _GROUPS_PER_UNIT)
    return error < MOST_LAW_ERROR and is_brief and not _is_regression(form, error, sample)


def _is_regression(form: Form, error: float, sample: Sample) -> bool:
    """Whether it has more fitted constants than a straight line, and fits no better than a plane.

    Over a narrow range, any smooth form with a constant for each input fits about as well.
    """
    if len(CompiledForm(form, sample).start) <= _LINE_CONSTANTS:
        return False
    plane = (*(Term(1.0, (variable(k),)) for k in features_in(form)), Term(1.0))
    return math.sqrt(tune(plane, sample, 1).loss) < _LAW_SLACK * error
