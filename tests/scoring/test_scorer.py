import asyncio
from datetime import UTC, datetime

from made_runs import call, made_run, stored

from spanjudge.evaluators.registry import create_evaluators
from spanjudge.model.staleness import Basis, stamp
from spanjudge.project.conversations import earlier_turns
from spanjudge.scoring.scorer import Scorer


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
