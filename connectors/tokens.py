"""Token counts under the names that providers and frameworks give them."""

from collections.abc import Sequence
from typing import Any

from ..model.usage import Usage, summed_usage
from .transport.decoding import mapping

_NAMES = {
    "input_tokens": "input_tokens prompt_tokens inputTokens",
    "output_tokens": "output_tokens completion_tokens outputTokens",
    "cache_read_tokens": "cache_read_tokens cached_tokens cache_read cachedInputTokens",
    "cache_write_tokens": "cache_write_tokens cache_creation",
    "reasoning_tokens": "reasoning_tokens reasoning reasoningTokens thinking_tokens thinkingTokens",
    "llm_calls": "llm_calls requests",
}
# Anthropic and Bedrock count these beside the input. We count them as part of it.
_BESIDE_INPUT = {
    "cache_read_tokens": "cache_read_input_tokens cacheReadInputTokens",
    "cache_write_tokens": "cache_creation_input_tokens cacheCreationInputTokens cacheWriteInputTokens",
}
_LARGEST = 2**53


def read_usage(reported: Any) -> Usage | None:
    """`None` if it holds no count. Whatever is not a count is ignored."""
    fields = mapping(reported)
    for key, details in mapping(reported).items():
        if key.endswith("details"):
            fields = mapping(details) | fields

    def count(names: str) -> int | None:
        found = (fields.get(name) for name in names.split())
        return next((value for value in found if type(value) is int and 0 <= value < _LARGEST), None)

    counts: dict[str, Any] = {field: count(names) for field, names in _NAMES.items()}
    # Strands uses Bedrock's names for every provider. The total shows whether the input holds the cache.
    is_whole = count("totalTokens") == (counts["input_tokens"] or 0) + (counts["output_tokens"] or 0)
    for field, names in _BESIDE_INPUT.items():
        if counts[field] is None and (beside := count(names)) is not None:
            counts[field] = beside
            if not is_whole or beside > (counts["input_tokens"] or 0):
                counts["input_tokens"] = (counts["input_tokens"] or 0) + beside
    cost = fields.get("cost_usd", fields.get("costUSD"))
    if isinstance(cost, int | float) and 0 <= cost < _LARGEST:
        counts["cost_usd"] = cost
    return Usage(**counts) if any(value is not None for value in counts.values()) else None


def total(usages: Sequence[Usage | None], *, llm_calls: int | None = None) -> Usage | None:
    """The usage of several calls. A call that reported none is `None`, and leaves the sums unknown."""
    if not any(usages):
        return None
    summed = summed_usage([usage or Usage() for usage in usages])
    summed.llm_calls = llm_calls or summed.llm_calls
    return summed
