"""The `judge` evaluator."""

from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from ...formats.text_file import read_text
from ...model.conversation import user_failure
from ...model.divergence import divergence_of
from ...model.errors import BadInput
from ...model.run import Run
from ...model.score import Score
from ...model.usage import Usage
from ...model.validation import InvalidValue, choices
from ..context import Context
from ..evidence import expectation, require, require_input, whole_conversation
from ..verdicts import MissingEvidence, Unstated
from .asking import Inquiry, ModelEvaluator
from .grading import GradingScheme, graded, majority
from .guidelines import Guidelines, read_guidelines
from .prompt import Material, Prompt
from .reply import read_opinion, reply_schema
from .rubrics import DEFAULT_RUBRIC, RUBRICS, Rubric
from .stored_prompt import Subject, prompt_details
from .system_prompt import guidance, system_prompt
from .transcript import instructions_of

_REPLY_TOKENS_PER_CRITERION = 150
_POLICY_BYTES = 2**20


class Judge(ModelEvaluator):
    """A model rates each of the case's `expected_outcomes`, or each criterion of a rubric, with quotes."""

    type = "judge"

    rubric: list[str] | str | None = Field(None, min_length=1)
    """Criteria to rate in place of the case's outcomes, or task_completion, grounded, tool_choice,
    instructions, retrieval, user_frustration or safety."""
    policy: str | None = Field(None, min_length=1)
    """A text file of rules that the agent must keep."""
    guidelines: str | None = Field(None, min_length=1)
    """A YAML file of guidelines and examples, as `spanjudge tune` writes it."""
    scope: Literal["run", "conversation"] = "run"
    """run: earlier turns are background. conversation: they are scored with this one."""
    require: Literal["all"] | None = None
    """all: every criterion must be met, as for a built-in rubric with no stated threshold."""
    threshold: float = Field(0.7, gt=0, le=1)
    """The lowest mean that passes. Unless it is stated, a criterion that is not met fails the run too."""
    partial_credit: float = Field(0.5, ge=0, le=1)
    fail_on_critical: bool = True
    samples: int = Field(1, ge=1, le=25)
    """Ask this often, and take the majority."""

    _policy: str | None = PrivateAttr(None)
    _guidelines: Guidelines = PrivateAttr(default_factory=Guidelines)

    @field_validator("rubric")
    @classmethod
    def _a_word_names_a_ready_rubric(cls, rubric: list[str] | str | None) -> list[str] | str | None:
        if isinstance(rubric, str) and len(rubric.split()) < 2 and rubric.isascii() and rubric not in RUBRICS:
            raise ValueError(f"unknown rubric {rubric!r}; {choices(rubric, RUBRICS)}")
        return rubric

    @model_validator(mode="after")
    def _one_pass_mark(self) -> Self:
        if self.require and "threshold" in self.model_fields_set:
            raise ValueError("`require: all` leaves `threshold` nothing to decide; state one of them")
        return self

    def prepare(self, folder: Path) -> None:
        try:
            if self.policy is not None:
                path = folder / Path(self.policy).expanduser()
                self._policy = "\n".join(read_text(path, _POLICY_BYTES).strip().splitlines())
                if not self._policy:
                    raise BadInput(f"{path} is empty")
        except BadInput as error:
            raise InvalidValue(str(error), ["policy"]) from None
        try:
            if self.guidelines is not None:
                self._guidelines = read_guidelines(folder / Path(self.guidelines).expanduser())
        except BadInput as error:
            raise InvalidValue(str(error), ["guidelines"]) from None

    @property
    def guided_by(self) -> Guidelines:
        return self._guidelines

    def with_guidelines(self, guidelines: Guidelines) -> Self:
        guided = self.model_copy()
        guided._guidelines = guidelines
        guided.use(self.client)
        return guided

    def depends_on(self) -> Any:
        ready = RUBRICS.get(self.rubric or DEFAULT_RUBRIC) if not isinstance(self.rubric, list) else None
        lists = ready.lists if ready else None
        asked = [
            system_prompt(lists),
            reply_schema(1, lists),
            ready,
            self._policy,
            self._guidelines.model_dump(),
        ]
        is_stated = "threshold" in self.model_fields_set
        # With criteria of one's own, the mean decides alone only if a threshold is stated.
        marked = is_stated if ready else None if is_stated or self.require else "none unmet"
        return [*asked, marked, self.client.identity]

    def _scores_each_turn(self) -> bool:
        each_turn = self.rubric is not None and self.scope == "run"
        return self.turns == "each" and (each_turn or "turns" in self.model_fields_set)

    def _expectation(self) -> str | None:
        return "expected_outcomes" if self.rubric is None else None

    def _needs_whole_run(self) -> bool:
        return True

    def _rates_together(self, run: Run) -> bool:
        return self.scope == "conversation" or self._spans_conversation(run)

    async def evaluate(self, run: Run, context: Context) -> Score:
        rubric = self._rubric(run)
        inquiry, subject, turns = await self._inquiry(run, rubric, context)
        scheme = self._scheme(rubric)
        read = partial(read_opinion, criteria=len(rubric.criteria))
        prompt, opinions, details = await self._ask(inquiry, read, context)
        score = majority(
            [
                opinion if isinstance(opinion, Score) else graded(opinion, rubric, inquiry.material, scheme)
                for opinion in opinions
            ]
        )
        score.details |= details | prompt_details(prompt, subject, turns)
        score.details["settings"] = self.model_dump(mode="json", exclude_unset=True, exclude={"name"})
        if score.status == "pass" and _cuts_conduct(prompt, inquiry.material):
            score.status, score.value = "skipped", None
            score.explanation = "no fault in what the judge saw of the agent; give it more `context_tokens`"
        if prompt.shortened:
            score.explanation = f"{score.explanation} (the judge saw the run shortened: {prompt.shortened})"
        return score

    async def estimate(self, run: Run, context: Context) -> Usage | None:
        if user_failure(run) or divergence_of(run):
            return None
        try:
            rubric = self._rubric(run)
            inquiry, _, _ = await self._inquiry(run, rubric, context)
            reply_tokens = _REPLY_TOKENS_PER_CRITERION * (len(rubric.criteria) + 1)
            return await self._expected_usage(inquiry, reply_tokens, context)
        except (MissingEvidence, BadInput):
            return None

    def _rubric(self, run: Run) -> Rubric:
        if self.rubric is None and run.case:
            if not (outcomes := expectation(run, "expected_outcomes")):
                raise Unstated("the case has no expected_outcomes")
            return Rubric(tuple(outcomes))
        if isinstance(self.rubric, list):
            return Rubric(tuple(self.rubric))
        name = self.rubric or DEFAULT_RUBRIC
        return RUBRICS.get(name) or Rubric((name,))

    def _scheme(self, rubric: Rubric) -> GradingScheme:
        is_built_in = any(rubric is ready for ready in RUBRICS.values())
        is_stated = "threshold" in self.model_fields_set
        least = None if self.require or (is_built_in and not is_stated) else self.threshold
        return GradingScheme(least, self.partial_credit, self.fail_on_critical, allows_unmet=is_stated)

    async def _inquiry(
        self, run: Run, rubric: Rubric, context: Context
    ) -> tuple[Inquiry, Subject, list[Run]]:
        turns, guided = await self._turns(run, rubric, context), self._guidelines
        # As its own example, a run would be shown its label.
        examples = await context._example_runs([one.run for one in guided.examples if one.run != run.id])
        offered = () if rubric.about in ("documents", "user") else run.offered_tools
        subject = Subject(
            criteria=rubric.criteria,
            policy=self._policy,
            together=self._rates_together(run),
            tools=[tool.model_dump(exclude_none=True) for tool in offered],
            examples=[one for one in guided.examples if any(one.run == found.id for found in examples)],
        )
        system = system_prompt(rubric.lists) + guidance(guided.guidelines, has_examples=bool(examples))
        schema = reply_schema(len(rubric.criteria), rubric.lists)
        return Inquiry(system, subject.material(turns, examples), schema, self.samples), subject, turns

    async def _turns(self, run: Run, rubric: Rubric, context: Context) -> list[Run]:
        """The conversation up to this run. Raises MissingEvidence if the rubric cannot be rated on it."""
        together = self._rates_together(run)
        turns = await whole_conversation(run, context) if together else [*await context._recent_turns(), run]
        scored = turns if together else [run]
        for turn in scored:
            require_input(turn, turns)
            require(turn, *rubric.needs)
            # A capture holds all that was said, so there the lack of an answer is a fact to judge.
            is_traced = all(step.source == "spans" or step.type == "user" for step in turn.steps)
            if is_traced and rubric.about not in ("documents", "user"):
                require(turn, "output")
        kinds = {step.type for turn in scored for step in turn.steps}
        if rubric.about == "documents" and "retrieval" not in kinds:
            raise MissingEvidence("the run has no retrieval step")
        if rubric.about == "user" and "user" not in kinds and all(turn.input is None for turn in scored):
            raise MissingEvidence("the user says nothing in this run")
        if rubric.about == "instructions" and not (self._policy or instructions_of(turns)):
            raise MissingEvidence("the agent's system prompt was not recorded, and no `policy` is given")
        return turns


def _cuts_conduct(prompt: Prompt, material: Material) -> bool:
    """Whether some of what the agent said or did was cut out, so that a fault could be in that."""
    longest = prompt.longest
    return longest is not None and any(
        line.is_conduct and len(line.text) > longest for line in material.scored
    )
