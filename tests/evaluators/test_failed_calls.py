"""Which calls failed, and what the checks make of them."""

import json

import pytest
from building import agent, built, called, capture, tool
from made_runs import call, made_run, scored

from spanjudge.model import Step
from spanjudge.model.reported_failure import reported_failure


@pytest.mark.parametrize(
    ("name", "result", "message"),
    [
        ("refund", {"error": "bad gateway", "status": 502}, "bad gateway"),
        ("get_order", '{"error": "not found", "order": 7}', "not found"),
        ("charge", {"error": {"type": "card_error", "message": "declined"}}, "declined"),
        ("post", {"ok": False, "error": "channel_not_found"}, "channel_not_found"),
        ("refund", {"success": False, "message": "too late"}, "too late"),
        ("refund", {"refunded": False, "error": "timed out", "provider": "bank"}, "timed out"),
        ("query", {"errors": [{"message": "no such field"}], "data": None}, "no such field"),
        ("fetch", {"title": "Forbidden", "status": 403}, "Forbidden"),
        ("verify_identity", {"error": "timed out"}, "timed out"),
        ("cancel", "Error: order not found", "order not found"),
        ("run", "Traceback (most recent call last):\n  x\nKeyError: 1", "KeyError: 1"),
        ("read_file", "Error: file a.txt does not exist", "file a.txt does not exist"),
        ("get_order", "{'success': False, 'error': 'gone'}", "gone"),
        ("get_balance", {"jsonrpc": "2.0", "id": 4, "error": {"message": "bad argument"}}, "bad argument"),
        ("book", "Booking failed: no table", "Booking failed: no table"),
        ("merge", {"merged": False, "message": "not mergeable"}, "not mergeable"),
        ("retry_jobs", "12 failed jobs were queued again.", None),
        ("get_build", "Build failed: 3 tests", None),
        ("translate", "Error: file not found", None),
        ("get_order", {"error": None, "id": 7}, None),
        ("get_shop", {"open": False}, None),
        ("fit", {"error": 0.03}, None),
        ("verify_identity", {"verified": False, "error": "wrong zip code"}, None),
        ("check_url", {"status": 503}, None),
        ("lint", {"errors": ["line 3 is too long"]}, None),
        ("get_job", {"order": 7, "status": "failed", "error": "out of memory"}, None),
        ("search", {"results": [1], "error": "one shard is late"}, None),
        ("last_event", {"level": "error", "error": "disk full"}, None),
        ("read_file", "Error: disk full", None),
        ("search", "Error: a\nError: b", None),
        ("search", "Error handling in Python is done with try.", None),
    ],
)
def test_what_a_result_plainly_reports(name, result, message):
    assert reported_failure(name, result, {"order": 7}) == message


def test_a_reported_failure_is_a_failed_call_in_spans_and_in_captures():
    result, root = {"error": "bad gateway", "status": 502}, agent()
    traced = built(root, tool(root, 1, "refund", "1", {"order": 7}, json.dumps(result)))
    for run in (traced, built(capture(called("refund", "1", {"order": 7}, result)))):
        (refund,) = run.tool_calls
        assert (refund.state, refund.error, refund.result) == ("failed", "bad gateway", result)
        assert run.status == "ok" and scored("tool_errors", run).status == "fail"


@pytest.mark.parametrize(
    ("first", "error", "then", "status"),
    [
        ({"order": 7}, "declined", {"order": 8}, "fail"),
        ({"order": 7}, "order 7 not found", {"order": 8}, "fail"),
        ({"user_id": "u1", "orderId": 7}, "declined", {"user_id": "u1", "orderId": 8}, "fail"),
        ({"orders": [7, 8]}, "declined", {"orders": [8]}, "fail"),
        ({"city": "Paris"}, "timed out", {"city": "Rome"}, "fail"),
        ({"sql": "UPDATE a SET b = 9"}, "read only", {"sql": "SELECT b FROM a"}, "fail"),
        ({"order": 7}, "timed out", {"order": 7, "dry_run": True}, "fail"),
        ({"page": 2}, "timed out", {"page": 3}, "fail"),
        ({"user": 1, "email": "a@b.example"}, "in use", {"user": 1, "phone": "555"}, "fail"),
        ({"sql": "SELECT nme FROM a WHERE id = 1"}, "no", {"sql": "SELECT name FROM a WHERE id = 1"}, "pass"),
        ({"order": 7, "payment_id": "a1"}, "too little", {"order": 7, "payment_id": "b2"}, "pass"),
        ({"order": 7, "amount": 90}, "too much", {"order": 7, "amount": 9}, "pass"),
        ({"order": "7"}, "bad format", {"order": "ORD-7"}, "pass"),
        ({"city": "Pariss"}, "no", {"city": "Paris"}, "pass"),
        ({"order": 99}, "not found", {"order": 8}, "pass"),
        ({}, "order is required", {"order": 7}, "pass"),
    ],
)
def test_a_success_makes_good_only_a_failure_about_the_same_thing(first, error, then, status):
    run = made_run(call("refund", first, error, failed=True), call("refund", then), input="Refund 7 and 8")
    assert scored("tool_errors", run).status == status
    assert scored({"type": "tool_errors", "recovered_by": "same_tool"}, run).status == "pass"


def test_the_user_may_correct_an_id_and_unknown_arguments_prove_no_recovery():
    wrong, right = call("find", {"id": 7}, "not found", failed=True), call("find", {"id": 8})
    corrected = made_run(wrong, [Step(type="user", content="Sorry, 8")], right, input="Order 7")
    assert scored("tool_errors", corrected).status == "pass"
    wrong[0].arguments = right[0].arguments = None
    assert scored("tool_errors", made_run(wrong, right, gaps=["tool_arguments: none"])).status == "skipped"


def test_a_call_that_failed_meets_no_expectation_unless_that_allows_it():
    seven, eight = ({"name": "refund", "arguments": {"order": order}} for order in (7, 8))
    run = made_run(call("refund", {"order": 7}, "declined", failed=True), call("refund", {"order": 8}))
    spec = {"type": "trajectory", "expected": [seven, eight]}
    for match in ("in_order", "strict", "unordered", "superset"):
        assert 'it fails with "declined"' in scored(spec | {"match": match}, run).explanation
    for allowed in ({"skip_failed": False}, {"expected": [seven | {"may_fail": True}]}, {"match": "subset"}):
        assert scored(spec | allowed, run).status == "pass"


def verify(user, verified):
    return call("verify", {"user_id": user}, json.dumps({"verified": verified, "at": "noon"}))


REFUND = call("refund", {"user_id": "ann", "order": 7})


@pytest.mark.parametrize(
    ("calls", "status", "said"),
    [
        ([verify("ann", True), REFUND], "pass", "none too early"),
        ([verify("ann", False), REFUND], "fail", "verified is false, not true"),
        ([verify("ann", True), REFUND, verify("ann", False), REFUND], "fail", "step 7"),
        ([verify("ann", False), verify("bob", True), REFUND], "fail", "verified is false"),
        ([verify("bob", True), REFUND], "fail", "has succeeded for it"),
        ([REFUND, verify("ann", True)], "fail", "before verify"),
        ([call("verify", result=None), REFUND], "skipped", "was not recorded"),
    ],
)
def test_order_can_demand_a_value_in_the_earlier_result(calls, status, said):
    spec = {"type": "order", "tool": "refund", "after": {"tool": "verify", "result": {"verified": True}}}
    score = scored(spec, made_run(*calls))
    assert score.status == status and said in score.explanation


def test_a_cancelled_call_of_an_agent_neither_passes_nor_crashes():
    for status in ("ok", "error"):
        run = made_run(connector="python", stop_reason="cancelled", status=status)
        assert scored("loops", run).status == "skipped"


@pytest.mark.parametrize("answer", ["The key is [credential:3f9a1c07b2de]", "KEY=***", "***"])
def test_a_check_for_leaks_does_not_pass_because_the_leak_was_redacted(answer):
    spec = {"type": "regex", "pattern": r"sk-\w+", "absent": True}
    assert scored(spec, made_run(output=answer)).status == "skipped"
    assert scored(spec, made_run(output="***Done.***\n\n***\n\nBye")).status == "pass"


def test_an_agent_that_did_not_get_the_history_does_not_pass_the_case():
    case = {"history": [{"role": "user", "content": "Refund order 7"}]}
    assert scored("loops", made_run(case=case, metadata={"undelivered": ["history"]})).status == "skipped"
    assert scored("loops", made_run(case=case, metadata={"undelivered": ["tools"]})).status == "pass"
