"""Where the collector listens, who may send to it, and how much."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from ..model.addresses import is_loopback

MEBIBYTE = 2**20


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    max_request_mb: float = Field(64, gt=0, le=2000)  # Before and after decompression.
    max_in_flight_mb: float = Field(128, gt=0)
    max_mb_per_minute: float | None = Field(None, gt=0)  # After decompression, at each collector.
    max_records: int = Field(100_000, ge=1)  # Spans, logs, events and links in one request.
    max_values: int = Field(1_000_000, ge=1)  # Attributes and items of lists in one request.
    max_trace_mb: float = Field(100, gt=0)  # Past it, only the first and last steps are whole.
    max_spool_mb: float = Field(1024, ge=0)
    max_depth: int = Field(30, ge=1, le=100)

    @property
    def request_bytes(self) -> int:
        return int(self.max_request_mb * MEBIBYTE)

    @property
    def trace_bytes(self) -> int:
        return int(self.max_trace_mb * MEBIBYTE)

    @property
    def in_flight_bytes(self) -> int:
        """How many bytes of requests may wait for an answer. The largest request always fits."""
        return max(int(self.max_in_flight_mb * MEBIBYTE), self.request_bytes)


class CollectorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    host: str = "127.0.0.1"
    grpc_port: int = Field(4317, ge=0, le=65535)
    http_port: int = Field(4318, ge=0, le=65535)
    web_port: int = Field(4380, ge=0, le=65535)
    settle: float = Field(5, ge=0)  # Seconds of quiet after which a trace becomes a run.
    builders: int | None = Field(None, ge=1, le=16)  # The most processes that build runs.
    token: SecretStr | None = None
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    spool: Path | None = None

    @model_validator(mode="after")
    def _whole_tls(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("give both tls_cert and tls_key, or neither")
        return self

    @property
    def takes_anonymous(self) -> bool:
        """While there is no token, no key and no provider."""
        return is_loopback(self.host) or self.allow_anonymous
