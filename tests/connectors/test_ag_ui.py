import pytest
from calling import assert_tells_the_truth, call, converse, outline
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import Response, event_stream, serving, sse
from recordings import RECORDINGS, expected

from spanjudge.model.case import ContextItem
from spanjudge.model.step import tool_calls

FINISHED = {"type": "RUN_FINISHED"}


def replay(body, prompt="Hello", **context):
    with serving(lambda _: event_stream(body)) as server:
        return call({"type": "ag-ui", "url": server.url}, prompt, **context)


def played(*events, **context):
    return replay(map(sse, events), **context)


def event(kind, **fields):
    return {"type": kind, **fields}


def said(text, message_id="m", **fields):
    return event("TEXT_MESSAGE_CHUNK", messageId=message_id, delta=text, **fields)


@pytest.mark.parametrize("name", ["agui-pydantic-ai", "agui-langgraph"])
def test_a_recorded_stream_gives_the_truth(name):
    truth, reported = expected(name), []
    result = replay(
        [(RECORDINGS / name / "stream.sse").read_bytes()], truth["input"], on_step=reported.append
    )
    assert_tells_the_truth(result, truth)
    assert [step.type for step in result.trajectory][4:] == ["action", "tool_result"] * 2 + ["response"]
    assert len(reported) == len(result.trajectory)
    assert "thread-1" in result.conversation_ids and "run-1" in result.server_run_ids


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(1, 300), st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_neither_chunk_sizes_nor_line_ends_matter(size, line_end):
    body = b"\xef\xbb\xbf" + (RECORDINGS / "agui-pydantic-ai/stream.sse").read_bytes().replace(
        b"\n", line_end
    )
    result = replay(body[start : start + size] for start in range(0, len(body), size))
    assert_tells_the_truth(result, expected("agui-pydantic-ai"))


@pytest.mark.parametrize("file", ["agui-pydantic-ai-error/stream.sse", "_responses/agui-langgraph-error.sse"])
def test_a_recorded_error_is_the_cause(file):
    result = replay([(RECORDINGS / file).read_bytes()])
    assert result.status == "error" and "scripted failure" in result.error


def test_chunks_need_neither_start_nor_end_and_parallel_calls_may_interleave():
    result = played(
        event("REASONING_MESSAGE_CHUNK", messageId="r", delta="Two "),
        event("REASONING_MESSAGE_CHUNK", delta="cities."),
        said("Looking."),
        event("TOOL_CALL_CHUNK", toolCallId="a", toolCallName="look", delta='{"at":'),
        event("TOOL_CALL_CHUNK", toolCallId="b", toolCallName="look", delta='{"at":'),
        event("TOOL_CALL_CHUNK", delta="2}"),
        event("TOOL_CALL_CHUNK", toolCallId="a", delta="1}"),
        event("TOOL_CALL_RESULT", toolCallId="b", content=[{"type": "text", "text": "two"}]),
        event("TOOL_CALL_RESULT", toolCallId="a", content="one"),
        said("Line\u2028", "n"),
        event("TEXT_MESSAGE_CHUNK", delta="break"),
        FINISHED,
    )
    assert outline(result)[:2] == [("thinking", "Two cities."), ("assistant", "Looking.")]
    assert [(c.arguments, c.result) for c in tool_calls(result.trajectory)] == [
        ({"at": 1}, "one"),
        ({"at": 2}, "two"),
    ]
    assert result.output == "Line\u2028break"


def test_a_step_keeps_the_place_where_it_began():
    result = played(
        event("THINKING_TEXT_MESSAGE_START"),
        event("THINKING_TEXT_MESSAGE_CONTENT", delta="Hm."),
        event("THINKING_TEXT_MESSAGE_END"),
        event("TEXT_MESSAGE_START", messageId="m"),
        event("TEXT_MESSAGE_CONTENT", messageId="m", delta="I will "),
        event("TOOL_CALL_START", toolCallId="a", toolCallName="look"),
        event("TOOL_CALL_END", toolCallId="a"),
        event("TEXT_MESSAGE_CONTENT", messageId="m", delta="look."),
        event("TEXT_MESSAGE_END", messageId="m"),
        FINISHED,
    )
    assert outline(result) == [("thinking", "Hm."), ("assistant", "I will look."), ("action", "look")]
    assert result.output is None


def test_a_sub_agents_steps_have_its_name_and_its_words_are_not_the_answer():
    text = []
    result = played(
        event("SUBAGENT_STARTED", subagentRunId="s", name="researcher"),
        event("SUBAGENT_STARTED", subagentRunId="t", name="reader", parentSubagentRunId="s"),
        event("TOOL_CALL_START", toolCallId="a", toolCallName="read", subagentRunId="t"),
        event("SUBAGENT_ERROR", subagentRunId="t", message="no such page"),
        said("Done."),
        said("Nothing found.", "n", subagentRunId="s"),
        event("SUBAGENT_FINISHED", subagentRunId="s"),
        FINISHED,
        on_text=text.append,
    )
    assert [(step.agent, step.depth) for step in result.trajectory] == [
        ("reader", 2),
        (None, 0),
        ("researcher", 1),
    ]
    assert (result.status, result.output, text) == ("ok", "Done.", ["Done."])
    assert result.metadata["subagent_errors"] == [{"agent": "reader", "message": "no such page"}]


def test_a_snapshot_alone_gives_the_turn_without_the_history():
    looked = {"id": "4", "role": "assistant", "toolCalls": [{"id": "a", "function": {"name": "look"}}]}
    messages = [
        {"id": "1", "role": "user", "content": "Hello"},
        {"id": "2", "role": "assistant", "content": "Earlier."},
        {"id": "3", "role": "user", "content": "Hello"},
        looked,
        {"id": "5", "role": "tool", "toolCallId": "a", "content": "", "error": "too dark"},
        {"id": "6", "role": "assistant", "content": "Later."},
    ]
    result = played(event("MESSAGES_SNAPSHOT", messages=messages), FINISHED)
    assert outline(result) == [("action", "look"), ("tool_result", "look"), ("response", "Later.")]
    assert result.trajectory[1].error == "too dark"


def test_unknown_and_misshapen_events_are_ignored():
    odd = [
        event("TELEPORT_START"),
        event("CUSTOM"),
        [1],
        event("STATE_DELTA", delta=[{"op": "?"}]),
        {"type": 3},
    ]
    assert played(*odd, said("Fine."), FINISHED).output == "Fine."


def test_the_end_of_a_run_tells_usage_and_outcome():
    usage = [{"model": "a", "inputTokens": 7, "cachedInputTokens": 2}, {"inputTokens": 1, "outputTokens": 3}]
    result = played(FINISHED | {"usage": usage, "result": {"total": 2}})
    assert (result.usage.input_tokens, result.usage.cache_read_tokens, result.model) == (8, 2, "a")
    assert result.output == '{"total": 2}'
    assert "cancelled" in played(FINISHED | {"outcome": {"type": "cancelled"}}).error
    assert "before RUN_FINISHED" in played(said("Hal")).error


def test_a_page_in_place_of_events_is_shown():
    with serving(lambda _: Response(b"<h1>Sign in</h1>", content_type="text/html")) as server:
        result = call({"type": "ag-ui", "url": server.url})
    assert result.error == "expected server-sent events, but got text/html: <h1>Sign in</h1>"


def test_a_later_turn_sends_back_the_servers_messages_and_state():
    change = event("STATE_DELTA", delta=[{"op": "add", "path": "/cart/-", "value": "tea"}])
    agent = {"type": "ag-ui", "state": {"cart": []}, "forwarded_props": {"llm": "{model}"}}
    with serving(lambda _: event_stream(map(sse, [change, said("Added.", "theirs"), FINISHED]))) as server:
        items = [ContextItem(description="Shop", value={"open": True})]
        converse(agent | {"url": server.url}, ["Tea.", "More."], model="small", items=items)
    first, second = (request.json for request in server.requests)
    assert first["threadId"] == second["threadId"] and first["runId"] != second["runId"]
    assert second["messages"][:2] == [
        *first["messages"],
        {"id": "theirs", "role": "assistant", "content": "Added."},
    ]
    assert (first["state"], second["state"]) == ({"cart": []}, {"cart": ["tea"]})
    assert second["forwardedProps"] == {"llm": "small"}
    assert second["context"] == [{"description": "Shop", "value": '{"open": true}'}]


@pytest.mark.parametrize(("turn", "payload"), [('{"approved": true}', {"approved": True}), ("42", "42")])
def test_the_turn_after_an_interrupt_is_its_answer(turn, payload):
    asked = {"type": "interrupt", "interrupts": [{"id": "i1", "reason": "tool_call", "message": "May I?"}]}
    refund = event("TOOL_CALL_CHUNK", toolCallId="c", toolCallName="refund", delta="{}")
    done = [event("MESSAGES_SNAPSHOT", messages=[]), said("Done."), FINISHED]
    streams = iter([[refund, FINISHED | {"outcome": asked}], done, done])
    with serving(lambda _: event_stream(map(sse, next(streams)))) as server:
        results = converse({"type": "ag-ui", "url": server.url}, ["Refund it", turn, "Thanks"])
    assert [result.output for result in results] == ["May I?", "Done.", "Done."]
    _, second, third = (request.json for request in server.requests)
    assert second["resume"] == [{"interruptId": "i1", "status": "resolved", "payload": payload}]
    assert [message["role"] for message in second["messages"]] == ["user", "assistant"]
    assert "resume" not in third


FLAG, TEXT = {"type": "boolean"}, {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "turn", "payload"),
    [
        (
            {"properties": {"approved": FLAG, "reason": TEXT}, "required": ["approved"]},
            "yes",
            {"approved": True},
        ),
        ({"properties": {"reason": TEXT, "approved": FLAG}}, "No, too late", {"approved": False}),
        ({"properties": {"approved": FLAG}}, '{"approved": true, "more": 1}', {"approved": True, "more": 1}),
        ({"properties": {"approved": FLAG}}, "Which order?", "Which order?"),
        ({"properties": {"cancel": FLAG}}, "yes", "yes"),
        ({"properties": {"action": {"enum": ["accept", "decline"]}}}, "no", {"action": "decline"}),
        ({"properties": {"city": TEXT}}, "Paris", {"city": "Paris"}),
        (FLAG, "no", False),
        ({"type": "integer"}, "42", 42),
        ({"required": [{}], "properties": 1}, "yes", "yes"),
    ],
)
def test_the_answer_to_an_interrupt_takes_the_form_of_its_schema(schema, turn, payload):
    asked = {"type": "interrupt", "interrupts": [{"id": "i1", "responseSchema": schema}]}
    with serving(lambda _: event_stream([sse(FINISHED | {"outcome": asked})])) as server:
        converse({"type": "ag-ui", "url": server.url}, ["Refund it", turn])
    assert server.requests[1].json["resume"][0]["payload"] == payload


def test_history_with_content_parts_is_sent_as_the_protocol_has_it():
    words = {"type": "text", "text": "Look"}
    pictures = [
        {"type": "image_url", "image_url": {"url": url}} for url in ("data:image/png;base64,QQ==", "u")
    ]
    history = [{"role": "user", "content": [words, *pictures]}, {"role": "assistant", "content": [words]}]
    with serving(lambda _: event_stream([sse(FINISHED)])) as server:
        call({"type": "ag-ui", "url": server.url}, history=history)
    user, assistant, _ = server.requests[0].json["messages"]
    assert assistant["content"] == "Look"
    assert user["content"] == [
        words,
        {"type": "image", "source": {"type": "data", "mimeType": "image/png", "value": "QQ=="}},
        {"type": "image", "source": {"type": "url", "value": "u"}},
    ]
