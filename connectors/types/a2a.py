"""An agent that speaks A2A: a message starts a task, which is streamed or polled until it ends or waits."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import httpx

from ...model.clock import CLOCK
from ..context import Context
from ..recorder import Recorder
from ..result import AgentFailed
from ..settings import Url
from ..templates import Template, fill, parts_delivered, template_values
from ..transport.decoding import ConnectionLost
from ..transport.web import (
    ErrorStatus,
    below,
    cleaning_up,
    is_event_stream,
    read_events,
    read_json,
    retried_read,
    shown,
)
from ..web_connector import WebConnector, WebSettings
from .a2a_card import CARD_PATHS, Endpoint, Fields, Operation, agent_address, is_card_of, read_card
from .a2a_task import TaskTurn, unwrapped

# Each pause is this share of the time so far, so that polling adds little to a run's duration.
_POLL_SHARE, _SHORTEST_POLL, _LONGEST_POLL = 0.05, 0.05, 2
# Invalid parameters, or words about the id. Either comes before the agent has begun.
_REFUSES_CONTEXT = re.compile(r"(?i)\(-32602\)|context.?id|unknown context|\bcontext\b.{0,60}not found")


class A2aSettings(WebSettings):
    card_url: Url | None = None
    """Where the agent card is. Default: /.well-known/agent-card.json, below `url` or at the server's root."""
    stream: bool = True
    """Whether to stream, if the card offers it. Otherwise the task is polled."""
    metadata: Template = None
    """Sent as each request's metadata, such as {"model": "{model}"}."""


class A2aConnector(WebConnector[A2aSettings]):
    """An agent that speaks the A2A protocol."""

    type = "a2a"
    proxies = "if_stated"
    settings_model = A2aSettings
    model_advice = 'put "{model}" in its `metadata`, under the key that the agent reads'

    def __init__(self, name: str, settings: A2aSettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        self.delivers = parts_delivered(settings.metadata)
        self._endpoint: Endpoint | None = None

    def undelivered(self, context: Context) -> list[str]:
        """The agent keeps the earlier turns itself."""
        return [key for key in super().undelivered(context) if not (key == "history" and context.previous)]

    async def check(self) -> str:
        agent = self._endpoint = await self._discover(Context())
        return f"{shown(agent.url)} serves {agent.name!r}, by A2A {agent.version} over {agent.binding}"

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        """Only a conversation proposes a context id, because a reply that is no task may bring none."""
        agent = self._endpoint = self._endpoint or await self._discover(context)
        earlier: TaskTurn | None = context.previous.carry if context.previous else None
        waiting = earlier if earlier and earlier.state == "input-required" else None
        proposed = context.conversation_id if context.has_turns and not earlier else None
        turn = TaskTurn(recorder, earlier.context_id if earlier else proposed, waiting)
        try:
            await self._play(agent, prompt, turn, waiting, context, recorder)
        except AgentFailed as error:
            is_invalid = isinstance(error, ErrorStatus) and error.status == 400
            has_begun = turn.task_id or turn.state
            if not proposed or has_begun or not (is_invalid or _REFUSES_CONTEXT.search(str(error))):
                raise
            await self._play(agent, prompt, TaskTurn(recorder, None, None), None, context, recorder)

    async def _play(
        self,
        agent: Endpoint,
        prompt: str,
        turn: TaskTurn,
        waiting: TaskTurn | None,
        context: Context,
        recorder: Recorder,
    ) -> None:
        recorder.result.carry = turn
        parts = waiting.answer(prompt) if waiting else [{"text": prompt}]
        params = {"message": agent.message(parts, turn.context_id, turn.task_id)}
        if metadata := fill(self.settings.metadata, template_values(prompt, context)):
            params["metadata"] = metadata
        try:
            await self._send(agent, params, turn, context, recorder)
            await self._poll(agent, turn, context)
        finally:
            # Closing the connection does not end a task.
            if turn.task_id and (not turn.is_over or turn.state == "auth-required"):
                async with cleaning_up("cancel the A2A task"):
                    await self._ask(agent, "cancel", turn.task_id, context)
        turn.end()

    async def _discover(self, context: Context) -> Endpoint:
        address = agent_address(self.settings.url)
        if self.settings.card_url:
            return read_card(await self.fetch("GET", self.settings.card_url, context), address)
        places = [below(str(address), path) for path in CARD_PATHS]
        at_root = [address.copy_with(path=path) for path in CARD_PATHS if address.path.strip("/")]
        for place in (*places, *at_root):
            try:
                card = await self.fetch("GET", place, context)
            except ErrorStatus as refused:
                if refused.status not in (404, 405):
                    raise
            else:
                if place in places or is_card_of(card, address):
                    return read_card(card, address)
        raise AgentFailed(
            f"there is no agent card at {shown(places[0])}: check the `url`, or give `card_url`"
        )

    async def _send(
        self, agent: Endpoint, params: Fields, turn: TaskTurn, context: Context, recorder: Recorder
    ) -> None:
        streams = self.settings.stream and agent.streams
        # A task can be cancelled only once its id is known, so it is better polled than waited for. But the
        # SDK of 0.3 tells of a crash only on this connection, and leaves the task `working` for ever.
        if not streams:
            params = params | {"configuration": agent.configuration(wait=agent.is_old or bool(turn.task_id))}
        try:
            async with self._request(agent, "stream" if streams else "send", params, context) as response:
                if is_event_stream(response):
                    await read_events(response, recorder, turn.event)
                else:
                    turn.take(unwrapped(await read_json(response, recorder)))
        except ConnectionLost:
            if turn.state is None or agent.is_old:  # Otherwise polling finds the rest.
                raise
        if not (turn.is_over or turn.task_id):
            raise AgentFailed("the stream was cut off before the agent answered")

    async def _poll(self, agent: Endpoint, turn: TaskTurn, context: Context) -> None:
        start = CLOCK.monotonic()
        while turn.task_id and not turn.is_over:
            await CLOCK.asleep(
                min(max((CLOCK.monotonic() - start) * _POLL_SHARE, _SHORTEST_POLL), _LONGEST_POLL)
            )
            try:
                task = await retried_read(partial(self._ask, agent, "get", turn.task_id, context))
            except AgentFailed as error:
                raise AgentFailed(
                    f"the answer was cut off, and the task cannot be looked up: {error}"
                ) from None
            turn.take(task)

    async def _ask(self, agent: Endpoint, operation: Operation, task_id: str, context: Context) -> Fields:
        async with self._request(agent, operation, {"id": task_id}, context) as response:
            # Each reply repeats the whole task, so each has the limit on output to itself.
            return unwrapped(await read_json(response, Recorder(Context(), self.settings.max_output_mb)))

    @asynccontextmanager
    async def _request(
        self, agent: Endpoint, operation: Operation, params: Fields, context: Context
    ) -> AsyncIterator[httpx.Response]:
        method, url, body = agent.request(operation, params)
        headers = self.headers(context, "text/event-stream" if operation == "stream" else "application/json")
        headers["a2a-version"] = agent.version
        content = None if body is None else json.dumps(body).encode()
        async with self.web.send(method, url, headers, content) as response:
            yield response
