"""Each failed call is made good."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from ..model.run import Run
from ..model.score import Score
from ..model.step import ToolCall, counted_calls, pair_results
from ..model.wording import counted
from ..signals.subjects import is_retry
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import named_calls, require, require_outcomes
from .verdicts import MissingEvidence, call_at, failed, passed, quoted


class ToolErrors(Evaluator):
    """After a call fails, a later one succeeds at the same thing."""

    type = "tool_errors"
    revision = 2

    recovered_by: Literal["same_subject", "same_tool", "same_call"] = "same_subject"
    """same_subject: the later call is about the same ids and names. same_call: all its arguments are the
    same. same_tool: any call of that tool will do."""
    ignore: OneOrMore[str] = Field(default_factory=list)
    """Tools whose failures do not matter."""

    def _quotes_other_runs(self) -> bool:
        return False

    async def evaluate(self, run: Run, context: Context) -> Score:
        calls = self._calls(run)
        failures = sum(bool(call.failed) for call in calls)
        turns = [*await context._recent_turns(), run] if failures else [run]
        if call := next(self.unrecovered(turns), None):
            return failed(left_failing(call), call.step)
        require_outcomes(run, calls)
        recovered = f"{failures:,} failed and later succeeded" if failures else "none failed"
        return passed(f"{counted(len(calls), 'call')}, {recovered}")

    def unrecovered(self, turns: Sequence[Run]) -> Iterator[ToolCall]:
        """The last turn's failed calls that no later call makes good. Raises MissingEvidence."""
        run = turns[-1]
        calls, results = self._calls(run), pair_results(run.steps)
        for call in (call for call in calls if call.failed):
            later = [other for other in calls if other.name == call.name and other.step > call.step]
            # A call that was made before the failure came back is no answer to it.
            successes = (one for one in later if one.failed is False and one.step > (results[call.step] or 0))
            if any(self._makes_good(call, success, turns) for success in successes):
                continue
            require_outcomes(run, later)
            if any(
                c.state == "pending" and c.step > call.step and c.name == call.name for c in run.tool_calls
            ):
                raise MissingEvidence(f"{call_at(call)}, which fails, and its retry waits for approval")
            yield call

    def _calls(self, run: Run) -> list[ToolCall]:
        """One that did not run neither fails nor makes anything good."""
        asked = [call for call in named_calls(run) if call.name not in self.ignore]
        return counted_calls(asked, is_last_run=False)

    def _makes_good(self, failure: ToolCall, success: ToolCall, turns: Sequence[Run]) -> bool:
        if self.recovered_by == "same_tool":
            return True
        if failure.arguments is None or success.arguments is None:
            require(turns[-1], "tool_arguments")
        if self.recovered_by == "same_call":
            return bool(failure.arguments == success.arguments)
        return is_retry(failure, success, turns)


def left_failing(call: ToolCall) -> str:
    problem = f"which fails with {quoted(call.error or call.result or '')}"
    return f"{call_at(call)}, {problem}, and no later call makes it good"
