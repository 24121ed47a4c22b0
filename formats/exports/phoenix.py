"""Arize Phoenix's spans: its downloads, its REST API, and its client's data frame as JSON."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...model.evidence import Evidence
from ...model.telemetry import Span
from ..otlp import Decoded
from . import fields
from .fields import Object, Reader
from .flat_spans import read_span

_KIND = "openinference.span.kind"
_PHOENIX_KINDS = {
    *("LLM", "CHAIN", "TOOL", "AGENT", "RETRIEVER", "RERANKER", "EMBEDDING", "GUARDRAIL", "EVALUATOR"),
    *("PROMPT", "UNKNOWN"),
}
# Instrumentations send metadata as one JSON text, which Phoenix takes apart.
_METADATA = re.compile(r"(metadata|.+\.document\.metadata)\.(.+)", re.DOTALL)
_ANNOTATION = re.compile(r"((?:trace\.)?annotations\.\d+\.annotation)\.name")


def restore_download(evidence: Evidence, depth: int) -> None:
    """Phoenix's OTLP download is told by its spans: they have OpenInference's kind, but no origin."""
    for span in evidence.spans:
        if _KIND in span.attributes and not span.scope.name and not span.resource.attributes:
            _restore(span, evidence, depth)


def _restore(span: Span, evidence: Evidence, depth: int) -> None:
    """Gives the attributes the shape that they were sent in, and takes the annotations as scores."""
    values: Object = {}
    metadata: defaultdict[str, Object] = defaultdict(dict)
    for key, value in _flat("", span.attributes):
        if inside := _METADATA.fullmatch(key):
            metadata[inside[1]][inside[2]] = value
        else:
            values[key] = value
    span.attributes = fields.attributes(
        values | {key: fields.serialized(m) for key, m in metadata.items()}, depth
    )
    for key, name in values.items():
        if found := _ANNOTATION.fullmatch(key):
            score, label, why = (
                values.get(f"{found[1]}.{part}") for part in ("score", "label", "explanation")
            )
            evidence.add(fields.score(span.trace_id, name, span.end_ns, score, label=label, explanation=why))


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not _METADATA.fullmatch(key) and not key.endswith(("put.value", "arguments", "parameters")):
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            for name, item in value.items():
                yield from _flat(f"{key}.{name}" if key else name, item)
            return
    yield key, value


def _knows(record: Object) -> bool:
    if isinstance(record.get("attributes"), list):  # Its API's OTLP spans.
        return any(pair.get("key") == _KIND for pair in fields.objects(record, "attributes"))
    return "context.span_id" in record or (
        "context" in record and str(record.get("span_kind")) in _PHOENIX_KINDS
    )


def _read(record: Object, decoded: Decoded, depth: int) -> None:
    if "context.span_id" in record:
        record = record | {name: _columns(record, f"{name}.") for name in ("context", "attributes")}
    span = read_span(record, depth)
    if (kind := fields.text(record, "spanKind")) and kind != "UNKNOWN":
        span.attributes.setdefault(_KIND, kind)
    _restore(span, decoded.evidence, depth)
    decoded.evidence.add(span)


def _columns(row: Object, prefix: str) -> Object:
    """A data frame has a column for each attribute of any span, empty where this one lacks it."""
    own = {key.removeprefix(prefix): value for key, value in row.items() if key.startswith(prefix)}
    return fields.mapping(row, prefix[:-1]) | {key: value for key, value in own.items() if value == value}


READER = Reader(_knows, _read)
