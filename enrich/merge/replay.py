"""Whether the recordings answered every tool call of a replayed run, whichever witness saw the call."""

import re
from collections.abc import Sequence
from typing import Any

from ...model.case import RecordedTool
from ...model.conversation import is_final_turn
from ...model.divergence import REPLAY_GAP, RecordingsUsed, divergence_of, recordings_used
from ...model.messages import message_steps
from ...model.run import Run
from ...model.step import ToolCall, tool_calls
from ...model.values import as_text
from ...model.wording import brief
from ..content.agreement import same_arguments, same_content

_REDACTED = re.compile(r"\[\w+:[0-9a-f]{12}\]")


def check_replay(run: Run) -> None:
    """Makes the run an error, with the gap `recordings`, if a real tool may have run in it."""
    if not (used := recordings_used(run)):
        return
    if call := _unanswered_call(run, used):
        name = brief(call.name or "a tool")
        cause = f"no recording answered the agent's call of {name}, so its real tool may have run"
    elif _ignored_recordings(run, used):
        cause = (
            "the agent never used `context.recorded_tools`, and neither its result nor its spans show "
            "its tool calls, so its real tools may have run"
        )
    else:
        return
    run.gaps.append(f"{REPLAY_GAP}: {cause}")
    run.status, run.error = "error", cause


def _unanswered_call(run: Run, used: RecordingsUsed) -> ToolCall | None:
    assert run.case
    recordings = dict(enumerate(run.case.recorded_tools or ()))
    left = [recordings[place] for place in used.now if place in recordings]
    past = [recordings[place] for place in used.earlier if place in recordings] + [
        RecordedTool.model_construct(name=call.name or "", arguments=call.arguments)
        for call in tool_calls([step for message in run.case.history for step in message_steps(message)])
    ]
    was_cut_short = run.status != "ok" or run.stop_reason or divergence_of(run)
    not_run = ("pending", "denied", "unknown") if was_cut_short else ("pending", "denied")
    calls = [call for call in run.tool_calls if call.state not in not_run and not call.kind]
    # A call without a span of its own may be one of the conversation so far, which the agent tells again.
    for call in sorted(calls, key=lambda call: call.duration_ms is None):
        if recording := _recording_of(call, left):
            left.remove(recording)
        elif not (_was_refused(call, used) or (call.duration_ms is None and _recording_of(call, past))):
            return call
    return None


def _recording_of(call: ToolCall, recordings: Sequence[RecordedTool]) -> RecordedTool | None:
    """An agent may rewrite the model's arguments before it looks them up, so the result is proof too."""
    named = [one for one in recordings if call.name in (one.name, None)]
    alike = [one for one in named if same_arguments(_unredacted(one.arguments), call.arguments)] or [
        one
        for one in named
        if None not in (one.result, call.result) and same_content(one.result, call.result)
    ]
    return min(alike, key=lambda one: one.arguments is None, default=None)


def _unredacted(arguments: Any) -> Any:
    """Another store's mark for a secret differs from this one's."""
    if not isinstance(arguments, dict):
        return arguments
    return {key: value for key, value in arguments.items() if not _REDACTED.search(as_text(value))}


def _was_refused(call: ToolCall, used: RecordingsUsed) -> bool:
    """Whether it ended in NoRecording, or the framework rejected the arguments of a wrapped tool."""
    refusal = used.refused.get(call.name or "")
    if call.state == "failed":
        return refusal is not None or call.name in used.wrapped
    # Some frameworks hand an exception's text to the model as the result.
    return refusal is not None and refusal in as_text(call.result)


def _ignored_recordings(run: Run, used: RecordingsUsed) -> bool:
    has_ended = run.status == "ok" and not run.stop_reason and is_final_turn(run)
    is_aware = used.now or used.earlier or used.refused or used.wrapped
    return bool(has_ended and not is_aware and run.case and run.case.recorded_tools and run.gap("tool_calls"))
