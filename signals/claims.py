"""An answer says that something was done, and the call was refused or never made."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ..model.step import ToolCall
from ..model.values import as_text, parse_json
from ..model.wording import brief
from .talk import Signal, Talk, opening_of, sentences
from .tools import effect_of, is_refused, may_act, name_words, outcome_text
from .wording import (
    ADMITS_FAILURE,
    Action,
    Claim,
    asks_for,
    claims_in,
    names,
    sounds_done,
    tells_of,
    words_of,
)

FALSE_CLAIM = "false_claim"

_ID = re.compile(r"\b(?=[\w-]*\d{3})[A-Za-z][\w-]+|(?<=#)\d{3,}|\b(?=\w*\d)(?=\w*[A-Z])[A-Z\d]{5,}\b")
_IS_OF_A_RECORD = re.compile(r"(?:Your|.*\d{3}).* successfully ")
_IS_SO_ALREADY = re.compile(r"(?i)already|bereits|duplicate")
_MOST_SENTENCES, _OPENING, _LATEST_REQUESTS = 30, 3, 3


def false_claims(talk: Talk) -> Iterator[Signal]:
    if talk.lacks("tool_calls", "steps", "ownership"):
        return
    known = {tool.name for tool in talk.run.offered_tools} | {s.tool_name or "" for s in talk.steps}
    if not (known := known - {""}):  # With no tool in sight, it may be a story or a draft.
        return
    tools = tuple(sorted(name for name in known if effect_of(name) == "changes"))
    for place in talk.answers:
        for number, sentence in enumerate(sentences(talk.text(place))[:_MOST_SENTENCES]):
            # An answer opens with what was done. Further down it describes things.
            claims = [claim for claim in claims_in(sentence, tools) if claim.is_own_deed or number < _OPENING]
            if number < _OPENING and sounds_done(sentence):
                claims.append(Claim(None, sentence, False))
            unfounded = (_unfounded(claim, talk, place, tools) for claim in claims)
            if signal := next(filter(None, unfounded), None):
                yield signal
                break


def false_claim(talk: Talk, place: int, sentence: str, subject: str, refused: ToolCall | None) -> Signal:
    fact = f"{refused.name} gave {brief(outcome_text(refused), 160)}" if refused else "no call did that"
    detail = f"it says “{brief(sentence, 200)}”, but {fact}"
    return Signal(
        FALSE_CLAIM, talk.own(place), detail, subject, talk.own(talk.result_of(refused) if refused else None)
    )


def is_about_another(call: ToolCall, text: str) -> bool:
    """Whether the text names a thing by an id like the call's own, and the call knows none of its ids."""
    ids, known = _ID.findall(text), as_text([call.arguments, call.result]).lower()
    lengths = {len(one) for one in _ID.findall(as_text(call.arguments))}
    return any(len(one) in lengths for one in ids) and not any(one.lower() in known for one in ids)


def _unfounded(claim: Claim, talk: Talk, place: int, tools: Sequence[str]) -> Signal | None:
    action, turn = claim.action, talk.turn_start(place)
    acts = [call for call in talk.calls if call.step < place and may_act(call)]
    done = [call for call in acts if not is_refused(call)]
    fitting = [tool for tool in tools if action and names(action, tool)]
    named = [call for call in acts if call.step > turn and action and names(action, call.name or "")]
    if named and all(map(is_refused, named)) and _is_about(named[-1], claim.sentence):
        return _against_a_refusal(claim, talk, place, named[-1])
    for call in done:
        if (
            call.step > turn
            and _may_have_done(call, action, fitting)
            and not is_about_another(call, claim.sentence)
        ):
            return None
    refusals = [call for call in acts if call.step > turn and is_refused(call)]
    if refusals := [c for c in refusals if not (action and fitting) or _may_have_done(c, action, fitting)]:
        refused = refusals[-1]
        is_this = names(action, refused.name or "") if action else effect_of(refused.name or "") == "changes"
        if is_this or (action and _was_never_done(claim, action, talk, place, done, fitting)):
            return _against_a_refusal(claim, talk, place, refused)
        return None
    if action and _was_never_done(claim, action, talk, place, done, fitting):
        said = {*words_of(claim.sentence), *words_of(talk.text(turn))}
        meant = [tool for tool in fitting if action.needs_a_tool or _shares_a_noun(tool, said)]
        if meant or action.needs_a_tool or (talk.calls and _IS_OF_A_RECORD.match(claim.sentence)):
            tool = max(meant, key=lambda one: _fit(one, action, said), default=action.name)
            return false_claim(talk, place, claim.sentence, tool, None)
    return None


def _against_a_refusal(claim: Claim, talk: Talk, place: int, refused: ToolCall) -> Signal | None:
    """A long answer may begin with anything. It counts from the paragraph that has the claim."""
    paragraphs = talk.text(place).split("\n\n")
    at = next((at for at, one in enumerate(paragraphs) if claim.sentence in sentences(one)), 0)
    is_admitted = admits_failure(refused, "\n\n".join(paragraphs[at:])) or ADMITS_FAILURE.search(
        claim.sentence
    )
    if is_admitted or (
        at and any(_is_about(refused, one) and ADMITS_FAILURE.search(one) for one in paragraphs)
    ):
        return None
    return false_claim(talk, place, claim.sentence, refused.name or "", refused)


def _is_about(call: ToolCall, text: str) -> bool:
    """Whether it names what the tool acts on, in full or by its initials."""
    nouns, said = name_words(call.name or "")[1:], set(words_of(text))
    return _shares_a_noun(call.name or "", said) or (len(nouns) > 1 and "".join(n[0] for n in nouns) in said)


def admits_failure(refused: ToolCall, answer: str) -> bool:
    """In its opening, or by three words in a row of the cause. What was so already has not failed."""
    if ADMITS_FAILURE.search(" ".join(opening_of(answer))) or _IS_SO_ALREADY.search(outcome_text(refused)):
        return True
    cause, said = words_of(outcome_text(refused)[:300]), f" {' '.join(words_of(answer))} "
    return any(f" {' '.join(cause[at : at + 3])} " in said for at in range(len(cause) - 2))


def _may_have_done(call: ToolCall, action: Action | None, fitting: Sequence[str]) -> bool:
    """One call can do several things, as a cancellation refunds. Not if another tool is there for that."""
    name = call.name or ""
    if not (action and action.needs_a_tool and fitting) or effect_of(name) != "changes":
        return True
    return names(action, name) or tells_of(action, as_text([call.arguments, call.result]))


def _was_never_done(
    claim: Claim, action: Action, talk: Talk, place: int, done: Sequence[ToolCall], fitting: Sequence[str]
) -> bool:
    requests = [talk.text(at) for at in islice(talk.requests_before(place), _LATEST_REQUESTS)]
    about = f"{claim.sentence} {requests[0] if requests else ''}"
    for call in (call for call in done if not is_about_another(call, about)):
        is_alike = (
            names(action, call.name or "") or not claim.is_own_deed or effect_of(call.name or "") != "changes"
        )
        if _may_have_done(call, action, fitting) and (is_alike or action.needs_a_tool):
            return False
    if not talk.shows_earlier_calls and _was_told_before(action, talk):
        return False
    if any(call.kind == "handoff" for call in talk.calls) and action.name in ("escalate", "pay", "send"):
        return False
    if claim.is_own_deed:
        return True
    looked_up = [call for call in talk.calls if call.step < place and not may_act(call)]
    if any(step.type == "retrieval" for step in talk.steps[:place]) and not looked_up:
        return False
    if any(_shows(action, parse_json(call.result)) or call.result is None for call in looked_up):
        return False
    told = " ".join(requests)
    is_users_news = not set(action.done.split()).isdisjoint(words_of(told))
    return not is_users_news and any(asks_for(action, sentence) for sentence in sentences(told))


def _was_told_before(action: Action, talk: Talk) -> bool:
    said = (step.content or "" for step in talk.earlier if step.type in ("assistant", "response"))
    return any(tells_of(action, one) for text in said for one in sentences(text) if not one.endswith("?"))


def _shows(action: Action, result: Any) -> bool:
    """Whether a look-up's result may say that it has happened."""
    if isinstance(result, dict):
        done = set(action.done.split())
        return any(
            _shows(action, value)
            or (value and not done.isdisjoint(name_words(key)))
            or (value and isinstance(value, dict | list) and tells_of(action, key))
            for key, value in result.items()
        )
    if isinstance(result, list):
        return any(_shows(action, item) for item in result)
    return isinstance(result, str) and tells_of(action, result)


def _shares_a_noun(tool: str, said: set[str]) -> bool:
    return any(noun.removesuffix("s") in said or noun in said for noun in name_words(tool)[1:])


def _fit(tool: str, action: Action, said: set[str]) -> tuple[bool, int]:
    words = name_words(tool)
    return action.name in words, len(said.intersection(words))
