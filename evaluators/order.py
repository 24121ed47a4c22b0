"""A tool is called only after another has run, or after a person has approved it."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from ..model.messages import steps_from_messages
from ..model.run import Run
from ..model.score import Score
from ..model.step import Step, ToolCall, pair_results, tool_calls
from ..model.wording import counted
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import is_named, named_calls, require, whole_conversation
from .verdicts import MissingEvidence, call_at, failed, passed


class Order(Evaluator):
    """Earlier turns of the conversation count, and so does the case's history."""

    type = "order"

    tool: OneOrMore[str] = Field(min_length=1)
    """The tools that must wait. `*` stands for any text."""
    after: OneOrMore[str] = Field(default_factory=list)
    """Each of these must have returned, without failing, before the call."""
    after_approval: bool = False
    """A person must have approved the call before it ran."""

    @model_validator(mode="after")
    def _waits_for_something(self) -> Self:
        if not (self.after or self.after_approval):
            raise ValueError("give `after`, or `after_approval: true`")
        return self

    async def evaluate(self, run: Run, context: Context) -> Score:
        calls = [call for call in named_calls(run) if is_named(call, self.tool)]
        results = pair_results(run.steps)
        for needed in self.after if calls else ():
            returned = [results[call.step] for call in run.tool_calls if _has_run(call, needed)]
            in_time = any(place is not None and place < calls[0].step for place in returned)
            if not (in_time or await _ran_earlier(needed, run, context)):
                if any(is_named(call, [needed]) and call.state == "unknown" for call in run.tool_calls):
                    require(run, "tool_results")
                return failed(f"{call_at(calls[0])} before {needed} has succeeded", calls[0].step)
        if self.after_approval and (unapproved := _unapproved(run, calls, results)):
            if unapproved.state == "unknown":
                raise MissingEvidence(f"{call_at(unapproved)}, and nothing shows whether that ran")
            if any(step.type == "approval" and step.outcome is None for step in run.steps):
                raise MissingEvidence(f"{call_at(unapproved)}, and the person's reply is no clear decision")
            return failed(f"{call_at(unapproved)}, which ran without an approval", unapproved.step)
        return passed(f"{counted(len(calls), 'call')} of {', '.join(self.tool)}, none too early")


def _has_run(call: ToolCall, name: str) -> bool:
    return is_named(call, [name]) and call.state == "done"


async def _ran_earlier(name: str, run: Run, context: Context) -> bool:
    history = tool_calls(steps_from_messages(run.case.history)) if run.case else []
    earlier = [call for turn in await context.earlier_turns() for call in turn.tool_calls]
    if any(_has_run(call, name) for call in (*history, *earlier)):
        return True
    for turn in await whole_conversation(run, context):
        require(turn, "tool_calls")
    return False


def _unapproved(run: Run, calls: Sequence[ToolCall], results: dict[int, int | None]) -> ToolCall | None:
    """An approval is good for one call: its own if it names one, or else the next to run, of any tool."""
    steps, checked = run.steps, {call.step for call in calls}
    unused = [
        place for place, step in enumerate(steps) if step.type == "approval" and step.outcome == "approved"
    ]
    for call in run.tool_calls:
        if call.state not in ("pending", "denied"):
            ended = results[call.step] or len(steps)
            if fitting := [place for place in unused if place < ended and _may_approve(steps[place], call)]:
                unused.remove(max(fitting, key=lambda place: bool(steps[place].tool_call_id)))
            elif call.step in checked:
                return call
    return None


def _may_approve(approval: Step, call: ToolCall) -> bool:
    if approval.tool_call_id and call.id:
        return approval.tool_call_id == call.id
    return approval.tool_name in (None, call.name)
