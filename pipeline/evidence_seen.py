"""Which evidence a build was made from, as a short text of checksums."""

import base64
import struct
import zlib
from collections.abc import Callable

from ..model.evidence import Evidence


def checksums_text(evidence: Evidence) -> str:
    checksums = sorted(_checksums(evidence))
    return base64.b64encode(struct.pack(f"<{len(checksums)}I", *checksums)).decode()


def has_all(evidence: Evidence, seen: str) -> bool:
    return _parsed(seen) <= _checksums(evidence)


def ids_seen(seen: str) -> Callable[[str], bool]:
    """Tells whether the build had the log or capture with an id."""
    known = _parsed(seen)
    return lambda record_id: _checksum(record_id) in known


def only_seen(evidence: Evidence, seen: str) -> Evidence:
    known = _parsed(seen)
    return Evidence(
        [span for span in evidence.spans if _checksum(span.span_id) in known],
        [log for log in evidence.logs if _checksum(log.id) in known],
        [capture for capture in evidence.captures if _checksum(capture.id) in known],
        evidence.claims,
        evidence.received_ns,
    )


def _checksums(evidence: Evidence) -> set[int]:
    ids = [span.span_id for span in evidence.spans] + [log.id for log in evidence.logs]
    return set(map(_checksum, (*ids, *(capture.id for capture in evidence.captures))))


def _checksum(record_id: str) -> int:
    return zlib.crc32(record_id.encode())


def _parsed(seen: str) -> set[int]:
    return {value for (value,) in struct.iter_unpack("<I", base64.b64decode(seen))}
