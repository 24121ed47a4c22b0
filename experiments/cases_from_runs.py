"""Runs as cases, so that what happened in production can be tried again."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

from rapidfuzz.fuzz import token_sort_ratio

from ..analysis.findings.templates import template
from ..model.case import Case, ExpectedTool, case_prompts
from ..model.errors import BadInput
from ..model.run import Run
from ..model.step import Step, counted_calls, pair_results
from ..model.values import as_text
from ..project.conversations import earlier_turns
from ..project.findings import find_record
from ..project.project import Project
from ..store.query import both, clause

Expectation = Literal["tools", "output"]

_VARIED_FROM = 200


def cases_from_runs(
    project: Project,
    where: str | None = None,
    *,
    expect: Collection[Expectation] = (),
    limit: int | None = None,
) -> tuple[list[Case], int]:
    """The cases, newest first, and how many runs gave none because their input is unknown."""
    cases: dict[str, Case] = {}
    unknown = 0
    for run in project.store.find_runs(project.store.parse(where), steps=True):
        if len(cases) == limit:
            break
        try:
            case = case_from_run(project, run, expect=expect)
        except BadInput:
            unknown += 1
        else:
            cases.setdefault(case.id, case)
    return list(cases.values()), unknown


def _varied_cases(project: Project, where: str, limit: int) -> tuple[list[Case], int]:
    """Of the newest runs' cases, those that differ most. None differs from another only in ids or names."""
    cases, unknown = cases_from_runs(project, where, limit=max(limit, _VARIED_FROM))
    asked = {" ".join(template(" ".join(case_prompts(case))).loose.words): case for case in reversed(cases)}
    likeness = dict.fromkeys(reversed(asked), 0.0)  # To the most similar of those chosen.
    chosen: list[Case] = []
    while likeness and len(chosen) < limit:
        newest = min(likeness, key=likeness.__getitem__)
        chosen.append(asked[newest])
        likeness = {
            text: max(old, token_sort_ratio(text, newest)) for text, old in likeness.items() if text != newest
        }
    return chosen, unknown


def finding_cases(
    project: Project,
    finding_id: str,
    *,
    where: str | None = None,
    limit: int = 5,
) -> tuple[list[Case], int]:
    """A few varied cases from a finding's runs, each labelled with the finding."""
    own = clause("finding", finding_id := find_record(project.store, finding_id).id)
    cases, unknown = _varied_cases(project, both(where, own), limit)
    for case in cases:
        case.labels = list(dict.fromkeys([*case.labels, f"finding:{finding_id}"]))
    return cases, unknown


def case_from_run(project: Project, run: Run, *, expect: Collection[Expectation] = ()) -> Case:
    """A run may have gone wrong, so what it did is expected only as far as `expect` asks."""
    case = run.case.model_copy(deep=True) if run.case else Case(id=f"run-{run.id[:16]}")
    if case.input is None and not case.turns:
        if run.input is None:
            raise BadInput(f"run {run.id} does not show its input")
        asked = [place for place, step in enumerate(run.steps) if step.type == "user"]
        first = next((place for place in asked if run.steps[place].content == run.input), 0)
        later = [text for place in asked[1:] if place > first and (text := run.steps[place].content)]
        case.input, case.turns = (None, [run.input, *later]) if later else (run.input, [])
        # A run that opens with the conversation so far needs no other run to tell it.
        past = [run.steps[:first]] if first else map(_told, earlier_turns(project.store, run))
        case.history = [message for turn, steps in enumerate(past) for message in _messages(steps, turn)]
    if "output" in expect and run.output is not None:
        case.expected_output = run.output
    if "tools" in expect and not run.gap("tool_calls"):
        last_asked = max((place for place, step in enumerate(run.steps) if step.type == "user"), default=0)
        case.expected_tools = [
            ExpectedTool(name=call.name, arguments=call.arguments)
            for call in counted_calls(run.tool_calls)
            if call.name and not call.failed and call.step >= last_asked
        ]
    return case


def _told(run: Run) -> list[Step]:
    """Its steps, with the input and the answer even if no step holds them."""
    types = {step.type for step in run.steps if step.content}
    before = [] if "user" in types else [Step(type="user", content=run.input)]
    after = [] if "response" in types else [Step(type="response", content=run.output)]
    return [*before, *run.steps, *after]


def _messages(steps: Sequence[Step], turn: int) -> Iterator[dict[str, Any]]:
    """Model APIs want each call followed by its result, under an id of its own."""
    results = pair_results(steps)
    for place, step in enumerate(steps):
        if step.type in ("user", "assistant", "response") and step.content:
            yield {"role": "user" if step.type == "user" else "assistant", "content": step.content}
        elif step.type == "action" and step.tool_name and (answered := results[place]) is not None:
            answer, call_id = steps[answered], f"call_{turn}_{place}"
            function = {
                "name": step.tool_name,
                "arguments": json.dumps(step.arguments or {}, ensure_ascii=False),
            }
            call = {"id": call_id, "type": "function", "function": function}
            yield {"role": "assistant", "content": None, "tool_calls": [call]}
            result = answer.error or "" if answer.result is None else as_text(answer.result)
            yield {"role": "tool", "tool_call_id": call_id, "content": result}
