"""JSON records from a text of any size: JSON Lines, a list, or documents one after another."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TextIO

from ..model.values import decode_json

_CHUNK = 1 << 20
_LINES_TO_TELL = 8
_SPACE = re.compile(r"[\s\ufeff]*")
_FIRST_KEY = re.compile(r'\{\s*"(\w{1,32})"\s*:\s*\[')
_PADDING = " \t\r\n\ufeff\x00\x1a\x1e"
_NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"


class Record(NamedTuple):
    line: int
    value: Any = None
    problem: str | None = None
    item: int | None = None  # Its place in the list that holds it, if one does.


class _Unreadable(Exception):
    pass


def read_records(text: TextIO, long_lists: frozenset[str], limit: int) -> Iterator[Record]:
    """A document that opens with one of `long_lists` is given piece by piece, each as `{key: [item]}`.

    A bad line of JSON Lines spoils nothing else. In a document, nothing after a fault can be trusted.
    `limit` bounds one record, in characters. Bytes that are not UTF-8 must have been read as surrogates.
    """
    head: list[str] = []
    size = 0
    while sum(not line.isspace() for line in head[-64:]) < _LINES_TO_TELL and size < _CHUNK:
        if not (line := text.readline(min(limit, 16 * _CHUNK))):
            break
        head.append(line)
        size += len(line)
    if _is_json_lines([line for line in head if line.strip(_PADDING)], min(limit, 16 * _CHUNK)):
        yield from _lines(head, text, limit)
    else:
        yield from _Documents("".join(head), text, long_lists, limit).records()


def _is_json_lines(lines: list[str], longest: int) -> bool:
    if not lines:
        return True
    opening = lines[0].strip(_PADDING)
    if not opening.startswith(("{", "[")):
        return True
    if len(lines[0]) >= longest:
        return False
    if _parsed(opening, 1).problem is None:
        return True
    # The first line is broken, or it opens a document. Only in JSON Lines do whole objects follow it.
    whole = [line.startswith("{") and _parsed(line, 1).problem is None for line in lines[1:]]
    if any(one and following for one, following in pairwise(whole)):
        return True
    return any(whole) and not opening.endswith("[") and not lines[-1].startswith(("]", "}"))


def _lines(head: list[str], text: TextIO, limit: int) -> Iterator[Record]:
    number, waiting = 0, head[::-1]
    while line := (waiting.pop() if waiting else text.readline(limit)):
        number += 1
        while not line.endswith("\n") and len(line) < limit:  # The look at the head may have cut it.
            if not (rest := waiting.pop() if waiting else text.readline(limit - len(line))):
                break
            line += rest
        if len(line) >= limit and not line.endswith("\n"):
            while line and not line.endswith("\n"):
                line = waiting.pop() if waiting else text.readline(_CHUNK)
            yield Record(number, problem=_too_long(limit))
        elif line := line.strip(_PADDING):
            record = _parsed(line, number)
            if isinstance(record.value, list):
                yield from (Record(number, item, None, at) for at, item in enumerate(record.value))
            else:
                yield record


def _parsed(line: str, number: int) -> Record:
    try:
        return Record(number, decode_json(line.encode()))
    except UnicodeError:
        return Record(number, problem=_NOT_UTF8)
    except json.JSONDecodeError as error:
        return Record(number, problem=f"not JSON: {_reason(error)} at column {error.colno}")
    except ValueError as error:
        return Record(number, problem=_beyond_parser(error))


def _reason(error: json.JSONDecodeError) -> str:
    found, before = error.doc[error.pos : error.pos + 3], error.doc[max(0, error.pos - 200) : error.pos]
    if found == "```":
        return "remove the ``` lines around it"
    if found.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if found.startswith(("]", "}")) and before.rstrip().endswith(","):
        return f"a comma before {found[0]!r}"
    if found.startswith(("'", "\N{LEFT DOUBLE QUOTATION MARK}")):
        return "text needs straight double quotes"
    return (error.msg[:1].lower() + error.msg[1:]).removesuffix(" at").removesuffix(" starting")


def _beyond_parser(error: Exception) -> str:
    return "a number is too long" if "digits" in str(error) else "the JSON is nested too deeply"


def _too_long(limit: int) -> str:
    return f"a record is longer than the limit of {limit / 2**20:g} MiB"


class _Documents:
    """Holds one record and one chunk of the text at a time."""

    def __init__(self, head: str, text: TextIO, long_lists: frozenset[str], limit: int) -> None:
        self._buffer, self._at, self._line = head, 0, 1
        self._text, self._long_lists, self._limit = text, long_lists, limit
        self._decoder = json.JSONDecoder(strict=False)

    def records(self) -> Iterator[Record]:
        place: int | None = None
        try:
            while opening := self._peek():
                if len(self._buffer) - self._at < 256:
                    self._read_more()
                first_key = _FIRST_KEY.match(self._buffer, self._at)
                if opening == "[":
                    self._move_to(self._at + 1)
                    place = 0
                    for at, item in enumerate(self._items()):
                        place = at + 1
                        yield item._replace(item=at)
                    place = None
                elif first_key and first_key[1] in self._long_lists:
                    self._move_to(first_key.end())
                    yield from self._pieces(first_key[1])
                else:
                    yield self._value()
        except _Unreadable as fault:
            yield Record(self._line, problem=f"{fault}; the rest of the file was not read", item=place)

    def _pieces(self, key: str) -> Iterator[Record]:
        yield from self._wrapped(key)
        while self._expect(",}") == ",":
            key = self._value().value
            self._expect(":")
            if isinstance(key, str) and key in self._long_lists and self._peek() == "[":
                self._expect("[")
                yield from self._wrapped(key)
            else:
                self._value()

    def _wrapped(self, key: str) -> Iterator[Record]:
        return (item if item.problem else Record(item.line, {key: [item.value]}) for item in self._items())

    def _items(self) -> Iterator[Record]:
        while self._peek() != "]":
            yield self._value()
            if self._expect(",]") == "]":
                return
        self._expect("]")

    def _value(self) -> Record:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos >= len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if near_end and self._read_more():
                    continue
                self._move_to(error.pos)
                raise _Unreadable(f"not JSON: {_reason(error)}") from None
            except (ValueError, RecursionError) as error:
                raise _Unreadable(_beyond_parser(error)) from None
            if end < len(self._buffer) or not self._read_more():  # A number may go on in the next chunk.
                break
        line, source = self._line, self._buffer[self._at : end]
        self._move_to(end)
        try:
            source.encode()
        except UnicodeEncodeError as error:
            return Record(line + source.count("\n", 0, error.start), problem=_NOT_UTF8)
        return Record(line, value)

    def _expect(self, allowed: str) -> str:
        found = self._peek()
        if not found or found not in allowed:
            wanted = " or ".join(map(repr, allowed))
            raise _Unreadable(f"not JSON: expecting {wanted}, found {repr(found) if found else 'the end'}")
        self._move_to(self._at + 1)
        return found

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._move_to(space.end() if space else self._at)
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def _move_to(self, place: int) -> None:
        self._line += self._buffer.count("\n", self._at, place)
        self._at = place

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long record is parsed only a few times over."""
        held = len(self._buffer) - self._at
        if held > self._limit:
            raise _Unreadable(_too_long(self._limit))
        more = self._text.read(min(max(_CHUNK, held), self._limit + 1 - held))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
