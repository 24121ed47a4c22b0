"""The answer is empty, or was cut off."""

from collections.abc import Iterator

from ..model.wording import brief
from .talk import Signal, Talk
from .tools import may_act, name_words

EMPTY_ANSWER, CUT_OFF = "empty_answer", "cut_off"

_SPEAKS = frozenset(
    ("send", "reply", "respond", "say", "post", "final", "finish", "end", "transfer", "output")
)


def lacking_answers(talk: Talk) -> Iterator[Signal]:
    run = talk.run
    if run.status != "ok" or run.stop_reason:
        return
    last, output = len(run.steps) - 1 if run.steps else None, (run.output or "").strip()
    if talk.prompted.last_reply == "cut":
        ending = f", after “…{brief(output[-80:])}”" if output else ""
        yield Signal(CUT_OFF, last, f"the model reached its token limit{ending}")
    elif not output and run.input and (run.output is not None or talk.prompted.last_reply == "empty"):
        turn = talk.turn_start(len(talk.steps))
        has_spoken = any(step.type == "assistant" and step.content for step in talk.steps[turn:]) or any(
            call.step > turn and may_act(call) and _SPEAKS.intersection(name_words(call.name or ""))
            for call in talk.calls
        )
        if not (has_spoken or run.diff):
            yield Signal(EMPTY_ANSWER, last, "the run ended well, and its answer is empty")
