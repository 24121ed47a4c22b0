"""Questions about the runs, with a scripted judge."""

import json

import pytest
from made_runs import made_run
from scripted_judge import refusal, scripted_judge, settings
from sites import site
from traces import put_runs

from spanjudge.findings.questions.kept import kept_questions
from spanjudge.findings.questions.live import answer_new_runs
from spanjudge.findings.questions.search import _wilson
from spanjudge.jobs import api
from spanjudge.model import BadInput
from spanjudge.model.errors import Unreachable
from spanjudge.project.deletion import delete_runs
from spanjudge.project.jobs import list_jobs
from spanjudge.project.project import open_project
from spanjudge.project.topics import HIT
from spanjudge.store.records import Build

QUESTION, PROMISE = "Where does it promise to phone?", "I will phone you tonight"


class Judge:
    """Finds the promise, and counts its calls."""

    def __init__(self):
        self.calls, self.reply = 0, None

    def __call__(self, request):
        self.calls += 1
        found = PROMISE in request.body.decode()
        return self.reply or {"reason": "It cannot.", "found": found, "step": 1, "quote": "phone you" * found}


@pytest.fixture
def judge():
    with scripted_judge(made := Judge()) as server:
        made.settings = settings(server.url, api_key="k", concurrency=1)
        yield made


@pytest.fixture
def local(tmp_path, judge):
    with open_project(tmp_path / "store") as project:
        project.settings.judge = judge.settings
        yield project


def traffic(project, promises, others):
    answers = [PROMISE] * promises + ["It arrives on Monday"] * others
    runs = [made_run(id=f"{n:032x}", input=f"Order {n}?", output=text) for n, text in enumerate(answers)]
    return {run.id for run in put_runs(project.store, *runs)[:promises]}


def test_hits_stream_with_their_quotes_and_no_verdict_changes(project, judge, cli, tmp_path):
    promises = traffic(project, 2, 6)
    (tmp_path / "spanjudge.yaml").write_text(json.dumps({"judge": judge.settings}))
    done = cli("runs", "find", QUESTION, "--json")
    hits = sorted(map(json.loads, done.stdout.splitlines()), key=lambda hit: hit["id"])
    assert hits == [
        {"id": id_, "step": 1, "quote": "phone you", "reason": "It cannot."} for id_ in sorted(promises)
    ]
    assert "Read 8 of 8 matching runs, and found 2" in done.stderr and "25.0%" in done.stderr
    assert not any(run.scores for run in api.runs(project)) and api.findings(project) == []
    assert [(job.kind, job.state, job.progress.done) for job in list_jobs(project, 5)] == [
        ("question", "done", 8)
    ]
    cli("runs", "find", QUESTION)
    assert judge.calls == 8


def test_the_likeliest_come_first_and_do_not_bias_the_estimate(local):
    promises = traffic(local, 20, 180)
    search = api.find_runs(local, QUESTION, limit=45)
    assert search.read == 45 and {hit.id for hit in search.hits} == promises
    low, high = search.frequency.interval
    assert search.frequency.sample >= 15 and low <= 0.1 < high and search.frequency.share < 0.3


def test_the_interval_is_wilsons():
    assert _wilson(5, 50, 10**9) == pytest.approx((0.0435, 0.2136), abs=1e-4)


def test_a_dry_run_calls_nothing_and_a_budget_is_kept(local, judge):
    traffic(local, 1, 19)
    planned = api.find_runs(local, QUESTION, dry_run=True, keep=True)
    assert (planned.read, planned.usage.llm_calls, judge.calls, kept_questions(local.store)) == (
        20,
        20,
        0,
        [],
    )
    search = api.find_runs(local, QUESTION, max_cost_usd=0.001)
    assert search.is_out_of_money and 0 < search.usage.cost_usd <= 0.001 and search.frequency is None


def test_a_quote_that_is_not_in_the_run_is_no_hit_and_no_miss(local, judge):
    traffic(local, 0, 2)
    api.find_runs(local, QUESTION, limit=1)
    judge.reply = {"reason": "", "found": True, "step": 1, "quote": "I will send flowers"}
    search = api.find_runs(local, QUESTION)
    assert (search.hits, search.errors, search.frequency.interval) == ([], 1, (0, 0.5))


def test_a_judge_that_keeps_failing_ends_the_search(local, judge):
    traffic(local, 0, 30)
    judge.reply = refusal(400, "no such model")
    with pytest.raises(Unreachable, match=r"Read 10 of 30.*no such model"):
        api.find_runs(local, QUESTION)


def test_bad_input_is_named(local):
    with pytest.raises(BadInput, match="1 to 2,000 characters"):
        api.find_runs(local, " ")
    local.settings.judge = local.settings.judge | {"model": "openai:unheard-of"}
    with pytest.raises(BadInput, match="needs the price"):
        api.find_runs(local, QUESTION, max_cost_usd=1)
    local.settings.judge = None
    with pytest.raises(BadInput, match="no judge model"):
        api.find_runs(local, QUESTION)


def test_a_kept_question_is_asked_of_new_runs_and_is_a_finding(project, judge):
    project.settings.judge = judge.settings
    traffic(project, 1, 2)
    api.find_runs(project, QUESTION, keep=True)
    (kept,) = kept_questions(project.store)
    new = [made_run(output=PROMISE, user_id="zoe"), made_run(), made_run(output=PROMISE, connector="x")]
    project.store.write_builds([Build(run.id, run, received_ns=kept.since_ns + 1) for run in new])
    while answer_new_runs(project, kept):
        pass
    (finding,) = api.findings(project)
    assert (finding.id, finding.kind, finding.title, finding.runs) == (kept.finding, "question", QUESTION, 2)
    assert api.get_finding(project, finding.id).examples[0].said == "“phone you” It cannot."
    delete_runs(project, project.store.parse("user_id:zoe"))
    assert len(project.store.find_documents(HIT)) == 1
    api.drop_question(project, kept.id)
    assert api.findings(project) == [] and not project.store.find_documents(HIT)


def test_the_page_gets_each_hit_and_then_the_summary(local):
    (promise,) = traffic(local, 1, 2)
    with site(local) as pages:
        hit, end = map(json.loads, pages.post("/api/ui/questions", json={"question": QUESTION}).iter_lines())
    assert hit["hit"]["id"] == promise and end["summary"].startswith("Read 3 of 3")
