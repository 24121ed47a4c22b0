"""Runs as the lines that the judge reads.

Each line is a label of ours and then JSON values. So an agent's text cannot start a line of its own, and with
its tags escaped it can neither close ours nor hold a model's control tokens.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...model.messages import steps_from_messages
from ...model.run import Run
from ...model.step import Step
from ...model.values import as_text, parse_json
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


class Line(NamedTuple):
    label: str
    value: Any
    tool: str | None = None
    number: int | None = None  # By which the judge cites it. Background has none.
    run_id: str | None = None
    step: int | None = None
    name: str = ""  # What an explanation calls it.

    @property
    def text(self) -> str:
        return "" if self.value is None else as_text(self.value)

    @property
    def is_evidence(self) -> bool:
        """What the user asked for, or the agent only thought of, does not show that it was done."""
        return self.label not in (_LABELS["user"], _LABELS["thinking"])

    def shown(self, longest: int | None = None) -> str:
        value = self.value
        if longest is not None and len(text := self.text) > longest:
            head, tail = text[: longest * 2 // 3], text[len(text) - longest // 3 :]
            value = f"{head}[… {len(text) - len(head) - len(tail)} cut …]{tail}"
        number = "" if self.number is None else f"[{self.number}] "
        tool = "" if self.tool is None else f" {as_data(self.tool[:_NAME_LENGTH])}"
        return f"{number}{self.label}{tool}: {'(not recorded)' if value is None else as_data(value)}"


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
            lines.append(line._replace(number=number, run_id=run.id, name=name))
        offset = spare
    return lines


def run_lines(run: Run) -> Iterator[Line]:
    told = {step.type for step in run.steps if step.content}
    if "user" not in told and run.input is not None:
        yield Line(_LABELS["user"], run.input, name="the input")
    yield from (_line(step)._replace(step=at, name=step_name(at)) for at, step in enumerate(run.steps))
    if run.output is not None and all(
        step.content != run.output for step in run.steps if step.type == "response"
    ):
        yield Line(_LABELS["response"], run.output, name="the answer")
    if run.diff is not None:
        yield Line("agent's changes to files", run.diff, name="the diff")
    if run.status != "ok":
        yield Line("agent stops with an error", run.error or run.status, name="the error")


def background_lines(run: Run) -> Iterator[Line]:
    if instructions := run.metadata.get("system_prompt"):
        yield Line("agent's instructions", instructions)
    if case := run.case:
        yield from (Line("given to the agent", [item.description, item.value]) for item in case.context)
        if case.tools:
            yield Line("tools on offer", case.tools)
        for message in case.history:
            if message.get("role") in ("system", "developer"):
                yield Line("agent's instructions", message.get("content"))
        yield from map(_line, steps_from_messages(case.history))
        if case.expected_output is not None:
            yield Line("a right final answer, unseen by the agent", case.expected_output)
    if run.gap("tool_calls"):
        yield Line("note", "Tool calls were not recorded. The agent may have made some that are not shown.")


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
    data = parse_json(value)  # JSON inside a JSON string is hard to read and to quote.
    label = "tool fails" if step.failed else _LABELS["tool_result"]
    return Line(label, data if isinstance(data, dict | list) else value, step.tool_name)
