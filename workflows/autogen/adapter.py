"""Writes a workflow as a self-contained script for AutoGen's GraphFlow."""

import re
from pathlib import Path

from ..definition import END
from ..embedding import Embedding
from ..python_source import literal
from ..runtime_adapter import RUNTIME, RuntimeAdapter

_HERE = Path(__file__).parent
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ANY = ', activation_condition="any"'


class AutoGenAdapter(RuntimeAdapter):
    template_folder = _HERE / "templates"
    package = "autogen-agentchat"

    def target_issues(self) -> list[str]:
        return [
            f"AutoGen cannot offer the tool {name!r}: use up to 64 ASCII letters, digits, _ and -"
            for name in self.tool_names
            if not _TOOL_NAME.fullmatch(name)
        ]

    def build_tokens(self) -> dict[str, str]:
        embedding = Embedding(_HERE / "team.py", RUNTIME / "program.py")
        embedding.need("autogen_agentchat.conditions", "FunctionalTermination")
        embedding.need("autogen_agentchat.teams", "DiGraphBuilder", "GraphFlow")
        agents = [agent.name for agent in self.workflow.agents]
        nodes = [self._node(name) for name in agents]
        edges = [line for name in agents for line in self._edges(name)]
        if self._held:
            nodes.append("builder.add_node(Joins(steps))")
            edges.append(f'builder.add_edge(JOINS, JOINS, chose(".wait"){_ANY})')
            edges += [self._edge("JOINS", join, f"chose({literal(join)})") for join in self._held]
        return {
            "ROUTES": self.route_functions(),
            "NODES": "\n".join(nodes),
            "EDGES": "\n".join(edges),
            "ENTRY_NODE": self._node_name(self.flow.entry),
            "ENTRY": literal(self.flow.entry),
            "JOINS": literal(self.waiting_joins),
        } | self.runtime_tokens(embedding)

    @property
    def _held(self) -> list[str]:
        """GraphFlow waits for all of a node's edges or for any, so other joins go through `Joins`."""
        return list(self.flow.joins) if self.flow.complete_joins is None else []

    def _node(self, name: str) -> str:
        choice, function = self.flow.has_choice(name), self.names[name]
        then = f"after_{function}" if choice else self.outcome(name, self.flow.plain_targets(name))
        return f"builder.add_node(Member({self._node_name(name)}, steps, agent_{function}(), then={then}))"

    def _edges(self, source: str) -> list[str]:
        """GraphFlow refuses a node that has edges with a condition, and edges without."""
        node, choice = self._node_name(source), self.flow.has_choice(source)
        targets = dict.fromkeys(edge.target for edge in self.flow.edges_from[source])
        held = [target for target in self._held if target in targets]
        lines = [
            self._edge(node, target, f"chose({self.target(target)})" if choice else None)
            for target in targets
            if target not in held
        ]
        if held:
            condition = f", chose({', '.join(map(literal, held))})" if choice else ""
            lines.append(f"builder.add_edge({node}, JOINS{condition}{_ANY})")
        return lines

    def _edge(self, node: str, target: str, condition: str | None) -> str:
        merges = len(self.flow.edges_to[target]) > 1 and target not in (self.flow.complete_joins or [])
        arguments = ", ".join(filter(None, [node, self._node_name(target), condition]))
        return f"builder.add_edge({arguments}{_ANY if merges else ''})"

    def _node_name(self, name: str) -> str:
        """AutoGen wants an identifier. `Names` makes none with capitals, but may make `end` of `End`."""
        return "END" if name == END else literal("End" if self.names[name] == END else self.names[name])
