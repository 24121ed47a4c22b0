"""The agent makes up no id."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from ..model.messages import steps_from_messages
from ..model.run import Run
from ..model.score import Score
from ..model.step import Step
from ..model.values import parse_json
from ..model.wording import counted
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import is_named, named_calls, require, require_input, whole_conversation
from .verdicts import MissingEvidence, failed, passed, quoted, step_name

_ID_KEY = re.compile(r"(^|[_.-])(?i:ids?|uuid|sku|email)$|[a-z](Id|ID)s?$|(_n|[a-z]N)(umber|o)s?$")
_ID_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w#-]{5,}|[^@\s]+@[^@\s]+\.\w+")
_TIME_OR_AMOUNT = re.compile(r"\d{4}-\d\d-\d\d.*|\d+-?[A-Za-z]{1,7}")
_PIECE = re.compile(r"[^\W\d_]+|\d+")
_LONGEST_ID = 200


class SourcedArguments(Evaluator):
    """Each id in a call's arguments came earlier from the user, a tool, a document or the instructions."""

    type = "sourced_arguments"

    tools: OneOrMore[str] = Field(default_factory=lambda: ["*"], min_length=1)
    """The tools whose calls are checked. `*` stands for any text."""
    arguments: OneOrMore[str] = Field(default_factory=list)
    """Check the arguments of these names, in place of those that look like ids."""
    ignore: OneOrMore[str] = Field(default_factory=list)
    """Names of arguments that the agent may make up, such as an idempotency key."""

    async def evaluate(self, run: Run, context: Context) -> Score:
        calls = {call.step: call for call in named_calls(run) if is_named(call, self.tools)}
        ids = {place: list(self._ids(parse_json(call.arguments), "")) for place, call in calls.items()}
        earlier = await context.earlier_turns() if any(ids.values()) else []
        seen = [*_background(run), *(text for turn in earlier for text in _whole_turn(turn))]
        for place, step in enumerate(run.steps):
            for key, value in ids.get(place, ()):
                if not any(map(_finder(value).search, seen)):
                    await _require_sources(run, place, context)
                    unseen = "" if run.metadata.get("system_prompt") else " (no system prompt was recorded)"
                    given = (
                        f"{step_name(place)} gives {step.tool_name} the {key or 'argument'} {quoted(value)}"
                    )
                    return failed(f"{given}, which appears nowhere before{unseen}", place)
            seen += _sources(step)
        if any(call.arguments is None for call in calls.values()):
            require(run, "tool_arguments")
        return passed(
            f"{counted(sum(map(len, ids.values())), 'id')} in {counted(len(calls), 'call')}, all seen before"
        )

    def _ids(self, value: Any, key: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for name, item in value.items():
                yield from () if name in self.ignore else self._ids(item, name)
        elif isinstance(value, list):
            for item in value:
                yield from self._ids(item, key)
        elif type(value) in (str, int) and _PIECE.search(text := str(value)) and len(text) <= _LONGEST_ID:
            is_id = key in self.arguments if self.arguments else _looks_like_id(key, text)
            if is_id:
                yield key, text


def _looks_like_id(key: str, text: str) -> bool:
    return bool(_ID_KEY.search(key) or (_ID_VALUE.fullmatch(text) and not _TIME_OR_AMOUNT.fullmatch(text)))


def _finder(value: str) -> re.Pattern[str]:
    """People type "ab 123" for AB-123. But 123 is not in 1234, nor AB in ABC."""
    pieces = _PIECE.findall(value)
    start, end = (r"\d" if piece.isdigit() else r"[a-z]" for piece in (pieces[0], pieces[-1]))
    between = r"[\W_]{0,3}".join(map(re.escape, pieces))
    return re.compile(rf"(?<!{start}){between}(?!{end})", re.IGNORECASE)


def _sources(step: Step) -> list[str]:
    """What the agent itself said or asked for earlier is no source."""
    if step.type == "tool_result":
        return _texts([parse_json(step.result), step.error])
    if step.type == "retrieval":
        return _texts([document.model_dump() for document in step.documents or ()])
    return _texts(step.content) if step.type in ("user", "approval") else []


def _background(run: Run) -> list[str]:
    given: list[Any] = [run.metadata, run.user_id, run.conversation_id]
    if not any(step.type == "user" for step in run.steps):
        given.append(run.input)
    if case := run.case:
        given += [[item.value for item in case.context], case.tools]
        given += [one.get("content") for one in case.history if one.get("role") in ("system", "developer")]
        given += [_sources(step) for step in steps_from_messages(case.history)]
    return _texts(given)


def _whole_turn(turn: Run) -> list[str]:
    return [*_background(turn), *(text for step in turn.steps for text in _sources(step))]


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):  # An id is often a key.
        return [*value, *_texts(list(value.values()))]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [] if value is None else [str(value)]


async def _require_sources(run: Run, place: int, context: Context) -> None:
    """Raises MissingEvidence if the id may have come from something that was not recorded."""
    turns = await whole_conversation(run, context)
    for turn in turns:
        require_input(turn, turns)
        require(turn, "tool_calls", "tool_results", "documents")
        if any(step.media for step in (turn.steps[:place] if turn is run else turn.steps)):
            raise MissingEvidence(f"the ids of {step_name(place)} may come from a picture, a file or audio")
    if turns[0].steps and turns[0].steps[0].type == "approval":
        raise MissingEvidence("the run that asked for approval is not stored")
