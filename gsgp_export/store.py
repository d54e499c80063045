"""The model file: a pickle of one flat dict, which loads without running code."""

import hashlib
import pickle
import pickletools
from pathlib import Path

import msgspec

from gsgp_export.errors import GSGPError
from gsgp_export.files import StrPath, replacing
from gsgp_export.record import Record

FORMAT_VERSION = 1
_OPCODES = {
    *("PROTO", "FRAME", "EMPTY_DICT", "MARK", "MEMOIZE", "SETITEMS", "STOP"),
    *("BININT1", "SHORT_BINUNICODE", "BINUNICODE"),
}


def checksum(record: Record) -> str:
    return hashlib.sha256(msgspec.json.encode(record)).hexdigest()


def write_record(record: Record, path: StrPath) -> None:
    text = msgspec.json.encode(record).decode()
    with replacing(path) as file:
        pickle.dump(
            {"format": FORMAT_VERSION, "checksum": checksum(record), "model": text}, file, 4
        )


def read_record(path: StrPath) -> Record:
    data = Path(path).read_bytes()
    if any(opcode.name not in _OPCODES for opcode, _, _ in pickletools.genops(data)):
        raise GSGPError(f"{path} is not a gsgp-export model.")
    contents = pickle.loads(data)
    if hashlib.sha256(contents["model"].encode()).hexdigest() != contents["checksum"]:
        raise GSGPError(f"{path} is damaged. Restore it from a copy, or train again.")
    return msgspec.json.decode(contents["model"], type=Record)
