"""The last hour's production runs by agent, for Prometheus.

They are counted from the store, so a rebuilt run counts once, and every collector gives the same figures.
"""

import heapq
import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from ..analysis.stats.groups import GroupStats, busiest, time_text
from ..store.base import Store
from ..store.query import of_production

OTHERS = "(other)"

_WINDOW_MS = 3_600_000
_MOST_AGENTS, _MOST_SCORES = 20, 20
_KEPT_FOR = 20  # Times as long as the counting took, so that scraping costs little however often it is done.
_GAUGES = {
    "runs": ("Production runs received in the last hour.", ()),
    "errors": ("Of those runs, the ones that crashed or timed out.", ()),
    "scores": ("Their scores.", ("score", "status")),
    "tokens": ("Their tokens, as far as they are known.", ("direction",)),
    "cost_usd": ("Their cost, as far as it is known.", ()),
    "unknown_cost_runs": ("Of those runs, the ones whose cost is unknown.", ()),
    "latency_seconds": ("How long they took.", ("percentile",)),
}


class AgentMetrics:
    def __init__(self, store: Store) -> None:
        self._store, self._good_until = store, 0.0
        self._families: list[Metric] = []

    def __call__(self) -> list[Metric]:
        if (started := time.monotonic()) >= self._good_until:
            self._families = self._counted()
            self._good_until = started + _KEPT_FOR * (time.monotonic() - started)
        return self._families

    def _counted(self) -> list[Metric]:
        families = {
            name: GaugeMetricFamily(f"spanjudge_agent_{name}", description, labels=["agent", *labels])
            for name, (description, labels) in _GAUGES.items()
        }
        for agent, group in self._groups():
            for name, labels, value in _samples(group):
                if value is not None:
                    families[name].add_metric([agent, *labels], value)
        return list(families.values())

    def _groups(self) -> Iterator[tuple[str, GroupStats]]:
        recent = f'received_at:>="{time_text(time.time_ns() // 10**6 - _WINDOW_MS)}"'
        groups, rest = busiest(self._store, of_production(recent), "agent", _MOST_AGENTS)
        yield from ((group.group["agent"] or "", group) for group in groups)
        if rest:
            yield OTHERS, rest


def _samples(group: GroupStats) -> Iterator[tuple[str, tuple[str, ...], float | None]]:
    yield from (("runs", (), group.runs), ("errors", (), group.errors), ("cost_usd", (), group.cost_usd))
    yield "unknown_cost_runs", (), group.unknown.get("cost_usd", 0)
    yield from (("tokens", ("input",), group.input_tokens), ("tokens", ("output",), group.output_tokens))
    for percentile, milliseconds in (("50", group.latency_ms.p50), ("95", group.latency_ms.p95)):
        yield "latency_seconds", (percentile,), milliseconds and milliseconds / 1000
    for name, rate in heapq.nsmallest(_MOST_SCORES, group.scores.items(), lambda item: item[1].missing):
        counts = {"pass": rate.passed, "fail": rate.failed, "error": rate.error, "skipped": rate.skipped}
        yield from (("scores", (name[:64], status), count) for status, count in counts.items())
