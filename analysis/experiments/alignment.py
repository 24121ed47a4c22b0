"""Two runs side by side, and where they first part."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from pydantic import BaseModel
from rapidfuzz.distance import Indel

from ...evaluators.evidence import answer_step
from ...evaluators.json_values import difference
from ...evaluators.verdicts import call_text, quoted, step_name
from ...model.run import Run
from ...model.step import Step, ToolCall
from ...model.values import digest

Change = Literal["same", "changed", "only_baseline", "only_candidate"]


class AlignedSteps(BaseModel):
    """Places in each run's steps."""

    baseline: int | None
    candidate: int | None
    change: Change


class Parting(BaseModel):
    kind: Literal["call", "arguments", "result", "status", "answer"]
    baseline_step: int | None
    candidate_step: int | None
    description: str


class Alignment(BaseModel):
    rows: list[AlignedSteps]
    first_difference: Parting | None
    first_row: int | None  # The row that shows it.


def align(baseline: Run, candidate: Run) -> Alignment:
    left, right = baseline.steps, candidate.steps
    rows = [
        AlignedSteps(baseline=a, candidate=b, change=_change(left, a, right, b))
        for a, b in _pairs(left, right)
    ]
    parting, first_row = first_difference(baseline, candidate), None
    if parting:
        steps = {("baseline", parting.baseline_step), ("candidate", parting.candidate_step)}
        shown = (
            place
            for place, row in enumerate(rows)
            if any(step is not None and getattr(row, side) == step for side, step in steps)
        )
        first_row = next(shown, None)
    return Alignment(rows=rows, first_difference=parting, first_row=first_row)


def first_difference(baseline: Run, candidate: Run) -> Parting | None:
    """Where two runs first part.

    What the agent did counts before what it saw or said, since results and wording seldom repeat.
    """
    known = not (baseline.gap("tool_calls") or candidate.gap("tool_calls"))
    pairs = list(zip_longest(baseline.tool_calls, candidate.tool_calls)) if known else []
    for a, b in pairs:
        if parting := _calls_part(a, b):
            return parting
    if baseline.status != candidate.status:
        error = candidate.error or baseline.error
        description = f"the run ends with {candidate.status}, and the baseline with {baseline.status}"
        description += f": {quoted(error)}" if error else ""
        return Parting(kind="status", baseline_step=None, candidate_step=None, description=description)
    for a, b in pairs:
        if a.result is not None and b.result is not None and (found := difference(a.result, b.result)):
            return _at("result", a, b, f"{step_name(b.step)} gets another result from {b.name}: {found}")
    if baseline.output == candidate.output or baseline.output is None or candidate.output is None:
        return None
    return Parting(
        kind="answer",
        baseline_step=answer_step(baseline),
        candidate_step=answer_step(candidate),
        description=f"the answer is {quoted(candidate.output)}, not {quoted(baseline.output)}",
    )


def _calls_part(a: ToolCall | None, b: ToolCall | None) -> Parting | None:
    if a is None or b is None or a.name != b.name:
        now = f"{step_name(b.step)} calls {call_text(b.name, b.arguments)}" if b else "no call is made"
        then = f"calls {call_text(a.name, a.arguments)} ({step_name(a.step)})" if a else "makes no more calls"
        return _at("call", a, b, f"{now}, where the baseline {then}")
    if (
        a.arguments is not None
        and b.arguments is not None
        and (found := difference(a.arguments, b.arguments))
    ):
        return _at("arguments", a, b, f"{step_name(b.step)} calls {b.name} with other arguments: {found}")
    if {a.failed, b.failed} == {True, False}:
        how = f"fails with {quoted(b.error or b.result)}" if b.failed else "works, but fails in the baseline"
        return _at("result", a, b, f"the call of {b.name} ({step_name(b.step)}) {how}")
    return None


def _at(
    kind: Literal["call", "arguments", "result"], a: ToolCall | None, b: ToolCall | None, text: str
) -> Parting:
    return Parting(
        kind=kind, baseline_step=a.step if a else None, candidate_step=b.step if b else None, description=text
    )


def _content(step: Step) -> str:
    return digest([step.type, step.tool_name, step.content, step.arguments, step.result, bool(step.failed)])


def _pairs(left: list[Step], right: list[Step]) -> Iterator[tuple[int | None, int | None]]:
    """Pairs the steps of two runs.

    Equal steps are paired first. Between them, steps of the same type and tool are.
    """
    for ours, theirs, _ in _stretches(list(map(_content, left)), list(map(_content, right))):
        kinds = [(left[at].type, left[at].tool_name) for at in ours]
        other_kinds = [(right[at].type, right[at].tool_name) for at in theirs]
        for a, b, are_alike in _stretches(kinds, other_kinds):
            a, b = ours[a.start : a.stop], theirs[b.start : b.stop]
            if are_alike:
                yield from zip(a, b, strict=True)
            else:
                yield from ((place, None) for place in a)
                yield from ((None, place) for place in b)


def _stretches(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[range, range, bool]]:
    """The places in each that differ, and that are equal, in turn. As many as can be are equal."""
    numbers = {key: number for number, key in enumerate({*left, *right})}
    a = b = 0
    for block in Indel.editops(
        *([numbers[key] for key in side] for side in (left, right))
    ).as_matching_blocks():
        yield range(a, block.a), range(b, block.b), False
        a, b = block.a + block.size, block.b + block.size
        yield range(block.a, a), range(block.b, b), True


def _change(left: list[Step], a: int | None, right: list[Step], b: int | None) -> Change:
    if a is None or b is None:
        return "only_candidate" if a is None else "only_baseline"
    return "same" if _content(left[a]) == _content(right[b]) else "changed"
