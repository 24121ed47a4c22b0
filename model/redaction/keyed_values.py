"""The values of secret keys in text that does not parse: cut JSON, printed Python, lines, a URL, XML."""

import fnmatch
import re
from collections.abc import Iterator, Sequence

_COUNT_KEY = re.compile(r"(?i)tokens$|token_count")
_WILDCARD = re.compile(r"[*?]|\[[^\]]*\]")
_LONGEST_KEY = 128
_KEY_START = re.compile(r"[\w.-]*\Z")
_KEY_END = re.compile(rf"[\w.-]{{0,{_LONGEST_KEY}}}")
# "key": value, key = value, **key:** value, ['key'] => value, ('key', value) and <key>value.
SEPARATOR = re.compile(
    r"""(?P<quoted>\\*+["'`]\]?)?(?:\*\*)?[ \t]*+(?P<sign>=>|:=|==?|:(?!//)(?:\*\*(?!\*))?|>|,)[ \t]*+"""
)
_LINE_START = re.compile(r"(?:^|\n)([ \t]*)(?:[-*>] |\*\*|export )*\Z")
_SPACE = re.compile(r"\s*+")
_OPENING_QUOTE = re.compile(r"""(?:[A-Za-z_]{1,32}\()?[bru]?(\\*+)("{3}|'{3}|["'`])""")
_QUOTE_OR_BRACKET = re.compile(r"""(?<!\\)(\\*+)(["'])|[\[\]{}()]""")
_QUOTE = re.compile(r"""(?<!\\)(\\*+)(["'`])""")
_AFTER_STRING = re.compile(r"[,}\])\r\n]|\Z")
_WORD = re.compile(r"""(?:(?:Basic|Bearer|Token) +)?[^\s&"\\]*[^\s&"'`\\,;)\]}]""")
_SCALAR = re.compile(r"""[^\s,)\]}\\]+""")
_REST_OF_LINE = re.compile(r"[^\r\n]*[^\s]")
_BLOCK_MARK = re.compile(r"(?:[|>][+-]?)?[ \t]*+\r?(?=\n)")
_ELEMENT_TEXT = re.compile(r"[^<]+")
_NOTHING = ("null", "None", "***")


class SecretKeys:
    """The globs of `redaction.keys`. Each is for a whole key, or its last dotted part."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._whole = re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)", re.IGNORECASE)
        # A text is searched for the longest fixed part of each glob, which is far quicker than each word.
        fixed = sorted((max(_WILDCARD.split(glob), key=len) for glob in globs), key=len, reverse=True)
        self._fixed = re.compile(
            "|".join(re.escape(part) or r"\w" for part in fixed) or "(?!)", re.IGNORECASE
        )

    def names_secret(self, key: str) -> bool:
        return bool(self._whole.match(key) or self._whole.match(key.rpartition(".")[2]))

    def values_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the value of each secret key is. A value that was cut off runs to the end of the text."""
        place = 0
        while fixed := self._fixed.search(text, place):
            start = _matched(
                _KEY_START.search(text, max(0, fixed.start() - _LONGEST_KEY), fixed.start())
            ).start()
            place = _matched(_KEY_END.match(text, fixed.end())).end()
            key = text[start:place].lstrip("-")
            if self.names_secret(key) and (value := _value_after(text, start, place)):
                place, said = value[1], text[value[0] : value[1]]
                if said and said not in _NOTHING and not (said.isdecimal() and is_count(key)):
                    yield value


def is_count(key: str) -> bool:
    """Whether a number under this key counts tokens, which a glob such as `*token*` does not mean."""
    return bool(_COUNT_KEY.search(key))


def _matched(match: re.Match[str] | None) -> re.Match[str]:
    assert match, "the pattern also matches nothing"
    return match


def _value_after(text: str, key_start: int, key_end: int) -> tuple[int, int] | None:
    before = text[max(0, key_start - 40) : key_start]
    if text.startswith("--", key_start) and text.startswith(" ", key_end):
        return _value_at(text, key_end + 1, _WORD)
    if not (separator := SEPARATOR.match(text, key_end)):
        return None
    sign, start = separator["sign"], separator.end()
    if sign == ">":
        return _span(_ELEMENT_TEXT.match(text, start)) if before.endswith("<") else None
    if sign == "," and not (separator["quoted"] and before.rstrip("\\\"'b").endswith("(")):
        return None
    if separator["quoted"]:
        return _value_at(text, _matched(_SPACE.match(text, start)).end(), _SCALAR)
    line = _LINE_START.search(before if key_start <= 40 else f"x{before}")
    if line and sign == ":" and _BLOCK_MARK.match(text, start):
        return indented_block(text, start, line[1])
    # A line of YAML, of a settings file or of HTTP headers has one value, but a log's `a=1 b=2` has several.
    has_one_value = line and (sign != "=" or separator[0] != "=")
    return _value_at(text, start, _REST_OF_LINE if has_one_value else _WORD)


def indented_block(text: str, start: int, indent: str) -> tuple[int, int] | None:
    """The value of a YAML key that stands in the lines below it."""
    mark = _BLOCK_MARK.match(text, start)
    deeper = mark and re.compile(rf"(?:\n{indent}(?:[ \t]|- )[^\n]*)+").match(text, mark.end())
    return deeper and (_matched(_SPACE.match(text, deeper.start())).end(), deeper.end())


def _value_at(text: str, start: int, bare: re.Pattern[str]) -> tuple[int, int] | None:
    if quote := _OPENING_QUOTE.match(text, start):
        return quote.end(), string_end(text, quote.end(), quote[1], quote[2])
    if text.startswith(("[", "{", "("), start):
        return start, _brackets_end(text, start)
    return _span(bare.match(text, start))


def _span(match: re.Match[str] | None) -> tuple[int, int] | None:
    return match and match.span()


def string_end(text: str, start: int, backslashes: str, quote: str) -> int:
    """Each level of nesting doubles the backslashes, so only some quotes close a string of this level."""
    level = len(backslashes)
    for found in _QUOTE.finditer(text, start):
        closes = text.startswith(quote, found.start(2)) and len(found[1]) % (2 * level + 2) == level
        # Python's repr of JSON doubles the backslashes, but does not escape the quotes once more.
        if closes and (len(found[1]) == level or _AFTER_STRING.match(text, found.end())):
            return found.start(2) - level
    return len(text)


def _brackets_end(text: str, start: int) -> int:
    depth, place = 0, start
    while found := _QUOTE_OR_BRACKET.search(text, place):
        place = found.end()
        if found[2]:
            place = string_end(text, place, found[1], found[2]) + len(found[0])
        elif not (depth := depth + (1 if found[0] in "[{(" else -1)):
            return place
    return len(text)
