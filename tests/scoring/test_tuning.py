"""`tune`, with a judge that keeps a rule only once a guideline states it."""

import json

import pytest
from made_runs import made_run
from rescoring import PRICES, evaluators_file, judge_at
from scripted_judge import opinion, scripted_judge
from traces import put_runs

from spanjudge.jobs import api

RULE = "An answer that promises a date fails."
JUDGE = {"type": "judge", "name": "good", "rubric": ["The answer is acceptable"]}


def pupil(guideline=RULE):
    def reply(request):
        system, asked = (message["content"] for message in request.json["messages"])
        if "You write what the judge must know" in system:
            return {
                "guidelines": [guideline],
                "examples": [{"run": 1, "lesson": "No dates."}, {"run": 99, "lesson": "?"}],
            }
        fails = RULE in system and "Friday" in asked.partition("<run>")[2]
        return opinion(("not_met" if fails else "met", 1, "Answer"))

    return scripted_judge(reply)


def label_runs(project, cases, trials=1):
    runs = [
        made_run(output=f"Answer {n}.{trial}" + ", by Friday" * (n % 2), case={"id": f"c{n}"})
        for n in range(cases)
        for trial in range(trials)
    ]
    put_runs(project.store, *runs)
    for run in runs:
        api.label_run(project, run.id, "Friday" not in run.output, note=f"Note on {run.case_id}.", by="ann")
    return runs


def test_guidelines_are_learnt_from_some_cases_and_measured_on_the_others(project, cli, tmp_path):
    runs = label_runs(project, 24, trials=2)
    with pupil() as server:
        (tmp_path / "spanjudge.yaml").write_text(json.dumps({"judge": judge_at(server), "prices": PRICES}))
        cli("reevaluate", "--evaluators", evaluators_file(tmp_path, JUDGE))
        assert "raise --max-cost" in cli.complaint("tune", "good", "--max-cost", "0.01")
        found = cli.json("tune", "good", "--against", "human")
        assert (found["outcome"], found["learnt_from"], found["held_back"]) == ("helped", 24, 24)
        assert (found["before"]["agreement"], found["before"]["false_passes"]) == (0.5, 12)
        assert (found["after"]["agreement"], found["after"]["false_passes"]) == (1, 0)
        assert 0 < found["interval"][0] < found["difference"] == 0.5
        assert found["usage"]["llm_calls"] == 25  # The judge as it was is in the cache.

        texts = [[message["content"] for message in one.json["messages"]] for one in server.requests]
        (lesson,) = [asked for system, asked in texts if "must know" in system]
        measured = [asked.partition("<run>")[2] for system, asked in texts if RULE in system]
        held = {run.case_id for run in runs if any(f'"{run.output}"' in asked for asked in measured)}
        assert len(held) == 12 and "Note on" in lesson
        assert not any(f"Note on {case}." in lesson for case in held)

        assert "good-guidelines.yaml exists" in cli.complaint("tune", "good")
        cli("reevaluate", "--evaluators", evaluators_file(tmp_path, JUDGE | {"guidelines": found["file"]}))
        assert api.calibrate(project, "good", "human").agreement == 1
        assert "Nothing to learn" in cli("tune", "good", "-o", "again.yaml").stdout

    (example,) = found["proposed"]["examples"]
    assert example["verdict"] == "fail" and "Answer" not in (tmp_path / found["file"]).read_text()

    def guided():
        scores = project.store.read_scores([run.id for run in runs if run.id != example["run"]])
        return [one.score for one in scores if example["run"] in (one.score.quoted_runs or ())]

    assert guided()
    cli("runs", "delete", "--where", f"id:{example['run']}")
    assert not guided() and project.store.count_runs(project.store.parse("scores.good.status:fail"))
    assert not any("No dates." in str(one.body) for one in project.store.find_documents("reply"))


@pytest.mark.parametrize(
    "cases, guideline, said",
    [(19, RULE, "Too few labels: 19 cases"), (24, "Be fair.", "Tuning did not help.")],
)
def test_it_says_when_there_is_nothing_to_use(cli, tmp_path, cases, guideline, said):
    with api.open_project(tmp_path / ".spanjudge") as project, pupil(guideline) as server:
        label_runs(project, cases)
        file = evaluators_file(tmp_path, JUDGE, judge=judge_at(server))
        assert said in cli("tune", "good", "--evaluators", file).stdout
        assert "has no judge named 'god'" in cli.complaint("tune", "god", "--evaluators", file)
        assert "name its file with --evaluators" in cli.complaint("tune", "good")
    assert not (tmp_path / "good-guidelines.yaml").exists()
