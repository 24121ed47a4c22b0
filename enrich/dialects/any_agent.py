"""Mozilla's any-agent, which adds two attributes of its own to the GenAI conventions."""

from ..attributes import content, structure
from ..content.chat import returned, tool_arguments
from ..observation import Dialect, Observation
from .logged import said


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    produced = content(attributes, "gen_ai.output")
    if seen.kind == "tool":
        if seen.arguments is None:
            seen.arguments = tool_arguments(content(attributes, "gen_ai.tool.args"))
        seen.result = returned(produced)[0] if seen.result is None else seen.result
    elif seen.output is None:
        calls = structure(produced)
        if isinstance(calls, list) and all(isinstance(call, dict) and "tool.name" in call for call in calls):
            listed = [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in calls]
            seen.output = [{"role": "assistant", "tool_calls": listed}]
        else:
            seen.output = said("assistant", produced) if seen.span.scope.name == "any_agent" else produced


DIALECT = Dialect(marks=frozenset({"gen_ai.output", "gen_ai.tool.args"}), read=_read)
