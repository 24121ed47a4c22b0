"""Any JSON API."""

import json
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

from pydantic import model_validator

from ...model.values import as_text, clean_text
from ..context import Context
from ..reading import read_trajectory
from ..recorder import Recorder
from ..result import AgentFailed
from ..templates import (
    JsonPath,
    Template,
    fill,
    find,
    parts_delivered,
    placeholders,
    require,
    template_values,
)
from ..transport.decoding import decode_json
from ..transport.web import error_message, is_event_stream, read_text
from ..web_connector import WebConnector, WebSettings


class HttpSettings(WebSettings):
    method: Literal["POST", "PUT", "GET"] = "POST"
    """A GET has no body, so its `url` holds {prompt}."""
    body: Template = {"prompt": "{prompt}"}  # noqa: RUF012
    """JSON with {prompt}, {messages}, {history}, {context}, {tools}, {model} or {conversation_id} in it."""
    output_path: JsonPath | None = None
    """Where the answer is in the reply. Without it, the reply is read as an AgentResult."""
    trajectory_path: JsonPath | None = None
    """Where the steps or chat messages are."""
    error_path: JsonPath | None = None
    """Where a failed call's cause is, for an API that fails with HTTP 200."""
    run_id_path: JsonPath | None = None
    """Where the server's id for this call is. Spans that carry it join the run."""
    conversation_id_path: JsonPath | None = None
    """Where the server's id for the conversation is. Later turns send it as {conversation_id}."""

    @property
    def templates(self) -> list[Any]:
        return [self.url] if self.method == "GET" else [self.url, self.body]

    @model_validator(mode="after")
    def _sends_the_prompt(self) -> Self:
        if not placeholders(*self.templates) & {"prompt", "messages"}:
            where = "url" if self.method == "GET" else "body"
            raise ValueError(f"the prompt would not be sent: put {{prompt}} or {{messages}} in the `{where}`")
        return self


class HttpConnector(WebConnector[HttpSettings]):
    """Any JSON API: a body template, and paths to the output and the trajectory."""

    type = "http"
    proxies = "if_stated"
    settings_model = HttpSettings
    model_advice = "put {model} in its `body`"

    def __init__(self, name: str, settings: HttpSettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        self.delivers = parts_delivered(*settings.templates)

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        settings, values = self.settings, template_values(prompt, context)
        if context.previous and context.previous.carry:
            values["conversation_id"] = recorder.result.carry = context.previous.carry
            recorder.join_by(conversation_id=context.previous.carry)
        in_url = {
            name: quote(clean_text(as_text(values[name] or "")), safe="")
            for name in placeholders(settings.url)
        }
        body = None if settings.method == "GET" else json.dumps(fill(settings.body, values)).encode()
        async with self.web.send(
            settings.method, fill(settings.url, in_url), self.headers(context), body
        ) as response:
            if is_event_stream(response):
                raise AgentFailed("the answer is an event stream, not JSON: try the type ag-ui or openai")
            is_text = response.headers.get("content-type", "").startswith("text/plain")
            if is_text and not (settings.output_path or settings.trajectory_path):
                await read_text(response, recorder, recorder.text)
                recorder.result.output = recorder.unfinished_text
                return
            pieces: list[str] = []
            await read_text(response, recorder, pieces.append)
        self._take(decode_json("".join(pieces), "the answer"), prompt, recorder)

    def _take(self, reply: Any, prompt: str, recorder: Recorder) -> None:
        settings = self.settings
        if (run_id := find(settings.run_id_path, reply)) is not None:
            recorder.join_by(run_id=as_text(run_id))
        if (conversation_id := find(settings.conversation_id_path, reply)) is not None:
            recorder.join_by(conversation_id=as_text(conversation_id))
            recorder.result.carry = conversation_id
        error = find(settings.error_path, reply)
        if settings.trajectory_path and (not error or find(settings.trajectory_path, reply)):
            recorder.trajectory(
                read_trajectory(require(settings.trajectory_path, reply, "trajectory_path"), prompt)
            )
        if error:
            raise AgentFailed(error_message(error))
        if settings.output_path:
            recorder.result.output = as_text(require(settings.output_path, reply, "output_path"))
        elif not settings.trajectory_path:
            recorder.take(self.read(reply, prompt))
        elif isinstance(reply, dict) and reply.get("output") is not None:
            recorder.result.output = as_text(reply["output"])
