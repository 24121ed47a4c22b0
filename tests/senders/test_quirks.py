"""What the dialects of these senders must get right, beyond what the recordings' expected.json says."""

import copy
import json

import pytest
from building import built, span
from expected_runs import DATA, read_evidence, runs_of

OWN = "langfuse.observation."


def recorded(name):
    (run,) = runs_of(read_evidence(DATA / "senders" / name))
    return run


@pytest.mark.parametrize("name", ["langfuse-3", "langfuse-decorators"])
def test_a_score_that_langfuses_sdk_posted_is_on_its_run(name):
    run = recorded(name)
    assert (run.scores["helpful"].value, run.tags) == (0.25, ["web"])


@pytest.mark.parametrize("name", ["langfuse-paused", "mlflow-paused"])
def test_a_pause_says_what_was_asked(name):
    (asked,) = [step for step in recorded(name).steps if step.type == "approval"]
    assert asked.outcome == "pending" and "send_text" in asked.content


@pytest.mark.parametrize(
    ("name", "key", "typed", "plain"),
    [
        ("langfuse-decorators", OWN + "type", "tool", "span"),
        ("mlflow-decorators", "mlflow.spanType", '"TOOL"', '"UNKNOWN"'),
    ],
)
def test_a_traced_function_that_the_model_asked_for_is_a_tool_though_nobody_said_so(name, key, typed, plain):
    evidence = copy.deepcopy(read_evidence(DATA / "senders" / name))
    for tool in (one for one in evidence.spans if one.attributes[key] == typed):
        tool.attributes[key] = plain
    (run,) = runs_of(evidence)
    assert (run.tool_calls, run.gaps) == (recorded(name).tool_calls, [])


def test_a_livekit_session_has_every_turn_and_marks_the_handoff():
    run = recorded("livekit-handoff")
    assert sum(step.type == "user" for step in run.steps) == 2
    assert [call.kind for call in run.tool_calls] == ["handoff", None]


def test_livekit_takes_a_transcript_as_the_turn_where_the_reply_does_not_repeat_it():
    session = span(None, 0, 9, {"lk.agent_label": "clerk"}, name="agent_session")
    heard = span(session, 1, 1, {"lk.user_transcript": "Open today?"}, name="user_turn")
    run = built(session, heard, span(session, 2, 1, {"lk.response.text": "Yes."}, name="agent_turn"))
    assert (run.agent, run.input, run.output) == ("clerk", "Open today?", "Yes.")


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 60, "input_cache_read": 40, "output": 15, "output_reasoning": 5, "total": 120},
        {"input": 100, "input_cache_read": 40, "output": 20, "output_reasoning": 5, "total": 120},
        {"input": 60, "cache_read_input_tokens": 40, "output": 15, "output_reasoning_tokens": 5},
        {"input": 60, "input_cache_read": 40, "input_priority": 60, "output": 15, "output_reasoning": 5},
        {
            "prompt_tokens": 100,
            "completion_tokens": 20,
            "prompt_tokens_details": {"cached_tokens": 40},
            "completion_tokens_details": {"reasoning_tokens": 5},
        },
    ],
    ids=["apart", "within, as older SDKs count", "no total", "a tier is no part", "OpenAI's own"],
)
def test_langfuses_ways_to_count_give_the_same_tokens(usage):
    found = built(
        span(attributes={OWN + "type": "generation", OWN + "usage_details": json.dumps(usage)})
    ).usage
    assert (found.input_tokens, found.cache_read_tokens, found.output_tokens, found.reasoning_tokens) == (
        100,
        40,
        20,
        5,
    )


def test_arguments_that_langfuse_recorded_without_names_come_from_the_models_request():
    root = span(None, 0, 9, {OWN + "type": "span"})
    reply = {
        "role": "assistant",
        "tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": '{"sum": 5}'}}],
    }
    chat = span(root, 1, 1, {OWN + "type": "generation", OWN + "output": json.dumps(reply)})
    tool = span(root, 3, 1, {OWN + "type": "tool", OWN + "input": '{"args": [5], "kwargs": {}}'}, name="pay")
    assert [(call.name, call.arguments) for call in built(root, chat, tool).tool_calls] == [
        ("pay", {"sum": 5})
    ]


@pytest.mark.parametrize("key", ["content", "completion"])
def test_a_reply_without_a_role_is_the_models(key):
    run = built(span(attributes={OWN + "type": "generation", OWN + "output": json.dumps({key: "Hello"})}))
    assert run.output == "Hello" and "tool_calls" not in str(run.gaps)


def spring_loop(*counts):
    client = span(None, 0, 9, {"spring.ai.kind": "chat_client", "gen_ai.operation.name": "framework"})
    search = {
        "spring.ai.kind": "vector_store",
        "db.operation.name": "query",
        "db.vector.query.content": "bulbs",
    }
    calls = [
        span(
            client,
            2 + place,
            0.5,
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.response.finish_reasons": '["STOP"]'
                if place == len(counts) - 1
                else '["TOOL_CALLS"]',
                "gen_ai.usage.input_tokens": str(read),
                "gen_ai.usage.output_tokens": str(written),
            },
        )
        for place, (read, written) in enumerate(counts)
    ]
    return built(client, span(client, 1, 0.5, search), *calls)


@pytest.mark.parametrize("counts", [[(100, 20), (230, 30), (400, 60)], [(100, 20), (130, 10), (170, 30)]])
def test_spring_ais_running_totals_and_its_own_counts_give_the_same_usage(counts):
    run = spring_loop(*counts)
    assert (run.usage.input_tokens, run.usage.output_tokens) == (400, 60)


def test_spring_ais_search_is_a_retrieval():
    run = spring_loop((100, 20))
    assert [(step.content, step.documents) for step in run.steps if step.type == "retrieval"] == [
        ("bulbs", None)
    ]


def test_spring_ais_missing_messages_are_explained():
    run = built(span(attributes={"spring.ai.kind": "chat_client", "gen_ai.operation.name": "framework"}))
    assert any("ObservationFilter" in gap for gap in run.gaps)


def test_a_crew_without_inputs_is_asked_its_first_task():
    sent = {
        "openinference.span.kind": "CHAIN",
        "crew_key": "k",
        "crew_inputs": "",
        "crew_tasks": json.dumps([{"description": "List today's repairs"}]),
        "output.value": json.dumps({"raw": "Two bikes.", "json_dict": None}),
    }
    run = built(span(attributes=sent, name="Crew_0c631160-cabf-4a39-b399-8758cb114c28.kickoff"))
    assert (run.agent, run.input, run.output) == ("shop", "List today's repairs", "Two bikes.")
