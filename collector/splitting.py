"""A large OTLP request as several small ones, so that only a part of it is ever decoded at once.

Traces and logs have one layout: groups with a resource, in them lists with a scope, and in those the records.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec

from .settings import MEBIBYTE

Piece = TypeVar("Piece", memoryview, msgspec.Raw)

PART_BYTES = 2 * MEBIBYTE
FIXED_SIZES = {1: 8, 5: 4}  # By wire type.
_MOST_FIELDS = 200_000  # Each takes more memory here than in the parser.

# The keys of the groups, the lists and the records.
_WIRE_KEYS = (b"\x0a", b"\x12", b"\x12")
_JSON_KEYS = (
    {"resourceSpans", "resourceLogs", "resource_spans", "resource_logs"},
    {"scopeSpans", "scopeLogs", "scope_spans", "scope_logs"},
    {"spans", "logRecords", "log_records"},
)


def parts(body: bytes, *, is_json: bool) -> Iterator[bytes]:
    """What cannot be taken apart stays whole, for the decoder to name its fault."""
    pieces = _json_parts(msgspec.Raw(body), 0) if is_json else _wire_parts(memoryview(body), 0)
    return (piece if isinstance(piece, bytes) else body for piece in pieces)


def _wire_parts(message: memoryview, level: int) -> Iterator[bytes | memoryview]:
    fields = _fields(message) if len(message) > PART_BYTES and level < len(_WIRE_KEYS) else None
    if not fields or all(field[:1] != _WIRE_KEYS[level] for field in fields):
        yield message
        return
    key = _WIRE_KEYS[level]
    shared = b"".join(field for field in fields if field[:1] != key)
    for some in _gathered(field for field in fields if field[:1] == key):
        if len(some[0]) <= PART_BYTES:
            yield b"".join([shared, *some])
            continue
        for inner in _wire_parts(some[0][varint(some[0], 1)[1] :], level + 1):
            length = bytes(len(inner) >> 7 * n & 127 | 128 * (n < 4) for n in range(5))
            yield b"".join([shared, key, length, inner])


def _fields(message: memoryview) -> list[memoryview] | None:
    fields, place = list[memoryview](), 0
    while place < len(message):
        key, end = varint(message, place)
        if (kind := key & 7) in FIXED_SIZES:
            end += FIXED_SIZES[kind]
        else:
            number, end = varint(message, end)
            end += number if kind == 2 else 0
        if not key or end > len(message) or kind not in (0, 2, *FIXED_SIZES) or len(fields) > _MOST_FIELDS:
            return None
        fields.append(message[place:end])
        place = end
    return fields


def varint(body: bytes | memoryview, place: int) -> tuple[int, int]:
    """A number of protobuf's, and the place after it. One that is cut short ends past the body."""
    if place < len(body) and (first := body[place]) < 128:
        return first, place + 1
    number = 0
    for count, byte in enumerate(body[place : place + 10]):
        number |= (byte & 127) << 7 * count
        if byte < 128:
            return number, place + count + 1
    return 0, len(body) + 1


def _json_parts(text: msgspec.Raw, level: int) -> Iterator[bytes | msgspec.Raw]:
    if len(text) <= PART_BYTES or level == len(_JSON_KEYS) or not (opened := _opened(text, level)):
        yield text
        return
    members, key, items = opened
    for some in _gathered(items):
        is_large = len(some[0]) > PART_BYTES
        for part in (
            ([msgspec.Raw(bytes(inner))] for inner in _json_parts(some[0], level + 1)) if is_large else [some]
        ):
            yield msgspec.json.encode({**members, key: part})


def _opened(text: msgspec.Raw, level: int) -> tuple[dict[str, msgspec.Raw], str, list[msgspec.Raw]] | None:
    try:
        members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        (key,) = members.keys() & _JSON_KEYS[level]
        items = msgspec.json.decode(members[key], type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return None
    return (members, key, items) if items else None


def _gathered(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Neighbours that together are no larger than a part. A larger piece comes alone."""
    some: list[Piece] = []
    size = 0
    for piece in pieces:
        if some and size + len(piece) > PART_BYTES:
            yield some
            some, size = [], 0
        some.append(piece)
        size += len(piece)
    if some:
        yield some
