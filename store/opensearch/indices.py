"""The names of a store's indices, and the templates that shape them."""

import time
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from ...model.errors import BadInput
from ..layout.attribute_layout import AttributeType
from .cluster import Cluster, Json, zones_demanded
from .mappings import ANALYSIS, SEARCHED, mappings

# Above the templates of Data Prepper, and unlikely to tie with anyone's: OpenSearch refuses a tie.
_PRIORITY = 641
_DAY_NS = 86_400 * 10**9


@lru_cache(maxsize=256)
def _month(day: int) -> str:
    """Bounded, so that bad clocks cannot use up the cluster's shards."""
    date = time.gmtime(day * 86_400)
    return f"{date.tm_year}.{date.tm_mon:02d}" if 2020 <= date.tm_year < 2040 else "undated"


class Indices:
    """`spans` and `logs` are patterns. An index appears with its first document."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.spans = f"otel-v1-apm-span-{prefix}--*"
        self.logs = f"logs-otel-v1-{prefix}--*"
        self.services = f"otel-v1-apm-service-map-{prefix}"
        self.captures = f"{prefix}-captures"
        self.claims = f"{prefix}-claims"
        self.pending = f"{prefix}-pending"
        self.runs = f"{prefix}-runs"
        self.scores = f"{prefix}-scores"
        self.evaluations = f"otel-v1-genai-evaluation-{prefix}"  # An alias of the scores, for Agent Traces.
        self.documents = f"{prefix}-documents"
        self.evidence = ",".join((self.spans, self.logs, self.captures, self.claims))

    @staticmethod
    def dated(pattern: str, nanos: int) -> str:
        """By the record's own time, so that a resend lands on its first copy."""
        return pattern[:-1] + _month(nanos // _DAY_NS)

    def install(self, cluster: Cluster, charted: Mapping[str, AttributeType], settings: Json) -> None:
        for kind, mapping in mappings(charted).items():
            try:
                self._put_template(cluster, kind, mapping, settings)
            except BadInput as refused:
                if not (zones := zones_demanded(str(refused))):
                    raise
                settings = settings | cluster.copies(zones)
                self._put_template(cluster, kind, mapping, settings)
            if charted and "attributes" in mapping["properties"]:
                fields = {k: v for k, v in mapping["properties"].items() if k in ("attributes", "resource")}
                self.add_fields(cluster, kind, fields)

    def _put_template(self, cluster: Cluster, kind: str, mapping: Json, settings: Json) -> None:
        template = {"settings": {**settings, **_settings(kind)}, "mappings": mapping}
        body = {"index_patterns": [getattr(self, kind)], "priority": _PRIORITY, "template": template}
        cluster.call("PUT", f"/_index_template/{self.prefix}-{kind}", body)

    def add_fields(self, cluster: Cluster, kind: str, fields: Json) -> None:
        """To the indices of this kind that exist."""
        if self.existing(cluster, pattern := getattr(self, kind)):
            cluster.call("PUT", f"/{pattern}/_mapping", {"properties": fields})

    def verify(self, cluster: Cluster) -> None:
        """Raises BadInput if an index has, or would get, a mapping that is not ours."""
        templates = cluster.call("GET", "/_index_template").get("index_templates", [])
        kinds = list(mappings({}))
        for kind in kinds:
            index = getattr(self, kind).replace("*", _month(time.time_ns() // _DAY_NS))
            for entry in templates:
                template = entry["index_template"]
                applies = any(fnmatchcase(index, pattern) for pattern in template["index_patterns"])
                if applies and template.get("priority", 0) > _PRIORITY:
                    raise BadInput(
                        f"the index template {entry['name']!r} in {cluster.name} would shape {index}: "
                        f"lower its priority below {_PRIORITY}, or use another index prefix"
                    )
        for index, found in self.existing(cluster, ",".join(getattr(self, kind) for kind in kinds)).items():
            if "spanjudge" not in found["mappings"].get("_meta", {}):
                raise BadInput(
                    f"the index {index} in {cluster.name} was not made from spanjudge's template: "
                    "remove it, or use another index prefix"
                )

    def installed(self, cluster: Cluster) -> bool:
        names = cluster.call("GET", "/_index_template", parameters={"filter_path": "index_templates.name"})
        found = {entry["name"] for entry in names.get("index_templates", ())}
        return all(f"{self.prefix}-{kind}" in found for kind in mappings({}))

    @staticmethod
    def existing(cluster: Cluster, pattern: str) -> Json:
        return cluster.call("GET", f"/{pattern}/_mapping", parameters={"ignore_unavailable": "true"})


def _settings(kind: str) -> Json:
    if kind == "runs":
        return {"analysis": ANALYSIS, "query.default_field": SEARCHED, "mapping.total_fields.limit": 3000}
    if kind in ("spans", "logs"):
        return {"refresh_interval": "5s"}
    return {"number_of_shards": 1} if kind in ("pending", "claims", "documents", "services") else {}
