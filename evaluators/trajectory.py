"""The tool calls are the expected ones."""

from typing import Literal, NamedTuple

from pydantic import Field

from ..model.case import ExpectedTool
from ..model.run import Run
from ..model.score import Score
from ..model.step import ToolCall, counted_calls
from ..model.wording import counted, first_few
from .base import Evaluator, OneOrMore, Turns
from .context import Context
from .evidence import expectation, named_calls, require, require_outcomes, whole_conversation
from .json_values import difference
from .matching import largest_matching, ordered_matching
from .verdicts import MissingEvidence, call_text, citing, failed, passed, quoted, step_name

_LISTED = 8


class _Call(NamedTuple):
    made: ToolCall
    turn: int | None = None  # Set if it was made in an earlier run than the scored one.

    @property
    def where(self) -> str:
        return ("" if self.turn is None else f"turn {self.turn}, ") + step_name(self.made.step)

    def cited_in(self, score: Score) -> Score:
        return citing(score, self.made.step, turn=self.turn)

    def blamed(self, problem: str) -> Score:
        explanation = f"{self.where} calls {call_text(self.made.name, self.made.arguments)}{problem}"
        details = {"call_failed": True} if problem == f": {_failing(self.made)}" else {}
        return self.cited_in(failed(explanation, self.made.step if self.turn is None else None, **details))


class Trajectory(Evaluator):
    """The calls match the case's `expected_tools`, one to one. An empty list allows no call at all."""

    type = "trajectory"
    revision = 2

    turns: Turns = "final"
    match: Literal["strict", "in_order", "unordered", "subset", "superset"] = "in_order"
    """strict: these calls in this order. in_order: others may come between. unordered: these in any order.
    subset: none but these. superset: at least these."""
    arguments: Literal["exact", "subset", "ignore"] = "subset"
    """subset: a call may have further arguments. An expected call that states none takes any."""
    only: OneOrMore[str] | None = Field(None, min_length=1)
    """Look at these tools alone."""
    skip_failed: bool | None = None
    """true: leave out the calls that failed. false: count them as any other. Otherwise a call that failed
    counts, but meets no expectation, unless that says `may_fail`."""
    expected: OneOrMore[ExpectedTool] | None = None
    """The calls to expect, in place of the case's."""
    scope: Literal["run", "conversation"] = "run"
    """conversation: the calls of earlier turns count too."""

    def _expectation(self) -> str | None:
        return "expected_tools" if self.expected is None else None

    def _pass_is_lasting(self) -> bool:
        return self.match in ("in_order", "superset")

    async def evaluate(self, run: Run, context: Context) -> Score:
        stated = expectation(run, "expected_tools") if self.expected is None else self.expected
        expected = [tool for tool in stated if not self.only or tool.name in self.only]
        together = self.scope == "conversation" or self._spans_conversation(run)
        earlier = (await whole_conversation(run, context))[:-1] if together else []
        calls = [
            _Call(call, turn)
            for turn, past in enumerate(earlier)
            for call in self._calls(past, is_last=False)
        ]
        calls += [_Call(call) for call in self._calls(run, is_last=True)]
        if calls and not stated:
            return calls[0].blamed(", but no call is expected")
        if fault := self._fault(expected, calls, unknown_fits=True):
            return fault
        unknown = next((call for call in calls if call.made.arguments is None), None)
        if unknown and self._fault(expected, calls, unknown_fits=False):
            require(run, "tool_arguments")
            raise MissingEvidence(f"the arguments of {unknown.where} are unknown")
        return passed(f"{counted(len(calls), 'call')} made, {len(expected)} expected: a match ({self.match})")

    def _calls(self, run: Run, *, is_last: bool) -> list[ToolCall]:
        made = counted_calls(named_calls(run), is_last_run=is_last)
        calls = [call for call in made if not self.only or call.name in self.only]
        if not self.skip_failed:
            return calls
        require_outcomes(run, calls)
        return [call for call in calls if not call.failed]

    def _mismatch(self, tool: ExpectedTool, call: ToolCall, *, unknown_fits: bool = True) -> str | None:
        """Why this call of the right tool does not meet the expectation."""
        if wrong := self._wrong_arguments(tool, call, unknown_fits=unknown_fits):
            return wrong
        must_succeed = self.skip_failed is None and self.match != "subset" and not tool.may_fail
        return _failing(call) if call.failed and must_succeed else None

    def _wrong_arguments(self, tool: ExpectedTool, call: ToolCall, *, unknown_fits: bool) -> str | None:
        if self.arguments == "ignore" or tool.arguments is None:
            return None
        if call.arguments is None:
            return None if unknown_fits else "the arguments are unknown"
        return difference(tool.arguments, call.arguments, subset=self.arguments == "subset")

    def _fault(self, expected: list[ExpectedTool], calls: list[_Call], *, unknown_fits: bool) -> Score | None:
        fits = [
            [
                place
                for place, (call, _) in enumerate(calls)
                if call.name == tool.name and not self._mismatch(tool, call, unknown_fits=unknown_fits)
            ]
            for tool in expected
        ]
        if self.match == "strict":
            return self._strict_fault(expected, calls, fits)
        pairs = ordered_matching(fits) if self.match == "in_order" else largest_matching(fits)
        used = set(pairs.values())
        spare = {place: call for place, call in enumerate(calls) if place not in used}
        unmet = [place for place in range(len(expected)) if place not in pairs]
        if self.match in ("unordered", "subset") and spare:
            call = next(iter(spare.values()))
            alike = next((expected[at] for at in unmet if expected[at].name == call.made.name), None)
            return call.blamed(
                f": {self._mismatch(alike, call.made)}" if alike else ", which is not expected"
            )
        if self.match == "subset" or not unmet:
            return None
        tool = expected[unmet[0]]
        if early := next((spare[place] for place in fits[unmet[0]] if place in spare), None):
            before = calls[pairs[unmet[0] - 1]]
            return before.cited_in(
                early.blamed(f" too early: it is expected after {before.made.name} ({before.where})")
            )
        if near := next((call for call in spare.values() if call.made.name == tool.name), None):
            return near.blamed(f": {self._mismatch(tool, near.made)}")
        return _never_called(tool, calls, again=bool(fits[unmet[0]]))

    def _strict_fault(
        self, expected: list[ExpectedTool], calls: list[_Call], fits: list[list[int]]
    ) -> Score | None:
        for place, call in enumerate(calls):
            if place == len(expected):
                return call.blamed(", after the last expected call")
            if place not in fits[place]:
                tool = expected[place]
                if tool.name == call.made.name:
                    return call.blamed(f": {self._mismatch(tool, call.made)}")
                return call.blamed(f", where {call_text(tool.name, tool.arguments)} is expected")
        if len(calls) < len(expected):
            return _never_called(expected[len(calls)], calls, again=bool(fits[len(calls)]))
        return None


def _failing(call: ToolCall) -> str:
    return f"it fails with {quoted(call.error or '')}"


def _never_called(tool: ExpectedTool, calls: list[_Call], *, again: bool) -> Score:
    made = first_few([f"{call.made.name} ({call.where})" for call in calls], _LISTED)
    problem = "is called less often than expected" if again else "is expected, but never called"
    score = failed(
        f"{call_text(tool.name, tool.arguments)} {problem}; calls that count: {made or 'none'}",
        missing_tool=tool.name,
    )
    for call in calls[:_LISTED]:
        call.cited_in(score)
    return score
