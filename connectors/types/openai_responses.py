"""A chat-completions request and its reply by way of the Responses API, for models that demand it."""

from collections.abc import Iterator
from typing import Any

from ...model.wording import brief
from ..chat import Message, text_of
from ..result import AgentFailed
from ..transport.decoding import decode_json, mapping, mappings
from ..transport.web import StreamEnded, error_message
from .openai_completion import Completion

_ITEMS = "response_items"  # The key under which a message keeps the reply as it came, with its reasoning.
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


def as_responses_request(chat: dict[str, Any]) -> dict[str, Any]:
    """It keeps the defaults of chat completions: nothing is stored, and no tool's schema is strict."""
    request: dict[str, Any] = {"store": False, "include": ["reasoning.encrypted_content"]} | chat
    request.pop("stream_options", None)
    request["input"] = [item for message in request.pop("messages") for item in _items(message)]
    if "tools" in request:
        request["tools"] = [
            {"strict": False} | _flat(tool, "function") for tool in mappings(request["tools"])
        ]
    if isinstance(request.get("tool_choice"), dict):
        request["tool_choice"] = _flat(request["tool_choice"], "function")
    for limit in ("max_tokens", "max_completion_tokens"):
        if limit in request:
            request["max_output_tokens"] = request.pop(limit)
    if "response_format" in request:
        request["response_format"] = _flat(mapping(request["response_format"]), "json_schema")
    for old, group, new in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ):
        if old in request:
            request[group] = mapping(request.get(group)) | {new: request.pop(old)}
    return request


def _flat(fields: dict[str, Any], inner: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != inner} | mapping(fields.get(inner))


def _items(message: Message) -> Iterator[dict[str, Any]]:
    role, content = message.get("role"), message.get("content")
    if _ITEMS in message:
        yield from message[_ITEMS]
        return
    if role == "tool":
        call_id = message.get("tool_call_id")
        yield {"type": "function_call_output", "call_id": call_id, "output": text_of(content)}
    elif role == "user" and isinstance(content, list):
        yield {"role": role, "content": [*map(_part, mappings(content))]}
    elif text_of(content) or not message.get("tool_calls"):
        yield {"role": role, "content": text_of(content)}
    for call in mappings(message.get("tool_calls")):
        yield {"type": "function_call", "call_id": call.get("id"), **mapping(call.get("function"))}


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") == "image_url":
        image = mapping(part.get("image_url")) or {"url": part.get("image_url")}
        return {"type": "input_image", "image_url": image.get("url"), "detail": image.get("detail", "auto")}
    if part.get("type") in ("text", "file"):
        return _flat(part, "file") | {"type": f"input_{part['type']}"}
    return part


class ResponsesCompletion(Completion):
    """Reads a response as the chunks that chat completions would have sent."""

    def event(self, name: str, data: str) -> None:
        event = mapping(decode_json(data, "an event of the stream"))
        kind = event.get("type")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self._recorder.text(text_of(event.get("delta")))
        elif kind == "error":
            raise AgentFailed(error_message(event))
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self.whole(event.get("response"))
            raise StreamEnded

    def whole(self, reply: Any) -> None:
        response = mapping(reply)
        if not (response.get("error") or isinstance(response.get("output"), list)):
            raise AgentFailed(f"the answer is no response: {brief(str(reply), 200)}")
        items = self._wanted_back[_ITEMS] = mappings(response.get("output"))

        def words(kind: str, key: str) -> str:
            parts = [part for item in items if item.get("type") == kind for part in mappings(item.get(key))]
            return "".join(text_of(part.get("text") or part.get("refusal")) for part in parts)

        calls = [
            {"id": item.get("call_id"), "function": item}
            for item in items
            if item.get("type") == "function_call"
        ]
        message = {
            "content": words("message", "content").removeprefix(self._recorder.unfinished_text),
            "reasoning": words("reasoning", "summary"),
            "tool_calls": calls,
        }
        cut = _FINISH_REASONS.get(text_of(mapping(response.get("incomplete_details")).get("reason")))
        choice = {"message": message, "finish_reason": cut or ("tool_calls" if calls else "stop")}
        self._read(response | {"choices": [choice]}, "message")
