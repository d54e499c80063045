"""Training several targets: one ordinary training after another, sharing the time limit."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsgp_export.errors import GSGPError
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Column
from gsgp_export.storage.record import Record
from gsgp_export.storage.targets import joined_record, target_records
from gsgp_export.support.collector import rare_collections
from gsgp_export.support.messages import listing, naming_target, option
from gsgp_export.training.likelihood.target_kind import settle_target
from gsgp_export.training.row_checks import check_rows
from gsgp_export.training.train import Trained, Trainer

# A target is told to have seen too little of an input if this share of the rows lies beyond it.
_UNCOVERED_SHARE = 0.05


class TrainedTargets(NamedTuple):
    """The model's record, and the training of each of its targets."""

    record: Record
    targets: dict[str, Trained]


@rare_collections()
def train_targets(
    trainer: Trainer,
    data: Sequence[Dataset],
    tests: Sequence[Dataset] | None = None,
    resumed: Record | None = None,
) -> TrainedTargets:
    """Train each target on its own rows. The other parameters are those of `Trainer.train`."""
    names = [rows.schema.target for rows in data]
    olds = _resumed(resumed, names)
    jobs = [(rows, tests[k] if tests else None, olds[k]) for k, rows in enumerate(data)]
    if len(jobs) == 1:
        trained = trainer.train(*jobs[0])
        return TrainedTargets(trained.record, {names[0]: trained})
    check_options_for_several(trainer)
    # A fault in the last target must not wait for the search for the first.
    for rows, test, _ in jobs:
        with naming_target(rows.schema.target):
            config, rows, test = settle_target(trainer.config, rows, test)
            check_rows(rows, test, config.objective)
    results, started, progress = [], trainer.started, trainer.progress
    for done, (rows, test, old) in enumerate(jobs):
        trainer.started = started - _reserved(trainer, started, len(jobs) - done)
        trainer.progress = _part_of(progress, done, len(jobs))
        with naming_target(rows.schema.target):
            results.append(trainer.train(rows, test, old))
    trainer.started, trainer.progress = started, progress
    record = joined_record([trained.record for trained in results])
    targets = {}
    for trained, part, rows in zip(results, target_records(record), data, strict=True):
        notices = [*trained.notices, *coverage_notices(rows, data)]
        targets[rows.schema.target] = replace(trained, record=part, notices=notices)
    return TrainedTargets(record, targets)


def check_options_for_several(trainer: Trainer) -> None:
    """Refuse the options that describe one target."""
    for name, given in (("formula", trainer.config.typed), ("sigma", trainer.has_sigma)):
        if given:
            raise GSGPError(f"{option(name)} is for one target. Train a model for each instead.")


def _resumed(record: Record | None, names: list[str]) -> Sequence[Record | None]:
    if record is None:
        return [None] * len(names)
    old = {part.schema.target: part for part in target_records(record)}
    if len(old) == len(names) == 1:
        return [record]
    if old.keys() != set(names):
        raise GSGPError(
            f"The model to carry on from predicts {listing(list(old))}, not {listing(names)}. "
            "Give the same targets, or train afresh."
        )
    return [old[name] for name in names]


def _reserved(trainer: Trainer, started: float, n_left: int) -> float:
    """The seconds to keep for later targets, so that those left get equal shares."""
    limit = trainer.config.options.max_time
    return 0.0 if limit is None else max(started + limit - time.monotonic(), 0) * (1 - 1 / n_left)


def _part_of(progress: Callable[[float], None], done: int, count: int) -> Callable[[float], None]:
    return lambda share: progress((done + share) / count)


def coverage_notices(rows: Dataset, data: Sequence[Dataset]) -> list[str]:
    """The model flags a row by all targets' ranges, so say where one target's own are narrower."""
    narrow = [
        column.name
        for k, column in enumerate(rows.schema.columns)
        if any(
            _share_beyond(column, rows.X[:, k], other.X[:, k]) > _UNCOVERED_SHARE
            for other in data
            if other.X is not rows.X
        )
    ]
    if not narrow:
        return []
    return [
        f"Its rows cover less of {listing(narrow)} than the other targets' do. Beyond them its "
        "formula extrapolates, and no flag says so."
    ]


def _share_beyond(column: Column, own: np.ndarray, other: np.ndarray) -> float:
    if column.kind == "category":
        inside = np.isin(other, own)
    else:
        inside = (np.fmin.reduce(own) <= other) & (other <= np.fmax.reduce(own))
    return float(np.mean(~inside & ~np.isnan(other)))
