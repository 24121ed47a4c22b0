"""What reasoning models demand of the loop that replays their tool calls."""

import re

import pytest
from calling import call, outline
from loopback import Response, event_stream, serving, sse
from openai.types import responses
from pydantic import TypeAdapter
from scripted_judge import refusal
from scripted_model import Reply, scripted_model

from spanjudge.connectors.replay import RecordedTools

either_way = pytest.mark.parametrize("stream", [True, False])


def replay(url, names=("get",), history=(), **settings):
    recorded = RecordedTools({"name": name, "result": "shipped"} for name in names)
    tools = [{"name": name} for name in names]
    agent = {"type": "openai", "url": url, "model": "thinker", **settings}
    return call(agent, tools=tools, recorded_tools=recorded, history=list(history))


@either_way
def test_reasoning_and_signatures_are_sent_back_as_they_came(stream):
    signature = {"google": {"thought_signature": "c2ln"}}
    asked = {"id": "c", "function": {"name": "get", "arguments": "{}"}, "extra_content": signature}
    block = {"type": "reasoning.text", "index": 0}
    whole = {
        "reasoning_content": "Look it up.",
        "reasoning_details": [block | {"text": "Hm.", "signature": "s"}],
    }
    deltas = [
        {"reasoning_content": "Look ", "reasoning_details": [block | {"text": "H"}]},
        {"reasoning_content": "it up.", "reasoning_details": [block | {"text": "m."}]},
        {"reasoning_details": [block | {"signature": "s"}], "tool_calls": [asked | {"index": 0}]},
    ]

    def respond(request):
        if len(request.json["messages"]) > 1:
            return Response({"choices": [{"message": {"content": "Shipped."}}]})
        if stream:
            return event_stream([*(sse({"choices": [{"delta": one}]}) for one in deltas), sse("[DONE]")])
        return Response({"choices": [{"message": whole | {"tool_calls": [asked]}}]})

    with serving(respond) as server:
        assert replay(server.url, stream=stream).output == "Shipped."
    calls = [asked | {"type": "function"}]
    assert server.requests[1].json["messages"][1] == {
        "role": "assistant",
        "content": None,
        "tool_calls": calls,
        **whole,
    }


def test_only_the_request_has_names_that_the_api_takes():
    names = ["orders.get", "orders_get", "GET /weather", "x" * 70, "x" * 71, "天気", "予報"]
    earlier = {"role": "assistant", "tool_calls": [{"id": "h", "function": {"name": "old.tool"}}]}

    def script(request):
        sent = [tool["function"]["name"] for tool in request["tools"]]
        called = [c["function"]["name"] for m in request["messages"] for c in m.get("tool_calls", ())]
        if not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in sent + called):
            return Reply("Invalid name", status=400)
        return Reply("Done.") if len(called) > 1 else Reply(calls=[(name, {}) for name in sent])

    with scripted_model(script) as model:
        result = replay(model.url, names, [earlier])
    assert (result.output, [name for kind, name in outline(result) if kind == "action"]) == ("Done.", names)


NO_TOOLS = refusal(400, "Function tools with reasoning_effort are not supported here. Use /v1/responses.")
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
ASKED = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "orders_get", "arguments": "{}"}
SAID = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "status": "completed",
    "content": [{"type": "output_text", "text": "It has shipped.", "annotations": []}],
}


def responses_api(**ending):
    def respond(request):
        if request.path.endswith("/chat/completions"):
            return NO_TOOLS
        has_result = request.json["input"][-1].get("type") == "function_call_output"
        output = [SAID] if has_result else [THOUGHT, ASKED]
        TypeAdapter(list[responses.ResponseOutputItem]).validate_python(output)
        usage = {"input_tokens": 100, "output_tokens": 20, "output_tokens_details": {"reasoning_tokens": 5}}
        reply = {"id": "resp_1", "model": "thinker-1", "output": output, "usage": usage, **ending}
        if not request.json["stream"]:
            return Response(reply)
        deltas = [{"type": "response.output_text.delta", "delta": "It has "}] * has_result
        return event_stream(
            [sse(e, e["type"]) for e in (*deltas, {"type": "response.completed", "response": reply})]
        )

    return serving(respond)


@either_way
def test_a_model_that_takes_tools_only_in_the_responses_api_is_played_there(stream):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QQ=="}}
    earlier = {"id": "h", "type": "function", "function": {"name": "orders.get", "arguments": "{}"}}
    history = [
        {"role": "user", "content": [{"type": "text", "text": "Look"}, picture]},
        {"role": "assistant", "content": None, "tool_calls": [earlier]},
        {"role": "tool", "tool_call_id": "h", "content": "lost"},
    ]
    parameters = {"reasoning_effort": "high", "max_completion_tokens": 900, "verbosity": "low"}
    with responses_api() as server:
        result = replay(f"{server.url}/v1", ["orders.get"], history, stream=stream, parameters=parameters)
    assert outline(result) == [
        ("action", "orders.get"),
        ("tool_result", "orders.get"),
        ("response", "It has shipped."),
    ]
    usage = result.usage
    assert (result.model, usage.llm_calls, usage.input_tokens, usage.reasoning_tokens) == (
        "thinker-1",
        2,
        200,
        10,
    )
    assert [request.path for request in server.requests] == ["/v1/chat/completions", *["/v1/responses"] * 2]

    sent = server.requests[-1].json
    assert sent.keys() <= {
        "stream",
        *responses.response_create_params.ResponseCreateParamsBase.__annotations__,
    }
    for item in sent["input"]:
        TypeAdapter(responses.ResponseInputItemParam).validate_python(item)
    TypeAdapter(responses.FunctionToolParam).validate_python(sent["tools"][0])
    answer = {"type": "function_call_output", "call_id": "c1", "output": "shipped"}
    assert (len(sent["input"]), sent["input"][-3:]) == (7, [THOUGHT, ASKED, answer])
    assert (sent["reasoning"], sent["max_output_tokens"]) == ({"effort": "high"}, 900)
    assert (sent["store"], sent["tools"][0]["strict"]) == (False, False)


@either_way
def test_a_failed_response_is_named(stream):
    with responses_api(error={"code": "server_error", "message": "It broke"}) as server:
        assert replay(server.url, stream=stream).error == "It broke"
