import asyncio
import json
from datetime import UTC, datetime

import traces
from building import agent, chat
from made_runs import call, made_run, stored
from rescoring import judge_at
from scripted_judge import opinion, scripted_judge
from traces import put_runs

from spanjudge.evaluators.registry import create_evaluators
from spanjudge.model.staleness import Basis, stamp
from spanjudge.project.project import open_project
from spanjudge.scoring.scorer import Scorer
from spanjudge.store.conversations import earlier_turns


def score(project, specs, run, folder, judge=None, **more):
    async def once():
        scorer = Scorer(project, create_evaluators(specs, folder, judge))
        try:
            return await scorer.score(run, **more)
        finally:
            await scorer.aclose()

    return asyncio.run(once())


def test_scores_are_stamped_and_one_evaluators_fault_spares_the_others(project, tmp_path):
    def leaves(run):
        run.output = "changed"
        raise SystemExit(3)

    (run,) = stored(project, made_run(output="Cloudy.", case={"expected_contains": "cloudy"}))
    records = score(project, [leaves, "contains", "trajectory"], run, tmp_path)
    assert project.store.get_run(run.id).scores == {}
    project.add_scores(records)
    scores = project.store.get_run(run.id).scores
    assert {name: found.status for name, found in scores.items()} == {
        "leaves": "error",
        "contains": "pass",
        "trajectory": "skipped",
    }
    assert {found.judged for found in scores.values()} == {stamp(run), stamp(run, Basis.GAPS)}
    assert not any(found.stale for found in scores.values())
    assert scores["leaves"].evaluator == "python"


def test_a_cases_expectations_are_checked_at_the_final_turn(project, tmp_path):
    case = {"input": None, "turns": ["Find one", "Book it"], "expected_tools": ["search", "book"]}
    first, last = stored(
        project,
        made_run(call("search"), case=case, turn=0, conversation_id="c"),
        made_run(call("book"), case=case, turn=1, conversation_id="c"),
    )
    specs = ["trajectory", {"type": "trajectory", "name": "whole", "scope": "conversation"}]
    assert score(project, specs, first, tmp_path) == []
    assert [record.score.status for record in score(project, specs, last, tmp_path)] == ["fail", "pass"]


def test_earlier_turns_in_production_are_the_same_users_earlier_runs(project):
    def turn(minute, user="ann"):
        at = datetime(2025, 1, 1, 0, minute, tzinfo=UTC)
        return made_run(input=f"{user} {minute}", conversation_id="1", user_id=user, started_at=at)

    runs = stored(project, turn(3), turn(1), turn(4), turn(2), turn(0, "bo"))
    assert [run.input for run in earlier_turns(project.store, runs[0])] == ["ann 1", "ann 2"]


def test_a_check_sees_a_long_conversation_whole_or_is_skipped(tmp_path, monkeypatch):
    def turn(number, *calls, user="ann"):
        at = datetime.fromtimestamp(1_700_000_000 + number, UTC)
        return made_run(*calls, conversation_id="1", user_id=user, started_at=at)

    specs = [
        {"type": "budget", "max_turns": 250},
        {"type": "order", "tool": "refund", "after": "check_policy"},
        {"type": "trajectory", "scope": "conversation", "only": "check_policy", "expected": []},
    ]
    turns = [turn(0, call("check_policy")), *map(turn, range(1, 300)), turn(600, call("refund"))]
    with open_project(tmp_path) as project:
        put_runs(project.store, *turns, *(turn(number, user=None) for number in range(300, 600)))

        def statuses():
            return [record.score.status for record in score(project, specs, turns[-1], tmp_path)]

        assert statuses() == ["fail", "pass", "fail"]
        monkeypatch.setattr("spanjudge.scoring.scorer.MAX_TURNS", 300)
        assert statuses() == ["skipped"] * 3


def test_the_judge_of_tool_choice_sees_the_tools_that_the_spans_list(tmp_path):
    tools = json.dumps(
        [{"name": "cancel_order", "description": "Cancels.", "parameters": {"type": "object"}}]
    )
    root = agent(question="Hi", answer="Hello")
    with open_project(tmp_path) as project, scripted_judge(opinion(*[("met", 1, "Hello")] * 3)) as server:
        traces.stored(project, [root, chat(root, 1, "Hello", more={"gen_ai.tool.definitions": tools})])
        spec, run = {"type": "judge", "rubric": "tool_choice"}, project.store.get_run(root.trace_id)
        (record,) = score(project, [spec], run, tmp_path, judge_at(server))
    assert 'tools on offer: [{"name": "cancel_order"' in record.score.details["prompt"]
