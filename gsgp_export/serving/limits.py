"""How much a server accepts, and how it says no."""

from dataclasses import dataclass

from gsgp_export.errors import GSGPError

MEGABYTE = 1 << 20


class Refusal(GSGPError):
    """A request's fault that has a status of its own. Any other GSGPError is answered with 422."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


@dataclass(frozen=True)
class RequestLimits:
    """Each worker applies these by itself."""

    max_body_mb: float = 32
    max_rows: int = 100_000
    max_in_flight: int = 1024
    body_seconds: float = 30

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * MEGABYTE)

    def check_body(self, size: int) -> None:
        if size > self.max_body_bytes:
            raise Refusal(
                413, f"The body is over the limit of {self.max_body_mb:g} MB. Send smaller batches."
            )

    def check_rows(self, count: int) -> None:
        if count > self.max_rows:
            raise Refusal(
                413,
                f"The rows are over the limit of {self.max_rows:,}. Send smaller batches.",
            )

    def check_containers(self, body: bytes) -> None:
        """Turns away far too many rows before parsing them has cost time and memory."""
        most = 2 * self.max_rows + 10_000
        if len(body) > most and body.count(b"{") + body.count(b"[") > most:
            raise Refusal(
                413,
                f"The JSON holds more arrays and objects than the limit of {self.max_rows:,} rows "
                "calls for. Send smaller batches.",
            )
