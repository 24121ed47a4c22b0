"""Any chat-completions endpoint."""

import os
import secrets
from typing import Any

import httpx
from pydantic import Field

from ...model.messages import message_steps
from ...model.step import Step
from ...model.usage import Usage
from ...model.values import Json
from ...model.wording import brief
from ..chat import Message, text_of
from ..context import Context, chat_messages, function_schemas
from ..recorder import Recorder
from ..replayed_run import recorded_answer
from ..result import AgentFailed
from ..settings import HeaderValue, Url
from ..tokens import read_usage, total
from ..transport.decoding import decode_json, mapping, mappings, string
from ..transport.web import (
    ErrorStatus,
    StreamEnded,
    below,
    error_message,
    is_event_stream,
    read_events,
    read_json,
    shown,
)
from ..web_connector import WebConnector, WebSettings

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
            while True:  # Each round uses up a recording, so the loop ends.
                completion = await self._complete(messages, context, recorder)
                usages.append(recorder.result.usage)
                recorder.result.usage = None
                messages.append(completion.message)
                if not completion.actions:
                    return
                for call in completion.actions:
                    answer, text = recorded_answer(tools, call)
                    recorder.step(answer)
                    messages.append({"role": "tool", "tool_call_id": call.tool_call_id, "content": text})
        finally:
            recorder.result.usage, recorder.result.carry = total(usages, llm_calls=len(usages)), messages

    async def _complete(self, messages: list[Message], context: Context, recorder: Recorder) -> "Completion":
        settings = self.settings
        request = {
            "model": context.model or settings.model or next(iter(settings.models), None),
            "messages": messages,
            "tools": [{"type": "function", "function": tool} for tool in function_schemas(context)] or None,
            "stream": settings.stream,
            "stream_options": {"include_usage": True} if settings.stream else None,
        }
        request |= settings.parameters | ({"model": context.model} if context.model else {})
        request = {key: value for key, value in request.items() if value is not None}
        completion = Completion(
            recorder, offered_tools="tools" in request, names_calls=bool(context.recorded_tools)
        )
        try:
            async with self.post(self._address(_ROUTE), request, context, stream=settings.stream) as response:
                if is_event_stream(response):
                    await read_events(response, recorder, completion.event)
                    if not completion.finished:
                        raise AgentFailed("the stream was cut off before the completion finished")
                else:
                    completion.whole(await read_json(response, recorder))
        finally:
            completion.record()
        return completion


class Completion:
    """Gathers the first choice of a completion from its chunks."""

    def __init__(self, recorder: Recorder, offered_tools: bool, names_calls: bool = False) -> None:
        """With `names_calls`, a call that came with no id gets one, which its result will need."""
        self._recorder, self._offered_tools, self._names_calls = recorder, offered_tools, names_calls
        self.message: Message = {}  # As a later request repeats it.
        self.actions: list[Step] = []
        self._thinking: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._call_at: dict[str, dict[str, Any]] = {}
        self._has_choice = False
        self.finished = False

    def event(self, name: str, data: str) -> None:
        if data.strip() == "[DONE]":
            if not self._has_choice:
                raise AgentFailed("the stream ended without a completion")
            self.finished = True
            raise StreamEnded
        self._read(mapping(decode_json(data, "a chunk of the stream")), "delta")

    def whole(self, reply: Any) -> None:
        self._read(mapping(reply), "message")
        if not mappings(mapping(reply).get("choices")):
            raise AgentFailed(f"the answer is no chat completion: {brief(str(reply), 200)}")
        self.finished = True

    def _read(self, chunk: dict[str, Any], key: str) -> None:
        result = self._recorder.result
        if chunk.get("error"):
            raise AgentFailed(error_message(chunk["error"]))
        self._recorder.join_by(run_id=chunk.get("id"))
        result.model = string(chunk.get("model")) or result.model
        result.usage = read_usage(chunk.get("usage")) or result.usage
        for choice in mappings(chunk.get("choices")):
            if choice.get("index"):
                continue
            self._has_choice, part = True, mapping(choice.get(key))
            self._thinking.append(text_of(part.get("reasoning_content") or part.get("reasoning")))
            self._recorder.text(text_of(part.get("content") or part.get("refusal")))
            for call in mappings(part.get("tool_calls")):
                self._add_to_call(call, whole=key == "message")
            if legacy := mapping(part.get("function_call")):
                self._add_to_call({"function": legacy}, whole=key == "message")
            if reason := string(choice.get("finish_reason")):
                result.metadata["finish_reason"], self.finished = reason, True
                result.stop_reason = "blocked" if reason == "content_filter" else None

    def _add_to_call(self, piece: dict[str, Any], whole: bool) -> None:
        """Some servers give every call index 0, or none, and tell them apart by id alone."""
        index, function = str(piece.get("index")), mapping(piece.get("function"))
        call = self._call_at.get(index)
        if whole or not call or (piece.get("id") and call["id"] and piece["id"] != call["id"]):
            call = self._call_at[index] = {"id": None, "name": None, "pieces": []}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or piece.get("id"), call["name"] or function.get("name")
        call["pieces"].append(text_of(function.get("arguments")))

    def record(self) -> None:
        text = self._recorder.unfinished_text
        calls = [call | {"arguments": "".join(call["pieces"])} for call in self._calls]
        for call in calls if self._names_calls else ():
            call["id"] = call["id"] or f"call_{secrets.token_hex(8)}"
        message = {
            "role": "assistant",
            "reasoning": "".join(self._thinking),
            "content": text,
            "tool_calls": calls,
        }
        steps: list[Step] = message_steps(message)
        self.actions = [step for step in steps if step.type == "action"]
        asked = [
            {
                "id": c["id"],
                "type": "function",
                "function": {"name": c["name"], "arguments": c["arguments"] or "{}"},
            }
            for c in calls
        ]
        self.message = {"role": "assistant", "content": text or (None if asked else "")}
        self.message |= {"tool_calls": asked} if asked else {}
        # An agent behind this API may use tools unseen, so bare text proves nothing about them.
        if self._offered_tools or any(step.type != "assistant" for step in steps):
            self._recorder.trajectory(steps)
        if self.finished and not calls:
            self._recorder.result.output = text
