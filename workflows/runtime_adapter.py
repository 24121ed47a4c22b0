"""What the targets share whose scripts carry a copy of `runtime/`."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar

from . import python_source
from .adapter import Adapter
from .definition import DEFAULT_MAX_ITERATIONS, END, Agent
from .embedding import Embedding
from .python_source import Names, dict_entries, literal
from .renderer import render
from .state_values import typed

RUNTIME = Path(__file__).parent / "runtime"
_TEMPLATES = Path(__file__).parent / "templates"


class RuntimeAdapter(Adapter):
    """A target's template builds the graph and defines `play(state)`. Its modules define `FRAMEWORK`."""

    main_template = "workflow.py.stub"
    package: ClassVar[str]  # What to install when the framework is missing.

    def runtime_tokens(self, embedding: Embedding) -> dict[str, str]:
        """HEAD has the imports, the settings and the agents. RUNTIME has all that follows the graph."""
        workflow, config, agents = self.workflow, self.workflow.config, self.workflow.agents
        embedding.need("sys")
        return {
            "HEAD": self._render_shared(
                "head.py.stub",
                FRAMEWORK_IMPORTS=embedding.imports(standard=False),
                PACKAGE=self.package,
                NAME=literal(workflow.name),
                MAX_ITERATIONS=literal(config.get("max_iterations", DEFAULT_MAX_ITERATIONS)),
                TIMEOUT_SECONDS=literal(config.get("timeout_seconds")),
                EMBEDDED_INPUT=dict_entries(self._embedded_input()),
                AGENTS="\n\n".join(map(self._agent, agents)),
            ),
            "STANDARD_IMPORTS": embedding.imports(standard=True),
            "RUNTIME": self._render_shared(
                "tail.py.stub",
                MODULES=embedding.code(),
                RULES=dict_entries(self.rules),
                MODELS_USED=literal(list(dict.fromkeys((agent.model, agent.provider) for agent in agents))),
                TOOL_NAMES=literal(self.tool_names),
            ),
        }

    def route_functions(self) -> str:
        """`after_NAME(state)` gives the targets of each agent that has a choice."""
        return "".join(
            "\n\n"
            + self._render_shared(
                "route.py.stub", FUNCTION=self.names[agent.name], BODY=self.route_body(agent.name)
            )
            for agent in self.workflow.agents
            if self.flow.has_choice(agent.name)
        )

    def route_body(self, source: str) -> str:
        """Statements that test the agent's conditions on `state`, and return the `outcome` that holds."""
        types = {name: rule.type for name, rule in self.rules.items()}
        branches = [
            self._render_shared(
                "branch.py.stub",
                CONDITION=python_source.condition(edge.condition, types),
                OUTCOME=self.outcome(source, [edge.target]),
            )
            for edge in self.flow.edges_from[source]
            if edge.condition is not None
        ]
        return "".join(branches) + f"return {self.outcome(source, self.flow.plain_targets(source))}"

    def outcome(self, source: str, targets: list[str]) -> str:
        """An expression for the list of targets."""
        if not targets:
            return f"no_route({literal(source)})"
        listed = f"[{', '.join(map(self.target, targets))}]"
        return f"with_turns_left(state, {listed}, MAX_ITERATIONS)" if source in self.flow.counted else listed

    @staticmethod
    def target(name: str) -> str:
        return "END" if name == END else literal(name)

    @cached_property
    def names(self) -> Names:
        return Names(agent.name for agent in self.workflow.agents)

    @cached_property
    def tool_names(self) -> list[str]:
        return list(dict.fromkeys(tool for agent in self.workflow.agents for tool in agent.tools))

    @cached_property
    def waiting_joins(self) -> dict[str, list[str]]:
        """The `joins` of `Steps`."""
        complete = self.flow.complete_joins
        return self.flow.joins if complete is None else {join: [] for join in complete}

    def _embedded_input(self) -> dict[str, object]:
        given = {name: value for name, value in (self.input or {}).items() if value is not None}
        return {name: typed(value, self.rules[name].type, name) for name, value in given.items()}

    def _agent(self, agent: Agent) -> str:
        return self._render_shared(
            "agent.py.stub",
            FUNCTION=self.names[agent.name],
            NAME=literal(agent.name),
            INSTRUCTIONS=python_source.text_lines(agent.instructions or ""),
            MODEL=literal(agent.model),
            PROVIDER=literal(agent.provider),
            TEMPERATURE=literal(agent.temperature),
            TOOLS=literal(list(dict.fromkeys(agent.tools))),
            INPUTS=literal(agent.inputs),
            OUTPUTS=literal(agent.outputs),
        )

    def _render_shared(self, template: str, /, **tokens: str) -> str:
        return render((_TEMPLATES / template).read_text(encoding="utf-8"), tokens, template)
