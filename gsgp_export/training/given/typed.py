"""Training on a typed formula: its constants are fitted on all rows, and then scored."""

import math
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gsgp_export.engine.constants.fit import ConstantsFit, fit_constants
from gsgp_export.engine.constants.parametric import ConstantBounds, Parametric
from gsgp_export.engine.constants.solver import solve
from gsgp_export.engine.constants.typed import parametric
from gsgp_export.engine.output import Output
from gsgp_export.engine.problem import Control
from gsgp_export.errors import GSGPError
from gsgp_export.expr.evaluate import evaluate
from gsgp_export.expr.history import Recorder
from gsgp_export.expr.intervals import UNBOUNDED, Interval
from gsgp_export.parsing.names import TypedFormula
from gsgp_export.parsing.syntax import UNKNOWN
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Schema
from gsgp_export.storage.estimates import Constant, Estimates
from gsgp_export.storage.record import Formula, Record, Training
from gsgp_export.support.arrays import Floats
from gsgp_export.support.messages import counted, listing, option, quote
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.given.reweighted import LikelihoodFit
from gsgp_export.training.given.rows import (
    complete_rows,
    least_squares,
    out_of_fold,
    residual_error,
    scored,
    with_scoring,
)
from gsgp_export.training.given.unknown_part import complete
from gsgp_export.training.held_out.scoring import held_out_predictions
from gsgp_export.training.likelihood.baselines import with_baselines
from gsgp_export.training.likelihood.deviance import Deviance
from gsgp_export.training.problems import make_problem
from gsgp_export.training.splits import choose_split

# The search for starting values slows with each constant, and no typed law has so many.
MAX_CONSTANTS = 100


class TypedRun(NamedTuple):
    """The settings of one training on a typed formula."""

    config: TrainingConfig
    control: Control
    # The weights are 1/sigma**2.
    has_sigma: bool
    # The share held out from the search for `?`.
    test_size: float

    def train(self, data: Dataset, test: Dataset | None) -> tuple[Record, list[str]]:
        """The model, and what there is to tell."""
        formula = self._formula(data.schema)
        data, notices = complete_rows(data, formula.graph)
        if len(data) < len(formula.names):
            raise GSGPError(
                f"The formula has {counted(len(formula.names), 'constant')} "
                f"({listing(formula.names)}), and there {'is' if len(data) == 1 else 'are'} only "
                f"{counted(len(data), 'row')}. Add rows, or put numbers in place of some."
            )
        start, held = dict(self.config.options.start or {}), test
        if UNKNOWN in formula.names:
            searched, held, told = choose_split(data, test, self.test_size, self.control.seed, None)
            formula, start = complete(formula, searched, start, self)
            data, dropped = complete_rows(data, formula.graph)
            notices += [*told, *dropped]
        fit = self.fit(formula, data, start)
        record = self._record(formula, fit, data)
        if self._under_likelihood(formula):
            problem = make_problem(data, record.schema, self.config)
            record = with_baselines(record, problem, self.config.output(data), None)
        unseen: tuple[Dataset, Floats] | None
        if held:
            values = fit.values if test else self._values_of(formula, start)
            graph = self._wrapped(formula, data.schema).with_values(values)
            unseen = held, held_out_predictions(record, graph, held)
        elif self.config.typed and self.config.typed.has_unknown:
            # The form was chosen on every row, so no fold is unseen.
            return record, notices
        else:
            unseen = self._cross_validated(formula, fit.values, data)
        return self._scored(record, unseen, is_own=test is not None), notices

    @property
    def is_log(self) -> bool:
        """Whether errors are relative."""
        return self.config.options.log_target

    @property
    def bounds(self) -> dict[str, Interval]:
        """The constants' bounds, infinite on a side that has none."""
        return {
            name: (-math.inf if low is None else low, math.inf if high is None else high)
            for name, (low, high) in (self.config.options.constant_bounds or {}).items()
        }

    def fit(self, formula: Parametric, data: Dataset, start: dict[str, float]) -> ConstantsFit:
        """The best constants, or those nearest `start`."""
        fit = self._by_least_squares(formula, data, start)
        if (likely := self._under_likelihood(formula)) is None:
            return fit
        likely.require_valid(fit.values, data)
        values = likely.best_values(fit.values, data)
        # Counts and amounts can scatter more than their law has it, so that is measured.
        fit = fit_constants(
            formula,
            data.X.T,
            data.y,
            likely.weighted(values, data).weights,
            start=dict(zip(formula.names, values.tolist(), strict=True)),
            bounds=self.bounds,
            known_variance=bool(data.schema.labels),
            effort=0.0,
        )
        squares = (data.y - likely.means(values, data)) ** 2
        return fit._replace(values=values, loss=float(squares @ data.relative_weights))

    def _under_likelihood(self, formula: Parametric) -> LikelihoodFit | None:
        objective = self.config.objective
        if not isinstance(objective, Deviance):
            return None
        return LikelihoodFit(formula, objective.likelihood, self.box(formula))

    def _by_least_squares(
        self, formula: Parametric, data: Dataset, start: dict[str, float]
    ) -> ConstantsFit:
        fitted, rows = least_squares(formula, data, self.is_log, self.has_sigma)
        weights, seed = rows.sqrt_weights**2, self.control.seed
        if self.is_log:
            # Relative errors are nearly those of the logarithm, and keep linear constants linear.
            rough = fit_constants(
                formula, rows.columns, data.y, weights / data.y**2, start=start, bounds=self.bounds
            )
            start = dict(zip(formula.names, rough.values, strict=True))
        return fit_constants(
            fitted,
            rows.columns,
            rows.target,
            weights,
            start=start,
            bounds=self.bounds,
            known_variance=self.has_sigma,
            effort=self.config.options.effort or 1.0,
            seed=seed,
        )

    def box(self, formula: Parametric) -> ConstantBounds:
        """The bounds in the order of the formula's constants."""
        ends = [self.bounds.get(name, UNBOUNDED) for name in formula.names]
        return ConstantBounds(*np.array(ends, float).reshape(-1, 2).T)

    def _values_of(self, formula: Parametric, values: dict[str, float]) -> Floats:
        return np.array([values[name] for name in formula.names])

    def _formula(self, schema: Schema) -> Parametric:
        typed = self.config.typed
        assert typed is not None
        _check_target(typed, schema)
        formula = parametric(typed.syntax, schema.columns, typed.columns_among(schema.names))
        if len(formula.names) > MAX_CONSTANTS:
            raise GSGPError(
                f"The formula has {len(formula.names):,} names that are not columns, and at most "
                f"{MAX_CONSTANTS} constants can be fitted. Check the columns' names."
            )
        if not (typed.has_unknown or set(typed.syntax.variables) & set(schema.names)):
            raise GSGPError(f"The formula uses no column. The inputs are {listing(schema.names)}.")
        for name in typed.declared:
            if name not in formula.names:
                raise GSGPError(
                    f"{quote(name)} is not a constant of the formula. "
                    f"Its constants are: {listing(formula.names) or 'none'}."
                )
        for name, value in (self.config.options.start or {}).items():
            low, high = self.bounds.get(name, UNBOUNDED)
            if not low <= value <= high:
                raise GSGPError(f"The {option('start')} of {quote(name)} is outside its bounds.")
        return formula

    @property
    def _output(self) -> Output:
        low, high = self.config.options.bounds or (None, None)
        return Output(low=low, high=high)

    def _wrapped(self, formula: Parametric, schema: Schema) -> Parametric:
        return Parametric(self._output.wrap(formula.graph, schema, exact=False), formula.names)

    def _cross_validated(
        self, formula: Parametric, values: Floats, data: Dataset
    ) -> tuple[Dataset, Floats] | None:
        wrapped = self._wrapped(formula, data.schema)

        def predict(others: Dataset, held: Dataset) -> Floats:
            if likely := self._under_likelihood(formula):
                moved = likely.best_values(values, others)
            else:
                fitted, rows = least_squares(formula, others, self.is_log)
                moved = solve(fitted, values, rows, self.box(formula)).values
            return evaluate(wrapped.with_values(moved), held.X)

        return out_of_fold(data, predict, len(formula.names), self.control.seed)

    def _record(self, formula: Parametric, fit: ConstantsFit, data: Dataset) -> Record:
        schema, options = data.measured_schema(), self.config.options
        wrapped, ends = self._wrapped(formula, schema), options.constant_bounds or {}
        constants = {
            name: Constant(value, None if math.isnan(error) else error, *ends.get(name, ()))
            for name, value, error in zip(
                formula.names, fit.values.tolist(), fit.errors.tolist(), strict=True
            )
        }
        rows = least_squares(formula, data, self.is_log, self.has_sigma)[1]
        estimates = Estimates(
            wrapped.graph,
            constants,
            is_typed=True,
            degrees_of_freedom=fit.degrees_of_freedom,
            residual_error=residual_error(fit.loss, fit.degrees_of_freedom, rows),
            chi_squared=fit.loss if self.has_sigma else None,
            converged=bool(fit.converged),
            notices=tuple(fit.notices),
        )
        saved = Formula(wrapped.with_values(fit.values), estimates=estimates, keeps_form=True)
        given = {name: value for name, value in asdict(self.config.options).items() if value}
        settings = given | {"bounds": options.bounds, "seed": self.control.seed}
        history = Recorder(len(schema.columns)).history()
        training = Training("formula", settings, len(data), False, history, ())
        return Record(schema, (saved,), 0, self.config.policy, self.config.limits(schema), training)

    def _scored(
        self, record: Record, unseen: tuple[Dataset, Floats] | None, is_own: bool
    ) -> Record:
        objective, output = self.config.objective, self._output
        edges = Output(low=objective.least if output.low is None else output.low, high=output.high)
        scores, calibration = scored(unseen, objective.has_relative_errors, edges)
        if unseen and scores:
            scores = objective.scores(*unseen)
            calibration = calibration if objective.has_intervals else None
        assert record.training is not None
        formula = replace(record.formulas[0], held_out=scores, calibration=calibration)
        training = record.training if is_own else with_scoring(record.training, scores)
        return replace(record, formulas=(formula,), training=training)


def _check_target(typed: TypedFormula, schema: Schema) -> None:
    if schema.target in typed.syntax.variables and schema.target not in schema.names:
        raise GSGPError(
            f"{quote(schema.target)} is the target, so it cannot stand on the formula's right side."
        )
    if typed.syntax.target in schema.names:
        raise GSGPError(
            f"The formula is for {quote(typed.syntax.target)}, which is an input. "
            "Make it the target, or change the left side."
        )
