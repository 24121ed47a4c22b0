"""An agent that speaks AG-UI: one POST, answered by a stream of events."""

import re
import uuid
from pathlib import Path
from typing import Any

from ...model.step import pair_results
from ...model.usage import Usage
from ...model.values import as_text
from ..chat import Message, text_of
from ..context import Context, function_schemas
from ..recorder import Recorder
from ..replayed_run import recorded_answer
from ..result import AgentFailed
from ..templates import Template, fill, parts_delivered, template_values
from ..tokens import total
from ..transport.decoding import mapping, mappings
from ..transport.web import read_events
from ..web_connector import WebConnector, WebSettings
from .ag_ui_events import AgUiRun
from .ag_ui_interrupts import interrupt_payload


class AgUiSettings(WebSettings):
    state: Template = {}  # noqa: RUF012
    """The state that a conversation starts with."""
    forwarded_props: Template = {}  # noqa: RUF012
    """Sent as forwardedProps. {model} in it is replaced by the chosen model."""


class AgUiConnector(WebConnector[AgUiSettings]):
    """An agent that speaks the AG-UI protocol."""

    type = "ag-ui"
    proxies = "if_stated"
    settings_model = AgUiSettings
    model_advice = 'put "{model}" in its `forwarded_props`, under the key that the agent reads'
    replays = "if_stated"
    replay_promise = "its server runs no tool, and leaves every call to the front end"

    def __init__(self, name: str, settings: AgUiSettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        self.delivers = parts_delivered(settings.state, settings.forwarded_props) | {
            "history",
            "items",
            "tools",
        }

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        values = template_values(prompt, context)
        # A server that remembers the thread matches messages by id, so later turns send back its own.
        earlier = (context.previous and context.previous.carry) or {
            "messages": [_in_protocol(message) for message in context.history],
            "state": fill(self.settings.state, values),
        }
        # After an interrupt, the prompt is its answer and no message.
        resume = [
            {
                "interruptId": asked.get("id"),
                "status": "resolved",
                "payload": interrupt_payload(prompt, asked.get("responseSchema")),
            }
            for asked in earlier.get("interrupts", ())
        ]
        said = [] if resume or context.continues else [_in_protocol({"role": "user", "content": prompt})]
        request = {
            "threadId": context.conversation_id,
            "runId": str(uuid.uuid4()),
            "state": earlier["state"],
            "messages": [*earlier["messages"], *said],
            "tools": function_schemas(context),
            "context": [
                {"description": item.description, "value": as_text(item.value)} for item in context.items
            ],
            "forwardedProps": fill(self.settings.forwarded_props, values),
            **({"resume": resume} if resume else {}),
        }
        usages: list[Usage | None] = []
        try:
            while True:  # Each round uses up a recording, so the loop ends.
                await self._run(request, context, recorder)
                usages.append(recorder.result.usage)
                recorder.result.usage = None
                if not (answers := _front_end_answers(context, recorder)):
                    return
                carry, recorder.result.output = recorder.result.carry, None
                request = {key: value for key, value in request.items() if key != "resume"}
                request |= {"runId": str(uuid.uuid4()), "state": carry["state"]}
                request["messages"] = [*carry["messages"], *answers]
        finally:
            recorder.result.usage = recorder.result.usage or total(usages)

    async def _run(self, request: dict[str, Any], context: Context, recorder: Recorder) -> None:
        recorder.join_by(run_id=request["runId"])
        run = AgUiRun(recorder, request["messages"], request["state"])
        try:
            async with self.post(self.settings.url, request, context, stream=True) as response:
                await read_events(response, recorder, run.event)
        finally:
            run.close()
        if not run.finished:
            raise AgentFailed("the stream was cut off before RUN_FINISHED")


def _front_end_answers(context: Context, recorder: Recorder) -> list[Message]:
    """The recorded results of the calls that the agent left to its front end. Raises NoRecording."""
    if not context.recorded_tools or recorder.result.stop_reason == "paused":
        return []
    steps, answers = recorder.result.trajectory or [], []
    for call in [steps[place] for place, result in pair_results(steps).items() if result is None]:
        step, text = recorded_answer(context.recorded_tools, call)
        recorder.step(step)
        message = {"role": "tool", "tool_call_id": call.tool_call_id, "content": text}
        answers.append(_in_protocol(message | {"status": "error" if step.failed else "success"}))
    return answers


def _in_protocol(message: Message) -> Message:
    """An OpenAI-style message as AG-UI has it."""
    converted: dict[str, Any] = {"id": str(uuid.uuid4()), "role": message.get("role")}
    content = message.get("content")
    has_parts = message.get("role") == "user" and isinstance(content, list)  # Others' words are plain text.
    converted["content"] = [*map(_part_in_protocol, mappings(content))] if has_parts else text_of(content)
    if calls := mappings(message.get("tool_calls")):
        converted["toolCalls"] = [_call_in_protocol(call) for call in calls]
    if message.get("role") == "tool":
        converted |= {
            "toolCallId": message.get("tool_call_id"),
            "content": converted["content"] or as_text(content or ""),
        }
        if message.get("status") == "error":
            converted["error"] = converted["content"]
    return converted


def _part_in_protocol(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") != "image_url":
        return part
    url = as_text(mapping(part.get("image_url")).get("url", part.get("image_url")))
    if inline := re.match(r"data:([^;,]+);base64,", url):
        source = {"type": "data", "mimeType": inline[1], "value": url[inline.end() :]}
        return {"type": "image", "source": source}
    return {"type": "image", "source": {"type": "url", "value": url}}


def _call_in_protocol(call: dict[str, Any]) -> dict[str, Any]:
    function = mapping(call.get("function")) or call
    arguments = as_text(function.get("arguments") or {})
    return {
        "id": call.get("id"),
        "type": "function",
        "function": {"name": function.get("name"), "arguments": arguments},
    }
