"""An agent's prompt, and the outputs in its reply."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..state_values import StateRule, range_problem, read_json, type_name, typed, unfenced
from .reporting import as_text, warn


@dataclass
class Agent:
    name: str
    instructions: str
    model: str | None
    provider: str | None
    temperature: float | None
    tools: list[str]
    inputs: list[str]
    outputs: list[str]


def prompt_for(agent: Agent, state: Mapping[str, Any], rules: Mapping[str, StateRule]) -> str:
    def heading(name: str, *details: str) -> str:
        details = (*details, *filter(None, [rules[name].description]))
        return f"{name} ({'; '.join(details)})" if details else name

    def wanted(name: str) -> str:
        rule = rules[name]
        bounds = [("at least", rule.minimum), ("at most", rule.maximum)]
        return heading(name, type_name(rule.type), *(f"{word} {n}" for word, n in bounds if n is not None))

    parts = [
        f"{heading(name)}:\n{as_text(state[name])}" for name in agent.inputs if state.get(name) is not None
    ]
    if len(agent.outputs) > 1:
        keys = "".join(f"\n- {wanted(name)}" for name in agent.outputs)
        parts.append(f"Reply with one JSON object and nothing else. Its keys:{keys}")
    elif agent.outputs and rules[agent.outputs[0]].type != ("string",):
        parts.append(f"Reply with one JSON value and nothing else: {wanted(agent.outputs[0])}")
    return "\n\n".join(parts) or "Follow your instructions."


def update_from(agent: Agent, reply: str, rules: Mapping[str, StateRule]) -> dict[str, Any]:
    if not agent.outputs:
        return {}
    first = agent.outputs[0]
    if len(agent.outputs) == 1:
        # Asked for a bare number or list, models often wrap it in an object all the same.
        wrapped = None if rules[first].type == ("string",) else object_in(reply, agent.outputs)
        return converted(agent, rules, wrapped if wrapped and list(wrapped) == [first] else {first: reply})
    values = object_in(reply, agent.outputs)
    if values is None:
        warn(f"the reply of {agent.name} is not a JSON object of its outputs, so its text goes into {first}")
        # Text cannot be added to a sum or a map, but it can stand in for any other value.
        return converted(agent, rules, {first: reply}) or ({} if rules[first].accumulates else {first: reply})
    if absent := [name for name in agent.outputs if name not in values]:
        warn(f"the reply of {agent.name} lacks {', '.join(absent)}")
    return converted(
        agent, rules, {name: values[name] for name in agent.outputs if values.get(name) is not None}
    )


def object_in(reply: str, keys: list[str]) -> dict[str, Any] | None:
    """The JSON object that has any of these keys: the whole reply, fenced, or among other words."""
    fences = re.findall(r"^```[\w-]*+(.*?)```", reply, re.DOTALL | re.MULTILINE)
    for text in (reply, unfenced(reply), *fences, reply[reply.find("{") : reply.rfind("}") + 1]):
        with contextlib.suppress(ValueError):
            found = read_json(text)
            if isinstance(found, dict) and any(key in found for key in keys):
                return found
    return None


def converted(agent: Agent, rules: Mapping[str, StateRule], values: dict[str, Any]) -> dict[str, Any]:
    update = {}
    for name, value in values.items():
        try:
            update[name] = typed(value, rules[name].type, name, convert=True)
        except ValueError as error:
            warn(f"in the reply of {agent.name}, {error}")
        if problem := range_problem(name, update.get(name), rules[name]):
            warn(f"in the reply of {agent.name}, {problem}")
    return update
