"""Launches and re-evaluations show their progress, can be cancelled, and never seem to run for ever."""

import subprocess

import pytest
from clocks import SkippingClock
from processes import PROGRAM, eventually
from rescoring import evaluators_file, numbered_runs
from suites import python_agent, write_suite

from spanjudge.project.jobs import list_jobs
from spanjudge.project.launches import find_launch

pytestmark = pytest.mark.slow

HANGING = """
    import os, time

    def answer(prompt):
        if prompt == "Two" and os.environ.get("HANG"):
            time.sleep(200)
        return "Done"

    def check(run):
        time.sleep(200)
"""


@pytest.fixture
def start(cli, monkeypatch):
    started = []

    def start(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("HANG", "1")
            started.append(subprocess.Popen([*PROGRAM, *arguments], cwd=cli.folder, stderr=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def half_done(cli, project, start):
    cases = [{"id": text.lower(), "input": text} for text in ("One", "Two")]
    suite = write_suite(cli.folder, {"mine": python_agent(cli.folder, HANGING)}, cases)
    process = start("run", suite)
    eventually(lambda: [job.progress.done for job in list_jobs(project, 9)] == [1])
    assert find_launch(project, "trial").state == "running"
    return process


def test_a_killed_launch_is_seen_to_have_ended(project, half_done):
    half_done.kill()
    project.clock = SkippingClock()
    project.clock.ahead += 60
    assert (list_jobs(project, 9)[0].state, find_launch(project, "trial").state) == ("lost", "interrupted")


def test_another_process_cancels_a_launch_which_can_then_be_resumed(cli, project, half_done):
    assert cli.lines("jobs", "list") == []
    (job,) = cli.lines("jobs", "list", "--all")
    assert (job["kind"], job["name"], job["progress"]) == ("launch", "trial", {"done": 1, "total": 2})
    cli("jobs", "cancel", job["id"][:6])
    assert half_done.wait(60) == 130 and b"--resume does the rest" in half_done.stderr.read()
    assert "its state is cancelled" in cli.complaint("jobs", "cancel", job["id"])
    cli("run", "suite.yaml", "--resume")
    shown = cli("jobs", "show", job["id"]).stdout
    assert "launch of trial" in shown and "2 of 2" in shown
    assert find_launch(project, "trial").state == "done"


def test_another_process_cancels_a_reevaluation(cli, project, start):
    numbered_runs(project.store, 3)
    file = evaluators_file(cli.folder, {"type": "python", "function": "checks:check"}, code=HANGING)
    process = start("reevaluate", "--evaluators", file)
    cli("jobs", "cancel", eventually(lambda: list_jobs(project, 9))[0].id)
    assert process.wait(60) == 130
    assert [job["state"] for job in cli.lines("jobs", "list")] == ["cancelled"]
