"""The participants of the GraphFlow."""

# mypy: disable-error-code="import-not-found", allow-subclassing-any

import asyncio
import contextvars
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage

from ..runtime.prompts import Agent
from ..runtime.routing import MAX_PARALLEL
from ..runtime.steps import Steps
from ..runtime.workflow import Workflow
from .agents import converse

# The participant where branches wait. Those of a workflow's agents have no capitals.
JOINS = "Joins"


class TeamSteps(Steps):
    def __init__(
        self, workflow: Workflow, state: dict[str, Any], entry: str, joins: Mapping[str, list[str]]
    ) -> None:
        super().__init__(workflow, state, entry, joins)
        self.places = asyncio.Semaphore(MAX_PARALLEL)
        self.released: set[str] = set()  # The joins whose time has come, until the graph is told.

    def advance(self) -> None:
        super().advance()
        self.released |= self.running & self.joins.keys()


class Participant(BaseChatAgent):
    """Says nothing. A message's metadata names where the branch goes, for the edges' conditions."""

    def __init__(self, name: str) -> None:
        super().__init__(name, description=name)

    @property
    def produced_message_types(self) -> Sequence[type[Any]]:
        return [TextMessage]

    async def on_messages(self, messages: Sequence[Any], cancellation_token: Any) -> Any:
        return self.say("", [])

    async def on_reset(self, cancellation_token: Any) -> None:
        pass

    def say(self, text: str, targets: list[str]) -> Any:
        message = TextMessage(content=text, source=self.name, metadata={"next": " ".join(targets)})
        return Response(chat_message=message)


class Member(Participant):
    """An agent of the workflow. It reads its inputs from the state, and not the team's conversation."""

    def __init__(
        self,
        name: str,
        steps: TeamSteps,
        agent: Agent,
        then: list[str] | Callable[[dict[str, Any]], list[str]],
    ) -> None:
        super().__init__(name)
        self._steps, self._agent, self._then = steps, agent, then
        self._context = contextvars.copy_context()  # AutoGen's runtime replaces the current span.

    async def on_messages(self, messages: Sequence[Any], cancellation_token: Any) -> Any:
        async with self._steps.places:
            return await asyncio.create_task(self._take_turn(), context=self._context.copy())

    async def _take_turn(self) -> Any:
        steps, name = self._steps, self._agent.name
        try:
            with steps.workflow.turn(self._agent, steps.read()) as turn:
                await converse(turn)
            state = steps.write(name, turn.update)
            targets = self._then(state) if callable(self._then) else self._then
        except Exception as error:  # AutoGen would keep only its text.
            steps.fail(name, error)
            return self.say("", [])
        steps.branch(name, targets)
        return self.say(turn.replies[-1].text, targets)


class Joins(Participant):
    """Holds branches at their joins until all else is idle, by choosing itself again for each step."""

    def __init__(self, steps: TeamSteps) -> None:
        super().__init__(JOINS)
        self._steps = steps

    async def on_messages(self, messages: Sequence[Any], cancellation_token: Any) -> Any:
        released, self._steps.released = self._steps.released, set()
        # No agent's name has a dot.
        return self.say("", [*released, *([".wait"] if self._steps.waiting else [])])


def chose(*targets: str) -> Callable[[Any], bool]:
    """The condition of an edge."""
    return lambda message: not set(targets).isdisjoint(message.metadata["next"].split())


async def play_team(team: Any, steps: TeamSteps) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_PARALLEL))  # For the tools.
    await team.run()
    if steps.failure:
        raise steps.failure
