"""How much a server accepts, and how it says no."""

from dataclasses import dataclass

from gsgp_export.errors import GSGPError

_SLACK = 10_000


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
        return int(self.max_body_mb * 2**20)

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

    def check_json(self, body: bytes, inputs: int) -> None:
        """Turns away what is far over the row limit, before parsing has cost time and memory."""
        if len(body) > _SLACK:
            self._check_count(body, b"{[", 2, "arrays and objects")
            self._check_count(body, b",", inputs + 10, "values")

    def check_csv(self, body: bytes) -> None:
        self._check_count(body, b"\r\n", 4, "line ends")

    def _check_count(self, body: bytes, marks: bytes, per_row: int, what: str) -> None:
        most = per_row * self.max_rows + _SLACK
        if len(body) > most and sum(map(body.count, marks)) > most:
            raise Refusal(
                413,
                f"The body holds over {most:,} {what}, which is more than the limit of "
                f"{self.max_rows:,} rows calls for. Send smaller batches.",
            )
