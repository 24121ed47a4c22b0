"""What a person's reply to a paused agent means."""

import re
from typing import Any

from .lookup import first
from .step import Outcome
from .values import parse_json

_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(
        ("yes", "y", "true", "ok", "okay", "approve", "approved", "accept", "accepted"), "approved"
    ),
    **dict.fromkeys(("allow", "confirm", "confirmed", "continue", "proceed", "edit", "go ahead"), "approved"),
    **dict.fromkeys(("no", "n", "false", "deny", "denied", "reject", "rejected", "decline"), "denied"),
    **dict.fromkeys(("declined", "refuse", "refused", "cancel", "cancelled", "ignore", "abort"), "denied"),
}
_FLAGS = ("approved", "approve", "is_approved", "confirmed", "accepted", "allow")
_CHOICES = ("type", "action", "decision", "response", "answer", "status")
_INTERRUPT_ID = re.compile("[0-9a-f]{32}")
# "No, too late" refuses. "No problem" does not.
_OPENING = re.compile(r"\W{0,9}(go ahead|[a-z]{1,10})(?: please| thanks| it)?\s?(?:[,.!:;-]|$)")


def decisions(reply: Any) -> list[tuple[Outcome | None, Any]]:
    """Each decision in a reply, with the part of the reply that says so. Its outcome is None if unclear."""
    data = parse_json(reply)
    if isinstance(data, dict) and data and all(_INTERRUPT_ID.fullmatch(key) for key in data):
        data = [*data.values()]
    found = []
    for item in data if isinstance(data, list) and data else [data]:
        several = item.get("decisions") if isinstance(item, dict) else None
        found += [(_outcome(one), one) for one in (several if isinstance(several, list) else [item])]
    return found or [(None, reply)]


def listed_requests(question: Any) -> int:
    """How many calls LangChain's HumanInTheLoopMiddleware asks about. 0 for any other question."""
    asked = parse_json(question)
    requests = asked.get("action_requests") if isinstance(asked, dict) else None
    return len(requests) if isinstance(requests, list) else 0


def _outcome(reply: Any) -> Outcome | None:
    if isinstance(reply, dict):
        flag = first(reply, *_FLAGS)
        reply = first(reply, *_CHOICES) if flag is None else flag
    if isinstance(reply, bool):
        return "approved" if reply else "denied"
    opening = _OPENING.match(reply.strip().lower()) if isinstance(reply, str) else None
    return _OUTCOMES.get(opening[1]) if opening else None
