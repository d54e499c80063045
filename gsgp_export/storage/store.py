"""The model file: a pickle of one flat dict, which is read without ever being unpickled."""

import hashlib
import itertools
import os
import pickle
import pickletools
from pathlib import Path
from typing import Any

import msgspec

from gsgp_export.errors import GSGPError
from gsgp_export.storage.checks import check_record
from gsgp_export.storage.formats import FORMAT_VERSION, encode
from gsgp_export.storage.record import Record
from gsgp_export.storage.tables import unpacked
from gsgp_export.support.files import GENERATED_MARK, StrPath, locked, replacing

MAX_BYTES = 64 << 20
# Decoding costs memory by the item, however few bytes each one takes.
MAX_ITEMS = 12_000_000

# The last one without frames, whose sizes are left to each version of Python.
_PROTOCOL = 3
_MAX_OPCODES = 64
_STRUCTURE = {"PROTO", "FRAME", "EMPTY_DICT", "MARK", "BINPUT", "MEMOIZE", "SETITEMS", "STOP"}
_VALUES = {"BININT1", "SHORT_BINUNICODE", "BINUNICODE"}
_DAMAGED = "{path} is damaged: {cause}. Restore it from a copy, or train again."


def checksum(record: Record) -> str:
    return hashlib.sha256(encode(record)).hexdigest()


def write_record(record: Record, path: StrPath) -> None:
    try:
        text = encode(record)
        # JSON writes a number that is not finite as null, so only reading it back tells.
        _decode(text)
    except ValueError as error:
        raise GSGPError(
            f"The model was not saved to {path}, because it could not be loaded again: {error}."
        ) from error
    with replacing(path) as file:
        file.write(_pickled(text))


def read_record(path: StrPath) -> Record:
    data = _read_bytes(path)
    contents = _flat_dict(data)
    if contents.get("generator") != GENERATED_MARK:
        raise GSGPError(_why_unreadable(path, data))
    version = contents.get("format")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise GSGPError(
            f"{path} has the newer format {version}, and this version reads up to format "
            f"{FORMAT_VERSION}. Upgrade gsgp-export."
        )
    text = str(contents.get("model")).encode(errors="replace")
    try:
        if hashlib.sha256(text).hexdigest() != contents.get("checksum"):
            raise ValueError("its checksum does not match")
        # The checksum covers the model, and pickling again covers the bytes around it.
        is_known = version in range(1, FORMAT_VERSION + 1)
        if not is_known or pickle.dumps(contents, max(data[1], _PROTOCOL)) != data:
            raise ValueError("it has been altered")
        return _decode(text)
    except ValueError as error:
        raise GSGPError(_DAMAGED.format(path=path, cause=error)) from error


def write_keeping_previous(record: Record, path: StrPath) -> Path | None:
    """Write the model, and return the copy that was made of a different one at `path`, if any."""
    with locked(path):
        copy = _keep_previous(path, record)
        write_record(record, path)
    return copy


def _keep_previous(path: StrPath, record: Record) -> Path | None:
    """Copy the file at `path` to best.1.pkl, best.2.pkl, ..., unless it holds this very model."""
    old = Path(path)
    if not old.is_file():
        return None
    data = old.read_bytes()
    if data == _pickled(encode(record)):
        return None
    names = (old.with_name(f"{old.stem}.{number}{old.suffix}") for number in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    with replacing(copy) as file:
        file.write(data)
    copy.chmod(old.stat().st_mode)
    return copy


def _pickled(text: bytes) -> bytes:
    contents = {
        "generator": GENERATED_MARK,
        "format": FORMAT_VERSION,
        "checksum": hashlib.sha256(text).hexdigest(),
        "model": text.decode(),
    }
    return pickle.dumps(contents, _PROTOCOL)


def _decode(text: bytes) -> Record:
    if len(text) > MAX_BYTES - 1024 or sum(map(text.count, (b",", b"[", b"{"))) > MAX_ITEMS:
        raise ValueError(f"it passes the limit of {MAX_BYTES >> 20} MB or {MAX_ITEMS:,} items")
    try:
        record = unpacked(msgspec.json.decode(text, type=Record))
    except RecursionError as error:
        raise ValueError("its settings are nested too deeply") from error
    check_record(record)
    return record


def _read_bytes(path: StrPath) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size.
            data = b"" if size > MAX_BYTES else file.read(size or MAX_BYTES)
    except OSError as error:
        raise GSGPError(
            f"Cannot open the model {path}: {error.strerror}. "
            "Check the name, or make a model with `gsgp-export train`."
        ) from error
    if size > MAX_BYTES:
        raise GSGPError(f"{path} is larger than {MAX_BYTES >> 20} MB, which no model file is.")
    return data


def _flat_dict(data: bytes) -> dict[Any, Any]:
    """The contents of a pickled dict of strings and small integers; empty for anything else."""
    values: list[Any] = []
    try:
        for opcode, value, _ in itertools.islice(pickletools.genops(data), _MAX_OPCODES):
            if opcode.name == "STOP":
                return dict(zip(values[::2], values[1::2], strict=True))
            if opcode.name in _VALUES:
                values.append(value)
            elif opcode.name not in _STRUCTURE:
                break
    except ValueError:
        pass
    return {}


def _why_unreadable(path: StrPath, data: bytes) -> str:
    head = data[:1024]
    if not data:
        return _DAMAGED.format(path=path, cause="it is empty")
    if head.startswith(b"\x80") and GENERATED_MARK.encode() in head:
        return _DAMAGED.format(path=path, cause="it is cut short or altered")
    if b"GSGPRegressor" in data and not head.startswith((b"#", b'"')):
        return (
            f"{path} is a pickled estimator, and loading it could run code. Where you trust it, "
            f"open it in Python and save its model: estimator.model_.save('best.pkl')."
        )
    if head.startswith(b"\x80") or Path(path).suffix == ".pkl":
        return (
            f"{path} is not a gsgp-export model, or is damaged. It was not unpickled, because that "
            "could run code. Use a file written by `gsgp-export train` or by model.save(path)."
        )
    return f"{path} is not a gsgp-export model. Give the .pkl file that `gsgp-export train` wrote."
