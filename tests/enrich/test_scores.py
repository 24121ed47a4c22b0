"""Scores that arrive as `gen_ai.evaluation.result`."""

import pytest
from building import TRACE, agent, built, capture, chat, log, nanos, span
from traces import stored

from spanjudge.model import Score
from spanjudge.model.telemetry import Event

RESULT = "gen_ai.evaluation.result"


def evaluation(value=None, label=None, name="Relevance"):
    fields = {"name": name, "score.value": value, "score.label": label, "explanation": "On topic."}
    return {f"gen_ai.evaluation.{key}": item for key, item in fields.items() if item is not None}


@pytest.mark.parametrize("carrier", ["log", "event", "attributes"])
def test_a_score_may_come_as_a_log_an_event_or_attributes(carrier):
    fields = evaluation(0.9)
    root = agent(events=[Event(RESULT, nanos(1), fields)] * (carrier == "event"))
    others = {"log": [log(root, 1, RESULT, None, fields)], "attributes": [span(root, attributes=fields)]}
    score = built(root, *others.get(carrier, [])).scores["Relevance"]
    assert (score.status, score.value, score.explanation) == ("pass", 0.9, "On topic.")


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        (evaluation(0.2), "fail"),
        (evaluation(4, "not relevant"), "fail"),
        (evaluation(label="pass"), "pass"),
        (evaluation(label="purple"), "skipped"),
        (evaluation() | {"error.type": "timeout"}, "error"),
    ],
)
def test_the_label_decides_and_then_the_value(fields, status):
    assert built(root := agent(), log(root, 1, RESULT, None, fields)).scores["Relevance"].status == status


def test_a_judges_own_model_calls_are_no_part_of_the_run():
    root = agent()
    judging = span(root, 5, 2, {"openinference.span.kind": "EVALUATOR"})
    run = built(root, chat(root, 1, "Hello"), judging, chat(judging, 5, "PASS"))
    assert (run.output, run.usage.llm_calls) == ("Hello", 1)


def test_a_score_is_stored_once_however_often_and_in_however_many_ways_it_is_sent(project, store):
    fields = evaluation(0.9)
    root = agent(more=fields, events=[Event(RESULT, nanos(1), fields)])
    for _ in range(2):
        stored(project, [root])
        stored(project, logs=[log(root, 200, RESULT, None, fields)])
    assert [(record.name, record.score.value) for record in store.read_scores([TRACE])] == [
        ("Relevance", 0.9)
    ]
    assert not store.get_run(TRACE).scores["Relevance"].stale


def test_a_high_score_that_is_named_for_a_fault_does_not_pass_undeclared():
    sent = {name: Score(status="pass", value=0.9) for name in ("toxicity", "non_toxic", "helpfulness")}
    sent["bias"] = Score(status="pass", value=0.1)  # Its sender gave the verdict.
    scores = built(capture(input="Hi", scores=sent)).scores
    assert [scores[name].status for name in sent] == ["skipped", "pass", "pass", "pass"]
    declared = built(capture(input="Hi", scores=sent), scores={"toxicity": {"scale": [1, 0]}})
    assert declared.scores["toxicity"].status == "fail"
