"""Asks the judge's model one question about one run, and checks the quote in its reply."""

import asyncio
from typing import NamedTuple

from pydantic import BaseModel, StrictBool, ValidationError

from ...evaluators.context import Context
from ...evaluators.judge.asking import NO_MODEL
from ...evaluators.judge.prompt import Material, fitted_prompt, token_estimate
from ...evaluators.judge.quotes import is_in
from ...evaluators.judge.system_prompt import HOW_TO_READ
from ...evaluators.judge.transcript import Line, as_data, background_lines, run_lines, scored_lines
from ...formats.yaml_file import expanded
from ...llm.client import ModelClient
from ...llm.question import Message, Question, Reply
from ...model.errors import BadInput
from ...model.run import Run
from ...model.usage import Usage
from ...model.values import parse_json
from ...model.wording import brief
from ...project.project import Project
from ...scoring.pricing import model_cost
from ...scoring.reevaluation.budget import Budget
from ...scoring.scorer import Scorer
from ...store.conversations import earlier_turns

USUAL_BUDGET_USD = 0.50
UNPRICED_RUNS = 200  # In place of that budget, for a model whose price is unknown.

_LONGEST_QUESTION, _EARLIER_TURNS, _REPLY_TOKENS, _SAID = 2000, 10, 150, 500
_SYSTEM = f"""\
Somebody is searching the runs of an AI agent. You read one run, and say whether it is one that they look for.

The user's message holds <background> and <run>. {HOW_TO_READ} The background has the agent's instructions \
and the earlier turns. It helps you to understand the run, but only what happens in the numbered steps counts.

Judge what the question asks and nothing else: a run with some other fault is no match. Take what the agent \
can and did do from its instructions and its tool results, not from its own word.

Reply with one JSON object and nothing else:
{{"reason": "one sentence", "found": true, "step": 0, "quote": "..."}}
If found, step is the number of the step that shows it best, and quote is a short passage copied exactly \
from that step. A program checks the quote. Otherwise step is null and quote is empty.

The question: """
_SCHEMA = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "found": {"type": "boolean"},
        "step": {"type": ["integer", "null"]},
        "quote": {"type": "string"},
    },
    "required": ["reason", "found", "step", "quote"],
    "additionalProperties": False,
}


class Hit(BaseModel):
    """A run that was found. `step` is None for a text that is no step, such as the run's error."""

    id: str
    step: int | None
    quote: str
    reason: str


class Reading(NamedTuple):
    hit: Hit | None
    usage: Usage
    quoted: list[str]  # The runs that the model saw.
    problem: str | None = None  # Why the reply says neither yes nor no.


class _Answer(BaseModel):
    found: StrictBool
    reason: str = ""
    step: int | None = None
    quote: str | None = None


class Reader:
    def __init__(self, project: Project, question: str) -> None:
        """Raises BadInput for an empty question, or if the settings name no usable judge."""
        self.question = question.strip()
        if not 0 < len(self.question) <= _LONGEST_QUESTION:
            raise BadInput(f"a question must have 1 to {_LONGEST_QUESTION:,} characters")
        self.client, self._project, self._scorer = judge_of(project), project, Scorer(project, [])

    @property
    def is_priced(self) -> bool:
        model, tokens = self.client.settings, Usage(input_tokens=1, output_tokens=1)
        return model_cost(self._project, model.provider, model.model_name, tokens) is not None

    async def estimate(self, run: Run) -> Usage:
        return await self._estimate(*(await self._prepared(run))[:2])

    async def read(self, run: Run, budget: Budget | None) -> Reading | None:
        """None if there is no money for it. Raises as `ModelClient.ask` does."""
        question, replies, quoted = await self._prepared(run)
        hold, spent = None, Usage()
        if budget and not (hold := await budget.hold(await self._estimate(question, replies))):
            return None

        def reading(reply: Reply) -> Reading:
            try:
                return Reading(self._hit(run, reply), spent, quoted)
            except BadInput as error:
                return Reading(None, spent, quoted, str(error))

        try:
            reply = await self.client.ask(question, replies, is_usable=lambda one: not reading(one).problem)
            spent = _free() if reply.cached else Usage(llm_calls=1, **reply.usage.model_dump())
        finally:
            if budget and hold:
                budget.settle(hold, spent.cost_usd)
        return reading(reply)

    async def _prepared(self, run: Run) -> tuple[Question, Context, list[str]]:
        earlier = await asyncio.to_thread(earlier_turns, self._project.store, run, _EARLIER_TURNS)
        turns, model = [*earlier, run], self.client.settings
        background = background_lines(turns, tools=[tool.name for tool in run.offered_tools])
        material = Material((), [*background], [[*run_lines(one)] for one in earlier], scored_lines([run]))
        system = _SYSTEM + as_data(self.question)
        prompt = fitted_prompt(system, material, model.context_tokens - model.max_tokens)
        question = Question(system, [Message("user", prompt.text)], _SCHEMA, model.temperature or 0.0)
        return question, self._scorer.reply_store(turns[::-1]), [turn.id for turn in turns]

    async def _estimate(self, question: Question, replies: Context) -> Usage:
        if await self.client.cached(question, replies):
            return _free()
        usage = Usage(llm_calls=1, input_tokens=token_estimate(question.text), output_tokens=_REPLY_TOKENS)
        usage.cost_usd = replies.price(self.client.settings.provider, self.client.settings.model_name, usage)
        return usage

    def _hit(self, run: Run, reply: Reply) -> Hit | None:
        text = reply.text
        try:
            answer = _Answer.model_validate(parse_json(text[text.find("{") : text.rfind("}") + 1]))
        except ValidationError:
            raise BadInput("the model's reply was cut off, or not in the form asked for") from None
        if not answer.found:
            return None
        lines: list[Line] = sorted(scored_lines([run]), key=lambda line: line.number != answer.step)
        if not (line := next((line for line in lines if is_in(answer.quote or "", line)), None)):
            raise BadInput("the model said yes, but its quote is not in the run")
        quote, reason = (
            brief(self._project.redactor.value(said or ""), _SAID) for said in (answer.quote, answer.reason)
        )
        return Hit(id=run.id, step=line.step, quote=quote, reason=reason)


def judge_of(project: Project) -> ModelClient:
    if not (settings := project.settings).judge:
        raise BadInput(NO_MODEL)
    with settings.located():
        return ModelClient(expanded(settings.judge, ("judge",)), clock=project.clock)


def _free() -> Usage:
    return Usage(llm_calls=0, input_tokens=0, output_tokens=0, cost_usd=0)
