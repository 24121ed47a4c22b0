"""Groups of runs and their measures, from the index of runs."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..aggregates import PERCENTILES, Count, Group, Grouping, Measure, Periods
from ..conditions import Condition
from .cluster import Cluster, Json
from .dsl import field_path, to_dsl, visible_runs

PAGE = 2000
# The default digest can put p95 far into the gap between fast and slow runs. This one is ten times its size.
_FINE_DIGEST = {"compression": 1000}
_WITH_PREFIX = """def found = new ArrayList();
for (value in doc[params.field]) {
  if (value.startsWith(params.prefix)) found.add(value.substring(params.prefix.length()));
}
return found;"""


def aggregate(
    cluster: Cluster, index: str, where: Condition, by: Sequence[Grouping], measures: Sequence[Measure]
) -> Iterator[Group]:
    search = {"query": visible_runs(where), "size": 0}
    asked = {_name(measure, place): _aggregation(measure) for place, measure in enumerate(measures)}
    if not by:
        answer = cluster.search(index, {**search, "aggs": asked})
        yield Group((), answer["hits"]["total"]["value"], _values(answer.get("aggregations"), measures))
        return
    size = min(PAGE, 200) if any("percentiles" in one for one in asked.values()) else PAGE
    page: Json = {"size": size, "sources": [{str(n): _source(grouping)} for n, grouping in enumerate(by)]}
    while True:
        answer = cluster.search(index, {**search, "aggs": {"groups": {"composite": page, "aggs": asked}}})
        found = answer.get("aggregations", {}).get("groups", {"buckets": []})
        for bucket in found["buckets"]:
            key = tuple(bucket["key"][str(place)] for place in range(len(by)))
            yield Group(key, bucket["doc_count"], _values(bucket, measures))
        if len(found["buckets"]) < size:
            return
        page["after"] = found["after_key"]


def last_scored(cluster: Cluster, index: str, name: str) -> dict[str, float]:
    cluster.refresh(index)
    versions = {"terms": {"field": "fingerprint", "size": PAGE}, "aggs": {"last": {"max": {"field": "time"}}}}
    answer = cluster.search(index, {"query": {"term": {"name": name}}, "size": 0, "aggs": {"of": versions}})
    buckets = answer.get("aggregations", {}).get("of", {}).get("buckets", ())
    return {bucket["key"]: bucket["last"]["value"] or 0 for bucket in buckets}


def _source(grouping: Grouping) -> Json:
    if isinstance(grouping, Periods):
        length, offset = f"{grouping.length_ms}ms", f"{grouping.start_ms % grouping.length_ms}ms"
        return {"date_histogram": {"field": "time", "fixed_interval": length, "offset": offset}}
    if grouping.prefix:
        script = {"source": _WITH_PREFIX, "params": {"field": grouping.name, "prefix": grouping.prefix}}
        return {"terms": {"script": script, "missing_bucket": True}}
    return {"terms": {"field": field_path(grouping), "missing_bucket": True}}


def _name(measure: Measure, place: int) -> str:
    """The percentiles of one field share an aggregation. OpenSearch takes few characters in its name."""
    if isinstance(measure, Count) or measure.kind not in PERCENTILES:
        return f"measure_{place}"
    return f"percentiles_{field_path(measure.field).encode().hex()}"


def _aggregation(measure: Measure) -> Json:
    if isinstance(measure, Count):
        return {"filter": to_dsl(measure.where)}
    field = {"field": field_path(measure.field)}
    if measure.kind in PERCENTILES:
        return {"percentiles": {**field, "percents": list(PERCENTILES.values()), "tdigest": _FINE_DIGEST}}
    return {"stats": field}  # Unlike `sum`, it tells no values from values of zero.


def _values(found: Json | None, measures: Sequence[Measure]) -> tuple[Any, ...]:
    """An index that has no document yet gives no aggregations."""
    return tuple(_value(found and found[_name(m, place)], m) for place, m in enumerate(measures))


def _value(found: Json | None, measure: Measure) -> Any:
    if isinstance(measure, Count):
        return found["doc_count"] if found else 0
    if found and measure.kind in PERCENTILES:
        return found["values"][f"{PERCENTILES[measure.kind]}.0"]
    return found[measure.kind] if found and found["count"] else None
