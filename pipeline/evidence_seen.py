"""Which evidence a build was made from, as a short text of checksums."""

import base64
import struct
import zlib
from collections.abc import Callable

from ..model.evidence import Evidence
from .large_traces import Reduced


def checksums_text(evidence: Evidence) -> str:
    checksums = sorted(_checksums(evidence))
    return base64.b64encode(struct.pack(f"<{len(checksums)}I", *checksums)).decode()


def has_all(evidence: Evidence, seen: str) -> bool:
    return _parsed(seen) <= _checksums(evidence)


def ids_seen(seen: str) -> Callable[[str], bool]:
    """Tells whether the build had the record with an `own_id`."""
    known = _parsed(seen)
    return lambda record_id: _checksum(record_id) in known


def only_seen(evidence: Evidence, seen: str) -> Evidence:
    return only(evidence, ids_seen(seen))


def only(evidence: Evidence, is_wanted: Callable[[str], bool]) -> Evidence:
    """The records that are wanted, by their `own_id`."""
    return Evidence(
        [span for span in evidence.spans if is_wanted(span.span_id)],
        [log for log in evidence.logs if is_wanted(log.id)],
        [capture for capture in evidence.captures if is_wanted(capture.id)],
        evidence.claims,
        evidence.received_ns,
    )


def _checksums(evidence: Evidence) -> set[int]:
    ids = [span.span_id for span in evidence.spans] + [log.id for log in evidence.logs]
    ids += evidence.left_out if isinstance(evidence, Reduced) else ()
    return set(map(_checksum, (*ids, *(capture.id for capture in evidence.captures))))


def _checksum(record_id: str) -> int:
    return zlib.crc32(record_id.encode())


def _parsed(seen: str) -> set[int]:
    return {value for (value,) in struct.iter_unpack("<I", base64.b64decode(seen))}
