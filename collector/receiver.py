"""What an OTLP export means, whichever transport brought it."""

import asyncio
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from ..formats import otlp, otlp_json
from ..formats.otlp import Decoded
from ..model.errors import BadInput, Unreachable
from .body import InFlight
from .counting import check_decoded, counted
from .ingest import Ingest
from .rejection import Cause, Rejection
from .settings import MEBIBYTE, Limits
from .splitting import parts

# Enough to decode one request while others wait for the store.
_WORKERS = 4
# gRPC hands over a message only when it is whole, so this bounds what is on its way but not yet counted.
_GRPC_READERS = 4
# An exporter that is kept waiting drops spans. So the usual request has memory of its own.
_NEVER_WAITS, _MEMORY_SECONDS = 24 * 2**20, 4.0
_LOG_EVERY_SECONDS = 10.0

_log = logging.getLogger("spanjudge.collector")


class Signal(NamedTuple):
    name: str
    service: str
    request: Any  # The descriptor of its message.
    response: Callable[..., Message]
    rejected_field: str
    from_protobuf: Callable[[bytes, int], Decoded]
    from_json: Callable[[Any, int], Decoded]


def _dropped(body: Any, max_depth: int) -> Decoded:
    return Decoded()


_SERVICES = "opentelemetry.proto.collector"
SIGNALS = [
    Signal(
        "traces",
        f"{_SERVICES}.trace.v1.TraceService",
        ExportTraceServiceRequest.DESCRIPTOR,
        ExportTraceServiceResponse,
        "rejected_spans",
        otlp.decode_traces,
        otlp_json.read_traces,
    ),
    Signal(
        "logs",
        f"{_SERVICES}.logs.v1.LogsService",
        ExportLogsServiceRequest.DESCRIPTOR,
        ExportLogsServiceResponse,
        "rejected_log_records",
        otlp.decode_logs,
        otlp_json.read_logs,
    ),
    # Taken and dropped, so that an exporter of all three signals logs no errors.
    Signal(
        "metrics",
        f"{_SERVICES}.metrics.v1.MetricsService",
        None,
        ExportMetricsServiceResponse,
        "",
        _dropped,
        _dropped,
    ),
]


class Receiver:
    """What the HTTP and gRPC servers share: checking, decoding and storing a request.

    Each project has one, with its own limits, threads and memory, so that a flood holds up no other.

    Its counters and `in_flight` belong to the event loop.
    """

    def __init__(self, ingest: Ingest, limits: Limits) -> None:
        self.ingest, self.limits = ingest, limits
        self.in_flight = InFlight(limits)
        self.grpc_readers = asyncio.Semaphore(_GRPC_READERS)
        self._spent_mb, self._spent_at = 0.0, time.monotonic()
        self.accepted: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.failed_requests: Counter[str] = Counter()
        self._logged_at: dict[str, float] = {}
        self._decoding = threading.Lock()  # One interpreter decodes no faster in two threads.
        self._workers = ThreadPoolExecutor(_WORKERS, "spanjudge-ingest")

    def admit(self) -> None:
        """Raises Rejection while a minute's worth of bytes is spent. It comes back evenly."""
        if most := self.limits.max_mb_per_minute:
            before, self._spent_at = self._spent_at, time.monotonic()
            self._spent_mb = max(0.0, self._spent_mb - most * (self._spent_at - before) / 60)
            if self._spent_mb >= most:
                raise Rejection(
                    Cause.UNAVAILABLE, f"more than {most:g} MiB a minute (limits.max_mb_per_minute); retry"
                )

    async def export(self, signal: Signal, body: bytes, *, is_json: bool = False) -> Message:
        def decode(part: bytes) -> Decoded:
            if is_json and part:
                return signal.from_json(otlp_json.parse_body(part), self.limits.max_depth)
            return signal.from_protobuf(part, self.limits.max_depth)

        if not (is_json or signal.request):  # Metrics in protobuf are never decoded.
            body = b""
        if not (reasons := await self.accept(signal.name, body, None if is_json else signal.request, decode)):
            return signal.response()
        return signal.response(
            partial_success={signal.rejected_field: len(reasons), "error_message": _summary(reasons)}
        )

    async def accept(
        self, kind: str, body: bytes, message: Any, decode: Callable[[bytes], Decoded]
    ) -> list[str]:
        """Decodes and stores one request. `message` is its protobuf descriptor, or None for JSON.

        Returns once the evidence is on disk, with a reason for each record that was rejected alone.
        """

        def work() -> tuple[int, list[str]]:
            memory_a_byte = counted(body, message, self.limits).memory(len(body)) / max(1, len(body))
            accepted, reasons, repeated = 0, [], 0
            for part in parts(body, is_json=not message):
                with self._memory_for(int(memory_a_byte * len(part))):
                    with self._decoding:
                        decoded = decode(part)
                        repeated = check_decoded(decoded.evidence, self.limits, repeated)
                    refusals = self.ingest(decoded.evidence)
                accepted += len(decoded.evidence) - len(refusals)
                reasons += decoded.rejected + [f"the store refused {r.item.id}: {r.reason}" for r in refusals]
            return accepted, reasons

        self._spent_mb += len(body) / MEBIBYTE
        try:
            accepted, reasons = await asyncio.get_running_loop().run_in_executor(self._workers, work)
        except Rejection:
            raise
        except BadInput as error:
            raise Rejection(Cause.INVALID, str(error)) from None
        except Unreachable as error:
            raise Rejection(Cause.UNAVAILABLE, str(error)) from None
        except Exception as error:  # Any other answer would make the exporter drop the batch.
            _log.exception("could not take a request")
            raise Rejection(Cause.UNAVAILABLE, f"the collector failed: {type(error).__name__}") from None
        self.accepted[kind] += accepted
        self.rejected[kind] += len(reasons)
        if reasons:  # Python's exporters never read a partial success.
            self._warn("records", f"rejected {len(reasons)} of the {kind} in a request: {_summary(reasons)}")
        return reasons

    def _memory_for(self, needed: int) -> AbstractContextManager[None]:
        return self.ingest.memory.holding(needed, _MEMORY_SECONDS) if needed > _NEVER_WAITS else nullcontext()

    def note(self, rejection: Rejection) -> None:
        self.failed_requests[rejection.cause.name.lower()] += 1
        self._warn(rejection.cause.name, f"refused a request: {rejection.message}")

    def close(self) -> None:
        self._workers.shutdown()

    def _warn(self, topic: str, message: str) -> None:
        now = time.monotonic()
        if now - self._logged_at.get(topic, -_LOG_EVERY_SECONDS) >= _LOG_EVERY_SECONDS:
            self._logged_at[topic] = now
            _log.warning("%s", self.ingest.redactor.value(message))


def _summary(reasons: list[str]) -> str:
    more = f"; and {len(reasons) - 3} more" if len(reasons) > 3 else ""
    return "; ".join(reason[:500] for reason in reasons[:3]) + more
