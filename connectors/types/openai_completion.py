"""One reply of a chat-completions endpoint, as steps and as the message that a later request repeats."""

import secrets
from typing import Any

from ...model.messages import message_steps
from ...model.step import Step
from ...model.wording import brief
from ..chat import Message, text_of
from ..recorder import Recorder
from ..result import AgentFailed
from ..tokens import read_usage
from ..transport.decoding import decode_json, mapping, mappings, string
from ..transport.web import StreamEnded, error_message
from .openai_names import ToolNames

_CALL_KEYS = ("index", "id", "type", "function")


class Completion:
    """Gathers the first choice of a completion from its chunks."""

    def __init__(self, recorder: Recorder, names: ToolNames, offered_tools: bool, names_calls: bool) -> None:
        """With `names_calls`, a call that came with no id gets one, which its result will need."""
        self._recorder, self._offered_tools, self._names_calls = recorder, offered_tools, names_calls
        self._names = names
        self.message: Message = {}  # As a later request repeats it.
        self._wanted_back: dict[str, Any] = {}  # Reasoning models refuse a later request without it.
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
            self._keep_reasoning(part)
            self._recorder.text(text_of(part.get("content") or part.get("refusal")))
            for call in mappings(part.get("tool_calls")):
                self._add_to_call(call, whole=key == "message")
            if legacy := mapping(part.get("function_call")):
                self._add_to_call({"function": legacy}, whole=key == "message")
            if reason := string(choice.get("finish_reason")):
                result.metadata["finish_reason"], self.finished = reason, True
                result.stop_reason = "blocked" if reason == "content_filter" else None

    def _keep_reasoning(self, part: dict[str, Any]) -> None:
        """DeepSeek's text, Gemini's signature and OpenRouter's blocks, each under the key that it came by."""
        kept = self._wanted_back
        if isinstance(thought := part.get("reasoning_content"), str):
            kept["reasoning_content"] = kept.get("reasoning_content", "") + thought
        if extra := mapping(part.get("extra_content")):
            kept["extra_content"] = kept.get("extra_content", {}) | extra
        for piece in mappings(part.get("reasoning_details")):
            blocks = kept.setdefault("reasoning_details", [])
            last = blocks[-1] if blocks else {}
            key = "text" if "text" in last else "summary"
            if key in last and all(last.get(mark) == piece.get(mark) for mark in ("type", "index")):
                words = text_of(last[key]) + text_of(piece.get(key))
                last |= {name: value for name, value in piece.items() if value} | {key: words}
            else:
                blocks.append(piece)

    def _add_to_call(self, piece: dict[str, Any], whole: bool) -> None:
        """Some servers give every call index 0, or none, and tell them apart by id alone."""
        index, function = str(piece.get("index")), mapping(piece.get("function"))
        call = self._call_at.get(index)
        if whole or not call or (piece.get("id") and call["id"] and piece["id"] != call["id"]):
            call = self._call_at[index] = {"id": None, "name": None, "pieces": [], "extra": {}}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or piece.get("id"), call["name"] or function.get("name")
        call["pieces"].append(text_of(function.get("arguments")))
        call["extra"] |= {key: value for key, value in piece.items() if value and key not in _CALL_KEYS}

    def record(self) -> None:
        text = self._recorder.unfinished_text
        calls: list[dict[str, Any]] = [
            call | {"name": self._names.own(call["name"]), "arguments": "".join(call["pieces"])}
            for call in self._calls
        ]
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
                **c["extra"],
            }
            for c in calls
        ]
        self.message = {"role": "assistant", "content": text or (None if asked else ""), **self._wanted_back}
        self.message |= {"tool_calls": asked} if asked else {}
        # An agent behind this API may use tools unseen, so bare text proves nothing about them.
        if self._offered_tools or any(step.type != "assistant" for step in steps):
            self._recorder.trajectory(steps)
        if self.finished and not calls:
            self._recorder.result.output = text
