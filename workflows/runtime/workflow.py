"""A workflow on a framework."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..state_values import StateRule, initial_state
from .messages import answer_message
from .prompts import Agent, prompt_for, update_from
from .providers import Model, Packages, chosen_model
from .reporting import RunError, SetupError, described, report
from .routing import turns_taken
from .tools import Tool, find_tools
from .tracing import record_content, span
from .turns import Turn


@dataclass(frozen=True)
class Framework:
    packages: Packages
    client: Callable[[Model], Any]
    tool_class: type[Any]
    as_tool: Callable[[str, Any], Tool]  # Takes a name, and a function or an instance of `tool_class`.


@dataclass
class Workflow:
    name: str
    framework: Framework
    rules: dict[str, StateRule]
    embedded_input: dict[str, Any]
    max_iterations: int
    timeout_seconds: float | None
    models_used: list[tuple[str | None, str | None]]  # Each with its provider.
    tool_names: list[str]
    tools: dict[str, Tool] = field(default_factory=dict)
    last_reply: str = ""  # The workflow's answer, by default.

    def starting_state(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults, under the embedded input, under `given`. Raises SetupError with every problem."""
        state, problems = initial_state({**self.embedded_input, **given}, self.rules)
        if problems:
            raise SetupError("; ".join(problems))
        return state

    def load_tools(self, source: str | None = None) -> None:
        if not self.tool_names:
            return
        found = find_tools(self.tool_names, source or os.environ.get("OAF_TOOLS"), self.framework.tool_class)
        tools = {}
        for name, tool in found.items():
            try:
                tools[name] = self.framework.as_tool(name, tool)
            except Exception as error:
                raise SetupError(f"cannot make a tool of {name}: {described(error)}") from None
        self.tools = tools

    def get_llm(
        self, model: str | None = None, temperature: float | None = None, provider: str | None = None
    ) -> Any:
        """The framework's client for that model."""
        return self.framework.client(chosen_model(model, temperature, provider, self.framework.packages))

    def import_providers(self) -> None:
        """Takes seconds, which must not count against the time-out. A fault waits for its agent's turn."""
        for model, provider in self.models_used:
            with contextlib.suppress(Exception):
                self.get_llm(model, None, provider)

    @contextlib.contextmanager
    def turn(self, agent: Agent, state: Mapping[str, Any]) -> Iterator[Turn]:
        """Goes around the work of the framework's agent. The model's last reply sets the outputs."""
        name, number = agent.name, turns_taken(state, agent.name) + 1
        if number > self.max_iterations:
            raise RunError(f"max_iterations ({self.max_iterations}) is used up, and {name} would run again")
        report("turn", f"{name}: starts" + (f" turn {number}" if number > 1 else ""), agent=name)
        with span("invoke_agent", name, {"gen_ai.agent.name": name}) as current:
            # The prompt is on the model's span only: here it would read as something that the user said.
            try:
                turn = self._new_turn(agent, state)
                yield turn
            except RunError as error:
                raise type(error)(f"{name}: {error}") from error
            reply = turn.replies[-1].text
            record_content(current, {"gen_ai.output.messages": [answer_message(reply)]})
        turn.update = update_from(agent, reply, self.rules)
        self.last_reply = reply
        report(
            "turn_end", f"{name}: sets {', '.join(turn.update) or 'nothing'}", agent=name, update=turn.update
        )

    def _new_turn(self, agent: Agent, state: Mapping[str, Any]) -> Turn:
        model = chosen_model(agent.model, agent.temperature, agent.provider, self.framework.packages)
        if agent.tools and not self.tools:
            self.load_tools()
        tools = {name: self.tools[name] for name in agent.tools}
        return Turn(agent, prompt_for(agent, state, self.rules), model, tools)
