"""Runs as cases: teams, approvals, turns of experiments, recordings, and files that grow."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest
from suites import python_agent, whole_runs, write_suite

from spanjudge.enrich.decide.offered_tools import offered_tools
from spanjudge.experiments import run_as_case
from spanjudge.formats.case_files import read_cases
from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence
from spanjudge.project.project import open_project

DATA = Path(__file__).parents[1] / "data"
SCHEMA = {"type": "object", "properties": {"type": {"type": "string"}}}


def said(text, kind="user", **more):
    return {"type": kind, "content": text, **more}


def used(name, result, depth=0, **arguments):
    step = {"tool_name": name, "depth": depth}
    return [
        step | {"type": "action", "arguments": arguments},
        step | {"type": "tool_result", "result": result},
    ]


@pytest.fixture
def store(cli):
    numbers = count(1)

    def add(**fields):
        number = next(numbers)
        started = datetime.now(UTC) - timedelta(minutes=100 - number)
        capture = Capture(
            trace_id=f"{number:02}" * 16, origin="api", agent="shop", started_at=started, **fields
        )
        with open_project(cli.folder / ".spanjudge") as project:
            project.ingest(Evidence(captures=[capture]))
            project.assemble()
        return capture.trace_id

    return add


def case_of(cli, run, *flags):
    (case,) = cli.lines("cases", "from-runs", "--where", f"id:{run}", *flags)
    return case


def roles(case):
    return [message["role"] for message in case.get("history", [])]


def test_what_a_sub_agent_is_told_and_says_is_no_turn_and_no_history(cli, store):
    ask, answer = used("research", "It is 18°C", topic="weather")
    inner = [
        said("Find the weather", depth=1),
        *used("search", "18", 1, q="x"),
        said("18°C", "assistant", depth=1),
    ]
    first = store(
        conversation_id="c", steps=[said("Weather?"), ask, *inner, answer, said("Mild.", "response")]
    )
    second = store(conversation_id="c", input="Thanks", output="Welcome", steps=[])

    case = case_of(cli, first, "--expect", "tools")
    assert (case["input"], "turns" in case) == ("Weather?", False)
    assert [tool["name"] for tool in case["expected_tools"]] == ["research", "search"]
    replay = case_of(cli, first, "--expect", "tools", "--record-tools")
    assert [tool["name"] for tool in replay["tools"] + replay["expected_tools"]] == ["research", "research"]
    assert [message["content"] for message in case_of(cli, second)["history"]] == [
        *("Weather?", None, "It is 18°C", "Mild.")
    ]
    assert "sub-agent" in cli.complaint("cases", "from-runs", "--where", f"id:{first}", "--from-step", "3")


def test_a_resumed_approval_is_played_after_its_request(cli, store):
    refund = used("refund", "done", order=7)
    asked = {"type": "approval", "outcome": "pending", "content": "Allow it?"}
    store(conversation_id="c", stop_reason="paused", steps=[said("Refund 7"), refund[0], asked])
    decided = [{"type": "approval", "outcome": "approved"}, *refund, said("Refunded.", "response")]
    resumed, later = store(conversation_id="c", steps=decided), store(conversation_id="c", input="Thanks")

    case = case_of(cli, resumed, "--record-tools")
    assert (case["turns"], roles(case)) == (["Refund 7", {"input": "yes", "if_paused": True}], [])
    assert case["recorded_tools"] == [{"name": "refund", "arguments": {"order": 7}, "result": "done"}]
    assert [one["content"] for one in case_of(cli, later)["history"]] == [
        "Refund 7",
        None,
        "done",
        "Refunded.",
    ]
    alone = store(conversation_id="d", steps=decided)
    assert "request is not stored" in cli.complaint("cases", "from-runs", "--where", f"id:{alone}")


def test_an_earlier_turn_without_content_is_named(cli, store):
    hidden, run = store(conversation_id="c"), store(conversation_id="c", input="And then?")
    shown = cli("cases", "from-runs", "--where", f"id:{run}")
    lack = f"the input and answer of the earlier run {hidden[:8]}"
    assert lack in shown.stdout and lack in shown.stderr


def test_a_middle_turn_of_an_experiment_ends_its_case(cli):
    agent = python_agent(cli.folder, "def answer(prompt): return prompt.upper()")
    (cli.folder / "players.py").write_text("def two(history): return ['x', 'y', None][len(history) // 2]")
    turns = [{"input": "a", "expected_output": "A"}, "b", "c"]
    cases = [
        {"id": "s", "turns": turns, "expected_output": "C"},
        {"id": "u", "user": {"function": "players:two"}},
    ]
    cli("run", write_suite(cli.folder, {"a": agent}, cases))
    runs = {run.input: run.id for run in whole_runs(cli)}

    case = case_of(cli, runs["b"], "--expect", "output")
    assert (case["id"], case["turns"], case["expected_output"]) == ("s-turn-1", turns[:2], "B")
    assert "expected_output" not in case_of(cli, runs["b"])
    assert case_of(cli, runs["c"])["turns"] == turns
    frozen = case_of(cli, runs["y"])
    assert (frozen["turns"], "user" in frozen) == (["x", "y"], False)


def test_a_case_starts_at_a_step_with_the_later_calls_as_recordings(cli, store):
    steps = [said("Go"), *used("a", 1), said("Next", "assistant"), *used("b", 2), said("Done", "response")]
    run = store(steps=steps)
    case = case_of(cli, run, "--from-step", "4", "--record-tools", "--expect", "tools")
    assert (roles(case), "input" in case) == (["user", "assistant", "tool"], False)
    assert [tool["name"] for tool in case["recorded_tools"] + case["expected_tools"]] == ["b", "b"]
    first = case_of(cli, run, "--from-step", "1")
    assert (first["input"], roles(first)) == ("Go", [])
    for step, cause in (
        ("2", "no decision"),
        ("9", "no step 9"),
        ("diagnosis", "no diagnosis"),
        ("x", "number"),
    ):
        assert cause in cli.complaint("cases", "from-runs", "--from-step", step)


@pytest.mark.parametrize("name", ["cases.yaml", "cases.json", "cases.jsonl"])
def test_identical_runs_give_one_case_and_a_file_gains_only_what_it_lacks(cli, store, name):
    twins = [store(input="Hi", output=answer) for answer in ("Go away", "No")]
    cli("label", twins[0], "fail", "--note", "rude")
    made, path = ("cases", "from-runs", "-o", name, "--append"), cli.folder / name
    cli(*made)
    (case,) = read_cases(path)
    assert [(one.run, one.answer, one.reason) for one in case.origin] == [
        (twins[1], "No", None),
        (twins[0], "Go away", "rude"),
    ]
    if name.endswith("yaml"):
        path.write_text(f"# Mine\n{path.read_text()}  expected_contains: [hello]  # Kept\n")
    before = path.read_text()
    store(input="Hi"), store(input="Bye")
    assert cli.json(*made) == {"cases": 1, "left_out": 0, "known": 1}
    assert [case.input for case in read_cases(path)] == ["Hi", "Bye"]
    assert path.read_text().startswith(before.rstrip("]\n"))


def test_a_file_that_cannot_grow_is_left_as_it_is(cli, store):
    store(input="Hi")
    (path := cli.folder / "cases.yaml").write_text(text := "[{input: Mine}]\n")
    assert "does not end with its list" in cli.complaint("cases", "from-runs", "-o", "cases.yaml", "--append")
    assert path.read_text() == text


@pytest.mark.parametrize(
    "recording",
    ["langgraph-openinference", "pydantic-ai", "strands", "vercel-ai-v6", "openai-agents-openinference"],
)
def test_a_framework_s_spans_give_the_schemas_and_the_results(cli, recording):
    (folder,) = DATA.glob(f"**/recordings/{recording}")
    cli("import", *(str(path) for path in folder.glob("traces*")))
    (case,) = cli.lines("cases", "from-runs", "--record-tools")
    assert {tool["name"]: sorted(tool["parameters"]["properties"]) for tool in case["tools"]} == {
        "get_weather": ["city"],
        "convert": ["amount", "dst", "src"],
    }
    assert [lack for lack in case["origin"][0].get("lacks", ()) if "schema" in lack] == []
    assert ["error" in tool for tool in case["recorded_tools"]] == [False, False, True, False]


@pytest.mark.parametrize(
    "attributes",
    [
        {"llm.request.functions.0.name": "f", "llm.request.functions.0.parameters": json.dumps(SCHEMA)},
        {
            "mlflow.chat.tools": json.dumps(
                [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
            )
        },
        {
            "gcp.vertex.agent.llm_request": json.dumps(
                {
                    "config": {
                        "tools": [
                            {
                                "function_declarations": [
                                    {"name": "f", "parameters": SCHEMA | {"type": "OBJECT"}}
                                ]
                            }
                        ]
                    }
                }
            )
        },
    ],
)
def test_other_spellings_of_a_schema(attributes):
    assert list(offered_tools(attributes)) == [{"name": "f", "parameters": SCHEMA}]


def test_a_failure_that_a_tool_returned_is_replayed_as_that_result(cli, store):
    failure = {"error": "the gateway is down", "status": 502}
    run = store(input="Pay", output="Sorry", steps=used("pay", failure, bill=7))
    case = case_of(cli, run, "--record-tools", "--expect", "tools")
    assert case["recorded_tools"] == [{"name": "pay", "arguments": {"bill": 7}, "result": failure}]
    assert case["expected_tools"] == [{"name": "pay", "arguments": {"bill": 7}, "may_fail": True}]


def test_a_long_conversation_is_whole_or_its_case_says_what_it_lacks(project, monkeypatch):
    start = datetime.now(UTC) - timedelta(hours=1)
    said = {"origin": "api", "agent": "shop", "conversation_id": "long", "output": "Yes"}
    turns = [
        Capture(trace_id=f"{n + 1:032x}", input=f"Turn {n}", started_at=start + timedelta(seconds=n), **said)
        for n in range(230)
    ]
    project.ingest(Evidence(captures=turns))
    project.assemble()
    last = project.store.get_run(turns[-1].trace_id)
    case = run_as_case.case_from_run(project, last)
    assert (len(case.history), case.history[0]["content"], case.origin[0].lacks) == (458, "Turn 0", [])
    monkeypatch.setattr(run_as_case, "MAX_TURNS", 229)
    assert "before the last 229" in run_as_case.case_from_run(project, last).origin[0].lacks[0]


def test_a_findings_cases_cite_its_own_check_and_say_why_they_are_few(cli, store):
    checks = {name: {"status": "fail", "explanation": f"{name} is wrong"} for name in ("amount", "tone")}
    for asked in ("Refund order 1041", "Refund order 1042", "Refund order 1042", "Where is my parcel?"):
        store(input=asked, output="No", scores=checks)
    findings = cli.lines("findings", "list")
    assert len(findings) == 2
    for finding in findings:
        done = cli("findings", "cases", finding["id"], "--limit", "8", "--json")
        reasons = [json.loads(line)["origin"][0]["reason"] for line in done.stdout.splitlines()]
        assert reasons == [f"{finding['title'].split()[0]} is wrong"] * 2
        assert "2 runs: it asks the same as another case" in done.stderr
