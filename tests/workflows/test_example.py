"""One workflow judged on three frameworks, each in its own environment."""

import json
import shutil

import pytest
from scripted_model import Reply, position, scripted_model
from suites import whole_runs, write_suite
from workflow_scripts import EXAMPLES, PYTHONS, flow_of, instructions, model_environment

from spanjudge.workflows import TARGETS

pytestmark = pytest.mark.frameworks


def support_desk(request):
    task, ticket = instructions(request), json.dumps(request["messages"][1:])
    number = next((n for n in (1042, 1043) if str(n) in ticket), None)
    if task.startswith("Name the topic"):
        return Reply(json.dumps({"topic": "order" if number else "other", "urgency": 2}))
    if not task.startswith("Look up"):
        return Reply("Reset your password in the settings.")
    if not position(request):
        return Reply(calls=[("look_up_order", {"number": number})])
    return Reply(f"I found this: {request['messages'][-1]['content']}")


def test_the_example_suite_compares_the_three_frameworks(cli):
    shutil.copytree(EXAMPLES, cli.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    pythons = {f"{name.upper()}_PYTHON": python for name, python in PYTHONS.items()}
    with scripted_model(support_desk) as model:
        cli("run", "frameworks.yaml", env=model_environment(model.url) | pythons | {"HOME": str(cli.folder)})

    comparisons = cli.lines("compare", "frameworks/langgraph", "frameworks")
    passes = {
        c["candidate"]["agent"]: [s["candidate"]["pass"] for s in c["scores"].values()] for c in comparisons
    }
    assert passes == {"autogen": [3, 3], "crewai": [3, 3]}
    for effort in (c[f"{side}_effort"] for c in comparisons for side in ("baseline", "candidate")):
        assert (effort["input_tokens"]["total"], effort["output_tokens"]["total"]) == (800, 160)
        assert effort["latency_ms"]["p50"] > 0
    runs = whole_runs(cli, "case_id:shipped")
    assert sorted(run.agent for run in runs) == sorted(TARGETS)
    for run in runs:
        assert [(step.agent, step.type, step.source) for step in run.steps[1:]] == [
            ("Sorter", "assistant", "both"),
            ("Orders", "action", "both"),
            ("Orders", "tool_result", "both"),
            ("Orders", "response", "both"),
        ]
        assert (run.agents, run.gaps, run.disagreements) == (["Support triage", "Sorter", "Orders"], [], [])
        assert 0 < run.metadata["workflow_ms"] < run.duration_ms


def test_parallel_agents_in_a_loop_keep_their_own_steps(cli):
    def script(request):
        name = instructions(request)
        if name in "BC" and not position(request):
            return Reply(f"{name} looks.", [("look_up_order", {"number": 1042 if name == "B" else 7})])
        return Reply("1" if name == "D" else f"{name} is done.")

    edges = "start -> A A -> B A -> C B -> D C -> D D -> A when x < 2 D -> end"
    tools = dict.fromkeys("BC", 'tools: ["look_up_order"] inputs: [x]')
    source = flow_of(edges, state="x: int @reducer(add) ask: string @required", D="outputs: [x]", **tools)
    (cli.folder / "w.oaf").write_text(source)
    with scripted_model(script) as model:
        shared = {
            "type": "workflow",
            "file": "w.oaf",
            "tools": str(EXAMPLES / "shop.py"),
            "inherit_env": False,
        }
        shared["env"] = model_environment(model.url) | {"HOME": str(cli.folder)}
        agents = {name: shared | {"target": name, "python": python} for name, python in PYTHONS.items()}
        cli("run", write_suite(cli.folder, agents, [{"id": "c", "input": "Go.", "expected_contains": ["1"]}]))
    runs = whole_runs(cli)
    assert len(runs) == 3
    for run in runs:
        assert (run.output, run.usage.llm_calls, run.gaps, run.disagreements) == ("1", 12, [], [])
        for name in "BC":
            own = [step for step in run.steps if step.agent == name]
            assert [step.type for step in own] == ["assistant", "action", "tool_result", "assistant"] * 2
            assert [step.content for step in own if step.content] == [
                f"{name} looks.",
                f"{name} is done.",
            ] * 2
        calls = sorted((call.agent, call.arguments["number"], call.state) for call in run.tool_calls)
        assert calls == [("B", 1042, "done")] * 2 + [("C", 7, "failed")] * 2
