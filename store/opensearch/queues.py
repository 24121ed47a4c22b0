"""The markers of all queues, as documents of one index."""

import time
from collections.abc import Collection

from ..records import PARTITIONS, TRACES, Marker
from .bulk import Action, action, version_of
from .cluster import Json


def document_id(queue: str, trace_id: str) -> str:
    return trace_id if queue == TRACES else f"{queue}/{trace_id}"


def _time_field(queue: str) -> str:
    """A collector of format 1 or 2, while it is being replaced, clears whatever has a `marked_ns`."""
    return "marked_ns" if queue == TRACES else "due_ns"


def marks(index: str, ids: Collection[str], queue: str = TRACES, due_ns: int | None = None) -> list[Action]:
    source = {_time_field(queue): due_ns or time.time_ns()} | ({} if queue == TRACES else {"queue": queue})
    return [action("index", index, document_id(queue, one), source | {"partition": one[-1]}) for one in ids]


def of_queue(queue: str) -> Json:
    if queue == TRACES:
        return {"bool": {"must_not": {"exists": {"field": "queue"}}}}
    return {"term": {"queue": queue}}


def search(queue: str, parts: str, since_ns: int, before_ns: int) -> Json:
    filters = [of_queue(queue), {"range": {_time_field(queue): {"gte": since_ns, "lt": before_ns}}}]
    # The holder of the first partition also takes the markers that name none.
    if PARTITIONS[0] in parts:
        filters.append({"bool": {"must_not": {"terms": {"partition": [*set(PARTITIONS) - set(parts)]}}}})
    else:
        filters.append({"terms": {"partition": [*parts]}})
    return {
        "query": {"bool": {"filter": filters}},
        "sort": [{_time_field(queue): {"order": "asc", "unmapped_type": "long"}}],
        "seq_no_primary_term": True,
        "stored_fields": [],
    }


def read(hit: Json) -> Marker:
    """Of a search's hit or of a document."""
    queue, _, marked = hit["_id"].rpartition("/")
    due_ns = hit["sort"][0] if "sort" in hit else hit["_source"][_time_field(queue or TRACES)]
    return Marker(marked, due_ns, version_of(hit))
