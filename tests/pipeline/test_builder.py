"""Open and complete runs, and builders that share a store. Time is skipped, and the builder is stepped."""

import time
from dataclasses import replace

import pytest
from building import said
from clocks import SkippingClock
from recordings import expected, recorded_evidence
from traces import SECOND, agent_trace, chat, new_id, span

from spanjudge.model.evidence import Evidence
from spanjudge.pipeline import assembly
from spanjudge.pipeline.builder import Builder
from spanjudge.pipeline.partitions import LEASE_SECONDS, Partitions
from spanjudge.project.project import open_project
from spanjudge.store.queues import FINDINGS

LOCAL, REMOTE, CALLER = 0x100, 0x300, "ab" * 8
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
ANSWER = {"gen_ai.output.messages": said("assistant", "Done")}


class Line:
    """A builder, and the time that passes for it and for the store."""

    def __init__(self, project, monkeypatch):
        self.project, self.clock, self.built = project, SkippingClock(), []
        real_ns, build_run = time.time_ns, assembly.build_run
        monkeypatch.setattr(time, "time_ns", lambda: real_ns() + int(self.clock.ahead * SECOND))
        monkeypatch.setattr(
            assembly, "build_run", lambda *given: self.built.append(given[0]) or build_run(*given)
        )
        self.builder = self.new_builder()

    def new_builder(self):
        return Builder(self.project.store, self.project.assembler, 5, self.clock)

    def send(self, *spans, then=0, logs=()):
        self.project.ingest(Evidence(list(spans), list(logs)))
        self.wait(then)

    def wait(self, seconds, step=3):
        for _ in range(0, seconds, step):
            self.clock.ahead += step
            self.project.store.refresh_runs()
            while self.builder.step():
                pass

    def is_complete(self, trace_id):
        """None if there is no run."""
        return next((run.complete for run in self.project.store.read_runs([trace_id])), None)


@pytest.fixture
def line(project, monkeypatch):
    return Line(project, monkeypatch)


@pytest.fixture
def local_line(tmp_path, monkeypatch):
    with open_project(tmp_path) as project:
        yield Line(project, monkeypatch)


def test_a_slow_run_is_open_is_seldom_rebuilt_and_completes_with_its_root(line):
    *chats, root = agent_trace(chats=30)
    failing = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay", "error.type": "Declined"}
    line.send(span(root.trace_id, parent=root.span_id, attributes=failing))
    for one in chats:
        line.send(one, then=6)
        assert line.is_complete(root.trace_id) is False
    store = line.project.store
    assert len(line.built) <= 6 and not store.pending(time.time_ns(), 9, queue=FINDINGS)
    assert [store.count_runs(store.parse(f"complete:{is_so}")) for is_so in ("true", "false")] == [0, 1]
    line.send(root, then=6)
    assert line.is_complete(root.trace_id) and store.get_run(root.trace_id).span_count == 32
    assert [one.trace_id for one in store.pending(time.time_ns(), 9, queue=FINDINGS)] == [root.trace_id]
    line.send(chat(root.trace_id, root.span_id), then=6)
    assert line.is_complete(root.trace_id) and store.get_run(root.trace_id).span_count == 33


def test_what_an_older_collector_builds_beside_this_one_is_built_again_and_queued(line):
    store, failed = line.project.store, {"error.type": "Declined"}

    def built_by_older():
        *_, root = spans = agent_trace(attributes=failed)
        line.send(*spans, then=6)
        build = store.read_builds([root.trace_id], content=True)[root.trace_id]
        store.write_builds([replace(build, enrichment=0)])
        store.clear(store.markers([root.trace_id], FINDINGS), FINDINGS)
        return root.trace_id

    before = built_by_older()
    line.builder.stop()
    line.builder = line.new_builder()
    beside = built_by_older()
    line.wait(66)
    assert [one.trace_id for one in store.pending(time.time_ns(), 9, queue=FINDINGS)] == [beside]
    assert list(store.run_ids(store.parse("enrichment:0"))) == [before]


def test_a_trace_that_never_pauses_is_shown_within_ten_seconds(line):
    *chats, root = agent_trace(chats=10)
    for one in (root, *chats[:9]):
        line.send(one)
        line.wait(1, step=1)
    assert line.is_complete(root.trace_id) is False
    line.wait(6)
    assert line.is_complete(root.trace_id) and len(line.built) == 2


def test_an_open_run_catches_up_and_is_complete_after_a_long_quiet_also_for_a_successor(line):
    first, second, root = agent_trace()
    line.send(first, then=6)
    line.send(second, then=6)
    assert line.project.store.get_run(root.trace_id).span_count == 1
    line.wait(6)
    assert line.project.store.get_run(root.trace_id).span_count == 2
    line.builder = line.new_builder()
    line.wait(540, step=60)
    assert line.is_complete(root.trace_id) is False
    line.wait(120, step=60)
    assert line.is_complete(root.trace_id) and line.project.store.get_run(root.trace_id).gap("parent_spans")


@pytest.mark.parametrize(
    "top",
    [
        {"attributes": AGENT},
        {"attributes": AGENT, "flags": REMOTE},
        {"kind": 2},
        {"attributes": {"gen_ai.operation.name": "chat"} | ANSWER, "flags": REMOTE},
    ],
)
def test_a_callers_root_that_goes_elsewhere_makes_no_run_wait(local_line, top):
    outer = span(parent=CALLER, **top)
    local_line.send(outer, chat(outer.trace_id, outer.span_id), then=6)
    assert local_line.is_complete(outer.trace_id)


def test_it_learns_that_a_parent_in_the_same_process_never_comes(local_line):
    waited = []
    for _ in range(4):
        local_line.send(outer := span(parent=CALLER, attributes=AGENT, flags=LOCAL), then=6)
        waited.append(not local_line.is_complete(outer.trace_id))
        local_line.wait(48)
        assert local_line.is_complete(outer.trace_id)
    assert waited == [True, True, True, False]


def test_it_learns_that_an_agent_is_only_a_teams_member(local_line):
    early = []
    for _ in range(2):
        team = span(name="team", attributes=AGENT | {"gen_ai.agent.name": "team"})
        local_line.send(span(team.trace_id, parent=team.span_id, attributes=AGENT), then=60)
        early.append(local_line.is_complete(team.trace_id))
        local_line.send(team, then=6)
        assert local_line.is_complete(team.trace_id)
    assert early == [True, False]


@pytest.mark.parametrize(
    "name", ["pydantic-ai", "langgraph-openinference", "langgraph-openllmetry", "strands", "claude-code"]
)
def test_a_real_agent_with_20_s_between_its_spans_is_complete_only_at_its_end(local_line, name):
    evidence = recorded_evidence(name)
    trace_id = expected(name)["trace_ids"][0]
    own = evidence.without(evidence.trace_ids() - {trace_id})
    *inner, last = sorted(own.spans, key=lambda one: one.end_ns)
    for one in inner:
        local_line.send(one, then=21)
        assert not local_line.is_complete(trace_id)
    local_line.send(last, logs=own.logs, then=6)
    assert local_line.is_complete(trace_id)


def test_an_import_is_complete_at_once_and_a_rebuild_keeps_it_so(line):
    line.send(lonely := chat(new_id(), CALLER), then=6)
    assert line.is_complete(lonely.trace_id) is False
    line.project.assemble([lonely.trace_id], have_ended=True)
    line.project.store.mark([lonely.trace_id])
    line.wait(6)
    assert line.is_complete(lonely.trace_id)


def test_two_builders_build_each_trace_once_and_one_takes_over_from_the_other(line):
    store, first, second = line.project.store, line.builder, line.new_builder()
    for builder in (first, second) * 3:
        line.clock.ahead += 5
        builder.step()
    ids = [f"{number:032x}" for number in range(1, 33)]
    line.send(*(one for trace_id in ids for one in agent_trace(trace_id)))
    line.clock.ahead += 6
    assert first.step() and len(line.built) == 16
    assert second.step() and sorted(line.built) == ids

    store.mark(ids)
    line.wait(6)
    assert store.counts().pending == 16
    line.wait(LEASE_SECONDS + 6)
    assert store.counts().pending == 0


def test_a_builder_that_was_killed_on_this_machine_is_not_waited_for(local_line, monkeypatch):
    store, clock = local_line.project.store, local_line.clock
    assert len(Partitions(store, clock).renewed()) == 16
    monkeypatch.setattr("psutil.pid_exists", lambda pid: False)
    assert len(Partitions(store, clock).renewed()) == 16
