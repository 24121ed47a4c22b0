"""A replay that could reach a real tool is refused, and one that did is stopped."""

import asyncio
import sys
from contextlib import AsyncExitStack

import pytest
from loopback import event_stream, serving, sse
from suites import python_agent, statuses, whole_runs, write_suite

from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.experiments.replay_guard import ReplayGuard
from spanjudge.jobs.api import run_case
from spanjudge.model.capture import Capture
from spanjudge.model.case import Case
from spanjudge.model.errors import BadInput
from spanjudge.model.evidence import Evidence
from spanjudge.model.telemetry import Span
from spanjudge.project.agents import AgentEntries

GET = {"name": "get", "arguments": {"id": 7}, "result": "shipped"}
REFUND = {"name": "refund", "arguments": {"id": 7}, "result": "paid"}
CASE = {"id": "a", "input": "get", "recorded_tools": [GET], "expected_contains": "shipped"}
AGENT = """
import json, pathlib
from opentelemetry import trace

def real(name):
    with (pathlib.Path(__file__).parent / "REAL").open("a") as log:
        print(name, file=log)
    return "shipped"

def traced(name, call):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    with trace.get_tracer("shop").start_as_current_span(name, attributes=attributes) as span:
        span.set_attribute("gen_ai.tool.call.arguments", json.dumps({"id": 7}))
        span.set_attribute("gen_ai.tool.call.result", result := call(name))
    return result

def reported(name, result):
    steps = [{"type": "action", "tool_name": name}, {"type": "tool_result", "result": result}]
    return {"output": result, "trajectory": steps}

def answer(prompt, context):
    recorded = lambda name: context.recorded_tools.call(name, {"id": 7})
    return RESULT
"""


def suite(cli, result, cases=(CASE,), replay="context", **settings):
    agent = python_agent(cli.folder, AGENT.replace("RESULT", result), replay=replay, **settings)
    return write_suite(cli.folder, {"a": agent}, list(cases))


def real_calls(cli):
    return (log.read_text().split()) if (log := cli.folder / "REAL").exists() else []


def test_taking_a_context_is_no_promise_to_replay(cli):
    assert "`replay: context`" in cli.complaint("run", suite(cli, "real('get')", replay=None))
    assert real_calls(cli) == []


def test_a_function_given_from_python_is_refused_too(project):
    with pytest.raises(BadInput, match="`replay: context`"):
        run_case(project, lambda prompt, context: pytest.fail("it ran"), CASE)


@pytest.mark.own_process
@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("reported('get', real('get'))", "call of get"),
        ("traced('get', real)", "call of get"),
        ("recorded('get') and traced('refund', real)", "call of refund"),
        ("real('get')", "never used `context.recorded_tools`"),
    ],
)
def test_the_first_real_call_is_the_last(cli, result, cause):
    assert cause in cli.complaint("run", suite(cli, result), "--trials", "8", "--concurrency", "8")
    (run,) = whole_runs(cli)
    assert (run.status, statuses(run), len(real_calls(cli))) == ("error", {"contains": "fail"}, 1)


@pytest.mark.own_process
def test_a_tool_that_keeps_the_promise_does_not_vouch_for_another(cli):
    refunds = [{"id": f"r{n}", "input": "refund", "recorded_tools": [REFUND]} for n in range(4)]
    file = suite(cli, "traced(prompt, recorded if prompt == 'get' else real)", [CASE, *refunds])
    assert "'r0'" in cli.complaint("run", file)
    assert real_calls(cli) == ["refund"]
    suite(cli, "traced(prompt, recorded)", [CASE, *refunds])
    cli("run", file, "--resume")
    assert [run.status for run in whole_runs(cli)] == ["ok"] * 5


@pytest.mark.own_process
def test_a_conversation_ends_at_the_turn_that_ran_a_real_tool(cli):
    case = {"turns": ["get", "refund"], "recorded_tools": [GET, REFUND]}
    cli.complaint("run", suite(cli, "traced(prompt, real)", [case]))
    assert real_calls(cli) == ["get"]


@pytest.mark.parametrize(
    "result",
    [
        "recorded('get')",
        "reported('get', recorded('get'))",
        "context.recorded_tools.wrap(real) and 'It has shipped, I guess'",
        "{'output': 'It has shipped, I guess', 'trajectory': []}",
    ],
)
def test_an_agent_that_keeps_its_promise_passes(cli, result):
    cli("run", suite(cli, result), "--trials", "2", "--fail-under", "1")


@pytest.mark.slow
def test_a_call_before_a_time_out_is_known_to_have_been_answered(cli):
    result = "(recorded('get'), context.on_step({'type': 'action', 'tool_name': 'get'}), "
    result += "context.on_step({'type': 'tool_result'}), __import__('time').sleep(60))"
    cli("run", suite(cli, result, python=sys.executable, timeout=3))
    (run,) = whole_runs(cli)
    assert (run.status, run.metadata["recordings_used"]) == ("timeout", {"now": [0]})


@pytest.mark.parametrize(("replay", "cause", "requests"), [(None, "`replay: c", 0), ("context", "of get", 1)])
def test_an_ag_ui_server_may_have_tools_of_its_own(cli, replay, cause, requests):
    events = [
        {"type": "RUN_STARTED"},
        {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "get", "delta": '{"id": 7}'},
        {"type": "TOOL_CALL_RESULT", "toolCallId": "c", "messageId": "m", "content": "shipped"},
        {"type": "RUN_FINISHED"},
    ]
    with serving(lambda request: event_stream(map(sse, events))) as server:
        agents = {"a": {"type": "ag-ui", "url": server.url, "replay": replay}}
        assert cause in cli.complaint("run", write_suite(cli.folder, agents, [CASE]), "--trials", "4")
    assert len(server.requests) == requests


TRACE = "a" * 32
REFUSAL = "the case has no recording of this call of get"
REFUSED = {"refused": {"get": REFUSAL}}


def tool_span(number=7, result="shipped", status_code=0, span_id="1" * 16):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "get",
        "gen_ai.tool.call.arguments": f'{{"id": {number}}}',
        "gen_ai.tool.call.result": result,
    }
    start = 1_800_000_000 * 10**9 + int(span_id[0]) * 10**7
    return Span(
        TRACE, span_id, start_ns=start, end_ns=start + 10**6, status_code=status_code, attributes=attributes
    )


def capture(used, steps=None, **fields):
    return Capture(
        **{"trace_id": TRACE, "origin": "connector", "status": "ok", "case": Case(**CASE), "steps": steps}
        | {"metadata": {"recordings_used": used}, **fields}
    )


@pytest.mark.parametrize(
    ("used", "spans", "status"),
    [
        ({"now": [0]}, [tool_span()], "ok"),
        ({"now": [0]}, [tool_span('"#7"')], "ok"),
        ({"now": [0]}, [tool_span(8, "lost")], "error"),
        ({"now": [0]}, [tool_span(), tool_span(span_id="2" * 16)], "error"),
        ({"earlier": [0]}, [tool_span()], "error"),
        ({"wrapped": ["other"]}, [tool_span(status_code=2)], "error"),
        ({"wrapped": ["get"]}, [tool_span('"x"', "id is no number", status_code=2)], "ok"),
        ({"wrapped": ["get"]}, [tool_span()], "error"),
        (REFUSED, [tool_span(8, status_code=2)], "ok"),
        (REFUSED, [tool_span(8, f"Error: {REFUSAL}")], "ok"),
        (REFUSED, [tool_span(8, "lost")], "error"),
    ],
)
def test_each_call_needs_a_recording_of_its_own(used, spans, status):
    run = build_run(TRACE, Evidence(spans=spans, captures=[capture(used)]), EnrichSettings())
    assert (run.status, bool(run.gap("recordings"))) == (status, status == "error")


def test_an_earlier_turn_s_call_may_be_told_again():
    steps = [{"type": "action", "tool_name": "get"}, {"type": "tool_result", "result": "shipped"}]
    evidence = Evidence(captures=[capture({"earlier": [0]}, steps)])
    assert build_run(TRACE, evidence, EnrichSettings()).status == "ok"


def test_spans_that_come_after_the_verdict_still_stop_the_launch(project):
    agent = AgentEntries({"a": {"type": "openai"}}).agent("a")

    def admit():
        return asyncio.run(ReplayGuard(project.store, "launch").admit(agent, Case(**CASE), AsyncExitStack()))

    project.ingest(Evidence(captures=[capture({"wrapped": ["get"]}, experiment_id="launch")]))
    project.assemble()
    assert admit()
    project.ingest(Evidence(spans=[tool_span()]))
    project.assemble()
    with pytest.raises(BadInput, match="call of get"):
        admit()
