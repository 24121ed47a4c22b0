"""Follows a run on a LangGraph server to its end, over as many connections as that takes."""

from contextlib import AbstractAsyncContextManager
from typing import Any

import httpx

from ...model.clock import CLOCK
from ..context import Context
from ..recorder import Recorder
from ..result import AgentFailed
from ..transport.decoding import ConnectionLost, EventIds, mapping, mappings, string
from ..transport.web import ErrorStatus, below, cleaning_up, is_transient, read_events, retried_read
from ..web_connector import WebConnector
from .langgraph_states import GraphRun

_AT_WORK = ("pending", "running")
_FROM_THE_START = "-1"
# A connection that lasted this long was sound, even if a slow tool left it silent.
_SOUND_SECONDS = 5


class RunStream:
    """A run that outlives its connection, and so must be cancelled if we leave early."""

    def __init__(
        self, server: WebConnector[Any], thread: str, run: GraphRun, context: Context, recorder: Recorder
    ) -> None:
        self._server, self._run, self._context, self._recorder = server, run, context, recorder
        self._thread = below(server.settings.url, f"/threads/{thread}")
        self._ids = EventIds()
        self._status: str | None = None

    async def follow(self, starting: AbstractAsyncContextManager[httpx.Response]) -> None:
        try:
            async with starting as response:
                await read_events(response, self._recorder, self._run.event, self._ids)
        except ConnectionLost as lost:
            if not self._can_rejoin():
                raise
            await self._reconnect(lost)
            return
        if self._run.is_over or not self._run.id:
            return
        # A stream that a proxy ends looks just like one that is whole.
        await retried_read(self._ask_status)
        if self._status in _AT_WORK:
            early = ConnectionLost("the stream was cut off while the graph was running")
            if not self._can_rejoin():
                raise early
            await self._reconnect(early)
        elif self._status and self._can_rejoin():
            await retried_read(self._read_on)  # The run may have ended just after the stream did.
        self._raise_if_stopped()

    async def cancel(self) -> None:
        if self._run.is_over or self._status not in (None, *_AT_WORK):
            return
        async with cleaning_up("cancel the LangGraph run"):
            for run_id in [self._run.id] if self._run.id else await self._runs_at_work():
                await self._tell("POST", self._url(f"/runs/{run_id}/cancel"))

    async def delete_thread(self) -> None:
        async with cleaning_up("delete the LangGraph thread"):
            await self._tell("DELETE", self._thread)

    def _can_rejoin(self) -> bool:
        """Without ids on its events, a server cannot send those that were missed."""
        return bool(self._run.id and (self._ids.last or not self._run.events))

    async def _reconnect(self, lost: ConnectionLost) -> None:
        metadata = self._recorder.result.metadata
        metadata["reconnections"] = 1
        try:
            while not await retried_read(self._rejoin):
                metadata["reconnections"] += 1
        except AgentFailed as error:
            if not isinstance(error, ConnectionLost | ErrorStatus):
                raise
            raise AgentFailed(f"{lost}; reconnecting failed: {error}") from None
        self._raise_if_stopped()
        if self._status:  # Kept events expire, and some share an id, so the replay may have lacked the last.
            await retried_read(self._read_final_state)

    async def _rejoin(self) -> bool:
        """Whether the run has now been read to its end. Raises if the attempt brought nothing."""
        events, start = self._run.events, CLOCK.monotonic()
        try:
            await self._read_on()
            if not self._run.is_over:
                await self._ask_status()
                if self._status in _AT_WORK:
                    raise ConnectionLost("the server ends the stream while the graph is running")
                if self._status:
                    await self._read_on()
        except ConnectionLost:
            if self._run.events == events and CLOCK.monotonic() - start < _SOUND_SECONDS:
                raise
            return False
        return True

    async def _read_on(self) -> None:
        headers = self._server.headers(self._context, "text/event-stream")
        headers["last-event-id"] = self._ids.last or _FROM_THE_START
        async with self._server.web.send("GET", self._run_url("/stream"), headers) as response:
            await read_events(response, self._recorder, self._run.event, self._ids)

    async def _ask_status(self) -> None:
        self._status = string(mapping(await self._look_up(self._run_url())).get("status"))

    async def _read_final_state(self) -> None:
        if state := await self._look_up(self._run_url("/join")):
            self._run.values(state)

    async def _look_up(self, url: httpx.URL) -> Any:
        """None from a server that keeps this from us."""
        try:
            return await self._server.fetch("GET", url, self._context)
        except AgentFailed as error:
            if is_transient(error):
                raise
            return None

    def _raise_if_stopped(self) -> None:
        if self._status == "interrupted" and not self._run.interrupts:
            self._recorder.result.stop_reason = "cancelled"
            raise AgentFailed("the run was cancelled on the server")
        if self._status in ("error", "timeout"):
            raise AgentFailed(f"the graph failed: the server gives its run the status {self._status!r}")

    async def _runs_at_work(self) -> list[Any]:
        runs = mappings(await self._server.fetch("GET", self._url("/runs"), self._context))
        return [run.get("run_id") for run in runs if run.get("status") in _AT_WORK]

    async def _tell(self, method: str, url: httpx.URL) -> None:
        async with self._server.web.send(method, url, self._server.headers(self._context)):
            pass

    def _url(self, path: str) -> httpx.URL:
        return below(str(self._thread), path)

    def _run_url(self, path: str = "") -> httpx.URL:
        return self._url(f"/runs/{self._run.id}{path}")
