"""Fields of runs, read from the index without unpacking the runs."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..conditions import Condition, Range
from ..fields import RUN_FIELDS, Field
from ..records import Listing
from .cluster import Cluster, Json
from .dsl import field_path, to_dsl, visible_runs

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


def run_values(
    cluster: Cluster, index: str, where: Condition, fields: Sequence[Field], limit: int | None
) -> Iterator[tuple[str, list[Any], str | None]]:
    paths = [field_path(field) for field in fields]
    asked = {
        path: {"field": path, "format": "epoch_millis"} if field.kind == "time" else path
        for path, field in zip(paths, fields, strict=True)
    }
    body = {
        "query": visible_runs(where),
        "sort": [{"time": {"order": "desc", "unmapped_type": "date"}}, {"id": {"order": "desc"}}],
        "stored_fields": "_none_",
        "docvalue_fields": ["call_figures", *asked.values()],
    }
    for hit in cluster.hits(index, body, page=_PAGE, limit=limit):
        found = hit.get("fields", {})
        values = [_value(field, found.get(path, [])) for path, field in zip(paths, fields, strict=True)]
        yield hit["sort"][1], values, found.get("call_figures", [None])[0]


def _value(field: Field, values: list[Any]) -> Any:
    if field.many:
        return values
    return None if not values else int(values[0]) if field.kind == "time" else values[0]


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
