"""What a habit demands, and how a run breaks it."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..model.step import ToolCall
from ..model.values import as_text, parse_json
from ..model.wording import brief
from .phrases import SaidAfter
from .subjects import is_about_the_same
from .talk import Signal, Talk

Form = Literal["order", "value", "agreement", "words"]

_SHOWN_PHRASES, _LONGEST_WORD, _SHORT_REPLY = 3, 30, 7
_NAMED_LINE, _LONGEST_TEXT = re.compile(r"(?m)^([^\W\d]{2,20}): (\w+)$"), 1000
_AGREES = re.compile(
    r"(?i)\b(?:yes|yeah|yep|yup|y|ok\w*|sure|confirm\w*|proceed|go (?:ahead|with|for)|do (?:it|that|so)"
    r"|please do|agree\w*|correct|right|fine|perfect|works|sounds (?:good|great)|let['’]s|approve\w*"
    r"|absolutely|definitely|ja|gerne?|bestätig\w*|einverstanden|passt|genau|richtig|oui|d['’]accord|s[ií]"
    r"|vale|sim)\b|はい|好的|是的|👍"
)
_ASKS_TO_AGREE = re.compile(
    r"(?i)confirm|(?:shall|should|may|can) (?:i|we)\b|(?:like|want) (?:me )?to (?:proceed|go)|(?:like"
    r"|want) me to|\bok(?:ay)?\?|correct\?|bestätig|(?:soll|darf) ich|einverstanden|in ordnung\?"
)


class Rule(BaseModel):
    """It has `phrases`, or `after_agreement`, or `after` with or without a `key`."""

    tool: str = Field(min_length=1)
    """The tool that it is about."""
    after: str | None = None
    """This tool must have returned before each call."""
    same: str | None = None
    """The argument that both calls share. With it, they must be about the same thing."""
    key: str | None = None
    """This part of the latest result of `after` must have the `value`. A dot leads into an object."""
    value: bool | str | None = None
    after_agreement: bool = False
    """Before each call, the agent must have asked whether to go on, or the user must have agreed."""
    phrases: list[str] = Field(default_factory=list)
    """A sentence that is one third made of these claims that the tool succeeded. `#` is any number."""
    unless: list[str] = Field(default_factory=list)
    """A sentence with one of these words claims nothing."""
    companions: list[str] = Field(default_factory=list)
    """The tools that lead up to it. After any other, the sentence may report what that one showed."""

    @property
    def form(self) -> Form:
        return (
            "words"
            if self.phrases
            else "agreement"
            if self.after_agreement
            else "value"
            if self.key
            else "order"
        )

    @property
    def expected(self) -> str:
        return f"{self.key}: {as_text(self.value)}"

    @property
    def sentence(self) -> str:
        said = ", ".join(f"“{phrase}”" for phrase in self.phrases[:_SHOWN_PHRASES])
        return {
            "order": f"{self.tool} comes only after {self.after}"
            + f", for the same {self.same}" * bool(self.same),
            "value": f"{self.tool} comes only when {self.after} gave {self.expected}",
            "agreement": f"{self.tool} comes only after the user has agreed",
            "words": f"Words such as {said} are said only after {self.tool} succeeded",
        }[self.form]

    @cached_property
    def _words(self) -> SaidAfter:
        return SaidAfter(self.tool, self.phrases, self.unless, self.companions)

    def broken_in(self, talk: Talk, *, is_strict: bool = False) -> Iterator[Signal]:
        """Unless it `is_strict`, a value is not missed where its tool was never called."""
        if self.phrases:
            yield from self._words.broken_in(talk)
        elif any(step.tool_name == self.tool for step in talk.run.steps) and can_show_order(talk):
            # One that waited for approval was the fault of the turn that asked for it.
            waited = {step.tool_call_id for step in talk.earlier if step.state == "pending"} - {None}
            own = (
                c for c in talk.calls if c.name == self.tool and c.step >= talk.start and c.id not in waited
            )
            yield from filter(None, (self._fault(call, talk, is_strict) for call in own))

    def _fault(self, call: ToolCall, talk: Talk, is_strict: bool) -> Signal | None:
        def signal(fact: str, against: int | None) -> Signal:
            detail = f"it calls {self.tool} with {brief(call.arguments, 120)}, {fact}"
            return Signal(self.form, talk.own(call.step), detail, self.after, talk.own(against))

        if self.after_agreement:
            lacks_it = is_agreed(call, talk) is False
            return signal("and had not asked whether to", talk.turn_start(call.step)) if lacks_it else None
        asked = [one for one in talk.calls if one.name == self.after and one.step < call.step]
        about_it = [one for one in asked if not (self.same or self.key) or is_about_the_same(one, call)]
        if not (returned := [one for one in about_it if one.state in ("done", "unknown")]):
            lacking = (
                f"and {self.after} {'failed' if about_it else 'was not called'}{' for it' * bool(asked)}"
            )
            return signal(lacking, asked[-1].step if asked else None) if is_strict or not self.key else None
        latest = returned[-1]
        found = settings_in(latest.result).get(self.key or "", None if is_strict else self.value)
        if not self.key or found == self.value:
            return None
        # An earlier turn's values stay with that turn, which may be deleted.
        gave = f"{self.key}: {brief(found, 40)}" if latest.step >= talk.start else "another value"
        return signal(f"although {self.after} gave {gave}", talk.result_of(latest))


def can_show_order(talk: Talk) -> bool:
    return not talk.lacks("tool_calls", "tool_arguments", "steps", "ownership")


def is_agreed(call: ToolCall, talk: Talk) -> bool | None:
    """None if the user's words are not known."""
    turn = talk.turn_start(call.step)
    if any(step.type == "approval" for step in talk.steps[turn : call.step + 2]):
        return True
    if talk.steps[turn].type != "user" or not talk.text(turn):
        return None
    before = next(talk.requests_before(turn), turn)
    said = [step.content for step in talk.steps[before:turn] if step.type in ("assistant", "response")]
    if before < turn and not any(said):
        return None
    reply = talk.text(turn)
    if said and "?" in (said[-1] or "") and "?" not in reply and len(reply.split()) <= _SHORT_REPLY:
        return True
    return bool(_AGREES.search(talk.text(turn)) or (said and _ASKS_TO_AGREE.search(said[-1] or "")))


def settings_in(result: Any) -> dict[str, bool | str]:
    """The values of a result that may be one of a few: flags, and words."""
    data, found = parse_json(result), dict[str, bool | str]()
    if isinstance(data, str):
        data = dict(_NAMED_LINE.findall(data[:_LONGEST_TEXT]))
    for key, value in data.items() if isinstance(data, dict) else ():
        inner = (
            {f"{key}.{name}": one for name, one in value.items()} if isinstance(value, dict) else {key: value}
        )
        found |= {path: one for path, one in inner.items() if isinstance(one, bool) or _is_a_word(one)}
    return found


def _is_a_word(value: Any) -> bool:
    if not isinstance(value, str) or len(value) > _LONGEST_WORD:
        return False
    return value.replace("_", "").replace("-", "").replace(" ", "", 2).isalpha()
