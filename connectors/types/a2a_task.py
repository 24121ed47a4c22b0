"""What an A2A agent reports of a task, as one turn's answer. Versions 0.3 and 1.0 are read alike."""

from typing import Any

from ...model.media import media_mark, read_media
from ...model.step import Step
from ...model.values import as_text, parse_json
from ...model.wording import brief
from ..pauses import question, question_text
from ..recorder import Recorder
from ..result import AgentFailed
from ..transport.decoding import decode_json, mapping, mappings, string
from ..transport.web import StreamEnded, error_message
from .a2a_adk import confirmation_in, confirming_parts, is_for_the_user, step_in

Fields = dict[str, Any]

_FAILURES = {
    "failed": "the task failed",
    "rejected": "the agent rejected the task",
    "canceled": "the task was cancelled on the server",
    "auth-required": "the agent needs credentials that it was not given",
}
_WAITING = ("input-required", "auth-required")
_ENDS = ("completed", "input-required", *_FAILURES)
_KINDS = {
    "task": "task",
    "message": "message",
    "status-update": "statusUpdate",
    "artifact-update": "artifactUpdate",
}


def unwrapped(reply: Any) -> Fields:
    """The result in a JSON-RPC reply, or an HTTP+JSON reply as it is."""
    fields = mapping(reply)
    if error := fields.get("error"):
        code = mapping(error).get("code")
        raise AgentFailed(
            f"the agent reported an error: {error_message(error)}" + (f" ({code})" if code else "")
        )
    return mapping(fields.get("result", fields))


class TaskTurn:
    """One turn of a task. `earlier` is the turn that left it waiting for input, if any."""

    def __init__(self, recorder: Recorder, context_id: str | None, earlier: "TaskTurn | None") -> None:
        self._recorder = recorder
        self.context_id = context_id
        self.task_id: str | None = earlier.task_id if earlier else None
        self.state: str | None = None
        self._status: Fields = {}
        self._earlier_status: Fields = earlier._status if earlier else {}
        # A task repeats the messages and artifacts of its earlier turns.
        self._artifacts: dict[str, list[Fields]] = dict(earlier._artifacts) if earlier else {}
        self._earlier_artifacts = dict(self._artifacts)
        self._read: set[str] = set(earlier._read) if earlier else set()
        self._last_words: str | None = None
        self._thoughts: list[Step] = []
        self._confirmations: dict[str, Step] = {}

    @property
    def is_over(self) -> bool:
        return self.state in _ENDS

    def answer(self, reply: str) -> list[Fields]:
        """The parts of the message that answers this turn's question."""
        data = parse_json(reply)
        plain = {"data": data} if isinstance(data, dict) else {"text": reply}
        return confirming_parts([*self._confirmations], reply) or [plain]

    def event(self, name: str, data: str) -> None:
        reply = decode_json(data, "an event of the stream")
        self.take(unwrapped({"error": reply} if name == "error" and "error" not in mapping(reply) else reply))
        if self.is_over:
            raise StreamEnded

    def take(self, reply: Fields) -> None:
        kind = _KINDS.get(as_text(reply.get("kind")))
        if not kind:
            kind = next((key for key in _KINDS.values() if isinstance(reply.get(key), dict)), None)
            reply = reply[kind] if kind else reply
        if not kind and "id" in reply and isinstance(reply.get("status"), dict):
            kind = "task"
        if not kind:
            raise AgentFailed(f"expected an A2A task or message, but got {brief(reply, 200)}")
        self.task_id = self.task_id or string(reply.get("id" if kind == "task" else "taskId"))
        self.context_id = string(reply.get("contextId")) or self.context_id
        self._recorder.join_by(run_id=self.task_id, conversation_id=self.context_id)
        if kind == "message":
            self._message(reply)
            if self.state is None:
                self._status, self.state = {"message": reply}, "completed"
        elif kind == "artifactUpdate":
            self._artifact(mapping(reply.get("artifact")), append=reply.get("append") is True)
        else:
            for message in mappings(reply.get("history")):
                self._message(message)
            for place, artifact in enumerate(mappings(reply.get("artifacts"))):
                self._artifact({"artifactId": str(place)} | artifact, append=False)
            self._new_status(mapping(reply.get("status")))

    def end(self) -> None:
        result = self._recorder.result
        said = _words(mappings(mapping(self._status.get("message")).get("parts")))
        questions = [*self._confirmations.values()] if self.state == "input-required" else []
        said = said or question_text(questions)
        made = [parts for parts in map(self._new_parts, self._artifacts) if _words(parts)]
        artifacts = "\n\n".join(map(_words, made))
        if self.state in _FAILURES:
            result.stop_reason = "cancelled" if self.state == "canceled" else None
            raise AgentFailed(_FAILURES[self.state] + (f": {brief(said, 500)}" if said else ""))
        self._recorder.drop_unfinished_text()
        only_files = not any("text" in part or "data" in part for parts in made for part in parts)
        if said and said.strip() == artifacts.strip():
            said = ""
        if self.state == "input-required" or only_files:
            result.output = "\n\n".join(filter(None, (artifacts, said))) or self._last_words
        else:
            result.output = artifacts
            if said:
                result.metadata["status_message"] = said
        if self.state == "input-required":
            self._recorder.pause(questions or [question(result.output)])

    def _new_status(self, status: Fields) -> None:
        state = as_text(status.get("state")).lower().removeprefix("task_state_").replace("_", "-")
        # Until the agent takes up our answer, its task still shows the question.
        is_stale = state in _WAITING and _is_same_status(status, self._earlier_status)
        self._status, self.state = status, "working" if is_stale else state.replace("cancelled", "canceled")
        self._message(mapping(status.get("message")))

    def _message(self, message: Fields) -> None:
        key = string(message.get("messageId")) or as_text(message)
        if message and key not in self._read and message.get("role") not in ("user", "ROLE_USER"):
            self._read.add(key)
            parts = mappings(message.get("parts"))
            self._steps(parts)
            self._last_words = _words(parts) or self._last_words

    def _artifact(self, artifact: Fields, *, append: bool) -> None:
        key, parts = as_text(artifact.get("artifactId")), mappings(artifact.get("parts"))
        before = self._artifacts.get(key, [])
        if append:
            new = parts
            if before is self._earlier_artifacts.get(key) or key not in self._artifacts:
                self._artifacts[key] = [*before]
            self._artifacts[key] += parts
        elif parts != before:
            self._artifacts[key] = parts
            new = parts[len(before) :] if parts[: len(before)] == before else parts
        else:
            return
        self._steps(new)
        self._recorder.text("".join(string(part.get("text")) or "" for part in new if is_for_the_user(part)))

    def _new_parts(self, key: str) -> list[Fields]:
        parts, before = self._artifacts[key], self._earlier_artifacts.get(key, [])
        return parts[len(before) :] if parts[: len(before)] == before else parts

    def _steps(self, parts: list[Fields]) -> None:
        """The protocol hides an agent's tools, so the steps stay unknown unless it shows a call."""
        for part in parts:
            if asked := confirmation_in(part):
                self._confirmations[asked[0]] = asked[1]
            if not (step := step_in(part)):
                continue
            if step.type == "thinking" and self._recorder.result.trajectory is None:
                self._thoughts.append(step)
            elif not step.tool_call_id or (key := f"{step.type} {step.tool_call_id}") not in self._read:
                if step.tool_call_id:
                    self._read.add(key)
                self._recorder.trajectory([*self._thoughts, step])
                self._thoughts.clear()


def _is_same_status(status: Fields, earlier: Fields) -> bool:
    asked, before = (mapping(one.get("message")).get("messageId") for one in (status, earlier))
    if status.get("timestamp") != earlier.get("timestamp"):
        return False
    return asked == before if asked else bool(status.get("timestamp"))


def _words(parts: list[Fields]) -> str:
    """Text comes in pieces, which are joined as they are. Data and files each get a line."""
    pieces: list[str] = []
    after_text = True
    for part in filter(is_for_the_user, parts):
        is_text = isinstance(part.get("text"), str)
        if pieces and not (is_text and after_text):
            pieces.append("\n")
        after_text = is_text
        if is_text or "data" in part:
            pieces.append(part["text"] if is_text else as_text(part["data"]))
        elif media := read_media({**part, "type": "file", "bytes": part.get("raw")}):
            pieces.append(media_mark(media))
    return "".join(pieces)
