"""Many pages of hits, all as they were at one moment."""

from collections.abc import Iterator
from contextlib import suppress

from ...model.errors import SpanjudgeError, Unreachable
from .cluster import COUNTING_HITS, Answered, Cluster, Json

PAGE = 5000
_KEEP_ALIVE = "5m"
_MOST_RENEWALS = 3


def hits_at_once(cluster: Cluster, index: str, body: Json) -> Iterator[Json]:
    """`body` must sort by values that no two documents share.

    A point in time dies when it expires or its node restarts. The rest is then read from a new one.
    """
    body = {**body, "size": PAGE, **COUNTING_HITS}
    # Most searches end on their first page. The others read it again, as it is at the point in time.
    if len(hits := cluster.search(index, body)["hits"]["hits"]) < PAGE:
        yield from hits
        return
    point, renewals = _open(cluster, index), 0
    try:
        while True:
            try:
                within = {**body, "pit": {"id": point, "keep_alive": _KEEP_ALIVE}}
                whole = {"allow_partial_search_results": "false"}
                hits = cluster.call("POST", "/_search", within, whole, handled=[404, 500, 503])["hits"][
                    "hits"
                ]
            except Answered as answer:
                if (renewals := renewals + 1) > _MOST_RENEWALS:
                    raise Unreachable(
                        f"OpenSearch at {cluster.name} answered {answer.status} to each new point in time"
                    ) from None
                _close(cluster, point)
                point = _open(cluster, index)
                continue
            yield from hits
            if len(hits) < PAGE:
                return
            body["search_after"], renewals = hits[-1]["sort"], 0
    finally:
        _close(cluster, point)


def _open(cluster: Cluster, index: str) -> str:
    options = {"keep_alive": _KEEP_ALIVE, "allow_partial_pit_creation": "false"}
    return str(cluster.call("POST", f"/{index}/_search/point_in_time", parameters=options)["pit_id"])


def _close(cluster: Cluster, point: str) -> None:
    with suppress(SpanjudgeError):  # It expires by itself.
        cluster.call("DELETE", "/_search/point_in_time", {"pit_id": [point]}, timeout=5)
