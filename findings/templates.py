"""An error message without its ids, numbers, names and addresses.

Log miners such as Drain merge lines that share most of their words, and so join "card declined" with
"card expired". Here a word is left out only if there is a sign that it is a value.
"""

import errno
from collections.abc import Collection, Iterator
from enum import IntEnum
from http import HTTPStatus
from itertools import groupby
from typing import NamedTuple

import regex

from ..model.wording import brief

BLANK = "…"

_MOST_CHARACTERS, _MOST_LINES, _MOST_WORDS, _TITLE = 1500, 3, 40, 160
_STATUSES = {str(status.value): status.phrase for status in HTTPStatus if status >= 400}
# Words that say that something failed, and not what.
_GENERIC = frozenset(
    regex.findall(
        r"\w+",
        "a an the to of in on for with from by after at is was be has and no not out could cannot can t "
        "error exception failed failure fail time timed timeout connection refused reset denied invalid "
        "unknown unexpected occurred something went wrong please try again call tool http status code url "
        "client server service internal unavailable bad request found read",
    )
)
_HTTP_WORDS = frozenset(" ".join([*_STATUSES, *_STATUSES.values()]).lower().split())
_TECHNICAL = frozenset(
    regex.findall(r"\w+", "API CSV DNS EOF HTML ID JSON JWT PDF SQL SSL TCP TLS URI XML YAML None ENOTFOUND")
).union(errno.errorcode.values())

_WRAPPING = regex.compile(
    r"^(An error occurred while running the tool\. Please try again\. |Error (executing|calling) tool \S+ |"
    r"(Error|Exception): )+|(Please fix your mistakes|Fix the errors and try again)\.?\s*$|"
    r" \[type=\w+, input_value=.*",
    regex.MULTILINE,
)
_STACK_LINE = regex.compile(r"\s+at \S|\s*For (more|further) information")
_PRINTED_EXCEPTION = regex.compile(r"""\b(\w*(?:Error|Exception))\((['"])(.*)\2\)""")
_TELLING = "error|message|msg|detail|reason|code|type|description|status"
_TELLING_ENTRY = regex.compile(
    rf"""(?i)['"](?:\w+_|error)?(?:{_TELLING})['"]\s*:\s*(?:"((?:[^"\\]|\\.)*)|'((?:[^'\\]|\\.)*))"""
)
_QUOTED_CAUSE = regex.compile(r"""(?<=^|: )(['"])([^'"]+ [^'"]+)\1$|(?<=error )(')([45]\d\d [\w ]+)'""")
# These quote a name from the program, and each name is another bug.
_ABOUT_CODE = regex.compile(
    r"\b(Key|Attribute|Name|Import|ModuleNotFound|Type|Reference)Error\b|no attribute|no such (table|column)"
    r"|^'\w+'$"  # A KeyError without its type.
)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKEN = regex.compile(
    r"(?V1)(?P<address>\b\w+://[^\s'\"<>]+|[\w.+\-]*@[\w.\-]*\w|(?<![\w/])(?:[A-Z]:|~|\.{0,2})[/\\][\w.\-/\\]*\w)"
    r"|(?P<quoted>(?<!\w)(?:'[^']{1,200}'|\"[^\"]{1,200}\"|`[^`]{1,200}`|“[^”]{1,200}”)(?!\w))"
    rf"|[{_UNSPACED}]|[$€£#]?[\w--[{_UNSPACED}]]+(?:(?:[\-./'’]|(?<=\d)[:,+](?=\d))[\w--[{_UNSPACED}]]+)*"
)
_UNIT = regex.compile(r"(?i)m?s|sec|(millisecond|second|minute|hour|day|byte)s?|min|[kmg]i?b|am|pm")
_BEFORE_STATUS = regex.compile(r"(?ir)(^|status|http\S*|code|error)\W*$")
_BEFORE_VALUE = regex.compile(rf"(?ir)\w(?<!{_TELLING})=$")
_SENTENCE_END = regex.compile(r"[.:!?\]]\s|\s-\s")
_NAME = regex.compile(r"(Ma?c|O['’])?\p{Lu}\p{Ll}+([\-'’]\p{L}+)*|\p{Lu}+(\-\p{Lu}+)*")
# German capitalises every noun, so there a capital is no sign of a name. None of these is an English word.
_GERMAN = regex.compile(
    r"(?i)(?<![\w/.@'\-])(nicht|kein(e[mnrs]?)?|ist|sind|wurden?|wird|konnte|kann|muss|für|beim|bereits|fehlt|"
    r"fehler|fehlgeschlagen|ungültig(e[mnrs]?)?|abgelaufen|abgelehnt)(?![\w/@'\-])"
)
_HOST_OR_FILE = regex.compile(r"[a-z_\-]+([./][a-z_\-]+)+|[a-f]{8,}")


class _Role(IntEnum):
    WORD = 0
    PERHAPS_VALUE = 1
    VALUE = 2


class _Token(NamedTuple):
    text: str
    start: int
    end: int
    role: _Role


class Form(NamedTuple):
    """`words` are compared, and `text` is shown."""

    words: tuple[str, ...]
    text: str

    def without(self, word: str) -> str:
        return regex.sub(rf"(?i)(?<!\w){regex.escape(word)}s?(?!\w)", BLANK, self.text)


class Template(NamedTuple):
    """`exact` leaves out what is surely a value. `loose` also leaves out what is probably a name."""

    exact: Form
    loose: Form


def template(message: str, values: Collection[str] = ()) -> Template:
    """`values` are texts that the run passed around, such as the failed call's arguments."""
    text = telling_part(message)
    tokens = list(_tokens(text, values))
    return Template(_form(text, tokens, _Role.VALUE), _form(text, tokens, _Role.PERHAPS_VALUE))


def is_generic(words: Collection[str]) -> bool:
    """Whether the words, like "timed out", do not say what failed."""
    known = _GENERIC if _STATUSES.keys().isdisjoint(words) else _GENERIC | _HTTP_WORDS
    return all(
        word in known or f"{word}s" in known or word.endswith(("error", "exception", "timeout"))
        for word in words
    )


def telling_part(message: str) -> str:
    """The message on one line, without a stack, a framework's wrapping, or the syntax of a JSON body."""
    if "Traceback (most recent call last)" in message:
        message = regex.split(r"(?m)^[ \t]+File .*\n(?:[ \t].*\n)*", message[-8 * _MOST_CHARACTERS :])[-1]
    text = message.strip()[:_MOST_CHARACTERS]
    if "{" in text and (entries := _TELLING_ENTRY.findall(text)):
        text = text.partition("{")[0].rstrip("[") + ": ".join(dict.fromkeys(map("".join, entries)))
    lines = (line.strip() for line in _WRAPPING.sub("", text).split("\n") if not _STACK_LINE.match(line))
    text = ": ".join([line.rstrip(":") for line in lines if line][:_MOST_LINES])
    if not _ABOUT_CODE.search(text):
        text = _PRINTED_EXCEPTION.sub(r"\1: \3", text)
    return _QUOTED_CAUSE.sub(lambda found: found[2] or found[4], text)


def _tokens(text: str, values: Collection[str]) -> Iterator[_Token]:
    lowered, passed = text.lower(), set[int]()
    for value in values:
        if 1 < len(value) < 0.8 * len(text) and (start := lowered.find(value.lower())) >= 0:
            passed.update(range(start, start + len(value)))
    is_about_code, last = bool(_ABOUT_CODE.search(text)), None
    has_sentence_case = bool(regex.search(r"(?<![\w/.@])\p{Ll}{3}", text))
    is_german = any(found[0].islower() or found.start() == 0 for found in _GERMAN.finditer(text))
    for found in _TOKEN.finditer(text):
        word, (start, end) = found[0], found.span()
        is_first = not last or bool(_SENTENCE_END.search(text, last.end, start))
        if _is_status(word, text, start, end):
            role = _Role.WORD
        elif (
            found["address"]
            or (not found["quoted"] and any(map(str.isdigit, word)))
            or (last and last.role is _Role.VALUE and _UNIT.fullmatch(word))
        ):
            role = _Role.VALUE
        elif found["quoted"]:
            is_code = is_about_code and word[1:-1].isidentifier() and start + 1 not in passed
            role = _Role.VALUE if any(map(str.isdigit, word)) else _Role(not is_code)
        else:
            is_named = has_sentence_case and not is_first and _looks_like_a_name(word)
            is_named = is_named and not (is_german and word.istitle())
            role = _Role(
                is_named
                or (start in passed and end - 1 in passed and word.lower() not in _GENERIC)
                or bool(_HOST_OR_FILE.fullmatch(word) or _BEFORE_VALUE.match(text, 0, start))
            )
        yield (last := _Token(word, start, end, role))


def _is_status(word: str, text: str, start: int, end: int) -> bool:
    """404 and 503 are different causes."""
    return word in _STATUSES and (
        text[end:].lstrip(" :").startswith(_STATUSES[word]) or bool(_BEFORE_STATUS.match(text, 0, start))
    )


def _looks_like_a_name(word: str) -> bool:
    is_known = word.lower() in _GENERIC or word.lower() in _HTTP_WORDS or word in _TECHNICAL
    is_state = len(word) > 6 and word.endswith("ED")  # As in "status DECLINED".
    return not is_known and not is_state and bool(_NAME.fullmatch(word))


def _form(text: str, tokens: list[_Token], left_out: _Role) -> Form:
    is_value = [token.role >= left_out for token in tokens]
    for place in range(1, len(tokens) - 1):  # A list of values is one value.
        is_value[place] |= tokens[place].text in ("and", "or") and is_value[place - 1] and is_value[place + 1]
    words: list[str] = []
    shown, position = "", 0
    for are_values, run in groupby(zip(is_value, tokens, strict=True), lambda pair: pair[0]):
        own = [token for _, token in run]
        if are_values:
            shown, position = shown + text[position : own[0].start] + BLANK, own[-1].end
        else:
            words += (token.text.lower().removesuffix("s") for token in own)
    # The title holds no word that was not compared, because it must be true of every run.
    compared = [token for token, skipped in zip(tokens, is_value, strict=True) if not skipped]
    if len(compared) > _MOST_WORDS:
        return _form(
            text[: compared[_MOST_WORDS - 1].end], tokens[: tokens.index(compared[_MOST_WORDS])], left_out
        )
    return Form(tuple(words), brief(shown + text[position:], _TITLE))
