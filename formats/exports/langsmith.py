"""LangSmith's runs: as its API, its SDKs and its command line give them, flat or with their children."""

from collections.abc import Iterator
from typing import Any

from ...model.telemetry import STATUS_ERROR, Log, Scope, Span
from ..otlp import Decoded, InvalidRecord
from . import fields
from .fields import Object, Reader, get, mapping, objects, text, word

_SCOPE = Scope("langsmith")
_UUID_LENGTH = 36


def _read(record: Object, decoded: Decoded, depth: int) -> None:
    waiting: list[tuple[Object, Span | None]] = [(record, None)]
    while waiting:
        run, parent = waiting.pop()
        try:
            span = _span(run, parent, depth)
        except InvalidRecord as problem:
            decoded.reject("run", run.get("name", ""), problem)
            span = None
        if span:
            decoded.evidence.add(span)
            decoded.evidence.logs += _scores(run, span)
        waiting += [(child, span) for child in objects(run, "childRuns")]


def _span(run: Object, parent: Span | None, depth: int) -> Span:
    ancestors = fields.listed(run, "parentRunIds") or [None]  # From the root down.
    own, above = get(run, "id", "runId"), get(run, "parentRunId") or ancestors[-1]
    # `dotted_order` lists the time and id of each ancestor, from the root down.
    root = get(run, "traceId") or ancestors[0] or text(run, "dottedOrder").partition(".")[0][-_UUID_LENGTH:]
    if not root and above and not parent:
        raise InvalidRecord("it has a parent, but no trace_id to find it by")
    start, error = fields.nanos(run, "startTime"), text(run, "error")
    return Span(
        parent.trace_id if parent else fields.trace_id(root or own),
        fields.span_id(own),
        parent.span_id if parent else fields.span_id(above, required=False),
        name=text(run, "name"),
        start_ns=start,
        end_ns=fields.nanos(run, "endTime") or start,
        status_code=STATUS_ERROR if error or word(run, "status") == "error" else 0,
        status_message=error,
        attributes=fields.attributes(_attributes(run), depth),
        scope=_SCOPE,
    )


def _attributes(run: Object) -> Object:
    kind, extra = word(run, "runType"), mapping(run, "extra")
    metadata = mapping(run, "metadata", "customMetadata") | mapping(extra, "metadata")
    if (status := word(run, "status")) in ("cancelled", "interrupted"):
        metadata["ls_run_status"] = status
    if thread := get(run, "threadId"):
        metadata.setdefault("thread_id", thread)
    values = {
        "langsmith.span.kind": kind,
        "langsmith.trace.name": text(run, "name"),
        "langsmith.span.tags": ", ".join(map(str, fields.listed(run, "tags"))) or None,
        "gen_ai.prompt": fields.serialized(get(run, "inputs")),
        "gen_ai.completion": fields.serialized(get(run, "outputs")),
        **{f"langsmith.metadata.{key}": fields.serialized(value) for key, value in metadata.items()},
    }
    if kind == "tool":
        call = {"gen_ai.tool.name": text(run, "name"), "gen_ai.tool.call.id": extra.get("tool_call_id")}
        return values | call | {"gen_ai.operation.name": "execute_tool"}
    # The counts and the cost of any other run are sums over its children.
    return values | _request(run, metadata) if kind in ("llm", "embedding") else values


def _request(run: Object, metadata: Object) -> Object:
    outputs = mapping(run, "outputs")
    reply, asked = mapping(outputs, "llmOutput"), mapping(mapping(run, "extra"), "invocationParams")
    places = [run, mapping(run, "tokenUsage"), mapping(reply, "tokenUsage"), mapping(outputs, "usage")]
    places += [mapping(outputs, "usageMetadata"), mapping(metadata, "usageMetadata")]
    # LangSmith writes 0 for a count that it does not know.
    usage = next((place for place in places if get(place, "promptTokens", "inputTokens")), {})
    read, written = _details(run, "promptTokenDetails"), _details(run, "completionTokenDetails")
    return {
        "gen_ai.operation.name": "chat" if word(run, "runType") == "llm" else "embeddings",
        "gen_ai.request.model": get(metadata, "lsModelName") or get(asked, "model", "modelName"),
        "gen_ai.response.model": get(reply, "modelName") or get(outputs, "model"),
        "gen_ai.usage.input_tokens": get(usage, "promptTokens", "inputTokens"),
        "gen_ai.usage.output_tokens": get(usage, "completionTokens", "outputTokens"),
        "gen_ai.usage.cache_read.input_tokens": get(read, "cacheRead"),
        "gen_ai.usage.cache_creation.input_tokens": get(read, "cacheCreation", "cacheWrite"),
        "gen_ai.usage.reasoning.output_tokens": get(written, "reasoning"),
        "gen_ai.usage.cost": get(run, "totalCost") or get(mapping(run, "costs"), "totalCost") or None,
    }


def _details(run: Object, key: str) -> Object:
    """Version 2 of the API has them under `raw`."""
    return mapping(mapping(run, key), "raw") or mapping(run, key)


def _scores(run: Object, span: Span) -> Iterator[Log]:
    """An export holds only the mean of a run's feedback, and how often each word was given."""
    statistics = mapping(run, "feedbackStats")
    for name, stats in statistics.items():
        if isinstance(stats, dict):
            words: list[Any] = [*mapping(stats, "values")]
            if (mean := get(stats, "avg")) is not None or len(words) == 1:
                yield fields.score(span.trace_id, name, span.end_ns, words[0] if mean is None else mean)


READER = Reader(lambda record: get(record, "runType") is not None, _read)
