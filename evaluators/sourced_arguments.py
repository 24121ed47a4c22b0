"""The agent makes up no id."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from ..model.redaction.placeholders import PLACEHOLDER
from ..model.run import Run
from ..model.score import Score
from ..model.values import parse_json
from ..model.wording import counted
from ..signals.sources import PIECE, background, finder, sources_in, sources_of_turn
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import is_named, named_calls, require, require_input, whole_conversation
from .verdicts import MissingEvidence, failed, passed, quoted, step_name

_ID_KEY = re.compile(r"(^|[_.-])(?i:ids?|uuid|sku|email)$|[a-z](Id|ID)s?$|(_n|[a-z]N)(umber|o)s?$")
_ID_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w#-]{5,}|[^@\s]+@[^@\s]+\.\w+")
_TIME_OR_AMOUNT = re.compile(r"\d{4}-\d\d-\d\d.*|\d+-?[A-Za-z]{1,7}")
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

    def _quotes_other_runs(self) -> bool:
        return False

    async def evaluate(self, run: Run, context: Context) -> Score:
        calls = {call.step: call for call in named_calls(run) if is_named(call, self.tools)}
        ids = {place: list(self._ids(parse_json(call.arguments), "")) for place, call in calls.items()}
        earlier = await context.earlier_turns() if any(ids.values()) else []
        seen = [*background(run), *(text for turn in earlier for text in sources_of_turn(turn))]
        for place, step in enumerate(run.steps):
            for key, value in ids.get(place, ()):
                if not any(map(finder(value).search, seen)):
                    await _require_sources(run, place, context)
                    unseen = "" if run.metadata.get("system_prompt") else " (no system prompt was recorded)"
                    given = (
                        f"{step_name(place)} gives {step.tool_name} the {key or 'argument'} {quoted(value)}"
                    )
                    return failed(f"{given}, which appears nowhere before{unseen}", place)
            seen += sources_in(step)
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
        elif type(value) in (str, int) and PIECE.search(text := str(value)) and len(text) <= _LONGEST_ID:
            is_id = key in self.arguments if self.arguments else _looks_like_id(key, text)
            if is_id and not PLACEHOLDER.search(text):
                yield key, text


def _looks_like_id(key: str, text: str) -> bool:
    return bool(_ID_KEY.search(key) or (_ID_VALUE.fullmatch(text) and not _TIME_OR_AMOUNT.fullmatch(text)))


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
