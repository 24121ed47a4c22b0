"""The run does not have a signal."""

from typing import Literal

from ..model.annotation import SIGNAL, signal_part
from ..model.prompts import SYSTEM_PROMPT, OfferedTool
from ..model.run import Run
from ..model.score import Score
from ..signals.detection import signals_in
from ..signals.given import Given
from ..signals.talk import Talk, talk_of
from .base import Evaluator
from .context import Context
from .evidence import answer, require, whole_conversation
from .verdicts import MissingEvidence, citing, failed, passed

# The other signals are in what the user says.
AgentsSignal = Literal["false_claim", "unsourced_value", "repeated_call", "empty_answer", "cut_off"]

_CALLS = ("tool_calls", "tool_results", "ownership")
_RESTS_ON = {
    "false_claim": _CALLS,
    "unsourced_value": (*_CALLS, "documents", "input"),
    "repeated_call": (*_CALLS, "tool_arguments"),
    "empty_answer": ("input",),
    "cut_off": ("spans",),
}


class NoSignal(Evaluator):
    """Where content is missing, a signal cannot be seen, and the score is `skipped`."""

    type = "signal"

    signal: AgentsSignal
    """The signal that fails the run."""

    async def evaluate(self, run: Run, context: Context) -> Score:
        for one in run.annotations:
            if (one.kind, one.name) == (SIGNAL, self.signal):
                return citing(failed(signal_part(one, "detail"), next(iter(one.steps), None)), *one.steps)
        require(run, *_RESTS_ON[self.signal])
        talk = talk_of(_with_its_tools(run), (await whole_conversation(run, context))[:-1])
        # Its own signals were found without the case's tools, or not yet.
        is_unread = talk.run is not run or not run.complete
        if is_unread and (seen := next((s for s in signals_in(talk) if s.name == self.signal), None)):
            return citing(failed(seen.detail, seen.step), seen.against)
        if self.signal != "repeated_call":
            answer(run)
        if cause := self._blindness(talk):
            raise MissingEvidence(cause)
        return passed(f"no {self.signal}")

    def _needs_whole_run(self) -> bool:
        return self.signal != "repeated_call"

    def _blindness(self, talk: Talk) -> str | None:
        if self.signal == "cut_off" and not talk.run.complete:
            return "more spans are expected"
        if self.signal in ("false_claim", "unsourced_value") and not talk.is_whole:
            return "the calls of an earlier turn are not known"
        if self.signal == "unsourced_value" and not talk.run.metadata.get(SYSTEM_PROMPT):
            return "the system prompt, from which a figure may come, is not recorded"
        if self.signal == "unsourced_value" and not Given(talk, len(talk.steps)).is_all_known:
            return "a part of what the agent was given is cut, redacted or no text"
        return None


def _with_its_tools(run: Run) -> Run:
    if run.offered_tools or not (run.case and run.case.tools):
        return run
    tools = [OfferedTool.model_validate(tool) for tool in run.case.tools if isinstance(tool.get("name"), str)]
    return run.model_copy(update={"offered_tools": tools})
