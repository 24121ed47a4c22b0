"""The events of one AG-UI run, as steps."""

import copy
import uuid
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import jsonpatch
import jsonpointer

from ...model.messages import message_steps
from ...model.step import Step
from ...model.values import as_text, parse_json
from ..chat import Message, action, after_prompt, text_of, tool_result
from ..pauses import question
from ..recorder import Recorder
from ..result import AgentFailed
from ..tokens import read_usage, total
from ..transport.decoding import decode_json, mapping, mappings, string
from ..transport.web import StreamEnded

Event = dict[str, Any]
Kind = Literal["assistant", "thinking", "action", "tool_result"]

# Each of these streams as START, then CONTENT or ARGS, then END; or as CHUNKs alone.
_STREAMED: dict[str, Kind] = {
    "TEXT_MESSAGE": "assistant",
    "REASONING_MESSAGE": "thinking",
    "THINKING_TEXT_MESSAGE": "thinking",  # Its name before version 1.
    "TOOL_CALL": "action",
}


@dataclass
class _Entry:
    """A step that is still being written, or waits behind one that is."""

    kind: Kind
    id: str
    opening: Event
    pieces: list[str] = field(default_factory=list)
    whole: bool = False
    step: Step | None = None
    encrypted: str | None = None


class AgUiRun:
    """Steps are reported in the order in which they began, each once it is whole."""

    def __init__(self, recorder: Recorder, sent: list[Message], state: Any) -> None:
        self._recorder, self._sent, self._state = recorder, sent, copy.deepcopy(state)
        self._entries: list[_Entry] = []
        self._reported = 0
        self._open: dict[tuple[Kind, str], _Entry] = {}
        self._last_id: dict[tuple[Kind, str | None], str] = {}
        self._by_id: dict[str, _Entry] = {}
        self._subagents: dict[str, tuple[str | None, int]] = {}
        self._snapshot: list[Message] | None = None
        self._interrupts: list[Event] = []
        self.finished = False

    def event(self, name: str, data: str) -> None:
        event = mapping(decode_json(data, "an event of the stream"))
        kind = string(event.get("type")) or name
        family, _, phase = kind.rpartition("_")
        if kind == "TOOL_CALL_RESULT":
            self._tool_result(event)
        elif family in _STREAMED and phase in ("START", "CONTENT", "ARGS", "CHUNK", "END"):
            self._streamed(_STREAMED[family], phase, event)
        elif handler := self._HANDLERS.get(kind):
            handler(self, event)
        self._report_whole_entries()

    def close(self) -> None:
        """However the stream ended, what it held so far is recorded."""
        for entry in self._open.values():
            entry.whole = True
        self._report_whole_entries()
        if self._snapshot is not None:
            self._complete_from(self._new_in(self._snapshot))
        result = self._recorder.result
        result.carry = {
            "messages": self._conversation(),
            "state": self._state,
            "interrupts": self._interrupts,
        }
        if questions := [text for asked in self._interrupts if (text := string(asked.get("message")))]:
            result.output = "\n".join(questions)
        if self._interrupts:
            self._recorder.pause([question(i.get("message"), i.get("toolCallId")) for i in self._interrupts])

    def _streamed(self, kind: Kind, phase: str, event: Event) -> None:
        speaker = (kind, string(event.get("subagentRunId")))
        entry_id = string(event.get("toolCallId" if kind == "action" else "messageId"))
        entry_id = entry_id or (None if phase == "START" else self._last_id.get(speaker)) or str(uuid.uuid4())
        self._last_id[speaker] = entry_id
        if phase in ("START", "END"):
            self._end((kind, entry_id))
        if phase == "END":
            return
        if not (entry := self._open.get((kind, entry_id))):
            self._end_chunked(event, sparing_calls=kind == "action")
            entry = self._open[kind, entry_id] = self._begin(kind, entry_id, event)
        if delta := text_of(event.get("delta")):
            entry.pieces.append(delta)
            if kind == "assistant" and not speaker[1] and _from_agent(entry):
                self._recorder.text(delta)

    def _begin(self, kind: Kind, entry_id: str, event: Event) -> _Entry:
        event.pop("rawEvent", None)
        self._entries.append(entry := _Entry(kind, entry_id, event))
        self._by_id[entry_id] = entry
        return entry

    def _end(self, key: tuple[Kind, str]) -> None:
        if entry := self._open.pop(key, None):
            entry.whole = True

    def _end_chunked(self, event: Event, sparing_calls: bool) -> None:
        """Chunks have no END: the same speaker's next step is theirs. Parallel calls may interleave."""
        for key, entry in list(self._open.items()):
            chunked = not as_text(entry.opening.get("type")).endswith("_START")
            same_speaker = entry.opening.get("subagentRunId") == event.get("subagentRunId")
            if chunked and same_speaker and not (sparing_calls and entry.kind == "action"):
                self._end(key)

    def _tool_result(self, event: Event) -> None:
        self._end_chunked(event, sparing_calls=True)
        self._end(("action", as_text(event.get("toolCallId"))))
        self._begin("tool_result", string(event.get("messageId")) or str(uuid.uuid4()), event).whole = True

    def _report_whole_entries(self) -> None:
        while self._reported < len(self._entries) and (entry := self._entries[self._reported]).whole:
            self._reported += 1
            if step := _step_of(entry):
                entry.step = self._attributed(step, entry.opening)
                self._recorder.step(step)

    def _attributed(self, step: Step, source: dict[str, Any]) -> Step:
        if run_id := string(source.get("subagentRunId")):
            step.agent, step.depth = self._subagents.get(run_id, (None, 1))
        return step

    def _started(self, event: Event) -> None:
        self._recorder.trajectory([])
        self._recorder.join_by(run_id=event.get("runId"), conversation_id=event.get("threadId"))

    def _finished(self, event: Event) -> None:
        self._started(event)
        self._take_usage(event)
        outcome = mapping(event.get("outcome"))
        if outcome.get("type") == "cancelled":
            self._recorder.result.stop_reason = "cancelled"
            raise AgentFailed("the agent's server cancelled the run")
        metadata = self._recorder.result.metadata
        if outcome.get("interrupts"):
            metadata["interrupts"] = self._interrupts = mappings(outcome["interrupts"])
        if event.get("result") is not None:
            metadata["result"] = event["result"]
            if not any(entry.kind == "assistant" and entry.pieces for entry in self._entries):
                self._recorder.result.output = as_text(event["result"])
        self.finished = True
        raise StreamEnded

    def _failed(self, event: Event) -> None:
        self._take_usage(event)
        code = f" ({event['code']})" if event.get("code") else ""
        raise AgentFailed(
            f"the agent reported an error: {text_of(event.get('message')) or 'no cause given'}{code}"
        )

    def _take_usage(self, event: Event) -> None:
        usages = mappings(event.get("usage"))
        self._recorder.result.usage = total([*map(read_usage, usages)])
        self._recorder.result.model = next((string(usage.get("model")) for usage in usages), None)

    def _subagent_started(self, event: Event) -> None:
        _, parent_depth = self._subagents.get(as_text(event.get("parentSubagentRunId")), (None, 0))
        self._subagents[as_text(event.get("subagentRunId"))] = (string(event.get("name")), parent_depth + 1)

    def _subagent_finished(self, event: Event) -> None:
        self._end_chunked(event, sparing_calls=False)

    def _subagent_failed(self, event: Event) -> None:
        """The parent may recover, so the run goes on."""
        for key, entry in list(self._open.items()):
            if entry.opening.get("subagentRunId") == event.get("subagentRunId"):
                self._end(key)
        name, _ = self._subagents.get(as_text(event.get("subagentRunId")), (None, 1))
        errors = self._recorder.result.metadata.setdefault("subagent_errors", [])
        errors.append({"agent": name, "message": event.get("message")})

    def _encrypted(self, event: Event) -> None:
        if entry := self._by_id.get(as_text(event.get("entityId"))):
            entry.encrypted = string(event.get("encryptedValue"))
            # The protocol has no mark for a failed call. pydantic-ai puts one here, in the clear.
            outcome = mapping(mapping(parse_json(entry.encrypted)).get("pydantic_ai")).get("outcome")
            if entry.kind == "tool_result" and outcome in ("retried", "failed", "denied"):
                entry.opening["error"] = True
                if entry.step:
                    entry.step.failed, entry.step.error = True, as_text(entry.step.result)
                    entry.step.outcome = "denied" if outcome == "denied" else None

    def _messages_snapshot(self, event: Event) -> None:
        self._snapshot = mappings(event.get("messages"))

    def _state_snapshot(self, event: Event) -> None:
        self._state = event.get("snapshot")

    def _state_delta(self, event: Event) -> None:
        # Clients of the protocol keep their state when a patch does not fit it.
        with suppress(jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, KeyError):
            self._state = jsonpatch.apply_patch(self._state, mappings(event.get("delta")))

    _HANDLERS = {  # noqa: RUF012
        "RUN_STARTED": _started,
        "RUN_FINISHED": _finished,
        "RUN_ERROR": _failed,
        "SUBAGENT_STARTED": _subagent_started,
        "SUBAGENT_FINISHED": _subagent_finished,
        "SUBAGENT_ERROR": _subagent_failed,
        "REASONING_ENCRYPTED_VALUE": _encrypted,
        "MESSAGES_SNAPSHOT": _messages_snapshot,
        "STATE_SNAPSHOT": _state_snapshot,
        "STATE_DELTA": _state_delta,
    }

    def _new_in(self, snapshot: list[Message]) -> list[Message]:
        sent_ids = {as_text(message.get("id")) for message in self._sent}
        own = after_prompt(snapshot, string(self._sent[-1].get("content")))
        return [message for message in own if as_text(message.get("id")) not in sent_ids]

    def _complete_from(self, messages: list[Message]) -> None:
        """Add what only the snapshot shows, in its place. Some servers tell of a failed call nowhere else."""
        steps = self._recorder.steps
        places: defaultdict[tuple[str, str | None], deque[int]] = defaultdict(deque)
        for place, step in enumerate(steps):
            places[_identity(step)].append(place)
        missing: defaultdict[int, list[Step]] = defaultdict(list)
        position = 0
        for message in messages:
            streamed = self._by_id.get(as_text(message.get("id")))
            for step in message_steps(message):
                same_message = streamed and streamed.step and streamed.kind == step.type != "tool_result"
                found = places[
                    _identity(streamed.step if streamed and streamed.step and same_message else step)
                ]
                if not found:
                    missing[position].append(self._attributed(step, message))
                    continue
                known = steps[place := found.popleft()]
                position = max(position, place + 1)
                if step.failed:
                    known.failed, known.error = True, step.error
                if step.arguments and not known.arguments:
                    known.arguments = step.arguments
        for place in sorted(missing, reverse=True):
            self._recorder.insert(place, missing[place])

    def _conversation(self) -> list[Message]:
        """The messages that a client of the protocol would hold now."""
        messages = {as_text(message.get("id")): message for message in self._snapshot or self._sent}
        calls = {as_text(call.get("id")) for m in messages.values() for call in mappings(m.get("toolCalls"))}
        answered = {as_text(message.get("toolCallId")) for message in messages.values()}
        last_assistant: str | None = None
        for entry in self._entries:
            step = entry.step
            if not step or step.depth:
                continue
            known = {"action": calls, "tool_result": answered}.get(entry.kind, ()) if self._snapshot else ()
            if step.tool_call_id in known or (entry.kind != "action" and entry.id in messages):
                continue
            encrypted = {"encryptedValue": entry.encrypted} if entry.encrypted else {}
            if entry.kind == "action":
                last_assistant = (
                    string(entry.opening.get("parentMessageId")) or last_assistant or str(uuid.uuid4())
                )
                parent = messages.setdefault(last_assistant, {"id": last_assistant, "role": "assistant"})
                function = {"name": step.tool_name, "arguments": "".join(entry.pieces) or "{}"}
                call = {"id": entry.id, "type": "function", "function": function} | encrypted
                parent["toolCalls"] = [*mappings(parent.get("toolCalls")), call]
                continue
            last_assistant = entry.id if entry.kind == "assistant" else None
            message: Message = {
                "role": "assistant" if last_assistant else "reasoning",
                "content": step.content,
            }
            if entry.kind == "tool_result":
                message = {"role": "tool", "toolCallId": step.tool_call_id, "content": as_text(step.result)}
            messages[entry.id] = {"id": entry.id, **message, **encrypted}
        return list(messages.values())


def _from_agent(entry: _Entry) -> bool:
    return entry.opening.get("role") not in ("user", "system", "developer")


def _step_of(entry: _Entry) -> Step | None:
    text, opening = "".join(entry.pieces), entry.opening
    if entry.kind == "action":
        return action(opening.get("toolCallName"), entry.id, text)
    if entry.kind == "tool_result":
        failed = True if opening.get("error") or opening.get("isError") else None
        return tool_result(opening.get("toolCallId"), opening.get("content"), failed)
    return Step(type=entry.kind, content=text) if text.strip() and _from_agent(entry) else None


def _identity(step: Step) -> tuple[str, str | None]:
    return step.type, step.tool_call_id or (step.content or "").strip()
