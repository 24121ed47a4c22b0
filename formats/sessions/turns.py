"""One turn of a coding agent's session, and the spans that it becomes."""

from dataclasses import dataclass, field
from typing import Any

from ...model.errors import BadInput
from ...model.evidence import Evidence
from ...model.values import digest, plain_json
from ..exports.fields import Object, nanos
from ..otlp import InvalidRecord
from ..written_spans import Trace, span_id

_TICK_NS = 1000
_UUID_LENGTH = 36


def turn_trace(session: str | None, turn: str | None) -> str:
    """A session that is forked repeats its turns under a new id, and a UUID shows that they are the same."""
    return digest(plain_json([None if len(turn or "") == _UUID_LENGTH else session, turn]))


class Timeline:
    """The times of a log's records. Each is after the last, since their order is surer than their times."""

    def __init__(self) -> None:
        self.now = 0

    def read(self, record: Object) -> int:
        try:
            stated = nanos(record, "timestamp")
        except InvalidRecord as problem:
            raise BadInput(str(problem)) from None
        if not stated and not self.now:
            raise BadInput("it has no timestamp")
        self.now = max(stated, self.now + _TICK_NS)
        return self.now


@dataclass(slots=True)
class Reply:
    """One request to the model. Its `parts` are as the vendor wrote them."""

    start_ns: int
    end_ns: int
    heard: list[Any]  # What the user added since the last request.
    parts: list[Object] = field(default_factory=list)
    attributes: Object = field(default_factory=dict)
    error: str | None = None


@dataclass(slots=True)
class _Call:
    name: str | None
    arguments: Any
    start_ns: int
    end_ns: int = 0
    result: Any = None
    failed: bool = False


@dataclass(slots=True)
class Turn:
    trace: Trace
    agent: str | None
    conversation: str | None
    start_ns: int
    question: Any = None  # Text, or a message's parts.
    key: Any = "turn"  # Of its span, and of its parent's.
    parent: Any = None
    prompt: Object = field(default_factory=dict)  # The attributes of its system prompt and its tools.
    total: Object = field(default_factory=dict)  # Those of its tokens, where no reply has its own.
    replies: dict[Any, Reply] = field(default_factory=dict)
    calls: dict[Any, _Call] = field(default_factory=dict)
    sub_agents: dict[str, Any] = field(default_factory=dict)  # The id of each, with that of its call.
    heard: list[Any] = field(default_factory=list)
    error: str | None = None
    is_cancelled: bool = False
    is_command: bool = False  # It may be for the program alone, and is a run only if a model answers.
    end_ns: int = 0

    def reply(self, key: Any, at_ns: int) -> Reply:
        """A log has no time for a request's start, so that is when the last thing before it ended."""
        if key not in self.replies:
            self.replies[key] = Reply(max(self.start_ns, self.end_ns) + 1, at_ns, self.heard)
            self.heard = []
        self.replies[key].end_ns = self.end_ns = at_ns
        return self.replies[key]

    def call(self, call_id: Any, name: str | None, arguments: Any, at_ns: int) -> None:
        self.calls[call_id] = _Call(name, arguments, at_ns)

    def answer(self, call_id: Any, result: Any, at_ns: int, *, failed: bool) -> None:
        if call := self.calls.get(call_id):
            call.result, call.failed, call.end_ns = result, failed, at_ns
            self.end_ns = at_ns

    def evidence(self) -> Evidence:
        """What may change as the log grows has its content in its id: see the dialect `session_logs`."""
        is_asked = not (self.is_command or self.parent) and (self.question or self.error is not None)
        if not (self.replies or is_asked):
            return Evidence()
        span, own = self.trace.span, self.key
        values: Object = {
            "gen_ai.agent.name": self.agent,
            "gen_ai.conversation.id": self.conversation,
            "gen_ai.input.messages": _said("user", self.question),
        }
        spans = [span(own, self.parent, "invoke_agent", (self.start_ns, self.end_ns), values, None)]
        for place, (key, reply) in enumerate(self.replies.items()):
            heard = [message for said in reply.heard for message in _said("user", said) or ()]
            values = ({} if place else self.prompt) | reply.attributes
            values |= {
                "spanjudge.log_entry": span_id([own, key]),
                "gen_ai.input.messages": heard or None,
                "gen_ai.output.messages": _said("assistant", reply.parts),
            }
            spans.append(span(values, own, "chat", (reply.start_ns, reply.end_ns), values, reply.error))
        if self.error is not None or self.is_cancelled or self.total:
            values = self.total | {"spanjudge.turn_ending": True}
            values["error.type"] = "Cancelled" if self.is_cancelled else None
            ended = (at_ns := max(self.start_ns, self.end_ns) + _TICK_NS), at_ns
            spans.append(span([own, ended, values, self.error], own, "ending", ended, values, self.error))
        for key, call in self.calls.items():
            values = {
                "gen_ai.tool.name": call.name,
                "gen_ai.tool.call.id": key,
                "gen_ai.tool.call.arguments": call.arguments,
                "gen_ai.tool.call.result": call.result,
            }
            if call.end_ns:  # Otherwise it was only asked for.
                times, error = (call.start_ns, call.end_ns), "" if call.failed else None
                spans.append(span(["call", key], own, "execute_tool", times, values, error))
        for agent, key in self.sub_agents.items():  # Their logs are other files, whose turns hang here.
            if (asked := self.calls.get(key)) and asked.end_ns:
                times, values = (asked.start_ns, asked.end_ns), {"spanjudge.sub_agent": agent}
                spans.append(span(["agent", agent], ["call", key], "", times, values, None))
        return Evidence(spans=spans)


def _said(role: str, content: Any) -> list[Object] | None:
    return [{"role": role, "content": content}] if content else None
