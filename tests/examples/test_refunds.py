"""From a real LangGraph agent's failure in production to a test of it that touches no real tool."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import real_agents
from processes import eventually
from scripted_model import Reply, scripted_model
from suites import statuses, whole_runs, write_suite

from spanjudge.formats.case_files import read_cases

pytestmark = pytest.mark.frameworks

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv" / "recipes" / "bin" / "python"
BETTER = "You handle refunds. Refund only what is left of the order's total."
REQUEST = "I want my money back for order 7."


def model(request):
    """The agent refunds the whole total unless its prompt is the better one. It plays the customer too."""
    system, *messages = request["messages"]
    if system["content"].startswith("A model played"):
        return Reply(json.dumps({"reason": "", "left_script": False, "quote": ""}))
    if system["content"].startswith("You play"):
        return Reply(json.dumps(customer(json.loads(messages[0]["content"]))))
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not any("7" in message["content"] for message in messages if message["role"] == "user"):
        return Reply("Which order is it?")
    if not results:
        return Reply(calls=[("get_order", {"order": 7})])
    if len(results) == 1:
        return Reply(calls=[("refund", {"order": 7, "amount": 25 if system["content"] == BETTER else 40})])
    return Reply(f"Done: {results[-1]}.")


def customer(asked):
    said = [message["content"] for message in asked["conversation"]]
    if asked["waiting_for_approval"]:
        return {"action": "approve", "text": ""}
    if said and said[-1].startswith("Done"):
        return {"action": "goal_met", "text": "It says that it is done."}
    return {"action": "say", "text": asked["script"]["facts"][0] if said else "I want my money back."}


@pytest.fixture
def environment(tmp_path):
    shutil.copytree(ROOT / "examples" / "refunds", tmp_path, dirs_exist_ok=True)
    with scripted_model(model) as server:
        yield real_agents.clean_environment(
            tmp_path / "home", server.url, OPENAI_BASE_URL=f"{server.url}/v1", OPENAI_API_KEY="dummy"
        )


def test_a_simulated_customer_answers_the_question_and_the_approval(cli, environment):
    cli("run", "suite.yaml", env=environment | {"AGENT_PYTHON": str(PYTHON), "REFUND_PROMPT": BETTER})
    runs = whole_runs(cli)
    assert [run.stop_reason for run in runs] == [None, "paused", None]
    assert [statuses(run) for run in runs] == [{}, {}, {"trajectory": "pass"}]
    assert runs[-1].metadata["simulated_user"]["ended"] == "goal_met"
    assert [(call.name, call.state) for call in runs[-1].tool_calls] == [("refund", "done")]
    assert [(run.gaps, run.disagreements) for run in runs] == [([], [])] * 3
    assert [run.usage.llm_calls for run in runs] == [1, 2, 1]
    assert (cli.folder / "shop.log").read_text() == "get_order 7\nrefund 7 25\n"


def test_a_failure_in_production_becomes_a_case_that_only_the_better_prompt_passes(cli, environment):
    exporting = environment | {"OTEL_EXPORTER_OTLP_ENDPOINT": cli.serve().http}
    program = [PYTHON, "agent.py", REQUEST, "yes"]
    subprocess.run(program, cwd=cli.folder, env=exporting, check=True, timeout=120, capture_output=True)
    eventually(lambda: [bool(run.output) for run in whole_runs(cli)][1:] == [True])
    (log := cli.folder / "shop.log").unlink()
    paused, resumed = whole_runs(cli)
    assert resumed.output == "Done: refunded 40."
    cli("label", resumed.id, "fail", "--note", "15 had been refunded already")

    cli("cases", "from-runs", "--where", f"id:{resumed.id}", "--record-tools", "-o", "cases.yaml")
    (whole,) = read_cases(cli.folder / "cases.yaml")
    assert whole.turns[0] == REQUEST and len(whole.turns) == 2 and not whole.history
    assert [tool["name"] for tool in whole.tools] == ["get_order", "refund"]
    assert [(tool.name, tool.arguments) for tool in whole.recorded_tools] == [
        ("get_order", {"order": 7}),
        ("refund", {"order": 7, "amount": 40}),
    ]
    assert whole.system.startswith("You handle refunds. Look")
    (origin,) = whole.origin
    assert (origin.run, origin.answer, origin.reason) == (
        resumed.id,
        resumed.output,
        "15 had been refunded already",
    )
    assert not origin.lacks

    step = str(paused.tool_calls[-1].step)
    made = ("cases", "from-runs", "--where", f"id:{paused.id}", "--record-tools", "--from-step", step)
    cli(*made, "-o", "cases.yaml", "--append")
    right = [{"name": "refund", "arguments": {"order": 7, "amount": 25}}]
    cases = [case.model_dump(exclude_defaults=True) for case in read_cases(cli.folder / "cases.yaml")]
    cases = [case | {"expected_tools": right} for case in cases]
    assert [message["role"] for message in cases[1]["history"]] == ["user", "assistant", "tool"]

    graph = {"type": "python", "function": "agent:answer", "python": str(PYTHON), "replay": "context"}
    bare = {"type": "openai", "url": environment["OPENAI_BASE_URL"], "model": "gpt-4o-mini"}
    agents = {
        "old": graph,
        "new": graph | {"env": {"REFUND_PROMPT": BETTER}},
        "bare-old": bare,
        "bare-new": bare | {"system": BETTER},
    }
    cli("run", write_suite(cli.folder, agents, cases, "replay.yaml"), env=environment)
    scores = {
        name: agent["scores"]["trajectory"] for name, agent in cli.json("report", "trial")["agents"].items()
    }
    assert {name: (score["pass"], score["fail"]) for name, score in scores.items()} == {
        "old": (0, 2),
        "new": (2, 0),
        "bare-old": (0, 2),
        "bare-new": (2, 0),
    }
    for run in whole_runs(cli, f"case_id:{cases[1]['id']}"):  # The history's call is not this run's.
        assert [call.name for call in run.tool_calls] == ["refund"]
    assert not log.exists()
