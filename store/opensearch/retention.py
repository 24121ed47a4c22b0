"""What was last received before a time, and what is left of deleted runs."""

from collections.abc import Iterator

from ..layout.span_document import iso_time
from .cluster import Cluster, Json
from .indices import Indices

_PAGE = 2000


def old_traces(cluster: Cluster, indices: Indices, before_ns: int) -> Iterator[str]:
    def trace_ids(after: str, *filters: Json) -> list[str]:
        composite = {
            "sources": [{"id": {"terms": {"field": "traceId"}}}],
            "size": _PAGE,
            "after": {"id": after},
        }
        body = {
            "query": {"bool": {"filter": filters}},
            "size": 0,
            "aggs": {"traces": {"composite": composite}},
        }
        found = cluster.search(indices.evidence, body).get("aggregations", {})
        return [bucket["key"]["id"] for bucket in found.get("traces", {}).get("buckets", ())]

    cluster.refresh(indices.evidence)
    after = ""
    while page := trace_ids(after, _received("lt", before_ns)):
        recent = trace_ids(after, {"terms": {"traceId": page}}, _received("gte", before_ns))
        yield from sorted(set(page) - set(recent))
        after = page[-1]


def distinct_values(cluster: Cluster, index: str, field: str, query: Json) -> Iterator[list[str]]:
    """A page at a time."""
    cluster.refresh(index)
    page: Json = {"sources": [{"value": {"terms": {"field": field}}}], "size": _PAGE}
    while True:
        found = cluster.search(index, {"query": query, "size": 0, "aggs": {"values": {"composite": page}}})
        if not (buckets := found.get("aggregations", {}).get("values", {}).get("buckets")):
            return
        yield [bucket["key"]["value"] for bucket in buckets]
        page["after"] = buckets[-1]["key"]


def delete_loose_records(cluster: Cluster, indices: Indices, before_ns: int) -> None:
    old = _received("lt", before_ns)
    cluster.delete_matching(indices.logs, {"bool": {"filter": [{"term": {"traceId": ""}}, old]}})
    cluster.delete_matching(indices.services, old)


def _received(operator: str, time_ns: int) -> Json:
    return {"range": {"receivedAt": {operator: iso_time(time_ns)}}}
