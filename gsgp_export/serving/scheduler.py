"""Where a request's work runs: small ones together on the event loop, the rest on threads."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from starlette.responses import Response

from gsgp_export.arrays import Floats
from gsgp_export.serving.call import Call, Job, Reader
from gsgp_export.serving.intake import BULK_BYTES, inflate
from gsgp_export.serving.metrics import Metrics
from gsgp_export.serving.version import Version

# Below these, handing the work to a thread takes longer than doing it.
_INLINE_BYTES = 32 * 1024
_INLINE_ROWS = 16

_Batch = list[tuple[Floats, asyncio.Future[Floats]]]


class Scheduler:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._ordinary = ThreadPoolExecutor(2, "gsgp-predict")
        # Large bodies have a queue of their own, so smaller ones never wait behind them.
        self._bulk = ThreadPoolExecutor(1, "gsgp-bulk")
        self._batches: dict[tuple[asyncio.AbstractEventLoop, Version], _Batch] = {}

    async def run(self, read: Reader, call: Call, body: bytes) -> Response:
        version = call.version
        if b"content-encoding" in call.headers or len(body) > BULK_BYTES:
            return await self._on(self._bulk, version, lambda: read(call, inflate(call, body)))
        if len(body) > _INLINE_BYTES or call.is_csv:
            return await self._on(self._ordinary, version, lambda: read(call, body))
        job = read(call, body)
        if len(job.matrix) > _INLINE_ROWS or not version.quick:
            return await self._on(self._ordinary, version, lambda: job)
        return self._finish(version, job, await self._join_batch(version, job.matrix))

    async def _on(
        self, pool: ThreadPoolExecutor, version: Version, read: Callable[[], Job]
    ) -> Response:
        def work() -> Response:
            job = read()
            return self._finish(version, job, self._compute(version, job.matrix))

        return await asyncio.get_running_loop().run_in_executor(pool, work)

    def _join_batch(self, version: Version, matrix: Floats) -> asyncio.Future[Floats]:
        """Requests that arrived together share one run, most of whose cost is fixed.

        None waits for company: the batch runs in the event loop's next turn.
        """
        loop = asyncio.get_running_loop()
        batch = self._batches.setdefault((loop, version), [])
        if not batch:
            loop.call_soon(self._run_batch, loop, version)
        batch.append((matrix, future := loop.create_future()))
        return future

    def _run_batch(self, loop: asyncio.AbstractEventLoop, version: Version) -> None:
        batch = [entry for entry in self._batches.pop((loop, version)) if not entry[1].cancelled()]
        try:
            predictions = self._compute(version, np.concatenate([matrix for matrix, _ in batch]))
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
            return
        start = 0
        for matrix, future in batch:
            future.set_result(predictions[start : start + len(matrix)])
            start += len(matrix)

    def _compute(self, version: Version, matrix: Floats) -> Floats:
        start = time.perf_counter()
        predictions = version.predictor.compute(matrix)
        self._metrics.compute(version.name).inc(time.perf_counter() - start)
        self._metrics.rows(version.name).inc(len(matrix))
        return predictions

    def _finish(self, version: Version, job: Job, predictions: Floats) -> Response:
        answer = version.answer(job.matrix, predictions, job.level)
        if answer.warnings:
            self._metrics.warned(version.name).inc()
        return job.reply(answer)
