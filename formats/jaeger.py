"""Traces from Jaeger: replies of its query service, and the JSON that its pages download.

Jaeger keeps OpenTelemetry's scope, kind, status and event names in tags. They are put back.
"""

import re
from typing import Any

from ..model.errors import BadInput
from ..model.telemetry import SPAN_KINDS
from ..model.values import as_text
from ..model.wording import brief
from .otlp import DEFAULT_MAX_DEPTH, Decoded, InvalidRecord
from .otlp_json import read_traces
from .tempo import hex_id, read_tempo

Object = dict[str, Any]

_VALUE_KEYS = {"bool": "boolValue", "int64": "intValue", "float64": "doubleValue", "binary": "bytesValue"}
_NATIVE_KEYS = {bool: "boolValue", int: "intValue", float: "doubleValue"}
_DOTTED_NAME = re.compile(r"\w+(\.\w+)+")


def is_jaegers(record: Object) -> bool:
    """Whether it is one of its traces or a reply with some. Many programs write `data` and `spans`."""
    if "data" in record and not record["data"]:
        return "errors" in record
    traces = record.get("data", record)
    return any(
        isinstance(trace, dict)
        and isinstance(spans := trace.get("spans"), list)
        and ("traceID" in trace or any(isinstance(span, dict) and "spanID" in span for span in spans))
        for trace in (traces if isinstance(traces, list) else [traces])
    )


def read_jaeger(data: Any, max_depth: int = DEFAULT_MAX_DEPTH) -> Decoded:
    """Takes parsed JSON: `{"data": [trace, ...]}`, a list of traces, one trace, or a reply of API v3."""
    if isinstance(data, dict) and isinstance(data.get("result"), dict):
        return read_tempo(data["result"], max_depth)
    groups: list[Object] = []
    unreadable = Decoded()
    for trace in _traces(data):
        processes = trace["processes"] if isinstance(trace.get("processes"), dict) else {}
        for span in trace["spans"]:
            try:
                groups.append(_group(span, processes))
            except InvalidRecord as problem:
                unreadable.reject(
                    "span", span.get("operationName") if isinstance(span, dict) else "", problem
                )
    decoded = read_traces({"resourceSpans": groups}, max_depth)
    decoded.rejected += unreadable.rejected
    if isinstance(data, dict) and data.get("errors"):  # Some of the traces asked for are not here.
        decoded.rejected.append(_complaint(data))
    return decoded


def _complaint(reply: Object) -> str:
    return f"Jaeger answered with an error: {brief(reply['errors'], 200)}"


def _traces(data: Any) -> list[Object]:
    if isinstance(data, dict) and "data" in data:
        if not data["data"] and data.get("errors"):
            raise BadInput(_complaint(data))
        data = data["data"] or []
    traces = data if isinstance(data, list) else [data]
    if not all(isinstance(trace, dict) and isinstance(trace.get("spans"), list) for trace in traces):
        raise BadInput("each of Jaeger's traces should have a list of spans")
    return traces


def _group(span: Any, processes: Object) -> Object:
    """One span as OTLP/JSON, whose reader then checks it."""
    if not isinstance(span, dict):
        raise InvalidRecord("it is not an object")
    process = span.get("process") or processes.get(str(span.get("processID"))) or {}
    if not isinstance(process, dict):
        raise InvalidRecord("its process is not an object")
    resource = _tags(_objects(process, "tags"))
    if process.get("serviceName"):
        resource["service.name"] = {"stringValue": process["serviceName"]}
    # The flag may share its key with the span's own `error`, such as Claude Code's message.
    listed = _objects(span, "tags")
    tags = _tags([tag for tag in listed if not _flags_error(tag)])
    scope = {
        key: _take(tags, f"otel.scope.{key}") or _take(tags, f"otel.library.{key}")
        for key in ("name", "version")
    }
    start = _nanoseconds(span, "startTime")
    trace_id = hex_id(span.get("traceID"), 32)
    links = [
        {"traceId": hex_id(link.get("traceID"), 32) or trace_id, "spanId": hex_id(link.get("spanID"), 16)}
        for link in sorted(_objects(span, "references"), key=lambda link: link.get("refType") != "CHILD_OF")
    ]
    parent = next((link for link in links if link["traceId"] == trace_id), {})
    converted = {
        "traceId": trace_id,
        "spanId": hex_id(span.get("spanID"), 16),
        "parentSpanId": parent.get("spanId") or hex_id(span.get("parentSpanID"), 16),
        "name": span.get("operationName"),
        "kind": SPAN_KINDS.get(str(_take(tags, "span.kind")), 0),
        "startTimeUnixNano": start,
        "endTimeUnixNano": start + _nanoseconds(span, "duration"),
        "status": _status(tags, failed=any(map(_flags_error, listed))),
        "traceState": _take(tags, "w3c.tracestate"),
        "events": [_event(log) for log in _objects(span, "logs")],
        "links": [link for link in links if link is not parent],
        "attributes": _pairs(tags),
    }
    return {
        "resource": {"attributes": _pairs(resource)},
        "scopeSpans": [{"scope": scope, "spans": [converted]}],
    }


def _flags_error(tag: Object) -> bool:
    return tag.get("key") == "error" and _value(tag) in ({"boolValue": True}, {"stringValue": "true"})


def _status(tags: dict[str, Object], *, failed: bool) -> Object:
    code = {"OK": 1, "ERROR": 2}.get(str(_take(tags, "otel.status_code")).upper(), 0)
    return {"code": 2 if failed else code, "message": _take(tags, "otel.status_description")}


def _event(log: Object) -> Object:
    listed = _objects(log, "fields")
    naming = _naming_field(listed)
    return {
        "name": naming.get("value"),
        "timeUnixNano": _nanoseconds(log, "timestamp"),
        "attributes": _pairs(_tags([field for field in listed if field is not naming])),
    }


def _naming_field(fields: list[Object]) -> Object:
    """Older exporters put an event's name in `message`, beside any attribute of that key."""
    for key in ("event", "message"):
        if found := [f for f in fields if f.get("key") == key and isinstance(f.get("value"), str)]:
            return next((field for field in found if _DOTTED_NAME.fullmatch(field["value"])), found[0])
    return {}


def _objects(owner: Object, key: str) -> list[Object]:
    items = owner.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidRecord(f"its {key} must be a list of objects")
    return items


def _tags(listed: list[Object]) -> dict[str, Object]:
    return {str(tag.get("key")): _value(tag) for tag in listed}


def _value(tag: Object) -> Object:
    value = tag.get("value")
    if key := _VALUE_KEYS.get(str(tag.get("type"))):
        return {key: value == "true" if key == "boolValue" and isinstance(value, str) else value}
    if type(value) in _NATIVE_KEYS:
        return {_NATIVE_KEYS[type(value)]: value}
    return {} if value is None else {"stringValue": as_text(value)}


def _take(tags: dict[str, Object], key: str) -> Any:
    return tags.pop(key)["stringValue"] if "stringValue" in tags.get(key, ()) else None


def _pairs(tags: dict[str, Object]) -> list[Object]:
    return [{"key": key, "value": value} for key, value in tags.items()]


def _nanoseconds(owner: Object, key: str) -> int:
    try:
        return int(owner.get(key) or 0) * 1000
    except (TypeError, ValueError, OverflowError):
        raise InvalidRecord(f"its {key} is not a number of microseconds") from None
