import json
import threading
from contextlib import ExitStack, contextmanager
from typing import ClassVar

import pytest
from clocks import HastyClock
from made_runs import call, made_run
from made_runs import stored as stored_runs
from processes import eventually
from rescoring import CENT, GOOD, JUDGE, PRICES, judge_at, shown
from scripted_judge import refusal, scripted_judge
from suites import export
from traces import agent_trace, chat, stored

from spanjudge.evaluators import Evaluator, registry
from spanjudge.model.errors import BadInput
from spanjudge.model.evidence import Evidence
from spanjudge.model.values import to_nanos
from spanjudge.project import jobs
from spanjudge.project.project import Project, open_project
from spanjudge.project.settings import load_settings
from spanjudge.scoring.live import backlog, service
from spanjudge.scoring.live.service import LiveScoring
from spanjudge.scoring.reevaluation.selection import is_sampled
from spanjudge.service.builder_process import builder_of
from spanjudge.store.records import Build

JUDGED = {"name": "judged", "evaluators": [JUDGE]}


@pytest.fixture
def clock():
    return HastyClock()


@pytest.fixture
def collector(tmp_path, monkeypatch, clock):
    """Live scoring as `serve` starts it, in a hurry. Gives its project."""
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def collector(*rules, judge=None):
        write_settings(tmp_path, *rules, judge=judge)
        with Project(load_settings(), clock) as project, LiveScoring(project):
            eventually(lambda: jobs.list_jobs(project, 1))
            yield project

    return collector


def write_settings(folder, *rules, judge=None):
    settings = {"live": rules, "judge": judge, "prices": PRICES, "collector": {"settle": 0}}
    (folder / "spanjudge.yaml").write_text(json.dumps(settings, indent=1))


def arrive(project, count, first=0, **fields):
    numbers = range(first, first + count)
    runs = [made_run(id=f"{n + 1:032x}", output=f"Answer {n}", **fields) for n in numbers]
    return {run.id for run in stored_runs(project, *runs)}


def test_a_rule_scores_its_sample_of_new_production_runs(project, collector):
    arrive(project, 10)
    rule = {"name": "half", "where": "agent:bot", "sample": 0.5, "evaluators": ["loops"]}
    with collector(rule):
        arrive(project, 10, 10, experiment="night")
        arrive(project, 10, 20, agent="other")
        sample = {run_id for run_id in arrive(project, 20, 30) if is_sampled(run_id, 0.5)}
        eventually(lambda: jobs.list_jobs(project, 1)[0].scored == len(sample))
    assert shown(project.store, "loops").keys() == sample


def test_a_run_is_scored_once_it_has_settled_and_again_when_it_grows(project, collector):
    with collector({"name": "all", "evaluators": [{"type": "budget", "max_llm_calls": 2}]}):
        *_, root = spans = agent_trace()
        stored(project, spans)
        eventually(lambda: shown(project.store, "budget") == {root.trace_id: "pass"})
        stored(project, [chat(root.trace_id, root.span_id)])
        eventually(lambda: shown(project.store, "budget") == {root.trace_id: "fail"})


def test_a_run_that_is_open_or_has_spans_pending_waits(tmp_path, collector):
    with collector({"name": "all", "evaluators": ["loops"]}) as project:
        pass
    queue, (*chats, root) = (
        backlog.Backlog(project.store, service.load_rules(project)[0], 0, project.clock),
        agent_trace(),
    )
    stored(project, chats)
    assert queue.take(10) == ([], False)
    stored(project, [root])
    project.ingest(Evidence(spans=[chat(root.trace_id, root.span_id)]))
    assert queue.take(10) == ([], True)
    project.store.clear(project.store.markers([root.trace_id]))  # As the builder that queued it does next.
    project.clock.ahead += 3
    assert [marker.trace_id for marker in queue.take(10)[0]] == [root.trace_id]


def test_free_checks_are_made_before_the_first_write_and_the_rest_is_queued(project, collector):
    rules = [
        {"name": "free", "where": "agent:bot", "evaluators": ["loops"]},
        {"name": "by words", "where": "Answer", "evaluators": [{"type": "loops", "name": "again"}]},
        {"name": "earlier", "evaluators": [{"type": "budget", "max_turns": 1}]},
    ]
    with collector(*rules) as serving:
        eventually(lambda: len(jobs.list_jobs(serving, 3)) == 3)
    builder_of(serving)
    (alone,), (turn,) = arrive(serving, 1), arrive(serving, 1, 1, conversation_id="c")
    arrive(serving, 1, 2, agent="other")
    assert shown(serving.store, "loops") == {alone: "pass", turn: "pass"}
    queued = [len(serving.store.pending(2**62, 9, queue=rule.queue)) for rule in service.load_rules(serving)]
    assert queued == [0, 3, 1] and turn not in shown(serving.store, "budget")
    assert {job.rule: job.scored for job in jobs.list_jobs(serving, 3)} == {
        "free": 2,
        "by words": 0,
        "earlier": 2,
    }


def test_collectors_pay_once_share_a_budget_and_start_each_day_afresh(project, collector, clock):
    rule = JUDGED | {"daily_budget_usd": 8.5 * CENT}
    with scripted_judge(GOOD) as judge, ExitStack() as stack:
        uncached = judge_at(judge, cache=False)
        with collector(rule, judge=uncached):
            stack.enter_context(collector(rule, judge=uncached))
            arrive(project, 5)
            eventually(lambda: jobs.list_jobs(project, 1)[0].scored == 5)
        arrive(project, 10, 5)  # The second has taken over.
        eventually(lambda: jobs.list_jobs(project, 1)[0].state == "stopped")
        assert len(judge.requests) == jobs.list_jobs(project, 1)[0].scored == 8

        clock.ahead += 86_400
        fresh = {f"{n:032x}" for n in (16, 17)}
        builds = [
            Build(one, made_run(id=one, output="Answer"), received_ns=to_nanos(clock.now())) for one in fresh
        ]
        project.store.write_builds(builds)
        eventually(lambda: fresh <= shown(project.store, "judge").keys())
        assert len(judge.requests) == 10


def test_a_dead_judge_holds_up_no_other_rule_and_is_asked_again(collector, clock):
    mended = threading.Event()
    with (
        scripted_judge(lambda request: GOOD if mended.is_set() else refusal(500, "down")) as judge,
        collector(JUDGED, {"name": "free", "evaluators": ["loops"]}, judge=judge_at(judge)) as project,
    ):
        ids = arrive(project, 3)
        eventually(lambda: shown(project.store, "judge") == dict.fromkeys(ids, "error"))
        eventually(lambda: shown(project.store, "loops").keys() == ids)
        mended.set()
        clock.ahead += 60
        eventually(lambda: shown(project.store, "judge") == dict.fromkeys(ids, "pass"))


def test_a_rule_that_cannot_score_says_why_and_goes_on_once_it_can(collector, caplog):
    rule = JUDGED | {"daily_budget_usd": 5}
    with scripted_judge(GOOD) as server, collector(rule, judge=judge_at(server)) as project:
        prices = dict(project.settings.prices)
        project.settings.prices.clear()
        (run_id,) = arrive(project, 1)
        eventually(lambda: "'judged' waits: a budget needs the price" in caplog.text)
        project.settings.prices.update(prices)
        eventually(lambda: shown(project.store, "judge") == {run_id: "pass"})


def test_an_evaluator_that_gives_no_score_is_asked_once(collector, monkeypatch):
    class Silent(Evaluator):
        type: ClassVar[str] = "silent"

        def evaluate(self, run, context):
            asked.append(run.id)

    asked = []
    monkeypatch.setitem(registry.EVALUATORS.registered, "silent", Silent)
    with collector({"name": "quiet", "evaluators": ["silent"]}) as project:
        for count in (1, 2, 3):
            (newest,) = arrive(project, 1, count)
            eventually(lambda newest=newest: newest in asked)
    assert len(asked) == 3


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"where": "agent:("}, r"spanjudge.yaml:\d+: live\[1\].where"),
        ({"sample": 10}, r"live\[1\].sample"),
        ({"name": "first"}, "two rules are named"),
        ({"evaluators": ["lops"]}, r"live\[1\].evaluators\[0\].*did you mean 'loops'"),
        ({"evaluators": [{"type": "tool_errors", "name": "loops"}]}, "a different 'loops'"),
        ({"evaluators": [JUDGE]}, "no judge model"),
        ({"budget": 5}, "unknown key"),
    ],
)
def test_a_faulty_rule_is_named(tmp_path, change, told):
    first = {"name": "first", "evaluators": ["loops"]}
    write_settings(tmp_path, first, first | {"name": "second"} | change)
    with open_project(config=tmp_path / "spanjudge.yaml") as project, pytest.raises(BadInput, match=told):
        LiveScoring(project)


@pytest.mark.frameworks
def test_serve_collects_while_its_judge_hangs_and_a_restart_does_what_is_owed(cli, store):
    answers = threading.Event()

    def trace(number):
        texts = {"input": ("user", f"Question {number}"), "output": ("assistant", "Answer")}
        said = {
            f"gen_ai.{side}.messages": json.dumps(
                [{"role": role, "parts": [{"type": "text", "content": text}]}]
            )
            for side, (role, text) in texts.items()
        }
        return agent_trace(attributes=said)

    with scripted_judge(lambda request: answers.wait(120) and GOOD) as judge:
        write_settings(cli.folder, JUDGED, judge=judge_at(judge))
        server = cli.serve()
        export(server.http, trace(0))
        eventually(lambda: judge.requests)
        export(server.http, [span for number in range(1, 20) for span in trace(number)])
        eventually(lambda: store.count_runs() == 20)
        server.kill()
        assert not shown(store, "judge")
        answers.set()
        server = cli.serve()
        eventually(lambda: list(shown(store, "judge").values()) == ["pass"] * 20)
        server.stop()
    assert cli.lines("jobs", "list")[0]["scored"] == 20


def test_a_rule_diagnoses_the_runs_that_its_evaluators_fail(project, collector):
    rule = {"name": "why", "evaluators": ["tool_errors"], "diagnose": True}
    with collector(rule):
        failing, _ = stored_runs(
            project, made_run(call("stock", result="timed out", failed=True)), made_run()
        )
        eventually(lambda: project.store.get_run(failing.id).diagnosis)
    project.store.refresh_runs()
    assert list(project.store.run_ids(project.store.parse("diagnosis.category:tool_error"))) == [failing.id]
