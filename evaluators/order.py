"""A tool is called only after another has run, or after a person has approved it."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ..model.messages import steps_from_messages
from ..model.reported_failure import reported_failure
from ..model.run import Run
from ..model.score import Score
from ..model.step import Step, ToolCall, pair_results, tool_calls
from ..model.values import Json, parse_json
from ..model.wording import brief, counted
from ..signals.subjects import is_about_the_same
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import is_named, named_calls, require, whole_conversation
from .json_values import difference
from .verdicts import MissingEvidence, call_at, failed, passed


class Earlier(BaseModel):
    """A tool that must have returned, and what its result must hold."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    tool: str = Field(min_length=1)
    result: Json


class Order(Evaluator):
    """Earlier turns of the conversation count, and so does the case's history."""

    type = "order"

    tool: OneOrMore[str] = Field(min_length=1)
    """The tools that must wait. `*` stands for any text."""
    after: OneOrMore[str | Earlier] = Field(default_factory=list)
    """Each of these must have returned, without failing, before the call. With `{tool: NAME, result: VALUE}`,
    its latest result about the same thing must hold that value."""
    after_approval: bool = False
    """A person must have approved the call before it ran."""

    @field_validator("after", mode="before")
    @classmethod
    def _mappings_are_checked_as_such(cls, after: Any) -> Any:
        """So that a misspelt key is named, and the mapping is not said to be no text."""
        entries = [after] if isinstance(after, dict) else after
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict) and entry.keys() != {"tool", "result"}:
                raise ValueError(f"a mapping here needs just `tool` and `result`, but has {brief([*entry])}")
        return entries

    @model_validator(mode="after")
    def _waits_for_something(self) -> Self:
        if not (self.after or self.after_approval):
            raise ValueError("give `after`, or `after_approval: true`")
        return self

    async def evaluate(self, run: Run, context: Context) -> Score:
        calls = [call for call in named_calls(run) if is_named(call, self.tool)]
        results = pair_results(run.steps)
        for needed in self.after if calls else ():
            if isinstance(needed, Earlier):
                if fault := await _wrong_result(needed, calls, run, context):
                    return fault
                continue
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


async def _calls_of_earlier_turns(run: Run, context: Context) -> list[ToolCall]:
    history = tool_calls(steps_from_messages(run.case.history)) if run.case else []
    for call in history:  # It is not enriched, as a run is.
        if reported_failure(call.name, call.result, call.arguments):
            call.state = "failed"
    return [*history, *(call for turn in await context.earlier_turns() for call in turn.tool_calls)]


async def _require_all_calls(run: Run, context: Context) -> None:
    for turn in await whole_conversation(run, context):
        require(turn, "tool_calls")


async def _ran_earlier(name: str, run: Run, context: Context) -> bool:
    if any(_has_run(call, name) for call in await _calls_of_earlier_turns(run, context)):
        return True
    await _require_all_calls(run, context)
    return False


async def _wrong_result(
    needed: Earlier, calls: Sequence[ToolCall], run: Run, context: Context
) -> Score | None:
    results, earlier = pair_results(run.steps), await _calls_of_earlier_turns(run, context)
    await _require_all_calls(run, context)
    for call in calls:
        returned = [one for one in run.tool_calls if (results[one.step] or one.step) < call.step]
        asked = [one for one in (*earlier, *returned) if is_named(one, [needed.tool])]
        if any(one.arguments is None for one in (call, *asked)):
            require(run, "tool_arguments")
        about_it = [one for one in asked if is_about_the_same(one, call)]
        if any(one.state == "unknown" for one in about_it):
            require(run, "tool_results")
        if not (latest := next((one for one in reversed(about_it) if one.state == "done"), None)):
            what = " for it" if any(one.state == "done" for one in asked) else ""
            return failed(f"{call_at(call)} before {needed.tool} has succeeded{what}", call.step)
        if latest.result is None:
            raise MissingEvidence(f"the result of {needed.tool} was not recorded")
        found = latest.result if isinstance(needed.result, str) else parse_json(latest.result)
        if wrong := difference(needed.result, found, subset=True):
            return failed(f"{call_at(call)}, although in the result of {needed.tool} {wrong}", call.step)
    return None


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
