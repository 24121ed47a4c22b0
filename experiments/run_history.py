"""What was said and done in runs, as the chat messages of a case's history."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..model.approvals import decisions, listed_requests
from ..model.run import Run
from ..model.step import Step, pair_results
from ..model.values import as_text

_DECISION_WORDS = {"approved": "yes", "denied": "no"}


def asked_at(run: Run) -> list[int]:
    """The places where the user speaks. A deeper `user` step is an agent's prompt to a sub-agent."""
    return [place for place, step in enumerate(run.steps) if step.type == "user" and not step.depth]


def decision_of(run: Run) -> Step | None:
    """The decision that a run opens with, if it resumes a paused one."""
    for step in run.steps:
        if step.type == "approval" and step.outcome != "pending":
            return step
        if step.type not in ("action", "approval"):
            break
    return None


def reply_to_pause(paused: Run, resumed: Run) -> str | None:
    """The decision that resumed a run, in the form that its agent takes."""
    made = [step for step in resumed.steps if step.type == "approval" and step.outcome != "pending"]
    asked = [step for step in paused.steps if step.type == "approval" and step.outcome == "pending"]
    if any(listed_requests(step.content) for step in asked):
        parts = [part for step in made for _, part in decisions(step.content)]
        if all(isinstance(part, dict) for part in parts):
            return as_text({"decisions": parts})
    return made[0].content or _DECISION_WORDS.get(made[0].outcome or "") or resumed.input


def whole_steps(run: Run) -> list[Step]:
    """Its steps, with the input and the answer even if no step holds them.

    The question of a pause and the decision on it are no chat messages, so they are not added.
    """
    types = {step.type for step in run.steps if step.content and not step.depth}
    before = [] if "user" in types or decision_of(run) else [Step(type="user", content=run.input)]
    has_answer = "response" in types or run.stop_reason == "paused"
    return [*before, *run.steps, *([] if has_answer else [Step(type="response", content=run.output)])]


def unrecorded(run: Run) -> list[str]:
    """What the history lacks of an earlier turn."""
    steps = [step for step in whole_steps(run) if not step.depth]
    lacks = {
        "input": any(step.type == "user" and step.content is None for step in steps),
        "answer": run.status == "ok" and any(s.type == "response" and s.content is None for s in steps),
        "tool results": run.gap("tool_results"),
    }
    names = " and ".join(name for name, is_lacking in lacks.items() if is_lacking)
    return [f"the {names} of the earlier run {run.id[:8]}, which telemetry does not show"] if names else []


def messages_of(steps: Sequence[Step], turn: int) -> Iterator[dict[str, Any]]:
    """The steps as chat messages, each call followed by its result under a new id, as model APIs want.

    What a sub-agent said and did is left out: its caller saw only the result.
    """
    results = pair_results(steps)
    for place, step in enumerate(steps):
        if step.depth:
            continue
        if step.type in ("user", "assistant", "response") and step.content:
            yield {"role": "user" if step.type == "user" else "assistant", "content": step.content}
        elif step.type == "action" and step.tool_name and (answered := results[place]) is not None:
            answer, call_id = steps[answered], f"call_{turn}_{place}"
            function = {
                "name": step.tool_name,
                "arguments": json.dumps(step.arguments or {}, ensure_ascii=False),
            }
            call = {"id": call_id, "type": "function", "function": function}
            yield {"role": "assistant", "content": None, "tool_calls": [call]}
            result = answer.error or "" if answer.result is None else as_text(answer.result)
            yield {"role": "tool", "tool_call_id": call_id, "content": result}
