"""The agent keeps a habit, as `spanjudge habits keep` writes it."""

from typing import Self

from pydantic import model_validator

from ..model.run import Run
from ..model.score import Score
from ..signals.rules import Rule, can_show_order, is_agreed
from ..signals.talk import talk_of
from .base import Evaluator
from .context import Context
from .evidence import answer, require, whole_conversation
from .verdicts import MissingEvidence, citing, failed, passed


class KeptHabit(Rule, Evaluator):
    """Earlier turns of the conversation count, and so does the case's history."""

    type = "habit"

    @model_validator(mode="after")
    def _demands_one_thing(self) -> Self:
        if sum(map(bool, (self.after, self.after_agreement, self.phrases))) != 1:
            raise ValueError("give one of `after`, `after_agreement: true` and `phrases`")
        if (self.key is None) != (self.value is None) or (self.key and not self.after):
            raise ValueError("`key` and `value` go together, and need `after`")
        return self

    async def evaluate(self, run: Run, context: Context) -> Score:
        require(run, "tool_calls", "ownership")
        if self.phrases:
            answer(run)
        elif not any(call.name == self.tool for call in run.tool_calls):
            return passed(f"no call of {self.tool}")
        require(run, "tool_arguments", "tool_results")
        talk = talk_of(run, (await whole_conversation(run, context))[:-1])
        if not can_show_order(talk):
            raise MissingEvidence("the calls of an earlier turn are not known")
        if broken := next(self.broken_in(talk, is_strict=True), None):
            return citing(failed(broken.detail, broken.step), broken.against)
        own = [call for call in talk.calls if call.name == self.tool and call.step >= talk.start]
        if self.after_agreement and any(is_agreed(call, talk) is None for call in own):
            raise MissingEvidence("what was said before the call is not known")
        return passed(self.sentence)
