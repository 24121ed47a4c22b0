"""What a replay adds to an agent's result."""

from typing import Any

from ..model.divergence import DIVERGED, Divergence
from ..model.step import Step, tool_calls
from ..model.values import as_text
from .chat import action, tool_result
from .replay import RecordedFailure, RecordedTools, turn_calls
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


def note_replay(result: AgentResult, tools: RecordedTools, *, other_calls: bool) -> None:
    """Marks a divergence, which is no failure of the agent even if it raised because of it.

    Unless `other_calls` are to be expected, an agent that ignored the recordings is an error.
    """
    result.metadata.pop(DIVERGED, None)
    if not (calls := turn_calls(tools)):
        made = tool_calls(result.trajectory or [])
        ran = [call.name for call in made if call.state == "done" and not call.kind]
        if ran and not other_calls and result.status == "ok":
            result.status = "error"
            result.error = f"the agent ran its own {ran[0]}: pass its calls to `context.recorded_tools`"
        return
    *answered, last = calls
    if "result" in last or "error" in last:
        return
    repeats = sum((call["name"], call["arguments"]) == (last["name"], last["arguments"]) for call in answered)
    divergence = Divergence(tool=last["name"], arguments=last["arguments"], repeats=repeats)
    result.metadata[DIVERGED] = divergence.model_dump(mode="json", exclude_defaults=True)
    result.metadata.pop("traceback", None)
    result.status, result.error = "ok", None
    if sum(step.type == "action" for step in result.trajectory or ()) < len(calls):
        # The agent was stopped before it could tell its steps.
        result.trajectory = [step for call in calls for step in _steps(call)]


def _steps(call: dict[str, Any]) -> list[Step]:
    asked = action(call["name"], None, call["arguments"])
    if "error" in call:
        return [asked, tool_result(None, call["error"], True, call["name"])]
    return [asked, tool_result(None, call["result"], False, call["name"])] if "result" in call else [asked]
