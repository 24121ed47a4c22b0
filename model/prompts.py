"""What an agent's model is given besides the conversation: its system prompt, and the tools on offer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from .values import Json, Text, digest

SYSTEM_PROMPT = "system_prompt"  # Its key in a run's metadata.
ID_LENGTH = 16

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]\b)?(?:Z\b|[+-]\d\d:?\d\d)?"
_DATE = (
    rf"(?:[^\W\d]{{2,12}}, |(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{{0,6}} )?(?:\d{{4}}[-/]\d\d?[-/]\d\d?"
    rf"|\d\d?[./]\d\d?[./]\d{{4}}|{_MONTH} {_DAY},? \d{{4}}|{_DAY} (?:de )?[^\W\d]{{3,10}},? (?:de )?20\d\d)"
)
_PERSON = r"(?:user|customer|client|caller|guest|member|patient|employee|student|account holder)"
_NAME = r"[A-ZÀ-Þ][\w'’-]{1,30}(?: [A-ZÀ-Þ][\w'’-]{1,30}){0,3}"
_CHANGING = re.compile(
    rf"(?<!\w)(?:({_DATE}(?:(?:T|,? | at ){_CLOCK})?|\d{{4}}年\d\d?月\d\d?日|\d\d:\d\d:\d\d(?:\.\d+)?"
    r"|[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}|1\d{9}(?:\d{3}|\.\d+)?\b)"
    rf"|(?i:(?:current |local )time(?: is|:)|time is|it is now) ({_CLOCK})"
    rf"|(?i:{_PERSON}(?:['’]s)?[ _]?name[\"*]*(?: is|:| ?=)|{_PERSON}(?::| is(?: called| named)?)"
    rf"|(?:talking|speaking|chatting) (?:to|with)|assisting|helping|logged in as)[ \"*]+({_NAME})"
    rf"|(?i:(?:{_PERSON}|session|conversation|request|account|ticket)(?:['’]s)?[ _]?(?:id|e-?mail)"
    r"[\"*]*(?: is|:| ?=))[ \"*]+([\w@+-]+(?:\.[\w@+-]+)*))"
)
_ABOUT_A_PERSON = re.compile(rf"(?i){_PERSON}|tenant|e-?mail|^(first|last|full|display)?_?name$")
_SHORTEST_VALUE, _LONGEST_VALUE = 3, 100
_LONGEST_REMEMBERED = 2000


class OfferedTool(BaseModel):
    """A tool that a model could call. `agent` is the member of a team that it was offered to."""

    model_config = ConfigDict(frozen=True)

    name: Text
    description: Text | None = None
    parameters: Json = None
    agent: Text | None = None

    @cached_property
    def _digest(self) -> str:
        return digest(self.model_dump(exclude_none=True))

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self  # Many runs share it, and a schema is slow to copy.


def toolset_id(tools: Sequence[OfferedTool]) -> str | None:
    return digest([tool._digest for tool in tools])[:ID_LENGTH] if tools else None


class PromptTemplate(NamedTuple):
    """A prompt, cut at its changing parts. One of the `values` stands between each two `pieces`."""

    id: str
    pieces: Sequence[str]
    values: Sequence[str]


def filled(pieces: Sequence[str], values: Sequence[str]) -> str:
    return "".join(piece + value for piece, value in zip(pieces, [*values, ""], strict=True))


def prompt_template(prompt: str, metadata: Mapping[str, Any], *ids: str | None) -> PromptTemplate:
    """The changing parts are dates, times, ids such as `ids`, and what it or the metadata calls the user."""
    own = (value for key, value in metadata.items() if _ABOUT_A_PERSON.search(key))
    known = {
        value
        for value in (*ids, *own)
        if isinstance(value, str) and _SHORTEST_VALUE <= len(value) <= _LONGEST_VALUE and value in prompt
    }
    return _template(prompt, frozenset(known))


@lru_cache(maxsize=16)
def _template(prompt: str, known: frozenset[str]) -> PromptTemplate:
    pieces, values, done = [], [], 0
    for start, end in sorted([*_changing_parts(prompt), *_places_of(known, prompt)], key=_longest_first):
        if start >= done:
            pieces.append(prompt[done:start])
            values.append(prompt[start:end])
            done = end
    pieces.append(prompt[done:])
    return PromptTemplate(digest(pieces)[:ID_LENGTH], pieces, values)


def _longest_first(place: tuple[int, int]) -> tuple[int, int]:
    return place[0], -place[1]


def _changing_parts(prompt: str) -> Iterator[tuple[int, int]]:
    offset = 0
    for line in prompt.split("\n"):
        for start, end in (_remembered if len(line) <= _LONGEST_REMEMBERED else _in_line)(line):
            yield offset + start, offset + end
        offset += len(line) + 1


def _in_line(line: str) -> list[tuple[int, int]]:
    return [found.span(found.lastindex or 0) for found in _CHANGING.finditer(line)]


_remembered = lru_cache(maxsize=4096)(_in_line)  # Most lines are the same in every run.


def _places_of(values: frozenset[str], prompt: str) -> Iterator[tuple[int, int]]:
    # A plain word or a small number, such as the user "guest" or "100", may be in the prompt by chance.
    for value in (one for one in values if not re.fullmatch(r"[a-z]+|\d{1,4}", one)):
        start = prompt.find(value)
        while start >= 0:
            end = start + len(value)
            if not (prompt[start - 1 : start].isalnum() or prompt[end : end + 1].isalnum()):
                yield start, end
            start = prompt.find(value, end)
