"""Batches are bounded in bytes, no trace holds up another, and both ways to its evidence give one run."""

import gc
import json
import random
import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
from traces import agent_trace, chat, span, stored

from spanjudge.model.capture import Capture
from spanjudge.model.errors import Unreachable
from spanjudge.model.evidence import Evidence
from spanjudge.model.telemetry import Log
from spanjudge.pipeline.builder import Builder
from spanjudge.project.project import open_project
from spanjudge.project.rebuilding import rebuild_runs
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.packing import packed


def heavy_trace(megabytes):
    return agent_trace(chats=0, attributes={"note": "x" * int(megabytes * 2**20)})


def test_a_built_trace_is_freed_without_the_collector_of_cycles(project):
    """`serve` rarely runs that, so a cycle that holds a trace would be a leak."""
    stored(project, heavy_trace(1))
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(4):
            stored(project, heavy_trace(1))
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < 2 * 2**20


def reading(store, monkeypatch, before):
    read = store.read_measured
    monkeypatch.setattr(store, "read_measured", lambda sizes: before(sizes) or read(sizes))


def test_sizes_are_those_of_the_records_before_compression(project, store):
    *_, root = spans = agent_trace(attributes={"note": "x" * 50_000})
    others = [Log(root.trace_id, body="y" * 9000), Capture(trace_id=root.trace_id, origin="api", input="Hi")]
    for _ in range(2):
        project.ingest(Evidence(spans, logs=others[:1], captures=others[1:]))
        project.assemble()
    expected = (5, sum(len(packed(record)) for record in (*spans, *others)))
    assert store.evidence_sizes([root.trace_id, "0" * 32]) == {root.trace_id: expected}


def test_a_backlog_of_heavy_traces_is_read_a_few_at_a_time(project, store, monkeypatch):
    for _ in range(6):
        project.ingest(Evidence(heavy_trace(1.5)))
    batches = []
    reading(store, monkeypatch, lambda sizes: batches.append(len(sizes)))
    project.assemble()
    assert (batches, store.count_runs()) == ([2, 2, 2], 6)


@pytest.mark.parametrize("error", [MemoryError(), Unreachable("it timed out")])
def test_a_trace_that_cannot_be_built_holds_up_no_other(project, store, monkeypatch, error):
    bad, *good = (agent_trace() for _ in range(9))
    for spans in (bad, *good):
        project.ingest(Evidence(spans))

    def fail(sizes):
        if bad[0].trace_id in sizes:
            raise error

    with monkeypatch.context() as patch:
        reading(store, patch, fail)
        assert (builder := Builder(store, project.assembler, 0, project.clock)).step()
        assert (store.counts()[2:], project.assembler.stalled()) == ((8, 1), 1)
        assert not builder.step()
    project.assemble()
    assert (store.counts()[2:], project.assembler.stalled()) == ((9, 0), 0)


def test_a_trace_past_the_limit_gives_gaps_and_can_be_built_later(project, store):
    stored(project, spans := agent_trace())
    project.settings.limits.max_trace_mb = 0.5
    late = span(spans[0].trace_id, parent=spans[-1].span_id, attributes={"note": "x" * 2**20})
    stored(project, [late, *heavy_trace(1)])
    runs = list(store.find_runs())
    assert len(runs) == 2 and store.counts().pending == 0
    assert all("limits.max_trace_mb" in run.gap("tool_calls") for run in runs)
    project.settings.limits.max_trace_mb = 5
    rebuild_runs(project, EVERYTHING)
    assert store.get_run(late.trace_id).usage.input_tokens == 200
    assert "max_trace_mb" not in str([run.gaps for run in store.find_runs()])


@pytest.mark.parametrize("at_once", [1, 7, 60])
def test_sqlite_stores_a_repeated_history_about_once(tmp_path, at_once):
    chance, said, spans = random.Random(17), [], []
    root = agent_trace(chats=0)[0]
    for _ in range(60):
        said.append(chance.randbytes(1500).hex())
        spans.append(chat(root.trace_id, root.span_id, attributes={"history": json.dumps(said)}))
        spans.append(span(root.trace_id, attributes={"unrelated": chance.randbytes(2500).hex()}))
    loose = Log(body="z" * 9000)
    with open_project(tmp_path) as project:
        for first in range(0, len(spans), at_once):
            project.ingest(Evidence(spans[first : first + at_once], logs=[loose]))
        read = project.store.read_evidence([root.trace_id, ""])
        assert {s.id: s for s in read[root.trace_id].spans} == {s.id: s for s in spans}
        assert read[""].logs == [loose]
    with open_project(tmp_path / "empty") as project:
        project.store.check()
    full, empty = (Path(folder, "spanjudge.db").stat().st_size for folder in (tmp_path, tmp_path / "empty"))
    assert full - empty < sum(len(packed(s)) for s in spans) / 4
    with open_project(tmp_path) as project, closing(sqlite3.connect(tmp_path / "spanjudge.db")) as database:
        project.store.delete_traces([root.trace_id])
        assert database.execute("SELECT count(*) FROM bases").fetchone() == (0,)
