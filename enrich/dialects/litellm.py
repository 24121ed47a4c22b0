"""LiteLLM's `otel` callback."""

from collections import defaultdict
from typing import Any

from ..attributes import amount, count, label, mapping, structure, unflatten
from ..content.chat import python_literal
from ..observation import Dialect, Observation, token_counts

_RAW = "raw_gen_ai_request"
# Those whose raw requests are in OpenAI's or Anthropic's format.
_PROVIDERS = (
    *("openai", "azure", "azure_ai", "anthropic", "groq", "mistral", "deepseek", "openrouter", "xai"),
    *("together_ai", "fireworks_ai", "hosted_vllm", "litellm_proxy"),
)


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    if not seen.billed_usd and (cost := amount(attributes, "gen_ai.cost.total_cost")) is not None:
        seen.billed_usd, seen.zero_may_be_unpriced = cost, True
    seen.streamed = seen.streamed or str(attributes.get("llm.is_streaming")) == "True"
    # Its output messages leave the tool calls out. They are numbered as if each were a choice.
    choices = [mapping(choice) for choice in unflatten(attributes, "gen_ai.completion.")]
    calls = [{"function": choice["function_call"]} for choice in choices if "function_call" in choice]
    if calls and seen.kind == "model":
        replies = structure(attributes.get("gen_ai.output.messages"))
        reply = (
            mapping(replies[0])
            if isinstance(replies, list) and replies
            else {"content": choices[0].get("content")}
        )
        if "tool_call" not in str(reply.get("parts")) and not reply.get("tool_calls"):
            seen.output = [{"role": "assistant"} | reply | {"tool_calls": calls}]


def _relate(nodes: list[Observation]) -> None:
    """LiteLLM writes the attributes of every call onto its caller's span, where only one call's remain.

    If that span has ended, none do. Only the spans of the raw requests then tell the calls apart.
    """
    requests: defaultdict[Observation, list[Observation]] = defaultdict(list)
    for seen in nodes:
        if seen.span.name == _RAW and seen.parent:
            requests[seen.parent].append(seen)
    for shared, own in requests.items():
        if len(own) == 1 and shared.kind == "model":
            continue
        for seen in own:
            _read_raw(seen)
        if shared.kind == "model":
            shared.kind = "agent" if shared.agent else "workflow"
            shared.input = shared.output = shared.tokens = shared.billed_usd = shared.finish_reason = None
            shared.model = shared.requested_model = shared.response_id = None


def _read_raw(seen: Observation) -> None:
    """The vendor's request and reply, under `llm.PROVIDER.`, as Python prints them."""
    sent: dict[str, Any] = {}
    for key, value in seen.span.attributes.items():
        if key.startswith("llm.") and key.count(".") == 2:
            _, seen.provider, name = key.split(".")
            sent[name] = value
    seen.kind, seen.model, seen.response_id = "model", label(sent, "model"), label(sent, "id")
    seen.content_setting = "set USE_OTEL_LITELLM_REQUEST_SPAN=true"
    seen.instructions, seen.finish_reason = _literal(sent.get("system")), sent.get("stop_reason")
    seen.input = lambda: _literal(sent.get("messages"))
    if choices := _literal(sent.get("choices")):
        seen.output = {"choices": choices}
    elif blocks := _literal(sent.get("content")):
        seen.output = {"role": "assistant", "content": blocks}
    usage = mapping(_literal(sent.get("usage")))
    cached, kept = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    apart = count(usage, "input_tokens")  # Anthropic's leaves the cache out.
    seen.tokens = token_counts(
        count(usage, "prompt_tokens") if apart is None else apart + (cached or 0) + (kept or 0),
        count(usage, "completion_tokens", "output_tokens"),
        count(mapping(usage.get("prompt_tokens_details")), "cached_tokens") or cached,
        kept,
        count(mapping(usage.get("completion_tokens_details")), "reasoning_tokens"),
        count(usage, "total_tokens"),
    )


def _literal(printed: Any) -> Any:
    data = python_literal(printed) if isinstance(printed, str) else None
    return data if isinstance(data, list | dict) else None


DIALECT = Dialect(
    marks=frozenset({"litellm.call_id", "gen_ai.cost.total_cost", "metadata.user_api_key_hash"})
    | {f"llm.{provider}.messages" for provider in _PROVIDERS},
    read=_read,
    ids={"llm.user": "user", "metadata.user_api_key_end_user_id": "user"},
    relate=_relate,
)
