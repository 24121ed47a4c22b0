"""For senders that tell in logs what others tell in spans."""

from typing import Any

from ...model.telemetry import Attributes, Log, Span
from ..attributes import amount
from ..observation import Kind, Observation


def logged(log: Log, kind: Kind, content_setting: str) -> Observation:
    """A log is written when the thing that it reports has ended."""
    end = log.timestamp_ns
    start = max(0, end - int((amount(log.attributes, "duration_ms") or 0) * 1e6))
    span = Span(log.trace_id, "", log.span_id, "", 0, start, end, resource=log.resource, scope=log.scope)
    return Observation(span, kind=kind, content_setting=content_setting)


def said(role: str, text: Any) -> list[Attributes] | None:
    return [{"role": role, "content": text}] if text else None
