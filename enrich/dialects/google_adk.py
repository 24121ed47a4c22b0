"""What Google's Agent Development Kit adds to the standard."""

from ...model.values import as_text
from ..attributes import mapping
from ..content.chat import returned
from ..observation import Dialect, Observation

_PREFIX = "gcp.vertex.agent."
_ASKS_FOR_CONFIRMATION = "This tool call requires confirmation, please approve or reject."


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    seen.content_setting = "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
    if seen.tool_name in (
        "(merged tools)",
        "(merged)",
    ):  # Sums up parallel calls, each of which has its own span.
        seen.kind, seen.is_repeat = None, True
    elif seen.kind == "tool":
        # Its own attributes hold "{}" when content is off.
        if seen.arguments is None:
            seen.arguments = mapping(attributes.get(_PREFIX + "tool_call_args")) or None
        if seen.result is None:
            seen.result, failed = returned(mapping(attributes.get(_PREFIX + "tool_response")) or None)
            seen.failed = seen.failed or failed
        _unwrap_result(seen)
    elif seen.kind == "model":
        seen.input = seen.input or _sent(attributes.get(_PREFIX + "llm_request"))
        seen.output = seen.output or _sent(attributes.get(_PREFIX + "llm_response"))
        seen.response = _sent(attributes.get(_PREFIX + "llm_response"))


def _sent(value: object) -> object:
    return None if value == "{}" else value


def _unwrap_result(seen: Observation) -> None:
    if not isinstance(seen.result, dict) or len(seen.result) != 1:
        return
    if seen.result.get("result") is not None:  # Unwrapped, a null would read as unknown.
        seen.result = seen.result["result"]
    elif seen.result.get("error") == _ASKS_FOR_CONFIRMATION:
        seen.stop, seen.failed, seen.result = "paused", False, None
    elif seen.result.get("error"):
        seen.failed, seen.error = True, as_text(seen.result["error"])


def _relate(nodes: list[Observation]) -> None:
    """The span of a tool that gave no response has none of the marks."""
    for seen in nodes:
        if seen.kind == "tool" and seen.call_id == "<not specified>":
            is_long_running = seen.span.attributes.get("gen_ai.tool.type") == "LongRunningFunctionTool"
            seen.call_id, seen.stop = (
                None,
                None if seen.failed else "paused" if is_long_running else "cancelled",
            )


DIALECT = Dialect(
    marks=frozenset(
        {_PREFIX + key for key in ("event_id", "invocation_id", "llm_request", "tool_call_args")}
        | {"gcp.vertex.agent"}
    ),
    read=_read,
    relate=_relate,
    ids={_PREFIX + "session_id": "conversation", _PREFIX + "invocation_id": "run"},
    denials=("This tool call is rejected.",),
    own_prompts=("For context:",),
)
