"""Each model call's span repeats the conversation so far, so only the messages that it adds are read."""

from collections.abc import Callable
from itertools import accumulate, takewhile

import msgspec

_SHORTEST = 8192
_MOST_KEPT, _MOST_CHARACTERS = 32, 8 * 2**20
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Histories:
    """Redacts a long JSON list of objects one object at a time. What it remembers changes no result."""

    def __init__(self, is_clean: Callable[[str], bool], redact: Callable[[str], str]) -> None:
        self._is_clean, self._redact = is_clean, redact
        self._recent: list[tuple[str, str]] = []  # As sent and as redacted, without the closing bracket.

    def redacted(self, text: str) -> str | None:
        """None for any other text."""
        if len(text) < _SHORTEST or not (text.startswith("[{") and text.endswith("}]")):
            return None
        recent = self._recent
        known = next(
            (one for one in recent if text.startswith(",", len(one[0])) and text.startswith(one[0])), None
        )
        if (added := self._messages("[" + text[len(known[0]) + 1 :] if known else text)) is None:
            return None
        safe = f"{known[1]},{added[1:]}" if known else added
        kept = [(sent := text[:-1], sent if safe == text else safe[:-1])]
        kept += (one for one in recent[: _MOST_KEPT - 1] if one is not known)
        sizes = takewhile(_MOST_CHARACTERS.__ge__, accumulate(len(sent) for sent, _ in kept))
        self._recent = kept[: len(list(sizes))]
        return safe

    def _messages(self, text: str) -> str | None:
        if self._is_clean(text):
            return text
        try:
            messages = [str(message, "utf-8") for message in _split(text)]
        except (ValueError, RecursionError):
            return None
        if not all(message.startswith("{") for message in messages):
            return None
        pieces: list[str] = []
        done = 0
        for message in messages:
            start = text.index("{", done)
            pieces += text[done:start], self._redact(message)
            done = start + len(message)
        return "".join([*pieces, text[done:]])
