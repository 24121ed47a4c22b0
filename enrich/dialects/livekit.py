"""LiveKit Agents. One trace is a whole session, with an `agent_turn` for each reply."""

from typing import Any

from ...model.telemetry import Attributes
from ...model.values import as_text
from ..attributes import content, label
from ..content.chat import tool_arguments, tool_output
from ..observation import Dialect, Observation

_CONTENT_SETTING = "let LiveKit export what is personal, with `allow_pii=True` in set_tracer_provider"


def _personal(attributes: Attributes, key: str) -> Any:
    """Newer releases put what was said under `lk.pii`."""
    return content(attributes, f"lk.pii.{key}", f"lk.{key}")


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    if name := label(attributes, "lk.function_tool.name"):
        seen.kind, seen.tool_name = "tool", name
        seen.call_id = seen.call_id or label(attributes, "lk.function_tool.id")
        if seen.arguments is None:
            seen.arguments = tool_arguments(_personal(attributes, "function_tool.arguments"))
        output = _personal(attributes, "function_tool.output")
        if attributes.get("lk.function_tool.is_error") is True:
            seen.failed, seen.error = True, seen.error if output is None else as_text(output)
        elif seen.result is None:
            seen.result = tool_output(output)


def _relate(nodes: list[Observation]) -> None:
    """A turn belongs to the agent that was started last. Speech that no turn repeats is the user's turn."""
    agent, heard = None, None
    tools: list[Observation] = []  # Since the last model call.
    for seen in sorted(nodes, key=lambda seen: seen.span.start_ns):
        attributes = seen.span.attributes
        if seen.kind == "model":
            tools = []
        elif seen.kind == "tool":
            tools.append(seen)
        if seen.span.name == "start_agent_activity" and agent and len(tools) == 1:
            tools.pop().hands_off = True
        agent = label(attributes, "lk.agent_label") or agent
        if seen.span.name == "agent_session":
            seen.kind, seen.team = "workflow", None  # Every session's workflow has this name.
        elif seen.span.name == "user_turn":
            heard = _personal(attributes, "user_transcript") or heard
        elif seen.span.name in ("agent_turn", "assistant_turn", "realtime_assistant_turn"):
            seen.kind, seen.agent = "agent", seen.agent or agent
            seen.input, heard = _personal(attributes, "user_input") or heard, None
            seen.from_user = seen.input is not None
            seen.output = _personal(attributes, "response.text") or None
        if seen.kind and seen.span.scope.name == "livekit-agents":
            seen.content_setting = _CONTENT_SETTING


DIALECT = Dialect(
    marks=frozenset(
        {"lk.agent_label", "lk.speech_id", "lk.function_tool.name", "lk.user_input", "lk.pii.user_input"}
    ),
    read=_read,
    ids={
        "lk.pii.room_name": "conversation",
        "lk.room_name": "conversation",
        "lk.pii.participant_identity": "user",
        "lk.participant_identity": "user",
    },
    relate=_relate,
)
