"""How the model's JSON grows from one format to the next.

A later format only appends fields, whose defaults mean what older files meant, so an older file
decodes as it is. An appended field is not written while it holds its default. An older model thus
keeps its JSON text and its checksum, by which `verify` knows the exports made from it.
"""

from typing import Any

import msgspec

from gsgp_export.storage.record import Record
from gsgp_export.storage.tables import packed

FORMAT_VERSION = 2

# How many fields each structure had in format 1. Those always stand in the file.
_FORMAT_1_FIELDS = {
    "Record": 6,
    "Schema": 7,
    "Column": 8,
    "Formula": 5,
    "Scores": 6,
    "Calibration": 4,
    "Policy": 2,
    "Limits": 4,
    "Training": 8,
}


def encode(record: Record) -> bytes:
    """The same text before saving and after loading, where a float field's 3 has become 3.0."""
    text = msgspec.json.encode(_without_unused_fields(packed(record)))
    try:
        loaded = msgspec.json.decode(text, type=Record)
    except msgspec.ValidationError:
        # It cannot be loaded, so there is no other text to agree with.
        return text
    return msgspec.json.encode(_without_unused_fields(loaded))


def _without_unused_fields(value: Any) -> Any:
    if type(value) is tuple and value and isinstance(value[0], msgspec.Struct):
        return [_without_unused_fields(item) for item in value]
    if type(value).__name__ not in _FORMAT_1_FIELDS:
        return value
    appended = msgspec.structs.fields(value)[_FORMAT_1_FIELDS[type(value).__name__] :]
    unused = {field.name for field in appended if getattr(value, field.name) == field.default}
    fields = msgspec.structs.asdict(value).items()
    return {name: _without_unused_fields(item) for name, item in fields if name not in unused}
