"""The span documents of a Data Prepper index, in its plain shape or its older flat one."""

from collections.abc import Iterable
from typing import Any

import msgspec

from ..model.telemetry import Span
from ..store.layout.span_document import Source, read_span
from .otlp import Decoded, checked_id, checked_time


def read_span_documents(sources: Iterable[Any]) -> Decoded:
    """`sources` are the `_source` of search hits. One that is no span is rejected alone."""
    decoded = Decoded()
    for source in sources:
        try:
            span = read_span(_plain(source))
            span.trace_id = checked_id(bytes.fromhex(span.trace_id).hex(), 16, "trace id", required=True)
            span.span_id = checked_id(bytes.fromhex(span.span_id).hex(), 8, "span id", required=True)
            parent = bytes.fromhex(span.parent_span_id).hex()
            span.parent_span_id = checked_id(parent, 8, "parent span id", required=False)
            checked_time(span.start_ns, "start")
            checked_time(span.end_ns, "end")
            # Decoding checks the type of every field.
            decoded.evidence.spans.append(msgspec.msgpack.decode(msgspec.msgpack.encode(span), type=Span))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as problem:
            decoded.reject("span", source.get("name") if isinstance(source, dict) else source, problem)
    return decoded


def _plain(source: Source) -> Source:
    """The older shape has keys such as `span.attributes.gen_ai@request@model` and `status.code`."""

    def under(prefix: str) -> Source:
        return _dotted({key[len(prefix) :]: value for key, value in source.items() if key.startswith(prefix)})

    if "attributes" in source or "resource" in source:
        return source
    return {
        "attributes": under("span.attributes."),
        "resource": {"attributes": under("resource.attributes.")},
        "instrumentationScope": under("instrumentationScope."),
        "status": under("status."),
        **source,
        "events": [
            {**e, "attributes": _dotted(e.get("attributes") or {})} for e in source.get("events") or ()
        ],
    }


def _dotted(attributes: Source) -> Source:
    return {key.replace("@", "."): value for key, value in attributes.items()}
