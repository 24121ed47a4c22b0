"""Nothing of a deleted run is left, whatever was under way."""

import asyncio
import time

import pytest
from made_runs import made_run
from made_runs import stored as stored_runs
from rescoring import GOOD, JUDGE, evaluators_file, judge_at
from scripted_judge import scripted_judge
from traces import SECOND, agent_trace, new_id, span, stored

from spanjudge.model.evidence import Evidence
from spanjudge.model.run import score_record
from spanjudge.model.score import Score
from spanjudge.model.telemetry import Resource
from spanjudge.project.deletion import REPLY, apply_retention, delete_runs, expire
from spanjudge.project.job_queries import REMOVED
from spanjudge.project.jobs import list_jobs
from spanjudge.project.project import open_project
from spanjudge.project.settings import Retention
from spanjudge.project.suite import load_suite
from spanjudge.scoring.reevaluation.launch import Options, reevaluate
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.records import Document

SECRET = "forgetme"


@pytest.fixture
def everything_stored(project, store, request, tmp_path):
    def read():
        if not store.settings.is_url:
            return b"".join(path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file())
        node = request.getfixturevalue("opensearch")
        node.post(f"/*{node.prefix}*/_refresh")
        return node.get(f"/*{node.prefix}*/_search?size=1000").content

    return read


def score(project, folder, evaluator, judge=None, where=None):
    suite = load_suite(evaluators_file(folder, evaluator, judge=judge), project.settings)
    return asyncio.run(reevaluate(project, suite, Options(where=where)))


def test_a_run_deleted_while_its_judge_is_asked(project, store, tmp_path, everything_stored):
    stored_runs(project, made_run(input=SECRET, output="Answer"))
    assert SECRET.encode() in everything_stored()

    def answer(request):
        delete_runs(project, EVERYTHING)
        return GOOD

    with scripted_judge(answer) as server:
        score(project, tmp_path, JUDGE, judge_at(server))
    assert len(server.requests) == 1 and not store.find_documents(REPLY)
    assert SECRET.encode() not in everything_stored()


@pytest.mark.parametrize("was_built", [False, True])
def test_a_run_deleted_while_it_is_built(project, store, monkeypatch, everything_stored, was_built):
    said = {"gen_ai.input.messages": f'[{{"role": "user", "content": "{SECRET}"}}]'}
    said |= {"gen_ai.evaluation.name": "mood", "gen_ai.evaluation.explanation": SECRET}
    first, *rest = agent_trace(attributes=said)
    if was_built:
        stored(project, rest)
    project.ingest(Evidence([first, *rest]))
    read = store.read_measured

    def read_then_lose(sizes):
        evidence = read(sizes)
        with open_project() as other:
            assert delete_runs(other, EVERYTHING) == 1
        return evidence

    monkeypatch.setattr(store, "read_measured", read_then_lose)
    project.assemble()
    assert tuple(store.counts()) == (0, 0, 0, 0) and SECRET.encode() not in everything_stored()


def test_retention_leaves_no_word_behind(project, store, everything_stored):
    stored_runs(project, made_run(input=SECRET))
    assert apply_retention(store, Retention(days=1), time.time_ns() + 2 * 86_400 * SECOND) == 1
    assert SECRET.encode() not in everything_stored()


def test_queries_of_jobs_and_names_in_the_service_map_go_with_their_runs(
    project, store, tmp_path, everything_stored
):
    for user in (SECRET, "ann"):
        *_, root = spans = agent_trace(attributes={"user.id": user})
        root.name = f"GET /users/{user}"
        called = span(
            root.trace_id, parent=root.span_id, name=f"find {user}", resource=Resource({"service.name": "db"})
        )
        stored(project, [*spans, called])
    for where in (f"user_id:({SECRET} OR ann)", "user_id:ann AND NOT status:error"):
        score(project, tmp_path, "loops", where=where)
    assert delete_runs(project, store.parse(f"user_id:{SECRET}")) == 1
    assert [job.where for job in list_jobs(project, 9)] == ["user_id:ann AND NOT status:error", REMOVED]
    left = everything_stored()
    assert SECRET.encode() not in left and b"find ann" in left
    assert not store.settings.is_url or left.count(b'"traceGroupName":"GET /users/ann"') == 4


def test_serve_removes_what_an_earlier_version_left_behind(project, store, everything_stored):
    (kept,), gone = stored_runs(project, made_run()), made_run()
    project.ingest(Evidence(imported := agent_trace()))
    waiting = made_run(id=imported[0].trace_id)
    for run, text in ((kept, "keep"), (waiting, "keep"), (gone, SECRET)):
        store.write_scores([score_record(run, "judge", Score(status="pass", explanation=text))])
        store.put_document(Document(REPLY, new_id(), {"text": text}, [run.id]))
    expire(project)
    assert SECRET.encode() not in everything_stored()
    assert len(store.read_scores([kept.id, waiting.id])) == len(store.find_documents(REPLY)) == 2
