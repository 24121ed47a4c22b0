"""Tracing."""

import contextlib
import importlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from .messages import Reply, reply_message
from .reporting import as_text, described, warn

TRACER: Any = None
OPEN_SPANS: list[Any] = []


def start_tracing(service: str) -> Any:
    """Returns the provider to shut down, or None without an endpoint or without OpenTelemetry."""
    global TRACER
    endpoint = exporter_setting("ENDPOINT")
    if not endpoint or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    protocol = exporter_setting("PROTOCOL") or ("grpc" if endpoint.rstrip("/").endswith(":4317") else "http")
    transport = "grpc" if protocol == "grpc" else "http"
    try:
        from opentelemetry import context, trace
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        exporters = importlib.import_module(f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter")
    except ImportError:
        warn("no spans are sent: pip install opentelemetry-sdk opentelemetry-exporter-otlp")
        return None

    class Provider(TracerProvider):
        """The frameworks' own spans would show each turn and each tool call a second time."""

        def get_tracer(self, instrumenting_module_name: str, *args: Any, **kwargs: Any) -> trace.Tracer:
            if instrumenting_module_name.startswith(("autogen", "crewai")):
                return trace.NoOpTracer()
            return super().get_tracer(instrumenting_module_name, *args, **kwargs)

    resource = Resource.create()
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": service}))
    provider = Provider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(exporters.OTLPSpanExporter(), schedule_delay_millis=500))
    trace.set_tracer_provider(provider)  # So that the tools' own spans join the trace.
    carrier = {name: os.environ.get(name.upper(), "") for name in ("traceparent", "tracestate")}
    context.attach(TraceContextTextMapPropagator().extract(carrier))
    TRACER = provider.get_tracer("openagentflow")
    return provider


def exporter_setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


@contextlib.contextmanager
def span(operation: str, subject: str, attributes: Mapping[str, Any]) -> Iterator[Any]:
    """Gives None when nothing is traced, which the functions below accept."""
    if TRACER is None:
        yield None
        return
    from opentelemetry.trace import SpanKind

    with TRACER.start_as_current_span(
        f"{operation} {subject}",
        kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation, **attributes},
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        OPEN_SPANS.append(current)
        try:
            yield current
        except BaseException as error:
            # After a time-out, other threads are still inside their spans, which would never be sent.
            abandoned = OPEN_SPANS[1:] if operation == "invoke_workflow" else []
            for other in reversed(abandoned):
                record_failure(other, error)
                other.end()
            record_failure(current, error)
            raise
        finally:
            OPEN_SPANS.remove(current)


def record_failure(current: Any, error: BaseException) -> None:
    if current is not None:
        from opentelemetry.trace import StatusCode

        current.set_attribute("error.type", type(error.__cause__ or error).__name__)
        current.set_status(StatusCode.ERROR, encodable(described(error)))


def record_content(current: Any, content: Mapping[str, Any]) -> None:
    wanted = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    if current is not None and wanted.lower() not in ("false", "0", "no_content", "event_only"):
        current.set_attributes({key: encodable(as_text(value)) for key, value in content.items()})


def record_reply(current: Any, reply: Reply) -> None:
    if current is None:
        return
    finish = reply.finish_reason or "stop"
    attributes = {
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": [finish],
        "gen_ai.usage.input_tokens": reply.tokens.input_tokens,
        "gen_ai.usage.output_tokens": reply.tokens.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": reply.tokens.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": reply.tokens.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": reply.tokens.reasoning_tokens,
    }
    current.set_attributes({key: value for key, value in attributes.items() if value is not None})
    record_content(current, {"gen_ai.output.messages": [reply_message(reply) | {"finish_reason": finish}]})


def encodable(text: str) -> str:
    """The text without half surrogate pairs, which would make the exporter drop the whole batch."""
    return text.encode(errors="replace").decode()
