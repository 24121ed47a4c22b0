"""A run together with what came before it in its conversation."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

from ..model.messages import steps_from_messages
from ..model.prompted import Prompted
from ..model.reported_failure import reported_failure
from ..model.run import Run
from ..model.step import Step, ToolCall, pair_results, tool_calls

LONGEST_TEXT = 20_000  # Of an answer or a request, only so much is read.

_LONGEST_SENTENCE, _MOST_ANSWERS = 600, 50
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|^ {0,3}>[^\n]*|https?://\S+", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\b\d\d\.)(?<!\b\w\.)\s+|(?<=[。！？])|\n+")
_PLAIN = str.maketrans({"’": "'", "*": None, "`": None})


class Signal(NamedTuple):
    """`step` shows the fault, and `against` what contradicts it. Both are places in the run's own steps."""

    name: str
    step: int | None
    detail: str
    subject: str | None = None  # Tells findings apart: a tool's name, or a word of ours.
    against: int | None = None


@dataclass
class Talk:
    """Places count through `steps`, in which the run's own begin at `start`."""

    run: Run
    earlier: Sequence[Step] = ()
    shows_earlier_calls: bool = True  # A history that the agent's code keeps may hold only words.
    is_whole: bool = True  # False if there were turns that `earlier` lacks.
    prompted: Prompted = field(default_factory=Prompted)

    def __post_init__(self) -> None:
        self.start = len(self.earlier)
        self.steps = [*self.earlier, *self.run.steps] if self.earlier else self.run.steps

    @cached_property
    def calls(self) -> list[ToolCall]:
        calls = [
            call
            for call in tool_calls(self.steps)
            if call.name and (call.state != "pending" or call.step >= self.start)
        ]
        for call in calls:  # History is not enriched, as a run is.
            if call.step < self.start and reported_failure(call.name, call.result, call.arguments):
                call.state = "failed"
        return calls

    @cached_property
    def answers(self) -> list[int]:
        """Where the agent had its last word in a turn of this run."""
        found, last = [], None
        for place, step in enumerate(self.run.steps, self.start):
            if step.type == "response" and step.content:
                found.append(place)
            elif step.type == "user" and not step.depth and last is not None:
                found.append(last)
            last = place if step.type == "assistant" and step.content and not step.depth else None
        return found[-_MOST_ANSWERS:]

    def turn_start(self, place: int) -> int:
        """Where the user last spoke before that place."""
        return next(self.requests_before(place), 0)

    def requests_before(self, place: int) -> Iterator[int]:
        """The user's messages, the latest first."""
        steps = self.steps
        return (at for at in range(place - 1, -1, -1) if steps[at].type == "user" and not steps[at].depth)

    def text(self, place: int) -> str:
        return (self.steps[place].content or "")[:LONGEST_TEXT]

    def result_of(self, call: ToolCall) -> int:
        """The place of its result, or else its own."""
        return pair_results(self.steps).get(call.step) or call.step

    def own(self, place: int | None) -> int | None:
        return None if place is None or place < self.start else place - self.start

    def lacks(self, *gaps: str) -> bool:
        return not self.is_whole or any(gap.partition(":")[0] in gaps for gap in self.run.gaps)


def talk_of(run: Run, turns: Sequence[Run] | None) -> Talk:
    """With the stored turns before it, oldest first. None if those are not known."""
    earlier = steps_from_messages(run.case.history) if run.case and run.case.history else []
    earlier += (step for turn in turns or () for step in turn.steps)
    is_whole = (
        turns is not None
        and len(turns) >= (run.turn or 0)
        and sum(step.type == "user" for step in earlier) >= (run.turns_before or 0)
        and not any(turn.gap(name) for turn in turns for name in ("tool_calls", "tool_results", "steps"))
    )
    return Talk(run, earlier, is_whole=is_whole)


def talk_as_prompted(run: Run, prompted: Prompted) -> Talk:
    """With the history that its model was given."""
    history = prompted.history
    has_calls = any(draft.type == "action" for draft in history)
    is_whole = not any(draft.type == "unread" for draft in history)
    return Talk(run, cast(Sequence[Step], history), has_calls or not history, is_whole, prompted)


def sentences(text: str) -> list[str]:
    """Without code, quoted blocks, addresses and Markdown's emphasis."""
    prose = _NOT_PROSE.sub(" ", text) if "```" in text or ">" in text or "://" in text else text
    return [
        one
        for part in _SENTENCE_END.split(prose.translate(_PLAIN))
        if (one := part.strip()[:_LONGEST_SENTENCE])
    ]


def opening_of(text: str) -> list[str]:
    """The first sentences of the first paragraph, where an answer says how things went."""
    return sentences(text.strip().partition("\n\n")[0])[:3]
