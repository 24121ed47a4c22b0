"""The shape of a workflow's graph: its routes, loops, fan-outs and joins."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from .definition import END, START, Edge


class Flow:
    def __init__(self, edges: Iterable[Edge]) -> None:
        self.edges_from: defaultdict[str, list[Edge]] = defaultdict(list)
        self._after: defaultdict[str, set[str]] = defaultdict(set)
        self._before: defaultdict[str, set[str]] = defaultdict(set)
        for edge in edges:
            self.edges_from[edge.source].append(edge)
            self._after[edge.source].add(edge.target)
            self._before[edge.target].add(edge.source)
        self._agents = [name for name in self.edges_from if name not in (START, END)]

    @property
    def entry(self) -> str:
        return self.edges_from[START][0].target

    def conditional_edges(self, source: str) -> list[Edge]:
        return [edge for edge in self.edges_from[source] if edge.condition is not None]

    def plain_targets(self, source: str) -> list[str]:
        return [edge.target for edge in self.edges_from[source] if edge.condition is None]

    def reachable(self) -> set[str]:
        return _reach([START], self._after)

    def leading_to_end(self) -> set[str]:
        return _reach([END], self._before)

    @cached_property
    def endless_loops(self) -> list[list[str]]:
        """The loops that no condition can stop. Only `max_iterations` ends them."""
        return [endless for loop in self._loops(self._agents) for endless in self._loops(self._trapped(loop))]

    def _loops(self, agents: list[str]) -> list[list[str]]:
        """The groups of these agents in which each leads to every other."""
        left, loops = set(agents), []
        for agent in agents:
            if agent in left:
                loop = _reach([agent], self._after, left) & _reach([agent], self._before, left)
                left -= loop | {agent}
                if len(loop) > 1:
                    loops.append([name for name in agents if name in loop])
        return loops

    def _trapped(self, loop: list[str]) -> list[str]:
        """The agents from which every choice of route keeps some branch inside the loop."""
        trapped, doubtful = set(loop), list(loop)
        while doubtful:
            agent = doubtful.pop()
            choices = [[edge.target] for edge in self.conditional_edges(agent)] + [self.plain_targets(agent)]
            if agent in trapped and any(trapped.isdisjoint(choice) for choice in choices):
                trapped.remove(agent)
                doubtful += self._before[agent] & trapped
        return [agent for agent in loop if agent in trapped]

    @cached_property
    def fan_outs(self) -> dict[str, list[str]]:
        """The agents that start several branches at once, with the first agent of each."""
        branches = {
            agent: [name for name in self.plain_targets(agent) if name != END] for agent in self._agents
        }
        return {agent: firsts for agent, firsts in branches.items() if len(firsts) > 1}

    def parallel_branches(self, fan_out: str) -> list[set[str]]:
        """For each branch of a fan-out, the agents that only it runs."""
        others = set(self._agents) - self._dominators[fan_out]
        branches = [_reach([first], self._after, others) | {first} for first in self.fan_outs[fan_out]]
        seen: set[str] = set()
        shared: set[str] = set()
        for branch in branches:
            shared |= seen & branch
            seen |= branch
        return [branch - shared for branch in branches]

    @cached_property
    def joins(self) -> dict[str, list[str]]:
        """The agents where parallel branches may meet, each with the other joins that may yet lead to it."""
        parallel = _reach(self.fan_outs, self._after)
        joins = [agent for agent in self._agents if agent in parallel and self._merges(agent)]
        waits = {}
        for join in joins:
            # A path through an agent that always precedes the join belongs to a loop's next round.
            earlier = _reach([join], self._before, parallel - self._dominators[join])
            waits[join] = [other for other in joins if other in earlier]
        return waits

    @cached_property
    def counted(self) -> set[str]:
        """The agents of loops that simply run `max_iterations` times."""
        return {agent for loop in self.endless_loops for agent in loop}

    def has_choice(self, source: str) -> bool:
        """Whether it is only known at run time where this agent leads."""
        return bool(self.conditional_edges(source)) or source in self.counted

    @cached_property
    def edges_to(self) -> defaultdict[str, list[Edge]]:
        edges = defaultdict(list)
        for source in [START, *self._agents]:
            for edge in self.edges_from[source]:
                edges[edge.target].append(edge)
        return edges

    @cached_property
    def complete_joins(self) -> list[str] | None:
        """The joins, if each fan-out is straight branches that all meet, or all end. Otherwise None.

        Such a join can simply wait for all of its edges, and no other agent ever has to wait.
        """
        joins = []
        for fan_out, firsts in self.fan_outs.items():
            join, *others = {self._end_of_line(first) for first in firsts}
            if others or self.has_choice(fan_out):
                return None
            if join != END:
                if len(self.edges_to[join]) != len(firsts):
                    return None
                joins.append(join)
        return joins

    def _end_of_line(self, name: str) -> str:
        """Follows agents that have one edge in, and one plain edge out."""
        while name != END and len(self.edges_to[name]) == len(self.edges_from[name]) == 1:
            if self.has_choice(name):
                break
            name = self.edges_from[name][0].target
        return name

    def _merges(self, agent: str) -> bool:
        """One way in and one way back is the head of a loop, where nothing meets."""
        back = sum(agent in self._dominators[source] for source in self._before[agent])
        return back > 1 or len(self._before[agent]) - back > 1

    @cached_property
    def _dominators(self) -> dict[str, set[str]]:
        """For each agent, itself and the agents that every path to it passes."""
        dominators = {agent: {agent} for agent in [START, *self._agents]}
        everyone = set(self._agents)
        for agent in self._agents:
            for cut_off in everyone - _reach([START], self._after, everyone - {agent}):
                dominators[cut_off].add(agent)
        return dominators


def _reach(
    origins: Iterable[str], links: Mapping[str, set[str]], within: Collection[str] | None = None
) -> set[str]:
    """Where one or more links lead, without leaving `within`."""
    reached: set[str] = set()
    waiting = list(origins)
    while waiting:
        for name in links.get(waiting.pop(), set()) - reached:
            if within is None or name in within:
                reached.add(name)
                waiting.append(name)
    return reached
