"""Writes a workflow as a self-contained script for a CrewAI Flow."""

import re
from pathlib import Path

from ..definition import END, START, Edge
from ..embedding import Embedding
from ..python_source import literal
from ..runtime_adapter import RUNTIME, RuntimeAdapter

_HERE = Path(__file__).parent
# CrewAI would show any other name to the model in this form.
_TOOL_NAME = re.compile(r"(?=.{1,64}$)[a-z][a-z0-9]*(_[a-z0-9]+)*")


class CrewAIAdapter(RuntimeAdapter):
    template_folder = _HERE / "templates"
    package = "crewai"

    def target_issues(self) -> list[str]:
        return [
            f"CrewAI would rename the tool {name!r}: use up to 64 characters of snake_case, such as look_up"
            for name in self.tool_names
            if not _TOOL_NAME.fullmatch(name)
        ]

    def build_tokens(self) -> dict[str, str]:
        agents, entry = [agent.name for agent in self.workflow.agents], self.flow.entry
        methods = [self.render("entry.py.stub", LABEL=literal(f"to {entry}"))] if self._routes(START) else []
        for name in agents:
            methods += [self._listener(name), *([self._router(name)] if self._routes(name) else [])]
        embedding = Embedding(_HERE / "pacing.py", RUNTIME / "program.py")
        embedding.need("crewai.flow.flow", "Flow", "listen", "start", *self._operators())
        if any(map(self._routes, [START, *agents])):
            embedding.need("crewai.flow.flow", "router")
            embedding.need("typing", "Literal")
        return {
            "ENTRY": literal(entry),
            "JOINS": literal(self.waiting_joins),
            "METHODS": "".join(methods),
        } | self.runtime_tokens(embedding)

    def outcome(self, source: str, targets: list[str]) -> str:
        label = f", {literal(self._label(source, targets))}" if len(set(targets) - {END}) > 1 else ""
        return f"self.steps.go({literal(source)}, {super().outcome(source, targets)}{label})"

    def _routes(self, source: str) -> bool:
        """Whether it has a router. In a loop, `or_` can be relied on only for the labels of routers."""
        if self.flow.complete_joins is None or self.flow.has_choice(source):
            return True
        targets = {edge.target for edge in self.flow.edges_from[source]} - {END, *self.flow.complete_joins}
        return any(len(self.flow.edges_to[target]) > 1 for target in targets)

    def _listener(self, name: str) -> str:
        triggers = self._triggers(name)
        trigger = f"{self._operator(name)}({', '.join(triggers)})" if len(triggers) > 1 else triggers[0]
        then = "" if self._routes(name) else f", then={super().outcome(name, self.flow.plain_targets(name))}"
        return self.render("listener.py.stub", TRIGGER=trigger, FUNCTION=self.names[name], THEN=then)

    def _router(self, name: str) -> str:
        choices = [[edge.target] for edge in self.flow.conditional_edges(name)]
        choices += [self.flow.plain_targets(name), *([[END]] if name in self.flow.counted else [])]
        may_pass = self.flow.complete_joins is None
        return self.render(
            "router.py.stub",
            FUNCTION=self.names[name],
            LABELS=", ".join(dict.fromkeys(literal(self._label(name, targets)) for targets in choices)),
            OR_NONE=" | None" if may_pass else "",
            GUARD="if state is None:\n    return None" if may_pass else "",
            BODY=self.route_body(name),
        )

    def _triggers(self, name: str) -> list[str]:
        return list(dict.fromkeys(literal(self._trigger(edge)) for edge in self.flow.edges_to[name]))

    def _trigger(self, edge: Edge) -> str:
        if not self._routes(edge.source):
            return "begin" if edge.source == START else f"run_{self.names[edge.source]}"
        alone = edge.condition is not None or edge.source == START
        return self._label(edge.source, [edge.target] if alone else self.flow.plain_targets(edge.source))

    def _label(self, source: str, targets: list[str]) -> str:
        """As `FlowSteps.go` returns it."""
        agents = [target for target in targets if target != END]
        return f"from {source}" if len(agents) > 1 else f"to {agents[0] if agents else END}"

    def _operator(self, name: str) -> str:
        return "and_" if name in (self.flow.complete_joins or []) else "or_"

    def _operators(self) -> set[str]:
        agents = (agent.name for agent in self.workflow.agents)
        return {self._operator(name) for name in agents if len(self._triggers(name)) > 1}
