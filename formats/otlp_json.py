"""OTLP/JSON as spans and logs.

Protobuf's own JSON parser does not serve: it reads hex ids as base64, refuses half a surrogate pair, and
fails a whole request for one bad span. Enum names and snake_case keys are accepted too.
"""

import base64
import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber
from opentelemetry.proto.trace.v1 import trace_pb2

from ..model.errors import BadInput
from ..model.evidence import Evidence
from ..model.telemetry import Attributes, Event, Link, Log, Resource, Scope, Span
from ..model.values import clean_text, decode_json
from .otlp import DEFAULT_MAX_DEPTH, Decoded, InvalidRecord, checked_id, checked_time, too_deep
from .scattered_turns import gather_turns

Object = dict[str, Any]

_HEX = re.compile(r"(?:[0-9a-fA-F]{2})*")
_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_ID_KEYS = frozenset({"traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id"})
_HOLDERS_OF_IDS = frozenset(
    {
        *("resourceSpans", "scopeSpans", "spans", "links", "resourceLogs", "scopeLogs", "logRecords"),
        *("resource_spans", "scope_spans", "resource_logs", "scope_logs", "log_records"),
    }
)


def parse_body(body: bytes) -> Any:
    try:
        return decode_json(body)
    except ValueError as error:
        raise BadInput(f"the body is not JSON: {error}") from None


def read_traces(request: Any, max_depth: int = DEFAULT_MAX_DEPTH) -> Decoded:
    return _read(request, ("resourceSpans", "scopeSpans", "spans"), "span", _span, max_depth)


def read_logs(request: Any, max_depth: int = DEFAULT_MAX_DEPTH) -> Decoded:
    return _read(request, ("resourceLogs", "scopeLogs", "logRecords"), "log", _log, max_depth)


def accept_base64_ids(request: Object) -> None:
    """Rewrites as hex the ids that protobuf's own JSON printer wrote. Files have them; OTLP forbids them."""
    waiting = [request]
    while waiting:
        owner = waiting.pop()
        for key, value in owner.items():
            if key in _ID_KEYS and isinstance(value, str):
                owner[key] = from_base64(value)
            elif key in _HOLDERS_OF_IDS and isinstance(value, list):
                waiting += [item for item in value if isinstance(item, dict)]


def from_base64(identifier: str) -> str:
    """A base64 id of 8 or 16 bytes as hex. Any other comes back as it is."""
    return _bytes(identifier).hex() if _BASE64_ID.fullmatch(identifier) else identifier


def _read(
    request: Any,
    path: tuple[str, str, str],
    kind: str,
    convert: Callable[[Object, Resource, Scope, int], Span | Log],
    depth: int,
) -> Decoded:
    if not isinstance(request, dict):
        raise BadInput(f"the JSON is not an OTLP request: expected an object with {path[0]}")
    try:
        scopes = [
            (group, scoped, _objects(scoped, path[2]))
            for group in _objects(request, path[0])
            for scoped in _objects(group, path[1])
        ]
    except InvalidRecord as problem:
        raise BadInput(f"the JSON is not an OTLP request: {problem}") from None
    decoded = Decoded(Evidence())
    for group, scoped, records in scopes:
        origin = None
        for record in records:
            try:
                origin = origin or _origin(group, scoped, depth)
                decoded.evidence.add(convert(record, *origin, depth))
            except InvalidRecord as problem:
                decoded.reject(kind, record.get("name") or record.get("eventName", ""), problem)
    gather_turns(decoded.evidence.spans or decoded.evidence.logs)
    return decoded


def _origin(group: Object, scoped: Object, depth: int) -> tuple[Resource, Scope]:
    resource, scope = _object(group, "resource"), _object(scoped, "scope")
    return (
        Resource(read_attributes(resource, depth), _dropped(resource), _text(group, "schemaUrl")),
        Scope(
            _text(scope, "name"),
            _text(scope, "version"),
            read_attributes(scope, depth),
            _dropped(scope),
            _text(scoped, "schemaUrl"),
        ),
    )


def _span(span: Object, resource: Resource, scope: Scope, depth: int) -> Span:
    status = _object(span, "status")
    return Span(
        trace_id=_id(span, "traceId", 16, required=True),
        span_id=_id(span, "spanId", 8, required=True),
        parent_span_id=_id(span, "parentSpanId", 8),
        name=_text(span, "name"),
        kind=_enum(span, "kind", trace_pb2.Span.SpanKind),
        start_ns=_time(span, "startTimeUnixNano"),
        end_ns=_time(span, "endTimeUnixNano"),
        status_code=_enum(status, "code", trace_pb2.Status.StatusCode),
        status_message=_text(status, "message"),
        attributes=read_attributes(span, depth),
        events=[
            Event(
                _text(event, "name"),
                _time(event, "timeUnixNano"),
                read_attributes(event, depth),
                _dropped(event),
            )
            for event in _objects(span, "events")
        ],
        links=[_link(link, depth) for link in _objects(span, "links")],
        resource=resource,
        scope=scope,
        trace_state=_text(span, "traceState"),
        flags=_count(span, "flags"),
        dropped_attributes=_dropped(span),
        dropped_events=_count(span, "droppedEventsCount"),
        dropped_links=_count(span, "droppedLinksCount"),
    )


def _link(link: Object, depth: int) -> Link:
    return Link(
        _id(link, "traceId", 16),
        _id(link, "spanId", 8),
        _text(link, "traceState"),
        read_attributes(link, depth),
        _dropped(link),
        _count(link, "flags"),
    )


def _log(log: Object, resource: Resource, scope: Scope, depth: int) -> Log:
    return Log(
        trace_id=_id(log, "traceId", 16),
        span_id=_id(log, "spanId", 8),
        time_ns=_time(log, "timeUnixNano"),
        observed_ns=_time(log, "observedTimeUnixNano"),
        event_name=_text(log, "eventName"),
        severity_number=_enum(log, "severityNumber", SeverityNumber),
        severity_text=_text(log, "severityText"),
        body=_value(_object(log, "body"), depth),
        attributes=read_attributes(log, depth),
        resource=resource,
        scope=scope,
        flags=_count(log, "flags"),
        dropped_attributes=_dropped(log),
    )


def read_attributes(owner: Object, depth: int, key: str = "attributes") -> Attributes:
    return {_text(pair, "key"): _value(_object(pair, "value"), depth) for pair in _objects(owner, key)}


def _value(value: Object, depth: int) -> Any:
    if _field(value, "stringValue") is not None:
        return _text(value, "stringValue")
    if (whole := _field(value, "intValue")) is not None:
        return _int_value(whole)
    if (flag := _field(value, "boolValue")) is not None:
        return _expect(flag, bool, "boolValue")
    if (double := _field(value, "doubleValue")) is not None:
        return _double(double)
    if _field(value, "bytesValue") is not None:
        return _bytes(_text(value, "bytesValue"))
    is_array = _field(value, "arrayValue") is not None
    if not is_array and _field(value, "kvlistValue") is None:
        return None
    if depth == 0:
        raise too_deep()
    if is_array:
        return [_value(item, depth - 1) for item in _objects(_object(value, "arrayValue"), "values")]
    return read_attributes(_object(value, "kvlistValue"), depth - 1, "values")


def _int_value(value: Any) -> Any:
    """JavaScript sends any whole number as `intValue`. One that 64 bits cannot hold is kept as a double."""
    number = _integer(value, "intValue")
    return number if -(2**63) <= number < 2**63 else _double(number)


def _double(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InvalidRecord(f"doubleValue {str(value)[:40]!r} is not a number") from None


def _bytes(text: str) -> bytes:
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars="-_", validate=True)
    except ValueError:
        raise InvalidRecord("a bytesValue is not base64") from None


@cache
def snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key)


def _field(owner: Object, key: str) -> Any:
    value = owner.get(key)
    return owner.get(snake_case(key)) if value is None else value


def _expect(value: Any, kind: type, key: str) -> Any:
    if type(value) is not kind:
        wanted = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}[kind]
        raise InvalidRecord(f"{key} must be {wanted}")
    return value


def _object(owner: Object, key: str) -> Object:
    value = _field(owner, key)
    return {} if value is None else _expect(value, dict, key)


def _objects(owner: Object, key: str) -> list[Object]:
    value = _field(owner, key)
    if value is None:
        return []
    return [
        {} if item is None else _expect(item, dict, f"each of {key}") for item in _expect(value, list, key)
    ]


def _text(owner: Object, key: str) -> str:
    value = _field(owner, key)
    return "" if value is None else clean_text(_expect(value, str, key))


def _integer(value: Any, key: str) -> int:
    if type(value) is int:
        return value
    try:
        number = Decimal(str(value))  # Never through a float, which holds only 53 bits.
        if number.is_finite() and number.adjusted() < 400 and number == number.to_integral_value():
            return int(number)
    except InvalidOperation:
        pass
    raise InvalidRecord(f"{key} {str(value)[:40]!r} is not a whole number")


def _count(owner: Object, key: str) -> int:
    number = _integer(_field(owner, key) or 0, key)
    if not 0 <= number < 2**32:
        raise InvalidRecord(f"{key} is outside 0 to 2^32")
    return number


def _dropped(owner: Object) -> int:
    return _count(owner, "droppedAttributesCount")


def _time(owner: Object, key: str) -> int:
    return checked_time(_integer(_field(owner, key) or 0, key), key)


def _enum(owner: Object, key: str, enum: Any) -> int:
    value = _field(owner, key) or 0
    # protobuf's map breaks the interpreter's state when it is asked for half a surrogate pair.
    if isinstance(value, str) and value.isascii() and value in enum.DESCRIPTOR.values_by_name:
        return int(enum.Value(value))
    number = _integer(value, key)
    if not -(2**31) <= number < 2**31:
        raise InvalidRecord(f"{key} does not fit 32 bits")
    return number


def _id(owner: Object, key: str, size: int, *, required: bool = False) -> str:
    digits = _text(owner, key)
    if not _HEX.fullmatch(digits):
        raise InvalidRecord(f"its {key} {digits[:40]!r} is not hex (OTLP/JSON ids are hex, not base64)")
    return checked_id(digits.lower(), size, key, required=required)
