"""What the proxy saw of one turn, which becomes the run's capture."""

import time
from dataclasses import dataclass, field
from typing import Any

from ...model.divergence import PROXIED, Proxied
from ...model.prompts import SYSTEM_PROMPT
from ...model.step import Step
from ...model.usage import ModelCall, Usage
from ...model.values import from_nanos
from ..chat import action, tool_result
from ..result import AgentResult
from ..tokens import read_usage, total
from ..transport.decoding import string
from .api import Call, Data


@dataclass
class _Passed:
    """The calls of one reply that went to the agent. What follows until their results is a sub-agent's."""

    calls: dict[str, Step]
    start: int
    is_answer: bool  # The model had to call a tool, as it must for structured output.


@dataclass
class TurnRecord:
    seen: Proxied
    steps: list[Step] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    system: str | None = None
    model: str | None = None
    failure: str | None = None
    waiting: list[_Passed] = field(default_factory=list)
    _llm_calls: int = 0

    def model_call(self, request: Data, reply: Data, start_ns: int, *, embeds: bool = False) -> None:
        usage = read_usage(reply.get("usage")) or Usage()
        counts = usage.model_dump(exclude={"llm_calls"}) | ({"output_tokens": 0} if embeds else {})
        model = string(reply.get("model")) or string(request.get("model"))
        self._add_call(start_ns, model=model, **counts)
        if not embeds:
            self.model, self._llm_calls = self.model or model, self._llm_calls + 1

    def failed_call(self, request: Data, error: str, start_ns: int) -> None:
        model = string(request.get("model"))
        self._add_call(start_ns, model=model, error=error, input_tokens=0, output_tokens=0, cost_usd=0)
        self._llm_calls += 1

    def _add_call(self, start_ns: int, **fields: Any) -> None:
        took = max(0, time.time_ns() - start_ns) / 1e6
        self.model_calls.append(ModelCall(started_at=from_nanos(start_ns), duration_ms=took, **fields))

    def reply(self, thinking: str, text: str, calls: list[Call]) -> dict[str, Step]:
        """Returns the calls' steps, by id."""
        self.steps += [Step(type="thinking", content=thinking)] if thinking.strip() else []
        self.steps += [Step(type="assistant", content=text)] if text.strip() else []
        actions = [(call.id, action(call.name, call.id, call.arguments)) for call in calls]
        self.steps += [step for _, step in actions]
        return dict(actions)

    def passed(self, calls: dict[str, Step], *, is_answer: bool) -> None:
        self.waiting.append(_Passed(calls, len(self.steps), is_answer))

    def take_results(self, results: dict[str, tuple[Any, bool]]) -> None:
        """Those that the agent gives for the calls that went to it."""
        for passed in [one for one in self.waiting if one.calls.keys() & results.keys()]:
            self.waiting.remove(passed)
            for step in self.steps[passed.start :]:
                step.depth += 1
            self.steps += [
                tool_result(key, *results[key], step.tool_name)
                for key, step in passed.calls.items()
                if key in results
            ]

    def write(self, result: AgentResult) -> None:
        """The agent's own account stays only where it tells of something that the proxy cannot see."""
        last = self.waiting[-1] if self.waiting else None
        is_answer = last and last.is_answer and last.start == len(self.steps) and result.status == "ok"
        answer = last.calls if last and is_answer else {}
        known = {step.tool_call_id for step in self.steps} - {None}
        theirs = [
            step
            for step in result.trajectory or ()
            if step.type not in ("thinking", "assistant", "response", "user")
            and step.tool_call_id not in known
        ]
        if self.seen.requests:
            result.trajectory = theirs + [step for step in self.steps if step.tool_call_id not in answer]
            usages = [Usage.model_validate(call.model_dump()) for call in self.model_calls]
            result.usage, result.model_calls = total(usages, llm_calls=self._llm_calls), self.model_calls
            result.model = self.model or result.model
        if self.system:
            result.metadata[SYSTEM_PROMPT] = self.system
        result.metadata[PROXIED] = self.seen.model_dump(mode="json", exclude_defaults=True)
        if self.failure:
            result.status, result.error = "error", self.failure
