"""From an experiment to a verdict on it, as a team's CI and its tests would go."""

import asyncio
import json
import subprocess
import sys

import pytest
from made_runs import call, made_run, stored
from scripted_judge import opinion, refusal, scripted_judge

from spanjudge.formats.case_files import read_cases
from spanjudge.jobs import api
from spanjudge.model import BadInput, Score

SUITE = """
name: echo
agents:
  bot: {type: python, function: "echoing:answer"}
cases: cases.csv
"""
AGENT = "import os\ndef answer(prompt): return 'no idea' if os.environ.get('BROKEN') else prompt\n"


@pytest.fixture
def suite(tmp_path, monkeypatch):
    (tmp_path / "suite.yaml").write_text(SUITE)
    (tmp_path / "echoing.py").write_text(AGENT)
    (tmp_path / "spanjudge.yaml").write_text("span_wait: 0")
    rows = "".join(f"c{n};word{n};word{n}\n" for n in range(5))
    (tmp_path / "cases.csv").write_text(f"ID;Input;Expected contains\n{rows}", encoding="utf-16")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "suite.yaml"


def test_ci_compares_with_an_export_after_its_store_is_gone(cli, suite):
    assert "The gate passed" in cli("run", suite, "--fail-under", "100%").stdout
    (cli.folder / "baseline.jsonl").write_text(cli("runs", "export", "--where", "experiment:echo").stdout)
    flags = [
        "--store",
        "fresh",
        "--baseline",
        "baseline.jsonl",
        "--junit",
        "out/j.xml",
        "--markdown",
        "out/s.md",
    ]
    gate = cli.json("run", suite, *flags, env={"BROKEN": "1"}, code=1)["gate"]
    contains = gate["comparisons"][0]["scores"]["contains"]
    assert (gate["passed"], contains["verdict"], len(contains["flipped"])) == (False, "worse", 5)
    assert 'failures="6"' in (cli.folder / "out/j.xml").read_text()
    assert '`the answer is "no idea", not "word0"`' in (cli.folder / "out/s.md").read_text()
    assert "cases that got better (5)" in cli("compare", "echo", "baseline.jsonl", "--store", "fresh").stdout
    assert "no earlier experiment" in cli.complaint("report", "echo", "--baseline", "echo")
    assert "is no file" in cli.complaint("run", suite, "--baseline", "absent.jsonl")


def test_the_python_api_runs_gates_and_compares_with_the_launch_before(suite, monkeypatch):
    with api.open_project() as project:
        first = api.run_suite(project, suite, trials=2)
        assert first.agents["bot"].scores["contains"].pass_hat_k == {"1": 1, "2": 1}
        assert api.gate(project, "echo", fail_under=1)
        monkeypatch.setenv("BROKEN", "1")
        api.run_suite(project, suite)
        assert "worse than the baseline" in str(api.gate(project, "echo", baseline="echo"))
        assert api.compare(project, first.experiment_id, "echo")[0].scores["contains"].difference == -1
        with pytest.raises(BadInput, match="did you mean 'c1'"):
            api.run_case(project, "bot", "c11", suite=suite)

        async def in_a_notebook():
            return api.run_case(project, str.upper, {"input": "hi", "expected_output": "HI"})

        (run,) = asyncio.run(in_a_notebook())
        assert run.scores["equals"].status == "pass"
        assert api.score_run(project, run, [{"type": "regex", "pattern": "^H"}])["regex"].status == "pass"
        assert set(project.store.get_run(run.id).scores) == {"equals", "regex"}


@pytest.mark.slow
def test_the_pytest_fixture_fails_with_the_explanation(suite):
    (suite.parent / "test_bot.py").write_text(
        "def test_right(spanjudge): assert spanjudge.check('bot', 'c1', suite='suite.yaml').output\n"
        "def test_wrong(spanjudge):\n"
        "    spanjudge.check(lambda p: 'Rome', {'input': '?', 'expected_contains': 'Oslo'})\n"
        "def test_empty(spanjudge): spanjudge.check(lambda p: 'Rome', 'Capital?')\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True, check=False)
    assert "2 failed, 1 passed" in done.stdout, done.stdout
    assert 'contains: fail: the answer (step 1) lacks "Oslo": "Rome"' in done.stdout
    assert "Nothing was checked" in done.stdout


def test_a_commands_verdict_outlives_its_workspace(cli, suite):
    (cli.folder / "repo").mkdir()
    written = {
        "agents": {"coder": {"type": "command", "command": ["sh", "-c", "cat > answer.txt; echo done"]}},
        "cases": [{"id": word, "input": word, "workspace": "repo"} for word in ("right", "wrong")],
        "evaluators": [
            {"type": "command", "command": "grep right answer.txt || { echo 1 test failed; exit 3; }"},
            {"type": "command", "name": "hangs", "command": ["sleep", 60], "timeout": 0.1},
            {"type": "command", "name": "absent", "command": ["no-such-program"]},
        ],
    }
    suite.write_text(json.dumps(written))
    with api.open_project() as project:
        api.run_suite(project, suite)
        (run,) = project.store.find_runs(project.store.parse("case_id:wrong"))
        assert run.scores["command"].explanation.endswith("exited with 3: 1 test failed")
        assert (run.scores["hangs"].status, run.scores["absent"].status) == ("fail", "error")
        assert api.score_run(project, run, written["evaluators"][:1])["command"].status == "fail"
        assert api.score_run(project, run, [{"type": "command", "command": "true"}]) == {}
        assert api.report(project, "suite").agents["coder"].scores["command"].pass_rate == 0.5


def test_labels_calibration_and_cases_from_production(cli, suite):
    with api.open_project() as project:
        asked = 'Say ${HOME}: "no"\n\tand 007'
        run, _ = stored(
            project, *(made_run(call("a"), input=asked, scores={"j": Score(status="pass")}) for _ in "12")
        )
    cli("label", run.id[:8], "FAIL", "--note", "[red]Wrong city\x1b[2J")
    shown = cli("calibrate", "j", "--against", "human").stdout
    assert "1 false passes" in shown and "[red]Wrong city\\x1b[2J" in shown
    shown = cli("report", "--where", "agent:bot", "--fail-under", "1").stdout
    assert "2, of which 0 failed" in shown
    cli("cases", "from-runs", "--where", "scores.human.status:fail", "--expect", "tools", "-o", "new.yaml")
    (case,) = read_cases(cli.folder / "new.yaml")
    assert (case.input, case.expected_tools[0].name) == (asked, "a")
    assert cli.lines("cases", "list", "new.yaml")[0]["id"] == f"run-{run.id[:16]}"


def test_doctor_asks_the_judge(cli):
    with scripted_judge(opinion(("met", 1, "France is Paris")), refusal(404, "no such model")) as server:
        (cli.folder / "spanjudge.yaml").write_text(
            f"judge: {{model: 'openai:x', base_url: '{server.url}/v1'}}"
        )
        assert (
            cli.json("doctor")["checks"][-1]["message"] == "openai:x passed a right answer, with a true quote"
        )
        assert "no such model" in cli.json("doctor", code=3)["checks"][-1]["message"]
