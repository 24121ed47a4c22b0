"""Labels by several people, scales and categories, and feedback that comes before its run."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from made_runs import made_run, stored
from rescoring import evaluators_file
from traces import agent_trace, new_id

from spanjudge.collector.captures import read_captures
from spanjudge.jobs import api
from spanjudge.model import BadInput
from spanjudge.model.evidence import Evidence
from spanjudge.model.score_kinds import ScoreKind

KINDS = {"stars": {"scale": [1, 5]}, "outcome": {"categories": {"right": "pass", "wrong_order": "fail"}}}
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def post(project, *captures, at=None):
    project.ingest(read_captures(json.dumps(captures).encode(), at or datetime.now(UTC)))
    project.assemble()


def found(project, query):
    return [run.id for run in project.store.find_runs(project.store.parse(query))]


@pytest.fixture
def declaring(store_location, tmp_path):
    (tmp_path / "spanjudge.yaml").write_text(json.dumps({"scores": KINDS}))
    with api.open_project(config=tmp_path / "spanjudge.yaml") as project:
        yield project


def test_each_person_keeps_their_label(project, cli, tmp_path):
    (run,) = stored(project, made_run())

    def label(*arguments):
        return cli.json("label", run.id, *arguments)["score"]

    label("fail", "--by", "Ann", "--note", "rude tone")
    tie = label("pass", "--by", "Bo", "--note", "lovely")
    assert (tie["status"], tie["explanation"]) == ("fail", "rude tone")
    assert [(one["by"], one["status"]) for one in tie["details"]["labels"]] == [
        ("Bo", "pass"),
        ("Ann", "fail"),
    ]
    assert label("pass", "--by", "Cy")["status"] == "pass"
    cli("runs", "rebuild")
    api.score_run(project, run.id, ["loops"])
    assert len(project.store.get_run(run.id).scores["human"].details["labels"]) == 3
    assert found(project, "rude") == found(project, "lovely") == [run.id]

    (tmp_path / "all.jsonl").write_text(cli("runs", "export").stdout)
    cli("import", "all.jsonl", "--store", "copy")
    assert (
        len(cli.json("runs", "show", run.id, "--store", "copy")["scores"]["human"]["details"]["labels"]) == 3
    )

    assert len(label("pass", "--by", " ann")["details"]["labels"]) == 3
    assert "it has those of" in cli.complaint("label", run.id, "--remove", "--by", "Di")
    assert [label("--remove", "--by", by) is None for by in ("Ann", "Bo", "Cy")] == [False, False, True]
    cli("runs", "rebuild")
    assert list(project.store.get_run(run.id).scores) == ["loops"]
    assert found(project, "labelled:true OR rude OR lovely") == []
    assert "lovely" not in str(project.store.read_scores([run.id]))


def test_a_label_without_an_author_is_anyones_to_replace(project):
    (run,) = stored(project, made_run())
    api.label_run(project, run.id, False)
    assert api.label_run(project, run.id, True, by="ann").scores["human"].details == {"by": "ann"}


def test_calibration_says_how_well_people_agree(project, cli):
    runs = stored(project, *(made_run() for _ in range(5)))
    for run, verdicts in zip(runs, ["pp", "pp", "ff", "pf", "p"], strict=True):
        api.score_run(project, run, ["loops"])
        for by, verdict in zip(("ann", "bo"), verdicts, strict=False):
            api.label_run(project, run.id, verdict == "p", by=by)
    people = api.calibrate(project, "loops", "human").between_people
    assert (people.runs, people.agreement, people.kappa) == (4, 0.75, pytest.approx(7 / 15))
    assert "with each other on 75.0% of the 4 runs" in cli("calibrate", "loops").stdout


@pytest.mark.parametrize(
    "kind, passing",
    [
        ({"scale": [1, 5]}, [4, 5]),
        ({"scale": [1, 5], "pass_mark": 3}, [3, 4, 5]),
        ({"scale": [5, 1]}, [1, 2]),
        ({"scale": [5, 1], "pass_mark": 1}, [1]),
    ],
)
def test_what_passes_on_a_scale(kind, passing):
    assert [n for n in range(1, 6) if ScoreKind(**kind).score_for(n).status == "pass"] == passing


def test_feedback_on_a_scale_or_in_categories(declaring, cli, tmp_path):
    sent = [
        {"stars": 1},
        {"stars": "5"},
        {"stars": 7},
        {"outcome": "Wrong order"},
        {"outcome": "odd"},
        {"points": 2},
    ]
    ids = [new_id() for _ in sent]
    declaring.stored_settings.publish("collector")
    with api.open_project() as plain:  # Its settings declare nothing.
        post(
            plain,
            *(
                {"trace_id": id, "output": "Hi", "scores": scores}
                for id, scores in zip(ids, sent, strict=True)
            ),
        )
    scores = [score for run in declaring.store.read_runs(ids) for score in run.scores.values()]
    assert [score.status for score in scores] == ["fail", "pass", "error", "fail", "error", "skipped"]
    assert scores[2].explanation == "7 is not on the scale from 1 to 5"
    assert "declare the scale of 'points'" in scores[5].explanation
    assert found(declaring, "scores.outcome.category:wrong_order") == [ids[3]]

    assert cli.json("label", ids[3], "2", "--name", "stars")["score"]["status"] == "fail"
    assert cli.json("label", ids[0], "right", "--name", "outcome")["score"]["category"] == "right"
    assert "a label is pass or fail" in cli.complaint("label", ids[0], "3")


def test_an_evaluator_returns_a_category(declaring, cli, tmp_path):
    (run,) = stored(declaring, made_run(output="wrong_order"))
    checks = [{"type": "python", "name": name, "function": "checks:said"} for name in ("outcome", "other")]
    file = evaluators_file(tmp_path, *checks, code="def said(run): return run.output")
    cli("reevaluate", "--evaluators", file)
    scores = declaring.store.get_run(run.id).scores
    assert (scores["outcome"].status, scores["outcome"].category) == ("fail", "wrong_order")
    assert scores["other"].status == "error" and "declare the categories" in scores["other"].explanation

    (tmp_path / "spanjudge.yaml").write_text("scores: {outcome: {categories: {wrong_order: pass}}}")
    cli("reevaluate", "--evaluators", file)
    assert declaring.store.get_run(run.id).scores["outcome"].status == "pass"


def test_feedback_waits_for_its_trace(project):
    trace_id = new_id()
    post(
        project,
        {"trace_id": trace_id, "user_id": "u", "feedback": {"value": False, "explanation": "Too slow"}},
    )
    assert project.store.count_runs() == 0
    project.ingest(Evidence(spans=agent_trace(trace_id)))
    project.assemble()
    assert found(project, 'scores.feedback.status:fail AND "too slow"') == [trace_id]


@pytest.mark.parametrize("feedback_first", [True, False])
def test_feedback_on_a_conversation_goes_to_the_turn_before_it(project, feedback_first):
    turns = [
        {
            "trace_id": new_id(),
            "conversation_id": chat,
            "output": "Hi",
            "started_at": str(NOON + timedelta(minutes=n)),
        }
        for chat, n in [("a", -9), ("a", -5), ("b", -1), ("a", 5)]
    ]
    batches = [turns, [{"conversation_id": "a", "feedback": False}]]
    for batch in reversed(batches) if feedback_first else batches:
        post(project, *batch, at=NOON)
    assert found(project, "scores.feedback.status:fail") == [turns[1]["trace_id"]]
    assert set(project.store.old_traces(2**62)) == {turn["trace_id"] for turn in turns}
    with pytest.raises(BadInput, match="trace_id: is required"):
        post(project, {"conversation_id": "a", "output": "Hi"})
