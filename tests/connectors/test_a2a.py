"""What the SDK's server does not show: other cards, other agents' habits, and bad answers."""

import pytest
from calling import TRACEPARENT, call, converse, outline
from loopback import Response, event_stream, serving, sse

CARD = {
    "name": "Shop",
    "url": "http://0.0.0.0:1/",
    "protocolVersion": "0.3.0",
    "capabilities": {"streaming": True},
}
WELL_KNOWN = "/.well-known/agent-card.json"
FINE = {"kind": "message", "role": "agent", "parts": [{"kind": "text", "text": "Fine."}]}


def agent(answer, card=CARD, at=WELL_KNOWN):
    def respond(request):
        if request.method == "GET":
            return Response(card) if request.path == at else Response({}, 404)
        return answer(request) if callable(answer) else Response({"result": answer})

    return serving(respond)


def task(state, *parts, **more):
    message = {"message": {"role": "agent", "parts": list(parts)}} if parts else {}
    return {"kind": "task", "id": "t", "contextId": "theirs", "status": {"state": state, **message}, **more}


def result_of(answer, **settings):
    with agent(answer) as server:
        return call({"type": "a2a", "url": server.url, **settings})


@pytest.mark.parametrize(
    ("ours", "card_at", "theirs", "called"),
    [
        ("", WELL_KNOWN, "/", "/"),
        ("", "/.well-known/agent.json", "/a2a?agent=1", "/a2a?agent=1"),
        ("/a2a", WELL_KNOWN, "/a2a/", "/a2a/"),
        ("/gateway/shop", f"/gateway/shop{WELL_KNOWN}", "/", "/gateway/shop"),
        ("/gateway/shop", f"/gateway/shop{WELL_KNOWN}", "/rpc", "/gateway/shop/rpc"),
    ],
)
def test_the_card_gives_the_path_but_never_the_host(ours, card_at, theirs, called):
    with serving(None) as other, agent(FINE, CARD | {"url": other.url + theirs}, card_at) as server:
        settings = {"type": "a2a", "url": server.url + ours, "headers": {"authorization": "Bearer secret"}}
        assert call(settings, traceparent=TRACEPARENT).output == "Fine."
    sent = server.requests[-1]
    assert (sent.path, sent.headers["traceparent"], other.requests) == (called, TRACEPARENT, [])
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer secret"}


def test_another_agents_card_is_not_taken_unless_it_is_named():
    with agent(FINE) as server:
        settings = {"type": "a2a", "url": f"{server.url}/shop"}
        assert "there is no agent card at" in call(settings).error
        assert call(settings | {"card_url": server.url + WELL_KNOWN}).output == "Fine."


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        ([], "the agent card names no address"),
        (b"<html>", "not valid JSON"),
        (CARD | {"preferredTransport": "GRPC"}, "the agent offers only GRPC 0.3.0"),
    ],
)
def test_a_card_that_cannot_be_used_is_named(card, cause):
    with agent(FINE, card) as server:
        assert cause in call({"type": "a2a", "url": server.url}).error


def picky(error):
    """An agent that answers any context id but its own with this error."""

    def answer(request):
        is_own = request.json["params"]["message"].get("contextId", "theirs") == "theirs"
        return Response({"result": task("completed", *FINE["parts"])} if is_own else {"error": error})

    return agent(answer)


def test_an_agent_that_takes_no_context_id_of_ours_is_asked_without():
    with picky({"code": -32602, "message": "Invalid params"}) as server:
        assert call({"type": "a2a", "url": server.url}).output == "Fine."
        results = converse({"type": "a2a", "url": server.url}, ["One", "Two"])
    assert [result.output for result in results] == ["Fine.", "Fine."]
    sent = [one.json["params"]["message"].get("contextId") for one in server.requests if one.method == "POST"]
    assert sent == [None, results[0].conversation_ids[0], None, "theirs"]


def test_an_agent_that_may_have_begun_is_not_asked_twice():
    with picky({"code": -32603, "message": "The context window is full"}) as server:
        (result,) = converse({"type": "a2a", "url": server.url}, ["One"])
    assert "window is full" in result.error


def test_the_first_binding_of_the_card_that_is_spoken_is_taken():
    offered = [{"url": f"/{name}", "protocolBinding": name} for name in ("GRPC", "HTTP+JSON", "JSONRPC")]
    with agent(FINE, {"supportedInterfaces": offered}) as server:
        call({"type": "a2a", "url": server.url})
    assert server.requests[-1].path.endswith("JSON/message:send")


def test_the_servers_own_context_id_is_used_from_then_on():
    with agent(task("completed", {"text": "Fine."})) as server:
        first, _ = converse({"type": "a2a", "url": server.url}, ["a", "b"])
    message = server.requests[-1].json["params"]["message"]
    assert (message["contextId"], message.get("taskId"), first.conversation_ids[1:]) == (
        "theirs",
        None,
        ["theirs"],
    )


def test_a_cases_history_is_reported_as_undelivered():
    with agent(FINE) as server:
        result = call({"type": "a2a", "url": server.url}, history=[{"role": "user", "content": "Hi"}])
    assert result.metadata["undelivered"] == ["history"]


def test_calls_that_adk_shows_are_steps_and_no_part_of_the_answer():
    def said(kind, **data):
        return {
            "role": "agent",
            "parts": [{"data": {"id": "c", "name": "look", **data}, "metadata": {"adk_type": kind}}],
        }

    thought = {"text": "Hmm.", "metadata": {"adk_thought": True}}
    history = [said("function_call", args={"at": 1}), said("function_response", response={"result": "seen"})]
    result = result_of(
        task("completed", history=history, artifacts=[{"parts": [thought, {"text": "Fine."}]}])
    )
    assert outline(result) == [
        ("action", "look"),
        ("tool_result", "look"),
        ("thinking", "Hmm."),
        ("response", "Fine."),
    ]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (
            Response({"error": {"code": -32603, "message": "No model"}}),
            "reported an error: No model (-32603)",
        ),
        (Response({"result": {"hello": 1}}), "expected an A2A task or message"),
        (Response({"message": "not today"}, 503), "HTTP 503"),
        (event_stream([sse("{oops")]), "not valid JSON"),
        (event_stream([], cut=True), "cut off"),
        (event_stream([b": ping\n" * 200_000]), "passed the limit of 1 MB"),
    ],
)
def test_a_bad_answer_is_named_and_the_agent_is_not_called_again(response, cause):
    with agent(lambda _: response) as server:
        result = call({"type": "a2a", "url": server.url, "max_output_mb": 1})
    assert cause in result.error
    assert [request.method for request in server.requests] == ["GET", "POST"]


def test_a_task_that_is_lost_with_its_stream_is_no_success():
    def answer(request):
        if request.json["method"] != "message/stream":
            return Response({"error": {"code": -32001, "message": "Task not found"}})
        return event_stream([sse({"result": task("working", artifacts=[{"parts": [{"text": "Half"}]}])})])

    result = result_of(answer)
    assert (result.status, result.output) == ("error", "Half")
    assert "cut off" in result.error and "Task not found" in result.error


@pytest.mark.parametrize(("reply", "confirmed"), [("yes", True), ("No, thanks", False)])
def test_a_turn_answers_adks_request_to_confirm_a_call(reply, confirmed):
    def part(kind, **data):
        return {"data": data, "metadata": {"adk_type": f"function_{kind}"}}

    refund = {"id": "c", "name": "refund"}
    request = {"id": "r", "name": "adk_request_confirmation"}
    asking = part(
        "call", **request, args={"originalFunctionCall": refund, "toolConfirmation": {"hint": "Sure?"}}
    )
    not_yet = part("response", **refund, response={"error": "This tool call requires confirmation, please"})
    history = [{"role": "agent", "parts": [part("call", **refund), not_yet]}]
    ran = part("response", **refund, response={"result": "done"})
    tasks = iter(
        [
            task("input-required", asking, history=history),
            task("completed", ran, {"text": "Fine."}, history=history),
        ]
    )
    with agent(lambda _: Response({"result": next(tasks)})) as server:
        asked, done = converse({"type": "a2a", "url": server.url}, ["Refund it", reply])
    assert (asked.output, outline(asked)) == ("Sure?", [("action", "refund"), ("approval", "Sure?")])
    assert [kind for kind, _ in outline(done)] == ["approval", "action", "tool_result", "response"]
    (sent,) = server.requests[-1].json["params"]["message"]["parts"]
    assert sent == {"kind": "data", **part("response", **request, response={"confirmed": confirmed})}
