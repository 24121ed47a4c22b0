"""The functions that do what commands do, and how their results show in a notebook."""

import asyncio
import json
import signal
import threading

import pytest
from IPython.core.formatters import DisplayFormatter
from loopback import Response, serving
from made_runs import made_run
from rescoring import PRICES, evaluators_file, judge_at
from scripted_judge import opinion, scripted_judge
from sites import called, trial
from traces import put_runs
from troubles import crashed

from spanjudge.jobs import api
from spanjudge.jobs.blocking import finish
from spanjudge.model import BadInput

MARKUP = "<img src=x onerror=alert(1)>\x1b"


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    projects = []

    def open_with(**settings):
        (tmp_path / "spanjudge.yaml").write_text(json.dumps(settings))
        projects.append(api.open_project())
        return projects[-1]

    yield open_with
    for project in projects:
        project.store.close()


def shown(result):
    """What a notebook is sent: the plain text, and the HTML."""
    forms, _ = DisplayFormatter().format(result)
    assert "<img" not in forms["text/html"] and "\x1b" not in forms["text/html"] + forms["text/plain"]
    assert "<table>" in forms["text/html"]
    return " ".join(forms["text/plain"].split())


def test_diagnose_estimates_and_then_diagnoses(opened):
    project = opened()
    run, _ = put_runs(project.store, crashed("KeyError: 'x'", steps=called("look")), {})
    dry = api.diagnose(project, dry_run=True)
    assert (dry.matched, dry.scored, dry.estimate.runs, api.get_run(project, run.id).diagnosis) == (
        1,
        0,
        1,
        None,
    )
    assert "It would take" in shown(dry)
    assert (api.diagnose(project).scored, api.diagnose(project).unchanged) == (1, 1)
    assert "Diagnosis: agent_crash" in shown(api.get_run(project, run.id))
    for bad in ({"sample": 0}, {"max_cost": -1}, {"shard": "2/2"}):
        with pytest.raises(BadInput):
            api.diagnose(project, **bad)


def test_a_judge_is_run_calibrated_and_tuned(opened, tmp_path):
    def reply(request):
        system, asked = (message["content"] for message in request.json["messages"])
        if "You write what the judge must know" in system:
            return {"guidelines": ["Promise no day."], "examples": []}
        fails = "Promise no day." in system and "Friday" in asked.partition("<run>")[2]
        return opinion(("not_met" if fails else "met", 1, "Answer"))

    runs = [made_run(output=f"Answer {n}" + ", by Friday" * (n % 2), case={"id": f"c{n}"}) for n in range(24)]
    with scripted_judge(reply) as server:
        project = opened(judge=judge_at(server), prices=PRICES)
        for run in put_runs(project.store, *runs):
            api.label_run(project, run.id, "Friday" not in run.output)
        judge = {"type": "judge", "name": "good", "rubric": ["The answer is acceptable"]}
        done = api.reevaluate(project, evaluators_file(tmp_path, judge))
        tuned = api.tune(project, "good", output="rules.yaml")
    assert (done.state, done.scored, done.usage.llm_calls) == ("done", 24, 24)
    assert (tuned.before.agreement, tuned.after.agreement) == (0.5, 1)
    assert "Promise no day." in (tmp_path / "rules.yaml").read_text() and "after 100.0%" in shown(tuned)
    assert "12 true passes 12 false passes" in shown(api.calibrate(project, "good", "human"))


def test_alerts_are_listed_and_tested(opened):
    with serving(lambda _: Response({})) as server:
        rule = {"name": "quiet", "when": "silence", "notify": server.url.replace("http", "json")}
        project = opened(alerts=[rule])
        assert "quiet silence ok" in shown(api.alerts(project))
        assert "quiet json True" in shown(api.send_test_alerts(project, "quiet"))
    assert len(server.requests) == 1
    with pytest.raises(BadInput, match="did you mean 'quiet'"):
        api.send_test_alerts(project, "quite")


def test_results_show_as_tables_in_which_recorded_text_stays_text(opened):
    project, failure = opened(), called(MARKUP, failed=True, error=MARKUP)
    runs = [trial(agent, f"{MARKUP}{n}", agent == "v1", *failure) for agent in ("v1", "v2") for n in range(4)]
    put_runs(project.store, *runs)
    assert "v2 check 0 4 0 0 0.0%" in shown(api.report(project, "shop"))
    assert "-100.0 points" in shown(api.compare(project, "shop/v1", "shop/v2"))
    assert "candidate agent:v2: 4 runs" in shown(api.compare_runs(project, "agent:v1", "agent:v2"))
    assert "The gate failed" in shown(api.gate(project, "shop", fail_under=0.9))
    assert "\\x1b 8 0" in shown(api.stats(project, by="tool"))
    findings = api.findings(project)
    assert findings[0].id in shown(findings) and "example run" in shown(
        api.get_finding(project, findings[0].id)
    )
    assert repr(api.findings(project, where="agent:nobody")) == "[]"


def test_a_long_run_shows_briefly():
    run = made_run(output="x" * 100_000)
    run.steps *= 2500
    assert "And 4,900 more." in shown(run) and len(run._repr_html_()) < 100_000


def test_interrupting_a_notebooks_cell_cancels_its_work():
    seen = []

    async def work():
        await asyncio.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            await asyncio.sleep(10)
        except asyncio.CancelledError:
            seen.append("cancelled")

    async def cell():
        with pytest.raises(KeyboardInterrupt):
            finish(work())

    loop = asyncio.new_event_loop()  # As a kernel's: `asyncio.run` would take Ctrl-C for itself.
    loop.run_until_complete(cell())
    loop.close()
    assert seen == ["cancelled"]
