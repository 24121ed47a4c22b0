"""OpenRouter's broadcast, which wraps a reply in an object of its own."""

from ..attributes import content, first, mapping
from ..observation import Dialect, Observation


def _read(seen: Observation) -> None:
    if seen.kind != "model":
        return
    attributes = seen.span.attributes
    seen.input = seen.input or content(attributes, "span.input")
    seen.output = seen.output or content(attributes, "span.output")
    if "completion" in (reply := mapping(seen.output)):
        message = {"role": "assistant", "content": reply["completion"], "reasoning": reply.get("reasoning")}
        seen.output = [message | {"tool_calls": first(reply, "toolCalls", "tool_calls")}]


DIALECT = Dialect(
    marks=frozenset({"openrouter", "span.output", "trace.metadata.openrouter.provider_name"}), read=_read
)
