"""`spanjudge run`, with agents in real processes and in its own."""

import json
import signal
import subprocess
import sys

import pytest
from loopback import refusing
from processes import PROGRAM, eventually
from scripted_judge import opinion, refusal, scripted_judge, settings
from suites import python_agent, statuses, whole_runs, write_suite

ECHO = {"type": "command", "command": ["cat"]}

EXPORTING = """
import json, os, sys
from opentelemetry.exporter.otlp.proto.{transport}.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer, caller = provider.get_tracer("agent"), extract({{"traceparent": os.environ["TRACEPARENT"]}})
operation = "gen_ai.operation.name"
with tracer.start_as_current_span("agent", caller, attributes={{operation: "invoke_agent"}}):
    tracer.start_span("chat", attributes={{operation: "chat", "gen_ai.usage.input_tokens": 7}}).end()
    tracer.start_span("look", attributes={{operation: "execute_tool", "gen_ai.tool.name": "look"}}).end()
steps = [{{"type": "action", "tool_name": "look", "arguments": {{"at": sys.stdin.read()}}}}]
print(json.dumps({{"output": "cloudy", "trajectory": steps}}))
"""


@pytest.mark.parametrize(
    ("store_location", "transport"), [("sqlite", "grpc"), ("opensearch", "http")], indirect=["store_location"]
)
@pytest.mark.own_process
def test_a_child_process_is_merged_with_its_spans_and_judged(cli, store_location, transport):
    (cli.folder / "agent.py").write_text(EXPORTING.format(transport=transport))
    agent = {"type": "command", "command": [sys.executable, "agent.py"], "output": "json"}
    case = {
        "id": "p",
        "input": "Paris",
        "expected_contains": "sunny",
        "expected_tools": [{"name": "look", "arguments": {"at": "Paris"}}],
    }
    with refusing() as elsewhere:
        inherited = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": elsewhere, "http_proxy": elsewhere}
        summary = cli.json("run", write_suite(cli.folder, {"mine": agent}, [case]), env=inherited)
    (run,) = whole_runs(cli)
    assert (run.agent, run.experiment, run.case_id, run.trial, run.output) == (
        "mine",
        "trial",
        "p",
        0,
        "cloudy",
    )
    assert [(s.source, s.depth) for s in run.steps if s.type == "action"] == [("both", 0)]
    assert (run.usage.input_tokens, run.span_count, run.experiment_id) == (7, 4, summary["experiment_id"])
    assert statuses(run) == {"contains": "fail", "trajectory": "pass"}
    assert summary["agents"]["mine"]["scores"]["contains"]["fail"] == 1
    assert cli.json("status")["pending"] == 0


OWN_PROVIDER = """
import random
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
"""
SET_UPS = {
    "no provider": "import random\nfrom opentelemetry import trace\nprovider = trace\n",
    "the global provider": OWN_PROVIDER + "trace.set_tracer_provider(provider)\n",
    "a private provider": OWN_PROVIDER,
}
TRACED = """
import os
print("imported")
async def answer(prompt):
    print("thinking aloud")
    os.system("echo from a child")
    random.seed(0)
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": len(prompt)}
    provider.get_tracer("agent").start_span("chat", attributes=attributes).end()
    return prompt.upper()
"""


@pytest.mark.parametrize("set_up", SET_UPS)
@pytest.mark.own_process
def test_a_functions_spans_are_found_and_its_prints_stay_off_stdout(cli, set_up):
    agent = python_agent(cli.folder, SET_UPS[set_up] + TRACED)
    done = cli(
        "run", write_suite(cli.folder, {"a": agent}, [{"input": "x" * n} for n in (1, 2, 3)]), "--json"
    )
    assert json.loads(done.stdout)["agents"]["a"]["runs"] == 3
    assert set(done.stderr.replace("thinking aloud", "").replace("from a child", "").split()) == {"imported"}
    assert sorted((run.output, run.usage.input_tokens) for run in whole_runs(cli)) == [
        ("X", 1),
        ("XX", 2),
        ("XXX", 3),
    ]


@pytest.mark.own_process
def test_a_functions_logs_are_found_too(cli):
    agent = python_agent(
        cli.folder,
        """
        from opentelemetry.logs import get_logger
        def answer(prompt):
            get_logger("agent").emit(body="noted", event_name="note")
    """,
    )
    cli("run", write_suite(cli.folder, {"a": agent}))
    assert [run.log_count for run in whole_runs(cli)] == [1]


@pytest.mark.own_process
def test_runs_have_ids_even_with_the_sdk_switched_off(cli):
    cli(
        "run",
        write_suite(cli.folder, {"a": ECHO}),
        "--trials",
        2,
        env={"OTEL_SDK_DISABLED": "true", "OTEL_TRACES_SAMPLER": "always_off"},
    )
    assert sorted(run.trial for run in whole_runs(cli)) == [0, 1]


def test_one_agents_crash_fails_its_case_and_the_others_go_on(cli):
    agents = {"good": ECHO, "bad": {"type": "command", "command": ["sh", "-c", "echo '[red]no' >&2; exit 4"]}}
    printed = cli(
        "run", write_suite(cli.folder, agents, [{"id": "a", "input": "Hi", "expected_contains": "Hi"}])
    ).stdout
    runs = {run.agent: run for run in whole_runs(cli)}
    assert (statuses(runs["good"]), statuses(runs["bad"])) == ({"contains": "pass"}, {"contains": "fail"})
    assert "[red]no" in printed and runs["bad"].id[:12] in printed and runs["good"].gap("spans")


def test_turns_share_a_conversation_and_each_trial_has_its_own(cli):
    agent = python_agent(
        cli.folder,
        """
        def answer(prompt, context):
            if prompt == "crash":
                raise ValueError("no")
            return " ".join(message["content"] for message in context.history) + f" <{prompt}>"
    """,
    )
    cases = [
        {
            "id": "talk",
            "history": [{"role": "user", "content": "0"}],
            "turns": ["1", "2"],
            "expected_contains": "0 1 0 <1> <2>",
        },
        {"id": "cut", "turns": ["1", "crash", "3"], "expected_contains": "3"},
    ]
    cli("run", write_suite(cli.folder, {"a": agent}, cases, trials=2))
    talk, cut = whole_runs(cli, "case_id:talk"), whole_runs(cli, "case_id:cut AND trial:0")
    assert (
        len({(run.trial, run.conversation_id) for run in talk}) == len({r.conversation_id for r in talk}) == 2
    )
    assert sorted((run.turn, *statuses(run).values()) for run in talk) == [
        (0,),
        (0,),
        (1, "pass"),
        (1, "pass"),
    ]
    assert sorted((run.turn, run.status, *statuses(run).values()) for run in cut) == [
        (0, "ok"),
        (1, "error", "fail"),
    ]


def test_each_trial_gets_a_fresh_workspace_and_a_failed_set_up_is_named(cli):
    (cli.folder / "repo").mkdir()
    (cli.folder / "repo" / "notes").write_text("one\n")
    agent = {"type": "command", "command": ["sh", "-c", "cat >> notes; cat notes"]}
    cases = [
        {"id": "edit", "input": "two\n", "workspace": "repo"},
        {"id": "broken", "input": "x", "workspace": {"path": "repo", "setup": "exit 9"}},
    ]
    cli("run", write_suite(cli.folder, {"a": agent}, cases), "--trials", 2)
    assert [(run.output, "+two" in run.diff) for run in whole_runs(cli, "case_id:edit")] == [
        ("one\ntwo", True)
    ] * 2
    assert all("set-up command" in run.error for run in whole_runs(cli, "case_id:broken"))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], {"a": "small"}),
        (["--model", "large"], {"a": "large"}),
        (["--each-model"], {"a@small": "small", "a@large": "large"}),
    ],
)
def test_a_run_picks_one_model_or_each(cli, flags, expected):
    agent = {"type": "command", "command": ["echo", "{model}"], "models": ["small", "large"]}
    cli(
        "run",
        write_suite(cli.folder, {"a": agent, "unused": {"type": "http", "url": "${UNSET}"}}),
        "--agent",
        "a",
        *flags,
    )
    assert {run.agent: run.output for run in whole_runs(cli)} == expected


STALLING = """
    import pathlib, time
    def answer(prompt):
        with open("calls", "a") as calls:
            calls.write(prompt + "\\n")
        while prompt == "stall" and not pathlib.Path("go").exists():
            time.sleep(0.02)
        return prompt
"""


@pytest.mark.parametrize(
    ("store_location", "stop"),
    [("sqlite", signal.SIGINT), ("sqlite", signal.SIGTERM), ("opensearch", signal.SIGKILL)],
    indirect=["store_location"],
)
@pytest.mark.slow
def test_resume_plays_only_what_had_not_ended(cli, store_location, stop):
    cases = [
        {"id": "one", "input": "one"},
        {"id": "talk", "turns": ["hello", "stall"]},
        {"id": "three", "input": "three"},
    ]
    cases = [case | {"expected_contains": case.get("input", "stall")} for case in cases]
    suite = write_suite(cli.folder, {"a": python_agent(cli.folder, STALLING)}, cases, concurrency=1)
    calls = cli.folder / "calls"
    with subprocess.Popen(
        [*PROGRAM, "run", suite], cwd=cli.folder, stderr=subprocess.PIPE, text=True
    ) as first:
        eventually(lambda: calls.exists() and "stall" in calls.read_text())
        first.send_signal(stop)
        said = first.stderr.read()
    if stop != signal.SIGKILL:
        assert first.returncode == 130 and "--resume" in said and "Traceback" not in said
        (partial,) = whole_runs(cli, "status:error OR stop_reason:cancelled")
        assert (partial.status, partial.stop_reason, partial.experiment) == ("ok", "cancelled", None)
        assert (partial.error, partial.scores) == (None, {})
    (cli.folder / "go").touch()
    summary = cli.json("run", suite, "--resume")
    assert calls.read_text().split() == ["one", "hello", "stall", "hello", "stall", "three"]
    assert (summary["agents"]["a"]["runs"], summary["agents"]["a"]["scores"]["contains"]["pass"]) == (4, 3)
    assert {run.experiment_id for run in whole_runs(cli, "experiment:trial")} == {summary["experiment_id"]}


@pytest.mark.slow
def test_a_launch_is_new_unless_resumed_and_a_changed_case_is_not_resumed(cli):
    suite = write_suite(cli.folder, {"a": ECHO})
    assert "no experiment 'trial' to resume" in cli.complaint("run", suite, "--resume")
    first, second = cli.json("run", suite), cli.json("run", suite)
    more = cli.json("run", suite, "--resume", "--trials", 2)
    assert (
        first["experiment_id"] != second["experiment_id"] == more["experiment_id"]
        and len(whole_runs(cli)) == 3
    )
    write_suite(cli.folder, {"a": ECHO}, [{"id": "a", "input": "Changed"}])
    assert "the case 'a' has changed" in cli.complaint("run", suite, "--resume")


def test_no_secret_of_the_suite_reaches_the_store(cli):
    with refusing() as url:
        agents = {
            "web": {
                "type": "http",
                "url": url.replace("//", "//me:hush1@") + "/x?key=hush2",
                "headers": {"X-Auth": "hush3"},
            },
            "program": {
                "type": "command",
                "command": ["true", "--api-key", "hush4", "${HUSH}"],
                "env": {"A": "hush5"},
            },
        }
        cli(
            "run",
            write_suite(cli.folder, agents, judge={"model": "openai:m", "api_key": "hush6"}),
            env={"HUSH": "hush7"},
        )
    stored = b"".join(path.read_bytes() for path in (cli.folder / ".spanjudge").rglob("*") if path.is_file())
    assert b"hush" not in stored and b"${HUSH}" in stored


def test_redacted_cases_still_match_redacted_answers(cli):
    (cli.folder / "spanjudge.yaml").write_text("redaction: {presets: [emails]}")
    cases = [
        {"id": n, "input": "Write to ann@example.com", "expected_contains": f"{n}@example.com"}
        for n in ("ann", "bob")
    ]
    done = cli("run", write_suite(cli.folder, {"a": ECHO}, cases))
    assert {run.case_id: statuses(run)["contains"] for run in whole_runs(cli)} == {
        "ann": "pass",
        "bob": "fail",
    }
    stored = b"".join(path.read_bytes() for path in (cli.folder / ".spanjudge").rglob("*") if path.is_file())
    assert b"example.com" not in stored + done.stdout.encode()


@pytest.mark.slow
def test_bad_flags_a_busy_port_and_a_store_that_is_down_get_one_line(cli):
    suite = write_suite(cli.folder, {"a": ECHO | {"models": ["m"]}})
    assert "No such file" in cli.complaint("run", "absent.yaml")
    assert "no agent 'b' in suite.yaml" in cli.complaint("run", suite, "--agent", "b")
    assert "does not list the model 'x'" in cli.complaint("run", suite, "--model", "x")
    with refusing() as url:
        assert url.removeprefix("http://") in cli.complaint("run", suite, "--store", url, code=3)
    other_store = cli.serve("--store", "other")
    assert "is in use" in cli.complaint("run", suite, "--otlp-port", other_store.http.rpartition(":")[2])


def test_a_launch_whose_judge_never_answers_fails_and_is_judged_on_resuming(cli):
    replies = [refusal(401, "Bad key")]
    case = {"input": "Hello", "expected_outcomes": ["Greets"]}
    agents = {"a": python_agent(cli.folder, "def answer(prompt): return prompt")}
    with scripted_judge(lambda _: replies[-1]) as server:
        suite = write_suite(cli.folder, agents, [case], judge=settings(server.url))
        done = cli("run", suite, "--fail-under", "1", code=3)
        assert "judge" in done.stdout and "the judge gave no answer" in done.stderr
        assert [job["state"] for job in cli.lines("jobs", "list", "--all")] == ["failed"]
        replies.append(opinion(("met", 1, "Hello")))
        cli("run", suite, "--resume", "--fail-under", "1")
    assert len(whole_runs(cli)) == 1
