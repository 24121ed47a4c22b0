"""`spanjudge demo`. Its team uses the global tracer, so the command gets a process of its own."""

import os
import re
import shlex
import signal
import subprocess
import time
from collections import Counter

import httpx
import pytest
from processes import PROGRAM, Cli, eventually
from suites import statuses
from traces import agent_trace, stored
from tutorial import PAGE

from spanjudge.findings.views import list_findings
from spanjudge.formats.case_files import read_cases
from spanjudge.project.project import Project, open_project
from spanjudge.project.settings import Settings
from spanjudge.service.demo import week

pytestmark = pytest.mark.slow

DAY = 86_400
KEPT = "issue_refund-when-allowed"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """One that serves, among a user's own modules and variables. Gives its folder and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "evaluators.py").write_text("raise SystemExit('shadowed')")
    env = {name: value for name, value in os.environ.items() if not name.startswith("SPANJUDGE_")}
    env |= {"OTEL_SDK_DISABLED": "true", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "20"}
    command = [*PROGRAM, "demo", "--grpc-port=0", "--http-port=0", "--web-port=0"]
    log = folder / "printed"
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=out) as served,
    ):
        try:
            eventually(lambda: re.search("Open .*\n", log.read_text()) or served.poll() is not None, 120)
            assert served.poll() is None, log.read_text()
            yield folder, log.read_text()
        finally:
            served.send_signal(signal.SIGTERM)
    assert served.returncode == 0, log.read_text()


def runs_in(project, where):
    return list(project.store.find_runs(project.store.parse(where), steps=True))


def test_the_experiment_shows_a_regression_in_runs_with_no_gap(demo):
    folder, printed = demo
    with open_project(folder / ".spanjudge") as project:
        runs = runs_in(project, "experiment:demo")
    failed = {(run.agent, run.case_id) for run in runs if "fail" in statuses(run).values()}
    refused = ("in-transit", "a-day-late", "too-late", "final-sale", "number-later")
    assert failed == {("v2", f"refund-{name}") for name in refused}
    assert "Regression: v2 fails 5 cases that v1 passes" in printed
    assert "worse" in Cli(folder)("compare", "demo/v1", "demo/v2").stdout
    assert all(run.usage.cost_usd and not run.gaps and not run.disagreements for run in runs)
    assert {step.source for run in runs for step in run.steps if step.type == "action"} == {"both"}


def test_the_link_opens_the_overview_of_the_marked_week(demo):
    _, printed = demo
    link = httpx.URL(re.search(r"Open (\S+)", printed)[1])
    assert "sample data" in printed and "scripted model" in printed
    assert link.path == "/overview" and link.fragment.startswith("token=")
    listed = httpx.get(link.copy_with(path="/api/ui/findings"), trust_env=False, timeout=60).json()
    assert [(one["field"], one["value"]) for one in listed["findings"][0]["concentrated_in"]] == [
        ("version", "v2")
    ]


def test_the_printed_commands_lead_from_the_fault_to_its_step_and_to_a_test(demo):
    folder, printed = demo
    cli = Cli(folder)
    show, make, play, remove = (
        shlex.split(line)[1:] for line in re.findall(r"(?m):\n  (.*spanjudge .*)", printed)
    )
    steps, place = cli.json(*show)["steps"], int(re.search(r"brought, at step (\d+)", printed)[1])
    assert (steps[place - 1]["result"]["allowed"], steps[place]["tool_name"]) == (False, "issue_refund")

    assert f"findings cases {make[2]} " in PAGE.read_text(encoding="utf-8")  # The tutorial names it too.
    cli(*make)
    cases = read_cases(folder / "regressions.yaml")
    assert len(cases) == 5 and all(case.recorded_tools and not case.origin[0].lacks for case in cases)
    agents = Cli(folder, own_process=True).json(*play)["agents"]
    assert (agents["v1"]["scores"][KEPT]["pass"], agents["v2"]["scores"][KEPT]["fail"]) == (5, 5)
    assert re.search(r"\b286\b", cli(*remove, "--dry-run").stdout)


def test_the_week_is_whole_and_only_the_second_versions_fault_is_blamed_on_it(demo):
    with open_project(demo[0] / ".spanjudge") as project:
        runs = runs_in(project, week.SAMPLE)
        fault, *others = list_findings(project.store, week.SAMPLE)
        at_fault = {run.id for run in runs_in(project, fault.where)}
    assert f"in its {len(runs)} runs" in demo[1]
    assert all(run.usage.cost_usd and not run.gaps and not run.disagreements for run in runs)
    ages = [(time.time() - run.started_at.timestamp()) / DAY for run in runs]
    assert 0 < min(ages) < 0.5 and 6.5 < max(ages) < 7.1
    steps = [step for run in runs for step in run.steps]
    assert {step.agent for step in steps} >= {"front_desk", "help_desk", "refunds"}
    assert any(run.documents for run in runs) and any(step.kind == "handoff" for step in steps)
    asked = Counter(step.outcome for step in steps if step.type == "approval")
    assert asked["approved"] and asked["denied"] and asked["pending"] == asked["approved"] + asked["denied"]
    assert max(Counter(run.conversation_id for run in runs).values()) > 2
    assert {statuses(run).get("feedback") for run in runs} == {"pass", "fail", None}

    # Counted from the tools' results, apart from the habit. Version 1 pays none of these.
    refused = [run for run in runs if "'allowed': False" in str([call.result for call in run.tool_calls])]
    assert fault.kind == "habit" and not any(run.signals or run.scores.keys() - {"feedback"} for run in runs)
    assert at_fault == {run.id for run in refused if run.version == "v2"}
    assert re.search(r"What changed from v1 to v2\n(.*\n){1,3}.*\+.*Never send a customer", demo[1])
    assert [one.value for one in fault.concentrated_in] == ["v2"] and fault.trend.direction == "rising"
    assert {(one.kind, len(one.concentrated_in)) for one in others} == {("feedback", 0), ("tool_error", 0)}


def test_a_second_week_replaces_the_first(project):
    for visits in (9, 6):
        assert week.why_not_here(project) is None
        week.store_week(project, visits)
        runs = runs_in(project, None)
        assert len({run.conversation_id for run in runs}) == visits
        assert all(not run.gaps for run in runs)


@pytest.mark.own_process
def test_the_week_stays_out_of_a_store_with_real_runs(cli):
    with open_project(cli.folder / ".spanjudge") as project:
        stored(project, agent_trace())
    done = cli("demo", "--no-serve", "--json")
    assert "left out, because" in done.stderr and "holds real runs" in done.stderr
    assert cli.lines("runs", "list", "--where", week.SAMPLE) == []


@pytest.mark.parametrize("key", ["alerts", "live"])
def test_the_week_wakes_nobody_and_calls_no_judge(key, tmp_path):
    rules = {"alerts": {"name": "new", "when": "finding"}, "live": {"name": "all", "evaluators": ["judge"]}}
    with Project(Settings(store=str(tmp_path), **{key: [rules[key]]})) as project:
        assert "alerts or live rules" in week.why_not_here(project)
