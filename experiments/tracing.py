"""The runner's own use of the OpenTelemetry SDK: a root span for each call, and the spans of this process."""

import importlib
import os
import secrets
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from ..formats import otlp
from ..model.evidence import Evidence
from ..model.telemetry import RUNNER_SCOPE, Span

_FLUSH_MILLISECONDS = 2000


def _logs_module(name: str) -> Any:
    """Imports a module of the logs API, whose names had an underscore before OpenTelemetry 1.46."""
    try:
        return importlib.import_module(f"opentelemetry.{name.replace('._', '.').removeprefix('_')}")
    except ImportError:
        return importlib.import_module(f"opentelemetry.{name}")


class _UnseededIds(RandomIdGenerator):
    """Makes ids with `secrets`. The SDK's come from `random`, which an agent in this process may seed."""

    def generate_span_id(self) -> int:
        return secrets.randbits(64) or 1

    def generate_trace_id(self) -> int:
        return secrets.randbits(128) or 1


class RootSpans:
    def __init__(self) -> None:
        # A run's id is its trace id, so it needs a trace even where the SDK is switched off.
        disabled = os.environ.pop("OTEL_SDK_DISABLED", None)
        try:
            resource = Resource({"service.name": "spanjudge"})
            provider = TracerProvider(
                ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=_UnseededIds()
            )
        finally:
            if disabled is not None:
                os.environ["OTEL_SDK_DISABLED"] = disabled
        self._tracer = provider.get_tracer(RUNNER_SCOPE)

    def open(self, agent: str, conversation_id: str) -> "RootSpan":
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": conversation_id,
        }
        name = f"invoke_agent {agent}"
        return RootSpan(self._tracer.start_span(name, Context(), trace.SpanKind.CLIENT, attributes))


class RootSpan:
    def __init__(self, span: trace.Span) -> None:
        self._span, ids = span, span.get_span_context()
        self.trace_id = trace.format_trace_id(ids.trace_id)
        self.traceparent = f"00-{self.trace_id}-{trace.format_span_id(ids.span_id)}-01"

    @contextmanager
    def current(self) -> Iterator[None]:
        with trace.use_span(self._span, record_exception=False, set_status_on_exception=False):
            yield

    def end(self, start_ns: int, end_ns: int, error: str | None) -> Span:
        if error is not None:
            self._span.set_status(trace.StatusCode.ERROR, error)
        self._span.end(end_ns)
        assert isinstance(self._span, ReadableSpan)
        (span,) = otlp.decode_traces(encode_spans([self._span]).SerializeToString()).evidence.spans
        span.start_ns = start_ns  # It was opened earlier, for its id.
        return span


class _Tap:
    """An exporter of spans or of logs. A provider cannot let go of one, so there is one for the process."""

    def __init__(self) -> None:
        self.listeners: dict[object, deque[Any]] = {}
        self.providers: weakref.WeakSet[Any] = weakref.WeakSet()

    def export(self, batch: Sequence[Any]) -> None:
        for records in list(self.listeners.values()):
            records.extend(batch)

    def shutdown(self, *arguments: Any, **keywords: Any) -> None:
        """It holds nothing."""

    def force_flush(self, *arguments: Any, **keywords: Any) -> bool:
        return True

    def take(self, listener: object) -> list[Any]:
        records = self.listeners.get(listener, deque())
        return [records.popleft() for _ in range(len(records))]


_spans: Any = _Tap()
_log_records: Any = _Tap()
_attaching = threading.Lock()


class ProcessTelemetry:
    """What an agent in this process records through the global providers, be they its own or set here."""

    def listen(self) -> None:
        if self in _spans.listeners and trace.get_tracer_provider() in _spans.providers:
            return
        logs = _logs_module("_logs")
        with _attaching:
            if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
                trace.set_tracer_provider(TracerProvider(id_generator=_UnseededIds()))
            if type(logs.get_logger_provider()).__name__ == "ProxyLoggerProvider":
                logs.set_logger_provider(_logs_module("sdk._logs").LoggerProvider())
            for tap, provider, method, processor in (
                (_spans, trace.get_tracer_provider(), "add_span_processor", SimpleSpanProcessor),
                (
                    _log_records,
                    logs.get_logger_provider(),
                    "add_log_record_processor",
                    _logs_module("sdk._logs.export").SimpleLogRecordProcessor,
                ),
            ):
                tap.listeners.setdefault(self, deque())
                if provider not in tap.providers and (add := getattr(provider, method, None)):
                    tap.providers.add(provider)
                    add(processor(tap))

    def take(self) -> Evidence:
        """What was recorded since the last call."""
        with _attaching:
            spans, logs = _spans.take(self), _log_records.take(self)
        evidence = Evidence()
        if spans:
            evidence.extend(otlp.decode_traces(encode_spans(spans).SerializeToString()).evidence)
        if logs:
            encode_logs = _logs_module("exporter.otlp.proto.common._log_encoder").encode_logs
            evidence.extend(otlp.decode_logs(encode_logs(logs).SerializeToString()).evidence)
        return evidence

    def close(self) -> None:
        """Stops listening, and flushes the agent's own exporters, whose receiver is about to end."""
        for tap in (_spans, _log_records):
            if tap.listeners.pop(self, None) is not None:
                for provider in list(tap.providers):
                    provider.force_flush(_FLUSH_MILLISECONDS)
