"""The `judge` evaluator."""

import asyncio
from typing import Any, Literal, NamedTuple

from pydantic import Field, PrivateAttr, field_validator

from ...llm.client import ModelClient
from ...llm.question import Message, Question, Reply, TooLong
from ...model.errors import BadInput, SpanjudgeError
from ...model.run import Run, is_final_turn
from ...model.score import Score
from ...model.usage import Usage, summed_usage
from ...model.validation import choices
from ..base import Evaluator
from ..context import Context
from ..evidence import expectation, require, whole_conversation
from ..verdicts import MissingEvidence, quoted
from .grading import GradingScheme, graded, majority
from .prompt import SYSTEM, fitted_prompt, token_estimate
from .reply import Opinion, read_opinion, reply_schema
from .rubrics import DEFAULT_RUBRIC, RUBRICS, Rubric
from .transcript import Line, background_lines, run_lines, scored_lines

NO_MODEL = 'no judge model is configured: add `judge: {model: "openai:NAME"}` to the suite or the settings'

_SAMPLING_TEMPERATURE = 0.7
_REFITS = 5
_REPLY_TOKENS_PER_CRITERION = 150


class _Material(NamedTuple):
    criteria: tuple[str, ...]
    background: list[Line]
    earlier: list[list[Line]]
    scored: list[Line]


class Judge(Evaluator):
    """A model rates each of the case's `expected_outcomes`, or each criterion of a rubric, with quotes."""

    type = "judge"

    rubric: list[str] | str | None = Field(None, min_length=1)
    """Criteria to rate in place of the case's outcomes, or task_completion, grounded or tool_choice."""
    scope: Literal["run", "conversation"] = "run"
    """run: earlier turns are background. conversation: they are scored with this one."""
    threshold: float = Field(0.7, gt=0, le=1)
    partial_credit: float = Field(0.5, ge=0, le=1)
    fail_on_critical: bool = True
    samples: int = Field(1, ge=1, le=25)
    """Ask this often, and take the majority."""

    _client: ModelClient | None = PrivateAttr(None)

    @field_validator("rubric")
    @classmethod
    def _a_word_names_a_ready_rubric(cls, rubric: list[str] | str | None) -> list[str] | str | None:
        if isinstance(rubric, str) and len(rubric.split()) < 2 and rubric.isascii() and rubric not in RUBRICS:
            raise ValueError(f"unknown rubric {rubric!r}; {choices(rubric, RUBRICS)}")
        return rubric

    def use(self, client: ModelClient) -> None:
        self._client = client
        vars(self).pop("fingerprint", None)

    @property
    def client(self) -> ModelClient:
        if not self._client:
            raise BadInput(NO_MODEL)
        return self._client

    def depends_on(self) -> Any:
        ready = RUBRICS.get(self.rubric or DEFAULT_RUBRIC) if not isinstance(self.rubric, list) else None
        return [SYSTEM, reply_schema(1), ready, self.client.identity]

    def applies_to(self, run: Run) -> bool:
        each_turn = self.rubric is not None and self.scope == "run"
        if each_turn or "turns" in self.model_fields_set:
            return super().applies_to(run)
        return run.status != "ok" or is_final_turn(run)

    async def evaluate(self, run: Run, context: Context) -> Score:
        material = await self._material(run, context)
        question, shortened, replies = await self._replies(material, context)
        score = majority([self._graded(reply, material) for reply in replies])
        answered = [reply for reply in replies if isinstance(reply, Reply)]
        spent = summed_usage([Usage(llm_calls=1, **r.usage.model_dump()) for r in answered if not r.cached])
        score.details |= {
            "model": self.client.settings.model,
            "usage": spent.model_dump(exclude_none=True),
            "system_prompt": question.system,
            "prompt": question.messages[0].content,
            "replies": [reply.model_dump(exclude_none=True) for reply in answered],
        }
        if shortened:
            score.details["shortened"] = shortened
            score.explanation = f"{score.explanation} (the judge saw the run shortened: {shortened})"
        return score

    async def estimate(self, run: Run, context: Context) -> Usage | None:
        try:
            material = await self._material(run, context)
            question, _ = self._question(material, self._room())
        except (MissingEvidence, BadInput):
            return None
        client = self.client
        calls = sum(
            [not await client.cached(question, context, sample=sample) for sample in range(self.samples)]
        )
        usage = Usage(
            llm_calls=1,
            input_tokens=token_estimate(question.text),
            output_tokens=_REPLY_TOKENS_PER_CRITERION * (len(material.criteria) + 1),
        )
        usage.cost_usd = context.price(client.settings.provider, client.settings.model_name, usage)
        return summed_usage([usage] * calls)

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    def _rubric(self, run: Run) -> Rubric:
        if self.rubric is None and run.case:
            if not (outcomes := expectation(run, "expected_outcomes")):
                raise MissingEvidence("the case has no expected_outcomes")
            return Rubric(tuple(outcomes))
        if isinstance(self.rubric, list):
            return Rubric(tuple(self.rubric))
        name = self.rubric or DEFAULT_RUBRIC
        return RUBRICS.get(name) or Rubric((name,))

    async def _material(self, run: Run, context: Context) -> _Material:
        rubric = self._rubric(run)
        together = self.scope == "conversation"
        scored = await whole_conversation(run, context) if together else [run]
        for turn in scored:
            require(turn, "input", *rubric.needs)
            # A capture holds all that was said, so there the lack of an answer is a fact to judge.
            if all(step.source == "spans" or step.type == "user" for step in turn.steps):
                require(turn, "output")
        earlier = [] if together else await context.earlier_turns()
        past = [list(run_lines(turn)) for turn in earlier]
        return _Material(rubric.criteria, list(background_lines(run)), past, scored_lines(scored))

    def _room(self) -> int:
        return self.client.settings.context_tokens - self.client.settings.max_tokens

    def _question(self, material: _Material, tokens: int) -> tuple[Question, str | None]:
        prompt, temperature = fitted_prompt(*material, tokens), self.client.settings.temperature
        if temperature is None:
            temperature = _SAMPLING_TEMPERATURE if self.samples > 1 else 0.0
        schema = reply_schema(len(material.criteria))
        return Question(
            SYSTEM, [Message("user", prompt.text)], schema, temperature, "verdict"
        ), prompt.shortened

    async def _replies(
        self, material: _Material, context: Context
    ) -> tuple[Question, str | None, list[Reply | SpanjudgeError]]:
        """Asks for each sample. If the model finds the prompt too long after all, it is made shorter."""

        def is_usable(reply: Reply) -> bool:
            return isinstance(_opinion(reply, material), Opinion)

        async def ask(question: Question, sample: int) -> Reply | SpanjudgeError:
            try:
                return await self.client.ask(question, context, sample=sample, is_usable=is_usable)
            except SpanjudgeError as error:
                return error

        tokens = self._room()
        for _ in range(_REFITS + 1):
            question, shortened = self._question(material, tokens)
            replies = await asyncio.gather(*(ask(question, sample) for sample in range(self.samples)))
            if not any(isinstance(reply, TooLong) for reply in replies):
                break
            tokens = (token_estimate(question.messages[0].content) // 2) + token_estimate(question.system)
        return question, shortened, replies

    def _graded(self, reply: Reply | SpanjudgeError, material: _Material) -> Score:
        opinion = _opinion(reply, material) if isinstance(reply, Reply) else str(reply)
        if isinstance(opinion, str):
            return Score(status="error", explanation=opinion)
        scheme = GradingScheme(self.threshold, self.partial_credit, self.fail_on_critical)
        return graded(opinion, material.criteria, material.scored, scheme)


def _opinion(reply: Reply, material: _Material) -> Opinion | str:
    """The opinion in a reply, or why the reply is unusable."""
    if reply.cut_off:
        return "the judge's reply was cut off; raise `max_tokens`"
    try:
        return read_opinion(reply.text, len(material.criteria))
    except BadInput as error:
        ended = f" (its API stopped it: {reply.stopped_by})" if reply.stopped_by else ""
        return f"the judge's reply is unusable{ended}: {error}: {quoted(reply.text)}"
