"""Spring AI, whose model calls are standard spans, and whose tools and vector stores are not."""

from collections import defaultdict
from itertools import pairwise

from ..attributes import content, label
from ..content.chat import returned, tool_arguments
from ..content.documents import read_documents
from ..observation import Dialect, Observation, TokenCounts

_KIND = "spring.ai.kind"
_CONTENT_SETTING = (
    "set spring.ai.tools.observations.include-content for tools, "
    "and add the messages with an ObservationFilter"
)


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    kind = label(attributes, _KIND)
    if kind == "tool_call" or "spring.ai.tool.definition.name" in attributes:
        _read_tool(seen)
    elif kind == "vector_store":
        seen.kind = "retrieval" if label(attributes, "db.operation.name") == "query" else None
        seen.name = label(attributes, "db.collection.name", "db.system")
        seen.input = content(attributes, "db.vector.query.content")
        seen.documents = read_documents(content(attributes, "db.vector.query.response.documents"))
    elif kind == "chat_client":
        seen.input = seen.input or content(attributes, "spring.ai.chat.client.user.text")
        seen.instructions = seen.instructions or content(attributes, "spring.ai.chat.client.system.text")


def _read_tool(seen: Observation) -> None:
    attributes = seen.span.attributes
    seen.kind, seen.input, seen.output = "tool", None, None
    seen.tool_name = label(attributes, "spring.ai.tool.definition.name") or seen.tool_name or seen.span.name
    seen.call_id = seen.call_id or label(attributes, "spring.ai.tool.call.id")
    if seen.arguments is None:
        seen.arguments = tool_arguments(content(attributes, "spring.ai.tool.call.arguments"))
    if seen.result is None:
        seen.result, failed = returned(content(attributes, "spring.ai.tool.call.result"))
        seen.failed = seen.failed or failed


def _relate(nodes: list[Observation]) -> None:
    loops: defaultdict[Observation, list[Observation]] = defaultdict(list)
    for seen in nodes:
        in_spring = seen.parent is not None and _KIND in seen.parent.span.attributes
        if in_spring or _KIND in seen.span.attributes:
            seen.content_setting = _CONTENT_SETTING
        if seen.kind == "model" and in_spring and seen.parent:
            loops[seen.parent].append(seen)
    for calls in loops.values():
        _undo_running_totals(calls)


def _undo_running_totals(calls: list[Observation]) -> None:
    """Where the model's client runs the tools, as in Spring AI 1, each call's usage includes those before it.

    It is undone only if every call then reads no less than the one before, as it must with a growing history.
    """
    sent = [seen.tokens for seen in calls if seen.tokens]
    if len(sent) < len(calls) or not all("TOOL" in str(seen.finish_reason).upper() for seen in calls[:-1]):
        return
    own = [sent[0], *(_less(after, before) for before, after in pairwise(sent))]
    if all(
        (after.input or 0) >= (before.input or 0) and (after.output or 0) > 0
        for before, after in pairwise(own)
    ):
        for seen, tokens in zip(calls, own, strict=True):
            seen.tokens = tokens


def _less(after: TokenCounts, before: TokenCounts) -> TokenCounts:
    read, written = (after.input or 0) - (before.input or 0), (after.output or 0) - (before.output or 0)
    return TokenCounts(read, written, after.cache_read, after.cache_write, after.reasoning)


DIALECT = Dialect(
    marks=frozenset({_KIND, "spring.ai.tool.definition.name"}),
    read=_read,
    ids={"spring.ai.chat.client.conversation.id": "conversation"},
    relate=_relate,
)
