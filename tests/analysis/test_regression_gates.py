"""Gates on cases that broke, on mixed suites and on crashes, and the file of verdicts."""

import pytest
from suites import python_agent, write_suite

AGENT = """
import os

def answer(prompt):
    if prompt in os.environ.get("CRASH", "").split():
        raise RuntimeError("the model is down")
    return "no" if prompt in os.environ.get("BREAK", "").split() else "yes " * 500
"""
CASES = [{"id": f"c{n}", "input": f"c{n}", "expected_contains": "yes"} for n in range(12)]


@pytest.fixture
def suite(tmp_path):
    def write(cases=CASES, **keys):
        return write_suite(tmp_path, {"bot": python_agent(tmp_path, AGENT)}, cases, **keys)

    return write


def test_one_broken_case_fails_the_gate_against_a_small_file(cli, suite, tmp_path):
    file, saved = suite(trials=2), tmp_path / "baseline.jsonl"
    cli("run", file, "--save-baseline", saved)
    first = saved.read_text()
    assert len(first) < 6000
    gated = ("run", file, "--baseline", saved, "--fail-on-regression", "--save-baseline", saved)
    (same,) = cli.json(*gated)["gate"]["comparisons"]
    assert not same["changed_cases"] and not same["scores"]["contains"]["evaluator_changed"]
    assert saved.read_text() == first

    cli("run", file, "--baseline", saved, env={"BREAK": "c3"})
    failed = cli(*gated, env={"BREAK": "c3"}, code=1)
    assert "1 case went from always passing to always failing: c3" in failed.stdout
    assert saved.read_text() == first and "was not written" in failed.stderr
    assert "needs a --baseline" in cli.complaint("report", "trial", "--fail-on-regression")


def test_a_case_that_now_always_crashes_fails_the_gate_and_cost_is_shown(cli, suite, tmp_path):
    cli("run", file := suite(), "--save-baseline", "saved.jsonl")
    failed = cli(
        "run", file, "--baseline", "saved.jsonl", "--markdown", "out.md", env={"CRASH": "c3"}, code=1
    )
    assert "1 case went from always passing to always crashing: c3" in failed.stdout
    assert "| p95 latency |" in (tmp_path / "out.md").read_text()


def test_a_skip_for_no_expectation_is_allowed_on_its_own(cli, suite):
    cases = [*CASES[:2], {"id": "other", "input": "x", "expected_output": "no"}]
    gate = ("--fail-under", "contains=1")
    assert "--allow unstated" in cli("run", suite(cases), *gate, code=1).stdout
    cli("report", "trial", *gate, "--allow", "unstated")
    # Nothing shows which tools this agent calls.
    cases = [CASES[0] | {"expected_tools": []}, CASES[1]]
    assert (
        "1 skipped (to accept that: --allow skipped)"
        in cli("run", suite(cases), "--fail-under", "0", "--allow", "unstated", code=1).stdout
    )


def test_crashes_fail_the_gate_and_are_counted_apart(store_location, cli, suite, tmp_path):
    env = {"CRASH": "c0 c1 c2", "BREAK": "c3"}
    shown = cli("run", suite(), "--fail-under", "0.9", "--markdown", "out.md", env=env, code=1).stdout
    assert "8 of 12 pass, and in 3 the agent crashed" in shown
    assert "| 8 | 1 | 0 | 0 | 3 |" in (tmp_path / "out.md").read_text()
    for rate in (
        cli.json("report", "trial")["agents"]["bot"],
        cli.json("stats", "--where", "experiment:trial"),
    ):
        rate = rate["scores"]["contains"]
        assert (rate["pass"], rate["fail"], rate["crashed"], rate["pass_rate"]) == (8, 4, 3, 8 / 12)
