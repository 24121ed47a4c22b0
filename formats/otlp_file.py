"""OTLP protobuf in a file: request bodies, bare or each behind its length as the Collector writes them."""

import re
from collections.abc import Iterator
from typing import IO

from ..model.errors import BadInput
from .otlp import Decoded, decode_logs, decode_traces

# A request is a list in field 1, and so is each of several requests that follow one another.
_FIELD_1 = b"\n"
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x19]")


def is_protobuf(head: bytes) -> bool:
    """Its first byte is also a line break, so the bytes after it decide."""
    return (head[:1] == _FIELD_1 and bool(_NEVER_IN_TEXT.search(head[1:512]))) or _is_framed(head)


def is_binary(head: bytes) -> bool:
    return bool(_NEVER_IN_TEXT.search(head.rstrip(b"\0")))


def _is_framed(head: bytes) -> bool:
    return head[:1] < b"\t" and head[4:5] == _FIELD_1 and bool(_NEVER_IN_TEXT.search(head[5:512]))


def read_messages(stream: IO[bytes], head: bytes, limit: int, max_depth: int) -> Iterator[Decoded | str]:
    """Each message's records, or why it could not be read."""
    framed = _is_framed(head)
    while lead := stream.read(4 if framed else 1):
        if framed:
            prefix, size = b"", int.from_bytes(lead)
        elif lead == _FIELD_1:
            prefix, size = _length(stream)
        else:
            yield "this is not OTLP protobuf; the rest of the file was not read"
            return
        if size > limit:
            yield f"it is longer than the limit of {limit / 2**20:g} MiB; the rest of the file was not read"
            return
        body = stream.read(size)
        if len(body) < size or (framed and len(lead) < 4) or size < 0:
            yield "the file ends in the middle of it"
            return
        yield _decode(prefix + body, max_depth)


def _length(stream: IO[bytes]) -> tuple[bytes, int]:
    """The field's tag and varint as they were written, and the varint's value."""
    written, size = _FIELD_1, 0
    for shift in range(0, 70, 7):
        if not (byte := stream.read(1)):
            return written, -1
        written, size = written + byte, size | (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return written, size


def _decode(body: bytes, max_depth: int) -> Decoded | str:
    """Nothing in a message names its signal. Read as the wrong one, its records lack ids or times."""
    try:
        traces: Decoded | None = decode_traces(body, max_depth)
    except BadInput:
        traces = None
    if traces and (traces.evidence.spans or not traces.rejected):
        return traces
    try:
        logs = decode_logs(body, max_depth)
        if any(log.timestamp_ns or log.trace_id for log in logs.evidence.logs):
            return logs
    except BadInput:
        pass
    return traces or "it holds neither OTLP spans nor OTLP logs"
