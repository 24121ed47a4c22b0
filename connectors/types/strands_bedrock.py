"""The event stream of Bedrock's `InvokeAgent`, as steps."""

import base64
import binascii
from typing import Any

import httpx

from ...model.step import Document, Step, pair_results
from ...model.usage import Usage
from ...model.values import parse_json
from ..chat import action, text_of, tool_result
from ..recorder import Recorder
from ..result import AgentFailed
from ..tokens import read_usage, total
from ..transport.decoding import Utf8Stream, decode_json, mapping, mappings, string
from ..transport.web import error_message
from .strands_control import action_group_call, invocations

Fields = dict[str, Any]

_PHASES = ("preProcessingTrace", "routingClassifierTrace", "orchestrationTrace", "postProcessingTrace")


async def read_completion(response: httpx.Response, recorder: Recorder, answered: list[Step]) -> None:
    """`answered` are the steps of this turn's answers to calls that waited."""
    from botocore.eventstream import EventStreamBuffer, ParserError

    frames, completion, unread = EventStreamBuffer(), _Completion(recorder, answered), 0
    try:
        async for chunk in response.aiter_bytes():
            recorder.count(len(chunk))
            frames.add_data(chunk)
            unread += len(chunk)
            for frame in frames:
                unread -= frame.prelude.total_length
                completion.frame(frame.headers, frame.payload)
    except ParserError as error:
        raise AgentFailed(f"the answer is not a valid AWS event stream: {error}") from None
    if unread:
        raise AgentFailed("the stream was cut off in the middle of an event")
    completion.end()


class _Completion:
    def __init__(self, recorder: Recorder, answered: list[Step]) -> None:
        self._recorder = recorder
        self._answer: list[str] = []
        self._text = Utf8Stream(self._more_of_answer)
        self._final_response: str | None = None
        self._usages: list[Usage | None] = []
        pairs = pair_results(answered)
        confirmed = [
            answered[call] for call, given in pairs.items() if given is None and not answered[call].state
        ]
        self._awaiting: dict[str | None, list[Step]] = {None: confirmed}
        # The trace may tell of these calls again, and of the results that we gave.
        self._decided = [answered[call] for call in pairs]
        self._with_result = [answered[call] for call, given in pairs.items() if given is not None]
        self._given = [step.result for step in answered if step.type == "tool_result"]
        if answered:
            recorder.trajectory(answered)
        self._failure: str | None = None
        self._returned_control = False

    def frame(self, headers: Fields, payload: bytes) -> None:
        body = payload.decode(errors="replace")
        if headers.get(":message-type") in ("exception", "error"):
            kind = headers.get(":exception-type") or headers.get(":error-code")
            raise AgentFailed(
                f"Bedrock reported {kind}: {headers.get(':error-message') or error_message(parse_json(body))}"
            )
        kind = text_of(headers.get(":event-type"))
        event = mapping(decode_json(body, f"the {kind} event")) if payload else {}
        if kind == "chunk":
            try:
                self._text.feed(base64.b64decode(text_of(event.get("bytes"))))
            except binascii.Error:
                raise AgentFailed("a chunk of the answer is not valid base64") from None
            if citations := mappings(mapping(event.get("attribution")).get("citations")):
                self._recorder.result.metadata.setdefault("citations", []).extend(citations)
        elif kind == "trace":
            self._trace(event)
        elif kind == "returnControl":
            self._return_control(event)
        elif kind == "files":
            names = self._recorder.result.metadata.setdefault("files", [])
            names += [file.get("name") for file in mappings(event.get("files"))]
        elif kind.endswith("Exception"):
            raise AgentFailed(f"Bedrock reported {kind}: {error_message(event)}")

    def end(self) -> None:
        self._text.end()
        if answer := "".join(self._answer) or self._final_response:
            self._recorder.result.output = answer
        elif self._failure:
            raise AgentFailed(f"the agent failed: {self._failure}")
        elif not self._returned_control:
            raise AgentFailed("the stream was cut off before the agent answered")

    def _more_of_answer(self, text: str) -> None:
        self._answer.append(text)
        self._recorder.text(text)

    def _trace(self, event: Fields) -> None:
        self._recorder.trajectory([])
        trace, metadata = mapping(event.get("trace")), self._recorder.result.metadata
        collaborator = string(event.get("collaboratorName"))
        depth = max(len(mappings(event.get("callerChain"))) - 1, 1 if collaborator else 0)
        if failure := mapping(trace.get("failureTrace")):
            metadata["failure"] = self._failure = text_of(failure.get("failureReason"))
        if mapping(trace.get("guardrailTrace")).get("action") == "INTERVENED":
            metadata["guardrail"] = trace["guardrailTrace"]
            self._recorder.result.stop_reason = "blocked"
            self._recorder.step(Step(type="guardrail", outcome="blocked", agent=collaborator, depth=depth))
        for phase in _PHASES:
            for step in self._steps(mapping(trace.get(phase)), collaborator, depth):
                step.agent, step.depth = collaborator, depth
                self._recorder.step(step)

    def _steps(self, part: Fields, collaborator: str | None, depth: int) -> list[Step]:
        result, steps = self._recorder.result, []
        if model := string(mapping(part.get("modelInvocationInput")).get("foundationModel")):
            result.model = result.model or model
        if output := mapping(part.get("modelInvocationOutput")):
            self._decided.clear()  # What the model asks for now is a new call.
            self._given.clear()
            self._usages.append(read_usage(mapping(output.get("metadata")).get("usage")))
            result.usage = total(
                [result.usage, self._usages[-1]] if self._usages[1:] else self._usages,
                llm_calls=len(self._usages),
            )
        reasoning = mapping(mapping(output.get("reasoningContent")).get("reasoningText"))
        for thought in (reasoning, mapping(part.get("rationale"))):
            if text := string(thought.get("text")):
                steps.append(Step(type="thinking", content=text))
        awaiting = self._awaiting.setdefault(collaborator, [])
        if call := _call(mapping(part.get("invocationInput"))):
            if (known := _take_same(self._decided, call)) is None:
                awaiting.append(call)
                steps.append(call)
            elif (known.state or collaborator) and known not in self._with_result:
                _take_same(self._awaiting[None], known)
                awaiting.append(known)
        observation = mapping(part.get("observation"))
        if final := string(mapping(observation.get("finalResponse")).get("text")):
            if depth:
                steps.append(Step(type="assistant", content=final))
            else:
                self._final_response = final
        elif (outcome := _outcome(observation)) and outcome[0] in self._given:
            self._given.remove(outcome[0])
        elif outcome and awaiting:
            asked = awaiting.pop(0)
            if "knowledgeBaseLookupOutput" in observation:
                steps.append(_retrieval(mapping(asked.arguments), mappings(outcome[0])))
            steps.append(tool_result(asked.tool_call_id, *outcome, name=asked.tool_name))
        return steps

    def _return_control(self, event: Fields) -> None:
        """The agent asks its caller to confirm calls or to carry them out, and waits for the next turn."""
        self._returned_control = True
        self._recorder.result.metadata["return_control"] = event
        self._recorder.result.stop_reason = "paused"
        traced = [step for steps in self._awaiting.values() for step in steps]
        for invocation in invocations(event):
            call = action_group_call(invocation)
            if _take_same(traced, call) is None:
                self._recorder.step(call)


def _take_same(calls: list[Step], call: Step) -> Step | None:
    """Removes and returns the first of them with its name and arguments."""
    for place, other in enumerate(calls):
        if (other.tool_name, other.arguments) == (call.tool_name, call.arguments):
            return calls.pop(place)
    return None


def _call(invocation: Fields) -> Step | None:
    if group := mapping(invocation.get("actionGroupInvocationInput")):
        return action_group_call(group)
    if lookup := mapping(invocation.get("knowledgeBaseLookupInput")):
        return action("knowledge_base", None, lookup)
    if code := mapping(invocation.get("codeInterpreterInvocationInput")):
        return action("code_interpreter", None, code)
    if other := mapping(invocation.get("agentCollaboratorInvocationInput")):
        return action(
            other.get("agentCollaboratorName"), None, {"input": mapping(other.get("input")).get("text")}
        )
    return None


def _retrieval(lookup: Fields, references: list[Fields]) -> Step:
    documents = []
    for reference in references:
        places = mappings([*mapping(reference.get("location")).values()])
        source = next((string(place.get("uri") or place.get("url")) for place in places), None)
        documents.append(
            Document(content=string(mapping(reference.get("content")).get("text")), source=source)
        )
    name, query = string(lookup.get("knowledgeBaseId")), string(lookup.get("text"))
    return Step(type="retrieval", name=name, content=query, documents=documents)


def _outcome(observation: Fields) -> tuple[Any, bool] | None:
    """A call's result, and whether it failed."""
    if "actionGroupInvocationOutput" in observation:
        return mapping(observation["actionGroupInvocationOutput"]).get("text"), False
    if "knowledgeBaseLookupOutput" in observation:
        return mapping(observation["knowledgeBaseLookupOutput"]).get("retrievedReferences", []), False
    if "agentCollaboratorInvocationOutput" in observation:
        output = mapping(mapping(observation["agentCollaboratorInvocationOutput"]).get("output"))
        return output.get("text", output), False
    if "codeInterpreterInvocationOutput" in observation:
        ran = mapping(observation["codeInterpreterInvocationOutput"])
        error = ran.get("executionError") or (ran.get("executionTimeout") and "the code timed out")
        return error or ran.get("executionOutput"), bool(error)
    if "repromptResponse" in observation:
        return mapping(observation["repromptResponse"]).get("text"), True
    return None
