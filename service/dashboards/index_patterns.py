"""Index patterns, with their fields taken from the mapping. Dashboards does not fill an empty list."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from ...store.layout.attribute_layout import AttributeType
from ...store.opensearch.indices import Indices
from ...store.opensearch.mappings import SCORE_FIELDS, mappings

Json = dict[str, Any]

_TYPES = {"keyword": "string", "text": "string", "date": "date", "date_nanos": "date", "boolean": "boolean"}


class IndexPattern(NamedTuple):
    title: str
    time_field: str
    fields: list[Json]
    formats: Json
    signal: str | None = None
    hidden: tuple[str, ...] = ()  # Discover does not fetch these.


def index_patterns(
    indices: Indices, charted: Mapping[str, AttributeType], score_names: Collection[str], run_url: str
) -> dict[str, IndexPattern]:
    properties = {kind: mapping["properties"] for kind, mapping in mappings(charted).items()}
    properties["runs"]["scores"] = {
        "properties": {name: {"properties": SCORE_FIELDS} for name in score_names}
    }
    fields = {kind: sorted(_fields(own), key=lambda field: field["name"]) for kind, own in properties.items()}
    # A run's page also answers to the id of any trace that it absorbed.
    link = {
        "id": "url",
        "params": {"urlTemplate": run_url, "labelTemplate": "{{value}}"},
    }
    of_runs = {
        "id": link,
        "passed": {"id": "percent"},
        "duration_ms": _duration("milliseconds", "asSeconds"),
        "usage.cost_usd": {"id": "number", "params": {"pattern": "$0,0.00[00]"}},
    }
    of_spans = {"traceId": link, "durationInNanos": _duration("nanoseconds", "asMilliseconds")}
    return {
        "runs": IndexPattern(
            indices.runs, "time", fields["runs"], of_runs, hidden=("stored", "call_figures")
        ),
        "scores": IndexPattern(
            indices.scores, "time", fields["scores"], {"run_id": link}, hidden=("stored",)
        ),
        "spans": IndexPattern(indices.spans, "startTime", fields["spans"], of_spans, "traces"),
        "logs": IndexPattern(indices.logs, "time", fields["logs"], {"traceId": link}, "logs"),
    }


def _duration(stored: str, shown: str) -> Json:
    return {"id": "duration", "params": {"inputFormat": stored, "outputFormat": shown, "outputPrecision": 2}}


def _fields(properties: Json, prefix: str = "", nested: str | None = None) -> Iterator[Json]:
    for key, mapping in properties.items():
        name, kind = prefix + key, mapping.get("type", "object")
        if kind in ("object", "nested"):
            yield from _fields(
                mapping.get("properties", {}), f"{name}.", name if kind == "nested" else nested
            )
            continue
        yield {
            "name": name,
            "type": _TYPES.get(kind, "number"),
            "esTypes": [kind],
            "count": 0,
            "scripted": False,
            "searchable": mapping.get("index", True),
            "aggregatable": kind != "text",
            "readFromDocValues": kind != "text",
            **({"subType": {"nested": {"path": nested}}} if nested else {}),
        }
