"""Where a request's work runs: on the event loop where that delays no one, else on a thread."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import numpy as np
from starlette.responses import Response

from gsgp_export.errors import GSGPError
from gsgp_export.serving.call import BodyReader, PredictionJob, PredictionRequest
from gsgp_export.serving.intake import BULK_BYTES, inflate
from gsgp_export.serving.metrics import Metrics
from gsgp_export.serving.version import Answer, Version
from gsgp_export.support.arrays import Floats

# A request within all of these is small: handing it to a thread would cost more than doing it.
_SMALL_BYTES = 32 * 1024
_SMALL_ROWS = 16
_SMALL_SECONDS = 0.002
# A larger request may block the event loop this long, if no other is likely to be waiting:
_MAX_BLOCKING_SECONDS = 0.02
# that is, if no small or concurrent request has come for this long.
_UNCONTENDED_AFTER_SECONDS = 1.0

# Requests share a batch if they have the same event loop, model and level of interval.
_BatchKey = tuple[asyncio.AbstractEventLoop, Version, float | None]
_Batch = list[tuple[Floats, asyncio.Future[Answer]]]


class Scheduler:
    """Runs small requests in batches on the event loop, and larger ones in thread pools."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._ordinary = ThreadPoolExecutor(2, "gsgp-predict")
        # Large bodies have a queue of their own, so smaller ones never wait behind them.
        self._bulk = ThreadPoolExecutor(1, "gsgp-bulk")
        self._batches: dict[_BatchKey, _Batch] = {}
        self._running = 0
        self._contended_until = 0.0

    async def run(self, read: BodyReader, call: PredictionRequest, body: bytes) -> Response:
        self._running += 1
        try:
            return await self._run(read, call, body)
        finally:
            self._running -= 1

    async def _run(self, read: BodyReader, call: PredictionRequest, body: bytes) -> Response:
        version, small = call.version, len(body) <= _SMALL_BYTES
        if b"content-encoding" in call.headers or len(body) > BULK_BYTES:
            return await self._run_in_pool(
                self._bulk, version, lambda: read(call, inflate(call, body))
            )
        if call.is_csv or not (small or await self._is_uncontended()):
            return await self._run_in_pool(self._ordinary, version, lambda: read(call, body))
        job = read(call, body)
        seconds = version.expected_seconds(len(job.matrix))
        if len(job.matrix) <= _SMALL_ROWS and seconds < _SMALL_SECONDS:
            self._contended_until = time.monotonic() + _UNCONTENDED_AFTER_SECONDS
            return self._reply(version, job, await self._join_batch(version, job))
        # For a body that is not small, contention was checked above.
        if seconds < _MAX_BLOCKING_SECONDS and (not small or await self._is_uncontended()):
            return self._run_alone(version, job)
        return await self._run_in_pool(self._ordinary, version, lambda: job)

    async def _is_uncontended(self) -> bool:
        await asyncio.sleep(0)  # Lets in whatever arrived at the same time.
        if self._running > 1:
            self._contended_until = time.monotonic() + _UNCONTENDED_AFTER_SECONDS
        return time.monotonic() > self._contended_until

    async def _run_in_pool(
        self, pool: ThreadPoolExecutor, version: Version, read: Callable[[], PredictionJob]
    ) -> Response:
        def work() -> Response:
            return self._run_alone(version, read())

        # The context tells messages that the caller is an HTTP client.
        return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, work)

    def _run_alone(self, version: Version, job: PredictionJob) -> Response:
        predictions = self._compute(version, job.matrix)
        return self._reply(version, job, version.answer(job.matrix, predictions, job.level))

    def _join_batch(self, version: Version, job: PredictionJob) -> asyncio.Future[Answer]:
        """Add rows to the current batch, since most of a small run's cost is fixed.

        Batching adds no delay: the batch runs in the event loop's next iteration.
        """
        loop = asyncio.get_running_loop()
        batch = self._batches.setdefault(key := (loop, version, job.level), [])
        if not batch:
            loop.call_soon(self._run_batch, key)
        batch.append((job.matrix, future := loop.create_future()))
        return future

    def _run_batch(self, key: _BatchKey) -> None:
        batch = [entry for entry in self._batches.pop(key) if not entry[1].cancelled()]
        try:
            self._answer_batch(batch, *key[1:])
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)

    def _answer_batch(self, batch: _Batch, version: Version, level: float | None) -> None:
        """The rows are checked together. Only a warning or an error must be traced to a request."""
        rows = np.concatenate([matrix for matrix, _ in batch])
        predictions, shared, start = self._compute(version, rows), None, 0
        if len(batch) > 1:
            with suppress(GSGPError):
                shared = version.answer(rows, predictions, level)
        for matrix, future in batch:
            own = slice(start, start := start + len(matrix))
            if shared and not shared.warnings:
                future.set_result(Answer({k: v[own] for k, v in shared.outputs.items()}, []))
                continue
            try:
                future.set_result(version.answer(matrix, predictions[own], level))
            except GSGPError as error:
                future.set_exception(error)

    def _compute(self, version: Version, matrix: Floats) -> Floats:
        start = time.perf_counter()
        predictions = version.predictor.compute(matrix)
        self._metrics.compute(version.name).inc(time.perf_counter() - start)
        self._metrics.rows(version.name).inc(len(matrix))
        return predictions

    def _reply(self, version: Version, job: PredictionJob, answer: Answer) -> Response:
        if answer.warnings:
            self._metrics.warned(version.name).inc()
        return job.reply(answer)
