"""The shared state, for the frameworks that have no reducers, and no join that can do without a branch."""

from collections.abc import Iterable, Mapping
from typing import Any

from .reducers import accumulate, replace
from .routing import TURNS, ready_joins
from .workflow import Workflow

END = "end"


class Steps:
    """Parallel agents form a step. All read the state as the step found it, and write when it is over.

    So neither the state nor the route depends on which model answers first.
    """

    def __init__(
        self, workflow: Workflow, state: dict[str, Any], entry: str, joins: Mapping[str, list[str]]
    ) -> None:
        """Keeps `state` up to date. `joins` has, for each join, the other joins that may lead to it."""
        self.workflow, self.state, self.joins = workflow, state, joins
        self.running = {entry}  # The agents of this step that have not finished.
        self.following: set[str] = set()
        self.waiting: set[str] = set()  # The joins that a branch has reached.
        self.failure: Exception | None = None
        self._turns: dict[str, int] = {}
        self._updates: dict[str, dict[str, Any]] = {}

    def read(self) -> dict[str, Any]:
        return {**self.state, TURNS: self._turns}

    def write(self, agent: str, update: dict[str, Any]) -> dict[str, Any]:
        """Returns what the agent's conditions see: its own outputs, but not yet those of parallel agents."""
        self._updates[agent] = update
        return {**self._with(update), TURNS: self._counting([agent])}

    def branch(self, agent: str, targets: list[str]) -> None:
        """Ends the agent's part in this step."""
        for target in set(targets) - {END}:
            (self.waiting if target in self.joins else self.following).add(target)
        self.running.remove(agent)
        if not self.running and not self.failure:
            self.advance()

    def fail(self, agent: str, error: Exception) -> None:
        """The other agents of this step may finish, but it writes nothing, and no step follows."""
        self.failure = self.failure or error
        self.branch(agent, [])

    def advance(self) -> None:
        for agent in sorted(self._updates):
            self.state.update(self._with(self._updates[agent]))
        self._turns, self._updates = self._counting(self._updates), {}
        self.running, self.following = self.following or set(ready_joins(self.waiting, self.joins)), set()
        self.waiting -= self.running

    def _with(self, update: dict[str, Any]) -> dict[str, Any]:
        state = dict(self.state)
        for name, value in update.items():
            reducer = accumulate if self.workflow.rules[name].accumulates else replace
            state[name] = reducer(state.get(name), value)
        return state

    def _counting(self, agents: Iterable[str]) -> dict[str, int]:
        return self._turns | {agent: self._turns.get(agent, 0) + 1 for agent in agents}
