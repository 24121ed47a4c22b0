"""A call that ends with a question to a person, and the call that brings their decision."""

from typing import Any

from ..model.step import Step, pair_results
from ..model.values import as_text
from .result import AgentResult
from .transport.decoding import mapping, string


def question(asked: Any, call_id: Any = None) -> Step:
    content = None if asked is None else as_text(asked)
    return Step(type="approval", outcome="pending", content=content, tool_call_id=string(call_id))


def graph_questions(interrupts: Any) -> list[Step]:
    """From LangGraph's `__interrupt__`."""
    listed = interrupts if isinstance(interrupts, list) else [interrupts]
    return [question(mapping(asked).get("value", asked)) for asked in listed]


def question_text(questions: list[Step]) -> str:
    return "\n".join(filter(None, (asked.content for asked in questions)))


def paused(result: AgentResult, questions: list[Step]) -> AgentResult:
    """The result of an agent that waits. Its output is what it asks, if it has words for that."""
    result.stop_reason = "paused"
    result.output = question_text(questions) or None
    if result.trajectory is not None:
        result.trajectory = [*result.trajectory, *questions]
    return result


def resumed(steps: list[Step], before: list[Step]) -> list[Step]:
    """The steps after a pause: the decision, the calls that waited for it, and what is new.

    Some agents give only the results of those calls, and others the whole turn again. The decision's words
    are the prompt, which enrichment fills in.
    """
    if steps and steps[0].type == "approval" and steps[0].outcome != "pending":
        return steps
    results = pair_results(before)
    waited = [before[place] for place, result in results.items() if result is None]
    steps = _without_replay(steps, waited, {before[place].tool_call_id for place in results} - {None})
    asked_again = {step.tool_call_id for step in steps if step.type == "action"}
    answered = {step.tool_call_id for step in steps if step.type == "tool_result"} - asked_again
    carried = [call.model_copy(update={"state": None}) for call in waited if call.tool_call_id in answered]
    decision = Step(type="approval")
    if len(waited) == 1:
        decision.tool_name, decision.tool_call_id = waited[0].tool_name, waited[0].tool_call_id
    return [decision, *carried, *steps]


def _without_replay(steps: list[Step], waited: list[Step], earlier_ids: set[str | None]) -> list[Step]:
    open_ids = {call.tool_call_id for call in waited} - {None}
    done_ids = earlier_ids - open_ids
    start = next((at for at, step in enumerate(steps) if step.tool_call_id in open_ids), 0)
    # What follows the model's next words is new, even if the model uses an id again.
    end = start
    while end < len(steps) and steps[end].tool_call_id in earlier_ids:
        end += 1
    return [step for step in steps[start:end] if step.tool_call_id not in done_ids] + steps[end:]
