"""A run's spans and logs, as they were sent."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel

from ...analysis.views.shown import Shown, shown_values
from ...analysis.views.waterfall import SpanRow
from ...model.telemetry import Log
from ...model.values import Time, from_nanos, plain_json
from ..access import Refused
from ..rules import needs
from .parameters import Limit, Start, ThisRun, ThisSite, Whole

router = APIRouter(prefix="/runs/{run_id}", tags=["a run"], dependencies=[needs("viewer")])

_MOST_EVENTS = 500
_STATUSES = {0: "unset", 1: "ok", 2: "error"}


class Happening(BaseModel):
    """A span's event, or a log record."""

    name: str
    time: Time
    attributes: dict[str, Shown | None]


class SpanDetail(BaseModel):
    tables: dict[str, dict[str, Shown | None]]
    events: list[Happening]
    event_count: int


@router.get("/spans")
def list_spans(opened: ThisRun) -> list[SpanRow]:
    """The waterfall: every span, each followed by those beneath it."""
    return opened.waterfall.rows


@router.get("/spans/{place}")
def read_span(
    site: ThisSite, opened: ThisRun, place: Annotated[int, Path(ge=0)], whole: Whole = False
) -> SpanDetail:
    """The span at this place in the waterfall, from 0, with its first 500 events and logs."""
    _, spans, logs = opened.waterfall
    if place >= len(spans):
        raise Refused(404, f"the run has {len(spans)} spans")
    span = spans[place]  # That of a large trace may lack values.
    span = site.project.store.read_span(span.trace_id, span.span_id) or span
    own = {
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_span_id": span.parent_span_id,
        "started_at": from_nanos(span.start_ns),
        "status": _STATUSES.get(span.status_code, span.status_code),
        "status_message": span.status_message,
        "scope": f"{span.scope.name} {span.scope.version}".strip(),
        "links": [f"{link.trace_id}/{link.span_id}" for link in span.links],
        "dropped_attributes": span.dropped_attributes,
    }
    tables = {
        "attributes": span.attributes,
        "span": {name: value for name, value in own.items() if value},
        "resource": span.resource.attributes,
    }
    events = [Log(time_ns=e.time_ns, event_name=e.name, attributes=e.attributes) for e in span.events]
    events += [log for log in logs if span.span_id and log.span_id == span.span_id]
    return SpanDetail(
        tables={name: shown_values(values, whole) for name, values in tables.items() if values},
        events=[_happening(event, whole) for event in events[:_MOST_EVENTS]],
        event_count=len(events),
    )


@router.get("/logs")
def list_logs(opened: ThisRun, start: Start = 0, limit: Limit = 100, whole: Whole = False) -> list[Happening]:
    """The run's log records, oldest first."""
    return [_happening(log, whole) for log in opened.waterfall.logs[start : start + limit]]


def _happening(log: Log, whole: bool) -> Happening:
    name = log.event_name or log.attributes.get("event.name") or log.severity_text or "log"
    body = {} if log.body is None else {"body": log.body}
    return Happening(
        name=str(plain_json(name)),
        time=from_nanos(log.timestamp_ns),
        attributes=shown_values(log.attributes | body, whole),
    )
