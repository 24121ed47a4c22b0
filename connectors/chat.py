"""Chat messages as steps, in the shapes of OpenAI, Anthropic, Bedrock, LangChain and AG-UI."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..model.step import Step
from ..model.values import as_text, parse_json
from .result import AgentResult
from .tokens import read_usage, total
from .transport.decoding import mapping, mappings, string

Message = dict[str, Any]

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "function": "tool"}
_SPEAKERS = ("user", "assistant", "tool", "system", "developer", "reasoning")
_LANGCHAIN_TYPES = ("human", "ai", "AIMessageChunk", "tool", "system")


def role_of(message: Message) -> str | None:
    role = string(message.get("role")) or string(message.get("type"))
    return _ROLES.get(role or "", role)


def is_message(value: Any) -> bool:
    fields = mapping(value)
    said = fields.keys() & {"content", "tool_calls", "toolCalls"}
    return bool(said) and (
        role_of(fields) in _SPEAKERS if "role" in fields else fields.get("type") in _LANGCHAIN_TYPES
    )


def as_messages(values: Any) -> list[Message]:
    """LangChain also takes a message as a (role, text) pair."""
    listed = values if isinstance(values, list) else []
    pairs = [{"role": v[0], "content": v[1]} if isinstance(v, list) and len(v) == 2 else v for v in listed]
    return [message for message in pairs if is_message(message)]


def text_of(content: Any) -> str:
    """The words in a message's content, without its reasoning, calls and pictures."""
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    return "".join(_words(block) or "" for block in content)


def _words(block: Any) -> str | None:
    if isinstance(block, dict):
        return string(block.get("text")) if block.get("type", "text") in ("text", "output_text") else None
    return string(block)


def action(name: Any, call_id: Any, arguments: Any) -> Step:
    return Step(
        type="action",
        tool_name=string(name),
        tool_call_id=_id(call_id),
        arguments={} if arguments == "" else parse_json(arguments),
    )


def tool_result(call_id: Any, content: Any, failed: bool | None, name: Any = None) -> Step:
    if isinstance(content, list) and content and all(_words(block) is not None for block in content):
        content = "\n".join(_words(block) or "" for block in content)
    elif isinstance(content, list) and len(content) == 1 and mapping(content[0]).keys() == {"json"}:
        content = content[0]["json"]
    return Step(
        type="tool_result",
        tool_name=string(name),
        tool_call_id=_id(call_id),
        result=content,
        failed=failed,
        error=as_text(content) if failed and content else None,
    )


def _id(value: Any) -> str | None:
    return None if value in (None, "") else as_text(value)


def message_steps(message: Message) -> list[Step]:
    """System messages give none. Whether words are the response is settled when the run ends."""
    role, content = role_of(message), message.get("content")
    if role == "tool":
        status = message.get("status")
        failed = True if message.get("error") else status == "error" if status else None
        step = tool_result(
            message.get("tool_call_id") or message.get("toolCallId"), content, failed, message.get("name")
        )
        if message.get("error") not in (None, "", "error", True):
            step.error = as_text(message["error"])
        return [step]
    if role == "reasoning":
        return [Step(type="thinking", content=text)] if (text := text_of(content)) else []
    if role not in ("user", "assistant"):
        return []
    extras = mapping(message.get("additional_kwargs")) | message
    reasoning = string(extras.get("reasoning_content")) or string(extras.get("reasoning"))
    steps = [Step(type="thinking", content=reasoning)] if reasoning else []
    steps += _content_steps(
        content if isinstance(content, list) else [text_of(content or message.get("refusal"))], role
    )
    in_content = {step.tool_call_id for step in steps if step.type == "action"}  # LangChain lists them twice.
    for key in ("tool_calls", "toolCalls", "invalid_tool_calls"):
        for call in mappings(message.get(key)):
            function = mapping(call.get("function")) or call
            step = action(
                function.get("name"), call.get("id"), function.get("arguments", function.get("args"))
            )
            if step.tool_call_id not in in_content:
                steps.append(step)
    return steps


def _content_steps(blocks: list[Any], role: str) -> Iterator[Step]:
    words: list[str] = []
    for block in [*blocks, None]:
        if (text := _words(block)) is not None:
            words.append(text)
        elif (step := _block_step(mapping(block))) or block is None:
            if "".join(words).strip():
                yield Step(type="user" if role == "user" else "assistant", content="".join(words))
            words = []
            if step:
                yield step


def _block_step(block: dict[str, Any]) -> Step | None:
    kind = string(block.get("type")) or ""
    if kind.endswith("tool_use"):
        # While LangChain streams, the arguments gather beside an empty `input`.
        return action(block.get("name"), block.get("id"), block.get("partial_json") or block.get("input"))
    if kind.endswith("tool_result"):
        return tool_result(block.get("tool_use_id"), block.get("content"), bool(block.get("is_error")))
    if use := mapping(block.get("toolUse")):
        return action(use.get("name"), use.get("toolUseId"), use.get("input"))
    if result := mapping(block.get("toolResult")):
        return tool_result(result.get("toolUseId"), result.get("content"), result.get("status") == "error")
    thought = (
        string(block.get("thinking"))
        or string(block.get("reasoning"))
        or string(mapping(mapping(block.get("reasoningContent")).get("reasoningText")).get("text"))
        or "\n".join(text_of(part.get("text")) for part in mappings(block.get("summary")))
    )
    return Step(type="thinking", content=thought) if thought else None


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
    usages = [
        read_usage(message.get("usage_metadata") or mapping(message.get("metadata")).get("usage"))
        for message in messages
        if role_of(message) == "assistant"
    ]
    models = (
        string(mapping(message.get("response_metadata")).get("model_name")) for message in reversed(messages)
    )
    return AgentResult(
        trajectory=[step for message in messages for step in message_steps(message)],
        usage=total(usages, llm_calls=len([usage for usage in usages if usage])),
        model=next(filter(None, models), None),
    )
