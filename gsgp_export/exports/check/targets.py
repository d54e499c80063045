"""The check of an export with several targets: each as if it were alone, and the flags together."""

import numpy as np

from gsgp_export.errors import GSGPError
from gsgp_export.exports.check.compare import (
    Agreement,
    Check,
    SelfTestRows,
    require_outputs,
    row_text,
    self_test_rows,
)
from gsgp_export.exports.language import ExportOptions
from gsgp_export.exports.trial import RunOutputs
from gsgp_export.expr.graph import split_graph
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.runtime.outputs import FLAGS, PREDICTION
from gsgp_export.support.arrays import Floats
from gsgp_export.support.messages import naming_target


class TargetsCheck:
    """Has the methods of a `Check`. `X` holds the rows that any of the targets asks for, once."""

    def __init__(
        self, model: GraphPredictor, options: ExportOptions, data: Floats | None = None
    ) -> None:
        self.model, self.options = model, options
        parts = zip(split_graph(model.graph), model.card.targets, strict=True)
        self._checks = [Check(GraphPredictor(*part), options, data) for part in parts]
        X = np.ascontiguousarray(np.concatenate([check.X for check in self._checks]))
        keys = X.view(f"V{X[0].nbytes}").ravel()
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        self.X = X[first]
        self._rows = np.split(places, np.cumsum([len(check.X) for check in self._checks])[:-1])

    def agrees(self, predictions: Floats) -> bool:
        """Whether these are the model's values in float64, with no row excused."""
        parts = zip(self._checks, self._rows, predictions.T, strict=True)
        return all(check.agrees(values[rows]) for check, rows, values in parts)

    def judge(self, runs: list[RunOutputs]) -> Agreement:
        """Report the worst agreement of any target, or raise GSGPError if one differs."""
        require_outputs(runs, self.options)
        if any(run.values[PREDICTION].shape != (len(self.X), len(self._checks)) for run in runs):
            raise GSGPError("The export does not give one prediction for each target.")
        found = []
        for position, check in enumerate(self._checks):
            with naming_target(check.model.schema.target):
                found.append(check.compare([self._column(run, position) for run in runs]))
        for run in runs:
            self._judge_flags(run)
        return Agreement(
            rows=max(each.rows for each in found),
            largest_difference=max(each.largest_difference for each in found),
            largest_share=max(each.largest_share for each in found),
            tolerance=found[0].tolerance,
            runs=found[0].runs,
            unsettled_rows=max(each.unsettled_rows for each in found),
            checked_limits=any(each.checked_limits for each in found),
            valueless_rows=max(each.valueless_rows for each in found),
        )

    def self_test_rows(self) -> SelfTestRows:
        """A few rows for a device to test itself on, with a column for each target."""
        return self_test_rows(self.model, self._checks)

    def _column(self, run: RunOutputs, position: int) -> RunOutputs:
        rows, names = self._rows[position], [name for name in run.values if name != FLAGS]
        return RunOutputs(run.label, {name: run.values[name][rows, position] for name in names})

    def _judge_flags(self, run: RunOutputs) -> None:
        if FLAGS not in run.values:
            return
        wanted = self.model.outputs(self.X, [FLAGS], predictions=run.values[PREDICTION])[FLAGS]
        for row in np.flatnonzero(run.values[FLAGS] != wanted):
            raise GSGPError(
                f"The export's output {FLAGS!r} is {run.values[FLAGS][row]:g} where the model's is "
                f"{wanted[row]}, with {run.label} on the row "
                f"{row_text(self.model.schema, self.X[row])}."
            )


def check_for(
    model: GraphPredictor, options: ExportOptions, data: Floats | None = None
) -> Check | TargetsCheck:
    """The check that suits the model's number of targets."""
    return (TargetsCheck if model.card.others else Check)(model, options, data)
