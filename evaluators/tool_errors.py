"""Each failed call is made good."""

from typing import Literal

from pydantic import Field

from ..model.run import Run
from ..model.score import Score
from ..model.step import ToolCall, counted_calls, pair_results
from ..model.values import digest
from ..model.wording import counted
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import named_calls, require, require_outcomes
from .verdicts import MissingEvidence, call_at, failed, passed, quoted


class ToolErrors(Evaluator):
    """After a call fails, a later one succeeds."""

    type = "tool_errors"

    recovered_by: Literal["same_tool", "same_call"] = "same_tool"
    """same_call: the later call must have the same arguments too."""
    ignore: OneOrMore[str] = Field(default_factory=list)
    """Tools whose failures do not matter."""

    def evaluate(self, run: Run, context: Context) -> Score:
        asked = [call for call in named_calls(run) if call.name not in self.ignore]
        calls = counted_calls(asked, is_last_run=False)  # One that did not run makes nothing good.
        failures = [call for call in calls if call.failed]
        if failures and self.recovered_by == "same_call":
            require(run, "tool_arguments")
        last_success = {self._key(call): call.step for call in calls if call.failed is False}
        results = pair_results(run.steps)
        for call in failures:
            # A call that was made before the failure came back is no answer to it.
            if last_success.get(self._key(call), -1) < (results[call.step] or call.step):
                require_outcomes(run, [c for c in calls if c.step > call.step and c.name == call.name])
                if any(c.state == "pending" and c.step > call.step and c.name == call.name for c in asked):
                    raise MissingEvidence(f"{call_at(call)}, which fails, and its retry waits for approval")
                problem = f"which fails with {quoted(call.error or call.result or '')}"
                return failed(f"{call_at(call)}, {problem}, and no later call makes it good", call.step)
        require_outcomes(run, calls)
        recovered = f"{len(failures):,} failed and later succeeded" if failures else "none failed"
        return passed(f"{counted(len(calls), 'call')}, {recovered}")

    def _key(self, call: ToolCall) -> object:
        return call.name if self.recovered_by == "same_tool" else digest([call.name, call.arguments])
