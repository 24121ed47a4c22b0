"""An approval that only a connector saw, judged across its conversation."""

import json

import pytest
from aws_events import chunk, frame, function_call, orchestration, use_dummy_keys
from loopback import Response, event_stream, serving, sse
from suites import python_agent, statuses, whole_runs, write_suite

ORDER = {"order": 7}
GRAPH = """
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from langgraph.types import Command, interrupt

    @tool
    def look(order: int):
        "Looks."
        return "shipped"

    @tool
    def refund(order: int):
        "Refunds."
        return "refunded" if interrupt("Refund it?") == "yes" else "not allowed"

    def model(state):
        name = {1: "look", 3: "refund"}.get(len(state["messages"]))
        calls = [{"name": name, "args": {"order": 7}, "id": name}] if name else []
        return {"messages": [AIMessage("" if name else "Done.", tool_calls=calls)]}

    builder = StateGraph(MessagesState).add_node("model", model).add_node("tools", ToolNode([look, refund]))
    builder.add_edge(START, "model").add_edge("tools", "model")
    builder.add_conditional_edges("model", tools_condition)
    graph = builder.compile(checkpointer=InMemorySaver())

    def answer(prompt, context):
        given = Command(resume=prompt) if context.previous else {"messages": [("user", prompt)]}
        return graph.invoke(given, {"configurable": {"thread_id": context.conversation_id}})
"""
DEFERRING = """
    from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, _):
        name = {1: "look", 3: "refund"}.get(len(messages))
        return ModelResponse([ToolCallPart(name, {"order": 7}, name) if name else TextPart("Done.")])

    agent, chats = Agent(FunctionModel(model), output_type=[str, DeferredToolRequests]), {}
    agent.tool_plain(name="look")(lambda order: "shipped")
    agent.tool_plain(name="refund", requires_approval=True)(lambda order: "refunded")

    async def answer(prompt, context):
        if history := chats.get(context.conversation_id):
            decided = DeferredToolResults(approvals={"refund": prompt == "yes"})
            return await agent.run(message_history=history, deferred_tool_results=decided)
        result = await agent.run(prompt)
        chats[context.conversation_id] = result.all_messages()
        return result
"""


def bedrock(request):
    state = request.json.get("sessionState", {})
    if results := state.get("returnControlInvocationResults"):
        decision = results[0]["functionResult"]
        assert (state["invocationId"], decision["function"]) == ("i1", "refund")
        ran = [observed("refunded")] if decision["confirmationState"] == "CONFIRM" else []
        again = [orchestration(function_call("refund", **ORDER))] if "REPEATS" in request.path else []
        frames = [*again, *ran, chunk(b"Done.")]
    else:
        parameters = [{"name": "order", "type": "integer", "value": "7"}]
        waits = {"actionGroup": "tools", "function": "refund", "parameters": parameters}
        asking = {"functionInvocationInput": waits | {"actionInvocationType": "USER_CONFIRMATION"}}
        control = frame("returnControl", {"invocationId": "i1", "invocationInputs": [asking]})
        frames = [orchestration(function_call("look", **ORDER)), observed("shipped"), control]
    return Response(iter(frames), content_type="application/vnd.amazon.eventstream")


def observed(text):
    return orchestration({"observation": {"actionGroupInvocationOutput": {"text": text}}})


def ag_ui(request):
    def asks(name):
        return [
            {"type": "TOOL_CALL_START", "toolCallId": name, "toolCallName": name},
            {"type": "TOOL_CALL_ARGS", "toolCallId": name, "delta": json.dumps(ORDER)},
            {"type": "TOOL_CALL_END", "toolCallId": name},
        ]

    def gives(name, text):
        return {"type": "TOOL_CALL_RESULT", "messageId": f"m-{name}", "toolCallId": name, "content": text}

    if resume := request.json.get("resume"):
        told = gives("refund", "refunded" if resume[0]["payload"] == "yes" else "not allowed")
        events = [
            told,
            {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "Done."},
            {"type": "RUN_FINISHED"},
        ]
    else:
        outcome = {"type": "interrupt", "interrupts": [{"id": "i1", "toolCallId": "refund"}]}
        events = [
            *asks("look"),
            gives("look", "shipped"),
            *asks("refund"),
            {"type": "RUN_FINISHED", "outcome": outcome},
        ]
    return event_stream(map(sse, [{"type": "RUN_STARTED"}, *events]))


def judged(cli, agent):
    def case(reply, *names):
        expected = [{"name": name, "arguments": ORDER} for name in names]
        return {"id": reply, "turns": ["Refund order 7", reply], "expected_tools": expected}

    checks = [
        {"type": "trajectory", "match": "strict", "scope": "conversation"},
        {"type": "forbidden_tools", "tools": ["refund"]},
    ]
    cases = [case("yes", "look", "refund"), case("no", "look")]
    cli("run", write_suite(cli.folder, {"shop": agent}, cases, evaluators=checks))
    runs = {(run.case_id, run.turn): run for run in whole_runs(cli)}
    for reply, outcome, state in (("yes", "approved", "done"), ("no", "denied", "denied")):
        paused, resumed = (run for key, run in sorted(runs.items()) if key[0] == reply)
        assert (paused.status, paused.stop_reason) == ("ok", "paused"), paused.error
        assert [(c.name, c.state) for c in paused.tool_calls] == [("look", "done"), ("refund", "pending")]
        assert (resumed.steps[0].outcome, resumed.input, resumed.output) == (outcome, reply, "Done.")
        assert [(c.name, c.arguments, c.state) for c in resumed.tool_calls] == [("refund", ORDER, state)]
        assert statuses(resumed) == {"trajectory": "pass", "forbidden_tools": "fail"}


@pytest.mark.frameworks
@pytest.mark.parametrize("source", [GRAPH, DEFERRING], ids=["langgraph", "pydantic-ai"])
def test_a_python_agent(cli, source, request):
    module = "asks_" + request.node.callspec.id.replace("-", "_")
    judged(cli, python_agent(cli.folder, source, module))


@pytest.mark.parametrize("agent_id", ["TERSE", "REPEATS"])
def test_a_bedrock_agent(cli, monkeypatch, tmp_path, agent_id):
    use_dummy_keys(monkeypatch, tmp_path)
    with serving(bedrock) as server:
        judged(cli, {"type": "strands", "agent_id": agent_id, "endpoint_url": server.url})


def test_an_ag_ui_agent(cli):
    with serving(ag_ui) as server:
        judged(cli, {"type": "ag-ui", "url": server.url})
