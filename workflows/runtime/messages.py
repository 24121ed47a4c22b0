"""What a model said."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ToolRequest:
    """A call of a tool. `arguments` is a dict, unless the model wrote something else."""

    id: str
    name: str
    arguments: Any
    result: str | None = None
    failed: bool = False


@dataclass
class Tokens:
    """The input includes what was cached, and the output the reasoning. What was not reported is None."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass
class Reply:
    text: str = ""
    thinking: str = ""
    calls: list[ToolRequest] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    id: str | None = None
    model: str | None = None
    finish_reason: str | None = None


def text_message(role: str, text: str) -> dict[str, Any]:
    """As the GenAI conventions write it, like the functions below."""
    return {"role": role, "parts": [{"type": "text", "content": text}] if text else []}


def answer_message(text: str) -> dict[str, Any]:
    return text_message("assistant", text) | {"finish_reason": "stop"}


def reply_message(reply: Reply) -> dict[str, Any]:
    message = text_message("assistant", reply.text)
    for call in reply.calls:
        message["parts"].append(
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        )
    return message


def result_message(call: ToolRequest) -> dict[str, Any]:
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call.id, "response": call.result}]}
