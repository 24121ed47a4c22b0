"""The same stories, played with each real framework by tests/support/stories, give the same runs."""

import json

import pytest
from expected_runs import DATA, read_evidence, runs_of

from spanjudge.model.run import gap_names
from spanjudge.model.step import counted_calls

QUESTION, ANSWER, REFUND = "Refund order 7", "Order 7 is refunded.", {"order": 7, "amount": 20}


def tellings(*stories):
    paths = sorted(path for story in stories for path in DATA.glob(f"stories/*-{story}.pb.gz"))
    assert paths
    return pytest.mark.parametrize("runs", paths, ids=lambda path: path.name[:-6], indirect=True)


@pytest.fixture
def runs(request):
    return runs_of(read_evidence(request.param))


def kinds(run):
    return [step.type for step in run.steps]


def refunds(calls):
    return [(call.arguments, call.state) for call in calls if call.name == "refund"]


def conversation_calls(runs):
    return [call for run in runs for call in counted_calls(run.tool_calls, is_last_run=run is runs[-1])]


@tellings("approved", "denied", "approved-in-tool", "denied-in-tool")
def test_a_pause_is_a_pending_call_and_no_failure(runs):
    paused = runs[0]
    assert (paused.status, paused.stop_reason, paused.input, paused.output) == (
        "ok",
        "paused",
        QUESTION,
        None,
    )
    assert refunds(paused.tool_calls) == [(REFUND, "pending")]
    assert (paused.steps[-1].type, paused.steps[-1].outcome, paused.gaps) == ("approval", "pending", [])


@tellings("approved", "approved-in-tool")
def test_an_approved_run_begins_with_the_decision_and_refunds_once(runs):
    resumed = runs[1]
    assert (resumed.steps[0].type, resumed.steps[0].outcome) == ("approval", "approved")
    assert "user" not in kinds(resumed) and QUESTION not in (resumed.input or "")
    assert (resumed.stop_reason, resumed.output.strip()) == (None, ANSWER)
    assert gap_names(resumed) == ([] if resumed.input else ["input"])
    assert refunds(conversation_calls(runs)) == [(REFUND, "done")]
    assert [call.name for call in conversation_calls(runs)] == [call.name for call in runs[0].tool_calls]


@tellings("denied", "denied-in-tool")
def test_a_denied_call_is_seen_and_does_not_count(runs):
    resumed = runs[1]
    assert (resumed.steps[0].outcome, resumed.steps[0].tool_name) == ("denied", "refund")
    assert refunds(resumed.tool_calls) == [(REFUND, "denied")] and refunds(conversation_calls(runs)) == []
    assert not any(step.failed for step in resumed.steps) and "user" not in kinds(resumed)


@tellings("question-to-person")
def test_a_pause_may_ask_for_words(runs):
    asked, answered = runs
    assert (asked.stop_reason, asked.steps[-1].content) == ("paused", "Which account?")
    assert (answered.input, answered.steps[0].outcome, answered.output) == (
        "The savings account",
        None,
        ANSWER,
    )


@tellings("handoff", "in-sequence", "agent-as-tool")
def test_in_a_team_each_step_has_its_agent_and_only_the_user_asks(runs):
    (run,) = runs
    assert (run.input, run.output.strip(), run.status, run.gaps) == (QUESTION, ANSWER, "ok", [])
    assert [step.content for step in run.steps if step.type == "user"] == [QUESTION]
    assert [call.agent for call in run.tool_calls if call.name == "refund"] == ["billing"]
    assert {call.agent for call in run.model_calls} == {"front", "billing"} <= set(run.agents)
    assert all(step.agent for step in run.steps) and run.agent != "billing"


@tellings("handoff")
def test_a_handoff_is_marked_and_its_result_is_no_state(runs):
    handoff, refund = runs[0].tool_calls
    assert (handoff.kind, handoff.agent, refund.kind) == ("handoff", "front", None)
    assert QUESTION not in json.dumps(handoff.result)


@tellings("agent-as-tool")
def test_an_agent_inside_a_tool_is_one_level_deeper(runs):
    (run,) = runs
    assert [(run.steps[call.step].depth, call.kind) for call in run.tool_calls] == [(0, None), (1, None)]
    assert (run.agent, run.metadata["system_prompt"][:13]) == ("front", "You do front.")


@tellings("structured")
def test_structured_output_is_the_answer_and_no_call(runs):
    (run,) = runs
    assert json.loads(run.output) == {"order": 7, "refunded": True}
    assert ([call.name for call in run.tool_calls], run.gaps) == (["refund"], [])


@tellings("own-state")
def test_a_graphs_own_state_is_its_answer(runs):
    (run,) = runs
    assert (run.agent, run.input, json.loads(run.output)["draft"]) == ("letters", QUESTION, ANSWER)


@tellings("rag-chain")
def test_a_retrieval_is_a_step_and_the_template_is_not_the_question(runs):
    (run,) = runs
    assert kinds(run) == ["user", "retrieval", "response"]
    assert run.input == run.steps[1].content == "How long do refunds take?"
    assert [(d.content, d.source, d.score) for d in run.documents] == [
        ("Refunds take 3 days.", "kb/refunds", 0.9)
    ]
    assert (run.agent, run.conversation_id, run.user_id, run.metadata["tenant"]) == (
        "shop",
        "s-1",
        "u-1",
        "acme",
    )


@tellings("langsmith-rag-chain", "openllmetry-rag-chain", "agents-handoff")
def test_tags_are_the_users_own(runs):
    assert runs[0].tags == ["beta"]


@tellings("guardrails-pass")
def test_a_guardrails_verdict_is_a_step_and_not_the_answer(runs):
    (run,) = runs
    checks = [(step.name, step.content, step.outcome) for step in run.steps if step.type == "guardrail"]
    assert checks == [("topic", "SAFE", "passed"), ("tone", "SAFE", "passed")]
    assert (run.input, run.output, run.stop_reason, run.usage.llm_calls) == (QUESTION, ANSWER, None, 4)


@tellings("input-blocked", "output-blocked")
def test_a_blocked_run_has_no_answer_and_no_error(runs):
    (run,) = runs
    assert (run.status, run.stop_reason, run.input, run.output) == ("ok", "blocked", QUESTION, None)
    assert run.steps[-1].outcome == "blocked"


@tellings("picture")
def test_a_picture_alone_is_the_turn(runs):
    run = runs[-1]
    assert run.input.startswith("[image") and run.steps[0].media[0].kind == "image"
    assert run.steps[0].media[0].size_bytes in (3000, None) and "QUJD" not in run.model_dump_json()


@tellings("cancelled", "left-stream")
def test_a_run_that_its_caller_left_is_cancelled(runs):
    (run,) = runs
    assert (run.status, run.stop_reason, run.output) == ("ok", "cancelled", None)
    assert [call.state for call in run.tool_calls] == ["unknown"]


@tellings("model-fails")
def test_an_agent_that_raised_is_an_error(runs):
    (run,) = runs
    assert (run.status, run.stop_reason, run.output) == ("error", None, None) and "no such model" in run.error


@tellings("streamed")
def test_a_streamed_run_is_like_any_other(runs):
    (run,) = runs
    assert (run.output, refunds(run.tool_calls), run.usage.input_tokens) == (ANSWER, [(REFUND, "done")], 200)
