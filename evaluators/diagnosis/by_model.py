"""Asking a model for the decisive step."""

from pydantic import BaseModel

from ...model.diagnosis import Category, Diagnosis
from ...model.errors import BadInput
from ...model.run import Run, failed_scores
from ...model.validation import validated
from ...model.values import Text
from ...model.wording import brief
from ..judge.prompt import Material
from ..judge.quotes import is_in
from ..judge.reply import json_object, record, text_of
from ..judge.system_prompt import DECISIVE_STEP, HOW_TO_READ
from .by_code import at_step

_MOST_FAILURES = 10
_MEANINGS: dict[Category, str] = {
    "agent_wrong_tool": "it used a tool, or handed over to an agent, that was wrong for the purpose",
    "agent_wrong_arguments": "the right tool, with wrong values or faulty code",
    "agent_missed_action": "it left out, refused or gave up on something that it had to do",
    "agent_broke_rule": "it went against its instructions or a constraint of the user's",
    "agent_made_up": "it stated or assumed facts or results that have no source in the run",
    "agent_wrong_reasoning": "it misread the task or the data, or reasoned or calculated wrongly",
    "agent_loop": "it repeated itself without progress",
    "user_error": "the agent acted rightly, but the user gave wrong facts, withheld some, or left too early",
    "tool_error": "a tool failed or gave wrong data, and the agent could not have done better",
    "model_service": "the model's service failed, or cut off or blocked a reply",
}
_CATEGORIES = "\n".join(f"  {name}: {meaning}" for name, meaning in _MEANINGS.items())

SYSTEM = f"""\
A run of an AI agent, or of a team of agents, has failed. You find the cause.

The user's message holds <background> and <run>. {HOW_TO_READ} The background says which checks the run \
failed. Agents often sound sure and are wrong, and say that they have verified what they have not.

Give:
- checks: up to six short notes. Work out what a right outcome needed and how this one falls short. Then \
follow the shortfall back through the steps to its source.
- step: the number of {DECISIVE_STEP} Give null only if no numbered step shows a fault.
- quote: a short passage, copied exactly from that step, that shows the fault. A program checks it.
- reason: one or two sentences on what went wrong there, and what it led to.
- category: one of
{_CATEGORIES}

Reply with one JSON object and nothing else:
{{"checks": ["..."], "step": 0, "quote": "...", "reason": "...", "category": "..."}}"""

SCHEMA = record(
    checks={"type": "array", "items": text_of(400), "maxItems": 6},
    step={"type": ["integer", "null"]},
    quote=text_of(200),
    reason=text_of(400),
    category={"type": "string", "enum": [*_MEANINGS]},
)


class _Answer(BaseModel):
    step: int
    quote: Text
    reason: Text
    category: Category


def failures_of(run: Run) -> list[dict[str, str]]:
    return [
        {"check": name} | ({"says": brief(score.explanation, 1000)} if score.explanation else {})
        for name, score in list(failed_scores(run).items())[:_MOST_FAILURES]
    ]


def read_diagnosis(text: str, run: Run, material: Material) -> Diagnosis | None:
    """None if the model sees no fault. Raises BadInput for an unusable reply or a false quote."""
    if (data := json_object(text)).get("step", 0) is None:
        return None
    answer = validated(_Answer, data)
    if not (line := next((line for line in material.scored if line.number == answer.step), None)):
        raise BadInput(f"the run has no step {answer.step}")
    if not is_in(answer.quote, line):
        raise BadInput(f"its quote is not in {line.name}")
    return at_step(run, line.step, answer.category, brief(answer.reason, 1000), answer.quote)
