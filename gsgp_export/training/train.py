"""Training as users ask for it: fit, score on held-out rows, then carry on to all rows."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gsgp_export.engine.problem import Control
from gsgp_export.engine.refit import can_refit
from gsgp_export.engine.threads import one_blas_thread
from gsgp_export.errors import GSGPError
from gsgp_export.schema.dataset import Dataset
from gsgp_export.storage.record import Record
from gsgp_export.support.arrays import Bools, Ints
from gsgp_export.support.messages import option
from gsgp_export.support.scores import CurvePoint
from gsgp_export.training.config import TrainingConfig
from gsgp_export.training.derived import with_derived
from gsgp_export.training.fit import FitResult, fit
from gsgp_export.training.given.standard_errors import with_standard_errors
from gsgp_export.training.held_out.leave_one_out import assess_left_out, leaves_one_out
from gsgp_export.training.held_out.scoring import Comparison, assess
from gsgp_export.training.likelihood.baselines import with_baselines
from gsgp_export.training.likelihood.target_kind import settle_target
from gsgp_export.training.objective import SquaredError
from gsgp_export.training.option_checks import checked
from gsgp_export.training.options import OptionSpec
from gsgp_export.training.refit import refit
from gsgp_export.training.resume import checkpoint_for, has_nothing_to_resume
from gsgp_export.training.row_checks import check_rows
from gsgp_export.training.screening import Screened, distrusted_notices, screen
from gsgp_export.training.splits import choose_split
from gsgp_export.training.time_order import in_time_order

# The scored fit's share of the time and of the progress bar, when a refit on more rows follows.
_FIRST_SHARE = 0.8
_TEST_SIZE = OptionSpec(float, "The share of rows held out.", 0, 0.9)


@dataclass(frozen=True)
class Trained:
    """The model's record, and what there is to tell about its training."""

    record: Record
    # None where no rows were held out.
    comparison: Comparison | None
    # The scored fit's learning curve.
    curve: Sequence[CurvePoint]
    notices: Sequence[str]
    # The places in the user's table of the rows that were left out as wild.
    distrusted: Ints
    # Whether the time limit ended the search or left no time for the refit.
    cut_short: bool = False
    # Those of the notices that are about the rows' order or the formula, and not about the scores.
    warnings: Sequence[str] = ()


@dataclass
class Trainer:
    """Runs one training, within its time limit, and lets it be interrupted."""

    config: TrainingConfig
    seed: int = 0
    n_jobs: int | None = None
    test_size: float = 0.0
    refit: bool = True
    progress: Callable[[float], None] = lambda done: None
    started: float = field(default_factory=time.monotonic)
    # The weights are 1/sigma**2, from error bars.
    has_sigma: bool = False
    interrupted: bool = False
    _control: Control = field(default_factory=Control)

    def __post_init__(self) -> None:
        self.test_size = checked("test_size", _TEST_SIZE, self.test_size)

    def interrupt(self) -> None:
        """Have `train` return the best model so far. Safe to call from a signal handler."""
        self.interrupted = True
        self._control.deadline = -math.inf

    def train(
        self, data: Dataset, test: Dataset | None = None, resumed: Record | None = None
    ) -> Trained:
        """With `test`, all of `data` is fitted once and scored on those rows."""
        self.config, data, test = settle_target(self.config, data, test)
        check_rows(data, test, self.config.objective)
        if data.lines is None:
            data = replace(data, lines=np.arange(1, len(data) + 1))
        if resumed and has_nothing_to_resume(resumed, self.config):
            resumed = None
        if self.has_sigma and self.config.options.log_target:
            raise GSGPError(f"Give error bars or {option('log_target')}, not both.")
        if self.has_sigma and not isinstance(self.config.objective, SquaredError):
            raise GSGPError(f"Error bars go only with least squares. Give {option('weights')}.")
        data, told = in_time_order(data, self.config.options.split, resumed)
        trained = (self._train_typed if self.config.typed else self._search)(data, test, resumed)
        return replace(
            trained, notices=[*told, *trained.notices], warnings=[*told, *trained.warnings]
        )

    def _train_typed(self, data: Dataset, test: Dataset | None, resumed: Record | None) -> Trained:
        from gsgp_export.training.given.typed import TypedRun

        if resumed:
            raise GSGPError(
                f"A {option('formula')} is fitted afresh. To carry on, refit the model."
            )
        run = TypedRun(self.config, self._control_for(0.0, 1.0), self.has_sigma, self.test_size)
        with one_blas_thread():
            record, notices = run.train(data, test)
        return Trained(record, None, (), notices, np.empty(0, int), run.control.cut_short)

    def _search(self, data: Dataset, test: Dataset | None, resumed: Record | None) -> Trained:
        checkpoint = None if resumed is None else checkpoint_for(resumed, self.config, data.schema)
        data = with_derived(data, self.config, resumed.schema if resumed else None)
        is_small = not (test or resumed) and leaves_one_out(
            data, self.config, self.test_size, self.refit
        )
        share = 0.0 if is_small else self.test_size
        fitted, held, notices = choose_split(data, test, share, self.seed, resumed)
        refits = self.refit and fitted is not data
        control = self._control_for(0.0, _FIRST_SHARE if refits else 1.0)
        scored, comparison = fit(fitted, self.config, control, held, checkpoint), None
        final, cut_short, searched = scored, control.cut_short, time.monotonic()
        if held:
            # The held-out rows are screened among all the others, as the refit will see them.
            screened = None if test or self.interrupted else self._screened(data)
            sound = _sound(held, data, screened) if screened else self._sound_test(held, scored)
            final, comparison, predicted, told = assess(scored, self.config, fitted, held, sound)
            # Scoring and the refit both pass over the rows and the formula, and take about as long.
            if refits and self._time_left() < time.monotonic() - searched:
                refits, cut_short = False, True
            if refits and screened:
                final = self._refitted(final, data, screened)
            notices = [*notices, *told]
            if test is None:
                notices = [*notices, *distrusted_notices(held, predicted, final.distrusted)]
        elif is_small and (assessed := assess_left_out(scored, self.config, data, control)):
            final, comparison, predicted, told = assessed
            notices = [*notices, *told, *distrusted_notices(data, predicted, final.distrusted)]
        warnings = final.front.chosen.candidate.notices
        notices = [*notices, *warnings]
        if cut_short := cut_short and not self.interrupted:
            notices.append(
                f"Time ran out: {option('max_time')} {self.config.options.max_time:g} cut the "
                "search short. A longer limit, or none, may give a better formula."
            )
        curve = scored.record.training.curve if scored.record.training else ()
        record = with_baselines(final.record, final.problem, final.output, comparison)
        record = self._with_standard_errors(record, final, data)
        return Trained(record, comparison, curve, notices, final.distrusted, cut_short, warnings)

    def _with_standard_errors(self, record: Record, final: FitResult, data: Dataset) -> Record:
        if not isinstance(self.config.objective, SquaredError):
            return record
        assert data.lines is not None
        trusted = np.flatnonzero(~np.isin(data.lines, final.distrusted))
        is_log = self.config.options.log_target
        with one_blas_thread():
            return with_standard_errors(record, final.front, data, trusted, is_log, self.has_sigma)

    def _screened(self, rows: Dataset) -> Screened:
        with one_blas_thread():
            return screen(rows, self.config, None, self.seed)

    def _sound_test(self, test: Dataset, scored: FitResult) -> Bools:
        """Recording errors are looked for in separate rows only if the fitted ones had some."""
        sound = np.ones(len(test), bool)
        if len(scored.distrusted):
            sound[self._screened(test).wild] = False
        return sound

    def _refitted(self, scored: FitResult, data: Dataset, screened: Screened) -> FitResult:
        """The scored fit carried on to all rows, unless its method cannot or was interrupted."""
        if self.interrupted or not can_refit(scored.front.chosen.candidate):
            return scored
        control = self._control_for(_FIRST_SHARE, 1.0)
        refitted = refit(scored, data, screened, self.config, control)
        self.progress(1.0)
        return scored if self.interrupted else refitted

    def _time_left(self) -> float:
        return self.started + (self.config.options.max_time or math.inf) - time.monotonic()

    def _control_for(self, start: float, end: float) -> Control:
        """For a step that takes the progress bar from `start` to `end`, and `end` of the time."""
        self._control = Control(
            self.seed,
            self.n_jobs,
            time.monotonic() + self._time_left() * end,
            lambda done: self.progress(start + done * (end - start)),
        )
        if self.interrupted:
            self.interrupt()
        return self._control


def _sound(held: Dataset, data: Dataset, screened: Screened) -> Bools:
    """Which held-out rows are not wild; all of them, if that would leave none."""
    assert held.lines is not None and data.lines is not None
    sound = ~np.isin(held.lines, data.lines[screened.wild])
    return sound if sound.any() else ~sound
