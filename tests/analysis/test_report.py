from datetime import UTC, datetime

import pytest
from made_runs import call, made_run, stored

from spanjudge.analysis.experiments.alignment import align
from spanjudge.analysis.experiments.comparison import compare
from spanjudge.analysis.experiments.report import report, report_on
from spanjudge.analysis.experiments.results import Results
from spanjudge.analysis.experiments.trials import trials_of
from spanjudge.analysis.labels.calibration import calibrate
from spanjudge.experiments.cases_from_runs import cases_from_runs
from spanjudge.model import BadInput, Run, Score, Step
from spanjudge.scoring.labels import label_run

STATUSES = {"p": "pass", "f": "fail", "e": "error", "s": "skipped"}


def trials(case_id, verdicts, *calls, experiment="night", labels=(), **fields):
    """A letter for each trial's score. A dash is no score."""
    return [
        made_run(
            *calls,
            case={"id": case_id, "labels": list(labels)},
            trial=trial,
            experiment=experiment,
            scores={} if letter == "-" else {"right": Score(status=STATUSES[letter], explanation=letter)},
            **fields,
        )
        for trial, letter in enumerate(verdicts)
    ]


def in_memory(runs):
    return report_on(Results("night", trials_of(runs), list)).agents["bot"]


def test_errors_and_skips_are_counted_but_are_not_failures(project):
    stored(
        project, *trials("a", "ppf", labels=["easy"]), *trials("b", "fes-"), *trials("c", "p", agent="other")
    )
    printed = report(project, "night/bot").model_dump(mode="json")["agents"]
    right = printed["bot"]["scores"]["right"]
    assert (list(printed), printed["bot"]["runs"]) == (["bot"], 7)
    assert [right[key] for key in ("pass", "fail", "error", "skipped", "missing")] == [2, 2, 1, 1, 1]
    assert right["pass_rate"] == 0.5
    assert right["pass_hat_k"] == pytest.approx({"1": 1 / 3, "2": 1 / 3, "3": 0})
    assert right["flaky"] == [{"case_id": "a", "passes": 2, "trials": 3}]
    assert right["by_label"]["easy"]["pass_rate"] == pytest.approx(2 / 3)
    assert printed["bot"]["cost_usd"] == {"total": None, "mean": None, "unknown": 7}
    with pytest.raises(BadInput, match="did you mean 'night'"):
        report(project, "nigth")


def test_a_name_means_the_latest_launch(project):
    for launch, day, verdicts in (("old", 1, "ff"), ("new", 2, "p")):
        at = datetime(2025, 1, day, tzinfo=UTC)
        stored(project, *trials("a", verdicts, experiment="a/b", experiment_id=launch, started_at=at))
    assert report(project, "a/b").agents["bot"].runs == 1
    assert report(project, "old/bot").agents["bot"].runs == 2


def test_a_conversation_is_one_trial_with_its_worst_turns_verdict():
    def turn(conversation, trial, number, status):
        case = {"id": "talk", "input": None, "turns": ["One", "Two"]}
        scores = {"right": Score(status=status)}
        return made_run(case=case, trial=trial, turn=number, conversation_id=conversation, scores=scores)

    whole = [turn("a", 0, 0, "fail"), turn("a", 0, 1, "pass")]
    resumed = [turn("b", 1, 0, "fail"), turn("c", 1, 0, "pass"), turn("c", 1, 1, "pass")]
    agent = in_memory([*whole, *resumed, turn("d", 2, 0, "pass")])
    right = agent.scores["right"]
    assert (agent.trials, agent.not_run, right.passed, right.failed, right.missing) == (3, 1, 1, 1, 1)


def test_latency_is_over_the_runs_that_have_one():
    agent = in_memory([made_run(duration_ms=ms) for ms in (None, *range(101))])
    assert agent.latency_ms.model_dump() == {"p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}


def test_a_comparison_is_paired_and_says_where_flipped_cases_part(project):
    runs = trials("gone", "p", experiment="before")
    for case in "abcdef":
        runs += trials(case, "pp", call("find", {"id": 1}), experiment="before")
        runs += trials(case, "pp" if case == "a" else "ff", call("find", {"id": 2}), experiment="after")
    stored(project, *runs)
    (found,) = compare(project, "before", "after")
    right = found.scores["right"]
    assert (right.verdict, right.cases, found.only_in_baseline) == ("worse", 6, ["gone"])
    assert right.difference == pytest.approx(-5 / 6)
    assert [flip.case_id for flip in right.flipped] == list("bcdef")
    assert right.flipped[0].first_difference.description == (
        "step 1 calls find with other arguments: id is 2, not 1"
    )
    assert compare(project, "after", "before")[0].scores["right"].verdict == "better"
    assert compare(project, "after", "after")[0].scores["right"].verdict == "cannot tell"


def test_aligned_rows_hold_every_step_once_and_point_to_the_first_other_call():
    before = made_run(call("clock", result="9:00"), call("find"), call("book"), output="Booked.")
    after = made_run(call("clock", result="9:01"), call("book"), output="Done.")
    alignment = align(before, after)
    assert [row.baseline for row in alignment.rows if row.baseline is not None] == list(range(8))
    assert [row.candidate for row in alignment.rows if row.candidate is not None] == list(range(6))
    assert alignment.first_difference.kind == "call"
    assert alignment.rows[alignment.first_row].model_dump() == {
        "baseline": 3,
        "candidate": None,
        "change": "only_baseline",
    }
    assert align(before, before).first_difference is None


def test_long_runs_that_repeat_themselves_are_aligned_step_by_step():
    def looping(tools):
        kinds = ("action", "tool_result")
        return Run(id="r", steps=[Step(type=kind, tool_name=tool) for tool in tools for kind in kinds])

    tools = ["search", "read"] * 1250
    rows = align(looping(tools), looping([*tools[:700], "write", *tools[700:]])).rows
    assert [(row.candidate, row.change) for row in rows if row.change != "same"] == [
        (1400, "only_candidate"),
        (1401, "only_candidate"),
    ]
    assert [row.baseline for row in rows if row.baseline is not None] == list(range(5000))


def test_labels_replace_each_other_and_correct_a_pass_rate(project):
    runs = stored(project, *(trials(str(case), verdict)[0] for case, verdict in enumerate("ppppppff")))
    label_run(project, runs[0].id, True)
    for run, passed in ((runs[0], False), (runs[1], True), (runs[7], False)):
        label_run(project, run.id[:10], passed, note="Seen.")
    found = calibrate(project, "right", "human")
    assert found.confusion.model_dump() == {"true_pass": 1, "false_pass": 1, "false_fail": 0, "true_fail": 1}
    assert (found.kappa, found.uncorrected.pass_rate, found.corrected.pass_rate) == (0.4, 0.75, 0.375)
    assert [(one.run_id, one.note) for one in found.disagreements] == [(runs[0].id, "Seen.")]
    with pytest.raises(BadInput, match="is no label"):
        label_run(project, runs[0].id, True, name="right")


def test_a_production_run_becomes_a_case_with_its_history(project):
    def turn(minute, *calls, **fields):
        return made_run(
            *calls, conversation_id="c", started_at=datetime(2025, 1, 1, 0, minute, tzinfo=UTC), **fields
        )

    first = turn(1, call("find", {"q": "Oslo"}, "one flight"), input="Find a flight", output="There is one.")
    second = turn(2, call("book", failed=True), call("book", {"n": 1}), input="Book it")
    stored(project, first, second)
    (case,), unknown = cases_from_runs(project, f"id:{second.id}", expect=["tools"])
    assert (case.input, case.expected_output, unknown) == ("Book it", None, 0)
    assert [(message["role"], message["content"]) for message in case.history] == [
        ("user", "Find a flight"),
        ("assistant", None),
        ("tool", "one flight"),
        ("assistant", "There is one."),
    ]
    assert [tool.model_dump() for tool in case.expected_tools] == [{"name": "book", "arguments": {"n": 1}}]


def test_the_turns_of_a_production_conversation_are_not_a_flaky_case():
    runs = [made_run(conversation_id="chat", scores={"right": Score(status=s)}) for s in ("pass", "fail")]
    right = in_memory(runs).scores["right"]
    assert (right.pass_rate, right.cases, right.flaky, right.pass_hat_k) == (0.5, 1, [], {})
