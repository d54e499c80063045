"""Runs the app under uvicorn, in one process or several."""

import ctypes
import ipaddress
import logging
import os
import platform
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from gsgp_export.errors import GSGPError
from gsgp_export.serving.connection import HttpProtocol
from gsgp_export.support.messages import advice

# Longer than the 60 s for which common load balancers reuse an idle connection.
_KEEP_ALIVE_SECONDS = 75
_SHUTDOWN_SECONDS = 60
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h

Address = tuple[socket.AddressFamily, tuple[Any, ...]]


def resolve(host: str, port: int) -> Address:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise GSGPError(f"The host {host!r} cannot be found: {error}") from error
    family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, address


def is_loopback(address: Address) -> bool:
    return ipaddress.ip_address(address[1][0]).is_loopback


def listen(address: Address) -> socket.socket:
    family, (host, port, *_) = address
    try:
        listener = socket.create_server(address[1], family=family, backlog=2048)
    except OSError as error:
        raise GSGPError(
            f"Cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}."
            + advice("Choose another --port or --host.")
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    """Where a client on this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(
    make_app: Callable[[], ASGIApp],
    listener: socket.socket,
    *,
    workers: int,
    drain: int,
    access_log: bool,
) -> None:
    """Serve until SIGTERM or Ctrl-C. Each worker calls `make_app`, which must pickle."""
    config = uvicorn.Config(
        _Worker(make_app),
        factory=True,
        workers=workers,
        log_config=_logging(),
        access_log=access_log,
        lifespan="off",
        http=HttpProtocol,
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_lame_duck=drain,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    if workers > 1:
        with tempfile.TemporaryDirectory(prefix="gsgp-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            _Supervisor(config, [listener]).run()
        return
    # uvicorn raises the signal again once it has finished; an orderly stop is not a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


class _Worker:
    def __init__(self, make_app: Callable[[], ASGIApp]) -> None:
        self._make_app = make_app

    def __call__(self) -> ASGIApp:
        # While a thread parses a large batch, a small request waits this long at each step.
        sys.setswitchinterval(0.0005)
        _fix_malloc_thresholds()
        try:
            return self._make_app()
        except GSGPError as error:
            logging.getLogger(__package__).error("%s", error)
            sys.exit(STARTUP_FAILURE)


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        super().terminate_all()
        # Left open, this copy would queue connections that no worker will accept.
        for listener in self.sockets:
            listener.close()


def _fix_malloc_thresholds() -> None:
    """Left alone, glibc raises them with use, and then keeps what replaced models have freed."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 20)


def _logging() -> dict[str, Any]:
    def at(level: str) -> dict[str, Any]:
        return {"handlers": ["stderr"], "level": level, "propagate": False}

    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"format": "%(asctime)s %(levelname)s [%(process)d] %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "loggers": {__package__: at("INFO"), "uvicorn": at("INFO"), "uvicorn.access": at("INFO")},
    }
