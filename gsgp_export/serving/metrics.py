"""Prometheus metrics. Where PROMETHEUS_MULTIPROC_DIR is set, they cover every worker."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


class Metrics:
    """One app's metrics, apart from those of any service that mounts it."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"gsgp_{name}", meaning, ["model", *labels], registry=registry)

        seconds = Histogram(
            "gsgp_request_seconds",
            "Time to answer a prediction request.",
            ["model"],
            registry=registry,
            buckets=_BUCKETS,
        )
        self._loaded = Gauge(
            "gsgp_model_loaded_timestamp_seconds",
            "When the model with this checksum was last loaded.",
            ["model", "checksum"],
            registry=registry,
            multiprocess_mode="max",
        )
        # Looking up labels costs more than counting does.
        self.seconds = cache(seconds.labels)
        self.requests = cache(counter("requests", "Prediction requests.", "status").labels)
        self.rows = cache(counter("rows", "Rows predicted.").labels)
        self.warned = cache(counter("warned_requests", "Replies that carried warnings.").labels)
        self.compute = cache(counter("compute_seconds", "Time spent running the model.").labels)
        self.reloads = counter("reloads", "Replaced model files, by worker.", "result").labels

    def loaded(self, model: str, checksum: str) -> None:
        self._loaded.labels(model, checksum).set_to_current_time()

    def text(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        workers = CollectorRegistry()
        MultiProcessCollector(workers)
        return generate_latest(workers)
