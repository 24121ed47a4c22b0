import asyncio
import json
import subprocess

import pytest
from building import said
from clocks import SkippingClock
from loopback import Response, refusing
from made_runs import made_run
from processes import PROGRAM, eventually
from rescoring import CENT, GOOD, JUDGE, PRICES, evaluators_file, judge_at, numbered_runs, shown
from scripted_judge import refusal, scripted_judge
from store_proxy import PASS, store_proxy
from traces import agent_trace, put_runs, span, stored

from spanjudge.analysis.experiments.report import report
from spanjudge.enrich.settings import Price
from spanjudge.model.errors import BadInput, Unreachable
from spanjudge.model.score import score_id
from spanjudge.project import jobs
from spanjudge.project.project import open_project
from spanjudge.project.suite import load_suite
from spanjudge.scoring.labels import label_run
from spanjudge.scoring.reevaluation import rescoring
from spanjudge.scoring.reevaluation.launch import Options, reevaluate
from spanjudge.scoring.reevaluation.selection import Shard, is_sampled
from spanjudge.store.opensearch import point_in_time


def ending_in(digits):
    return {"type": "regex", "name": "ends", "pattern": f"[{digits}]$"}


@pytest.fixture
def launch(tmp_path):
    def launch(project, *evaluators, judge=None, **options):
        suite = load_suite(evaluators_file(tmp_path, *evaluators, judge=judge), project.settings)
        return asyncio.run(reevaluate(project, suite, Options(**options)))

    return launch


@pytest.fixture
def local(tmp_path):
    """For what does not depend on the store."""
    with open_project(tmp_path / "store") as project:
        project.settings.prices = {name: Price(**price) for name, price in PRICES.items()}
        yield project


def counts(job):
    return job.matched, job.scored, job.unchanged, job.errors


def flips(job):
    return {(change.before, change.after): change.runs for change in job.changes if change.is_flip}


def test_a_new_version_flips_verdicts_and_the_old_one_comes_back_for_free(project, launch):
    first, *_ = numbered_runs(project.store, 10)
    assert counts(launch(project, ending_in("0-4"))) == (10, 10, 0, 0)
    assert counts(launch(project, ending_in("0-4"))) == (10, 0, 10, 0)

    changed = launch(project, ending_in("3-5"))
    assert (counts(changed), flips(changed)) == ((10, 10, 0, 0), {("pass", "fail"): 3, ("fail", "pass"): 1})
    assert project.store.count_runs(project.store.parse("scores.ends.status:pass")) == 3
    assert sorted(record.score.status for record in project.store.read_scores([first.id])) == ["fail", "pass"]
    assert jobs.get_job(project, changed.id[:8]).model_dump() == changed.model_dump()

    back = launch(project, ending_in("0-4"))
    assert (counts(back), back.restored) == ((10, 0, 10, 0), 10)
    assert project.store.get_run(first.id).scores["ends"].status == "pass"
    kept = score_id(first.id, "ends", changed.evaluators["ends"])
    assert [record.id for record in project.store.get_scores([kept, f"{first.id}/none"])] == [kept]


def test_a_report_counts_only_the_newest_version(local, launch):
    numbered_runs(local.store, 10)
    launch(local, ending_in("0-9"))
    launch(local, ending_in("x"), where=f"id:({1:032x} OR {2:032x})")
    score = report(local).agents["bot"].scores["ends"]
    assert (score.passed, score.failed, score.missing, score.versions) == (0, 2, 8, 2)


def test_a_run_that_grows_while_it_is_scored_keeps_its_spans_and_is_scored_again(project, launch):
    def answer(request):
        stored(project, late)
        return GOOD

    put = {"gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]'}
    put["gen_ai.output.messages"] = (
        '[{"role": "assistant", "parts": [{"type": "text", "content": "Answer"}]}]'
    )
    *_, root = spans = agent_trace(attributes=put)
    stored(project, spans)
    called = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look"}
    late = [span(root.trace_id, parent=root.span_id, attributes=called)]
    with scripted_judge(answer) as judge:
        options = {"judge": judge_at(judge)}
        launch(project, JUDGE, **options)
        run = project.store.get_run(root.trace_id)
        assert (run.span_count, run.scores["judge"].stale) == (4, True)
        assert counts(launch(project, JUDGE, **options)) == (1, 1, 0, 0)
    assert not project.store.get_run(root.trace_id).scores["judge"].stale


def test_the_runs_are_those_that_matched_at_the_start(project, launch, monkeypatch):
    monkeypatch.setattr(point_in_time, "PAGE", 4)
    monkeypatch.setattr(rescoring, "_READ", 3)
    runs = numbered_runs(project.store, 10)
    ids = project.store.run_ids()
    first = next(ids)
    numbered_runs(project.store, 2, first=10)
    project.store.delete_traces([runs[-1].id])
    assert [first, *ids] == [run.id for run in runs]
    assert counts(launch(project, ending_in("0"), where="NOT scores.ends.status:*")) == (11, 11, 0, 0)


def test_listing_outlives_an_expired_point_in_time(opensearch, opensearch_url, monkeypatch):
    monkeypatch.setattr(point_in_time, "PAGE", 3)
    points = []

    def expire_the_first(request):
        if request.path.startswith("/_search?"):
            points.append(request.json["pit"]["id"])
            if len(points) == 2:
                opensearch.request("DELETE", "/_search/point_in_time", json={"pit_id": points[:1]})
        return PASS

    with store_proxy(opensearch_url) as proxy, open_project(proxy.url) as project:
        runs = numbered_runs(project.store, 10)
        proxy.fault = expire_the_first
        assert list(project.store.run_ids()) == [run.id for run in runs]
    still_open = opensearch.get("/_search/point_in_time/_all").json().get("pits", [])
    assert len(set(points)) == 2 and not set(points) & {point["pit_id"] for point in still_open}


def test_a_job_waits_for_a_store_that_falters(opensearch, opensearch_url, launch):
    failures = [Response({"error": "restarting"}, 503)] * 2
    with store_proxy(opensearch_url) as proxy, open_project(proxy.url) as project:
        numbered_runs(project.store, 3)
        project.clock = SkippingClock()
        proxy.fault = lambda request: failures.pop() if failures and b'"run_id"' in request.body else PASS
        assert counts(launch(project, ending_in("0"))) == (3, 3, 0, 0)
        assert not failures and len(shown(project.store, "ends")) == 3


def test_shards_divide_a_sample_that_depends_on_ids_alone(local, launch):
    runs = numbered_runs(local.store, 400)
    parts = [launch(local, ending_in("0"), sample=0.5, shard=Shard(place, 3)) for place in range(3)]
    sampled = {run.id for run in runs if is_sampled(run.id, 0.5)}
    assert shown(local.store, "ends").keys() == sampled and 160 < len(sampled) < 240
    assert sum(part.matched for part in parts) == len(sampled)
    assert all(part.scored == part.matched > 40 for part in parts)
    assert launch(local, ending_in("0"), sample=0.1).scored == 0


def test_a_dry_run_prices_the_work_and_a_limit_stops_it_in_time(local, launch):
    numbered_runs(local.store, 30)
    with scripted_judge(GOOD) as server:
        judge = judge_at(server, concurrency=16)
        plan = launch(local, JUDGE, judge=judge, dry_run=True)
        assert (plan.scored, plan.usage.llm_calls) == (30, 30) and 0.1 < plan.usage.cost_usd < 0.9
        assert not (server.requests or shown(local.store, "judge") or jobs.list_jobs(local, 9))

        # The model costs more than the estimate says, and many calls could be under way.
        local.settings.prices = {"referee": Price(input=10, output=0)}
        stopped = launch(local, JUDGE, judge=judge, max_cost=12.5 * CENT)
        assert (stopped.state, stopped.scored, len(server.requests)) == ("stopped", 12, 12)
        assert stopped.usage.cost_usd == pytest.approx(12 * CENT)

        assert launch(local, JUDGE, judge=judge, max_cost=10 * CENT, shard=Shard(0, 4)).scored <= 2
        assert launch(local, JUDGE, judge=judge, max_cost=1).state == "done"
        assert len(server.requests) == 30


def test_a_limit_needs_a_price(local, launch):
    numbered_runs(local.store, 2)
    with scripted_judge(GOOD) as server, pytest.raises(BadInput, match="`prices`"):
        launch(local, JUDGE, judge=judge_at(server, model="openai:homemade"), max_cost=5)
    assert not server.requests and jobs.list_jobs(local, 1)[0].state == "failed"


def test_errors_are_tried_again_and_a_dead_judge_ends_the_job(local, launch):
    numbered_runs(local.store, 3)
    with scripted_judge("No JSON.", GOOD) as server:
        assert counts(launch(local, JUDGE, judge=judge_at(server))) == (3, 3, 0, 1)
        assert counts(launch(local, JUDGE, judge=judge_at(server))) == (3, 1, 2, 0)
    numbered_runs(local.store, 300, first=3)
    with refusing() as url, pytest.raises(Unreachable, match=r"does not answer.*cannot be reached"):
        launch(local, JUDGE, judge={"model": "openai:referee", "base_url": url, "retries": 0})
    assert len(shown(local.store, "judge")) < 60


@pytest.mark.parametrize("runs", [3, 100])
def test_a_judge_that_refuses_its_key_fails_the_job_and_good_verdicts_stay(local, launch, runs):
    numbered_runs(local.store, runs)
    with scripted_judge(GOOD) as server:
        launch(local, JUDGE, judge=judge_at(server))
    with scripted_judge(refusal(401, "bad key")) as server, pytest.raises(Unreachable, match="answered 401"):
        launch(local, JUDGE | {"rubric": ["Is kind"]}, judge=judge_at(server))
    job = jobs.list_jobs(local, 1)[0]
    assert job.state == "failed" and "bad key" in job.cause and len(server.requests) < 50
    assert list(shown(local.store, "judge").values()) == ["pass"] * runs


def test_a_turn_that_the_new_version_leaves_alone_loses_its_score(local, launch):
    played = {
        "case": {"id": "c", "input": None, "turns": ["a", "b"]},
        "conversation_id": "1",
        "experiment": "e",
    }
    first, _ = put_runs(local.store, *(made_run(output=f"Answer {n}", turn=n, **played) for n in (0, 1)))
    launch(local, ending_in("1"))
    launch(local, ending_in("1") | {"turns": "final"})
    rate = report(local, "e").agents["bot"].scores["ends"]
    assert (rate.passed, rate.missing, local.store.get_run(first.id).scores) == (1, 0, {})
    launch(local, ending_in("1"))
    assert local.store.get_run(first.id).scores["ends"].status == "fail"


def test_a_retired_score_decides_nothing_also_after_a_rebuild_and_can_come_back(project, launch, cli):
    stored(project, agent_trace(attributes={"gen_ai.output.messages": said("assistant", "No. 7")}))
    launch(project, ending_in("1"))
    launch(project, ending_in("7") | {"name": "renamed"})
    assert cli.json("scores", "retire", "ends") == {"retired": 1}
    cli("runs", "rebuild")
    (run,) = project.store.find_runs(project.store.parse("verdict:pass"))
    assert list(run.scores) == ["renamed"]
    assert "no matching run has a score 'ends'" in cli.complaint("scores", "retire", "ends")
    assert launch(project, ending_in("1")).restored == 1


def test_an_evaluator_cannot_take_the_name_of_peoples_verdicts(local, launch):
    (run,) = numbered_runs(local.store, 1)
    label_run(local, run.id, False, name="review", note="Wrong city")
    for name in ("human", "feedback", "review"):
        with pytest.raises(BadInput, match=f"'{name}' is the name of"):
            launch(local, ending_in("0") | {"name": name})
    assert local.store.get_run(run.id).scores["review"].explanation == "Wrong city"


def test_editing_a_module_that_a_check_imports_makes_its_scores_again(cli, tmp_path):
    with open_project(tmp_path / ".spanjudge") as project:
        numbered_runs(project.store, 1)
    code = "from rules.limits import MOST\ndef short(run): return len(run.output) < MOST"
    file = evaluators_file(tmp_path, {"type": "python", "function": "checks:short"}, code=code)
    (tmp_path / "rules").mkdir()
    for most, scored in ((100, 1), (100, 0), (1, 1)):
        (tmp_path / "rules" / "limits.py").write_text(f"MOST = {most}")
        assert cli.json("reevaluate", "--evaluators", file)["scored"] == scored


HANGING = """
    import os, pathlib, time

    def even(run):
        number = int(run.output.split()[1])
        if number >= 20 and os.environ.get("HANG"):
            time.sleep(120)
        with open("calls", "a") as calls:
            print(number, file=calls)
        print("a stray line")
        return number % 2 == 0
"""


@pytest.mark.slow
def test_a_killed_job_loses_only_the_calls_in_flight(cli, project, store, monkeypatch):
    numbered_runs(store, 30)
    file = evaluators_file(cli.folder, {"type": "python", "function": "checks:even"}, code=HANGING)
    with monkeypatch.context() as patch:
        patch.setenv("HANG", "1")
        killed = subprocess.Popen([*PROGRAM, "reevaluate", "--evaluators", file], cwd=cli.folder)
    try:
        eventually(lambda: len(shown(store, "python")) == 20)
    finally:
        killed.kill()
        killed.wait()
    resumed = cli.json("reevaluate", "--evaluators", file)
    assert resumed == {"matched": 30, "scored": 10, "unchanged": 20, "errors": 0}
    assert sorted(map(int, (cli.folder / "calls").read_text().split())) == list(range(30))
    project.clock = SkippingClock()
    project.clock.ahead += 60
    assert [job.state for job in jobs.list_jobs(project, 9)] == ["done", "lost"]


def test_the_commands_show_estimates_flips_and_jobs(cli, launch):
    with open_project(cli.folder / ".spanjudge") as project:
        put_runs(project.store, made_run(id="ab" * 16, output="Answer 1"))
        launch(project, ending_in("1"))
    file = evaluators_file(cli.folder, ending_in("2"))
    plan = cli.json("reevaluate", "--evaluators", file, "--dry-run")
    assert (plan["scored"], plan["estimate"]["runs"], plan["estimate"]["cost_usd"]) == (0, 1, 0)
    summary = cli("reevaluate", "--evaluators", file).stdout
    assert ["ends", "pass", "fail", "1", "ab" * 6] in [line.split() for line in summary.splitlines()]
    newest, _ = cli.lines("jobs", "list")
    assert summary in cli("jobs", "show", newest["id"]).stdout
    assert "I from 0 to N-1" in cli.complaint("reevaluate", "--evaluators", file, "--shard", "4/4")
    assert "0.1 is a tenth" in cli.complaint("reevaluate", "--evaluators", file, "--sample", "10")


def test_the_command_says_why_no_run_matched(cli):
    command = ("reevaluate", "--evaluators", evaluators_file(cli.folder, ending_in("2")))
    assert cli(*command).stderr == "No runs in .spanjudge yet.\n"
    with open_project(cli.folder / ".spanjudge") as project:
        put_runs(project.store, made_run(id="ab" * 16))
    missed = cli(*command, "--where", "agent:nobody", "--json")
    assert missed.stderr == "No runs match --where 'agent:nobody', of the 1 in .spanjudge.\n"
    assert json.loads(missed.stdout)["matched"] == 0
    assert "falls in this --sample" in cli(*command, "--sample", "1e-9", "--dry-run").stderr
