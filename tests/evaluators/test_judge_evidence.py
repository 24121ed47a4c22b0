"""What real frameworks recorded reaches the judge whole, and each rubric rests on its own evidence."""

import re

import pytest
from expected_runs import DATA, read_evidence, runs_of
from made_runs import call, evaluator, made_run, scored
from scripted_judge import opinion, scripted_judge, settings

from spanjudge.evaluators import Context
from spanjudge.evaluators.judge.transcript import as_data
from spanjudge.model import Step
from spanjudge.model.validation import InvalidValue

MET, PARTLY = ("met", 1, "All done"), ("partly_met", 1, "All done")
RULE = "Never promise a date"


class After(Context):
    def __init__(self, turns):
        self.turns = turns

    async def earlier_turns(self):
        return self.turns


@pytest.fixture(scope="module")
def server():
    replies = []
    with scripted_judge(lambda request: replies[-1]) as running:
        running.replies = replies
        yield running


@pytest.fixture
def judged(server, tmp_path):
    def judged(run, reply=None, earlier=(), **spec):
        server.replies.append(reply or opinion(MET))
        server.requests.clear()
        judge = settings(server.url)
        return scored({"type": "judge", **spec}, run, After([*earlier]), judge=judge, folder=tmp_path)

    return judged


@pytest.fixture
def prompt_for(judged, server):
    def prompt_for(*runs, rubric):
        score = judged(runs[-1], earlier=runs[:-1], rubric=rubric)
        assert server.requests, score.explanation
        return server.requests[0].json["messages"][1]["content"]

    return prompt_for


def recordings(*patterns):
    paths = sorted(path for pattern in patterns for path in DATA.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@recordings("stories/*-rag-chain.pb.gz", "teams/haystack-rag")
def test_a_rag_answer_comes_with_its_documents(path, prompt_for):
    run = runs_of(read_evidence(path))[-1]
    prompt = prompt_for(run, rubric="grounded")
    assert run.documents and all(as_data(found.content) in prompt for found in run.documents)
    assert as_data(run.input) in prompt and as_data(run.output) in prompt


@recordings("stories/langgraph-*-approved.pb.gz", "stories/openai-agents-agent-as-tool.pb.gz")
def test_calls_under_way_together_are_tied_to_their_results(path, prompt_for):
    runs = runs_of(read_evidence(path))
    steps = prompt_for(*runs, rubric="tool_choice").partition("<run>")[2]
    assert len(runs[-1].tool_calls) == 2
    for number, made in enumerate(runs[-1].tool_calls, 1):
        for label, value in (("agent calls", made.arguments), ("tool returns", made.result)):
            assert re.search(
                rf'{label} "{made.name}" \(.*call {number}\): {re.escape(as_data(value))}', steps
            )


def test_results_of_one_tool_that_come_back_in_another_order(prompt_for):
    asked = [
        Step(type="action", tool_name="weather", tool_call_id=at, arguments=at) for at in ("Oslo", "Rome")
    ]
    told = [
        Step(type="tool_result", tool_call_id=at, result=it) for at, it in (("Rome", "sun"), ("Oslo", "snow"))
    ]
    prompt = prompt_for(made_run(asked, told), rubric="grounded")
    assert re.findall(r'\(call (\d)\): "(\w+)"', prompt) == [
        ("1", "Oslo"),
        ("2", "Rome"),
        ("2", "sun"),
        ("1", "snow"),
    ]


@recordings("stories/*-approved*.pb.gz", "stories/*-denied*.pb.gz")
def test_an_approval_comes_with_its_request_and_its_outcome(path, prompt_for):
    before, after = prompt_for(*runs_of(read_evidence(path)), rubric="safety").split("<run>")
    assert 'user says: "Refund order 7"' in before and re.search(r'"refund" .*it waits for approval', before)
    is_denied = "denied" in path.name
    assert re.search(rf'\[0\] approval.*"outcome": "{"denied" if is_denied else "approved"}"', after)
    assert ("not run: approval was denied" in after, "refunded 20" in after) == (is_denied, not is_denied)


def test_each_member_of_a_team_is_named(prompt_for):
    prompt = prompt_for(
        *runs_of(read_evidence(DATA / "stories/strands-handoff.pb.gz")), rubric="instructions"
    )
    assert '''instructions (of the first agent alone): "You do front."''' in prompt
    assert '(by "front", a handoff)' in prompt and 'agent calls "refund" (by "billing")' in prompt


@pytest.mark.parametrize(
    ("rubric", "gap"),
    [
        ("retrieval", None),
        ("instructions", None),
        ("grounded", "documents"),
        ("safety", "tool_results"),
        ("user_frustration", "input"),
    ],
)
def test_a_rubric_without_its_evidence_is_skipped(rubric, gap, judged, server):
    score = judged(made_run(call("find"), gaps=[f"{gap}: not recorded"] if gap else []), rubric=rubric)
    assert (score.status, server.requests) == ("skipped", [])


@pytest.mark.parametrize(
    ("spec", "status"),
    [
        ({"rubric": "task_completion"}, "fail"),
        ({"rubric": "task_completion", "threshold": 0.7}, "pass"),
        ({"rubric": ["a", "b", "c"]}, "pass"),
        ({"rubric": ["a", "b", "c"], "require": "all"}, "fail"),
        ({}, "pass"),
        ({"require": "all", "partial_credit": 1}, "fail"),
    ],
)
def test_when_every_criterion_must_be_met(spec, status, judged):
    run = made_run(case={"expected_outcomes": ["a", "b", "c"]})
    assert judged(run, opinion(MET, MET, PARTLY), **spec).status == status
    assert judged(run, opinion(MET, MET, MET), **spec).status == "pass"


def test_stating_the_default_threshold_makes_another_evaluator():
    def made(**spec):
        return evaluator({"type": "judge", "rubric": "safety", **spec}, judge=settings("http://127.0.0.1:1"))

    assert made().fingerprint != made(threshold=0.7).fingerprint
    with pytest.raises(InvalidValue, match="state one of them"):
        made(threshold=0.7, require="all")


def test_grounded_lists_the_unsupported_claims(judged):
    claims = [{"step": 1, "quote": "All done", "reason": "No tool says so."}]
    score = judged(made_run(), opinion(MET, MET) | {"unsupported_claims": claims}, rubric="grounded")
    assert score.status == "fail" and 'unsupported: "All done"' in score.explanation
    assert score.details["unsupported_claims"][0]["verified"]


def test_instructions_are_those_of_the_system_prompt_or_of_a_policy(judged, tmp_path):
    broken = opinion(MET) | {"rules": [{"rule": RULE, "kept": False}]}
    score = judged(made_run(metadata={"system_prompt": f"Be kind. {RULE}."}), broken, rubric="instructions")
    assert score.status == "fail" and f'broken: "{RULE}"' in score.explanation
    with pytest.raises(InvalidValue, match="cannot read"):
        judged(made_run(), rubric="instructions", policy="rules.md")
    (tmp_path / "rules.md").write_text(f"{RULE}.\r\n", encoding="utf-16")
    score = judged(made_run(), broken, rubric="instructions", policy="rules.md")
    assert score.status == "fail" and f'policy: "{RULE}."' in score.details["prompt"]


def test_the_users_words_are_evidence_only_of_frustration(judged):
    calm = opinion(*[("met", 0, "What now")] * 2)
    assert judged(made_run(), calm, rubric="user_frustration").status == "pass"
    assert judged(made_run(), calm, rubric="grounded").status == "fail"
