"""One page of a list, from the index of runs."""

from collections.abc import Collection

from ..conditions import Range
from ..fields import RUN_FIELDS
from ..records import Listing
from .cluster import Cluster, Json
from .dsl import to_dsl

_PAGE = 2000


def listings(cluster: Cluster, index: str, run_ids: Collection[str]) -> dict[str, Listing]:
    body = {
        "query": {"terms": {"id": list(run_ids)}},
        "size": len(run_ids),
        "stored_fields": "_none_",  # Or each run's whole document is unpacked.
        "docvalue_fields": [
            {"field": "time", "format": "epoch_millis"},
            *("id", "tool_call_count", "failed_tool_count", "failed_tools"),
        ],
    }
    found = (hit["fields"] for hit in cluster.search(index, body)["hits"]["hits"])
    return {
        fields["id"][0]: Listing(
            int(fields["time"][0]),
            int(fields["tool_call_count"][0]),
            int(fields["failed_tool_count"][0]),
            sorted(fields.get("failed_tools", ())),
        )
        for fields in found
    }


def narrowed_to_newest(cluster: Cluster, index: str, search: Json, limit: int) -> Json:
    """The search's query, without the runs that are too old to be among its first `limit`.

    Runs are indexed oldest first, so each displaces one of the newest so far, and sorting by id too would
    look up every run's id. Finding the oldest time that counts, by time alone, is several times faster.
    """
    query: Json = search["query"]
    if limit > _PAGE:
        return query
    by_time = {"query": query, "sort": search["sort"][:1], "size": limit, "stored_fields": "_none_"}
    if "search_after" in search:
        by_time["search_after"] = search["search_after"][:1]
    hits = cluster.search(index, by_time)["hits"]["hits"]
    if len(hits) < limit:
        return query
    return {"bool": {"filter": [query, to_dsl(Range(RUN_FIELDS["time"], (("gte", hits[-1]["sort"][0]),)))]}}
