"""The agent does not go round in circles."""

from bisect import bisect
from collections.abc import Sequence

from pydantic import Field

from ..model.run import Run
from ..model.score import Score
from ..model.values import digest
from ..model.wording import counted
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import named_calls
from .verdicts import MissingEvidence, call_at, citing, failed, passed, step_name

_LONGEST_CYCLE = 20


class Loops(Evaluator):
    """No call, or cycle of calls, is repeated back to back with the same arguments and the same outcome."""

    type = "loops"
    revision = 2

    max_repeats: int = Field(2, ge=1)
    """How often in a row the same thing may be done."""
    ignore: OneOrMore[str] = Field(default_factory=list)
    """Tools that are meant to be polled."""

    def evaluate(self, run: Run, context: Context) -> Score:
        calls = [call for call in named_calls(run) if call.name not in self.ignore]
        asked = [place for place, step in enumerate(run.steps) if step.type == "user"]
        # Doing it again when asked again is no loop, and neither is doing what another agent did.
        tools = [(bisect(asked, call.step), call.agent, call.name) for call in calls]
        # Failures are all alike, because their messages hold times and request ids.
        whole = [
            call.step
            if call.arguments is None
            else digest([tool, call.arguments, call.failed or call.result])
            for tool, call in zip(tools, calls, strict=True)
        ]
        if cycle := self._first_cycle(whole):
            first, length, last = cycle
            what = "and that call is made" if length == 1 else f"starting a cycle of {length} calls that runs"
            times = (
                f"{self.max_repeats + 1} times in a row with nothing new, up to {step_name(calls[last].step)}"
            )
            score = failed(f"{call_at(calls[first])}, {what} {times}", calls[first + length].step)
            return citing(score, calls[first].step, calls[last].step)
        if any(call.arguments is None for call in calls) and (cycle := self._first_cycle(tools)):
            start = step_name(calls[cycle[0]].step)
            raise MissingEvidence(f"tools repeat from {start} on, but some arguments are unknown")
        return passed(f"{counted(len(calls), 'call')}, no loop")

    def _first_cycle(self, keys: Sequence[object]) -> tuple[int, int, int] | None:
        """Its first place, its length, and the place at which it has run once too often."""
        echoes = [0] * (_LONGEST_CYCLE + 1)
        for place, key in enumerate(keys):
            for length in range(1, min(place, _LONGEST_CYCLE) + 1):
                echoes[length] = echoes[length] + 1 if key == keys[place - length] else 0
                if echoes[length] == length * self.max_repeats:
                    return place + 1 - length * (self.max_repeats + 1), length, place
        return None
