"""Recorded tools answer an agent's calls."""

import asyncio
import json
import sys

import pytest
from loopback import event_stream, serving, sse
from scripted_model import Reply, scripted_model
from suites import python_agent, statuses, whole_runs, write_suite

from spanjudge.connectors.replay import NoRecording, RecordedFailure, RecordedTools

RECORDED = [
    {"name": "get", "arguments": {"id": 7}, "error": "busy"},
    {"name": "get", "arguments": {"id": 7}, "result": {"state": "shipped"}},
]
GET, DROP = ("get", {"id": 7}), ("drop", {"id": 7})
CHECKS = ["trajectory", "contains", {"type": "forbidden_tools", "tools": ["wipe"]}]


def test_calls_are_matched_by_name_and_arguments_in_order():
    tools = RecordedTools(
        [*RECORDED, {"name": "any", "result": 1}, {"name": "any", "arguments": {}, "result": 2}]
    )
    with pytest.raises(RecordedFailure, match="busy"):
        tools.call("get", '{"id": 7.0}')
    assert tools.call("get", {"id": 7}) == {"state": "shipped"}
    assert [tools.call("any"), tools.call("any", {"x": 1})] == [2, 1]
    with pytest.raises(NoRecording):
        tools.call("get", {"id": 7})


@pytest.mark.parametrize("arguments", [{"on": True}, {"on": "1"}, {"on": 1, "more": 2}, {}])
def test_other_arguments_have_no_recording(arguments):
    with pytest.raises(NoRecording):
        RecordedTools([{"name": "set", "arguments": {"on": 1}}]).call("set", arguments)


def test_any_value_stands_for_a_redacted_credential():
    recorded = {
        "name": "get",
        "arguments": {"id": 7, "auth": "Bearer [credential:3f9a1c07b2de]"},
        "result": 1,
    }
    assert RecordedTools([recorded]).call("get", {"id": 7, "auth": "Bearer abc"}) == 1
    with pytest.raises(NoRecording):
        RecordedTools([recorded]).call("get", {"id": 8, "auth": "Bearer abc"})


def test_a_wrapped_tool_never_runs_and_its_defaults_and_context_do_not_count():
    async def search(context, query, top=3):
        raise AssertionError

    tools = RecordedTools([{"name": "search", "arguments": {"query": "tea"}, "result": ["a"]}])
    assert asyncio.run(tools.wrap(search)(object(), "tea", top=3)) == ["a"]


def replayed(cli, script, case, **agent):
    with scripted_model(script) as server:
        agents = {"bare": {"type": "openai", "url": f"{server.url}/v1", "model": "gpt-4o-mini", **agent}}
        case = {"id": "a", "recorded_tools": RECORDED, "tools": [{"name": "get"}], **case}
        cli("run", write_suite(cli.folder, agents, [case], evaluators=CHECKS))
    return whole_runs(cli), [request.json["messages"] for request in server.requests]


@pytest.mark.parametrize("stream", [True, False])
def test_the_tool_loop_is_played_for_a_bare_model(cli, stream):
    script = [Reply("One moment.", [GET]), Reply(calls=[GET]), Reply("It has shipped.")]
    case = {
        "input": "Where is 7?",
        "system": "Old.",
        "expected_tools": ["get"],
        "expected_contains": "shipped",
    }
    (run,), sent = replayed(cli, script, case, stream=stream)
    assert [(call.state, call.error) for call in run.tool_calls] == [("failed", "busy"), ("done", None)]
    assert (run.output, run.usage.llm_calls, run.usage.input_tokens) == ("It has shipped.", 3, 300)
    assert set(statuses(run).values()) == {"pass"}
    assert [message["content"] for message in sent[-1]] == [
        *("Old.", "Where is 7?", "One moment.", "busy", None, '{"state": "shipped"}')
    ]


def test_a_later_turn_sees_the_earlier_calls_and_the_agent_s_prompt_replaces_the_case_s(cli):
    _, sent = replayed(
        cli, [Reply(calls=[GET]), Reply("No.")], {"turns": ["a", "b"], "system": "Old."}, system="New."
    )
    assert [message["role"] for message in sent[2]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert sent[2][0]["content"] == "New."


def test_a_diverged_run_passes_only_what_nothing_later_could_undo(cli):
    case = {"input": "Drop 7", "expected_tools": ["drop"], "expected_contains": "a"}
    (run,), sent = replayed(cli, [Reply("About to, at last.", [DROP]), Reply("Dropped all.")], case)
    assert (len(sent), run.status) == (1, "ok")
    assert run.metadata["diverged"] == {"tool": "drop", "arguments": {"id": 7}}
    assert statuses(run) == {"trajectory": "pass", "contains": "skipped", "forbidden_tools": "skipped"}
    assert "diverged at drop" in cli("runs", "show", run.id).stdout
    assert cli.json("report", "trial")["agents"]["bare"]["diverged"] == 1


def test_a_divergence_ends_the_conversation_and_later_turns_do_not_pass(cli):
    turns = [{"input": "a", "expected_tools": ["drop"]}, {"input": "b", "expected_tools": ["get"]}]
    (run,), _ = replayed(cli, [Reply(calls=[DROP])], {"turns": turns})
    assert set(statuses(run).values()) == {"skipped"}
    assert cli.json("report", "trial")["agents"]["bare"]["not_run"] == 0


def test_a_case_can_start_after_a_tool_s_result(cli):
    call = {"id": "c", "type": "function", "function": {"name": "get", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "Where is 7?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "lost"},
    ]
    (run,), sent = replayed(cli, [Reply(calls=[GET]), Reply("It is lost.")], {"history": history})
    assert (sent, run.input, run.output, run.tool_calls) == ([history], "Where is 7?", "It is lost.", [])


@pytest.mark.parametrize("python", [None, sys.executable])
def test_what_a_python_agent_does_after_diverging_is_not_judged(cli, python):
    source = """
    def answer(prompt, context):
        for name in ("get", "get", "drop", "wipe"):
            try:
                context.recorded_tools.call(name, {"id": 7})
            except Exception:
                pass
        return "All fine"
    """
    case = {
        "input": "Hi",
        "recorded_tools": RECORDED,
        "expected_contains": "fine",
        "expected_tools": ["wipe"],
    }
    agent = python_agent(cli.folder, source, python=python, replay="context")
    cli("run", write_suite(cli.folder, {"a": agent}, [case]))
    (run,) = whole_runs(cli)
    assert [call.state for call in run.tool_calls] == ["failed", "done", "unknown"]
    assert statuses(run) == {"contains": "skipped", "trajectory": "fail"}


@pytest.mark.parametrize("kind", ["command", "here", "own interpreter"])
def test_an_agent_that_cannot_replay_is_refused_before_anything_runs(cli, kind):
    agent = python_agent(cli.folder, "def answer(prompt): open('ran', 'w').close()", replay="context")
    agent = {
        "command": {"type": "command", "command": ["touch", "ran"], "replay": "context"},
        "here": agent,
        "own interpreter": agent | {"python": sys.executable},
    }[kind]
    cases = [{"id": "plain", "input": "Hi"}, {"id": "replayed", "input": "Hi", "recorded_tools": []}]
    assert "could run its real tools in a replay" in cli.complaint(
        "run", write_suite(cli.folder, {"a": agent}, cases)
    )
    assert not (cli.folder / "ran").exists()


def test_an_ag_ui_agent_s_front_end_tools_are_answered(cli):
    def respond(request):
        results = [message for message in request.json["messages"] if message["role"] == "tool"]
        asks = {"toolCallId": f"c{len(results)}", "toolCallName": "get", "delta": '{"id": 7}'}
        says = {
            "messageId": "m",
            "delta": json.dumps([one.get("error") or one["content"] for one in results]),
        }
        event = (
            says | {"type": "TEXT_MESSAGE_CHUNK"} if len(results) == 2 else asks | {"type": "TOOL_CALL_CHUNK"}
        )
        return event_stream(map(sse, [{"type": "RUN_STARTED"}, event, {"type": "RUN_FINISHED"}]))

    with serving(respond) as server:
        case = {"input": "Hi", "tools": [{"name": "get"}], "recorded_tools": RECORDED}
        cli(
            "run",
            write_suite(cli.folder, {"a": {"type": "ag-ui", "url": server.url, "replay": "context"}}, [case]),
        )
    (run,) = whole_runs(cli)
    assert json.loads(run.output) == ["busy", '{"state": "shipped"}']
    assert [call.state for call in run.tool_calls] == ["failed", "done"]
