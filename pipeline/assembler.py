"""Builds pending traces in batches of a bounded size, so that none holds up another."""

import logging
import time
from collections.abc import Collection, Mapping

from ..collector.memory import MemoryBudget
from ..collector.settings import MEBIBYTE, Limits
from ..model.batches import batches, batches_by_size
from ..model.errors import DiskFull, SpanjudgeError, Unreachable
from ..store.base import Store
from ..store.records import Marker, Size
from .assembly import Assembled, Finisher, build_batch
from .large_traces import weight
from .stored_settings import StoredSettings

MARKERS_AT_ONCE = 500
_BATCH_BYTES = 12 * MEBIBYTE
_SHORT_RECORD = 4000
_MEMORY_A_BYTE = 6  # While its run is built and stored.
_MOST_ROUNDS = 20
_REST_SECONDS = 60.0
_MOST_STALLED = 1000
_FAILURES_OF_THE_STORE = 3  # So many single traces in a row are not each to blame.

_log = logging.getLogger("spanjudge.assembly")


class Assembler:
    def __init__(
        self, store: Store, stored_settings: StoredSettings, limits: Limits, memory: MemoryBudget
    ) -> None:
        self._store, self._stored_settings = store, stored_settings
        self._limits, self._memory = limits, memory
        self.finishers: list[Finisher] = []
        self._stalled: dict[str, float] = {}  # Traces whose build failed, with the time of the next try.
        self._failures_in_a_row = 0

    def stalled(self) -> int:
        """How many traces could not be built, and wait for another try."""
        return len(self._stalled)

    def resting(self) -> set[str]:
        """The stalled traces whose next try is not due."""
        for trace_id in self._stalled.keys() - {m.trace_id for m in self._store.markers(self._stalled)}:
            del self._stalled[trace_id]  # It was built elsewhere, or deleted.
        return {trace_id for trace_id, retry_at in self._stalled.items() if retry_at > time.monotonic()}

    def in_background(self, markers: list[Marker], done: Assembled) -> None:
        """For a builder: a trace that the store fails on is set aside, and nobody waits to query the runs."""
        done.refresh = False
        more = self._build(markers, done, set_aside=True) - {marker.trace_id for marker in markers}
        self._follow(more, done, set_aside=True)

    def everything(self, since_ns: int = 0) -> Assembled:
        """All that was pending at the call. It ends even while a collector goes on receiving."""
        done = Assembled()
        while markers := [
            marker
            for marker in self._store.pending(done.now_ns, MARKERS_AT_ONCE + len(done.failed), since_ns)
            if marker.trace_id not in done.failed
        ]:
            self._follow(self._build(markers, done), done)
        return done

    def these(self, trace_ids: Collection[str], *, have_ended: bool = False) -> Assembled:
        done = Assembled(ended=set(trace_ids) if have_ended else ())
        self._follow(set(trace_ids), done)
        if have_ended:  # A collector may have come first, and taken them for open runs.
            builds = self._store.read_builds(set(trace_ids) - done.runs).values()
            self._store.mark(still_open := {build.id for build in builds if not build.is_complete})
            self._follow(still_open, done)
        return done

    def _follow(self, affected: set[str], done: Assembled, *, set_aside: bool = False) -> None:
        """Builds these traces, and those that they affect in turn. After the last round, a marker stays."""
        for _ in range(_MOST_ROUNDS):
            waiting, affected = sorted(affected - done.failed), set()
            for batch in batches(waiting, MARKERS_AT_ONCE):
                if markers := self._store.markers(batch):
                    affected |= self._build(markers, done, set_aside=set_aside)

    def _build(self, markers: list[Marker], done: Assembled, *, set_aside: bool = False) -> set[str]:
        """Builds these traces, and gives those that need a build as a result.

        An error of the store is raised. With `set_aside` it is not: the batch is halved until the trace that
        causes it is found, and that one is set aside.
        """
        sizes = self._store.evidence_sizes([marker.trace_id for marker in markers])

        def weight_of(marker: Marker) -> int:
            return _wide_weight(sizes.get(marker.trace_id, Size(0, 0)))

        affected: set[str] = set()
        for batch in batches_by_size(markers, weight_of, _BATCH_BYTES):
            affected |= self._build_or_halve(batch, sizes, done, set_aside)
        return affected

    def _build_or_halve(
        self, markers: list[Marker], sizes: Mapping[str, Size], done: Assembled, set_aside: bool
    ) -> set[str]:
        own = {m.trace_id: sizes[m.trace_id] for m in markers if m.trace_id in sizes}
        limit = self._limits.trace_bytes
        try:
            with self._memory.holding(_MEMORY_A_BYTE * min(sum(map(_wide_weight, own.values())), 3 * limit)):
                settings = self._stored_settings.read()
                affected = build_batch(self._store, settings, markers, own, limit, done, self.finishers)
        except Exception as error:
            may_fit_in_parts = isinstance(error, DiskFull) and len(markers) > 1
            if isinstance(error, SpanjudgeError) and not (set_aside or may_fit_in_parts):
                raise
            self._store.markers([markers[0].trace_id])  # Raises if the store is down.
            if len(markers) == 1:
                self._stall(markers[0].trace_id, error, done)
                return set()
        else:
            self._failures_in_a_row = 0
            for marker in markers:
                self._stalled.pop(marker.trace_id, None)
            return affected
        halves = markers[: len(markers) // 2], markers[len(markers) // 2 :]
        return set().union(*(self._build_or_halve(half, sizes, done, set_aside) for half in halves))

    def _stall(self, trace_id: str, error: Exception, done: Assembled) -> None:
        if trace_id not in self._stalled:
            is_expected = isinstance(error, SpanjudgeError | MemoryError)
            cause = str(error) or type(error).__name__
            _log.warning("the trace %s stays pending: %s", trace_id, cause, exc_info=not is_expected)
        done.failed.add(trace_id)
        if trace_id in self._stalled or len(self._stalled) < _MOST_STALLED:
            self._stalled[trace_id] = time.monotonic() + _REST_SECONDS
        self._failures_in_a_row += isinstance(error, SpanjudgeError)
        if self._failures_in_a_row >= _FAILURES_OF_THE_STORE:
            self._failures_in_a_row = 0
            raise Unreachable(str(error))


def _wide_weight(size: Size) -> int:
    """One emoji makes Python keep a whole text at four bytes a character, which tells in long texts."""
    return weight(size) + 2 * max(0, size.bytes - _SHORT_RECORD * size.records)
