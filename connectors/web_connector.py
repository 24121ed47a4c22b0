"""The base of the connectors whose agent is a web server."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import Field

from .base import Connector
from .context import Context
from .recorder import Recorder
from .settings import AgentSettings, HeaderName, HeaderValue, Url, revealed
from .transport.web import ErrorStatus, client_trusting, read_json, shown


class WebSettings(AgentSettings):
    url: Url
    """Where the agent listens."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Sent with each request. {conversation_id} in a value is replaced."""
    ca_file: str | None = None
    """The certificates to trust, in place of the usual ones."""


Settings = TypeVar("Settings", bound=WebSettings)


class WebConnector(Connector[Settings]):
    runs_in = "server"

    def __init__(self, name: str, settings: Settings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        self.web = client_trusting(settings.ca_file, folder)

    async def aclose(self) -> None:
        await self.web.aclose()
        await super().aclose()

    async def check(self) -> str:
        # OPTIONS starts no agent. Servers need not know it, so only a refusal of the caller is a fault.
        try:
            async with self.web.send("OPTIONS", self.settings.url, self.headers(Context())):
                pass
        except ErrorStatus as refused:
            if refused.status == 401:
                raise
        return f"{shown(self.settings.url)} answers"

    def headers(self, context: Context, accept: str = "application/json") -> httpx.Headers:
        headers = httpx.Headers({"accept": accept, "content-type": "application/json"})
        for name, value in revealed(self.settings.headers).items():
            headers[name] = value.replace("{conversation_id}", context.conversation_id)
        if context.traceparent:
            headers["traceparent"] = context.traceparent
        return headers

    @asynccontextmanager
    async def post(
        self, url: httpx.URL | str, body: Any, context: Context, *, stream: bool = False
    ) -> AsyncIterator[httpx.Response]:
        headers = self.headers(context, "text/event-stream" if stream else "application/json")
        async with self.web.send("POST", url, headers, json.dumps(body).encode(), self.is_busy) as response:
            yield response

    async def fetch(self, method: str, url: httpx.URL | str, context: Context, body: Any = None) -> Any:
        """The JSON answer to a request about a run. It has the limit on output to itself."""
        content = None if body is None else json.dumps(body).encode()
        async with self.web.send(method, url, self.headers(context), content) as response:
            return await read_json(response, Recorder(Context(), self.settings.max_output_mb))

    def is_busy(self, response: httpx.Response) -> bool:
        """Whether an answer says that the agent has not begun, and may be asked again.

        By default none does: an agent's server may pass on its model's 429 halfway through the work.
        """
        return False
