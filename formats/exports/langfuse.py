"""Langfuse's traces, observations and scores: its downloads, its table exports and its API's replies."""

from collections.abc import Iterator
from typing import Any

from ...model.telemetry import STATUS_ERROR, Log, Resource, Scope, Span
from ...model.values import parse_json
from ..otlp import Decoded, InvalidRecord
from ..otlp_json import snake_case
from . import fields
from .fields import Object, Reader, get, mapping, objects, text, word

_OWN = "langfuse.observation."
# Where Langfuse keeps what it has no column for.
_ORIGIN = ("attributes", "resourceAttributes", "scope")
# A table's export has a column for each score, with a list of values. These lists are something else.
_NO_SCORES = (
    *("input", "output", "metadata", "metadata_names", "metadata_values", "tags", "trace_tags", "user_ids"),
    *("observations", "scores", "comments", "tool_calls", "tool_call_names", "tool_definitions"),
    *("experiment_item_expected_output", "experiment_item_metadata_names", "experiment_item_metadata_values"),
    *("experiment_metadata_names", "experiment_metadata_values"),
)
_FRAMES = ("span", "chain", "agent")


def _is_observation(record: Object) -> bool:
    return "type" in record and all(get(record, key) is not None for key in ("id", "traceId", "startTime"))


def _is_score(record: Object) -> bool:
    return "name" in record and get(record, "dataType") is not None


def _is_trace(record: Object) -> bool:
    marks = {"htmlPath", "html_path", "projectId", "project_id", "bookmarked", "sessionId", "session_id"}
    return {"id", "timestamp"} <= record.keys() and not marks.isdisjoint(record)


def _knows(record: Object) -> bool:
    if isinstance(record.get("observations"), list) or _is_trace(mapping(record, "trace")):
        return True
    return _is_observation(record) or _is_score(record) or _is_trace(record)


def _read(record: Object, decoded: Decoded, depth: int) -> None:
    if _is_observation(record):
        decoded.evidence.add(_span(record, get(record, "traceId"), depth))
        decoded.evidence.logs += _column_scores(record, get(record, "traceId"))
        return
    if _is_score(record):
        decoded.evidence.logs += _score(record, None)
        return
    trace = mapping(record, "trace") or record
    spans = []
    for observation in objects(record, "observations") or objects(trace, "observations"):
        try:
            spans.append(_span(observation, get(observation, "traceId") or get(trace, "id"), depth))
        except InvalidRecord as problem:
            decoded.reject("observation", observation.get("name", ""), problem)
    decoded.evidence.spans += spans
    if get(trace, "id"):
        _add_trace(trace, spans, decoded, depth)
        decoded.evidence.logs += _column_scores(trace, get(trace, "id"))
    for score in objects(record, "scores") or objects(trace, "scores"):
        decoded.evidence.logs += _score(score, get(trace, "id"))


def _span(observation: Object, trace: Any, depth: int) -> Span:
    metadata = _nested(mapping(observation, "metadata"))
    scope, start = mapping(metadata, "scope"), fields.nanos(observation, "startTime")
    failed = word(observation, "level") == "error"
    values = {
        # What another instrumentation sent is read in its own dialect again.
        **{key: _as_sent(value) for key, value in mapping(metadata, "attributes").items()},
        _OWN + "type": word(observation, "type") or "span",
        _OWN + "input": _content(observation, "input"),
        _OWN + "output": _content(observation, "output"),
        _OWN + "status_message": text(observation, "statusMessage") or None,
        _OWN + "metadata": _metadata(metadata),
        _OWN + "model.name": get(observation, "model", "providedModelName") or None,
        _OWN + "usage_details": fields.serialized(_usage(observation) or None),
        _OWN + "cost_details": fields.serialized(_cost(observation) or None),
    }
    return Span(
        fields.trace_id(trace),
        fields.span_id(get(observation, "id")),
        fields.span_id(get(observation, "parentObservationId"), required=False),
        name=text(observation, "name"),
        start_ns=start,
        end_ns=fields.nanos(observation, "endTime") or start,
        status_code=STATUS_ERROR if failed else 0,
        status_message=text(observation, "statusMessage") if failed else "",
        attributes=fields.attributes(values | _identity(observation, "traceName"), depth),
        resource=Resource(fields.attributes(mapping(metadata, "resourceAttributes"), depth)),
        scope=Scope(text(scope, "name"), text(scope, "version")),
    )


def _add_trace(trace: Object, spans: list[Span], decoded: Decoded, depth: int) -> None:
    """The trace's own fields go on its root. It gets a span for that if no observation frames the others."""
    values = _identity(trace, "name") | {
        "langfuse.trace.input": _content(trace, "input"),
        "langfuse.trace.output": _content(trace, "output"),
        "langfuse.trace.metadata": _metadata(_nested(mapping(trace, "metadata"))),
    }
    about = fields.attributes(values, depth)
    known = {span.span_id for span in spans}
    roots = [span for span in spans if span.parent_span_id not in known]
    if len(roots) == 1 and roots[0].attributes[_OWN + "type"] in _FRAMES:
        roots[0].attributes |= about
        return
    start = min((span.start_ns for span in spans), default=fields.nanos(trace, "timestamp"))
    root = Span(
        fields.trace_id(trace["id"]),
        fields.span_id(f"t-{trace['id']}"),
        name=text(trace, "name"),
        start_ns=start,
        end_ns=max((span.end_ns for span in spans), default=start),
        attributes={_OWN + "type": "span"} | about,
        resource=roots[0].resource if roots else Resource(),
    )
    for span in roots:
        span.parent_span_id = span.parent_span_id or root.span_id
    if all(span.span_id != root.span_id for span in spans):
        decoded.evidence.add(root)


def _identity(record: Object, name: str) -> Object:
    values = {
        "langfuse.trace.name": get(record, name),
        "session.id": get(record, "sessionId"),
        "user.id": get(record, "userId"),
        "langfuse.trace.tags": fields.listed(record, "tags", "traceTags"),
        "langfuse.version": get(record, "version"),
        "langfuse.environment": get(record, "environment") != "default" and get(record, "environment"),
        "langfuse.release": get(record, "release"),
    }
    return {key: value for key, value in values.items() if value}


def _content(record: Object, key: str) -> Any:
    """A download wraps a text in JSON's quotes, also one that is JSON itself."""
    value = get(record, key)
    return fields.serialized(parse_json(value) if isinstance(value, str) and value[:1] == '"' else value)


def _as_sent(value: Any) -> Any:
    is_plain_list = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return value if is_plain_list else fields.serialized(value)


def _nested(metadata: Object) -> Object:
    """The events table has each value under its whole path, such as `resourceAttributes.service.name`."""
    nested = metadata | {origin: dict(mapping(metadata, origin)) for origin in _ORIGIN}
    for path in metadata:
        origin, _, key = path.partition(".")
        if key and origin in _ORIGIN:
            nested[origin][key] = nested.pop(path)
    return nested


def _metadata(metadata: Object) -> Any:
    return fields.serialized({key: value for key, value in metadata.items() if key not in _ORIGIN} or None)


def _usage(observation: Object) -> Object:
    if details := mapping(observation, "usageDetails"):
        return details
    usage = mapping(observation, "usage")
    if usage.get("unit") not in (None, "TOKENS"):
        return {}
    read = get(usage, "input") or get(observation, "inputUsage", "promptTokens")
    written = get(usage, "output") or get(observation, "outputUsage", "completionTokens")
    return {"input": read or 0, "output": written or 0} if read or written else {}


def _cost(observation: Object) -> Object:
    total = get(observation, "calculatedTotalCost", "totalCost")
    return mapping(observation, "costDetails") or ({"total": total} if total else {})


def _score(score: Object, trace: Any) -> list[Log]:
    """Free text and corrected answers are kept among Langfuse's scores, but judge nothing."""
    subject, kind = mapping(score, "subject"), word(score, "dataType")
    own = get(subject, "id") if word(subject, "kind") == "trace" else get(subject, "traceId")
    if not (about := get(score, "traceId") or own or trace):
        raise InvalidRecord("this score is about no trace")
    if kind in ("text", "correction"):
        return []
    # A category's number is only its place in a list.
    value = get(score, "stringValue", "value") if kind == "categorical" else get(score, "value")
    at_ns, comment = fields.nanos(score, "timestamp", "createdAt"), get(score, "comment")
    return [fields.score(fields.trace_id(about), text(score, "name"), at_ns, value, explanation=comment)]


def _column_scores(row: Object, trace: Any) -> Iterator[Log]:
    """The values have no times, so none is the newest: numbers give their mean, and words stand together."""
    for name, values in row.items():
        if not (isinstance(values, list) and values) or snake_case(name) in _NO_SCORES:
            continue
        if all(isinstance(value, str) for value in values):
            value: Any = ", ".join(sorted(set(values)))
        elif all(isinstance(value, int | float) and abs(value) < 1e300 for value in values):
            value = sum(values) / len(values)
        else:
            continue
        yield fields.score(fields.trace_id(trace), name, fields.nanos(row, "timestamp", "startTime"), value)


def read_posted_scores(posted: Any, received_ns: int) -> Decoded:
    """What Langfuse's SDKs post: a score, a list of them, or before version 5 a batch of events."""
    decoded = Decoded()
    items = posted.get("batch", [posted]) if isinstance(posted, dict) else posted
    for item in items if isinstance(items, list) else [items]:
        sent = item if isinstance(item, dict) else {}
        score = {"timestamp": sent.get("timestamp")} | (mapping(sent, "body") or sent)
        try:
            if sent.get("type", "score-create") != "score-create":
                raise InvalidRecord(
                    "only scores are taken here. For traces, use version 3 or later of the SDK"
                )
            if not text(score, "name") or get(score, "value") is None:
                raise InvalidRecord("a score needs a name and a value")
            for log in _score(score, None):
                log.time_ns = log.time_ns or received_ns
                decoded.evidence.add(log)
        except InvalidRecord as problem:
            decoded.reject(text(sent, "type")[:40] or "score", text(score, "name"), problem)
    return decoded


READER = Reader(_knows, _read)
