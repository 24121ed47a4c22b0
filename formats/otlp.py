"""OTLP protobuf messages as spans and logs. A bad record is rejected alone."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ..model.errors import BadInput
from ..model.evidence import Evidence
from ..model.telemetry import Attributes, Event, Link, Log, Resource, Scope, Span
from .scattered_turns import gather_turns

DEFAULT_MAX_DEPTH = 30

# OpenSearch keeps nanoseconds in a signed 64-bit integer, which ends in 2262.
_LAST_NANOSECOND = 2**63 - 1


class InvalidRecord(ValueError):
    """One span or log cannot be stored."""


@dataclass(slots=True)
class Decoded:
    evidence: Evidence = field(default_factory=Evidence)
    rejected: list[str] = field(default_factory=list)  # One reason for each record left out.

    def reject(self, kind: str, name: Any, problem: Exception) -> None:
        # Cut between words, since redaction would not know half an address.
        shown = textwrap.shorten(str(name)[:1000], 80, placeholder="…", break_on_hyphens=False)
        self.rejected.append(f"{kind} {shown!r}: {problem}")


def checked_id(hex_digits: str, size: int, what: str, *, required: bool) -> str:
    """An optional id may be empty or all zeros, which both mean none."""
    if hex_digits and len(hex_digits) != size * 2:
        raise InvalidRecord(f"its {what} has {len(hex_digits) // 2} bytes, not {size}")
    if hex_digits.strip("0"):
        return hex_digits
    if required:
        raise InvalidRecord(f"its {what} is empty or all zeros")
    return ""


def checked_time(nanos: int, what: str) -> int:
    if not 0 <= nanos <= _LAST_NANOSECOND:
        raise InvalidRecord(f"its {what} ({nanos} ns) is outside the years 1970 to 2262")
    return nanos


def too_deep() -> InvalidRecord:
    return InvalidRecord("a value is nested deeper than limits.max_depth allows")


def decode_traces(body: bytes, max_depth: int = DEFAULT_MAX_DEPTH) -> Decoded:
    decoded = Decoded()
    spans = decoded.evidence.spans
    for group in _parse(ExportTraceServiceRequest, body).resource_spans:
        for scoped in group.scope_spans:
            origin = None
            for span in scoped.spans:
                try:
                    origin = origin or _origin(group, scoped, max_depth)
                    spans.append(_span(span, *origin, max_depth))
                except InvalidRecord as problem:
                    decoded.reject("span", span.name, problem)
    gather_turns(decoded.evidence.spans)
    return decoded


def decode_logs(body: bytes, max_depth: int = DEFAULT_MAX_DEPTH) -> Decoded:
    decoded = Decoded()
    for group in _parse(ExportLogsServiceRequest, body).resource_logs:
        for scoped in group.scope_logs:
            origin = None
            for log in scoped.log_records:
                try:
                    origin = origin or _origin(group, scoped, max_depth)
                    decoded.evidence.logs.append(_log(log, *origin, max_depth))
                except InvalidRecord as problem:
                    decoded.reject("log", log.event_name, problem)
    gather_turns(decoded.evidence.logs)
    return decoded


def _parse(message: Any, body: bytes) -> Any:
    try:
        return message.FromString(body)
    except DecodeError as error:
        raise BadInput(f"the body is not a protobuf {message.DESCRIPTOR.name}: {error}") from None


def _origin(group: Any, scoped: Any, depth: int) -> tuple[Resource, Scope]:
    resource, scope = group.resource, scoped.scope
    return (
        Resource(
            _attributes(resource.attributes, depth), resource.dropped_attributes_count, group.schema_url
        ),
        Scope(
            scope.name,
            scope.version,
            _attributes(scope.attributes, depth),
            scope.dropped_attributes_count,
            scoped.schema_url,
        ),
    )


def _span(span: Any, resource: Resource, scope: Scope, depth: int) -> Span:
    status, events, links = span.status, span.events, span.links
    return Span(
        trace_id=checked_id(span.trace_id.hex(), 16, "trace id", required=True),
        span_id=checked_id(span.span_id.hex(), 8, "span id", required=True),
        parent_span_id=checked_id(span.parent_span_id.hex(), 8, "parent span id", required=False),
        name=span.name,
        kind=span.kind,
        start_ns=checked_time(span.start_time_unix_nano, "start"),
        end_ns=checked_time(span.end_time_unix_nano, "end"),
        status_code=status.code,
        status_message=status.message,
        attributes=_attributes(span.attributes, depth),
        events=[_event(event, depth) for event in events] if events else [],
        links=[_link(link, depth) for link in links] if links else [],
        resource=resource,
        scope=scope,
        trace_state=span.trace_state,
        flags=span.flags,
        dropped_attributes=span.dropped_attributes_count,
        dropped_events=span.dropped_events_count,
        dropped_links=span.dropped_links_count,
    )


def _event(event: Any, depth: int) -> Event:
    return Event(
        event.name,
        checked_time(event.time_unix_nano, "event's time"),
        _attributes(event.attributes, depth),
        event.dropped_attributes_count,
    )


def _link(link: Any, depth: int) -> Link:
    return Link(
        checked_id(link.trace_id.hex(), 16, "link's trace id", required=False),
        checked_id(link.span_id.hex(), 8, "link's span id", required=False),
        link.trace_state,
        _attributes(link.attributes, depth),
        link.dropped_attributes_count,
        link.flags,
    )


def _log(log: Any, resource: Resource, scope: Scope, depth: int) -> Log:
    return Log(
        trace_id=checked_id(log.trace_id.hex(), 16, "trace id", required=False),
        span_id=checked_id(log.span_id.hex(), 8, "span id", required=False),
        time_ns=checked_time(log.time_unix_nano, "time"),
        observed_ns=checked_time(log.observed_time_unix_nano, "observed time"),
        event_name=log.event_name,
        severity_number=log.severity_number,
        severity_text=log.severity_text,
        body=_value(log.body, depth),
        attributes=_attributes(log.attributes, depth),
        resource=resource,
        scope=scope,
        flags=log.flags,
        dropped_attributes=log.dropped_attributes_count,
    )


def _attributes(pairs: Iterable[Any], depth: int) -> Attributes:
    # Most values are strings, and asking for one is faster than asking which kind it is.
    return {pair.key: (value := pair.value).string_value or _value(value, depth) for pair in pairs}


def _value(value: Any, depth: int) -> Any:
    kind = value.WhichOneof("value")
    if kind is None or kind == "string_value_strindex":  # The latter belongs to profiles.
        return None
    if kind != "array_value" and kind != "kvlist_value":
        return getattr(value, kind)
    if depth == 0:
        raise too_deep()
    if kind == "array_value":
        return [_value(item, depth - 1) for item in value.array_value.values]
    return _attributes(value.kvlist_value.values, depth - 1)
