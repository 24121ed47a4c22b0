"""Each kind of evidence as a bulk action, and search hits as evidence."""

from collections import defaultdict
from collections.abc import Iterable

from ...model.capture import Capture
from ...model.claim import Claim
from ...model.evidence import Evidence
from ...model.telemetry import Log, Span
from ..layout.span_document import DocumentWriter, read_log, read_span, read_time
from ..packing import Item, packed
from ..records import Size
from .bulk import Action, action
from .cluster import Cluster, Json
from .indices import Indices

_UNMEASURED_BYTES = 2000  # Format 1 stored no size.

# No two documents share all of these.
ORDER = [
    {name: {"order": "asc", "unmapped_type": "keyword", "missing": "_first"}}
    for name in ("traceId", "spanId", "recordId")
] + [{"receivedAt": {"order": "asc", "unmapped_type": "date_nanos"}}]
ORDER_OF_TIME = [
    *(
        {name: {"order": "asc", "unmapped_type": "date_nanos", "missing": 0}}
        for name in ("startTime", "time")
    ),
    *ORDER,
]


def create(
    item: Item,
    received: str,
    writer: DocumentWriter,
    indices: Indices,
    *,
    size: int | None = None,
    opaque: bool = False,
) -> Action:
    item_id = item.id
    if isinstance(item, Span):
        index = indices.dated(indices.spans, item.start_ns)
        source = writer.opaque(item) if opaque else writer.span(item)
    elif isinstance(item, Log):
        index = indices.dated(indices.logs, item.timestamp_ns)
        source = {**(writer.opaque(item) if opaque else writer.log(item)), "recordId": item_id}
    elif isinstance(item, Capture):
        index = indices.captures
        source = {"traceId": item.trace_id, "recordId": item_id, "capture": item.model_dump_json()}
    else:
        index = indices.claims
        source = {"traceId": item.run_id, "recordId": item_id, "join_keys": item.keys}
        source["claim"] = item.model_dump_json()
    source["receivedAt"], source["sizeInBytes"] = received, size or len(packed(item))
    return action("create", index, item_id, source)


def sizes(cluster: Cluster, indices: Indices, trace_ids: list[str]) -> dict[str, Size]:
    by_trace = {"field": "traceId", "size": len(trace_ids), "execution_hint": "map"}
    total = {"sum": {"field": "sizeInBytes", "missing": _UNMEASURED_BYTES}}
    search = {
        "query": {"terms": {"traceId": trace_ids}},
        "size": 0,
        "aggs": {"traces": {"terms": by_trace, "aggs": {"bytes": total}}},
    }
    found = (
        cluster.search(indices.evidence, search).get("aggregations", {}).get("traces", {}).get("buckets", ())
    )
    return {trace["key"]: Size(trace["doc_count"], round(trace["bytes"]["value"])) for trace in found}


def read_hits(hits: Iterable[Json]) -> dict[str, Evidence]:
    """`hits` come in ORDER."""
    found: defaultdict[str, Evidence] = defaultdict(Evidence)
    newest: dict[str, str] = {}
    last_id = None
    for hit in hits:
        if hit["_id"] == last_id:  # One span id, sent with starts in two months. The first is kept.
            continue
        last_id, source = hit["_id"], hit["_source"]
        trace_id = source["traceId"]
        found[trace_id].add(read_item(source))
        newest[trace_id] = max(newest.get(trace_id, ""), source["receivedAt"])
    for trace_id, evidence in found.items():
        evidence.received_ns = read_time(newest[trace_id])
    return dict(found)


def read_item(source: Json) -> Item:
    if "parentSpanId" in source:
        return read_span(source)
    if "capture" in source:
        return Capture.model_validate_json(source["capture"])
    return Claim.model_validate_json(source["claim"]) if "claim" in source else read_log(source)
