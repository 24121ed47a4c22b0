"""Real boto3, against a loopback server that speaks AWS's event-stream encoding."""

import json

import boto3
import pytest
from aws_events import chunk, frame, function_call, orchestration, use_dummy_keys
from calling import TRACEPARENT, call, converse, outline, using
from loopback import Response, event_stream, serving, sse
from suites import whole_runs, write_suite

from spanjudge.connectors import Context, create_connector
from spanjudge.model.case import ContextItem
from spanjudge.model.step import tool_calls
from spanjudge.model.validation import InvalidValue

AGENT = {"type": "strands", "agent_id": "AGENT1", "alias_id": "ALIAS1"}
RUNTIME = {"type": "strands", "runtime_arn": "arn:aws:bedrock-agentcore:us-west-2:123456789012:runtime/a"}
MODEL_CALL = {"modelInvocationOutput": {"metadata": {"usage": {"inputTokens": 100, "outputTokens": 20}}}}
BOOKER = {"collaboratorName": "booker", "callerChain": [{"agentAliasArn": "a"}, {"agentAliasArn": "b"}]}
API_CALL = {
    "verb": "post",
    "apiPath": "/book",
    "requestBody": {"content": {"application/json": [{"name": "ids", "type": "array", "value": "[1]"}]}},
}
RUN = [
    orchestration({"modelInvocationInput": {"foundationModel": "nova"}}),
    orchestration(MODEL_CALL),
    orchestration({"rationale": {"text": "Look it up."}}),
    orchestration(function_call("convert", amount=20, code="007")),
    orchestration({"observation": {"actionGroupInvocationOutput": {"text": "3250 JPY"}}}),
    orchestration({"invocationInput": {"codeInterpreterInvocationInput": {"code": "1/0"}}}),
    orchestration({"observation": {"codeInterpreterInvocationOutput": {"executionError": "ZeroDivision"}}}),
    orchestration(
        {
            "invocationInput": {
                "agentCollaboratorInvocationInput": {
                    "agentCollaboratorName": "booker",
                    "input": {"text": "Book."},
                }
            }
        }
    ),
    orchestration({"invocationInput": {"actionGroupInvocationInput": API_CALL}}, **BOOKER),
    orchestration({"observation": {"actionGroupInvocationOutput": {"text": "ok"}}}, **BOOKER),
    orchestration({"observation": {"agentCollaboratorInvocationOutput": {"output": {"text": "Booked."}}}}),
    orchestration(MODEL_CALL),
    orchestration({"observation": {"finalResponse": {"text": "Tōkyō"}}}),
    chunk("Tōkyō".encode()[:2]),
    chunk("Tōkyō".encode()[2:]),
]


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch, tmp_path):
    use_dummy_keys(monkeypatch, tmp_path)


def bedrock(frames):
    return serving(lambda _: Response(iter(frames), content_type="application/vnd.amazon.eventstream"))


def answered(frames):
    with bedrock(frames) as server:
        return call(AGENT | {"endpoint_url": server.url})


def test_boto3_itself_reads_the_test_stream_as_the_service_model_says():
    with bedrock(RUN) as server:
        client = boto3.Session(region_name="eu-west-1").client(
            "bedrock-agent-runtime", endpoint_url=server.url
        )
        events = list(client.invoke_agent(agentId="A", agentAliasId="B", sessionId="session")["completion"])
    # botocore drops every field that the model lacks.
    sent = [json.loads(sent[sent.index(b'{"trace"') : -4]) for sent in RUN[:-2]]
    assert [event["trace"] for event in events[:-2]] == sent


def test_trace_events_become_steps():
    result = answered(RUN)
    assert (result.status, result.output, result.model) == ("ok", "Tōkyō", "nova")
    assert (outline(result)[0], outline(result)[-1]) == (("thinking", "Look it up."), ("response", "Tōkyō"))
    assert [(c.name, c.arguments, c.result, c.failed) for c in tool_calls(result.trajectory)] == [
        ("convert", {"amount": 20, "code": "007"}, "3250 JPY", False),
        ("code_interpreter", {"code": "1/0"}, "ZeroDivision", True),
        ("booker", {"input": "Book."}, "Booked.", False),
        ("POST /book", {"ids": [1]}, "ok", False),
    ]
    assert [(step.agent, step.depth) for step in result.trajectory if step.depth] == [("booker", 1)] * 2
    assert (result.usage.llm_calls, result.usage.input_tokens, result.usage.output_tokens) == (2, 200, 40)


def test_a_conversation_is_one_signed_session(monkeypatch):
    monkeypatch.setenv("STRANDS_AGENT_ID", "AGENT2")
    monkeypatch.setenv("STRANDS_ALIAS_ID", "ALIAS2")
    history, items = [{"role": "user", "content": "Hi"}], [ContextItem(description="tier", value=2)]
    with bedrock([chunk(b"Fine.")]) as server:
        results = converse(
            {"type": "strands", "endpoint_url": server.url}, ["a", "b"], history=history, items=items
        )
    first, second = server.requests
    assert (
        first.path
        == second.path
        == f"/agents/AGENT2/agentAliases/ALIAS2/sessions/{results[0].conversation_ids[0]}/text"
    )
    assert "Credential=dummy/" in first.headers["authorization"]
    assert "/eu-west-1/bedrock/" in first.headers["authorization"]
    assert first.json["sessionState"]["conversationHistory"]["messages"] == [
        {"role": "user", "content": [{"text": "Hi"}]}
    ]
    assert second.json == {
        "inputText": "b",
        "enableTrace": True,
        "sessionState": {"promptSessionAttributes": {"tier": "2"}},
    }


@pytest.mark.parametrize("traced", [True, False])
def test_return_of_control_is_one_open_call(traced):
    wanted = {"function": "refund", "parameters": [{"name": "order", "type": "integer", "value": "7"}]}
    control = frame(
        "returnControl", {"invocationId": "i", "invocationInputs": [{"functionInvocationInput": wanted}]}
    )
    result = answered(
        [orchestration(function_call("refund", "RETURN_CONTROL", order=7))] * traced + [control]
    )
    assert (result.status, result.output, outline(result)) == ("ok", None, [("action", "refund")])
    assert result.trajectory[0].arguments == {"order": 7}
    assert result.metadata["return_control"]["invocationId"] == "i"


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (
            frame("throttlingException", {"message": "Slow down"}, "exception"),
            "throttlingException: Slow down",
        ),
        (
            frame("trace", {"trace": {"failureTrace": {"failureReason": "Lambda broke"}}}),
            "failed: Lambda broke",
        ),
        (chunk(b"Fine.")[:-1] + b"?", "not a valid AWS event stream"),
        (b"", "cut off before the agent answered"),
    ],
)
def test_a_failure_in_the_stream_keeps_the_steps_before_it(last, cause):
    result = answered([*RUN[:4], last])
    assert cause in result.error and outline(result)[-1] == ("action", "convert")


def test_missing_credentials_and_ids_are_named(monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert answered([]).error == "AWS: Unable to locate credentials"
    with pytest.raises(InvalidValue, match="needs an `agent_id`"):
        create_connector("a", {"type": "strands"}, tmp_path)


@pytest.mark.parametrize(
    "reply",
    [
        "Fine.",
        {"result": "Fine."},
        {"result": {"role": "assistant", "content": [{"text": "Fine."}]}},
        {"output": "Fine."},
    ],
)
def test_a_runtime_gets_trace_context_and_a_long_enough_session(reply):
    with serving(lambda _: Response(reply)) as server:
        result = call(
            RUNTIME | {"endpoint_url": server.url}, conversation_id="short", traceparent=TRACEPARENT
        )
    (request,) = server.requests
    session = request.headers["x-amzn-bedrock-agentcore-runtime-session-id"]
    assert len(session) >= 33 and session in result.conversation_ids
    assert request.headers["x-amzn-trace-id"].startswith("Root=1-4bf92f35-77b34da6a3ce929d0e0e4736;")
    assert "/us-west-2/bedrock-agentcore/" in request.headers["authorization"]
    assert (request.json, result.output) == ({"prompt": "Hello"}, "Fine.")


def streamed(*events):
    with serving(lambda _: event_stream([sse(json.dumps(event)) for event in events])) as server:
        return call(RUNTIME | {"endpoint_url": server.url})


def test_a_runtime_streams_text_or_strands_events():
    assert streamed("Fi", "ne.").output == "Fine."
    use = {"toolUse": {"toolUseId": "a", "name": "look", "input": {}}}
    failure = {"toolResult": {"toolUseId": "a", "status": "error", "content": [{"text": "too dark"}]}}
    result = streamed(
        {"init_event_loop": True},
        {"message": {"role": "assistant", "content": [use]}},
        {"message": {"role": "user", "content": [failure]}},
        {"event": {"contentBlockDelta": {"delta": {"text": "Sorry."}}}},
        "{'data': 'Sorry.', 'agent': <Agent>}",
        {"event": {"metadata": {"usage": {"inputTokens": 3}}}},
        {"message": {"role": "assistant", "content": [{"text": "Sorry."}]}},
        "{'result': AgentResult()}",
    )
    assert outline(result) == [("action", "look"), ("tool_result", "look"), ("response", "Sorry.")]
    assert (result.trajectory[1].error, result.usage.input_tokens) == ("too dark", 3)
    assert "no quota" in streamed("Fi", {"error": "no quota", "error_type": "RuntimeError"}).error


def test_a_graphs_members_are_read_out_of_their_wrapping():
    def from_node(node, event):
        return {"type": "multiagent_node_stream", "node_id": node, "event": event}

    usage = {"inputTokens": 3, "outputTokens": 2, "cacheWriteInputTokens": 40, "totalTokens": 45}
    result = streamed(
        {"type": "multiagent_node_start", "node_id": "writer"},
        from_node("writer", {"message": {"role": "assistant", "content": [{"text": "A draft."}]}}),
        from_node("team", from_node("editor", {"event": {"metadata": {"usage": usage}}})),
        from_node(
            "team", from_node("editor", {"message": {"role": "assistant", "content": [{"text": "Fine."}]}})
        ),
        "{'type': 'multiagent_result', 'result': GraphResult()}",
    )
    assert [(step.agent, step.content) for step in result.trajectory] == [
        ("writer", "A draft."),
        ("editor", "Fine."),
    ]
    assert (result.output, result.usage.input_tokens, result.usage.cache_write_tokens) == ("Fine.", 43, 40)


@pytest.mark.parametrize(
    ("status", "kind", "requests"),
    [
        (429, "ThrottlingException:more", 2),
        (409, "RetryableConflictException", 2),
        (402, "ServiceQuotaExceededException", 2),
        (424, "RuntimeClientError", 1),
    ],
)
def test_only_what_aws_itself_turned_away_is_sent_again(status, kind, requests):
    refusal = Response({"message": "Later"}, status, headers={"x-amzn-errortype": kind, "retry-after": "0"})
    answers = iter([refusal, Response({"result": "Fine."})])
    with serving(lambda _: next(answers)) as server:
        result = call(RUNTIME | {"endpoint_url": server.url})
    assert (len(server.requests), result.output) == (requests, "Fine." if requests == 2 else None)


@pytest.mark.parametrize("status", [200, 424])
def test_a_runtimes_session_is_stopped_once_its_conversation_is_over(cli, status):
    with serving(
        lambda request: Response("Fine.", status if "/invocations" in request.path else 200)
    ) as server:
        agent = RUNTIME | {"endpoint_url": server.url, "qualifier": "prod"}
        cli("run", write_suite(cli.folder, {"shop": agent}, [{"id": "a", "turns": ["a", "b"]}]))
    paths = [request.path.rpartition("/")[2] for request in server.requests]
    turns = 2 if status == 200 else 1
    assert paths == [*["invocations?qualifier=prod"] * turns, "stopruntimesession?qualifier=prod"]
    assert (
        len({request.headers["x-amzn-bedrock-agentcore-runtime-session-id"] for request in server.requests})
        == 1
    )
    assert "Credential=dummy/" in server.requests[-1].headers["authorization"]


@pytest.mark.parametrize(("stop", "status", "warnings"), [(True, 403, 1), (True, 404, 0), (False, 403, 0)])
def test_a_session_that_cannot_be_stopped_is_only_a_warning(caplog, stop, status, warnings):
    async def play(connector):
        await connector.execute("Hello", Context(conversation_id="ours"))
        for conversation in ("ours", "ours", "never begun"):
            await connector.end_conversation(conversation)

    with serving(
        lambda request: Response("Fine.", 200 if "/invocations" in request.path else status)
    ) as server:
        using(RUNTIME | {"endpoint_url": server.url, "stop_sessions": stop}, play)
    assert (len(server.requests), caplog.text.count("could not stop")) == (1 + stop, warnings)


def returning(*kinds, api=False, echoes=False):
    """An agent that returns a call of each kind, and answers once it has heard back."""
    named = {"apiPath": "/refund", "httpMethod": "POST"} if api else {"function": "refund"}
    key = "apiInvocationInput" if api else "functionInvocationInput"
    calls = [
        {
            key: {
                "actionGroup": "tools",
                "actionInvocationType": kind,
                **named,
                "parameters": [{"name": "order", "type": "integer", "value": str(order)}],
            }
        }
        for order, kind in enumerate(kinds)
    ]

    def respond(request):
        frames = [frame("returnControl", {"invocationId": "i", "invocationInputs": calls})]
        if results := request.json.get("sessionState", {}).get("returnControlInvocationResults"):
            frames = []
            for order, (result,) in enumerate(one.values() for one in results):
                if result.get("confirmationState") != "DENY" and (echoes or "responseBody" not in result):
                    text = result["responseBody"]["TEXT"]["body"] if "responseBody" in result else "ran"
                    frames.append(orchestration(function_call("refund", order=order)))
                    frames.append(
                        orchestration({"observation": {"actionGroupInvocationOutput": {"text": text}}})
                    )
            frames.append(chunk(b"Done."))
        return Response(iter(frames))

    return serving(respond)


BOTH, CONFIRMATION = "USER_CONFIRMATION_AND_RESULT", "USER_CONFIRMATION"


@pytest.mark.parametrize("echoes", [False, True])
@pytest.mark.parametrize(
    ("kinds", "reply", "sent", "calls"),
    [
        (["RESULT"], "no", [(None, "no")], [("done", "no")]),
        (["RESULT"], '{"error": "too late"}', [(None, "too late")], [("failed", "too late")]),
        ([BOTH], "No, thanks", [("DENY", None)], [("denied", None)]),
        (
            [BOTH],
            '{"status": "cancelled"}',
            [("CONFIRM", '{"status": "cancelled"}')],
            [("done", '{"status": "cancelled"}')],
        ),
        ([BOTH], '{"approved": true, "result": "no"}', [("CONFIRM", "no")], [("done", "no")]),
        ([BOTH, BOTH], "no", [("DENY", None)] * 2, [("denied", None)] * 2),
        (
            [CONFIRMATION] * 2,
            "[false, true]",
            [("DENY", None), ("CONFIRM", None)],
            [("denied", None), ("done", "ran")],
        ),
        (
            ["RESULT", CONFIRMATION],
            '["paid", "yes"]',
            [(None, "paid"), ("CONFIRM", None)],
            [("done", "paid"), ("done", "ran")],
        ),
    ],
)
def test_the_next_turn_answers_the_calls_that_were_returned(kinds, reply, sent, calls, echoes):
    with returning(*kinds, echoes=echoes) as server:
        asked, done = converse(AGENT | {"endpoint_url": server.url}, ["Refund it", reply])
    state = server.requests[1].json["sessionState"]
    results = [one["functionResult"] for one in state["returnControlInvocationResults"]]
    assert [
        (r.get("confirmationState"), r.get("responseBody", {}).get("TEXT", {}).get("body")) for r in results
    ] == sent
    assert (state["invocationId"], asked.stop_reason, done.stop_reason, done.output) == (
        "i",
        "paused",
        None,
        "Done.",
    )
    assert [(call.state, call.result) for call in tool_calls(done.trajectory)] == calls


def test_an_api_operations_failure_is_sent_back_to_the_model():
    with returning("RESULT", api=True) as server:
        converse(AGENT | {"endpoint_url": server.url}, ["Refund it", '{"error": "too late"}'])
    (result,) = server.requests[1].json["sessionState"]["returnControlInvocationResults"]
    assert result["apiResult"] == {
        "actionGroup": "tools",
        "apiPath": "/refund",
        "httpMethod": "POST",
        "httpStatusCode": 500,
        "responseBody": {"TEXT": {"body": "too late"}},
        "responseState": "REPROMPT",
    }


def test_one_result_is_not_given_to_several_calls():
    with returning("RESULT", "RESULT") as server:
        _, done = converse(AGENT | {"endpoint_url": server.url}, ["Refund them", "paid"])
    assert "waits for 2 calls (refund, refund)" in done.error and len(server.requests) == 1


def test_a_returned_call_counts_once_in_its_conversation(cli):
    case = {"id": "a", "turns": ["Refund it", "cancelled"], "expected_tools": [{"name": "refund"}]}
    checks = [{"type": "trajectory", "match": "strict", "scope": "conversation"}]
    with returning("RESULT") as server:
        cli(
            "run",
            write_suite(
                cli.folder, {"shop": AGENT | {"endpoint_url": server.url}}, [case], evaluators=checks
            ),
        )
    asked, done = sorted(whole_runs(cli), key=lambda run: run.turn)
    assert [call.state for call in (*asked.tool_calls, *done.tool_calls)] == ["pending", "done"]
    assert done.scores["trajectory"].status == "pass"
