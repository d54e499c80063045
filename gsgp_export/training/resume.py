"""Whether a saved model can be carried on from, with these options and this table."""

import hashlib

import numpy as np

from gsgp_export.engine.settings import FEW_ROWS, SMALL_BUDGET
from gsgp_export.errors import GSGPError
from gsgp_export.schema.dataset import Dataset
from gsgp_export.schema.schema import Schema
from gsgp_export.storage.record import Record
from gsgp_export.training.config import TrainingConfig


def has_nothing_to_resume(record: Record, config: TrainingConfig) -> bool:
    """Few rows grow no large model, so to carry on from them is to train afresh."""
    training = record.training
    is_small = training and training.rows <= FEW_ROWS and training.checkpoint is None
    return bool(is_small) and config.capabilities.resumes


def checkpoint_for(record: Record, config: TrainingConfig, schema: Schema) -> str:
    """The record's checkpoint, or an error that says why it cannot be used."""
    training = record.training
    if not config.capabilities.resumes or training is None or training.checkpoint is None:
        raise GSGPError(
            "Only auto's large model can be carried on: both runs need the method auto, no "
            f"function list, and no node budget of {SMALL_BUDGET} or less. Train afresh instead."
        )
    if _layout(record.schema) != _layout(schema):
        raise GSGPError(
            "The model to carry on from has another target, other inputs or other categories than "
            "this table. Give the same columns in the same order, or train afresh."
        )
    if _fitted_by(record.schema) != _fitted_by(schema):
        raise GSGPError(
            "The model to carry on from has another loss, exposure or positive label. "
            "Give the same ones, or train afresh."
        )
    old, new = record.limits, config.limits(schema)
    before = (record.has_log_target, old.increasing, old.decreasing)
    if before != (config.options.log_target, new.increasing, new.decreasing):
        raise GSGPError(
            "The model to carry on from was trained with another log target, increasing or "
            "decreasing option. Give the same ones, or train afresh."
        )
    return training.checkpoint


def rows_digest(data: Dataset) -> str:
    """A short hash of the inputs and the target."""
    digest = hashlib.sha256(np.ascontiguousarray(data.X).data)
    digest.update(np.ascontiguousarray(data.y).data)
    return digest.hexdigest()[:16]


def was_fitted_on(record: Record, data: Dataset) -> bool:
    """Whether the model saw exactly these rows."""
    return record.training is not None and record.training.rows_digest == rows_digest(data)


def _fitted_by(schema: Schema) -> tuple[object, ...]:
    return schema.loss, schema.tweedie_power, schema.labels, schema.exposure


def _layout(schema: Schema) -> list[object]:
    return [schema.target, *((c.name, c.kind, c.categories) for c in schema.columns)]
