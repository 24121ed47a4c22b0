"""Reads a provider's response, for the frameworks that drop some of it, or count unreported tokens as 0."""

import json
from typing import Any

from .messages import Reply, Tokens


def read_response(body: dict[str, Any]) -> Reply:
    """Everything but the tool calls, which the framework reads. An unknown shape gives an empty reply."""
    if "choices" in body:
        return openai_reply(body)
    if "candidates" in body:
        return gemini_reply(body)
    return anthropic_reply(body) if body.get("type") == "message" else Reply()


def openai_reply(body: dict[str, Any]) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    return Reply(
        text=choice["message"].get("content") or "",
        thinking=choice["message"].get("reasoning_content") or "",
        tokens=Tokens(
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            cache_read_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
        ),
        id=body.get("id"),
        model=body.get("model"),
        finish_reason=choice.get("finish_reason"),
    )


def anthropic_reply(body: dict[str, Any]) -> Reply:
    blocks, usage = body["content"], body.get("usage") or {}
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        thinking="\n".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
        tokens=Tokens(
            input_tokens=with_extras(usage.get("input_tokens"), read, written),
            output_tokens=usage.get("output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
        ),
        id=body.get("id"),
        model=body.get("model"),
        finish_reason=body.get("stop_reason"),
    )


def gemini_reply(body: dict[str, Any]) -> Reply:
    candidate, usage = body["candidates"][0], body.get("usageMetadata") or {}
    parts = [part for part in (candidate.get("content") or {}).get("parts") or [] if part.get("text")]
    return Reply(
        text="".join(part["text"] for part in parts if not part.get("thought")),
        thinking="\n".join(part["text"] for part in parts if part.get("thought")),
        tokens=Tokens(
            input_tokens=usage.get("promptTokenCount"),
            output_tokens=with_extras(usage.get("candidatesTokenCount"), usage.get("thoughtsTokenCount")),
            cache_read_tokens=usage.get("cachedContentTokenCount"),
            reasoning_tokens=usage.get("thoughtsTokenCount"),
        ),
        id=body.get("responseId"),
        model=body.get("modelVersion"),
        finish_reason=candidate.get("finishReason"),
    )


def with_extras(count: int | None, *extras: int | None) -> int | None:
    return None if count is None else count + sum(extra or 0 for extra in extras)


def read_arguments(written: Any) -> Any:
    """A tool call's arguments as a dict, if they are one or are empty. Otherwise, as they were written."""
    try:
        arguments = (json.loads(written or "{}") if isinstance(written, str) else written) or {}
    except ValueError:
        return written
    return arguments if isinstance(arguments, dict) else written
