"""The evidence that this process has just stored, so that building its run need not read it back.

It stands in for a trace only if the cluster has exactly as many records and bytes of it. So records from
another collector, from before a restart, or that found no room here, all lead to reading the trace back.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from ...model.evidence import Evidence
from ..packing import READERS, Item, kind_of, trace_of, zstd
from ..records import Size

_MOST_BYTES = 64 * 2**20
_BYTES_BESIDES = 400  # What Python needs to keep a part.
_FORGOTTEN_SECONDS = 120  # By then another process has built it.
_read_part = msgspec.msgpack.Decoder(list[tuple[str, bytes]]).decode


@dataclass(slots=True)
class _Trace:
    parts: list[bytes] = field(default_factory=list)  # One for each write, compressed.
    size: Size = Size(0, 0)  # noqa: RUF009
    received_ns: int = 0
    written_at: float = 0.0


class RecentEvidence:
    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._room = most_bytes
        self._traces: dict[str, _Trace] = {}  # The one that was written to longest ago comes first.
        self._changing = threading.Lock()

    def add(self, records: Iterable[tuple[Item, bytes]], received_ns: int) -> None:
        """Each record with its packed form. The cluster has just taken them, as the first of their ids."""
        by_trace: defaultdict[str, list[tuple[str, bytes]]] = defaultdict(list)
        for item, body in records:
            by_trace[trace_of(item)].append((kind_of(item), body))
        by_trace.pop("", None)
        now = time.monotonic()
        with self._changing:
            while (
                self._traces
                and self._traces[oldest := next(iter(self._traces))].written_at < now - _FORGOTTEN_SECONDS
            ):
                self._remove(oldest)
        for trace_id, own in by_trace.items():
            size = sum(len(body) for _, body in own)
            if size > self._room:
                continue
            part = zstd.compress(msgspec.msgpack.encode(own), level=1)
            with self._changing:
                trace = self._traces.pop(trace_id, _Trace())
                self._traces[trace_id] = trace
                trace.parts.append(part)
                trace.size = Size(trace.size.records + len(own), trace.size.bytes + size)
                trace.received_ns, trace.written_at = max(trace.received_ns, received_ns), now
                self._room -= len(part) + _BYTES_BESIDES

    def take(self, trace_id: str, stored: Size) -> Evidence | None:
        """The whole trace, if this is all of it. It is forgotten either way."""
        with self._changing:
            trace = self._remove(trace_id)
        if not trace or trace.size != stored:
            return None
        evidence = Evidence(received_ns=trace.received_ns)
        for part in trace.parts:
            for kind, body in _read_part(zstd.decompress(part)):
                getattr(evidence, kind).append(READERS[kind](body))
        return evidence

    def forget(self, trace_ids: Iterable[str]) -> None:
        with self._changing:
            for trace_id in trace_ids:
                self._remove(trace_id)

    def _remove(self, trace_id: str) -> _Trace | None:
        if trace := self._traces.pop(trace_id, None):
            self._room += sum(len(part) + _BYTES_BESIDES for part in trace.parts)
        return trace
