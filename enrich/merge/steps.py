"""Two accounts of a run as one. Content comes from the capture; timing and hierarchy from the spans."""

from collections import defaultdict
from typing import Any

from ...model.draft import Draft, result_places
from ...model.wording import brief
from ..content.agreement import same_arguments, same_content
from ..decide.approvals import is_denial
from .pairing import Results, pair_steps

_DETAILS = ("kind", "state", "name", "outcome", "documents", "media")


def merge_steps(captured: list[Draft], traced: list[Draft], witness: str) -> tuple[list[Draft], list[str]]:
    """The captured steps in their order, with the others in place, and where the two disagree.

    `witness` names the second account in those remarks. Both lists are used up.
    """
    if not captured or not traced:
        return captured or traced, []
    our_results, their_results = results = result_places(captured), result_places(traced)
    pairs = pair_steps(captured, traced, results)
    following = _places(captured, traced, pairs, our_results, their_results)
    disagreements = []
    for ours, theirs in sorted(pairs.items()):
        for what, seen, other in _differences(captured[ours], traced[theirs]):
            disagreements.append(disagreement(what, seen, witness, other))
        _combine(captured[ours], traced[theirs])
    for ours, theirs in pairs.items():
        for side, place in ((captured, our_results.get(ours)), (traced, their_results.get(theirs))):
            if place is not None:
                _tie(side[place], captured[ours])
    merged = following.pop(-1, [])
    for place, step in enumerate(captured):
        merged.append(step)
        merged += following.get(place, ())
    return merged, disagreements


def _places(
    captured: list[Draft],
    traced: list[Draft],
    pairs: dict[int, int],
    our_results: Results,
    their_results: Results,
) -> dict[int, list[Draft]]:
    """For each captured step, the steps that follow it and that only the spans saw."""
    twins = {theirs: ours for ours, theirs in pairs.items()}
    # Between two shared steps, what only the capture saw comes first, but never the answer or a new turn.
    passed = dict.fromkeys(range(-1, len(captured)), len(captured) - 1)
    for place in reversed(range(-1, len(captured) - 1)):
        after = captured[place + 1]
        stops = place + 1 in pairs or after.type == "response" or (after.type == "user" and place >= 0)
        passed[place] = place if stops else passed[place + 1]
    # An action that only the spans saw still comes before a result that both did.
    latest = {action: twins[result] - 1 for action, result in their_results.items() if result in twins}
    following: defaultdict[int, list[Draft]] = defaultdict(list)
    reached, inside, caller = -1, -1, None
    for place, step in enumerate(traced):
        if place in twins:
            reached = max(reached, twins[place])
            if step.type == "action" and not step.depth:
                caller = twins[place]
            continue
        after_place = passed[reached]
        if step.depth and caller is not None and (result := our_results.get(caller)) is not None:
            # A sub-agent works before its caller gets the result.
            after_place = max(reached, inside) if result <= reached else min(after_place, result - 1)
            inside = after_place
        following[min(after_place, latest.get(place, after_place))].append(step)
    return following


def _differences(ours: Draft, theirs: Draft) -> list[tuple[str, Any, Any]]:
    call = " ".join(filter(None, (ours.tool_name or theirs.tool_name, ours.tool_call_id)))
    found: list[tuple[str, Any, Any]] = []
    if ours.type == "action":
        if ours.tool_name and theirs.tool_name and ours.tool_name != theirs.tool_name:
            found.append((f"name of {call}", ours.tool_name, theirs.tool_name))
        if not same_arguments(ours.arguments, theirs.arguments):
            found.append((f"arguments of {call}", ours.arguments, theirs.arguments))
    elif ours.type == "tool_result":
        if is_denial(ours) or is_denial(theirs):
            pass
        elif {ours.failed, theirs.failed} == {True, False}:
            outcomes = ["a failure" if step.failed else "a success" for step in (ours, theirs)]
            found.append((f"outcome of {call}", *outcomes))  # type: ignore[arg-type]
        elif not (ours.failed or theirs.failed or same_content(ours.result, theirs.result)):
            found.append((f"result of {call}", ours.result, theirs.result))
    elif ours.type == "user":  # Agents wrap the question in a prompt of their own.
        if (ours.content or "").strip() not in (theirs.content or "") and not same_content(
            ours.content, theirs.content
        ):
            found.append(("input", ours.content, theirs.content))
    elif ours.type in ("approval", "retrieval", "guardrail"):
        if ours.outcome and theirs.outcome and ours.outcome != theirs.outcome:
            found.append((f"outcome of the {ours.type}", ours.outcome, theirs.outcome))
    elif not same_content(ours.content, theirs.content):
        found.append(("output", ours.content, theirs.content))
    return found


def disagreement(what: str, captured: Any, witness: str, other: Any) -> str:
    return f"{what}: the capture has {brief(captured)}, {witness} {brief(other)}"


def _combine(ours: Draft, theirs: Draft) -> None:
    for name in ("content", "tool_name", "tool_call_id", "arguments", "result", "failed", "error", *_DETAILS):
        if getattr(ours, name) is None:
            setattr(ours, name, getattr(theirs, name))
    if theirs.failed:  # Many protocols cannot flag a failure, so one witness of it is enough.
        ours.failed = True
    timed = theirs.source == "spans"
    for name in ("span_id", "started_at", "duration_ms", "agent"):
        if getattr(theirs, name) is not None and (timed or getattr(ours, name) is None):
            setattr(ours, name, getattr(theirs, name))
    ours.depth = theirs.depth or ours.depth
    if timed:
        ours.source = "both"


def _tie(result: Draft, action: Draft) -> None:
    """Gives a result the marks by which its action is found."""
    result.tool_name, result.tool_call_id = action.tool_name, action.tool_call_id
    result.span_id, result.agent, result.depth = action.span_id, action.agent, action.depth
