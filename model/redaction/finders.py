"""Where in a text the secrets of a preset or a pattern are, however the text is escaped."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

Preset = Literal["api_keys", "emails", "card_numbers"]
Finder = Callable[[str], Iterator[tuple[int, int]]]

_API_KEY = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{35}"
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|hf_\w{30,}|gsk_\w{30,}"
    r"|lsv2_\w{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*|(?<=[Bb]earer )[\w.~+/-]{20,}=*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?)",
    re.ASCII,
)
_LOCAL_PART = re.compile(r"\w[\w.%+'-]*\Z", re.ASCII)
_DOMAIN = re.compile(r"@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}(?![A-Za-z0-9])")
_CARD = re.compile(
    r"(?<![0-9A-Za-z_])(?<![0-9][.-])[2-6][0-9]{3}"
    r"(?:[0-9]{9,15}|([ -])[0-9]{4}\1[0-9]{4}\1[0-9]{4}|([ -])[0-9]{6}\2[0-9]{4,5})(?![0-9A-Za-z_])"
)

# Escaped quotes stay as they are: their backslashes say where a nested string ends.
_ESCAPE = re.compile(
    r"(?P<colour>(?:\x1b|(?<!\\)\\++(?:u001[bB]|x1[bB]|033))\[[0-9;]{0,32}[A-Za-z])"
    r"|(?<!\\)\\++(?:(?P<letter>[nrtbf/])|u(?P<u>[0-9a-fA-F]{4})|x(?P<x>[0-9a-fA-F]{2}))"
    r"|%(?P<percent>[0-7][0-9A-Fa-f])"
    r"|(?P<entity>&(?:quot|apos|amp|lt|gt|#[0-9]{2,3}|#x[0-9a-fA-F]{2});)"
)
_ESCAPE_STARTS = ("\\", "%", "&", "\x1b")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "/": "/"}


class Found(NamedTuple):
    start: int
    end: int
    label: str
    secret: str  # Without its escapes, so that it gets one placeholder however it was written.


def matches_of(pattern: re.Pattern[str]) -> Finder:
    return lambda text: (found.span() for found in pattern.finditer(text) if found[0])


def _emails(text: str) -> Iterator[tuple[int, int]]:
    """Found from the @, because a search for the part before it would start at every letter."""
    for domain in _DOMAIN.finditer(text):
        if local := _LOCAL_PART.search(text, max(0, domain.start() - 64), domain.start()):
            yield local.start(), domain.end()


def _cards(text: str) -> Iterator[tuple[int, int]]:
    for found in _CARD.finditer(text):
        digits = [int(digit) for digit in reversed(found[0]) if digit.isdigit()]
        if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:  # Luhn.
            yield found.span()


PRESETS: dict[Preset, tuple[str, Finder]] = {
    "api_keys": ("api_key", matches_of(_API_KEY)),
    "emails": ("email", _emails),
    "card_numbers": ("card", _cards),
}


def find_secrets(text: str, finders: Sequence[tuple[str, Finder]]) -> list[Found]:
    """What the labelled finders find in the text as it stands, and as it reads without its escapes."""
    found = _found_in(text, finders)
    if not any(start in text for start in _ESCAPE_STARTS) or not (plain := _Unescaped(text)).differs:
        return found
    behind_escapes = [
        Found(plain.place(start), plain.place(end), label, secret)
        for start, end, label, secret in _found_in(plain.text, finders)
    ]
    # In "\nann@example.com", the text as it stands takes the n for a part of the address.
    ends = {(secret.end, secret.label) for secret in behind_escapes}
    return behind_escapes + [other for other in found if (other.end, other.label) not in ends]


def _found_in(text: str, finders: Sequence[tuple[str, Finder]]) -> list[Found]:
    return [Found(start, end, label, text[start:end]) for label, find in finders for start, end in find(text)]


class _Unescaped:
    """A text with each escape of JSON, Python, a URL, HTML or a terminal replaced by one character."""

    def __init__(self, escaped: str) -> None:
        self._after: list[int] = [0]  # The place after each escape, and what all up to there have saved.
        self._saved: list[int] = [0]
        self.text = _ESCAPE.sub(self._character, escaped)
        self.differs = len(self._after) > 1

    def place(self, place: int) -> int:
        """Where a place in this text is in the escaped one."""
        return place + self._saved[bisect_right(self._after, place) - 1]

    def _character(self, escape: re.Match[str]) -> str:
        self._saved.append(self._saved[-1] + len(escape[0]) - 1)
        self._after.append(escape.end() - self._saved[-1])
        if code := escape["u"] or escape["x"] or escape["percent"]:
            return "\ufffd" if 0xD800 <= int(code, 16) < 0xE000 else chr(int(code, 16))
        if escape["entity"]:
            return html.unescape(escape[0])[:1] or " "
        return _LETTERS.get(escape["letter"], " ")
