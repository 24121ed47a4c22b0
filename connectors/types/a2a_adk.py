"""What Google's ADK adds to A2A: parts that are an agent's calls, results, thoughts and confirmations."""

from typing import Any

from ...model.approvals import decisions
from ...model.step import Step
from ...model.values import as_text
from ..chat import action, tool_result
from ..pauses import question
from ..transport.decoding import mapping, string

Fields = dict[str, Any]

_CONFIRMATION = "adk_request_confirmation"
# What stands for the result of a call that waits.
_NOT_YET = "This tool call requires confirmation"


def is_for_the_user(part: Fields) -> bool:
    marks = mapping(part.get("metadata"))
    return not (marks.get("adk_type") or marks.get("adk_thought"))


def step_in(part: Fields) -> Step | None:
    marks, data = mapping(part.get("metadata")), mapping(part.get("data"))
    if data.get("name") == _CONFIRMATION:
        return None
    if marks.get("adk_type") == "function_call":
        return action(data.get("name"), data.get("id"), data.get("args") or {})
    if marks.get("adk_type") == "function_response":
        error = mapping(data.get("response")).get("error")
        if as_text(error).startswith(_NOT_YET):
            return None
        return tool_result(data.get("id"), data.get("response"), bool(error), data.get("name"))
    return Step(type="thinking", content=string(part.get("text"))) if marks.get("adk_thought") else None


def confirmation_in(part: Fields) -> tuple[str, Step] | None:
    """The id of a request to confirm a call, and its question."""
    data = mapping(part.get("data"))
    if data.get("name") != _CONFIRMATION or "args" not in data:
        return None
    asked = mapping(data["args"])
    hint = mapping(asked.get("toolConfirmation")).get("hint")
    return as_text(data.get("id")), question(hint, mapping(asked.get("originalFunctionCall")).get("id"))


def confirming_parts(request_ids: list[str], reply: str) -> list[Fields]:
    """The parts that answer requests to confirm. Empty unless the reply is yes or no, or one for each."""
    outcomes = [outcome for outcome, _ in decisions(reply)]
    outcomes *= len(request_ids) if len(outcomes) == 1 else 1
    if None in outcomes or len(outcomes) != len(request_ids):
        return []
    return [
        {
            "data": {"id": request, "name": _CONFIRMATION, "response": {"confirmed": outcome == "approved"}},
            "metadata": {"adk_type": "function_response"},
        }
        for request, outcome in zip(request_ids, outcomes, strict=True)
    ]
