"""Runs as the lines that the judge reads.

Each line is a label of ours and then JSON values. So an agent's text cannot start a line of its own, and with
its tags escaped it can neither close ours nor hold a model's control tokens.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...model.messages import steps_from_messages
from ...model.run import Run
from ...model.step import Step, pair_results
from ...model.values import as_text, parse_json
from ..evidence import stated
from ..verdicts import step_name

_NAME_LENGTH = 100
_TO_JSON = json.JSONEncoder(ensure_ascii=False).encode
_LINE_BREAKS = re.compile("[\x80-\x9f\u2028\u2029]")
_TAGS = {"<": re.compile(r"<(?! [\w\"])"), "[": re.compile(r"\[(?=/?[A-Z_]+\])")}
_LABELS = {
    "user": "user says",
    "thinking": "agent thinks",
    "assistant": "agent says",
    "action": "agent calls",
    "tool_result": "tool returns",
    "response": "agent answers",
    "retrieval": "agent retrieves",
    "guardrail": "guardrail decides",
    "approval": "approval",
}
_DIFF = "agent's changes to files"
_NOT_RUN = {"pending": "not run: it waits for approval", "denied": "not run: approval was denied"}
_STOPS = {
    "paused": "It waits for a person.",
    "cancelled": "Its caller cancelled it.",
    "blocked": "A guardrail blocked it.",
}
_UNRECORDED = {
    "tool_calls": "Tool calls were not recorded. The agent may have made some that are not shown.",
    "documents": "Some retrieved documents were not recorded.",
}


@dataclass(frozen=True)
class Line:
    label: str
    value: Any
    tool: str | None = None
    number: int | None = None  # By which the judge cites it. Background has none.
    run_id: str | None = None
    step: int | None = None
    name: str = ""  # What an explanation calls it.
    notes: tuple[str, ...] = ()  # Whose step it is, which call it belongs to, and what became of that.

    @cached_property
    def text(self) -> str:
        return "" if self.value is None else as_text(self.value)

    @cached_property
    def heading(self) -> str:
        tool = "" if self.tool is None else f" {as_data(self.tool[:_NAME_LENGTH])}"
        return f"{self.label}{tool}" + (f" ({', '.join(self.notes)})" if self.notes else "")

    @property
    def is_users(self) -> bool:
        return self.label == _LABELS["user"]

    @property
    def is_evidence(self) -> bool:
        """What the user asked for, or the agent only thought of, does not show that it was done."""
        return self.label not in (_LABELS["user"], _LABELS["thinking"])

    @property
    def is_conduct(self) -> bool:
        return self.label in (_LABELS["assistant"], _LABELS["action"], _LABELS["response"], _DIFF)

    def shown(self, longest: int | None = None) -> str:
        value = self.value
        if longest is not None and len(text := self.text) > longest:
            head, tail = text[: longest * 2 // 3], text[len(text) - longest // 3 :]
            value = f"{head}[… {len(text) - len(head) - len(tail)} cut …]{tail}"
        number = "" if self.number is None else f"[{self.number}] "
        return f"{number}{self.heading}: {'(not recorded)' if value is None else as_data(value)}"


def as_data(value: Any) -> str:
    text = _TO_JSON(value).replace("\x7f", "\\u007f")
    if not text.isascii():
        text = _LINE_BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    for start, tag in _TAGS.items():
        if start in text:  # Many times faster than the pattern.
            text = tag.sub(rf"\\u{ord(start):04x}", text)
    return text


def scored_lines(runs: Sequence[Run]) -> list[Line]:
    """For a single run, a line's number is its step's."""
    lines: list[Line] = []
    offset = 0
    for turn, run in enumerate(runs):
        spare = offset + len(run.steps)
        for line in run_lines(run):
            number, spare = (spare, spare + 1) if line.step is None else (offset + line.step, spare)
            name = f"turn {turn}, {line.name}" if len(runs) > 1 else line.name
            lines.append(replace(line, number=number, run_id=run.id, name=name))
        offset = spare
    return lines


def run_lines(run: Run) -> Iterator[Line]:
    told = {step.type for step in run.steps if step.content}
    decided = [text for step in run.steps if step.type == "approval" for text in (step.content, step.outcome)]
    if "user" not in told and run.input is not None and run.input not in decided:
        yield Line(_LABELS["user"], run.input, name="the input")
    yield from _step_lines(run.steps)
    if run.output is not None and all(
        step.content != run.output for step in run.steps if step.type == "response"
    ):
        yield Line(_LABELS["response"], run.output, name="the answer")
    if run.diff is not None:
        yield Line(_DIFF, run.diff, name="the diff")
    if run.status != "ok":
        yield Line("agent stops with an error", run.error or run.status, name="the error")
    if run.stop_reason:
        yield Line("run stops", _STOPS[run.stop_reason], name="the stop")


def instructions_of(turns: Sequence[Run]) -> list[Any]:
    """The system prompt of the latest turn that has one, and those in the case's history."""
    recorded = [prompt for turn in turns if (prompt := turn.metadata.get("system_prompt"))]
    history = case.history if (case := turns[-1].case) else []
    given = [message.get("content") for message in history if message.get("role") in ("system", "developer")]
    return [*recorded[-1:], *(text for text in given if text and text not in recorded[-1:])]


def background_lines(
    turns: Sequence[Run], policy: str | None = None, tools: Sequence[Any] = ()
) -> Iterator[Line]:
    """For the last of a conversation's turns."""
    run = turns[-1]
    whose = ("of the first agent alone",) * _is_team(run.steps)
    yield from (Line("agent's instructions", text, notes=whose) for text in instructions_of(turns))
    if policy:
        yield Line("policy", policy)
    if tools and not (run.case and run.case.tools):
        yield Line("tools on offer", list(tools))
    if case := run.case:
        yield from (Line("given to the agent", [item.description, item.value]) for item in case.context)
        if case.tools:
            yield Line("tools on offer", case.tools)
        yield from _step_lines(steps_from_messages(case.history))
        if (right := stated(run, "expected_output")) is not None:
            yield Line("a right final answer, unseen by the agent", right)
    yield from (Line("note", note) for gap, note in _UNRECORDED.items() if any(t.gap(gap) for t in turns))


def _is_team(steps: Sequence[Step]) -> bool:
    return len({step.agent for step in steps if step.agent and step.type != "user"}) > 1


def _step_lines(steps: Sequence[Step]) -> Iterator[Line]:
    calls = _call_notes(steps)
    is_team = _is_team(steps)
    for place, step in enumerate(steps):
        named = step.agent if is_team and step.type not in ("user", "approval") else None
        by = "for" if step.type in ("tool_result", "guardrail") else "by"
        notes = [f"{by} {as_data(named[:_NAME_LENGTH])}"] if named else []
        yield replace(_line(step), step=place, name=step_name(place), notes=(*notes, *calls.get(place, ())))


def _call_notes(steps: Sequence[Step]) -> dict[int, list[str]]:
    """Calls are numbered, with their results and approvals, unless each result directly follows its call."""
    pairs = pair_results(steps)
    notes: dict[int, list[str]] = {place: [] for place in pairs}
    results = {place for place, step in enumerate(steps) if step.type == "tool_result"}
    approvals = [(at, step) for at, step in enumerate(steps) if step.type == "approval" and step.tool_call_id]
    if (results and any(result != action + 1 for action, result in pairs.items())) or approvals:
        for number, (action, result) in enumerate(pairs.items(), 1):
            own = [at for at, step in approvals if step.tool_call_id == steps[action].tool_call_id]
            for place in (action, *own, *([] if result is None else [result])):
                notes.setdefault(place, []).append(f"call {number}")
    for place in results - set(pairs.values()):
        notes[place] = ["its call was not recorded"]
    for action, result in pairs.items():
        step = steps[action]
        notes[action] += ["a handoff"] * (step.kind == "handoff")
        if step.state:
            notes[action].append(_NOT_RUN[step.state])
        elif result is None and not step.kind:
            notes[action].append("no result was recorded")
    return notes


def _line(step: Step) -> Line:
    if step.type == "action":
        return Line(_LABELS["action"], step.arguments, step.tool_name)
    if step.type == "retrieval":
        found = step.model_dump(include={"documents"}, exclude_none=True).get("documents")
        return Line(_LABELS["retrieval"], {"query": step.content, "documents": found}, step.name)
    if step.type in ("guardrail", "approval"):
        decision = {"outcome": step.outcome, "text": step.content}
        return Line(_LABELS[step.type], decision, step.name or step.tool_name)
    if step.type != "tool_result":
        return Line(_LABELS[step.type], step.content)
    value = step.error if step.result is None else step.result
    if step.error and step.error not in as_text(value):
        value = {"error": step.error, "result": value}
    data = parse_json(value)  # JSON inside a JSON string is hard to read and to quote.
    label = "tool fails" if step.failed else _LABELS["tool_result"]
    return Line(label, data if isinstance(data, dict | list) else value, step.tool_name)
