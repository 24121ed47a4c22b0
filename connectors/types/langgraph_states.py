"""The states that a LangGraph run passes through, as steps."""

from typing import Any

from ...model.messages import message_steps
from ...model.step import Step
from ...model.values import as_text
from ..chat import Message, after_prompt, as_messages, read_messages, role_of, text_of
from ..pauses import graph_questions, question_text
from ..recorder import Recorder
from ..result import AgentFailed
from ..templates import require
from ..transport.decoding import decode_json, mapping, mappings, string
from ..transport.web import StreamEnded, error_message


class GraphRun:
    """Reads steps from each new state of the graph and its subgraphs."""

    def __init__(self, recorder: Recorder, prompt: str, seen: set[str]) -> None:
        self._recorder, self._prompt = recorder, prompt
        self._sizes: dict[str, int] = {}
        self._last_steps: dict[str, Step] = {}
        self._answer: Step | None = None
        self.id: str | None = None
        self.events = 0
        self.is_over = False  # Whether the stream itself said so.
        self.seen = set(seen)
        self.messages: list[Message] = []
        self.state: Any = None
        self.states = 0
        self.interrupts: list[Any] = []

    def event(self, name: str, data: str) -> None:
        kind, _, namespace = name.partition("|")
        self.events += 1
        self.is_over = kind in ("end", "error")
        if kind == "end":
            raise StreamEnded
        if kind not in ("metadata", "error", "values", "messages"):
            return
        payload = decode_json(data, f"the {kind} event")
        if kind == "metadata":
            self._recorder.join_by(run_id=mapping(payload).get("run_id"))
        elif kind == "error":
            raise_if_failed({"__error__": payload or "no cause given"})
        elif kind == "messages":
            chunk, origin, *_ = [*mappings(payload), mapping(None), mapping(None)]
            self._recorder.join_by(conversation_id=origin.get("thread_id"))
            if role_of(chunk) == "assistant" and as_text(chunk.get("id")) not in self.seen:
                self._recorder.text(text_of(chunk.get("content")))
        else:
            # Each state repeats the last, so only its growth counts towards the limit.
            before = self._sizes.get(namespace, 0)
            self._recorder.count(-before if len(data) > before else 0)
            self._sizes[namespace] = len(data)
            self.values(payload, namespace, is_input=bool(namespace) and not before)

    def values(self, state: Any, namespace: str = "", is_input: bool = False) -> None:
        raise_if_failed(state)
        if not namespace:
            if asked := mapping(state).get("__interrupt__"):
                listed = asked if isinstance(asked, list) else [asked]
                known = [mapping(one).get("id") or one for one in self.interrupts]
                self.interrupts += [one for one in listed if (mapping(one).get("id") or one) not in known]
            if mapping(state).keys() != {"__interrupt__"} or self.state is None:
                self.state, self.states = state, self.states + 1
        messages = as_messages(mapping(state).get("messages"))
        first_new = len(messages) if is_input else 0
        if not namespace and self.states == 1:
            first_new = len(messages) - len(after_prompt(messages, self._prompt))
        for place, message in enumerate(messages):
            key = string(message.get("id")) or f"{namespace}/{place}"
            if key not in self.seen:
                self.seen.add(key)
                if place >= first_new:
                    self._add(message, key, namespace)
            if not namespace:
                self._answer = self._last_steps.get(key)

    def _add(self, message: Message, key: str, namespace: str) -> None:
        self.messages.append(message)
        nodes = [part.partition(":")[0] for part in namespace.split("|") if ":" in part]
        for step in message_steps(message):
            if nodes:
                step.agent, step.depth = step.agent or nodes[-1], len(nodes)
            self._last_steps[key] = step
            self._recorder.step(step)

    def note_usage(self) -> None:
        read = read_messages(self.messages)
        self._recorder.result.usage, self._recorder.result.model = read.usage, read.model

    def end(self, output_path: str | None, streamed: bool) -> None:
        result, state = self._recorder.result, mapping(self.state)
        # A stream has no last event. Its first state is only the input.
        only_input = streamed and self.states == 1 and "messages" in state and not self.messages
        if self.state is None or (only_input and not self.interrupts):
            raise AgentFailed("the stream was cut off before the graph gave a result")
        self._recorder.drop_unfinished_text()
        if self.interrupts:
            result.metadata["interrupts"] = self.interrupts
            questions = graph_questions(self.interrupts)
            result.output = question_text(questions)
            self._recorder.pause(questions)
        elif output_path:
            result.output = as_text(require(output_path, self.state, "output_path"))
        elif state.get("structured_response") is not None:
            result.output = as_text(state["structured_response"])
        elif not self.messages:
            rest = {key: value for key, value in state.items() if key != "messages"}
            result.output = as_text(rest.get("output", rest or self.state))
        elif self._answer and self._answer.type == "assistant":  # Whichever subgraph wrote it.
            self._answer.type = "response"
        elif self._answer and self._answer.type == "tool_result":
            result.output = as_text(self._answer.result)


def raise_if_failed(state: Any) -> None:
    if error := mapping(state).get("__error__"):
        raise AgentFailed(f"the graph failed: {error_message(error)}")
