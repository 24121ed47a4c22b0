"""LangSmith's OpenTelemetry export: LangChain's own JSON, in `gen_ai.prompt` and `gen_ai.completion`."""

from ...model.run import StopReason
from ..attributes import content, count, label, mapping, structure
from ..content.chat import returned, tool_arguments
from ..observation import Dialect, Kind, Observation, token_counts

_KINDS: dict[str, Kind] = {"llm": "model", "embedding": "embedding", "tool": "tool", "retriever": "retrieval"}
_METADATA = "langsmith.metadata."
_KIND_MARKS: dict[str, Kind] = {"ls_model_type": "model", "ls_retriever_name": "retrieval"}
_PARAMETERS = {
    "tool_choice",
    "model",
    "model_name",
    "stream",
    "stop",
    "temperature",
    "max_tokens",
    "_type",
    "tools",
}
_STOPS: dict[str | None, StopReason] = {"cancelled": "cancelled", "interrupted": "paused"}


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    if kind := label(attributes, "langsmith.span.kind"):
        seen.kind = _KINDS.get(kind.lower(), "workflow")
    elif seen.kind != "tool":  # It sends a template as a chat, and a retriever as an embedding.
        seen.kind = next(
            (kind for key, kind in _KIND_MARKS.items() if _METADATA + key in attributes), "workflow"
        )
        seen.is_unclear = True
    seen.content_setting = "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"
    # Hidden content, and the output of a step that failed, are sent as an empty object.
    given, produced = (content(attributes, key) for key in ("gen_ai.prompt", "gen_ai.completion"))
    seen.input = None if given == "{}" else given or seen.input
    seen.output = None if produced == "{}" else produced or seen.output
    if seen.kind == "tool":
        _read_tool(seen)
    elif seen.kind == "model":
        _read_request(seen)
    _read_labels(seen)


def _read_labels(seen: Observation) -> None:
    attributes = seen.span.attributes
    seen.tags = (label(attributes, "langsmith.span.tags") or "").split(", ")
    # A model's span lists the request's parameters among them.
    seen.metadata = {
        name: value
        for key, value in attributes.items()
        if (name := key.removeprefix(_METADATA)) != key and not (seen.kind == "model" and name in _PARAMETERS)
    }
    if stop := _STOPS.get(label(attributes, _METADATA + "ls_run_status")):
        seen.stop, seen.failed = stop, False


def _relate(nodes: list[Observation]) -> None:
    """A span that was cancelled may be sent with no output and no error."""
    if any(seen.kind == "model" and seen.output is not None for seen in nodes):
        for seen in nodes:
            unfinished = seen.kind == "tool" and seen.span.attributes.get("gen_ai.completion") == "{}"
            if unfinished and not seen.failed:
                seen.stop = seen.stop or "cancelled"


def _read_tool(seen: Observation) -> None:
    seen.tool_name = seen.tool_name or seen.span.name
    seen.call_id = seen.call_id or label(seen.span.attributes, _METADATA + "lc_tool_call_id")
    if seen.arguments is None:
        seen.arguments = tool_arguments(seen.input)
    if seen.result is None:
        produced = structure(seen.output)
        wrapped = isinstance(produced, dict) and [*produced] == ["output"]
        seen.result, failed = returned(produced["output"] if wrapped else produced)
        seen.failed = seen.failed or failed


def _read_request(seen: Observation) -> None:
    attributes = seen.span.attributes
    seen.model = seen.model or label(attributes, _METADATA + "ls_model_name")
    seen.provider = label(attributes, _METADATA + "ls_provider") or seen.provider
    usage = mapping(attributes.get(_METADATA + "usage_metadata"))
    read, written = mapping(usage.get("input_token_details")), mapping(usage.get("output_token_details"))
    counted = token_counts(
        count(usage, "input_tokens"),
        count(usage, "output_tokens"),
        count(read, "cache_read"),
        count(read, "cache_creation"),
        count(written, "reasoning"),
        count(usage, "total_tokens"),
    )
    seen.tokens = counted or seen.tokens


DIALECT = Dialect(
    marks=frozenset({"langsmith.span.kind", "langsmith"}),
    read=_read,
    relate=_relate,
    ids={
        _METADATA + "thread_id": "conversation",
        _METADATA + "session_id": "conversation",
        _METADATA + "conversation_id": "conversation",
        _METADATA + "run_id": "run",
        _METADATA + "user_id": "user",
    },
)
