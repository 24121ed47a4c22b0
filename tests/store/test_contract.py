"""What both stores promise."""

import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from traces import NOW, SECOND, agent_trace, new_id, put_runs, span

from spanjudge.model import BadInput, Run, Score, Step
from spanjudge.model.capture import Capture
from spanjudge.model.claim import Claim
from spanjudge.model.evidence import Evidence
from spanjudge.model.run import score_record
from spanjudge.model.staleness import stamp
from spanjudge.model.telemetry import Log
from spanjudge.project.project import open_project
from spanjudge.store.records import Build, StoredDocument


def everything_pending(store):
    return store.pending(time.time_ns() + SECOND, 1000)


def test_a_new_store_is_empty_to_every_question(store):
    unknown = [new_id()]
    assert store.counts() == (0, 0, 0, 0)
    assert not (store.read_evidence(unknown) or store.read_builds(unknown) or store.read_scores(unknown))
    assert not (store.claims_with(["k"]) or store.builds_with(["k"]) or everything_pending(store))
    assert not [*store.find_runs(), *store.run_ids(), *store.old_traces(NOW), *store.find_documents("job")]
    store.delete_traces(unknown)
    store.delete_loose_records(NOW)
    store.check()


def test_evidence_of_each_kind_reads_back_and_a_resend_changes_nothing(store):
    spans = agent_trace()
    trace_id = spans[0].trace_id
    # Logs that share a span and a time are still different logs.
    logs = [Log(trace_id, spans[0].span_id, NOW, body=f"line {n}") for n in range(3)]
    capture = Capture(trace_id=trace_id, origin="api", output="Hello")
    claim = Claim(run_id=trace_id, keys=["k"], start_ns=1, end_ns=2)
    for received in (NOW, NOW + SECOND):
        store.write(Evidence(spans, [*logs, Log(body="no trace")], [capture], [claim], received))
    (found,) = store.read_evidence([trace_id]).values()
    assert sorted(found.spans, key=lambda s: s.id) == sorted(spans, key=lambda s: s.id)
    assert sorted(found.logs, key=lambda log: log.body) == logs
    assert (found.captures, found.claims, found.received_ns) == ([capture], [claim], NOW)
    assert store.claims_with(["k", "other"]) == [claim]
    assert store.counts() == (3, 4, 0, 1)


def test_the_first_span_with_an_id_is_kept_and_another_trace_may_reuse_the_id(store):
    first = span(name="first")
    for sent in (first, span(first.trace_id, first.span_id), span(span_id=first.span_id)):
        store.write(Evidence([sent]))
    assert store.counts().spans == 2
    store.write(Evidence([span(first.trace_id, first.span_id, start=NOW - 90 * 86_400 * SECOND)]))
    assert store.read_evidence([first.trace_id])[first.trace_id].spans == [first]


def test_a_trace_larger_than_a_page_is_read_whole(store):
    trace_id = new_id()
    store.write(Evidence([span(trace_id) for _ in range(2100)], [Log(trace_id, body=n) for n in range(2100)]))
    found = store.read_evidence([trace_id])[trace_id]
    assert len({s.id for s in found.spans}) == len({log.body for log in found.logs}) == 2100


def test_a_marker_outlives_its_clearing_if_more_evidence_came(store):
    quiet, busy = span(), span()
    store.write(Evidence([quiet, busy]))
    assert not store.pending(time.time_ns() - 600 * SECOND, 10)
    markers = everything_pending(store)
    store.write(Evidence([span(busy.trace_id)]))
    store.clear(markers)
    assert [marker.trace_id for marker in everything_pending(store)] == [busy.trace_id]
    store.clear(store.markers([busy.trace_id, quiet.trace_id]))
    assert store.counts().pending == 0


def test_markers_are_found_behind_any_number_of_cleared_ones(store):
    store.mark(first := [new_id() for _ in range(700)])
    store.mark([new_id() for _ in range(3000)])
    assert len(store.pending(time.time_ns(), 10)) == 10
    store.clear(store.markers(first))
    assert len(store.pending(time.time_ns(), 10)) == 10


def test_a_build_is_written_only_over_the_version_that_was_read(store):
    (run,) = put_runs(store, {"output": "first"})
    assert store.write_builds([Build(run.id, run)]).outdated == {run.id}
    one, other = (store.read_builds([run.id], content=True)[run.id] for _ in range(2))
    one.run.output, other.run.output = "second", "stale"
    assert not store.write_builds([one]).outdated
    assert store.write_builds([other]).outdated == {run.id}
    assert store.get_run(run.id).output == "second"
    assert store.count_runs(store.parse("second")) == 1 and store.count_runs(store.parse("first")) == 0

    last = store.read_builds([run.id], content=True)[run.id]
    store.delete_traces([run.id])
    assert store.write_builds([last]).outdated == {run.id}
    assert store.counts().runs == 0


def test_runs_read_back_whole_newest_first_and_in_pages(store):
    odd = {"": 1, "a..b": [1.0, None, {"x": 2**70}], "a": "\0 \u2028"}
    steps = [Step(type="action", tool_name="t", arguments=odd), Step(type="tool_result", result=False)]
    start = datetime(2026, 3, 1, tzinfo=UTC)
    runs = put_runs(
        store,
        *(
            {"started_at": start + timedelta(seconds=n // 2), "steps": steps, "metadata": odd}
            for n in range(230)
        ),
    )
    runs.sort(key=lambda run: (run.started_at, run.id), reverse=True)
    assert list(store.find_runs(steps=True)) == runs
    assert [run.id for run in store.find_runs(limit=3, after=runs[4].id)] == [run.id for run in runs[5:8]]
    assert next(store.find_runs(limit=1)).steps == [] and not list(store.find_runs(limit=0))
    assert list(store.run_ids()) == sorted(run.id for run in runs)


def test_a_random_draw_reaches_every_matching_run_and_no_other(store):
    runs = put_runs(store, *({"agent": "ab"[n % 2]} for n in range(20)))
    where, matching = store.parse("agent:a"), {run.id for run in runs if run.agent == "a"}
    draws = [store.random_run_ids(where, 5) for _ in range(40)]  # One is missed once in 10^11 times.
    assert {len(set(draw)) for draw in draws} == {5} and set().union(*draws) == matching
    assert len({draw[0] for draw in draws}) > 3
    assert sorted(store.random_run_ids(where, 20_000)) == sorted(matching)


def test_a_run_is_found_by_the_start_of_any_of_its_trace_ids(store):
    one, _ = put_runs(store, {"id": "ab" * 16, "trace_ids": ["ab" * 16, "cd" * 16]}, {"id": "ac" * 16})
    assert store.get_run("ABAB") == store.get_run("cd" * 16) == one
    for wanted, problem in (
        ("a", "more than one run"),
        ("ff", "no run 'ff'"),
        ("*", "no run"),
        ("", "no run"),
        ("ab" * 50_000, "^no run '[ab]{,80}…' in "),
        ("ab\udcff", "no run"),  # What a byte that is not UTF-8 becomes in a command's argument.
    ):
        with pytest.raises(BadInput, match=problem):
            store.get_run(wanted)


def test_every_version_of_a_score_is_kept_and_the_run_shows_the_newest(store):
    (run,) = put_runs(store, {"output": "Hello"})

    def verdict(status, fingerprint, day):
        when = datetime(2026, 3, day, tzinfo=UTC)
        score = Score(status=status, fingerprint=fingerprint, scored_at=when, judged=stamp(run))
        return score_record(run, "judge", score.model_copy(update={"details": {"": {"a..b": 1}}}))

    for record in (verdict("fail", "v2", 2), verdict("pass", "v1", 1), verdict("fail", "v2", 2)):
        store.add_scores([record])
    assert store.get_run(run.id).scores == {"judge": verdict("fail", "v2", 2).score}
    assert sorted(record.score.fingerprint for record in store.read_scores([run.id])) == ["v1", "v2"]
    assert store.count_runs(store.parse("scores.judge.status:fail AND verdict:fail AND hello")) == 1


def test_scorers_that_write_at_once_lose_nothing(store):
    (run,) = put_runs(store, {})
    records = [score_record(run, f"check{n}", Score(status="pass")) for n in range(6)]
    threads = [threading.Thread(target=store.add_scores, args=([record],)) for record in records]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(store.get_run(run.id).scores) == 6


def test_any_number_of_score_names_can_be_queried(store):
    scores = {f"s{n:03d}": Score(status="pass", value=n) for n in range(110)}
    put_runs(store, {"scores": scores | {"Odd name.x": Score(status="fail", value=0.4)}}, {})
    for query in ("scores.s000.value:0", "scores.s109.value:>99", r"scores.Odd\ name.x.status:fail"):
        assert store.count_runs(store.parse(query)) == 1, query
    assert store.count_runs(store.parse("scores.s109.status:fail")) == 0


def test_documents_are_found_by_id_and_tag_and_change_conditionally(store):
    run_id = new_id()
    store.put_document(StoredDocument("reply", "a", {"": [1]}, [run_id], time_ns=1))
    store.put_document(StoredDocument("reply", "b", {}, time_ns=2))
    assert [document.id for document in store.find_documents("reply")] == ["b", "a"]
    (tagged,) = store.find_documents("reply", tag=run_id)
    assert tagged == store.get_document("reply", "a") and tagged.body == {"": [1]}
    assert store.put_document(tagged, if_unchanged=True) and not store.put_document(tagged, if_unchanged=True)
    assert not store.put_document(StoredDocument("reply", "b", {}), if_unchanged=True)
    store.delete_traces([run_id])
    store.delete_document("reply", "b")
    assert not store.find_documents("reply")


def test_a_newer_format_is_refused(store, cli):
    store.check()
    if store.settings.is_url:
        store.put_document(StoredDocument("meta", "format", {"version": 99}))
    else:
        with store._database.writer() as connection:
            connection.execute("PRAGMA user_version = 99")
    for command in (["status"], ["serve", "--http-port=0", "--grpc-port=0", "--web-port=0"]):
        assert "has format version 99" in cli.complaint(*command)


def test_listed_attributes_are_queried_by_their_type(store_location, tmp_path):
    config = tmp_path / "spanjudge.yaml"
    config.write_text("attributes: {tenant.name: keyword, retries: long, vip: boolean}")
    with open_project(config=config) as project:
        values = [
            {"tenant.name": 7, "retries": 10, "vip": True},
            {"retries": "9"},
            {"retries": "n/a", "vip": 1},
        ]
        put_runs(project.store, *(Run(id=new_id(), attributes=attributes) for attributes in values))
    with open_project() as project:  # The store remembers them.
        count = lambda query: project.store.count_runs(project.store.parse(query))  # noqa: E731
        assert count("attributes.tenant.name:7") == count("attributes.retries:>9") == 1
        assert count("attributes.retries:*") == 2 and count("attributes.vip:true") == 1
        with pytest.raises(BadInput, match="'region' is not listed"):
            count("attributes.region:eu")
    config.write_text("attributes: [retries]")
    with open_project(config=config) as project, pytest.raises(BadInput, match="keeps 'retries' as long"):
        project.store.check()
