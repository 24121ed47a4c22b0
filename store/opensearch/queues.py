"""The markers of all queues, as documents of one index."""

import time
from collections.abc import Collection

from ..records import PARTITIONS, TRACES, Marker
from .bulk import Action, action, version_of
from .cluster import Json


def document_id(queue: str, trace_id: str) -> str:
    return trace_id if queue == TRACES else f"{queue}/{trace_id}"


def marks(index: str, ids: Collection[str], queue: str = TRACES, due_ns: int | None = None) -> list[Action]:
    source = {"marked_ns": due_ns or time.time_ns()} | ({} if queue == TRACES else {"queue": queue})
    return [action("index", index, document_id(queue, one), source | {"partition": one[-1]}) for one in ids]


def of_queue(queue: str) -> Json:
    if queue == TRACES:
        return {"bool": {"must_not": {"exists": {"field": "queue"}}}}
    return {"term": {"queue": queue}}


def search(queue: str, parts: str, since_ns: int, before_ns: int) -> Json:
    filters = [of_queue(queue), {"range": {"marked_ns": {"gte": since_ns, "lt": before_ns}}}]
    # The holder of the first partition also takes the markers that name none.
    if PARTITIONS[0] in parts:
        filters.append({"bool": {"must_not": {"terms": {"partition": [*set(PARTITIONS) - set(parts)]}}}})
    else:
        filters.append({"terms": {"partition": [*parts]}})
    return {
        "query": {"bool": {"filter": filters}},
        "sort": [{"marked_ns": {"order": "asc", "unmapped_type": "long"}}],
        "seq_no_primary_term": True,
        "stored_fields": [],
    }


def read(hit: Json) -> Marker:
    """Of a search's hit or of a document."""
    due_ns = hit["sort"][0] if "sort" in hit else hit["_source"]["marked_ns"]
    return Marker(hit["_id"].rpartition("/")[2], due_ns, version_of(hit))
