"""The messages that an agent hands back: which are this turn's, and what they used."""

from collections.abc import Sequence
from typing import Any

from ..model.draft import step_of
from ..model.message_parts import answered, called
from ..model.messages import as_message, known_role, message_steps, message_text
from ..model.step import Step
from ..model.values import as_text
from .result import AgentResult
from .tokens import read_usage, total
from .transport.decoding import mapping, string

Message = dict[str, Any]

# In the Responses API, calls and their results stand between the messages.
_ITEMS = ("_call", "_call_output", "_approval_request", "_approval_response")


def role_of(message: Message) -> str | None:
    found = as_message(message)
    return found and found[0]


def is_message(value: Any) -> bool:
    found = as_message(value)
    said = found and found[1].keys() & {"content", "parts", "tool_calls", "toolCalls", "function_call"}
    return bool(found and said and known_role(found[0]))


def as_messages(values: Any) -> list[Message]:
    """LangChain also takes a message as a (role, text) pair."""
    listed = values if isinstance(values, list) else []
    pairs = [{"role": v[0], "content": v[1]} if isinstance(v, list) and len(v) == 2 else v for v in listed]
    if not any(map(is_message, pairs)):
        return []
    return [item for item in pairs if is_message(item) or as_text(mapping(item).get("type")).endswith(_ITEMS)]


def text_of(content: Any) -> str:
    return message_text(content) or ""


def action(name: Any, call_id: Any, arguments: Any) -> Step:
    return step_of(called(string(name), _id(call_id), arguments))


def tool_result(call_id: Any, content: Any, failed: bool | None, name: Any = None) -> Step:
    return step_of(answered(_id(call_id), string(name), content, failed))


def _id(value: Any) -> str | None:
    return None if value in (None, "") else as_text(value)


def after_prompt(messages: Sequence[Message], prompt: str | None) -> list[Message]:
    """What a whole conversation gained in this turn.

    An agent may write user messages to itself, so the prompt is sought before the user's last words are.
    """
    spoken = [
        (place, text_of(message.get("content")))
        for place, message in enumerate(messages)
        if role_of(message) == "user"
        and not any(step.type == "tool_result" for step in message_steps(message))
    ]
    places = [place for place, text in spoken if text == prompt] or [place for place, _ in spoken] or [-1]
    return list(messages[places[-1] + 1 :])


def read_messages(messages: Sequence[Message]) -> AgentResult:
    """One turn's messages, with the tokens and the model that they name."""
    replies = [
        (read_usage(message.get("usage_metadata") or mapping(message.get("metadata")).get("usage")), message)
        for message in messages
        if role_of(message) == "assistant"
    ]
    # A graph may write messages of its own, which name no model.
    usages = [usage for usage, message in replies if usage or _model_of(message)]
    return AgentResult(
        trajectory=[step for message in messages for step in message_steps(message)],
        usage=total(usages, llm_calls=len(usages)),
        model=next(filter(None, map(_model_of, reversed(messages))), None),
    )


def _model_of(message: Message) -> str | None:
    return string(mapping(message.get("response_metadata")).get("model_name"))
