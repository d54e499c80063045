"""Opening a table's bytes: a file, standard input or memory, compressed or not."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, Literal, NamedTuple

from gsgp_export.errors import GSGPError
from gsgp_export.files import StrPath

# A path, "-" for standard input, or the bytes of delimited text.
Origin = StrPath | bytes
Format = Literal["text", "workbook", "parquet"]

MAX_WORKBOOK_BYTES = 1 << 30
_HEAD_BYTES = 8 << 20
_FORMATS: dict[bytes, Format] = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
}


class Source(NamedTuple):
    # For messages.
    name: str
    format: Format
    stream: IO[bytes]
    head: bytes
    # The share of the file that has been read, where its size is known.
    done: Callable[[], float | None]

    def seekable(self) -> IO[bytes]:
        if self.stream.seekable():
            return self.stream
        data = self.stream.read(MAX_WORKBOOK_BYTES + 1)
        if len(data) > MAX_WORKBOOK_BYTES:
            raise GSGPError(f"{self.name} is over 1 GB. Give it as an uncompressed file.")
        return io.BytesIO(data)

    def text(self, encoding: str | None) -> IO[str]:
        """The stream decoded, with every line ending as a line feed."""
        try:
            return io.TextIOWrapper(self.stream, encoding or self._encoding())  # type: ignore[type-var]
        except LookupError:
            raise GSGPError(
                f"{encoding!r} is not a text encoding. Give a name such as utf-8 or cp1251."
            ) from None

    def _encoding(self) -> str:
        from charset_normalizer import from_bytes

        end = len(self.head)
        if end == _HEAD_BYTES:
            # Cut between two characters of UTF-8 and of UTF-16 alike.
            end = next((k for k in range(end, 0, -2) if self.head[k - 1] < 0x80), end)
        match = from_bytes(self.head[:end], cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        if match is None:
            raise GSGPError(
                f"{self.name} is not a table in UTF-8, UTF-16 or cp1252, a workbook or Parquet. "
                "If it is text, name its encoding with --encoding."
            )
        return match.encoding


@contextmanager
def open_source(origin: Origin) -> Iterator[Source]:
    if isinstance(origin, bytes):
        # Never unpacked, so that the size of a request bounds its cost.
        yield Source("the data", "text", io.BytesIO(origin), origin[:_HEAD_BYTES], lambda: None)
        return
    name = "standard input" if origin == "-" else os.fspath(origin)
    with ExitStack() as stack:
        file = sys.stdin.buffer if origin == "-" else stack.enter_context(_open(origin))
        size = 0 if origin == "-" or not file.seekable() else os.fstat(file.fileno()).st_size
        try:
            head, stream = _peek(file, rewind=size > 0)
            if head.startswith(b"\x1f\x8b"):
                head, stream = _peek(gzip.GzipFile(fileobj=stream), rewind=False)
            kind = next((f for magic, f in _FORMATS.items() if head.startswith(magic)), "text")
            yield Source(name, kind, stream, head, lambda: file.tell() / size if size else None)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise GSGPError(f"{name} is a damaged gzip file ({error}). Copy it again.") from None
        except UnicodeDecodeError as error:
            raise GSGPError(
                f"{name} is not {error.encoding} text throughout. "
                "Name its encoding with --encoding, such as cp1252."
            ) from None


def _open(path: StrPath) -> IO[bytes]:
    try:
        return open(path, "rb")
    except OSError as error:
        raise GSGPError(f"Cannot read {path}: {error.strerror}. Check the name.") from None


def _peek(stream: Any, rewind: bool) -> tuple[bytes, IO[bytes]]:
    """The first bytes, and a stream that starts before them."""
    head = stream.read(_HEAD_BYTES)
    if rewind:
        stream.seek(0)
        return head, stream
    return head, io.BufferedReader(_Rejoined(head, stream))


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)
