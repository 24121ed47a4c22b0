"""Tool calls and documents, as views of a run's steps."""

from spanjudge.model.run import Run
from spanjudge.model.step import Document, Step, counted_calls


def refund(**fields):
    return Step(type="action", tool_name="refund", tool_call_id="c1", agent="billing", **fields)


def result(**fields):
    return Step(type="tool_result", tool_call_id="c1", **fields)


def calls(*steps):
    return Run(id="r", steps=list(steps)).tool_calls


def test_a_call_says_who_made_it_and_how_far_it_got():
    stories = {
        "unknown": [refund()],
        "done": [refund(), result(result="ok")],
        "failed": [refund(), result(failed=True)],
        "pending": [refund(state="pending")],
        "denied": [refund(state="denied"), result(result="No.", failed=True)],
    }
    for state, steps in stories.items():
        (call,) = calls(*steps)
        assert (call.state, call.agent, bool(call.failed)) == (state, "billing", state == "failed")


def test_across_a_conversation_an_approved_call_counts_once_and_a_denied_one_never():
    paused = calls(refund(state="pending"))
    assert len(counted_calls(paused)) == 1
    assert counted_calls(paused, is_last_run=False) == []
    assert len(counted_calls(calls(refund(), result(result="ok")))) == 1
    assert counted_calls(calls(refund(state="denied"))) == []


def test_a_document_that_two_searches_found_is_listed_once():
    returns, shipping = Document(id="1", content="30 days"), Document(id="2", content="Free")
    searches = [Step(type="retrieval", documents=found) for found in ([returns], None, [shipping, returns])]
    assert Run(id="r", steps=searches).documents == [returns, shipping]
