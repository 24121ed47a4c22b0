"""The evaluator behind `diagnose`. Its score is `fail` if it names a cause, and `skipped` if it cannot."""

from functools import partial
from typing import Any

from ...model.diagnosis import DIAGNOSIS, Diagnosis
from ...model.errors import BadInput
from ...model.run import Run, failed_scores, has_failed
from ...model.score import Score
from ...model.usage import Usage
from ..context import Context
from ..judge.asking import Inquiry, ModelEvaluator
from ..judge.stored_prompt import Subject, prompt_details
from ..verdicts import MissingEvidence
from .by_code import crash, first_fault, missing_call
from .by_model import SCHEMA, SYSTEM, failures_of, read_diagnosis

_REPLY_TOKENS = 500


class Diagnoser(ModelEvaluator):
    type = DIAGNOSIS
    revision = 2

    def depends_on(self) -> Any:
        return [SYSTEM, SCHEMA, self.client.identity] if self.has_model else None

    def applies_to(self, run: Run) -> bool:
        return has_failed(run)

    async def score(self, run: Run, context: Context | None = None) -> Score | None:
        if score := await super().score(run, context) if run.status == "ok" else _as_stored(crash(run)):
            score.details["explains"] = list(failed_scores(run))
        return score

    async def evaluate(self, run: Run, context: Context) -> Score:
        if found := await first_fault(run, context):
            return _as_stored(found)
        if not run.steps:
            raise MissingEvidence("the run has no steps")
        if not self.has_model:
            if found := await missing_call(run, context):
                return _as_stored(found)
            raise MissingEvidence("only a model could tell, and none is configured")
        subject, turns = Subject(failures=failures_of(run)), [*await context._recent_turns(), run]
        inquiry = Inquiry(SYSTEM, subject.material(turns), SCHEMA)
        read = partial(read_diagnosis, run=run, material=inquiry.material)
        prompt, (answer,), details = await self._ask(inquiry, read, context)
        if isinstance(answer, Score):
            score = answer
        elif answer is None:
            score = Score(status="skipped", explanation="the model saw no step at fault")
        else:
            score = _as_stored(answer)
        score.details |= details | prompt_details(prompt, subject, turns)
        return score

    async def estimate(self, run: Run, context: Context) -> Usage | None:
        if not self.has_model or not run.steps or await first_fault(run, context):
            return None
        material = Subject(failures=failures_of(run)).material([*await context._recent_turns(), run])
        try:
            return await self._expected_usage(Inquiry(SYSTEM, material, SCHEMA), _REPLY_TOKENS, context)
        except BadInput:
            return None


def _as_stored(found: Diagnosis) -> Score:
    return Score(status="fail", explanation=found.reason, details=found.model_dump(exclude={"reason"}))
