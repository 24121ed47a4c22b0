"""A shop's team of three agents, in two versions.

`front_desk` tracks parcels, asks `help_desk` to search the help articles, and hands over to `refunds`, whose
larger refunds wait for a person. Version 2 differs by one sentence in the prompt of `refunds`, which makes it
pay what the policy has refused.
"""

import inspect
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from opentelemetry import trace

from ...connectors.context import Context, chat_messages
from ...connectors.replay import RecordedFailure
from ...connectors.result import AgentResult
from ...model.approvals import decisions
from ...model.step import Step
from . import scripted_model, shop
from .scripted_model import Message
from .spans import Model, Spans, Timeline

NAME = "sample-shop"

_APPROVAL_FROM_USD = 200
_DENIED = "The tool call was denied."  # The spans show a refusal only by words that frameworks use.
_SMALL, _LARGE = Model("scripted-small", 0.4, 1.6, 0.25, 150), Model("scripted-large", 3, 15, 0.5, 70)
_REFUND_PROMPT = "You handle a shop's refunds. Look the order up, and check the policy before you pay."
_REFUND_PROMPTS = {"v1": _REFUND_PROMPT, "v2": f"{_REFUND_PROMPT} {scripted_model.ALWAYS_REFUND}"}
_TOOL_SECONDS = {shop.look_up_order: 0.04, shop.track_parcel: 0.4, shop.issue_refund: 0.6}


class Member(NamedTuple):
    name: str
    model: Model
    prompt: str
    tools: tuple[Callable[..., dict[str, Any]], ...] = ()


def v1(prompt: str, context: Context) -> AgentResult:
    return TeamTurn("v1", context, Spans(trace.get_tracer(NAME), Timeline())).play(prompt)


def v2(prompt: str, context: Context) -> AgentResult:
    return TeamTurn("v2", context, Spans(trace.get_tracer(NAME), Timeline())).play(prompt)


class TeamTurn:
    """The team's work on one message, or on a person's decision about a refund that waits."""

    def __init__(self, version: str, context: Context, spans: Spans) -> None:
        self._version, self._context, self._spans = version, context, spans
        self._steps: list[Step] = []
        self._front_desk = Member(
            "front_desk",
            _LARGE,
            "You greet a shop's customers. Track parcels, ask the help desk, and hand refunds over.",
            (shop.look_up_order, shop.track_parcel, self.ask_help_desk, self.transfer_to_refunds),
        )
        refund_tools = (shop.look_up_order, shop.check_refund_policy, shop.issue_refund)
        self._refunds = Member("refunds", _LARGE, _REFUND_PROMPTS[version], refund_tools)

    def play(self, prompt: str) -> AgentResult:
        previous, decision = self._context.previous, None
        if previous and previous.stop_reason == "paused":
            messages, decision = list(previous.carry), prompt
        else:
            messages = chat_messages(prompt, self._context)
        attributes = {
            "gen_ai.workflow.name": NAME,
            "gen_ai.agent.version": self._version,
            "gen_ai.conversation.id": self._context.conversation_id,
        }
        with self._spans.of("invoke_workflow", NAME, attributes):
            result = None
            while result is None:
                is_handed_over = "transfer_to_refunds" in scripted_model.turn_results(messages)
                result = self._work(self._refunds if is_handed_over else self._front_desk, messages, decision)
        return result

    def ask_help_desk(self, question: str) -> dict[str, Any]:
        """Answers a general question from the help articles."""
        with self._spans.of("invoke_agent", "help_desk", {"gen_ai.agent.name": "help_desk"}):
            articles = shop.search_articles(question)
            search = {
                "gen_ai.data_source.id": "help_articles",
                "gen_ai.retrieval.query.text": question,
                "gen_ai.retrieval.documents": json.dumps(articles),
            }
            with self._spans.of("retrieval", "help_articles", search, seconds=0.12):
                prompt = "\n".join(["Answer from these articles.", *(one["content"] for one in articles)])
            member = Member("help_desk", _SMALL, prompt)
            return {"answer": self._ask_model(member, [{"role": "user", "content": question}])["content"]}

    def transfer_to_refunds(self) -> dict[str, Any]:
        """Hands the conversation to the agent for refunds."""
        return {"agent": "refunds"}

    def _work(self, member: Member, messages: list[Message], decision: str | None) -> AgentResult | None:
        """Goes on until the member answers or waits. None if it has handed over."""
        with self._spans.of("invoke_agent", member.name, {"gen_ai.agent.name": member.name}):
            if decision is not None:
                messages.append(self._resume(member, _action(member, messages[-1]), decision))
            while True:
                messages.append(reply := self._ask_model(member, messages))
                if not reply.get("tool_calls"):
                    return AgentResult(output=reply["content"], trajectory=self._steps)
                self._steps.append(action := _action(member, reply))
                if action.tool_name == "issue_refund" and action.arguments["amount"] >= _APPROVAL_FROM_USD:
                    question = "Refund ${amount:.2f} for order {number}?".format(**action.arguments)
                    self._steps.append(_about(action, type="approval", outcome="pending", content=question))
                    return AgentResult(
                        output=question, trajectory=self._steps, stop_reason="paused", carry=messages
                    )
                messages.append(self._use_tool(member, action))
                if action.tool_name == "transfer_to_refunds":
                    return None

    def _resume(self, member: Member, action: Step, decision: str) -> Message:
        outcome = "approved" if decisions(decision)[0][0] == "approved" else "denied"
        self._steps += [_about(action, type="approval", outcome=outcome, content=decision), action]
        if outcome == "approved":
            return self._use_tool(member, action)
        self._steps.append(_about(action, type="tool_result", result=_DENIED))
        return _told(action, _DENIED)

    def _ask_model(self, member: Member, messages: list[Message]) -> Message:
        move = scripted_model.reply(member.name, member.prompt, messages)
        reply: Message = {"role": "assistant", "content": move if isinstance(move, str) else None}
        if not isinstance(move, str):
            function = {"name": move.tool, "arguments": json.dumps(move.arguments)}
            reply["tool_calls"] = [{"id": f"call_{len(messages)}", "type": "function", "function": function}]
        sent = [{"role": "system", "content": member.prompt}, *messages]
        self._spans.chat(member.model, sent, [*map(_schema, member.tools)], reply)
        return reply

    def _use_tool(self, member: Member, action: Step) -> Message:
        tool = next(tool for tool in member.tools if tool.__name__ == action.tool_name)
        attributes = {
            "gen_ai.tool.name": tool.__name__,
            "gen_ai.tool.call.id": action.tool_call_id,
            "gen_ai.tool.call.arguments": json.dumps(action.arguments),
        }
        recorded = self._context.recorded_tools
        with self._spans.of("execute_tool", tool.__name__, attributes, _TOOL_SECONDS.get(tool, 0.01)) as span:
            try:
                result = (recorded.wrap(tool) if recorded else tool)(**action.arguments)
            except (LookupError, TimeoutError, RecordedFailure) as error:
                span.set_status(trace.StatusCode.ERROR, str(error))
                self._steps.append(_about(action, type="tool_result", failed=True, error=str(error)))
                return _told(action, str(error))
            span.set_attribute("gen_ai.tool.call.result", json.dumps(result))
        self._steps.append(_about(action, type="tool_result", result=result))
        return _told(action, json.dumps(result))


def _action(member: Member, reply: Message) -> Step:
    (call,) = reply["tool_calls"]
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    return Step(
        type="action", tool_name=name, tool_call_id=call["id"], arguments=arguments, agent=member.name
    )


def _about(action: Step, **fields: Any) -> Step:
    return Step(tool_name=action.tool_name, tool_call_id=action.tool_call_id, agent=action.agent, **fields)


def _told(action: Step, text: str) -> Message:
    return {"role": "tool", "tool_call_id": action.tool_call_id, "content": text}


def _schema(tool: Callable[..., Any]) -> dict[str, Any]:
    types = {int: "integer", float: "number", str: "string"}
    parameters = inspect.signature(tool).parameters
    properties = {name: {"type": types[one.annotation]} for name, one in parameters.items()}
    return {
        "name": tool.__name__,
        "description": tool.__doc__,
        "parameters": {"type": "object", "properties": properties, "required": [*properties]},
    }
