"""Takes in request bodies within the limits, and keeps long jobs off the event loop."""

import asyncio
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.responses import Response
from starlette.types import Receive

from gsgp_export.serving.limits import Refusal, RequestLimits

Headers = dict[bytes, bytes]

# Below this, handing the work to a thread takes longer than doing it.
_INLINE_BYTES = 4096
# Bodies above this wait in a queue of their own, so smaller ones never wait behind them.
_BULK_BYTES = 256 * 1024
# The bodies held at once come to at most this many of the largest size.
_FULL_BODIES = 8


class Intake:
    def __init__(self, limits: RequestLimits) -> None:
        self._limits = limits
        self._in_flight = 0
        self._held_bytes = 0
        self._ordinary = ThreadPoolExecutor(2, "gsgp-predict")
        self._bulk = ThreadPoolExecutor(1, "gsgp-bulk")

    async def run(
        self, job: Callable[[bytes], Response], headers: Headers, receive: Receive, *, quick: bool
    ) -> Response:
        """The job's answer to the body. Only a `quick` job may run on the event loop."""
        self._limits.check_body(int(headers.get(b"content-length", 0)))
        if self._in_flight >= self._limits.max_in_flight:
            raise _busy(f"{self._in_flight:,} requests are in flight, which is the limit")
        body = bytearray()
        self._in_flight += 1
        try:
            await self._receive(body, receive)
            encoding = headers.get(b"content-encoding", b"identity")
            if encoding != b"identity":
                return await _on(self._bulk, lambda: job(self._inflate(body, encoding)))
            if quick and len(body) <= _INLINE_BYTES:
                return job(bytes(body))
            pool = self._bulk if len(body) > _BULK_BYTES else self._ordinary
            return await _on(pool, lambda: job(bytes(body)))
        finally:
            self._in_flight -= 1
            self._held_bytes -= len(body)

    async def _receive(self, body: bytearray, receive: Receive) -> None:
        try:
            async with asyncio.timeout(self._limits.body_seconds):
                while True:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise Refusal(400, "The connection closed before the body was complete.")
                    self._append(body, message.get("body", b""))
                    if not message.get("more_body"):
                        return
        except TimeoutError:
            late = f"The body did not arrive within {self._limits.body_seconds:g} s."
            raise Refusal(408, late, {"connection": "close"}) from None

    def _append(self, body: bytearray, chunk: bytes) -> None:
        body += chunk
        self._held_bytes += len(chunk)
        self._limits.check_body(len(body))
        full = self._held_bytes > _FULL_BODIES * self._limits.max_body_bytes
        if full and len(body) > _BULK_BYTES:
            raise _busy("Too many large batches are in flight")

    def _inflate(self, body: bytearray, encoding: bytes) -> bytes:
        if encoding not in (b"gzip", b"deflate"):
            raise Refusal(415, "Content-Encoding must be gzip or deflate, or be left out.")
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # 32: either header
        try:
            plain = stream.decompress(body, self._limits.max_body_bytes + 1)
        except zlib.error as error:
            raise Refusal(400, f"The body cannot be decompressed: {error}.") from None
        self._limits.check_body(len(plain))
        if not stream.eof or stream.unused_data:
            raise Refusal(400, "The body is not one complete compressed stream.")
        return plain


def _busy(cause: str) -> Refusal:
    return Refusal(429, f"{cause}. Try again shortly.", {"retry-after": "1"})


async def _on(pool: ThreadPoolExecutor, job: Callable[[], Response]) -> Response:
    return await asyncio.get_running_loop().run_in_executor(pool, job)
