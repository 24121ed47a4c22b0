"""A capture and spans, merged step by step."""

import shlex

import pytest
from building import agent, built, called, capture, chat, outline, tool
from calling import call
from loopback import Response, serving
from recordings import RECORDINGS, expected, recorded_evidence

from spanjudge.enrich.structure.join_keys import join_keys
from spanjudge.model.claim import conversation_key, server_run_key
from spanjudge.model.run import gap_names
from spanjudge.model.step import Step


def replayed(name, folder):
    """What the real connector makes of the recorded reply."""
    (path,) = [*(RECORDINGS / name).glob("stream.*"), *(RECORDINGS / name).glob("wait.json")]
    if name.startswith("claude"):
        (program := folder / "replay").write_text(
            f"#!/bin/sh\ncat >/dev/null\ncat {shlex.quote(str(path))}\n"
        )
        program.chmod(0o755)
        return call({"type": "claude-code", "command": str(program)})
    streams = path.suffix == ".sse"
    settings = {"type": "ag-ui"} if name.startswith("agui") else {"type": "langgraph", "stream": streams}
    reply = Response(path.read_bytes(), 200, "text/event-stream" if streams else "application/json")
    with serving(lambda _: reply) as server:
        return call(settings | {"url": server.url}, expected(name)["input"])


@pytest.mark.parametrize(
    "name",
    [
        *("agui-langgraph", "agui-pydantic-ai", "langgraph-api-stream", "langgraph-api-wait"),
        *("claude-code", "claude-code-logs-only", "claude-code-no-content"),
    ],
)
def test_a_recorded_reply_and_its_telemetry_make_the_whole_truth(name, tmp_path):
    truth, result, evidence = expected(name), replayed(name, tmp_path), recorded_evidence(name)
    seen = capture(result.trajectory, input=truth["input"], output=result.output, usage=result.usage)
    run = built(seen, *evidence.spans, *evidence.logs)
    assert (run.input, run.output, run.disagreements) == (truth["input"], truth["output"], [])
    assert (run.usage.llm_calls, run.usage.input_tokens, run.usage.output_tokens) == (4, 400, 80)
    assert set(gap_names(run)) <= {"parent_spans", "spans"}
    assert [step.source for step in run.steps[1:]] == ["both"] * 9
    for merged, true in zip(run.tool_calls, truth["tool_calls"], strict=True):
        assert (merged.id, merged.arguments, merged.failed) == (
            true["id"],
            true["arguments"],
            "error" in true,
        )
        assert true["error"] in merged.error if merged.failed else true["result"] in merged.result
        assert merged.duration_ms is not None and (merged.span_id is not None) == bool(evidence.spans)


@pytest.mark.parametrize("name", ["agui-pydantic-ai", "langgraph-api-stream"])
def test_a_server_that_ignored_traceparent_told_an_id_that_its_spans_carry(name, tmp_path):
    result = replayed(name, tmp_path)
    told = {*map(conversation_key, result.conversation_ids), *map(server_run_key, result.server_run_ids)}
    assert told & set(join_keys(recorded_evidence(name)))
    assert not told & set(join_keys(recorded_evidence("langgraph-api-wait")))


def test_content_comes_from_the_capture_and_timing_and_tokens_from_the_spans():
    timed = tool(root := agent(), 2, "stock", "c1", took=3)
    seen = capture(called("stock", "c1", {"sku": 4}, "7 left"), input="Stock?", output="Seven.")
    run = built(seen, root, chat(root, 1), timed, chat(root, 6))
    (merged,) = run.tool_calls
    assert (merged.arguments, merged.result) == ({"sku": 4}, "7 left")
    assert (merged.span_id, merged.duration_ms, run.usage.input_tokens) == (timed.span_id, 3000, 200)
    assert [step.source for step in run.steps] == ["capture", "both", "both", "both"]
    assert (run.gaps, run.disagreements) == ([], [])


@pytest.mark.parametrize(
    ("our_ids", "their_ids"),
    [("abc", "abc"), ("aaa", "aaa"), ("abc", "xyz"), ([None] * 3, "abc"), ("abc", [None] * 3)],
)
def test_calls_pair_by_id_and_else_by_name_arguments_and_order(our_ids, their_ids):
    root, skus = agent(), (1, 2, 1)
    spans = [tool(root, at, "stock", their_ids[n], {"sku": skus[n]}) for n, at in enumerate((3, 1, 5))]
    steps = [step for n in range(3) for step in called("stock", our_ids[n], {"sku": skus[n]}, n)]
    run = built(capture(steps), root, *spans)
    assert [(c.result, c.span_id) for c in run.tool_calls] == [(n, s.span_id) for n, s in enumerate(spans)]
    assert run.disagreements == []


def test_steps_that_only_one_side_saw_stay_in_place():
    root = agent()
    steps = [*called("a", "1"), Step(type="thinking", content="Hm."), *called("c", "3"), *called("d", "4")]
    spans = [tool(root, 1, "a", "1"), tool(root, 3, "b", "2"), tool(root, 5, "c", "3")]
    run = built(capture(steps, output="Done."), root, *spans)
    assert [step[1:] for step in outline(run, "source") if step[0] != "tool_result"] == [
        *(("a", "both"), ("Hm.", "capture"), ("b", "spans"), ("c", "both"), ("d", "capture")),
        ("Done.", "capture"),
    ]


def test_a_sub_agent_that_only_the_spans_saw_works_inside_its_call():
    handover = tool(root := agent(), 1, "delegate", "c1", took=9)
    inner = agent(handover, 2, 5, "flights")
    run = built(capture(called("delegate", "c1", {}, "LH7")), root, handover, inner, tool(inner, 3, "search"))
    assert outline(run, "agent", "depth") == [
        ("action", "delegate", "support", 0),
        ("action", "search", "flights", 1),
        ("tool_result", "search", "flights", 1),
        ("tool_result", "delegate", "support", 0),
    ]


def test_disagreements_are_recorded_and_the_capture_is_believed_except_about_failure():
    root = agent(answer="Eight.")
    spans = [tool(root, 1, "stock", "1", {"sku": 5}, "8 left"), tool(root, 3, "pay", "2", error="declined")]
    steps = called("stock", "1", {"sku": 4}, "7 left") + called("pay", "2", {}, "ok", failed=False)
    run = built(capture(steps, output="Seven."), root, *spans)
    assert run.disagreements == [
        'arguments of stock 1: the capture has {"sku": 4}, the spans have {"sku": 5}',
        "result of stock 1: the capture has 7 left, the spans have 8 left",
        "outcome of pay 2: the capture has a success, the spans have a failure",
        "output: the capture has Seven., the spans have Eight.",
    ]
    assert [(c.result, c.failed) for c in run.tool_calls] == [("7 left", False), ("ok", True)]
    assert run.output == "Seven."


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"a": 1, "b": None}, "{'a': 1, 'b': None}"),
        ("word " * 100, "word " * 40 + "wo"),
        ("1\tline", "line\n"),
    ],
)
def test_another_way_to_write_a_result_is_no_disagreement(ours, theirs):
    run = built(
        capture(called("read", "1", {}, ours)), root := agent(), tool(root, 1, "read", "1", {}, theirs)
    )
    assert run.disagreements == []


@pytest.mark.parametrize(("ours", "theirs"), [("5", "-5"), ("1.5", "15"), ("a > b", "a < b"), ("$5", "€5")])
def test_a_sign_or_symbol_that_differs_is_a_disagreement(ours, theirs):
    run = built(
        capture(called("read", "1", {}, ours)), root := agent(), tool(root, 1, "read", "1", {}, theirs)
    )
    assert len(run.disagreements) == 1


def test_without_spans_the_run_comes_from_its_capture_and_says_so():
    run = built(capture(called("stock", "1", {}, "7 left"), input="Stock?", output="Seven."))
    assert {step.source for step in run.steps} == {"capture"} and "its capture" in run.gap("spans")
    assert run.gap("tool_calls") is None and built(capture(output="Seven.")).gap("tool_calls")


def test_what_a_run_wrote_before_it_broke_off_is_no_answer():
    run = built(capture([], input="Stock?", output="Let me", status="timeout"))
    assert (run.status, outline(run)) == ("timeout", [("user", "Stock?"), ("assistant", "Let me")])


def test_several_captures_add_up_and_repeat_no_step():
    steps = called("stock", "1", {}, "7 left")
    parts = [
        capture(origin="api", input="Stock?"),
        capture(steps, "api"),
        capture(steps, "api", output="Seven."),
    ]
    assert [step.type for step in built(*parts).steps] == ["user", "action", "tool_result", "response"]


def test_of_captures_that_differ_the_one_that_ended_last_is_believed():
    first = capture(origin="api", output="Six.", ended_at="2026-01-01T10:00:00Z")
    run = built(first, capture(origin="api", output="Seven.", ended_at="2026-01-01T10:00:05Z"))
    assert (run.output, run.disagreements) == ("Seven.", ["output: the capture has Seven., another has Six."])


@pytest.mark.parametrize(
    "ending",
    [{"status": "ok", "stop_reason": "cancelled"}, {"status": "error", "error": "the run was cancelled"}],
)
def test_a_cancelled_call_is_no_crash_and_its_partial_text_is_no_answer(ending):
    run = built(capture(input="Hi", output="Hel", **ending))
    assert (run.status, run.error, run.stop_reason) == ("ok", None, "cancelled")
    assert [step.type for step in run.steps] == ["user", "assistant"]
