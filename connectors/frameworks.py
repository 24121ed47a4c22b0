"""The results of Strands, pydantic-ai, OpenAI Agents and LangGraph. None is imported to tell them."""

from collections.abc import Iterator
from typing import Any

from ..model.messages import message_steps
from ..model.run import StopReason
from ..model.step import Step
from ..model.values import as_text, plain_json
from .chat import action, tool_result
from .pauses import paused, question
from .result import AgentResult
from .tokens import read_usage, total
from .transport.decoding import mapping

STRANDS_STOPS: dict[str, StopReason] = {
    "interrupt": "paused",
    "cancelled": "cancelled",
    "guardrail_intervened": "blocked",
    "content_filtered": "blocked",
}

# Every attribute that this file reads. An agent's own interpreter sends these of its result.
READ_ATTRIBUTES = (
    *("value", "interrupts", "stop_reason", "message", "metrics", "traces", "accumulated_usage", "cycles"),
    *("latest_agent_invocation", "children", "reason", "usage", "new_messages", "output", "requests"),
    *("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "parts", "model_name"),
    *("approvals", "calls", "tool_call_id", "part_kind", "content", "tool_name", "args", "outcome", "type"),
    *("final_output", "new_items", "raw_responses", "raw_item", "agent", "name", "interruptions", "call_id"),
)


def read_framework_result(raw: Any) -> AgentResult | None:
    if _has(raw, "stop_reason", "message", "metrics"):
        return _strands(raw)
    if _has(raw, "new_messages", "output"):
        return _pydantic_ai(raw)
    if _has(raw, "final_output", "new_items", "raw_responses"):
        return _openai_agents(raw)
    return None


def graph_state(raw: Any) -> Any:
    """LangGraph's newer `invoke` wraps the state."""
    if not _has(raw, "value", "interrupts"):
        return raw
    return mapping(plain_json(raw.value)) | {"__interrupt__": raw.interrupts} if raw.interrupts else raw.value


def _has(value: Any, *names: str) -> bool:
    return all(hasattr(value, name) for name in names)


def _strands(result: Any) -> AgentResult:
    """Its metrics hold each cycle's messages, for all of the agent's invocations."""
    metrics = result.metrics
    cycles, usage = metrics.traces, metrics.accumulated_usage
    if latest := getattr(metrics, "latest_agent_invocation", None):
        cycles, usage = cycles[len(cycles) - len(latest.cycles) :], latest.usage
    messages = [plain_json(child.message) for cycle in cycles for child in cycle.children if child.message]
    calls = sum(message.get("role") == "assistant" for message in messages)
    counts: dict[str, Any] = dict(usage) | {"llm_calls": calls or None}
    # Whether the input holds the cached tokens depends on the provider. The total always does.
    if counts.get("totalTokens"):
        counts["input_tokens"] = counts["totalTokens"] - counts.get("outputTokens", 0)
        counts["cache_read_tokens"] = counts.get("cacheReadInputTokens")
        counts["cache_write_tokens"] = counts.get("cacheWriteInputTokens")
    read = AgentResult(
        output=str(result).strip(),
        trajectory=[step for message in messages for step in message_steps(message)] or None,
        usage=read_usage(counts),
        metadata={"stop_reason": result.stop_reason},
        stop_reason=STRANDS_STOPS.get(result.stop_reason),
    )
    if read.stop_reason == "paused":
        return paused(read, [question(asked.reason) for asked in result.interrupts or ()])
    return read


def _pydantic_ai(result: Any) -> AgentResult:
    messages = result.new_messages()
    usage = result.usage if hasattr(result.usage, "requests") else result.usage()  # A method until version 2.
    counts = {name: getattr(usage, name, None) for name in ("input_tokens", "output_tokens", "requests")}
    counts |= {
        name: getattr(usage, name, None) or None for name in ("cache_read_tokens", "cache_write_tokens")
    }
    steps = [step for message in messages for part in message.parts for step in _pydantic_ai_steps(part)]
    read = AgentResult(
        output=as_text(result.output),
        # A structured answer travels as a call of this tool, which is no act of the agent's.
        trajectory=[step for step in steps if not (step.tool_name or "").startswith("final_result")],
        usage=read_usage(counts),
        model=next((m.model_name for m in reversed(messages) if getattr(m, "model_name", None)), None),
    )
    if _has(result.output, "approvals", "calls"):
        asked = [
            question(None, call.tool_call_id) for call in (*result.output.approvals, *result.output.calls)
        ]
        return paused(read, asked)
    return read


def _openai_agents(result: Any) -> AgentResult:
    steps = []
    for item in result.new_items:
        if item.type == "tool_approval_item":
            continue
        for step in message_steps(mapping(plain_json(item.raw_item))):
            step.agent = item.agent.name
            step.kind = "handoff" if item.type == "handoff_call_item" else None
            steps.append(step)
    usages = [read_usage(plain_json(response.usage)) for response in result.raw_responses]
    answer = None if result.final_output is None else as_text(result.final_output)
    read = AgentResult(output=answer, trajectory=steps, usage=total(usages))
    if waiting := getattr(result, "interruptions", None):
        return paused(read, [question(None, getattr(item.raw_item, "call_id", None)) for item in waiting])
    return read


def _pydantic_ai_steps(part: Any) -> Iterator[Step]:
    kind = part.part_kind
    if kind in ("text", "thinking") and part.content.strip():
        yield Step(type="assistant" if kind == "text" else "thinking", content=part.content)
    elif kind.endswith("tool-call"):
        yield action(part.tool_name, part.tool_call_id, part.args or {})
    elif kind.endswith("tool-return") or (kind == "retry-prompt" and part.tool_name):
        failed = kind == "retry-prompt" or getattr(part, "outcome", "success") != "success"
        step = tool_result(part.tool_call_id, plain_json(part.content), failed, part.tool_name)
        step.outcome = "denied" if getattr(part, "outcome", None) == "denied" else None
        yield step
