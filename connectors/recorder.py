"""Builds a result while the agent works, so that whatever ends the call finds all that came before."""

from collections.abc import Collection
from typing import Any

from ..model.redaction.known_secrets import unfinished_secret
from ..model.redaction.redactor import RedactionSettings, Redactor
from ..model.step import Step, pair_results
from ..model.values import clean_text
from .context import Context
from .pauses import resumed
from .result import AgentFailed, AgentResult

MAX_STEPS = 50_000
# An endless output is not worth storing whole.
_KEPT_OF_ENDLESS_TEXT = 100_000
_KEPT_OF_ENDLESS_STEPS = 1_000


class Recorder:
    """A connector reports text and steps here as they happen, and sets the rest on `result`."""

    def __init__(self, context: Context, max_output_mb: float, secrets: Collection[str] = ()) -> None:
        self.result = AgentResult(conversation_ids=[context.conversation_id])
        self._context = context
        self._max_output_mb = max_output_mb
        self._bytes = 0
        self._endless = False
        self._unfinished_text: list[str] = []
        self._secrets, self._held_back = secrets, ""
        self._masks = Redactor(RedactionSettings(), b"")
        self._masks.mask(secrets)

    @property
    def steps(self) -> list[Step]:
        """Asking for them declares that the trajectory is seen: no step then means that nothing was done."""
        if self.result.trajectory is None:
            self.result.trajectory = []
        return self.result.trajectory

    @property
    def unfinished_text(self) -> str:
        return "".join(self._unfinished_text)

    def count(self, size: int) -> None:
        """Note that `size` bytes arrived. Raises AgentFailed past the limit."""
        self._bytes += size
        if self._bytes > self._max_output_mb * 1_000_000:
            self._endless = True
            raise AgentFailed(f"the output passed the limit of {self._max_output_mb:g} MB (`max_output_mb`)")

    def text(self, delta: str) -> None:
        """A piece of the message that the agent is writing. An `assistant` or `response` step ends it."""
        if delta:
            self._unfinished_text.append(delta)
            if self._context.on_text:
                text = self._masks.value(self._held_back + clean_text(delta))
                end = len(text) - unfinished_secret(text, self._secrets)
                self._held_back = text[end:]
                self._context.on_text(text[:end])

    def _end_text(self) -> None:
        if self._held_back and self._context.on_text:
            self._context.on_text(self._held_back)
        self._held_back = ""

    def step(self, step: Step) -> None:
        if len(self.steps) >= MAX_STEPS:
            self._endless = True
            raise AgentFailed(f"the output passed the limit of {MAX_STEPS:,} steps")
        if step.type in ("assistant", "response"):
            self._unfinished_text.clear()
        self._end_text()
        self.steps.append(step)
        if self._context.on_step:
            self._context.on_step(self._masks.record(step))

    def trajectory(self, steps: list[Step]) -> None:
        """Several steps. Even none declares that the trajectory is seen."""
        if self.result.trajectory is None:
            self.result.trajectory = []
        for step in steps:
            self.step(step)

    def insert(self, place: int, steps: list[Step]) -> None:
        """Steps that became known only after later ones."""
        later, self.steps[place:] = self.steps[place:], []
        try:
            self.trajectory(steps)
        finally:
            self.steps.extend(later)

    def pause(self, questions: list[Step]) -> None:
        """The agent waits for a person. Each question is an `approval` step."""
        self.result.stop_reason = "paused"
        for question in questions if self.result.trajectory is not None else ():
            self.step(question)

    def drop_unfinished_text(self) -> None:
        self._unfinished_text.clear()

    def join_by(self, *, run_id: Any = None, conversation_id: Any = None) -> None:
        """Record ids that the agent's spans may carry. Anything but text is ignored."""
        result = self.result
        for ids, new in ((result.server_run_ids, run_id), (result.conversation_ids, conversation_id)):
            if new and isinstance(new, str) and new not in ids:
                ids.append(clean_text(new))

    def take(self, whole: AgentResult) -> None:
        """Adopt a result that arrived in one piece. Its trajectory replaces the steps reported so far."""
        if whole.trajectory is not None:
            reported, self.steps[:] = len(self.steps), whole.trajectory[: len(self.steps)]
            for step in whole.trajectory[reported:]:
                self.step(step)
        for name in ("output", "usage", "error", "model", "diff", "status", "stop_reason", "carry"):
            if (value := getattr(whole, name)) is not None:
                setattr(self.result, name, value)
        self.result.metadata |= whole.metadata
        for run_id in whole.server_run_ids:
            self.join_by(run_id=run_id)
        for conversation_id in whole.conversation_ids:
            self.join_by(conversation_id=conversation_id)

    def finish(self) -> AgentResult:
        result = self.result
        if result.status == "ok" and result.error:
            result.status = "error"
        elif result.status != "ok" and not result.error:
            result.error = f"the agent reported the status {result.status!r}, and no cause"
        text = self.unfinished_text
        if self._endless:
            text = text[:_KEPT_OF_ENDLESS_TEXT]
            result.trajectory = result.trajectory and result.trajectory[:_KEPT_OF_ENDLESS_STEPS]
            for step in result.trajectory or []:
                step.content = step.content and step.content[:_KEPT_OF_ENDLESS_TEXT]
        if text and result.output is None:
            result.output = text
            if result.trajectory is not None:
                result.trajectory.append(Step(type="assistant", content=text))
        previous = self._context.previous
        if previous and previous.stop_reason == "paused" and result.trajectory is not None:
            result.trajectory = resumed(result.trajectory, previous.trajectory or [])
        if result.trajectory is not None:
            _name_results(result.trajectory)
            if result.status == "ok" and result.stop_reason != "cancelled":
                _end_with_response(result, result.trajectory)
        result.metadata = result.metadata  # Assigning validates what was changed in place.
        self._end_text()
        return self._masks.record(result)


def _name_results(steps: list[Step]) -> None:
    """Most protocols name the tool only in the call."""
    for call, answer in pair_results(steps).items():
        if answer is not None:
            steps[answer].tool_name = steps[answer].tool_name or steps[call].tool_name


def _end_with_response(result: AgentResult, steps: list[Step]) -> None:
    """The agent's last words are its response, unless it then acted."""
    last = next((step for step in reversed(steps) if step.type != "thinking" and not step.depth), None)
    if last and last.type == "assistant" and result.output in (None, last.content):
        last.type = "response"
    response = next((step for step in reversed(steps) if step.type == "response"), None)
    if response and result.output is None:
        result.output = response.content
    elif (
        result.output
        and not response
        and all(s.content != result.output for s in steps if s.outcome == "pending")
    ):
        steps.append(Step(type="response", content=result.output))
