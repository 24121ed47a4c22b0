"""A streamed reply that was recorded piece by piece, made whole."""

from itertools import groupby, pairwise
from typing import Any

from ...model.draft import Draft
from ...model.values import parse_json
from ..attributes import first, label, mapping

_SENTENCE_ENDS = (*".!?:。！？)`", '"')


def sent_events(text: str) -> list[Any] | None:
    """The data of server-sent events, if that is what the text is."""
    lines = text.splitlines() if text.startswith(("data: {", "data:{", "event: ")) else ()
    events = [parse_json(line[5:]) for line in lines if line.startswith("data:")]
    return [event for event in events if isinstance(event, dict)] or None


def message_of_deltas(events: list[Any]) -> dict[str, Any] | None:
    """The message that OpenAI's chunks or Anthropic's events add up to."""
    words: list[str] = []
    calls: dict[str | None, dict[str, Any]] = {}
    for event in map(mapping, events):
        choices = event.get("choices")
        choice = mapping(choices[0]) if isinstance(choices, list) and choices else {}
        delta = {} if choice.get("index") else mapping((choice or event).get("delta"))
        words.append(label(delta, "content", "text") or "")
        pieces = [*map(mapping, listed)] if isinstance(listed := delta.get("tool_calls"), list) else []
        if (block := mapping(event.get("content_block"))).get(
            "type"
        ) == "tool_use" or "partial_json" in delta:
            pieces.append(event | block | delta)
        for piece in pieces:
            piece = piece | mapping(piece.get("function"))
            call = calls.setdefault(label(piece, "index", "id"), {"arguments": ""})
            call |= {key: piece[key] for key in ("id", "name") if piece.get(key)}
            call["arguments"] += label(piece, "arguments", "partial_json") or ""
    if not (any(words) or calls):
        return None
    return {"role": "assistant", "content": "".join(words), "tool_calls": [*calls.values()]}


def with_joined_chunks(drafts: list[Draft], messages: list[Any]) -> list[Draft]:
    """The drafts of a reply that may list one message for each chunk."""
    if any(draft.type in ("user", "tool_result", "system") for draft in drafts):
        return drafts  # A conversation.
    # Gemini has one message in a reply, so several are always chunks.
    is_stream = all(
        first(mapping(one), "role") == "model" or "candidates" in mapping(one) for one in messages
    )
    joined: list[Draft] = []
    for (kind, _), group in groupby(drafts, lambda draft: (draft.type, draft.agent)):
        pieces = [*group]
        if kind in ("assistant", "thinking") and (
            text := whole_text([d.content or "" for d in pieces], is_stream)
        ):
            pieces[0].content = text
            del pieces[1:]
        joined += pieces
    return joined


def whole_text(pieces: list[str], is_stream: bool = False) -> str | None:
    """None if each piece is a text of its own. Chunks break off in mid-sentence, or grow."""
    if len(pieces) < 2:
        return None
    pairs = [*pairwise(filter(None, pieces))]
    if pairs and all(later.startswith(earlier) for earlier, later in pairs):
        return pairs[-1][1]
    if is_stream or any(earlier[-1] == " " or later[0] == " " for earlier, later in pairs):
        return "".join(pieces)
    # Chinese and Japanese have no spaces to tell by.
    breaks_off = (
        pairs and all(e[-1] >= "\u3000" for e, _ in pairs) and not pairs[0][0].endswith(_SENTENCE_ENDS)
    )
    return "".join(pieces) if breaks_off and pieces[-1].endswith(_SENTENCE_ENDS) else None
