"""A LangGraph server, or a plain `/invoke` endpoint in front of a graph."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx
from pydantic import model_validator

from ...model.validation import choices
from ...model.values import as_text
from ..context import Context
from ..recorder import Recorder
from ..result import AgentFailed
from ..settings import HeaderValue, Url, url_from_environment
from ..templates import JsonPath, Template, fill, parts_delivered, require, template_values
from ..transport.decoding import answer_to_interrupt, mapping, mappings
from ..transport.web import ErrorStatus, below, read_events, read_json, shown
from ..web_connector import WebConnector, WebSettings
from .langgraph_states import GraphRun, raise_if_failed
from .langgraph_stream import RunStream

_MOST_LISTED = 1000
_LOCATION = re.compile(r"(?:/threads/(?P<thread>[^/]+))?/runs/(?P<run>[^/?]+)")


class LangGraphSettings(WebSettings):
    url: Url
    """The server's address, or an endpoint that ends in /invoke. Default: LANGGRAPH_API_ENDPOINT."""
    assistant: str = "agent"
    """The name of a graph, or an assistant's id."""
    api_key: HeaderValue | None = None
    """Sent as x-api-key."""
    stream: bool = True
    """Whether to see steps as they happen. Without it, a run that times out leaves none."""
    reconnect: bool = True
    """Whether a dropped stream is taken up again. Without it, the server cancels the run."""
    input: Template = None
    """The graph's input. Default: {"messages": "{messages}"}, and "{prompt}" for /invoke."""
    config: Template = None
    """The run's config, such as {"configurable": {"model": "{model}"}}."""
    context: Template = None
    """The run's static context."""
    output_path: JsonPath | None = None
    """Where the answer is in the final state, if it is not the last message."""

    @model_validator(mode="before")
    @classmethod
    def _url_by_default(cls, written: Any) -> Any:
        default = "url" not in mapping(written) and url_from_environment("LANGGRAPH_API_ENDPOINT")
        return {"url": default, **written} if default else written


class LangGraphConnector(WebConnector[LangGraphSettings]):
    """A LangGraph server, or a plain endpoint that takes {input} and returns {output}."""

    type = "langgraph"
    proxies = "if_stated"
    settings_model = LangGraphSettings
    model_advice = 'put "{model}" in its `config` or `context`, under the key that the graph reads'

    def __init__(self, name: str, settings: LangGraphSettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        self._plain = httpx.URL(settings.url).path.rstrip("/").endswith("/invoke")
        self._input = settings.input or ("{prompt}" if self._plain else {"messages": "{messages}"})
        self.delivers = parts_delivered(self._input, settings.config, settings.context)
        if self._plain:
            self.delivers |= {"history", "items", "tools", "model"}

    def headers(self, context: Context, accept: str = "application/json") -> httpx.Headers:
        headers = super().headers(context, accept)
        if self.settings.api_key:
            headers["x-api-key"] = self.settings.api_key.get_secret_value()
        return headers

    async def check(self) -> str:
        if self._plain:
            return await super().check()
        wanted, context = self.settings.assistant, Context()
        try:
            search = below(self.settings.url, "/assistants/search")
            assistants = mappings(await self.fetch("POST", search, context, {"limit": _MOST_LISTED}))
        except ErrorStatus as refused:
            if refused.status not in (404, 405):
                raise
            assistants = []
        graphs = {as_text(assistant.get("graph_id")) for assistant in assistants}
        is_listed = wanted in graphs | {as_text(found.get("assistant_id")) for found in assistants}
        if not is_listed and 0 < len(assistants) < _MOST_LISTED:  # A full page proves no absence.
            raise AgentFailed(f"the server has no assistant {wanted!r}; {choices(wanted, graphs)}")
        return f"{shown(self.settings.url)} " + (f"serves {wanted!r}" if is_listed else "answers")

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        values = template_values(prompt, context)
        options = fill({"config": self.settings.config or {}, "context": self.settings.context or {}}, values)
        if self._plain:
            await self._invoke(values, options, context, recorder)
        else:
            await self._run(values, options, context, recorder)

    async def _invoke(
        self, values: dict[str, Any], options: dict[str, Any], context: Context, recorder: Recorder
    ) -> None:
        config = mapping(options["config"])
        configurable = {"thread_id": context.conversation_id} | mapping(config.get("configurable"))
        optional = {key: values[key] for key in ("history", "tools", "model")}
        optional["context"] = options["context"] or values["context"]
        request = {"input": fill(self._input, values), "config": config | {"configurable": configurable}}
        request |= {key: value for key, value in optional.items() if value}
        async with self.post(self.settings.url, request, context) as response:
            reply = await read_json(response, recorder)
        raise_if_failed(reply)
        for holder in (mapping(reply), mapping(mapping(reply).get("metadata"))):
            recorder.join_by(
                run_id=holder.get("run_id") or holder.get("runId"),
                conversation_id=holder.get("thread_id") or holder.get("threadId"),
            )
        recorder.take(self.read(reply, values["prompt"]))
        if self.settings.output_path:
            recorder.result.output = as_text(require(self.settings.output_path, reply, "output_path"))

    async def _run(
        self, values: dict[str, Any], options: dict[str, Any], context: Context, recorder: Recorder
    ) -> None:
        settings, prompt = self.settings, values["prompt"]
        earlier = mapping(context.previous and context.previous.carry)
        request: dict[str, Any] = {"assistant_id": settings.assistant, "on_disconnect": "cancel"}
        request |= {key: value for key, value in options.items() if value}
        if earlier.get("thread"):  # The thread remembers the rest.
            values["messages"] = values["messages"][-1:]
        if earlier.get("thread") and earlier.get("interrupts"):
            request["command"] = {"resume": _resumption(earlier["interrupts"], prompt)}
        else:
            request["input"] = fill(self._input, values)
        if settings.stream:
            request |= {"stream_mode": ["values", "messages-tuple"], "stream_subgraphs": True}
        thread = _as_uuid(context.conversation_id) if context.has_turns else None
        run = GraphRun(recorder, prompt, earlier.get("seen", set()) if thread else set())
        try:
            can_reconnect = settings.stream and settings.reconnect
            if not (can_reconnect and await self._follow(request, thread, run, context, recorder)):
                async with self._start(request, thread, run, context, recorder) as response:
                    if settings.stream:
                        await read_events(response, recorder, run.event)
                    else:
                        run.values(await read_json(response, recorder))
        finally:
            run.note_usage()
            recorder.result.carry = {"thread": thread, "interrupts": run.interrupts, "seen": run.seen}
        run.end(settings.output_path, streamed=settings.stream)

    async def _follow(
        self, request: dict[str, Any], thread: str | None, run: GraphRun, context: Context, recorder: Recorder
    ) -> bool:
        """Runs the graph so that its stream can be rejoined. False if the server allows no thread for it.

        Only a run on a thread can be rejoined. A lone prompt's thread is deleted again, so that an
        experiment leaves none behind. It is a new one, so nobody else's can be lost.
        """
        used = thread or str(uuid.uuid4())
        stream, abandoned = RunStream(self, used, run, context, recorder), False
        request = request | {"on_disconnect": "continue", "stream_resumable": True}
        try:
            await stream.follow(self._start(request, used, run, context, recorder))
        except BaseException as error:
            if not (thread or run.id) and isinstance(error, ErrorStatus) and error.status in (403, 404, 405):
                return False
            # Before the server has answered, the run may exist though its id is unknown.
            abandoned = isinstance(error, asyncio.CancelledError) and not run.events
            if run.id or abandoned:
                await stream.cancel()
            raise
        finally:
            if not thread and (run.id or abandoned):
                await stream.delete_thread()
        return True

    @asynccontextmanager
    async def _start(
        self, request: dict[str, Any], thread: str | None, run: GraphRun, context: Context, recorder: Recorder
    ) -> AsyncIterator[httpx.Response]:
        stream = self.settings.stream
        route = (f"/threads/{thread}/runs" if thread else "/runs") + ("/stream" if stream else "/wait")
        request = request | ({"if_not_exists": "create"} if thread else {})
        recorder.join_by(conversation_id=thread)
        async with self.post(below(self.settings.url, route), request, context, stream=stream) as response:
            location = response.headers.get("content-location") or response.headers.get("location", "")
            if ids := _LOCATION.search(location):
                run.id = ids["run"]
                recorder.join_by(run_id=ids["run"], conversation_id=ids["thread"])
            yield response


def _resumption(interrupts: list[Any], prompt: str) -> Any:
    """LangGraph refuses a bare answer while several interrupts wait."""
    answer, ids = answer_to_interrupt(prompt), [mapping(asked).get("id") for asked in interrupts]
    return dict.fromkeys(map(as_text, ids), answer) if all(ids) else answer


def _as_uuid(conversation_id: str) -> str:
    try:
        return str(uuid.UUID(conversation_id))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, conversation_id))
