"""`POST /v1/captures` and its client."""

import json
from datetime import UTC, datetime

import httpx
import pytest
from loopback import Response, refusing, serving
from opentelemetry.sdk.trace import TracerProvider
from processes import eventually
from recordings import expected, request_files

from spanjudge.collector.captures import read_captures
from spanjudge.collector.client import CaptureClient
from spanjudge.model.errors import BadInput, Unreachable
from spanjudge.model.step import tool_calls

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def read(body):
    return read_captures(json.dumps(body).encode(), datetime.now(UTC)).captures


@pytest.mark.slow
def test_a_capture_fills_in_what_a_production_agents_spans_leave_out(cli, store):
    truth, server = expected("pydantic-ai-no-content"), cli.serve()
    (trace_id,), (spans,) = truth["trace_ids"], request_files("pydantic-ai-no-content")
    steps = []
    for call in truth["tool_calls"]:
        steps.append({"type": "action", "tool_name": call["name"], "arguments": call["arguments"]})
        steps.append({"type": "tool_result", "result": call.get("result"), "error": call.get("error")})

    def run_when(holds):
        return eventually(lambda: [run for run in store.read_runs([trace_id]) if holds(run)])[0]

    with CaptureClient(server.http) as captures:
        captures.send(trace_id, input=truth["input"], output=truth["output"], steps=steps)
        assert run_when(lambda run: run.gap("spans")).output == truth["output"]
        headers = {"content-type": "application/x-protobuf"}
        httpx.post(
            f"{server.http}/v1/traces", content=spans.read_bytes(), headers=headers, timeout=60
        ).raise_for_status()
        captures.feedback(trace_id, True)
        captures.feedback(trace_id, False, comment="Too slow.")
        with pytest.raises(BadInput, match=r"HTTP 400.*outptu"):
            captures.send(trace_id, outptu="Hi")
    run = run_when(lambda run: run.span_count and any(score.explanation for score in run.scores.values()))
    assert (run.input, run.gaps, run.disagreements, run.usage.input_tokens) == (truth["input"], [], [], 400)
    assert [(call.id, call.arguments, call.error) for call in run.tool_calls] == [
        (call["id"], call["arguments"], call.get("error")) for call in truth["tool_calls"]
    ]
    assert (run.scores["feedback"].status, run.scores["feedback"].explanation) == ("fail", "Too slow.")


@pytest.mark.parametrize("sent", [TRACE.upper(), f"00-{TRACE}-00f067aa0ba902b7-01"])
def test_the_trace_may_be_named_by_its_id_or_a_traceparent(sent):
    assert read({"trace_id": sent, "feedback": 0.2})[0].trace_id == TRACE


def test_a_list_may_hold_messages_and_data_that_is_not_text():
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    one, other = read([{"trace_id": TRACE, "messages": messages}, {"trace_id": TRACE, "output": {"sum": 5}}])
    assert ([step.type for step in one.steps], other.output) == (["user", "response"], '{"sum": 5}')


def test_an_action_may_state_its_outcome_and_an_error_is_a_failure():
    steps = [
        {"type": "action", "tool_name": "pay", **outcome} for outcome in ({"error": "no"}, {"result": 0})
    ]
    calls = tool_calls(read({"trace_id": TRACE, "steps": steps})[0].steps)
    assert [(call.result, call.failed, call.error) for call in calls] == [
        (None, True, "no"),
        (0, False, None),
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"output": "Hi"}, "trace_id"),
        ({"trace_id": "0" * 32, "output": "Hi"}, "32 hex digits"),
        ({"trace_id": TRACE}, "nothing to attach"),
        ({"trace_id": TRACE, "steps": [], "messages": []}, "not both"),
        ({"trace_id": TRACE, "steps": [{"type": "call"}]}, r"steps\[0\].type"),
        ({"trace_id": TRACE, "feedback": [1]}, "true, false, a number"),
        ([{"trace_id": TRACE, "output": "Hi"}, {"trace_id": 5, "output": "Hi"}], r"\[1\].trace_id"),
    ],
)
def test_a_bad_capture_is_refused_with_its_cause(body, cause):
    with pytest.raises(BadInput, match=cause):
        read(body)


def test_the_client_takes_the_current_trace_sends_its_token_and_retries():
    replies = iter([Response({}, 503), Response({})])
    with serving(lambda _: next(replies)) as server, CaptureClient(server.url, token="t") as captures:
        with pytest.raises(BadInput, match="no span is active"):
            captures.send(output="Hi")
        with TracerProvider().get_tracer("shop").start_as_current_span("answer") as span:
            trace_id = captures.send(output="Hi")
    assert int(trace_id, 16) == span.get_span_context().trace_id
    assert [request.json for request in server.requests] == [{"output": "Hi", "trace_id": trace_id}] * 2
    assert server.requests[0].headers["authorization"] == "Bearer t"


def test_a_collector_that_is_down_is_unreachable():
    with refusing() as url, CaptureClient(url) as captures, pytest.raises(Unreachable, match="did not reach"):
        captures.send(TRACE, output="Hi")
