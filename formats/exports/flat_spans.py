"""OpenTelemetry spans with no request around them, as SDKs, log stores and scripts write them."""

from typing import Any

from ...model.telemetry import SPAN_KINDS, STATUS_ERROR, Attributes, Event, Link, Log, Resource, Scope, Span
from ..otlp import Decoded, InvalidRecord
from ..otlp_json import read_attributes
from ..span_documents import read_span_documents
from . import fields
from .fields import Object, Reader, get, mapping, nanos, objects, text, word

_STATUSES = {"": 0, "unset": 0, "ok": 1, "success": 1, "error": STATUS_ERROR, "failed": STATUS_ERROR}
_START = ("startTimeUnixNano", "startTime", "timestamp")


def read_span(record: Object, depth: int) -> Span:
    trace, span = _ids(record)
    status, start = mapping(record, "status"), nanos(record, *_START)
    code = word(status, "code", "statusCode") or word(record, "statusCode")
    code = code or ("" if status or record.get("status") == {} else word(record, "status"))
    parent = get(record, "parentSpanId", "parentId") or get(mapping(record, "parentSpanContext"), "spanId")
    return Span(
        fields.trace_id(trace),
        fields.span_id(span),
        fields.span_id(parent, required=False),
        name=text(record, "name", "spanName"),
        kind=_code(word(record, "kind", "spanKind"), SPAN_KINDS) or 0,
        start_ns=start,
        end_ns=nanos(record, "endTimeUnixNano", "endTime") or start,
        status_code=_status(code),
        status_message=text(status, "message", "description") or text(record, "statusMessage"),
        attributes=_attributes(record, depth, "attributes", "spanAttributes"),
        events=[_event(event, depth) for event in objects(record, "events", "spanEvents")],
        links=[_link(link, depth) for link in objects(record, "links")],
        resource=_resource(record, depth),
        scope=_scope(record),
        dropped_attributes=_count(get(record, "droppedAttributesCount")),
        dropped_events=_count(get(record, "droppedEventsCount")),
    )


def _ids(record: Object) -> tuple[Any, Any]:
    context = mapping(record, "context", "spanContext") or record
    return get(context, "traceId") or get(record, "traceId"), get(context, "spanId") or get(record, "spanId")


def _count(value: Any) -> int:
    return value if type(value) is int and 0 <= value < 2**32 else 0


def _code(name: str, names: dict[str, int]) -> int | None:
    """The number for itself, or for a name such as `error`, `status_code_error` or `statuscode.error`."""
    last = name.removesuffix(".0").replace(".", "_").rpartition("_")[2]
    return next((code for known, code in names.items() if last in (known, str(code))), None)


def _status(name: str) -> int:
    """A status that is not understood might be a failure, so it is not taken for none."""
    if (code := _code(name, _STATUSES)) is None:
        raise InvalidRecord(f"its status {name[:40]!r} is not OK, ERROR or UNSET")
    return code


def _attributes(record: Object, depth: int, *keys: str) -> Attributes:
    if pairs := fields.listed(record, *keys):
        return read_attributes({"attributes": pairs}, depth)
    values = mapping(record, *keys)
    if not values and get(record, *keys) not in (None, "", "{}", [], {}):
        raise InvalidRecord("its attributes are neither an object nor a list")
    return fields.attributes(values, depth)


def _event(event: Object, depth: int) -> Event:
    values = _attributes(event, depth, "attributes") | fields.attributes(mapping(event, "body"), depth)
    return Event(text(event, "name", "eventName"), nanos(event, "timeUnixNano", "timestamp", "time"), values)


def _link(link: Object, depth: int) -> Link:
    trace, span = _ids(link)
    return Link(
        fields.trace_id(trace) if trace else "",
        fields.span_id(span, required=False),
        attributes=_attributes(link, depth, "attributes"),
    )


def _resource(record: Object, depth: int) -> Resource:
    resource = mapping(record, "resource", "resourceAttributes")
    values = _attributes(
        resource if "attributes" in resource else {"attributes": resource}, depth, "attributes"
    )
    service = text(record, "serviceName")
    return Resource({"service.name": service} | values if service else values)


def _scope(record: Object) -> Scope:
    scope = mapping(record, "scope", "instrumentationScope", "instrumentationLibrary")
    return Scope(text(scope, "name") or text(record, "scopeName"), text(scope, "version"))


def _log(record: Object, depth: int) -> Log:
    trace, span = _ids(record)
    return Log(
        fields.trace_id(trace),
        fields.span_id(span),
        time_ns=nanos(record, "timeUnixNano", "timestamp"),
        event_name=text(record, "eventName"),
        body=fields.attributes({"body": record["body"]}, depth).get("body"),
        attributes=_attributes(record, depth, "attributes"),
        resource=_resource(record, depth),
        scope=_scope(record),
    )


def _read(record: Object, decoded: Decoded, depth: int) -> None:
    if "durationInNanos" in record:  # Data Prepper's, whose keys need more than a new name.
        documents = read_span_documents([record])
        decoded.evidence.extend(documents.evidence)
        decoded.rejected += documents.rejected
    elif "body" in record and "name" not in record:  # Log stores list a trace's logs among its spans.
        decoded.evidence.add(_log(record, depth))
    else:
        decoded.evidence.add(read_span(record, depth))


READER = Reader(lambda record: _ids(record)[1] is not None, _read)
