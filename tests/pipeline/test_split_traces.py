"""A trace that gives several runs. Here, each span beneath the root is a request of its own."""

import io
import secrets
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from traces import NOW, SECOND, chat, new_id, span, stored

from spanjudge.enrich.structure import parts
from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence
from spanjudge.model.score import Score
from spanjudge.model.telemetry import Log
from spanjudge.pipeline import assembly
from spanjudge.project.deletion import apply_retention, delete_runs
from spanjudge.project.erasures import without_erased
from spanjudge.project.exporting import export_json_lines
from spanjudge.project.importing import Importer
from spanjudge.project.rebuilding import rebuild_runs
from spanjudge.project.settings import Retention
from spanjudge.scoring.labels import label_run
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.packing import zstd
from spanjudge.web.api.run import list_siblings
from spanjudge.web.open_runs import OpenRuns

ROOT = "f" * 16
COMMON = secrets.token_hex(5000)  # So that SQLite compresses one user's span against another's.


def by_request(evidence, senders):
    found = {}
    for one in sorted(evidence.spans, key=lambda one: one.start_ns):
        if one.span_id != ROOT:
            key = one.span_id if one.parent_span_id == ROOT else one.parent_span_id
            found.setdefault(key, Evidence()).add(one)
    for log in evidence.logs:
        found[log.span_id].add(log)
    return found


@pytest.fixture(autouse=True)
def split(monkeypatch):
    monkeypatch.setattr(parts, "trace_parts", by_request)


def request(trace_id, user, at):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support", "user.id": user}
    top = span(trace_id, parent=ROOT, attributes=own, start=NOW + at * SECOND)
    said = {
        "gen_ai.input.messages": f"{COMMON} secret-of-{user}",
        "gen_ai.output.messages": f"Hello, {user}.",
    }
    return [chat(trace_id, top.span_id, attributes=said, start=top.start_ns + 1, took=1000), top]


def batch_job(project, users=("ann", "bob", "cy"), **root):
    trace_id = new_id()
    spans = [one for at, user in enumerate(users, 1) for one in request(trace_id, user, at)]
    logs = [
        Log(trace_id, top.span_id, NOW, body=f"log of {top.attributes['user.id']}") for top in spans[1::2]
    ]
    stored(project, [*spans, span(trace_id, ROOT, took=9 * SECOND, **root)], logs=logs)
    return trace_id, spans


def ids(store):
    return {run.user_id: run.id for run in store.find_runs()}


def shown(store):
    return {run.user_id: run.model_dump() for run in store.find_runs(steps=True)}


def test_each_part_is_a_run_and_the_first_has_the_traces_id(project, store):
    trace_id, _ = batch_job(project)
    before = ids(store)
    assert len(set(before.values())) == 3 and before["ann"] == trace_id and store.counts().pending == 0
    for run in store.find_runs():
        assert (run.trace_ids, run.span_count, run.log_count, run.complete) == ([trace_id], 2, 1, True)
        assert not run.gap("parent_spans") and run.output == f"Hello, {run.user_id}."
    assert store.get_run(trace_id[:10]).id == trace_id and store.get_run(before["cy"][:10]).user_id == "cy"
    stored(project, request(trace_id, "early", 0))
    assert ids(store).items() > before.items()


def test_a_run_is_open_until_its_own_request_or_the_trace_has_ended(project, store):
    trace_id = new_id()
    first, second = request(trace_id, "ann", 1), request(trace_id, "bob", 2)
    stored(project, [*first, second[0]])
    (waiting,) = (run for run in store.find_runs() if not run.complete)
    assert store.get_run(trace_id).complete and waiting.id != trace_id
    stored(project, second[1:])
    assert store.get_run(waiting.id).complete and ids(store)["bob"] == waiting.id


def test_feedback_reaches_a_later_run_by_its_id(project, store):
    batch_job(project)
    bob = ids(store)["bob"]
    stored(project, captures=[Capture(trace_id=bob, origin="api", scores={"thumbs": Score(status="fail")})])
    assert {user: [*run["scores"]] for user, run in shown(store).items()} == {
        "ann": [],
        "bob": ["thumbs"],
        "cy": [],
    }
    assert store.counts().pending == 0


def test_a_rebuild_removes_the_runs_that_are_gone(project, store, monkeypatch):
    trace_id, _ = batch_job(project)
    label_run(project, (before := ids(store))["bob"], False)
    assert rebuild_runs(project, store.parse("user_id:bob")).runs == set(before.values())
    monkeypatch.setattr(parts, "trace_parts", lambda evidence, senders: {"": evidence})
    rebuild_runs(project, EVERYTHING)
    assert [(run.id, run.span_count) for run in store.find_runs()] == [(trace_id, 7)]
    assert not store.read_scores([before["bob"]])
    monkeypatch.setattr(parts, "trace_parts", by_request)
    rebuild_runs(project, EVERYTHING)
    assert ids(store) == before


@pytest.mark.parametrize("user", ["ann", "bob"])
def test_erasing_one_user_leaves_the_others_whole(project, store, user):
    trace_id, spans = batch_job(project)
    for run_id in ids(store).values():
        label_run(project, run_id, True)
    others, spooled = shown(store), Evidence(spans, received_ns=time.time_ns())
    gone = others.pop(user)["id"]
    assert delete_runs(project, store.parse(f"user_id:{user}")).runs == 1
    assert shown(store) == others and not store.read_scores([gone]) and store.counts().pending == 0
    assert not rebuild_runs(project, EVERYTHING).kept and shown(store) == others
    assert f"of-{user}" not in (left := str(store.read_evidence([trace_id]))) and f"of {user}" not in left
    assert store.get_run(trace_id).user_id == ("bob" if user == "ann" else "ann")
    assert len(without_erased(store, [spooled])[0].spans) == 4
    if not store.settings.is_url:
        bases = b"".join(zstd.decompress(body) for (body,) in store._read("SELECT body FROM bases"))
        files = b"".join(path.read_bytes() for path in Path(store.name).glob("*.db*"))
        assert b"secret-of-" in bases and f"secret-of-{user}".encode() not in bases + files
    assert delete_runs(project, EVERYTHING).runs == 2
    assert store.counts() == (0, 0, 0, 0) and not store.read_builds([trace_id])


def test_the_last_run_that_is_left_keeps_its_id(project, store):
    trace_id, _ = batch_job(project, attributes={"user.id": "ann"})
    cy = ids(store)["cy"]
    delete_runs(project, store.parse("user_id:ann OR user_id:bob"))
    assert ids(store) == {"cy": cy} and store.read_span(trace_id, ROOT) is None
    assert store.get_run(trace_id).complete and not store.get_run(cy).gap("parent_spans")


def test_a_run_that_is_deleted_during_a_build_stays_deleted(project, store, monkeypatch):
    trace_id, _ = batch_job(project)
    before, write = ids(store), assembly._write

    def delete_first(*arguments):
        monkeypatch.setattr(assembly, "_write", write)
        delete_runs(project, store.parse("user_id:bob"))
        return write(*arguments)

    monkeypatch.setattr(assembly, "_write", delete_first)
    store.mark([trace_id])
    project.assemble()
    assert ids(store) == {user: before[user] for user in ("ann", "cy")} and store.counts().spans == 5


def test_retention_spares_only_the_labelled_run(project, store):
    batch_job(project)
    label_run(project, bob := ids(store)["bob"], True)
    later = time.time_ns() + 2 * 86_400 * SECOND
    for deleted in (2, 0):
        assert apply_retention(store, Retention(days=1), later) == deleted
        project.assemble()
        assert ids(store) == {"bob": bob} and store.get_run(bob).span_count == 2
    assert apply_retention(store, Retention(days=1, delete_labelled=True), later) == 1
    assert store.counts() == (0, 0, 0, 0)


@pytest.mark.parametrize("query", ["*", "user_id:bob"])
def test_an_export_holds_each_runs_own_evidence_and_keeps_its_id(project, store, query):
    batch_job(project)
    label_run(project, bob := ids(store)["bob"], False)
    stored(project, captures=[Capture(trace_id=bob, origin="api", scores={"thumbs": Score(status="fail")})])
    wanted = {user: run for user, run in shown(store).items() if query in ("*", f"user_id:{user}")}
    export_json_lines(store, store.parse(query), out := io.BytesIO())
    assert all(
        sum(f"of-{user}".encode() in line for user in ids(store)) == 1 for line in out.getvalue().splitlines()
    )
    delete_runs(project, EVERYTHING)
    importer = Importer(project, pytest.fail)
    importer.read("runs.jsonl", io.BytesIO(out.getvalue()))
    importer.build_runs()
    assert shown(store) == wanted and importer.imported.runs == len(wanted) and not importer.unused


def test_a_runs_page_has_its_own_spans_and_logs_and_its_siblings(project, store):
    trace_id, spans = batch_job(project)
    bob = OpenRuns(project).get(ids(store)["bob"])
    assert {one.span_id for one in bob.waterfall.spans} == {one.span_id for one in spans[2:4]}
    assert [log.body for log in bob.waterfall.logs] == ["log of bob"]
    site = SimpleNamespace(project=project)
    assert [row.id for row in list_siblings(site, bob)] == [ids(store)[user] for user in ("ann", "bob", "cy")]
    delete_runs(project, store.parse("user_id:ann"))
    assert OpenRuns(project).get(trace_id).run.user_id == "bob"
