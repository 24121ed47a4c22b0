"""What one span says, in no dialect."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from ..model.run import StopReason
from ..model.step import Document, Outcome
from ..model.telemetry import STATUS_ERROR, Event, Log, Span
from .attributes import label

# `workflow` is any other step of a framework. An `evaluation` judges the run, and is no part of it.
Kind = Literal["agent", "workflow", "model", "embedding", "tool", "retrieval", "guardrail", "evaluation"]
IdKind = Literal["conversation", "user", "run", "metadata"]


class TokenCounts(NamedTuple):
    """Cache tokens are part of the input, and reasoning tokens part of the output."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None


class Approval(NamedTuple):
    """A question to a person, whose outcome is `pending`, or their decision."""

    outcome: Outcome | None
    text: str | None = None
    tool_name: str | None = None
    call_id: str | None = None


class Observation(msgspec.Struct, eq=False):
    """Dialects fill this in. `kind` stays None for a span that is not about GenAI."""

    span: Span
    events: Sequence[Event] = ()  # The span's own events, and the logs that were written under it.
    kind: Kind | None = None
    content_setting: str | None = None  # What makes this sender include content.

    agent: str | None = None
    function: str | None = None  # Names the steps as `agent` does, but is too weak a name for the run.
    team: str | None = None  # The name of the team, graph or workflow that this span runs.
    version: str | None = None
    metadata: Mapping[str, Any] | None = None
    tags: Sequence[str] = ()

    # Chat messages in any shape, or plain data. History is long and seldom needed, so it stays unparsed,
    # and may be a function that fetches it.
    input: Any = None
    output: Any = None
    instructions: Any = None  # The system prompt, where it is not among the messages.
    from_user: bool = False  # The input is surely a turn of the user's, though it is not the first.

    model: str | None = None
    requested_model: str | None = None
    provider: str | None = None
    response_id: str | None = None
    finish_reason: Any = None
    tokens: TokenCounts | None = None
    billed_usd: float | None = None
    streamed: bool = False

    tool_name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    result: Any = None
    hands_off: bool = False  # To another agent. The model asked for that by calling a tool of another name.
    answers: bool = False  # This tool, or the one that this model call asks for, only carries an answer.
    denied: bool = False  # A person refused the call.

    # A retrieval's `input` is its query. Without `documents`, they are looked for in its `output`.
    name: str | None = None  # Of a retriever or a guardrail. The span's name serves otherwise.
    documents: list[Document] | None = None
    outcome: Outcome | None = None  # A guardrail's. Without it, its `output` is read for a verdict.

    failed: bool = False
    error: str | None = None
    raised: str | None = None  # The exception's class, without its module.
    stop: StopReason | None = None  # It was interrupted, and did not fail.
    approvals: Sequence[Approval] = ()  # Questions are asked at the span's end, decisions known at its start.

    # The rest is set when the tree is built.
    parent: "Observation | None" = None
    scope: "AgentScope | None" = None
    start_ns: int = 0
    end_ns: int = 0


class AgentScope(msgspec.Struct, eq=False):
    """One agent at work: the run's own at depth 0, and those it calls below that."""

    name: str | None = None
    depth: int = 0
    entered: bool = False  # False between a tool's span and the span of the agent that it runs.


class Dialect(NamedTuple):
    """One way to write telemetry. A span is read by every dialect that it has a mark of."""

    marks: frozenset[str]  # Attribute keys.
    read: Callable[[Observation], None] | None = None
    ids: Mapping[str, IdKind] = {}  # Attribute keys. `metadata` is a JSON object that holds ids.
    # Adds to the spans' observations what logs say, and returns observations for what only logs saw.
    read_logs: Callable[[list[Log], list[Observation]], list[Observation]] | None = None
    # Corrects what takes more than one span to see. It gets a trace that has one of the marks, with parents
    # before their children and `parent` set.
    relate: Callable[[list[Observation]], None] | None = None
    denials: tuple[str, ...] = ()  # How the result begins that the model gets for a call that was refused.


def token_counts(
    input: int | None,
    output: int | None,
    cache_read: int | None = None,
    cache_write: int | None = None,
    reasoning: int | None = None,
    total: int | None = None,
) -> TokenCounts | None:
    """A part larger than its whole shows a sender that counts them apart, as Anthropic and Gemini do."""
    if input is None and output is None:
        return None
    cached = (cache_read or 0) + (cache_write or 0)
    if input is not None and cached > input:
        input += cached
    if output is not None and reasoning and reasoning > output:
        output += reasoning
    return TokenCounts(input, output, cache_read, cache_write, reasoning)


def fetched(content: Any) -> Any:
    return content() if callable(content) else content


def log_name(log: Log) -> str:
    return log.event_name or label(log.attributes, "event.name") or ""


def read_failure(seen: Observation) -> None:
    """An exception that the code handled is no failure."""
    span = seen.span
    if span.status_code != STATUS_ERROR and not span.attributes.get("error.type"):
        return
    seen.failed = True
    raised = next((event.attributes for event in reversed(seen.events) if event.name == "exception"), {})
    message = label(raised, "exception.message") or span.status_message
    if message and message != span.attributes.get("error.type"):
        seen.error = _without_traceback(message)


def error_text(seen: Observation) -> str | None:
    """The message of a failure, else at least its type."""
    raised = (label(event.attributes, "exception.type") for event in seen.events)
    return seen.error or label(seen.span.attributes, "error.type") or next(filter(None, raised), None)


def _without_traceback(message: str) -> str:
    before, found, traceback = message.rpartition("Traceback (most recent call last):")
    if not found:
        return message
    raised = re.search(r"^[\w.]+: (.+)", traceback, re.MULTILINE | re.DOTALL)
    return raised[1].strip() if raised else before.strip() or message
