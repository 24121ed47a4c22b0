import asyncio
import json

import pytest
from expected_runs import DATA, read_evidence, runs_of
from made_runs import call, made_run, stored
from rescoring import CENT, PRICES, judge_at
from scripted_judge import scripted_judge

from spanjudge.evaluators.registry import create_evaluators
from spanjudge.model import Score, Step
from spanjudge.model.diagnosis import DIAGNOSIS
from spanjudge.model.run import show_scores
from spanjudge.project.deletion import REPLY
from spanjudge.scoring.labels import label_run

FAILS = {"solved": Score(status="fail", explanation="The order is still open.")}
REFUND = {"expected_tools": [{"name": "refund", "arguments": {"order": 7}}]}
CAUSE = {"step": 1, "quote": "Answer", "reason": "It gave up.", "category": "agent_missed_action"}


def by_code(run, tmp_path):
    (diagnoser,) = create_evaluators([DIAGNOSIS], tmp_path)
    score = asyncio.run(diagnoser.score(run))
    show_scores(
        run, run.scores | ({DIAGNOSIS: score.model_copy(update={"kind": "diagnosis"})} if score else {})
    )
    return run.diagnosis and (run.diagnosis.category, run.diagnosis.step, run.diagnosis.evidence)


def failing(*calls, **fields):
    return made_run(*calls, **{"scores": dict(FAILS)} | fields)


def crashed(error, *calls, status="error"):
    return made_run(*calls, output=None, status=status, error=error)


DOWN = call("stock", result="db is down", failed=True)


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (crashed("KeyError: 'id'", call("stock")), ("agent_crash", 2, "KeyError: 'id'")),
        (crashed("Traceback:\n  x\nKeyError: 1"), ("agent_crash", 0, "KeyError: 1")),
        (crashed("HTTP 429 from shop"), ("agent_crash", 0, "HTTP 429 from shop")),
        (crashed("openai.RateLimitError"), ("model_service", 0, "openai.RateLimitError")),
        (crashed("OSError: db is down", DOWN), ("tool_error", 2, "OSError: db is down")),
        (crashed("KeyError: 1", DOWN), ("agent_crash", 2, "KeyError: 1")),
        (crashed("Max turns (9) exceeded"), ("agent_loop", 0, "Max turns (9) exceeded")),
        (crashed(None, status="timeout"), ("agent_timeout", 0, None)),
        (failing(DOWN), ("tool_error", 2, "db is down")),
        (failing(DOWN, call("stock")), None),
        (failing(call("cancel", result="Error: order 503 is not pending", failed=True)), None),
        (failing(call("cancel", result="not found", failed=True), DOWN), ("tool_error", 4, "db is down")),
        (
            crashed("ValueError: no", call("pay", result="no", failed=True)),
            ("agent_crash", 2, "ValueError: no"),
        ),
        (
            failing(call("refund", {"order": 7}, "HTTP 502", failed=True), case=REFUND),
            ("tool_error", 2, "HTTP 502"),
        ),
        (made_run(DOWN), None),
        (
            failing(call("refund", {"order": 8}), DOWN, case=REFUND),
            ("agent_wrong_arguments", 1, '{"order": 8}'),
        ),
        (failing(call("get_order"), call("cancel"), case=REFUND), ("agent_wrong_tool", 3, "cancel")),
        (failing(call("get_order"), case=REFUND), ("agent_missed_action", 3, "All done.")),
        (failing(call("cancel"), case={"expected_tools": []}), ("agent_wrong_tool", 1, "cancel")),
        (failing(call("refund", {"order": 7}), case=REFUND), None),
        (failing(case=REFUND, scores=FAILS | {"calls": Score(status="pass", evaluator="trajectory")}), None),
        (
            failing(
                call("rm"),
                scores={"safe": Score(status="fail", evaluator="forbidden_tools", details={"step": 1})},
            ),
            ("agent_wrong_tool", 1, "rm"),
        ),
    ],
)
def test_what_code_can_tell(run, cause, tmp_path):
    assert by_code(run, tmp_path) == cause


@pytest.mark.parametrize("path", sorted(DATA.glob("stories/*-model-fails.pb.gz")), ids=lambda path: path.name)
def test_a_real_outage_is_the_model_services_fault(path, tmp_path):
    (run,) = runs_of(read_evidence(path))
    assert by_code(run, tmp_path)[0] == "model_service"


@pytest.fixture
def diagnose(cli, tmp_path):
    def diagnose(*flags, server=None):
        settings = {"judge": server and judge_at(server), "prices": PRICES}
        (tmp_path / "spanjudge.yaml").write_text(json.dumps(settings))
        return json.loads(cli("diagnose", "--json", *flags).stdout)

    return diagnose


def found(store, query):
    return set(store.run_ids(store.parse(query)))


def test_failed_runs_are_diagnosed_once_found_by_query_and_erased(project, store, diagnose, cli):
    team = failing(output="Answer")
    team.steps[1] = Step(type="response", content="Answer", agent="billing")
    team, broken, good = stored(project, team, crashed("KeyError: 1"), made_run())
    assert diagnose() == {"matched": 2, "scored": 2, "unchanged": 0, "errors": 0}
    assert found(store, "diagnosis.category:*") == {broken.id}
    with scripted_judge(CAUSE) as server:
        assert diagnose("--dry-run", server=server)["estimate"]["llm_calls"] == 1
        assert diagnose(server=server)["errors"] == 0
        assert diagnose(server=server)["unchanged"] == 2
        assert "agent_missed_action  billing" in cli("diagnose").stdout
    (request,) = server.requests
    assert "The order is still open." in request.json["messages"][1]["content"]
    shown = json.loads(cli("runs", "show", team.id, "--json").stdout)
    assert shown["diagnosis"] == {
        "step": 1,
        "agent": "billing",
        "category": "agent_missed_action",
        "reason": "It gave up.",
        "evidence": "Answer",
    }
    assert list(shown["scores"]) == ["solved"] and store.get_run(broken.id).scores == {}
    assert "agent_missed_action at step 1, billing: It gave up." in cli("runs", "show", team.id).stdout
    assert found(store, "verdict:fail") == found(store, "diagnosis.agent:billing") == {team.id}

    cli("runs", "rebuild")
    label_run(project, team.id, False)
    assert found(store, "diagnosis.category:agent_*") == {team.id, broken.id}
    assert store.get_run(good.id).diagnosis is None
    cli("runs", "delete", "--where", "diagnosis.agent:billing")
    assert not store.read_scores([team.id]) and not store.find_documents(REPLY)


def test_the_summary_tells_diagnosed_runs_from_those_with_no_cause_found(project, cli):
    stored(project, crashed("KeyError: 1"), failing(output="One"), failing(output="Two"))
    assert "Runs: 3 matched, 3 to examine, 0 unchanged." in cli("diagnose", "--dry-run").stdout
    summary = "Runs: 3 matched, 1 diagnosed, 2 with no cause found, 0 unchanged, 0 errors."
    assert summary in cli("diagnose").stdout
    assert summary in cli("jobs", "show", json.loads(cli("jobs", "list", "--json").stdout)["id"]).stdout
    assert "3 matched, 0 diagnosed, 0 with no cause found, 3 unchanged" in cli("diagnose").stdout


def test_a_diagnosis_goes_when_its_run_passes_or_changes(project, store, diagnose):
    (run,) = stored(project, made_run(DOWN))
    label_run(project, run.id, False)
    diagnose()
    assert label_run(project, run.id, True).diagnosis is None and not found(store, "diagnosis.category:*")
    assert label_run(project, run.id, False, name="second").diagnosis is None
    assert diagnose()["scored"] == 1 and store.get_run(run.id).diagnosis.category == "tool_error"
    (changed,) = stored(project, crashed("KeyError: 1").model_copy(update={"id": run.id}))
    assert changed.diagnosis is None


@pytest.mark.parametrize("wrong", [{"quote": "Never said"}, {"step": 9}, {"category": "bad_luck"}])
def test_a_cause_that_cannot_be_verified_is_an_error_and_is_tried_again(wrong, cli, diagnose, tmp_path):
    line = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Answer"}]}
    (tmp_path / "runs.jsonl").write_text(json.dumps(line | {"scores": {"solved": False}}))
    cli("import", "runs.jsonl")
    with scripted_judge(CAUSE | wrong, CAUSE) as server:
        assert diagnose(server=server)["errors"] == 1
        assert json.loads(cli("runs", "list", "--json").stdout)["diagnosis"] is None
        assert diagnose(server=server) == {"matched": 1, "scored": 1, "unchanged": 0, "errors": 0}
    cli("runs", "export", "-o", "out.jsonl")
    cli("import", "out.jsonl", "--store", "other")
    assert json.loads(cli("runs", "list", "--json", "--store", "other").stdout)["diagnosis"]["step"] == 1


def test_budgets_and_shards(project, store, diagnose):
    stored(project, *(failing(id=f"{n + 1:032x}", output=f"Answer {n}") for n in range(8)))
    with scripted_judge(CAUSE) as server:
        diagnose("--max-cost", str(2.5 * CENT), server=server)
        assert 0 < len(server.requests) < 3
        assert sum(diagnose("--shard", f"{n}/2", server=server)["matched"] for n in range(2)) == 8
    assert len(server.requests) == len(found(store, "diagnosis.category:*")) == 8
