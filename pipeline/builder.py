"""Which of its traces a builder builds when. `step` does one round, so a test needs no thread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..model.batches import batches
from ..model.clock import Clock
from ..model.values import to_nanos
from ..store.base import Store
from ..store.conditions import IMPROVABLE, OPEN, AllOf, Range
from ..store.fields import RUN_FIELDS
from ..store.records import Marker
from .assembler import MARKERS_AT_ONCE, Assembler
from .assembly import Assembled
from .completion import LONG_QUIET_NS, Waiting
from .partitions import Partitions

_SECOND = 10**9
_FIRST_SHOWING = 7 * _SECOND  # Of a trace that never pauses for long enough to settle.
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 10 * _SECOND, 300 * _SECOND
_SWEEP_INTERVAL = 60 * _SECOND
_MOST_UNSETTLED, _MOST_OPEN = 10_000, 100_000


@dataclass(slots=True)
class _OpenTrace:
    """A builder only remembers this. Its successor builds the trace once, and then knows as much."""

    since_ns: int
    next_build_ns: int
    waiting: Waiting | None = None  # None until a build has shown what it lacks.
    has_news: bool = False  # Evidence has come since its last build, and its marker is cleared.


class Builder:
    def __init__(self, store: Store, assembler: Assembler, settle: float, clock: Clock) -> None:
        self._store, self._assembler, self._clock = store, assembler, clock
        self._settle_ns = int(settle * _SECOND)
        self._partitions = Partitions(store, clock)
        self._open: dict[str, _OpenTrace] = {}
        self._unsettled_since: dict[str, int] = {}
        self._started_ns, self._next_sweep_ns = to_nanos(clock.now()), 0
        self._was_busy = self.has_backlog = False

    @property
    def has_open_runs(self) -> bool:
        return bool(self._open)

    def step(self) -> bool:
        """Builds a batch of the traces that are due. False if none was."""
        now = to_nanos(self._clock.now())
        if not (parts := self._partitions.renewed(is_busy=self._was_busy)):
            self._was_busy = self.has_backlog = False
            return False
        self._mark_due(parts, now)
        resting = self._assembler.resting()
        found = self._store.pending(now, most := MARKERS_AT_ONCE + len(resting), parts=parts)
        settled = [marker for marker in found if marker.marked_ns <= now - self._settle_ns]
        self.has_backlog = len(settled) == most
        if len(found) == most and not self.has_backlog and not self._was_busy:
            found = self._store.pending(now, _MOST_UNSETTLED, parts=parts)
        unsettled = [] if self.has_backlog else self._long_unsettled(found[len(settled) :], now)
        due = self._without_early([one for one in settled if one.trace_id not in resting], now)
        due += (marker for marker in unsettled if marker.trace_id not in resting)
        if due:
            done = Assembled(now, unsettled={marker.trace_id for marker in unsettled})
            self._assembler.in_background(due, done)
            self._remember(due, done, now)
        self._was_busy = bool(due) or self.has_backlog
        return self._was_busy

    def stop(self) -> None:
        """Leaves a marker for each run that lags behind its evidence, and the partitions to others."""
        self._store.mark([trace_id for trace_id, known in self._open.items() if known.has_news])
        self._partitions.release()

    def _mark_due(self, parts: str, now: int) -> None:
        """Marks the open runs that are to be built although nothing new has come."""
        due = [
            trace_id
            for trace_id, known in self._open.items()
            if (known.has_news and known.next_build_ns <= now)
            or (known.waiting and known.waiting.until_ns <= now)
        ]
        for trace_id in due:
            self._open[trace_id].has_news, self._open[trace_id].waiting = False, None
        if now >= self._next_sweep_ns:
            due += (one for one in self._overlooked(now) if one[-1] in parts)
            self._next_sweep_ns = now + _SWEEP_INTERVAL
            self._open = {one: known for one, known in self._open.items() if one[-1] in parts}
        for batch in batches(due, MARKERS_AT_ONCE):
            marked = {marker.trace_id for marker in self._store.markers(batch)}
            self._store.mark(set(batch) - marked, due_ns=now - self._settle_ns - 1)

    def _overlooked(self, now: int) -> Iterator[str]:
        """Open runs that no builder remembers, and runs that an older collector has just left unqueued."""
        received, quiet_since = RUN_FIELDS["received_at"], now - LONG_QUIET_NS
        yield from self._store.run_ids(AllOf((OPEN, Range(received, (("lt", quiet_since // 10**6),)))))
        lately = Range(received, (("gte", max(self._started_ns, quiet_since) // 10**6),))
        yield from self._store.run_ids(AllOf((IMPROVABLE, lately)))

    def _long_unsettled(self, markers: Sequence[Marker], now: int) -> list[Marker]:
        """Those of busy traces whose runs are due to be shown, or shown anew."""
        since = self._unsettled_since = {
            m.trace_id: self._unsettled_since.get(m.trace_id, now) for m in markers
        }
        first_showing = max(_FIRST_SHOWING, self._settle_ns + _SECOND)
        return [
            marker
            for marker in markers
            if now - since[marker.trace_id] >= first_showing
            and (marker.trace_id not in self._open or self._open[marker.trace_id].next_build_ns <= now)
        ][:MARKERS_AT_ONCE]

    def _without_early(self, markers: list[Marker], now: int) -> list[Marker]:
        """Clears the markers of open runs whose next build is not due, unless what they wait for has come."""
        early = {
            marker.trace_id: known.waiting.span_id
            for marker in markers
            if (known := self._open.get(marker.trace_id)) and now < known.next_build_ns
            if known.waiting and known.waiting.span_id
        }
        if not (put_off := early and early.keys() - self._store.stored_spans(early)):
            return markers
        for trace_id in put_off:
            self._open[trace_id].has_news = True
        self._store.clear([marker for marker in markers if marker.trace_id in put_off])
        return [marker for marker in markers if marker.trace_id not in put_off]

    def _remember(self, markers: Sequence[Marker], done: Assembled, now: int) -> None:
        """An open run is built again when its age has doubled."""
        for marker in markers:
            known, trace_id = self._open.pop(marker.trace_id, None), marker.trace_id
            if (trace_id in done.open or trace_id in done.unsettled) and len(self._open) < _MOST_OPEN:
                since = known.since_ns if known else now
                interval = min(max(_SHORTEST_INTERVAL, now - since), _LONGEST_INTERVAL)
                self._open[trace_id] = _OpenTrace(since, now + interval, done.open.get(trace_id))
