"""Starts the servers that benchmarks/serving.py compares. Each listens on 127.0.0.1 only."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

JSON = {"Content-Type": "application/json"}

# MLServer has no ONNX runtime of its own. This one adds nothing to a request but a stopwatch.
_MLSERVER_RUNTIME = """
import time
import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.handlers import custom_handler
from mlserver.types import InferenceResponse

class Onnx(MLModel):
    seconds = 0.0
    calls = 0

    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        return True

    async def predict(self, payload):
        X = NumpyCodec.decode_input(payload.inputs[0])
        start = time.perf_counter()
        [y] = self.session.run(["variable"], {"X": X})
        self.seconds += time.perf_counter() - start
        self.calls += 1
        output = NumpyCodec.encode_output("variable", y)
        return InferenceResponse(model_name=self.name, outputs=[output])

    @custom_handler(rest_path="/stopwatch", rest_method="GET")
    async def stopwatch(self):
        return [self.seconds, self.calls]
"""


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    ready_seconds: float = 0.0

    def request(self, path, body=None, headers=JSON):
        return self.exchange(path, body, headers)[0]

    def exchange(self, path, body, headers):
        """The reply's body and headers."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            reply = connection.getresponse()
            if reply.status != 200:
                raise ConnectionError(f"{path}: {reply.status} {reply.read()}")
            return reply.read(), reply.headers

    def megabytes(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6


class Ours(Server):
    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("/metrics").decode())
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def stopwatch(self):
        """The seconds spent in onnxruntime so far, and the requests that they went to."""
        return self.metric("gsgp_compute_seconds_total"), self.metric("gsgp_requests_total")


class MLServer(Server):
    def stopwatch(self):
        return json.loads(self.request("/stopwatch"))


def ours(model):
    [port] = _free_ports(1)
    command = [Path(sys.executable).with_name("gsgp-export"), "serve", model, "--port", port]
    return _running(Ours, command, port, model)


def mlserver(model, python, *, metrics):
    folder = model.with_name(f"mlserver-{metrics}")
    folder.mkdir(exist_ok=True)
    port, grpc_port, metrics_port = _free_ports(3)
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": grpc_port,
        "metrics_port": metrics_port,
        "metrics_endpoint": "/metrics" if metrics else None,
        "parallel_workers": 0,
        "debug": False,
        "gzip_enabled": False,
    }
    runtime = {"name": model.stem, "implementation": "runtime.Onnx"}
    (folder / "runtime.py").write_text(_MLSERVER_RUNTIME)
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(
        json.dumps(runtime | {"parameters": {"uri": str(model)}})
    )
    command = [Path(python).absolute().with_name("mlserver"), "start", folder]
    return _running(MLServer, command, port, model)


@contextmanager
def _running(kind, command, port, model):
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "GSGP_EXPORT_TOKEN": ""}
    log = model.with_name(f"{port}.log")
    start = time.perf_counter()
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)), cwd=model.parent, env=environment, stdout=output, stderr=output
        )
    try:
        server = kind(process, port)
        while not _ready(server, model.stem):
            if process.poll() is not None or time.perf_counter() - start > 120:
                sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.01)
        server.ready_seconds = time.perf_counter() - start
        yield server
    finally:
        process.terminate()
        process.wait(90)


def _ready(server, name):
    try:
        server.request(f"/v2/models/{name}/ready")
    except ConnectionError:
        return False
    return True


def _free_ports(count):
    with ExitStack() as stack:
        taken = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in taken]
