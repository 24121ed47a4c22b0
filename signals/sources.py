"""Where the values in a call's arguments may have come from."""

import re
from typing import Any

from ..model.messages import steps_from_messages
from ..model.run import Run
from ..model.step import Step
from ..model.values import parse_json

PIECE = re.compile(r"[^\W\d_]+|\d+")


def finder(value: str) -> re.Pattern[str]:
    """People type "ab 123" for AB-123. But 123 is not in 1234, nor AB in ABC."""
    pieces = PIECE.findall(value)
    start, end = (r"\d" if piece.isdigit() else r"[a-z]" for piece in (pieces[0], pieces[-1]))
    between = r"[\W_]{0,3}".join(map(re.escape, pieces))
    return re.compile(rf"(?<!{start}){between}(?!{end})", re.IGNORECASE)


def sources_in(step: Step) -> list[str]:
    """What the agent itself said or asked for earlier is no source."""
    if step.type == "tool_result":
        return _texts([parse_json(step.result), step.error])
    if step.type == "retrieval":
        return _texts([document.model_dump() for document in step.documents or ()])
    return _texts(step.content) if step.type in ("user", "approval") else []


def background(run: Run) -> list[str]:
    given: list[Any] = [run.metadata, run.user_id, run.conversation_id]
    if not any(step.type == "user" for step in run.steps):
        given.append(run.input)
    if case := run.case:
        given += [[item.value for item in case.context], case.tools]
        given += [one.get("content") for one in case.history if one.get("role") in ("system", "developer")]
        given += [sources_in(step) for step in steps_from_messages(case.history)]
    return _texts(given)


def sources_of_turn(turn: Run) -> list[str]:
    return [*background(turn), *(text for step in turn.steps for text in sources_in(step))]


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):  # An id is often a key.
        return [*value, *_texts(list(value.values()))]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [] if value is None else [str(value)]
