"""The documents that the services view of Trace Analytics is built on."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...model.telemetry import Span
from ...model.values import digest
from ..layout.span_document import iso_time, kind_name
from .bulk import action, send_all
from .cluster import Cluster, Json
from .retention import distinct_values

_LONGEST = 1024
_MOST_AN_HOUR = 2000  # Where span names hold ids, the map would grow without end.


class Entry(NamedTuple):
    """A service in a trace group. With a `side`, one end of a call to the span `resource` of `domain`."""

    service: str
    group: str
    side: str = ""
    kind: int = 0
    domain: str = ""
    resource: str = ""

    def document(self) -> Json:
        source: Json = {"hashId": digest(self), "serviceName": self.service, "traceGroupName": self.group}
        if self.side:
            source["kind"] = kind_name(self.kind)
            source[self.side] = {"domain": self.domain, "resource": self.resource}
        return source


class ServiceMap:
    """Each entry is written again every hour that it is seen, so that retention spares it."""

    def __init__(self, index: str) -> None:
        self._index, self._hour = index, 0
        self._written: set[Entry] = set()

    def note(self, cluster: Cluster, traces: Iterable[Sequence[Span]]) -> None:
        now = time.time_ns()
        if self._hour != (hour := now // (3600 * 10**9)):
            self._hour, self._written = hour, set()
        new = list(entries(traces) - self._written)[: max(0, _MOST_AN_HOUR - len(self._written))]
        sources = [{**entry.document(), "receivedAt": iso_time(now)} for entry in new]
        send_all(cluster, [action("index", self._index, source["hashId"], source) for source in sources])
        self._written.update(new)

    def forget_unused(self, cluster: Cluster, spans: str) -> None:
        """Removes the entries with a name that no span has any more. A name may hold a user's data."""
        for field in ("traceGroupName", "destination.resource", "target.resource"):
            for names in distinct_values(cluster, self._index, field, {"match_all": {}}):
                pages = distinct_values(cluster, spans, "name", {"terms": {"name": names}})
                if unused := set(names).difference(*pages, [""]):
                    cluster.delete_matching(self._index, {"terms": {field: list(unused)}})
                    self._written = set()


def entries(traces: Iterable[Sequence[Span]]) -> set[Entry]:
    found: set[Entry] = set()
    for spans in traces:
        group = next((span.name[:_LONGEST] for span in spans if not span.parent_span_id), "")
        services = {span.span_id: (span.resource.service or "")[:_LONGEST] for span in spans}
        names = set(services.values()) - {""}
        found.update(Entry(name, group) for name in names)
        if len(names) < 2:
            continue
        kinds = {span.span_id: span.kind for span in spans}
        for span in spans:
            caller, callee = services.get(span.parent_span_id), services[span.span_id]
            if caller and callee and caller != callee:
                called = (callee, span.name[:_LONGEST])
                found.add(Entry(caller, group, "destination", kinds[span.parent_span_id], *called))
                found.add(Entry(callee, group, "target", span.kind, *called))
    return found
