"""Keeps the methods of a Flow in step. CrewAI itself starts a listener as soon as its trigger is over."""

import asyncio
import contextvars
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..runtime.prompts import Agent
from ..runtime.routing import MAX_PARALLEL
from ..runtime.steps import END, Steps
from ..runtime.workflow import Workflow
from .agents import converse


class FlowSteps(Steps):
    def __init__(
        self, workflow: Workflow, state: dict[str, Any], entry: str, joins: Mapping[str, list[str]]
    ) -> None:
        super().__init__(workflow, state, entry, joins)
        self._threads = ThreadPoolExecutor(MAX_PARALLEL)
        self._failed = asyncio.Event()  # Set when a step that failed is over.
        # Each turn that is owed has a signal to start. A listener takes it, and its step sets it.
        self._untaken: defaultdict[str, deque[asyncio.Event]] = defaultdict(deque)
        self._unset: dict[str, asyncio.Event] = {}
        self._owe(entry)
        self._unset.pop(entry).set()

    async def take_turn(self, agent: Agent, then: list[str] | None = None) -> dict[str, Any] | None:
        """Returns the state for the agent's router. An agent that has none names its targets in `then`.

        Returns None at once if no turn is owed, as when a second branch reaches a join.
        """
        if not self._untaken[agent.name]:
            return None
        await self._untaken[agent.name].popleft().wait()
        try:
            update = await asyncio.get_running_loop().run_in_executor(
                self._threads, contextvars.copy_context().run, self._converse, agent
            )
        except Exception as error:
            self.fail(agent.name, error)
            if error is self.failure:
                await self._failed.wait()
                raise
            await asyncio.Future()  # The first failure ends the flow.
        state = self.write(agent.name, update)
        if then is not None:
            self.branch(agent.name, then)
        return state

    def go(self, agent: str, targets: list[str], label: str | None = None) -> str:
        """The label for a router to return. A fan-out has its own, which all of its targets listen for."""
        self.branch(agent, targets)
        agents = [target for target in targets if target != END]
        return (label or f"to {agents[0]}") if agents else f"to {END}"

    def branch(self, agent: str, targets: list[str]) -> None:
        for target in set(targets) - {END} - self._unset.keys():
            self._owe(target)
        super().branch(agent, targets)
        if self.failure and not self.running:
            self._failed.set()

    def advance(self) -> None:
        super().advance()
        for agent in sorted(self.running):
            self._unset.pop(agent).set()

    def _owe(self, agent: str) -> None:
        self._unset[agent] = asyncio.Event()
        self._untaken[agent].append(self._unset[agent])

    def _converse(self, agent: Agent) -> dict[str, Any]:
        with self.workflow.turn(agent, self.read()) as turn:
            converse(turn)
        return turn.update
