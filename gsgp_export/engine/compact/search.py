"""From a problem to its recorded front of small formulas."""

import math
from typing import NamedTuple

import numpy as np

from gsgp_export.arrays import Floats
from gsgp_export.engine.compact.bounds import Surroundings, has_pole
from gsgp_export.engine.compact.evidence import Evidence, typical_size
from gsgp_export.engine.compact.form import Form, Term, complexity, values_of
from gsgp_export.engine.compact.growth import QUICK, THOROUGH, Grower
from gsgp_export.engine.compact.laws import LawSearch
from gsgp_export.engine.compact.pruning import fitted
from gsgp_export.engine.compact.sample import Meter, Table, length
from gsgp_export.engine.compact.snapping import snapped
from gsgp_export.engine.compact.trees import FUNCTIONS, Grammar
from gsgp_export.engine.compact.validation import Validator
from gsgp_export.engine.history import Recorder
from gsgp_export.engine.problem import Control, Problem

_FRONT = 12
# The largest formula searched for: beside a large model, with no budget given, and at all.
_QUICK_NODES, _DEFAULT_NODES, _MAX_NODES = 60, 150, 400
# The most rows for the quick search, the thorough one, the one for laws, and the last tuning.
_QUICK_ROWS, _THOROUGH_ROWS, _LAW_ROWS, _FINAL_ROWS = 500, 4000, 1000, 20_000
_QUICK_WORK = 0.02


class Request(NamedTuple):
    max_nodes: int | None = None
    functions: tuple[str, ...] | None = None
    effort: float = 1.0
    # The large model's out-of-fold error, and its residuals (NaN where a row was not validated).
    rival_rmse: float | None = None
    rival_residuals: Floats | None = None


class Found(NamedTuple):
    individual: int
    size: int
    validation_rmse: float
    exact: bool
    has_pole: bool
    outputs: Floats


class _Entry(NamedTuple):
    size: int
    validation_loss: float
    form: Form
    # It holds the rows that the form was tuned on.
    validator: Validator
    is_law: bool = False


def search_compact(
    problem: Problem, request: Request, control: Control, recorder: Recorder
) -> list[Found]:
    """Record the best formula of each size that is worth having, smallest first."""
    with np.errstate(all="ignore"):
        search = _Search(problem, request, control)
        front: list[Found] = []
        for entry in search.run():
            outputs, rmse, exact = search.assess(entry)
            if not front or (rmse < front[-1].validation_rmse and not front[-1].exact):
                individual = search.grammar.record(entry.form, recorder)
                pole = search.has_pole(entry.form)
                front.append(Found(individual, entry.size, rmse, exact, pole, outputs))
        return front


class _Search:
    def __init__(self, problem: Problem, request: Request, control: Control) -> None:
        self._request, self._rng = request, np.random.default_rng([control.seed, 1])
        self.table = table = Table(problem, Meter(control), self._rng)
        functions = FUNCTIONS if request.functions is None else request.functions
        self.grammar = Grammar(functions, problem.features, table.shifts.tolist())
        self._thorough = request.max_nodes is not None or request.rival_rmse is None
        default = _DEFAULT_NODES if self._thorough else _QUICK_NODES
        self._max_nodes = min(request.max_nodes or default, _MAX_NODES)
        self._validators: dict[int, Validator] = {}
        self._validator = self._validator_of(_THOROUGH_ROWS if self._thorough else _QUICK_ROWS)
        self._surroundings = Surroundings(table.low, table.high, self._validator.sample, self._rng)
        rival = math.inf if request.rival_rmse is None else request.rival_rmse
        self._rival_error = rival / (table.spread or 1.0)

    def run(self) -> list[_Entry]:
        table, validator = self.table, self._validator
        constant = _Entry(1, math.inf, (Term(table.mean),), validator)
        sample = validator.sample
        if self._max_nodes == 1 or not len(sample.varying) or not np.ptp(sample.target) > 0:
            return [constant]
        pace = THOROUGH if self._thorough else QUICK
        grower = Grower(
            validator, self.grammar, self._surroundings, self._max_nodes, pace, self._rng
        )
        work = _QUICK_WORK
        if self._thorough:
            work = (0.2 + self._max_nodes / 125) * (0.15 + 7e-4 * len(validator.sample))
        work *= self._request.effort
        grower.grow(2 * work if self._thorough else work)
        unspent = work - table.meter.spent
        laws = self._laws(grower)
        if self._thorough and not any(entry.is_law for entry in laws):
            grower.refine(table.meter.spent + unspent)
        grown = [
            _Entry(p.size, p.validation_loss, p.form, validator) for p in grower.points.values()
        ]
        front = _thinned(_front([entry for entry in (*grown, *laws) if entry.size > 1]))
        best = min([self._rival_error**2, *(entry.validation_loss for entry in front)])
        finished = (self._finished(e) if e.validation_loss <= 1.2 * best else e for e in front)
        return [constant, *_front(list(finished))]

    def assess(self, entry: _Entry) -> tuple[Floats, float, bool]:
        """The outputs on all rows, the validation RMSE, and whether the fit is exact."""
        problem, validator = self.table.problem, entry.validator
        outputs = self.table.outputs(entry.form)
        errors = (problem.target - outputs) * np.sqrt(problem.weights)
        rounding = validator.sample.exact_loss**0.5 * self.table.spread
        exact = length(errors) / math.sqrt(len(errors)) <= 3 * rounding
        # Rows that the search never saw need no correction.
        rows = validator.sample.rows[validator.checked]
        unit = np.sqrt(problem.weights[rows]) / validator.sample.emphasis[validator.checked]
        errors[rows] = np.sqrt(validator.squared_errors(entry.form)) * unit
        weights = problem.weights
        if problem.order is not None:
            later = problem.order >= problem.order[rows].min()
            errors, weights = errors[later], weights[later]
        return outputs, length(errors) / math.sqrt(weights.sum()), exact

    def has_pole(self, form: Form) -> bool:
        return has_pole(form, self.table.low, self.table.high)

    def _validator_of(self, rows: int) -> Validator:
        sample = self.table.sample(rows)
        if len(sample) not in self._validators:
            self._validators[len(sample)] = Validator(self.table.problem, sample, self._rng)
        return self._validators[len(sample)]

    def _laws(self, grower: Grower) -> list[_Entry]:
        meter, evidence = self.table.meter, self._evidence(grower)
        if not evidence.work(1.0) or meter.control.expired():
            return []
        validator, start = self._validator_of(_LAW_ROWS), meter.spent
        hints = [p.form for p in sorted(grower.points.values(), key=lambda p: -p.validation_loss)]
        search = LawSearch(validator.sample, self.grammar, self._max_nodes, hints, self._rng)
        while True:
            error = math.sqrt(search.loss)
            work = self._request.effort * evidence.work(error)
            # Residuals that look like noise still hide something if an approximation does better.
            is_law = search.is_exact or (
                search.at_noise_floor and error < min(1.03 * evidence.error, 0.7)
            )
            if meter.reached(start + 0.9 * work) or (is_law and search.is_settled(work)):
                break
            search.advance(start + work)
        entries = []
        for rank, form in enumerate(search.results()):
            size, trusted = self.grammar.size(form), is_law and rank == 0 and error < 0.1
            trusted &= search.is_exact or complexity(form) < 40
            if size <= self._max_nodes and self.grammar.allows(form):
                if self._surroundings.is_tame(form, 10 if error < 0.02 else 1) or (
                    trusted and self._may_stray(form, error)
                ):
                    entries.append(_Entry(size, validator.loss(form), form, validator, trusted))
        return entries

    def _may_stray(self, form: Form, error: float) -> bool:
        """A law need not be tame, but only a clear one may have a pole among the training rows."""
        if not np.isfinite(self.table.outputs(form)).all():
            return False
        is_clear = error < min(0.05, 0.9 * self._rival_error)
        return is_clear or not self.has_pole(form)

    def _evidence(self, grower: Grower) -> Evidence:
        sample, best, spread = self._validator.sample, grower.best, self.table.spread
        error = min(math.sqrt(best.validation_loss), self._rival_error)
        own = typical_size(sample.target - values_of(best.form, sample.inputs)) / spread
        typical = own * math.sqrt(best.validation_loss / (best.loss or 1.0))
        if self._request.rival_residuals is not None:
            typical = min(typical, typical_size(self._request.rival_residuals) / spread)
        return Evidence(self.table.sample(_LAW_ROWS), error, min(error, typical))

    def _finished(self, entry: _Entry) -> _Entry:
        """A formula that may well be chosen: tuned on more rows, with its constants snapped."""
        if self.table.meter.control.expired():
            return entry
        validator = self._validator_of(_FINAL_ROWS)
        if entry.is_law and validator is entry.validator:
            return entry
        if complexity(entry.form) > 40 and validator is entry.validator:
            return entry
        fit = fitted(entry.form, validator.sample, 8, 1e-4)
        if not math.isfinite(fit.loss):
            return entry
        form = snapped(fit, validator.sample).form if complexity(fit.form) <= 40 else fit.form
        size = self.grammar.size(form)
        if entry.is_law:
            is_safe = self.has_pole(form) <= self.has_pole(entry.form)
        else:
            is_safe = self._surroundings.is_tame(form)
        if size > entry.size or not is_safe or not self.grammar.allows(form):
            return entry
        return _Entry(size, validator.loss(form), form, validator, entry.is_law)


def _front(entries: list[_Entry]) -> list[_Entry]:
    """Each entry that beats all smaller ones, up to a law: anything larger only fits its noise."""
    front: list[_Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.size, not entry.is_law, entry[1])):
        if entry.validation_loss < (front[-1].validation_loss if front else math.inf):
            if front and front[-1].size == entry.size:
                front.pop()
            front.append(entry)
        if entry.is_law:
            break
    return front


def _thinned(front: list[_Entry]) -> list[_Entry]:
    """Drop the points that add least to the curve, but not the smallest that is nearly the best."""
    while len(front) >= _FRONT:
        sizes = np.log([entry.size for entry in front])
        losses = np.log([entry.validation_loss + 1e-300 for entry in front])
        worth = np.diff(sizes)[1:] * -np.diff(losses)[:-1]
        nearly_best = int(np.argmax(losses <= losses[-1] + 0.02))
        worth[np.arange(1, len(front) - 1) == nearly_best] = np.inf
        del front[1 + int(np.argmin(worth))]
    return front
