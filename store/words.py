"""The words of a text. Both stores index these, so that a search finds the same runs in each."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

_LONGEST = 64
# Characters that are indexed. Indexing takes up to ten times their size in memory.
_MOST_OF_TEXT, _MOST_OF_RUN = 2_000_000, 10_000_000

# These scripts put no spaces between words, so each character is one, and a longer word is a phrase.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]{{1,{_LONGEST}}}")

_ASCII_WORDS = bytes(
    ord(chr(code).lower()) if code < 128 and chr(code).isalnum() else 32 for code in range(256)
)
_ASCII_SHAPE = bytes(32 if code == 32 else ord("x") for code in _ASCII_WORDS)
_TOO_LONG = b"x" * (_LONGEST + 1)

# Both stores take this for a word, and no query can hold it, so a phrase never spans two texts.
BREAK = " ¶ "


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold())


def spaced_words(text: str) -> str:
    """The words with spaces between them. Of a huge text, those of its start."""
    text = text[:_MOST_OF_TEXT]
    if text.isascii():  # Twenty times as fast as the pattern.
        raw = text.encode()
        if _TOO_LONG not in raw.translate(_ASCII_SHAPE):
            return raw.translate(_ASCII_WORDS).decode()
    return " ".join(words(text))


def joined_words(texts: list[str]) -> str:
    """The words of a run's texts. Where those are huge together, each gets an equal share."""
    most = _MOST_OF_RUN // len(texts) if sum(map(len, texts)) > _MOST_OF_RUN else None
    return BREAK.join([spaced_words(text[:most]) for text in texts])


def texts_in(value: Any) -> Iterator[str]:
    """The keys and values of JSON data. Serializing it would glue escapes onto words."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from texts_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif value is not None:
        yield str(value)
