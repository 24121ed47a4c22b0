"""Spans and logs in the "plain" shape of Data Prepper, which OpenSearch Dashboards reads."""

import base64
import calendar
import time
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

from ...model.telemetry import Attributes, Event, Link, Log, Resource, Scope, Span
from .attribute_layout import (
    AttributeLayout,
    AttributeType,
    check_keys,
    decode_value,
    encode_value,
    read_attributes,
)

Source = dict[str, Any]

# PPL refuses a query that names an unmapped field, so these are mapped before any span has them.
STANDARD_ATTRIBUTES: dict[str, AttributeType] = {
    "gen_ai.operation.name": "keyword",
    "gen_ai.provider.name": "keyword",
    "gen_ai.system": "keyword",
    "gen_ai.request.model": "keyword",
    "gen_ai.response.model": "keyword",
    "gen_ai.agent.name": "keyword",
    "gen_ai.tool.name": "keyword",
    "gen_ai.conversation.id": "keyword",
    "gen_ai.usage.input_tokens": "long",
    "gen_ai.usage.output_tokens": "long",
    "gen_ai.evaluation.name": "keyword",
    "gen_ai.evaluation.score.value": "double",
    "gen_ai.evaluation.score.label": "keyword",
    "derived.gen_ai.is_root": "boolean",
    "error.type": "keyword",
    "service.name": "keyword",
}

# Agent Traces takes a run's totals from its root, through the index or PPL, to which `{"a": {"b": 1}}` and
# `{"a.b": 1}` are the same. Agent Health adds up the flat keys of every span's source, and counts each span
# with a model as a call. So these are derived as objects, which only the first sees.
_SUMMED_BY_READERS = ("gen_ai.usage", "gen_ai.request")

_KINDS = {
    number: f"SPAN_KIND_{name}"
    for number, name in enumerate(("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"))
}
_KIND_NUMBERS = {name: number for number, name in _KINDS.items()}


def check_charted(charted: Mapping[str, AttributeType]) -> None:
    check_keys({**charted, **STANDARD_ATTRIBUTES})


def kind_name(kind: int) -> str:
    return _KINDS.get(kind) or str(kind)


def iso_time(nanos: int) -> str:
    seconds, rest = divmod(nanos, 10**9)
    return f"{_iso_second(seconds)}.{rest:09d}Z"


@lru_cache(maxsize=4096)
def _iso_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def read_time(text: str | None) -> int:
    """For a time in UTC, with any number of decimals."""
    if not text:
        return 0
    return _second_nanos(text[:19]) + int(text[20:].rstrip("Z")[:9].ljust(9, "0"))


@lru_cache(maxsize=4096)
def _second_nanos(text: str) -> int:
    return calendar.timegm(datetime.fromisoformat(text).timetuple()) * 10**9


class DocumentWriter:
    """Span, log and resource attributes share one list of mapped keys."""

    def __init__(self, charted: Mapping[str, AttributeType]) -> None:
        self._mapped = AttributeLayout({**charted, **STANDARD_ATTRIBUTES})
        self._unmapped = AttributeLayout({})
        self._last_origin: tuple[Resource, Scope, Source] | None = None

    def span(self, span: Span, derived: Attributes | None = None) -> Source:
        """`derived` attributes are added where the span has none of its own, and are left out on reading."""
        end, duration = iso_time(span.end_ns), span.duration_ns
        source = {
            "traceId": span.trace_id,
            "spanId": span.span_id,
            "parentSpanId": span.parent_span_id,
            "name": span.name,
            "kind": kind_name(span.kind),
            "startTime": iso_time(span.start_ns),
            "endTime": end,
            "durationInNanos": duration,
            "status": {"code": span.status_code, "message": span.status_message},
            "traceState": span.trace_state,
            "flags": span.flags,
            "events": [self._event(event) for event in span.events],
            "links": [self._link(link) for link in span.links],
            "droppedAttributesCount": span.dropped_attributes,
            "droppedEventsCount": span.dropped_events,
            "droppedLinksCount": span.dropped_links,
            **self._origin(span.resource, span.scope),
        }
        if span.end_ns < span.start_ns:
            source["endPrecedesStart"] = True
        if not span.parent_span_id:
            source["traceGroup"] = span.name
            source["traceGroupFields"] = {
                "endTime": end,
                "durationInNanos": duration,
                "statusCode": span.status_code,
            }
        if not derived:
            return self._mapped.write(span.attributes, source)
        flat, nested = _added(derived, span.attributes)
        self._mapped.write(span.attributes | flat, source)
        source["derivedAttributes"], source["attributes"] = [*nested, *flat], nested | source["attributes"]
        return source

    def log(self, log: Log) -> Source:
        source = {
            "traceId": log.trace_id,
            "spanId": log.span_id,
            "time": iso_time(log.timestamp_ns),
            "observedTime": iso_time(log.observed_ns),
            "eventName": log.event_name,
            "severity": {"text": log.severity_text, "number": log.severity_number},
            "body": log.body,
            "flags": log.flags,
            "droppedAttributesCount": log.dropped_attributes,
            **self._origin(log.resource, log.scope),
        }
        if not log.time_ns:
            source["timeIsObserved"] = True
        if not isinstance(log.body, str | None):
            source["bodyEncoding"], source["body"] = encode_value(log.body)
        return self._mapped.write(log.attributes, source)

    def opaque(self, record: Span | Log) -> Source:
        """For a record whose content an index refused: it can be found, and reads back whole."""
        bare = {"attributes": {}, "resource": Resource(), "scope": Scope()}
        if isinstance(record, Span):
            source = self.span(msgspec.structs.replace(record, events=[], links=[], **bare))
        else:
            source = self.log(msgspec.structs.replace(record, body=None, **bare))
        original = base64.b64encode(msgspec.msgpack.encode(record)).decode()
        return {**source, "serviceName": record.resource.service, "original": original}

    def _origin(self, resource: Resource, scope: Scope) -> Source:
        last = self._last_origin  # The records of a request share these objects.
        if last and last[0] is resource and last[1] is scope:
            return last[2]
        scope_source = {"name": scope.name, "version": scope.version, **_schema(scope)}
        origin = {
            "serviceName": resource.service,
            "resource": self._mapped.write(resource.attributes, _schema(resource)),
            "instrumentationScope": self._unmapped.write(scope.attributes, scope_source),
        }
        self._last_origin = (resource, scope, origin)
        return origin

    def _event(self, event: Event) -> Source:
        source = {
            "name": event.name,
            "time": iso_time(event.time_ns),
            "droppedAttributesCount": event.dropped_attributes,
        }
        return self._unmapped.write(event.attributes, source)

    def _link(self, link: Link) -> Source:
        source = {
            "traceId": link.trace_id,
            "spanId": link.span_id,
            "traceState": link.trace_state,
            "flags": link.flags,
            "droppedAttributesCount": link.dropped_attributes,
        }
        return self._unmapped.write(link.attributes, source)


def _added(derived: Attributes, own: Attributes) -> tuple[Attributes, dict[str, Attributes]]:
    """The derived attributes that a span lacks: the flat ones, and the objects that hold the others."""
    flat: Attributes = {}
    nested: dict[str, Attributes] = {}
    for key, value in derived.items():
        parent, _, name = key.rpartition(".")
        if key in own or parent in own:
            continue
        if parent in _SUMMED_BY_READERS:
            nested.setdefault(parent, {})[name] = value
        else:
            flat[key] = value
    return flat, nested


def _schema(origin: Resource | Scope) -> Source:
    return {"schemaUrl": origin.schema_url, "droppedAttributesCount": origin.dropped_attributes}


def read_span(source: Source) -> Span:
    """Also reads what Data Prepper itself wrote, which leaves more out."""
    if "original" in source:
        return msgspec.msgpack.decode(base64.b64decode(source["original"]), type=Span)
    get, attributes = source.get, read_attributes(source)
    for key in get("derivedAttributes", ()):
        del attributes[key]
    status, kind = get("status") or {}, get("kind") or "0"
    return Span(
        trace_id=source["traceId"],
        span_id=source["spanId"],
        parent_span_id=get("parentSpanId") or "",
        name=get("name") or "",
        kind=_KIND_NUMBERS[kind] if kind in _KIND_NUMBERS else int(kind),
        start_ns=read_time(get("startTime")),
        end_ns=read_time(get("endTime")),
        status_code=status.get("code") or 0,
        status_message=status.get("message") or "",
        attributes=attributes,
        events=[_read_event(event) for event in get("events") or ()],
        links=[_read_link(link) for link in get("links") or ()],
        resource=_read_resource(get("resource") or {}),
        scope=_read_scope(get("instrumentationScope") or {}),
        trace_state=get("traceState") or "",
        flags=get("flags") or 0,
        dropped_attributes=get("droppedAttributesCount") or 0,
        dropped_events=get("droppedEventsCount") or 0,
        dropped_links=get("droppedLinksCount") or 0,
    )


def read_log(source: Source) -> Log:
    if "original" in source:
        return msgspec.msgpack.decode(base64.b64decode(source["original"]), type=Log)
    encoding = source.get("bodyEncoding")
    return Log(
        trace_id=source["traceId"],
        span_id=source["spanId"],
        time_ns=0 if source.get("timeIsObserved") else read_time(source["time"]),
        observed_ns=read_time(source["observedTime"]),
        event_name=source["eventName"],
        severity_number=source["severity"]["number"],
        severity_text=source["severity"]["text"],
        body=decode_value(encoding, source["body"]) if encoding else source["body"],
        attributes=read_attributes(source),
        resource=_read_resource(source["resource"]),
        scope=_read_scope(source["instrumentationScope"]),
        flags=source["flags"],
        dropped_attributes=source["droppedAttributesCount"],
    )


def _read_resource(source: Source) -> Resource:
    return Resource(read_attributes(source), _dropped(source), source.get("schemaUrl") or "")


def _read_scope(source: Source) -> Scope:
    name, version, url = source.get("name"), source.get("version"), source.get("schemaUrl")
    return Scope(name or "", version or "", read_attributes(source), _dropped(source), url or "")


def _read_event(source: Source) -> Event:
    return Event(
        source.get("name") or "", read_time(source.get("time")), read_attributes(source), _dropped(source)
    )


def _read_link(source: Source) -> Link:
    ids = (source.get(key) or "" for key in ("traceId", "spanId", "traceState"))
    trace_id, span_id, state = ids
    return Link(trace_id, span_id, state, read_attributes(source), _dropped(source), source.get("flags") or 0)


def _dropped(source: Source) -> int:
    return source.get("droppedAttributesCount") or 0
