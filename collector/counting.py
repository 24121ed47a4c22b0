"""How much a request holds, counted before it is decoded.

Two bytes of protobuf can be a whole event, and three of JSON an object. So a body within the limit on its
size can still decode to gigabytes.
"""

import re
from functools import cache
from typing import Any, NamedTuple

import msgspec

from ..model.evidence import Evidence
from .rejection import Cause, Rejection
from .settings import MEBIBYTE, Limits
from .splitting import FIXED_SIZES, varint

# A smaller body is counted after decoding, which is much faster, and takes at most a hundred times its size.
_COUNTED_FROM = MEBIBYTE
_RECORDS = {"Span", "LogRecord", "Event", "Link"}
_JSON_TOKEN = re.compile(rb'(?:[^"{\[,]++|"(?:[^"\\]++|\\.)*+")*+[{\[,]', re.DOTALL)
_JSON_TOKENS_A_VALUE = 2


class Contents(NamedTuple):
    records: int = 0  # Spans, logs, events and links.
    values: int = 0  # Attributes, and items of lists.

    def memory(self, body_bytes: int) -> int:
        """About what decoding and storing it takes."""
        return 5 * body_bytes + 1500 * self.records + 250 * self.values


def counted(body: bytes, message: Any, limits: Limits) -> Contents:
    """At most what the body holds. Raises Rejection past a limit.

    `message` is the body's protobuf descriptor, or None for JSON. Each record or value begins with one of a
    few bytes, which are quick to count. Texts have them too, so too many of them call for an exact count.
    """
    if len(body) < _COUNTED_FROM:
        return Contents(0, len(body) // 100)
    if message:
        shape, marks, other_bytes = _layout(message)
        keys = body.translate(marks, other_bytes)
        bound = Contents(keys.count(b"r"), keys.count(b"v"))
        # A list's key may be the same byte as a record's.
        if bound.records <= limits.max_records and len(keys) <= limits.max_values:
            return bound
        return _in_protobuf(body, shape, limits)
    most = _JSON_TOKENS_A_VALUE * limits.max_values
    tokens = sum(map(body.count, (b"{", b"[", b",")))
    if tokens > most:  # Many of them may be within strings.
        tokens = place = 0
        while tokens <= most and (token := _JSON_TOKEN.match(body, place)):
            tokens, place = tokens + 1, token.end()
    return _checked(Contents(0, -(-tokens // _JSON_TOKENS_A_VALUE)), limits)


def check_decoded(evidence: Evidence, limits: Limits, repeated: int = 0) -> int:
    """Raises Rejection past a limit.

    A resource is sent once, but stored with each record. Gives the bytes that this has `repeated` so far.
    """
    spans, sizes = evidence.spans, dict[int, int]()
    _checked(Contents(len(evidence) + sum(len(span.events) + len(span.links) for span in spans)), limits)
    for records in (spans, evidence.logs):
        for record in records:
            if (size := sizes.get(id(record.scope))) is None:
                size = sizes[id(record.scope)] = len(msgspec.msgpack.encode((record.resource, record.scope)))
            repeated += size
    if repeated > limits.request_bytes:
        raise _too_large(f"{limits.max_request_mb:g} MiB once each record has its resource", "max_request_mb")
    return repeated


class _Shape(NamedTuple):
    is_record: bool
    inner: dict[int, tuple[bool, "_Shape"]]  # By field number: whether it is one of a list, and its shape.


@cache
def _layout(message: Any) -> tuple[_Shape, bytes, bytes]:
    """Its shape, a table that marks the keys of records "r" and of values "v", and all other bytes."""
    shapes: dict[str, _Shape] = {}
    marks = bytearray(256)

    def visit(descriptor: Any) -> _Shape:
        if descriptor.full_name not in shapes:
            shape = shapes[descriptor.full_name] = _Shape(descriptor.name in _RECORDS, {})
            for field in descriptor.fields:
                if field.message_type:
                    is_listed, inner = isinstance(field.default_value, list), visit(field.message_type)
                    shape.inner[field.number] = is_listed, inner
                    if is_listed and marks[key := (field.number << 3 | 2) & 127] != ord("r"):
                        # With its high bit, it begins the same key in a longer spelling.
                        marks[key] = marks[key | 128] = ord("r" if inner.is_record else "v")
        return shapes[descriptor.full_name]

    return visit(message), bytes(marks), bytes(byte for byte in range(256) if not marks[byte])


def _in_protobuf(body: bytes, shape: _Shape, limits: Limits) -> Contents:
    """It stops at a fault in the encoding, which the parser then names."""
    records = values = place = 0
    end, outer = len(body), list[tuple[int, _Shape]]()
    # Fields that are sent again and again take no memory, but must not take for ever.
    for _ in range(8 * limits.max_values + 32 * limits.max_records):
        while place >= end and outer:
            end, shape = outer.pop()
        if place >= end:
            return Contents(records, values)
        key, place = varint(body, place)
        if (kind := key & 7) in FIXED_SIZES:
            place += FIXED_SIZES[kind]
        elif kind in (0, 2):
            number, place = varint(body, place)
            if kind == 2 and (field := shape.inner.get(key >> 3)):
                outer.append((end, shape))
                end, (is_listed, shape) = min(end, place + number), field
                records, values = records + shape.is_record, values + (is_listed and not shape.is_record)
                if records > limits.max_records or values > limits.max_values or len(outer) > 1000:
                    break
            elif kind == 2:
                place += number
    _checked(Contents(records, values), limits)
    raise _too_large("the fields that its values need", "max_values")


def _checked(contents: Contents, limits: Limits) -> Contents:
    if contents.records > limits.max_records:
        raise _too_large(f"{limits.max_records:,} spans, logs, events and links", "max_records")
    if contents.values > limits.max_values:
        raise _too_large(f"{limits.max_values:,} attributes and other values", "max_values")
    return contents


def _too_large(what: str, setting: str) -> Rejection:
    return Rejection(
        Cause.TOO_LARGE, f"the request holds more than {what} (limits.{setting}); send smaller batches"
    )
