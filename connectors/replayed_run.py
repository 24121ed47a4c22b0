"""What a replay adds to an agent's result."""

from typing import Any

from ..model.divergence import DIVERGED, RECORDINGS_USED, Divergence, RecordingsUsed
from ..model.step import Step
from ..model.values import as_text
from .chat import action, tool_result
from .replay import Event, RecordedFailure, RecordedTools, all_recordings, end_turn
from .result import AgentResult


def recorded_answer(tools: RecordedTools, call: Step) -> tuple[Step, str]:
    """The result of an action as a step, and as text for the model. Raises NoRecording."""
    try:
        result, failed = tools.call(call.tool_name or "", call.arguments), False
    except RecordedFailure as failure:
        result, failed = str(failure), True
    return tool_result(call.tool_call_id, result, failed, call.tool_name), as_text(result)


def after_history(steps: list[Step], history: list[dict[str, Any]]) -> list[Step]:
    """The steps after the case's history, which an agent that returns its whole turn repeats."""
    last = history[-1].get("tool_call_id")
    given = (at for at, step in enumerate(steps) if step.type == "tool_result" and step.tool_call_id == last)
    return steps[next(given, -1) + 1 :] if last else steps


def note_replay(result: AgentResult, tools: RecordedTools) -> None:
    """Notes what the agent used of the recordings, for enrichment to hold against the calls of its run.

    It marks a divergence too, which is no failure of the agent even if it raised because of it.
    """
    earlier, now = end_turn(tools)
    refused = [event for event in now if "refusal" in event]
    result.metadata[RECORDINGS_USED] = RecordingsUsed(
        now=[event["place"] for event in now if "place" in event],
        earlier=[event["place"] for event in earlier if "place" in event],
        refused={event["name"]: event["refusal"] for event in refused},
        wrapped=sorted({event["wrapped"] for event in earlier + now if "wrapped" in event}),
    ).model_dump(mode="json", exclude_defaults=True)
    if not _mark_divergence(result, now):
        return
    last, answered = refused[0], [event for event in now if "place" in event]
    if sum(step.type == "action" for step in result.trajectory or ()) <= len(answered):
        # The agent was stopped before it could tell its steps.
        result.trajectory = [step for call in (*answered, last) for step in _steps(call, tools)]


def note_divergence(result: AgentResult, tools: RecordedTools) -> None:
    """Ends the turn of a replay whose steps are known already."""
    _mark_divergence(result, end_turn(tools)[1])


def _mark_divergence(result: AgentResult, events: list[Event]) -> bool:
    result.metadata.pop(DIVERGED, None)
    if not (last := next((event for event in events if "refusal" in event), None)):
        return False
    answered = [(event["name"], event["arguments"]) for event in events if "place" in event]
    repeats = answered.count((last["name"], last["arguments"]))
    divergence = Divergence(tool=last["name"], arguments=last["arguments"], repeats=repeats)
    result.metadata[DIVERGED] = divergence.model_dump(mode="json", exclude_defaults=True)
    result.metadata.pop("traceback", None)
    result.status, result.error = "ok", None
    return True


def _steps(call: Event, tools: RecordedTools) -> list[Step]:
    asked = action(call["name"], None, call["arguments"])
    if "place" not in call:
        return [asked]
    recording = all_recordings(tools)[call["place"]]
    failed = recording.get("error") is not None
    return [asked, tool_result(None, recording.get("error" if failed else "result"), failed, call["name"])]
