"""Any chat-completions endpoint."""

import asyncio
import copy
import os
from pathlib import Path
from typing import Any

import httpx
from pydantic import Field

from ...model.usage import Usage
from ...model.values import Json
from ..chat import Message
from ..context import Context, chat_messages, function_schemas
from ..proxy.changes import apply_changes, wanted_changes
from ..proxy.chat_api import ChatApi
from ..recorder import Recorder
from ..replayed_run import recorded_answer
from ..result import AgentFailed
from ..settings import HeaderValue, Url
from ..tokens import total
from ..transport.web import ErrorStatus, below, is_event_stream, read_events, read_json, shown
from ..web_connector import WebConnector, WebSettings
from .openai_completion import Completion
from .openai_names import ToolNames
from .openai_responses import ResponsesCompletion, as_responses_request

_OPENAI = "https://api.openai.com/v1"
_ROUTE = "/chat/completions"


class OpenAISettings(WebSettings):
    url: Url = _OPENAI
    """The API's base, or its whole /chat/completions address."""
    api_key: HeaderValue | None = None
    """Sent as a bearer token. OPENAI_API_KEY is the default only for OpenAI's own address."""
    model: str | None = None
    """The model to ask for, unless a run chooses one."""
    system: str | None = None
    """A system message. It replaces the one that a case has."""
    stream: bool = True
    """Whether to ask for the answer piece by piece."""
    parameters: dict[str, Json] = Field(default_factory=dict)
    """More fields of the request, such as temperature. Null leaves a field out."""


class OpenAIConnector(WebConnector[OpenAISettings]):
    """Any chat-completions endpoint, streaming or not. Only a case's recordings answer its tool calls."""

    type = "openai"
    settings_model = OpenAISettings
    delivers = frozenset({"history", "items", "tools", "model", "system"})
    replays = "always"

    def __init__(self, name: str, settings: OpenAISettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        self._sent_to_responses: set[tuple[str, bool]] = set()  # A model, and whether it was offered tools.

    def headers(self, context: Context, accept: str = "application/json") -> httpx.Headers:
        headers = super().headers(context, accept)
        key = self.settings.api_key.get_secret_value() if self.settings.api_key else None
        if not key and self.settings.url.startswith(_OPENAI):
            key = os.environ.get("OPENAI_API_KEY", "").strip()
        if key:
            headers.setdefault("authorization", f"Bearer {key}")
        return headers

    def is_busy(self, response: httpx.Response) -> bool:
        return response.status_code == 429 and response.headers.get("x-should-retry") != "false"

    def _address(self, route: str) -> httpx.URL:
        url = httpx.URL(self.settings.url)
        return below(str(url.copy_with(path=url.path.rstrip("/").removesuffix(_ROUTE))), route)

    async def check(self) -> str:
        try:
            async with self.web.send("GET", self._address("/models"), self.headers(Context())):
                pass
        except ErrorStatus as refused:  # Not every server lists its models.
            if refused.status == 401:
                raise
        return f"{shown(self.settings.url)} answers"

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        instructions = self.settings.system or context.system
        system = [{"role": "system", "content": instructions}] if instructions else []
        messages = system + chat_messages(prompt, context)
        if not (tools := context.recorded_tools):
            await self._complete(messages, context, recorder)
            return
        if earlier := context.previous and context.previous.carry:  # It has the earlier turns' calls too.
            messages = [*earlier, messages[-1]]
        usages: list[Usage | None] = []
        recorder.trajectory([])
        try:
            while True:  # Each round uses up a recording, or one of the few that may be borrowed.
                completion = await self._complete(messages, context, recorder)
                usages.append(recorder.result.usage)
                recorder.result.usage = None
                messages.append(completion.message)
                if not completion.actions:
                    return
                for call in completion.actions:
                    answer, text = await asyncio.to_thread(recorded_answer, tools, call)
                    recorder.step(answer)
                    messages.append({"role": "tool", "tool_call_id": call.tool_call_id, "content": text})
        finally:
            recorder.result.usage, recorder.result.carry = total(usages, llm_calls=len(usages)), messages

    async def _complete(self, messages: list[Message], context: Context, recorder: Recorder) -> Completion:
        settings, tools = self.settings, function_schemas(context)
        names = ToolNames(tools, messages)
        request: dict[str, Any] = {
            "model": context.model or settings.model or next(iter(settings.models), None),
            "messages": [*map(names.in_message, messages)],
            "tools": [{"type": "function", "function": names.in_function(tool)} for tool in tools] or None,
            "stream": settings.stream,
            "stream_options": {"include_usage": True} if settings.stream else None,
        }
        request |= settings.parameters | ({"model": context.model} if context.model else {})
        request = {key: value for key, value in request.items() if value is not None}
        if context.recorded_tools:
            request = copy.deepcopy(request)
            applied = apply_changes(ChatApi(), request, settings.proxy)
            if unapplied := [name for name in wanted_changes(settings.proxy) if name not in applied]:
                raise AgentFailed(f"the change {unapplied[0]!r} does not fit the request (`proxy`)")
        reading = (recorder, names, "tools" in request, bool(context.recorded_tools))
        if (asked := (str(request.get("model")), "tools" in request)) not in self._sent_to_responses:
            try:
                return await self._ask(_ROUTE, request, Completion(*reading), context, recorder)
            except ErrorStatus as refused:
                # Some models reason with tools only there, and their refusal says so.
                if refused.status not in (400, 404) or "v1/responses" not in str(refused):
                    raise
                self._sent_to_responses.add(asked)
        request = as_responses_request(request)
        return await self._ask("/responses", request, ResponsesCompletion(*reading), context, recorder)

    async def _ask(
        self, route: str, request: Any, completion: Completion, context: Context, recorder: Recorder
    ) -> Completion:
        try:
            async with self.post(
                self._address(route), request, context, stream=self.settings.stream
            ) as reply:
                if is_event_stream(reply):
                    await read_events(reply, recorder, completion.event)
                    if not completion.finished:
                        raise AgentFailed("the stream was cut off before the completion finished")
                else:
                    completion.whole(await read_json(reply, recorder))
        finally:
            completion.record()
        return completion
