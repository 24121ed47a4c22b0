"""Writes a workflow as a self-contained LangGraph script."""

import re
from functools import cached_property
from pathlib import Path

from ..definition import END, Variable
from ..embedding import Embedding
from ..python_source import annotation, literal
from ..runtime_adapter import RUNTIME, RuntimeAdapter

_HERE = Path(__file__).parent
_RESERVED = re.compile(r"__\w+__|__pregel_.*|configurable|checkpoint_(id|ns|map)")


class LangGraphAdapter(RuntimeAdapter):
    template_folder = _HERE / "templates"
    package = "langgraph"

    def target_issues(self) -> list[str]:
        named = [("variable", variable.name) for variable in self.workflow.variables]
        named += [("agent", agent.name) for agent in self.workflow.agents]
        return [
            f"LangGraph keeps the name {name} for itself: rename that {kind}"
            for kind, name in named
            if _RESERVED.fullmatch(name)
        ]

    def build_tokens(self) -> dict[str, str]:
        agents = self.workflow.agents
        joining = [_HERE / "joining.py"] if self._ordered_joins else []
        embedding = Embedding(RUNTIME / "reducers.py", _HERE / "agents.py", *joining, RUNTIME / "program.py")
        embedding.need("typing", "Annotated", "TypedDict")
        embedding.need("langgraph.graph", "END", "START", "StateGraph")
        return {
            "REDUCERS": embedding.take(RUNTIME / "reducers.py"),
            "STATE_FIELDS": "\n".join(map(self._field, self.workflow.variables)),
            "ROUTES": self.route_functions(),
            "RECORDS": "[TURNS, QUEUED]" if joining else "[TURNS]",
            "NODES": "\n".join(self._node(agent.name) for agent in agents),
            "ENTRY": literal(self.flow.entry),
            "EDGES": "\n".join(line for agent in agents for line in self._edges(agent.name)),
            "ORDERED_JOINS": f"add_joins(graph, {literal(self._ordered_joins)})" if joining else "",
        } | self.runtime_tokens(embedding)

    def _field(self, variable: Variable) -> str:
        hint = f"{annotation(variable.type)} | None"
        # LangGraph refuses two writes to one variable in one step, unless it has a reducer.
        contested = (
            self.flow.fan_outs and sum(variable.name in agent.outputs for agent in self.workflow.agents) > 1
        )
        if variable.has("reducer") or contested:
            hint = f"Annotated[{hint}, {'accumulate' if variable.accumulates else 'replace'}]"
        return f"{literal(variable.name)}: {hint},"

    def _node(self, name: str) -> str:
        defer = ", defer=True" if name in self.flow.joins and not self._ordered_joins else ""
        turn = f"lambda state: take_turn(WORKFLOW, agent_{self.names[name]}(), state)"
        return f"graph.add_node({literal(name)}, {turn}{defer})"

    def _edges(self, source: str) -> list[str]:
        if not self.flow.has_choice(source):
            return [
                f"graph.add_edge({literal(source)}, {self._way_into(name)})"
                for name in self.flow.plain_targets(source)
            ]
        targets = dict.fromkeys([*(edge.target for edge in self.flow.edges_from[source]), END])
        paths = ", ".join(f"{self.target(name)}: {self._way_into(name)}" for name in targets)
        return [f"graph.add_conditional_edges({literal(source)}, after_{self.names[source]}, {{{paths}}})"]

    def _way_into(self, name: str) -> str:
        if name == END:
            return "END"
        return f"queue_for({literal(name)})" if name in self._ordered_joins else literal(name)

    @cached_property
    def _ordered_joins(self) -> dict[str, list[str]]:
        """Deferred nodes all start together, which is too early for a join that another join leads to."""
        return self.flow.joins if any(self.flow.joins.values()) else {}
