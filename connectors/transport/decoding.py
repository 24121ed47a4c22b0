"""An agent's bytes as text, lines and JSON, with a cause that names what was wrong."""

import codecs
from collections.abc import Callable
from typing import Any

from ...model import values
from ...model.values import parse_json
from ...model.wording import brief
from ..result import AgentFailed

_OTHER_CHARSETS = ("iso-8859-1", "latin-1", "windows-1252", "utf-16")


class ConnectionLost(AgentFailed):
    """The connection failed before a whole answer came. The agent may still be working."""


def decode_json(text: str, what: str) -> Any:
    """The data in `text`. Raises AgentFailed, which calls the text `what`."""
    try:
        return values.decode_json(text)
    except ValueError as error:
        found = f"{error}: {brief(text)}" if text.strip() else "it is empty"
        raise AgentFailed(f"{what} is not valid JSON ({found})") from None


def answer_to_interrupt(prompt: str) -> Any:
    """A case's turns are text, but an approval is usually data. "42" or "no" stays the user's word."""
    data = parse_json(prompt)
    return data if isinstance(data, dict | list) else {"true": True, "false": False}.get(prompt, prompt)


def mapping(value: Any) -> dict[str, Any]:
    """`value` if it is a JSON object, else an empty one: agents send anything."""
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


class Utf8Stream:
    """Decodes chunk by chunk. Bad bytes become U+FFFD so that the rest is kept, and `end` reports them."""

    def __init__(self, on_text: Callable[[str], None], declared_charset: str | None = None) -> None:
        self._on_text = on_text
        charset = (declared_charset or "").lower()
        self._decoder = codecs.getincrementaldecoder(charset if charset in _OTHER_CHARSETS else "utf-8-sig")()
        self._bad_byte: int | None = None

    def feed(self, chunk: bytes, final: bool = False) -> None:
        state = self._decoder.getstate()
        try:
            text = self._decoder.decode(chunk, final)
        except UnicodeDecodeError as error:
            self._bad_byte = error.object[error.start]
            self._decoder.setstate(state)
            self._decoder.errors = "replace"
            text = self._decoder.decode(chunk, final)
        if text:
            self._on_text(text)

    def end(self) -> None:
        self.feed(b"", final=True)
        if self._bad_byte is not None:
            raise AgentFailed(f"the output is not valid UTF-8 (byte 0x{self._bad_byte:02x})")


class Lines:
    """Splits at CR, LF and CRLF alone. `str.splitlines` would also split at U+2028 inside a JSON string."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self._on_line = on_line
        self._started: list[str] = []
        self._after_cr = False

    def feed(self, text: str) -> None:
        if self._after_cr:
            text = text.removeprefix("\n")
        self._after_cr = text.endswith("\r")
        *whole, rest = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        for line in whole:
            line, self._started = "".join(self._started) + line, []
            self._on_line(line)
        self._started.append(rest)

    @property
    def unfinished(self) -> str:
        return "".join(self._started)


class EventIds:
    """The events read so far, kept across connections so that a stream can go on where it broke off."""

    def __init__(self) -> None:
        self.last: str | None = None
        self._seen: set[int] = set()

    def is_new(self, event_id: str, data: str) -> bool:
        # A server may give two events one id.
        if (key := hash((event_id, data))) in self._seen:
            return False
        self._seen.add(key)
        self.last = event_id
        return True


class EventStream:
    """Server-sent events. httpx-sse would hide bad bytes, a cut event, and what came in place of events."""

    def __init__(self, on_event: Callable[[str, str], None], ids: EventIds | None = None) -> None:
        self._on_event, self._ids = on_event, ids
        self._lines = Lines(self._line)
        self._name = self._id = ""
        self._data: list[str] = []
        self.count = 0
        self.beginning = ""

    def feed(self, text: str) -> None:
        self.beginning += text[: 1000 - len(self.beginning)]
        self._lines.feed(text)

    def end(self) -> None:
        """Some servers leave out the last blank line, so a last event counts if its JSON is whole."""
        if self._lines.unfinished:
            self._line(self._lines.unfinished)
            last = "\n".join(self._data)
            if last.startswith(("{", "[", '"')) and last != "[DONE]" and parse_json(last) is last:
                raise ConnectionLost("the stream was cut off in the middle of an event")
        self._line("")

    def _line(self, line: str) -> None:
        if line:
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.strip()
            elif field == "id":
                self._id = value.strip()
            return
        name, data, self._name, self._data = self._name, "\n".join(self._data), "", []
        event_id, self._id = self._id, ""
        if data:
            self.count += 1
            if not (self._ids and event_id) or self._ids.is_new(event_id, data):
                self._on_event(name, data)
