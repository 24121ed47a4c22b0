"""Answers the calls that a Bedrock agent has returned to its caller, from the text of the next turn."""

from dataclasses import dataclass, field
from typing import Any

from ...model.approvals import decisions
from ...model.step import Step
from ...model.values import as_text, parse_json
from ..chat import action, text_of, tool_result
from ..result import AgentFailed, AgentResult
from ..transport.decoding import mapping, mappings

Fields = dict[str, Any]

_NAMES = ("actionGroup", "agentId", "function", "apiPath", "httpMethod")
_SPELT_OUT = {"approved", "result", "error"}


@dataclass
class Answers:
    """`state` goes into the request's session state, and `steps` open the run."""

    state: Fields = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)


@dataclass
class _Answer:
    approved: bool
    body: str | None = None
    failed: bool = False


def answers(prompt: str, previous: AgentResult | None) -> Answers:
    """Reads the prompt as the answers to the calls that wait.

    Empty if no call waits, or if a confirmation gets neither yes nor no: the prompt is then a message.
    """
    event = mapping(previous.metadata.get("return_control")) if previous else {}
    waiting = invocations(event)
    given = [_answer(one, reply) for one, reply in zip(waiting, _replies(prompt, waiting), strict=True)]
    pairs = [(one, answer) for one, answer in zip(waiting, given, strict=True) if answer]
    if not waiting or len(pairs) < len(waiting):
        return Answers()
    steps = []
    if any(answer.body is not None for _, answer in pairs):  # A result such as "no" is no refusal.
        steps.append(Step(type="approval", outcome="approved"))
    for place, (invocation, answer) in enumerate(pairs):
        call = action_group_call(invocation)
        call.state = None if answer.approved else "denied"
        # Bedrock gives its calls no ids, and two of them may have one name.
        call.tool_call_id = f"{event.get('invocationId')}-{place}" if pairs[1:] else None
        steps.append(call)
        if answer.body is not None:
            steps.append(tool_result(call.tool_call_id, answer.body, answer.failed, call.tool_name))
    results = [_in_protocol(*pair) for pair in pairs]
    return Answers(
        {"invocationId": event.get("invocationId"), "returnControlInvocationResults": results}, steps
    )


def invocations(event: Fields) -> list[Fields]:
    return [
        mapping(wanted.get("functionInvocationInput") or wanted.get("apiInvocationInput"))
        for wanted in mappings(event.get("invocationInputs"))
    ]


def action_group_call(call: Fields) -> Step:
    """The call as a step, named for its function, or for an API operation as in "GET /weather"."""
    verb = text_of(call.get("verb") or call.get("httpMethod")).upper()
    name = call.get("function") or f"{verb} {text_of(call.get('apiPath'))}".strip()
    parameters = mappings(call.get("parameters"))
    for body in mapping(mapping(call.get("requestBody")).get("content")).values():
        parameters += mappings(mapping(body).get("properties", body))
    # Every value comes as text, with its type beside it.
    arguments = {
        text_of(p.get("name")): p.get("value")
        if p.get("type", "string") == "string"
        else parse_json(p.get("value"))
        for p in parameters
    }
    return action(name or call.get("actionGroupName") or call.get("actionGroup"), None, arguments)


def _needs_result(invocation: Fields) -> bool:
    return invocation.get("actionInvocationType") != "USER_CONFIRMATION"


def _needs_confirmation(invocation: Fields) -> bool:
    return text_of(invocation.get("actionInvocationType")).startswith("USER_CONFIRMATION")


def _replies(prompt: str, waiting: list[Fields]) -> list[Any]:
    """The part of the turn that is meant for each call."""
    if len(waiting) < 2:
        return [prompt] * len(waiting)
    data = parse_json(prompt)
    listed = mapping(data).get("decisions", data)
    if isinstance(listed, list) and len(listed) == len(waiting):
        return listed
    refuses_all = all(map(_needs_confirmation, waiting)) and _decision(prompt) is False
    if any(map(_needs_result, waiting)) and not refuses_all:
        names = ", ".join(action_group_call(one).tool_name or "?" for one in waiting)
        raise AgentFailed(
            f"the agent waits for {len(waiting)} calls ({names}), so this turn must be a JSON list "
            "with an answer for each"
        )
    return [prompt] * len(waiting)


def _answer(invocation: Fields, reply: Any) -> _Answer | None:
    if not _needs_result(invocation):
        decision = _decision(reply)
        return None if decision is None else _Answer(decision)
    data = parse_json(reply)
    if isinstance(data, dict) and data and data.keys() <= _SPELT_OUT:
        if data.get("approved") is False and _needs_confirmation(invocation):
            return _Answer(False)
        if data.get("error"):
            return _Answer(True, as_text(data["error"]), failed=True)
        if "result" in data:
            return _Answer(True, as_text(data["result"]))
    # Data such as {"status": "cancelled"} is a result.
    elif _needs_confirmation(invocation) and not isinstance(data, dict | list) and _decision(reply) is False:
        return _Answer(False)
    return _Answer(True, as_text(reply))


def _decision(reply: Any) -> bool | None:
    outcomes = {outcome for outcome, _ in decisions(reply)}
    return outcomes == {"approved"} if outcomes in ({"approved"}, {"denied"}) else None


def _in_protocol(invocation: Fields, answer: _Answer) -> Fields:
    result = {name: invocation[name] for name in _NAMES if name in invocation}
    if _needs_confirmation(invocation):
        result["confirmationState"] = "CONFIRM" if answer.approved else "DENY"
    if answer.body is not None:
        result["responseBody"] = {"TEXT": {"body": answer.body}}
        if answer.failed:  # FAILURE would end the run, where the agent should get to cope.
            result["responseState"] = "REPROMPT"
        if "function" not in invocation:
            result["httpStatusCode"] = 500 if answer.failed else 200
    return {"functionResult" if "function" in invocation else "apiResult": result}
