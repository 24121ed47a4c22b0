"""A score goes stale when what its verdict rests on changes, and only then."""

import asyncio
import io
import json

import pytest
from traces import NOW, SECOND, agent_trace, chat, new_id, span, stored

from spanjudge.enrich.settings import Price
from spanjudge.evaluators.registry import create_evaluators
from spanjudge.model import Run, Step
from spanjudge.model.capture import Capture
from spanjudge.model.claim import Claim, conversation_key
from spanjudge.model.staleness import Basis, Stamps, stamp
from spanjudge.pipeline import assembly
from spanjudge.project.exporting import export_json_lines
from spanjudge.project.importing import Importer
from spanjudge.project.project import Project, open_project
from spanjudge.project.rebuilding import rebuild_runs
from spanjudge.scoring.labels import label_run
from spanjudge.scoring.scorer import Scorer
from spanjudge.store.conditions import EVERYTHING

CHECKS = [
    {"type": "contains", "values": "Hi"},
    {"type": "budget", "name": "steps", "max_steps": 9},
    {"type": "budget", "name": "cost", "max_cost_usd": 1},
    {"type": "python", "name": "own", "function": lambda run: True},
]


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def talk(**attributes):
    root = agent_trace(chats=0, attributes=attributes)[0]
    words = {
        "gen_ai.input.messages": said("user", "Hello"),
        "gen_ai.output.messages": said("assistant", "Hi"),
    }
    return [chat(root.trace_id, root.span_id, attributes=words), root]


def tool_span(root):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "delete_all"}
    return span(root.trace_id, parent=root.span_id, attributes=attributes, start=NOW - 1)


def slow_request(root):
    return span(root.trace_id, parent=root.span_id, name="GET /log", took=90 * SECOND)


def judge(project, run_id):
    scorer = Scorer(project, create_evaluators(CHECKS, project.settings.folder, None))
    project.add_scores(asyncio.run(scorer.score(project.store.get_run(run_id))))
    label_run(project, run_id, False)


def stale(project, run_id):
    scores = project.store.get_run(run_id).scores
    assert len(scores) == len(CHECKS) + 1
    return {name for name, score in scores.items() if score.stale}


@pytest.fixture
def root(project):
    stored(project, spans := talk())
    judge(project, spans[0].trace_id)
    return spans[-1]


@pytest.fixture
def read_better(monkeypatch):
    """Calling it stands for an upgrade, after which enrichment finds a step that it missed."""
    build_run = assembly.build_run

    def better(*arguments):
        if run := build_run(*arguments):
            run.steps.insert(1, Step(type="retrieval", content="Hello"))
        return run

    return lambda: monkeypatch.setattr(assembly, "build_run", better)


EVALUATORS = {"contains", "steps", "cost", "own"}


def test_a_new_price_stales_only_what_may_read_the_cost(project, root):
    priced = Project(project.settings.model_copy(update={"prices": {"gpt-4o": Price(input=1, output=1)}}))
    with priced:
        rebuild_runs(priced, EVERYTHING)
    assert project.store.get_run(root.trace_id).usage.cost_usd == pytest.approx(110e-6)
    assert stale(project, root.trace_id) == {"cost", "own"}
    assert project.store.count_runs(project.store.parse("verdict:fail")) == 1


def test_a_late_span_that_says_and_does_nothing_stales_only_what_may_read_the_figures(project, root):
    stored(project, [slow_request(root)])
    assert stale(project, root.trace_id) == {"cost", "own"}


def test_a_late_call_stales_everything(project, root):
    stored(project, [tool_span(root)])
    assert stale(project, root.trace_id) == {*EVALUATORS, "human"}


def test_better_enrichment_stales_evaluators_and_no_label(project, root, read_better):
    read_better()
    for _ in range(2):
        rebuild_runs(project, EVERYTHING)
        assert stale(project, root.trace_id) == EVALUATORS
    stored(project, [slow_request(root)])
    label_run(project, root.trace_id, True, name="contains_too")
    assert not project.store.get_run(root.trace_id).scores["human"].stale
    stored(project, [tool_span(root)])
    assert project.store.get_run(root.trace_id).scores["human"].stale


@pytest.mark.parametrize(("late", "is_stale"), [(slow_request, False), (tool_span, True)])
def test_the_first_build_after_an_upgrade_tells_late_evidence_from_better_reading(
    project, root, read_better, late, is_stale
):
    read_better()
    stored(project, [late(root)])
    assert ("human" in stale(project, root.trace_id)) == is_stale


@pytest.mark.parametrize("late", ["span", "capture"])
def test_a_change_in_an_absorbed_trace_stales_the_label(project, late):
    run_id, spans = new_id(), talk(**{"gen_ai.conversation.id": "c"})
    claim = Claim(run_id=run_id, keys=[conversation_key("c")], start_ns=NOW, end_ns=NOW + SECOND, closed=True)
    stored(project, spans, claims=[claim], captures=[Capture(trace_id=run_id, origin="connector")])
    judge(project, run_id)
    assert len(project.store.get_run(run_id).trace_ids) == 2
    if late == "span":
        stored(project, [tool_span(spans[-1])])
    else:
        stored(project, captures=[Capture(trace_id=spans[0].trace_id, origin="api", output="Bye")])
    assert "human" in stale(project, run_id)


def test_a_label_is_current_after_a_later_version_imports_its_export(project, root, read_better, tmp_path):
    export_json_lines(project.store, EVERYTHING, out := io.BytesIO())
    read_better()
    with open_project(tmp_path / "other") as other:
        importer = Importer(other, pytest.fail)
        importer.read("export", io.BytesIO(out.getvalue()))
        importer.build_runs()
        assert stale(other, root.trace_id) == EVALUATORS
        stored(other, [tool_span(root)])
        assert "human" in stale(other, root.trace_id)


def test_a_gap_matters_to_an_evaluator_and_not_to_a_person():
    run = Run(id="r", output="Hi", gaps=["tool_calls: not recorded", "cost: no price"])
    priced, whole = (Stamps(run.model_copy(update={"gaps": gaps})) for gaps in (run.gaps[:1], []))
    assert [priced.hold(stamp(run, basis)) for basis in Basis] == [True, True, False]
    assert [whole.hold(stamp(run, basis)) for basis in Basis] == [True, False, False]
    assert not whole.hold("3:" + stamp(run, Basis.CONDUCT)[2:]) and not whole.hold("2:a:b:c:d")
