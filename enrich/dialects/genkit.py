"""Genkit's `genkit:*` attributes."""

from functools import partial
from typing import Any

from ...model.messages import message_text
from ...model.step import Document
from ...model.values import as_text
from ..attributes import content, count, label, mapping, structure
from ..content.chat import returned, tool_arguments
from ..observation import Dialect, Observation, token_counts


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    kind = label(attributes, "genkit:metadata:subtype", "genkit:type") or ""
    name = label(attributes, "genkit:name") or seen.span.name
    given, produced = content(attributes, "genkit:input"), content(attributes, "genkit:output")
    seen.failed = seen.failed or attributes.get("genkit:state") == "error"
    if kind == "model":
        _read_request(seen, name, given, mapping(produced))
    elif kind.partition(".")[0] == "tool":
        seen.kind, seen.tool_name, seen.arguments = "tool", name, tool_arguments(given)
        seen.result, failed = returned(produced)
        seen.failed = seen.failed or failed
        if seen.raised == "ToolInterruptError" or "genkit:metadata:interrupt" in attributes:
            seen.stop, seen.failed = "paused", False
    elif kind == "retriever":
        seen.kind, seen.name, seen.input = "retrieval", name, _text(mapping(given).get("query"))
        if isinstance(found := mapping(produced).get("documents"), list):
            ids = (label(mapping(mapping(one).get("metadata")), "id") for one in found)
            seen.documents = [
                Document(id=own, content=_text(one)) for own, one in zip(ids, found, strict=True)
            ]
    elif kind == "flow":
        seen.kind, seen.function, seen.input, seen.output = "agent", name, given, produced
    else:  # Such as `generate`, which repeats its last model call.
        seen.kind = "evaluation" if kind == "evaluator" else "workflow"
        seen.is_repeat = True


def _read_request(seen: Observation, name: str, given: Any, response: dict[str, Any]) -> None:
    plugin, _, model = name.rpartition("/")
    seen.kind, seen.model, seen.provider = "model", model, plugin or None
    seen.input = partial(_history, given)
    candidates = response.get("candidates")
    reply = mapping(candidates[0]) if isinstance(candidates, list) and candidates else response
    seen.output = [_message(reply["message"])] if "message" in reply else None
    seen.finish_reason = label(reply, "finishReason")
    seen.stop = "blocked" if seen.finish_reason == "blocked" else seen.stop
    usage = mapping(response.get("usage"))
    parts = ("input", "output", "cachedContent", "cacheWrite", "thoughts", "total")
    seen.tokens = token_counts(*(count(usage, f"{part}Tokens") for part in parts))


def _history(request: Any) -> Any:
    messages = mapping(request).get("messages")
    return [*map(_message, messages)] if isinstance(messages, list) else request


def _message(message: Any) -> Any:
    parts = mapping(message).get("content")
    return message | {"content": [*filter(None, map(_part, parts))]} if isinstance(parts, list) else message


def _part(part: Any) -> Any:
    own = {key: value for key, value in mapping(part).items() if key not in ("metadata", "custom")}
    if "reasoning" in own:
        return own | {"type": "reasoning"}
    if "data" in own:
        return {"text": as_text(own["data"])}
    if media := mapping(own.get("media")):
        return {"type": "file", "url": media.get("url"), "mime_type": media.get("contentType")}
    return own


def _text(document: Any) -> str | None:
    return message_text(structure(mapping(document).get("content")))


DIALECT = Dialect(
    marks=frozenset({"genkit:type"}),
    read=_read,
    ids={"genkit:sessionId": "conversation", "genkit:metadata:sessionId": "conversation"},
)
