"""What a prediction route knows about its request."""

from typing import NamedTuple

from gsgp_export.arrays import Floats
from gsgp_export.serving.intake import Headers
from gsgp_export.serving.limits import RequestLimits
from gsgp_export.serving.metrics import Metrics
from gsgp_export.serving.version import Answer, Version


class Call(NamedTuple):
    version: Version
    headers: Headers
    query: bytes
    limits: RequestLimits
    metrics: Metrics

    def answer(self, matrix: Floats, level: float | None) -> Answer:
        answer, name = self.version.answer(matrix, level), self.version.name
        self.metrics.rows(name).inc(len(matrix))
        self.metrics.compute(name).inc(answer.compute_seconds)
        if answer.warnings:
            self.metrics.warned(name).inc()
        return answer
