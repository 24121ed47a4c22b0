"""What an agent on AgentCore Runtime answers: JSON, or a stream of text or of Strands events."""

from typing import Any

import httpx

from ...model.messages import message_steps
from ...model.values import as_text, parse_json
from ..chat import is_message
from ..frameworks import STRANDS_STOPS
from ..pauses import question
from ..reading import read_output
from ..recorder import Recorder
from ..result import AgentFailed
from ..templates import require
from ..tokens import read_usage, total
from ..transport.decoding import decode_json, mapping, mappings, string
from ..transport.web import error_message, is_event_stream, read_events, read_json, read_text


async def read_runtime_response(
    response: httpx.Response, recorder: Recorder, prompt: str, output_path: str | None
) -> None:
    if is_event_stream(response):
        stream = _Stream(recorder)
        await read_events(response, recorder, stream.event)
        stream.end()
    elif response.headers.get("content-type", "").startswith("text/plain"):
        await read_text(response, recorder, recorder.text)
    else:
        reply = await read_json(response, recorder)
        if output_path:
            recorder.result.output = as_text(require(output_path, reply, "output_path"))
        else:  # The keys that AWS's own samples answer under.
            inner = (reply[key] for key in ("result", "response") if mapping(reply).get(key) is not None)
            recorder.take(read_output(next(inner, reply), prompt))


class _Stream:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._structured = False
        self._in_message = False
        self._calls = 0

    def event(self, name: str, data: str) -> None:
        item: Any = decode_json(data, "an event of the stream") if data.startswith(("{", '"')) else data
        if isinstance(item, str):
            # Among Strands' events, a string is the repr of one that JSON could not hold.
            if not self._structured:
                self._recorder.text(item)
            return
        agent = None
        # A graph or a swarm wraps each event of its members.
        while item.get("type") == "multiagent_node_stream" and isinstance(item.get("event"), dict):
            agent, item = string(item.get("node_id")), item["event"]
        known = item.keys() & {"init_event_loop", "event", "message"}
        self._structured = (
            self._structured or bool(known) or as_text(item.get("type")).startswith("multiagent_")
        )
        if item.get("error") or item.get("force_stop"):
            cause = item.get("error") or item.get("force_stop_reason")
            raise AgentFailed(f"the agent reported an error: {error_message(parse_json(cause))}")
        if is_message(item.get("message")):
            self._in_message = False
            for step in message_steps(item["message"]):
                step.agent = agent or step.agent
                self._recorder.step(step)
        elif interrupts := mappings(
            mapping(item.get("tool_interrupt_event")).get("interrupts") or item.get("interrupts")
        ):
            self._recorder.pause([question(asked.get("reason")) for asked in interrupts])
        elif event := mapping(item.get("event")):
            self._in_message = self._in_message or "messageStart" in event
            self._in_message = self._in_message and "messageStop" not in event
            self._recorder.text(
                string(mapping(mapping(event.get("contentBlockDelta")).get("delta")).get("text")) or ""
            )
            if usage := read_usage(mapping(event.get("metadata")).get("usage")):
                self._calls += 1
                before = self._recorder.result.usage
                self._recorder.result.usage = total(
                    [before, usage] if before else [usage], llm_calls=self._calls
                )
            if reason := string(mapping(event.get("messageStop")).get("stopReason")):
                self._recorder.result.stop_reason = STRANDS_STOPS.get(reason)
        elif not self._structured:
            self._recorder.text(string(item.get("data")) or "")

    def end(self) -> None:
        if self._in_message:
            raise AgentFailed("the stream was cut off in the middle of a message")
