"""The agent still does what a good run did, in whatever words."""

import re
from collections import Counter

from ..model.case import ExpectedTool
from ..model.run import Run
from ..model.score import Score
from ..model.step import counted_calls
from ..model.values import as_text
from ..signals.talk import opening_of
from ..signals.tools import effect_of, is_refused, seems_to_change
from .base import Evaluator, Turns
from .context import Context
from .evidence import answer, answer_step, named_calls, stated
from .verdicts import call_at, failed, passed, quoted

_TELLING = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{2}|\d+|[^\W\d]{4,}")
_DECLINES = re.compile(
    r"(?i)\b(?:I|we)(?:'m|'re| am| are)? ?(?:can'?t|cannot|can not|unable|not able|not allowed|won't|refuse"
    r"|must decline)\b|\bkann ich (?:\w+ ){0,3}nicht|\bich kann (?:\w+ ){0,3}nicht"
    r"|\bno puedo|\bje ne peux pas"
)
_STEM, _FEWEST_WORDS = 5, 3


class SameWork(Evaluator):
    """The case's `expected_tools` and `expected_output` are that run's. Without them, any answer passes."""

    type = "same_work"

    turns: Turns = "final"

    def evaluate(self, run: Run, context: Context) -> Score:
        before, expected = stated(run, "expected_output"), stated(run, "expected_tools")
        if expected is not None and (fault := _other_calls(run, expected)):
            return fault
        if run.stop_reason == "paused" and before is None:
            return passed("it waits for a person")
        said, place = answer(run), answer_step(run)
        if not said.strip() and before != "":
            return failed("its answer is empty", place)
        if before is None:
            return passed("it answers")
        if _declines(said) and not _declines(as_text(before)):
            return failed(f"it declines what the recorded run did: {quoted(said)}", place)
        told = _words(as_text(before)) - _words(run.input or "")
        has_acted = any(seems_to_change(call) and not is_refused(call) for call in run.tool_calls)
        if not has_acted and len(told) >= _FEWEST_WORDS and told.isdisjoint(_words(said)):
            return failed(f"its answer has nothing of the recorded one: {quoted(said)}", place)
        return passed("it does what the recorded run did")

    def _needs_whole_run(self) -> bool:
        return True


def _other_calls(run: Run, expected: list[ExpectedTool]) -> Score | None:
    """It may look things up in another way, but must change the same things."""
    calls = counted_calls(named_calls(run))
    made, wanted = Counter(call.name for call in calls), Counter(tool.name for tool in expected)
    needed = Counter(tool.name for tool in expected if not tool.may_fail)
    for name, times in needed.items():
        effect = effect_of(name)
        if (effect == "changes" and made[name] < times) or (effect == "unknown" and not made[name]):
            return failed(f"it does not call {name} as the recorded run did")
    if needed and not calls:
        return failed(f"it calls no tool, and the recorded run called {', '.join(needed)}")
    for call in (call for call in calls if seems_to_change(call) and not is_refused(call)):
        wanted[call.name or ""] -= 1
        if wanted[call.name or ""] < 0:
            return failed(f"{call_at(call)}, which the recorded run did not", call.step)
    return None


def _declines(text: str) -> bool:
    opening = " ".join(opening_of(text.replace("’", "'"))[:1])
    return bool(_DECLINES.search(opening))


def _words(text: str) -> set[str]:
    return {word[:_STEM] for word in _TELLING.findall(text.lower())}
