"""Whether a run goes on where an earlier one paused, as its first request's history shows."""

from typing import NamedTuple

from ...model.draft import Draft
from ...model.step import Outcome
from ..structure.calls import Pair, TrackedCall
from .approvals import is_denial


class Resumption(NamedTuple):
    outcome: Outcome  # What the calls show of the decision.
    without_span: list[Pair]  # The calls that waited, and that only the history shows.


def decisions_in(history: list[Draft]) -> list[Draft]:
    """Some frameworks put a person's decision into the conversation, after the call that it is about."""
    found = []
    for draft in reversed(history):
        if draft.type in ("user", "assistant", "action"):
            break
        if draft.type == "approval" and draft.outcome != "pending":
            draft.content = draft.content if draft.outcome is None else None
            found.append(draft)
    return found[::-1]


def read_resumption(
    unrun: list[Pair], ran: list[TrackedCall], decisions: list[Draft], *, is_known: bool, is_first: bool
) -> Resumption | None:
    """`ran` are the calls with a span that came before the request, and `unrun` the rest of their batch.

    A call of the batch that was neither refused nor has a span ran before the pause, and is not repeated.
    """
    answered = [(action, result) for action, result in unrun if action and result]
    refused = [pair for pair in answered if is_denial(pair[1])]
    if not (decisions or is_known or refused):
        return None
    outcomes = {decision.outcome for decision in decisions}
    if not refused and is_first:
        named = {decision.tool_call_id for decision in decisions if decision.outcome == "denied"} - {None}
        refused = [
            (action, result)
            for action, result in answered
            if action.tool_call_id in named
            or (outcomes == {"denied"} and not ran)
            or (result.failed and outcomes != {"approved"})
        ]
    for action, _ in refused:
        action.state = "denied"
    if refused or any(call.action.state or (call.result and is_denial(call.result)) for call in ran):
        return Resumption("denied", [*refused])
    # Where tools have no spans, the history alone shows that an approved call ran.
    return Resumption("approved", [*answered] if outcomes == {"approved"} and is_first and not ran else [])
