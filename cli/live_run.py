"""A run in the terminal as it happens."""

from typing import TextIO

from ..model.run import Run
from ..model.step import Step
from ..model.values import as_text
from . import figures
from .output import note, one_line, printable

_SHOWN = 200


class LiveRun:
    def __init__(self, stdout: TextIO) -> None:
        self._stdout = stdout
        self._line_is_open = self._message_is_open = self._has_answered = False

    def text(self, delta: str) -> None:
        self._message_is_open = self._has_answered = True
        self._line_is_open = not delta.endswith("\n")
        print(printable(delta), end="", file=self._stdout, flush=True)

    def step(self, step: Step) -> None:
        if (
            step.type in ("assistant", "response")
            and step.content
            and not (self._message_is_open or step.depth)
        ):
            self.text(step.content)
        self._end_message()
        indent = "  " * (1 + min(step.depth, 5))
        if step.type == "action":
            self._has_answered = False
            note(f"{indent}call {one_line(f'{step.tool_name} {as_text(step.arguments)}', _SHOWN)}")
        elif step.type == "tool_result":
            outcome = (
                f"failed {step.error or as_text(step.result)}"
                if step.failed
                else f"result {as_text(step.result)}"
            )
            note(indent + one_line(outcome, _SHOWN))
        elif step.type == "thinking":
            note(f"{indent}thinking {one_line(step.content or '', _SHOWN)}")
        elif step.type in ("retrieval", "guardrail", "approval"):
            facts = (step.type, step.name or step.tool_name, step.outcome, step.content)
            note(indent + one_line(" ".join(filter(None, facts)), _SHOWN))

    def finish(self, run: Run) -> None:
        self._end_message()
        if run.output and not self._has_answered:
            self.text(run.output)
            self._end_message()
        if run.status == "ok":
            spans = "no spans" if run.gap("spans") else "merged with its spans"
            facts = [
                *filter(None, [run.stop_reason]),
                figures.duration(run.duration_ms),
                figures.tokens(run.usage),
                figures.cost(run.usage.cost_usd),
                spans,
            ]
            note(f"run {run.id}: {', '.join(fact for fact in facts if fact != figures.UNKNOWN)}")

    def _end_message(self) -> None:
        if self._line_is_open:
            print(file=self._stdout, flush=True)
        self._line_is_open = self._message_is_open = False
