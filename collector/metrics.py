"""The collector's figures, for Prometheus."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from ..model.errors import SpanjudgeError
from ..store.base import Store
from .receiver import Receiver
from .rejection import Cause

_STORE_SECONDS = 3.0


class Metrics(Collector):
    def __init__(
        self,
        receiver: Receiver,
        store: Store,
        stalled: Callable[[], int] = lambda: 0,
        of_runs: Callable[[], list[Metric]] = list,
        *,
        with_process: bool = True,
    ) -> None:
        self._receiver, self._store, self._stalled, self._of_runs = receiver, store, stalled, of_runs
        self._counted: list[Metric] = []
        self._counting: asyncio.Task[None] | None = None
        self._lag: float | None = None
        self._asking: asyncio.Task[float | None] | None = None
        self._registry = CollectorRegistry()
        if with_process:
            ProcessCollector(registry=self._registry)
        self._registry.register(self)

    async def __call__(self) -> Response:
        if not self._asking or self._asking.done():  # One question at a time, however slow the store.
            self._asking = asyncio.create_task(asyncio.to_thread(self._oldest_marker_age))
        if not self._counting or self._counting.done():
            self._counting = asyncio.create_task(asyncio.to_thread(self._count_runs))
        await asyncio.wait([self._asking, self._counting], timeout=_STORE_SECONDS)
        self._lag = self._asking.result() if self._asking.done() else None
        return Response(
            await asyncio.to_thread(generate_latest, self._registry), media_type=CONTENT_TYPE_LATEST
        )

    def _count_runs(self) -> None:
        try:
            self._counted = self._of_runs()
        except SpanjudgeError:
            self._counted = []

    def _oldest_marker_age(self) -> float | None:
        with suppress(SpanjudgeError):
            now = time.time_ns()
            return max(
                ((now - marker.marked_ns) / 1e9 for marker in self._store.pending(now, 1)), default=0.0
            )
        return None

    def collect(self) -> Iterator[Metric]:
        receiver, ingest = self._receiver, self._receiver.ingest
        yield from self._counted
        kinds = dict.fromkeys(("traces", "logs", "captures"), 0)
        causes = {cause.name.lower(): 0 for cause in Cause}
        yield _counter("accepted", "Records acknowledged.", "signal", {**kinds, **receiver.accepted})
        yield _counter("rejected", "Records rejected one by one.", "signal", {**kinds, **receiver.rejected})
        yield _counter(
            "failed_requests", "Requests refused whole.", "cause", {**causes, **receiver.failed_requests}
        )
        yield CounterMetricFamily(
            "spanjudge_spooled", "Records written to the spool.", ingest.totals["spooled"]
        )
        yield CounterMetricFamily("spanjudge_refused", "Records the store refused.", ingest.totals["refused"])
        waiting = ingest.spool.entries()
        gauges = {
            "spool_records": ("Records waiting in the spool.", sum(entry.records for entry in waiting)),
            "spool_bytes": ("The size of the spool.", sum(entry.size for entry in waiting)),
            "refused_records": (
                "Records kept aside.",
                sum(entry.records for entry in ingest.refused.entries()),
            ),
            "in_flight_bytes": ("The size of the requests not yet answered.", receiver.in_flight.size),
            "store_up": (
                "1 while the store takes writes.",
                int(not ingest.trouble and self._lag is not None),
            ),
            "stalled_traces": ("Pending traces whose build failed here.", self._stalled()),
            "lag_seconds": ("How long the oldest pending trace has been quiet.", self._lag),
        }
        for name, (description, value) in gauges.items():
            yield GaugeMetricFamily(f"spanjudge_{name}", description, value)


def _counter(name: str, description: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"spanjudge_{name}", description, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family
