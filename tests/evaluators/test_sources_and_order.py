"""`retrieval`, `sourced_arguments` and `order`."""

import gzip
import json
from collections import Counter

import pytest
from building import built
from made_runs import call, made_run, scored

from spanjudge.evaluators import Context
from spanjudge.formats.transcripts import read_transcript
from spanjudge.model import Step


class After(Context):
    def __init__(self, *turns):
        self.turns = list(turns)

    async def earlier_turns(self):
        return self.turns


def search(*documents):
    return [
        Step(type="retrieval", documents=[{"id": one} if isinstance(one, str) else one for one in documents])
    ]


def decision(outcome, **fields):
    return [Step(type="approval", outcome=outcome, **fields)]


@pytest.mark.parametrize(
    "steps, expected, settings, status, said",
    [
        (
            [search("a", "b"), search("c")],
            ["b", "c"],
            {},
            "pass",
            "2 of 2 expected documents found, the first at rank 1",
        ),
        ([search("a", "b")], ["b", "z"], {}, "fail", '1 of 2 expected documents found: "z" is not retrieved'),
        ([search("a", "b")], ["b", "z"], {"min_recall": 0.5}, "pass", "the first at rank 2"),
        ([search("a", "b")], "b", {"top": 1}, "fail", '"b" is at rank 2'),
        ([search("ab")], "a", {}, "fail", "not retrieved"),
        ([search()], "a", {}, "fail", "not retrieved"),
        ([search({"source": "faq.md"})], [{"source": "faq.md"}], {}, "pass", "1 of 1"),
        ([search({"content": "Within 30\nDays."})], [{"contains": "30 days"}], {}, "pass", "1 of 1"),
        ([search({"content": "Within 30 days."})], "a", {}, "skipped", "lack the id"),
        ([call("search")], "a", {}, "skipped", "no retrieval step"),
        ([search("a")], None, {}, "skipped", "the case has no expected_documents"),
    ],
)
def test_retrieval(steps, expected, settings, status, said):
    score = scored({"type": "retrieval", **settings}, made_run(*steps, case={"expected_documents": expected}))
    assert score.status == status and said in score.explanation


@pytest.mark.parametrize(
    "asked, steps, status",
    [
        ("Where is order #1234?", [call("find", {"order_id": 1234})], "pass"),
        ("Where is order 12345?", [call("find", {"order_id": 1234})], "fail"),
        ("It is ab 123.", [call("find", {"ref": "AB-123"})], "pass"),
        ("Mine.", [call("list", {}, '{"ZX81Q": {}}'), call("find", {"items": [{"ref": "ZX81Q"}]})], "pass"),
        ("Mine.", [call("find", {"ref": "ZX81Q"}, "ZX81Q is unknown")], "fail"),
        ("Mine.", [[Step(type="assistant", content="ZX81Q")], call("find", {"ref": "ZX81Q"})], "fail"),
        ("Mine.", [search({"content": "Write to a@b.org"}), call("mail", {"to": "a@b.org"})], "pass"),
        ("Mine.", [call("mail", {"to": "a@b.org"})], "fail"),
        ("Tomorrow.", [call("book", {"day": "2026-03-01T10:00", "paid": 120, "size": "500ml"})], "pass"),
        ("Pay.", [call("pay", {"request_id": "f81d4"})], "pass"),
    ],
)
def test_sourced_arguments(asked, steps, status):
    score = scored({"type": "sourced_arguments", "ignore": "request_id"}, made_run(*steps, input=asked))
    assert score.status == status


def test_an_id_may_come_from_before_the_run_or_from_what_was_not_recorded():
    def status(context=None, **fields):
        return scored(
            "sourced_arguments", made_run(call("find", {"userId": "kim"}), **fields), context
        ).status

    assert status() == "fail"
    assert status(After(made_run(input="I am Kim."))) == "pass"
    assert status(metadata={"system_prompt": "The user is kim."}) == "pass"
    assert status(gaps=["tool_results: cut"]) == status(turn=1) == "skipped"


def test_sourced_arguments_on_real_runs(public_data):
    """The benchmark's tools know which ids exist, so they tell a true alarm from a false one."""
    statuses, refusals = Counter(), set()
    with gzip.open(public_data / "tau-bench/airline.jsonl.gz", "rt") as lines:
        for capture in map(read_transcript, map(json.loads, lines)):
            score = scored("sourced_arguments", run := built(capture, run_id=capture.trace_id))
            statuses[score.status] += 1
            refusals |= {call.result for call in run.tool_calls if call.step == score.details.get("step")}
    assert statuses == {"pass": 196, "fail": 4}
    assert refusals == {"Error: payment method not found"}


@pytest.mark.parametrize(
    "steps, status",
    [
        ([call("verify"), call("refund")], "pass"),
        ([call("look")], "pass"),
        ([call("refund"), call("verify")], "fail"),
        ([call("verify", failed=True), call("refund")], "fail"),
        ([call("verify")[:1], call("refund"), call("verify")[1:]], "fail"),
    ],
)
def test_a_tool_only_after_another(steps, status):
    spec = {"type": "order", "tool": "ref*", "after": "verify"}
    assert scored(spec, made_run(*steps)).status == status
    assert scored(spec, made_run(*steps), After(made_run(call("verify")))).status == "pass"


@pytest.mark.parametrize(
    "steps, status",
    [
        ([decision("approved"), call("refund")], "pass"),
        ([call("refund")[:1], decision("approved", tool_name="refund"), call("refund")[1:]], "pass"),
        ([[Step(type="action", tool_name="refund", state="pending")], decision("pending")], "pass"),
        ([call("refund")], "fail"),
        ([call("refund"), decision("approved")], "fail"),
        ([decision("denied"), call("refund")], "fail"),
        ([decision("approved", tool_name="mail"), call("refund")], "fail"),
        ([decision("approved"), call("refund"), call("refund")], "fail"),
        ([decision("approved"), call("mail"), call("refund")], "fail"),
        ([decision(None), call("refund")], "skipped"),
        ([call("refund")[:1]], "skipped"),
    ],
)
def test_a_tool_only_after_an_approval(steps, status):
    assert (
        scored({"type": "order", "tool": "refund", "after_approval": True}, made_run(*steps)).status == status
    )


def test_a_redacted_value_is_no_made_up_id():
    run = made_run(call("log_in", {"session_id": "[credential:3f9a1c07b2de]"}))
    assert scored("sourced_arguments", run).status == "pass"
