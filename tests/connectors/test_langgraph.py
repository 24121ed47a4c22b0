import pytest
from calling import assert_tells_the_truth, call, check, converse, outline
from loopback import Response, event_stream, serving, sse
from recordings import RECORDINGS, expected

from spanjudge.model.clock import CLOCK

TRUTH = expected("langgraph-api-stream")


def replay(file, status=200, headers=None):
    stream = file.endswith(".sse")
    kind = "text/event-stream" if stream else "application/json"
    with serving(lambda _: Response((RECORDINGS / file).read_bytes(), status, kind, headers or {})) as server:
        result = call({"type": "langgraph", "url": server.url, "stream": stream}, TRUTH["input"])
    (request,) = server.requests
    assert request.path.endswith("/runs/stream") if stream else request.path == "/runs/wait"
    return result


@pytest.mark.parametrize(
    "file",
    [
        "langgraph-api-stream/stream.sse",
        "langgraph-api-wait/wait.json",
        "_responses/langgraph-stream-default.sse",
    ],
)
def test_a_recorded_run_gives_the_truth(file):
    assert_tells_the_truth(replay(file), TRUTH)


def test_the_ids_that_join_spans_are_recorded():
    streamed = replay("langgraph-api-stream/stream.sse")
    assert streamed.server_run_ids == ["01a2ac76-2b35-747b-a5b7-1039c2da9f23"]
    waited = replay("langgraph-api-wait/wait.json", headers={"content-location": "/threads/t-1/runs/r-1"})
    assert (waited.server_run_ids, waited.conversation_ids[1:]) == (["r-1"], ["t-1"])


@pytest.mark.parametrize("file", ["langgraph-stream-error.sse", "langgraph-wait-error.json"])
def test_a_failure_under_http_200_is_an_error(file):
    cause = "the graph failed: OpenAIInvalidRequestError: An internal error occurred"
    assert replay(f"_responses/{file}").error == cause


def test_an_unknown_assistant_is_named():
    assert (
        "Invalid assistant: 'nope'"
        in replay("_responses/langgraph-wait-unknown-assistant-422.json", 422).error
    )


def test_repeated_states_do_not_use_up_the_limit():
    messages = [
        {"type": "human", "content": "Hello"},
        *({"type": "ai", "content": f"{n}" * 2000} for n in range(60)),
    ]
    states = [sse({"messages": messages[:n]}, "values") for n in range(1, 62)]
    with serving(lambda _: event_stream(states)) as server:
        result = call({"type": "langgraph", "url": server.url, "max_output_mb": 1})
    assert sum(map(len, states)) > 3_000_000
    assert (result.status, len(result.trajectory)) == ("ok", 60)


def test_a_stream_with_only_the_input_is_no_answer():
    with serving(lambda _: event_stream([sse({"messages": [["user", "Hello"]]}, "values")])) as server:
        assert "cut off" in call({"type": "langgraph", "url": server.url}).error


ASKED = {"type": "human", "content": "Hello"}
STEPS = [[{"tool": "look", "tool_input": {"at": 1}}, "seen"]]


@pytest.mark.parametrize(
    ("reply", "steps"),
    [
        ({"output": "Fine."}, None),
        ({"output": {"type": "ai", "content": "Fine."}}, None),
        ({"output": {"messages": [ASKED, {"type": "ai", "content": "Fine."}]}}, []),
        ({"output": "Fine.", "intermediate_steps": STEPS}, [("action", "look"), ("tool_result", "look")]),
        (
            {"output": {"output": "Fine.", "intermediate_steps": STEPS}},
            [("action", "look"), ("tool_result", "look")],
        ),
    ],
)
def test_a_plain_invoke_endpoint_takes_input_and_returns_output(reply, steps, monkeypatch):
    with serving(lambda _: Response(reply | {"metadata": {"run_id": "r-1"}})) as server:
        monkeypatch.setenv("LANGGRAPH_API_ENDPOINT", f"{server.url}/agent/invoke")
        result = call({"type": "langgraph", "api_key": "key"}, conversation_id="c-1")
    (request,) = server.requests
    assert request.json == {"input": "Hello", "config": {"configurable": {"thread_id": "c-1"}}}
    assert (request.path, request.headers["x-api-key"]) == ("/agent/invoke", "key")
    assert (result.output, result.server_run_ids) == ("Fine.", ["r-1"])
    assert result.trajectory is None if steps is None else outline(result) == [*steps, ("response", "Fine.")]


@pytest.mark.parametrize(("asked", "output"), [(True, "true"), ("Why?", "Why?"), ({"value": "Why?"}, "Why?")])
def test_an_interrupt_that_is_no_list_is_still_one(asked, output):
    with serving(lambda _: event_stream([sse({"__interrupt__": asked}, "values")])) as server:
        assert converse({"type": "langgraph", "url": server.url}, ["Go", "Yes"])[0].output == output
    assert server.requests[1].json["command"] == {"resume": "Yes"}


def test_a_full_page_of_assistants_does_not_prove_that_one_is_missing():
    with serving(lambda _: Response([{"graph_id": "other"}] * 1000)) as server:
        assert check({"type": "langgraph", "url": server.url}).endswith("answers")


HALF = b"id: 1\n" + sse({"messages": [ASKED, {"type": "ai", "id": "a", "content": "Let me see."}]}, "values")
LOCATED = {"content-location": "/threads/t/runs/r"}


@pytest.fixture
def no_pauses(monkeypatch):
    async def asleep(seconds):
        pass

    monkeypatch.setattr(CLOCK, "asleep", asleep)


def after_a_drop(first, later, cut=True):
    """The result and the server. `later` answers all but the run's own request."""

    def respond(request):
        return event_stream([first], headers=LOCATED, cut=cut) if request.body else later(request)

    with serving(respond) as server:
        result = call({"type": "langgraph", "url": server.url})
    return result, server


def test_a_server_that_stays_away_is_given_up_and_the_run_cancelled(no_pauses):
    result, server = after_a_drop(HALF, lambda request: Response({}, 503 if request.method == "GET" else 202))
    assert result.status == "error" and "cut off" in result.error and "reconnecting failed" in result.error
    assert [request.method for request in server.requests] == ["POST", *["GET"] * 6, "POST", "DELETE"]
    assert server.requests[1].headers["last-event-id"] == "1"
    assert server.requests[-2].path.endswith("/runs/r/cancel")


@pytest.mark.parametrize("cut", [True, False])
def test_events_without_ids_cannot_be_rejoined(cut):
    result, server = after_a_drop(
        HALF.removeprefix(b"id: 1\n"), lambda _: Response({"status": "running"}), cut
    )
    assert result.status == "error" and "cut off" in result.error
    assert not any("last-event-id" in request.headers for request in server.requests)


@pytest.mark.parametrize(
    ("status", "output", "cause"),
    [
        ("success", "Fine.", None),
        ("interrupted", None, "the run was cancelled on the server"),
        ("timeout", None, "the graph failed: the server gives its run the status 'timeout'"),
    ],
)
def test_a_run_whose_last_events_are_gone_ends_as_the_server_says(status, output, cause):
    def later(request):
        final = {"messages": [ASKED, {"type": "ai", "id": "b", "content": "Fine."}]}
        if request.path.endswith("/stream"):
            return event_stream([HALF])
        return Response(final if request.path.endswith("/join") else {"status": status})

    result, _ = after_a_drop(HALF, later)
    assert (result.output, result.error) == (output, cause)
    assert [step.content for step in result.trajectory].count("Let me see.") == 1


@pytest.mark.parametrize("reconnect", [True, False])
def test_a_lone_prompt_runs_without_a_thread_where_none_is_allowed_or_wanted(reconnect):
    with serving(
        lambda request: event_stream([HALF]) if request.path == "/runs/stream" else Response({}, 403)
    ) as server:
        assert call({"type": "langgraph", "url": server.url, "reconnect": reconnect}).output == "Let me see."
    assert (len(server.requests), server.requests[-1].json["on_disconnect"]) == (1 + reconnect, "cancel")
