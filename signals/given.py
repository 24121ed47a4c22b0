"""What the agent had been given when it answered."""

import re
from functools import cached_property
from typing import Any

import msgspec

from ..model.redaction.placeholders import PLACEHOLDER
from .numbers import WITH_DIGITS, Figure, every_number
from .sources import background, finder
from .talk import Talk
from .tools import is_refused, may_act

_IS_CUT = re.compile(r"(?i)truncated|(?:…|\.\.\.)\W{0,3}$")
_MOST_CHARACTERS = 200_000


class Given:
    """What it said in earlier turns counts, or one invention would be many."""

    def __init__(self, talk: Talk, place: int) -> None:
        self._talk, self._place, self._steps = talk, place, talk.steps[:place]
        turn, parts = talk.turn_start(place), list[Any]()
        for at, step in enumerate(self._steps):
            if step.type == "tool_result":
                parts += [step.result, step.error]
            elif step.type == "retrieval":
                parts += [[one.id, one.content, one.source] for one in step.documents or ()]
            elif step.type in ("user", "approval") or (at < turn and step.type != "thinking"):
                parts.append(step.content)
        texts, size = [], 0
        for text in map(_text_of, filter(None, reversed(parts))):
            if (size := size + len(text)) > _MOST_CHARACTERS:
                break
            texts.append(text)
        self._is_too_much, self.in_steps = size > _MOST_CHARACTERS, "\n".join(reversed(texts))

    def lacks_as_spelt(self, numbers: list[str]) -> set[str]:
        """The quick look, which settles most answers. Very much text is taken to have any number."""
        return {one for one in set(numbers) if not (self._is_too_much or _has_digits(self.in_steps, one))}

    def has_as_spelt(self, figure: Figure) -> bool:
        return not self.lacks_as_spelt(WITH_DIGITS.findall(figure.written))

    def has_id(self, value: str) -> bool:
        """An id may gain a prefix on its way into an answer."""
        digits = max(re.findall(r"\d+", value), key=len)
        pattern = finder(digits if len(digits) > 3 and value.endswith(digits) else value)
        return any(map(pattern.search, (self.in_run, *background(self._talk.run), self._in_prompts)))

    def has(self, figure: Figure) -> bool:
        return figure.is_among(self._numbers)

    def prompts_have(self, figure: Figure) -> bool:
        return figure.is_among(every_number(self._in_prompts))

    @cached_property
    def in_run(self) -> str:
        """With its instructions and tools, and the arguments of the calls that were carried out."""
        run, place = self._talk.run, self._place
        made = [
            c.arguments for c in self._talk.calls if c.step < place and not (may_act(c) and is_refused(c))
        ]
        tools = [[tool.description, tool.parameters] for tool in run.offered_tools]
        context = [item.value for item in run.case.context] if run.case else []
        others = (run.metadata.get("system_prompt"), run.member_prompts, run.input, made, tools, context)
        return "\n".join([self.in_steps, *map(_text_of, others)])

    @property
    def is_all_known(self) -> bool:
        results = (step.result for step in self._steps if isinstance(step.result, str))
        return not (
            None in self._told
            or PLACEHOLDER.search(self.in_steps)
            or any(step.media for step in self._steps)
            or any(_IS_CUT.search(result[-60:]) for result in results)
            or any(call.state == "unknown" for call in self._talk.calls if call.step < self._place)
        )

    @cached_property
    def _numbers(self) -> set[float]:
        return every_number(self.in_run)

    @cached_property
    def _told(self) -> list[str | None]:
        told = list(dict.fromkeys(self._talk.prompted.texts()))
        return told if sum(len(text or "") for text in told) <= _MOST_CHARACTERS else [None]

    @cached_property
    def _in_prompts(self) -> str:
        return "\n".join(filter(None, self._told))


def _has_digits(text: str, number: str) -> bool:
    """Not as a part of a longer number, or of a name."""
    at = text.find(number)
    while (
        at >= 0
        and len(number) < 4
        and (text[at - 1 : at].isalnum() or text[(end := at + len(number)) : end + 1].isdigit())
    ):
        at = text.find(number, at + 1)
    return at >= 0


def _text_of(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
