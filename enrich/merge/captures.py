"""The captures of one run as one."""

from collections.abc import Iterable

from ...model.capture import Capture
from ...model.draft import Draft, draft_of
from ...model.values import to_nanos
from ..content.agreement import same_content
from ..decide.approvals import begins_with_decision, word_decision
from .steps import disagreement, merge_steps

_TRUST = {"connector": 0, "transcript": 1, "api": 2}


def distinct_captures(captures: Iterable[Capture]) -> list[Capture]:
    """The most trusted first, and of equals the latest."""
    listed = list(captures)
    if len(listed) < 2:
        return listed
    by_id = {capture.id: capture for capture in listed}

    def rank(key: str) -> tuple[int, int, int, str]:
        capture = by_id[key]
        ended = to_nanos(capture.ended_at) if capture.ended_at else 0
        return _TRUST[capture.origin], -ended, -len(capture.steps or ()), key

    return [by_id[key] for key in sorted(by_id, key=rank)]


def combined(captures: list[Capture]) -> Capture:
    """Each field from the first capture that has it. Steps and scores are merged elsewhere."""
    if len(captures) == 1:
        return captures[0]
    fields = {name: value for capture in reversed(captures) for name, value in capture if value is not None}
    fields["metadata"] = {key: value for c in reversed(captures) for key, value in c.metadata.items()}
    fields["tags"] = [tag for capture in captures for tag in capture.tags or ()]
    return captures[0].model_copy(update=fields)


def captured_steps(captures: list[Capture], whole: Capture, resumed: bool) -> tuple[list[Draft], list[str]]:
    """The steps of all captures, framed by the question and the answer, and where captures disagree.

    If the spans show that the run was `resumed`, its input is a decision and no question.
    """
    steps: list[Draft] = []
    disagreements = [
        disagreement(name, getattr(whole, name), "another has", getattr(capture, name))
        for capture in captures[1:]
        for name in ("input", "output")
        if not same_content(getattr(whole, name), getattr(capture, name))
    ]
    for capture in captures:
        steps, found = merge_steps(steps, [draft_of(step) for step in capture.steps or ()], "another has")
        disagreements += found
    if resumed and whole.input and not begins_with_decision(steps):
        steps = [step for step in steps if step.type != "user" or step.content != whole.input]
        steps.insert(0, Draft("approval", source="capture"))
    if begins_with_decision(steps):
        word_decision(steps[0], whole.input)
    elif whole.input and not any(step.type == "user" and not step.depth for step in steps):
        steps.insert(0, Draft("user", whole.input, source="capture"))
    if whole.output and not any(step.type == "response" for step in steps):
        if not (steps and steps[-1].type == "assistant" and steps[-1].content == whole.output):
            steps.append(Draft("assistant", whole.output, source="capture"))
        if (
            whole.status in (None, "ok") and whole.stop_reason != "cancelled"
        ):  # What a run wrote before it broke off is no answer.
            steps[-1].type = "response"
    return steps, disagreements
