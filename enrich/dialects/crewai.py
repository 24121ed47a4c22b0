"""CrewAI under OpenInference: a crew's kickoff, and a span for each task that an agent works on."""

import re
from typing import Any

from ..attributes import content, label, mapping, structure
from ..observation import Dialect, Observation

_KICKOFF = re.compile(r"(.+)\.kickoff(?:_async)?")
_UNNAMED = re.compile(r"(?:[Cc]rew|Flow)(?:_[0-9a-f-]{36})?")
_DELEGATIONS = ("delegateworktocoworker", "askquestiontocoworker")


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    if "openinference.span.kind" not in attributes:  # CrewAI's own usage statistics have the same keys.
        return
    produced = mapping(content(attributes, "output.value"))
    if "raw" in produced:
        seen.output = produced.get("json_dict") or produced.get("pydantic") or produced["raw"]
    if named := _KICKOFF.fullmatch(seen.span.name):
        seen.kind, seen.input = "workflow", _asked(seen)
        seen.team = "" if _UNNAMED.fullmatch(named[1]) else named[1]
    elif "task_key" in attributes:
        seen.kind, seen.input = "agent", None  # Its input is the agent's settings.
        role = label(attributes, "graph.node.id") or label(produced, "agent")
        seen.agent = role.strip() if role else seen.agent


def _asked(seen: Observation) -> Any:
    """The inputs that fill the tasks' templates. A crew that takes none is asked its first task."""
    attributes = seen.span.attributes
    if inputs := mapping(content(attributes, "crew_inputs", "flow_inputs", "input.value")):
        return next(iter(inputs.values())) if len(inputs) == 1 else inputs
    tasks = structure(attributes.get("crew_tasks"))
    return label(mapping(tasks[0]), "description") if isinstance(tasks, list) and tasks else None


def _relate(nodes: list[Observation]) -> None:
    """The model knows the tool "Find Ticket" as find_ticket, and a call must have one name."""
    asked_for = {
        _letters(name): name
        for seen in nodes
        if seen.kind == "model"
        for key, name in seen.span.attributes.items()
        if key.startswith("llm.output_messages.") and key.endswith("function.name") and isinstance(name, str)
    }
    for seen in nodes:
        if seen.kind != "tool" or not seen.tool_name:
            continue
        if seen.tool_name not in asked_for.values():
            seen.tool_name = asked_for.get(_letters(seen.tool_name), seen.tool_name)
        if _letters(seen.tool_name) in _DELEGATIONS:  # The coworker gets no span of its own.
            seen.function = label(mapping(seen.arguments), "coworker")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


DIALECT = Dialect(marks=frozenset({"crew_key", "task_key", "flow_id"}), read=_read, relate=_relate)
