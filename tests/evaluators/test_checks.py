"""The checks that need no model, and the rules that all evaluators share."""

import sys
from datetime import UTC, datetime, timedelta

import pytest
from loopback import Response, serving
from made_runs import call, evaluator, made_run, scored

from spanjudge.evaluators import Evaluator, register_evaluator
from spanjudge.evaluators.registry import create_evaluators
from spanjudge.model import Score, Step, Usage
from spanjudge.model.validation import InvalidValue

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CHECKS = [
    {"type": "equals", "value": "x"},
    {"type": "contains", "values": "x"},
    {"type": "regex", "pattern": "x", "absent": True},
    {"type": "json_schema", "schema": SCHEMA},
    {"type": "trajectory", "expected": []},
    {"type": "forbidden_tools", "tools": "rm"},
    {"type": "tool_errors"},
    {"type": "loops"},
    {"type": "budget", "max_steps": 100},
    {"type": "budget", "max_tokens": 100},
    {"type": "budget", "max_seconds": 100},
    {"type": "budget", "max_cost_usd": 100},
    {"type": "command", "command": "true"},
]


@pytest.mark.parametrize("spec", CHECKS, ids=lambda spec: spec["type"])
def test_missing_evidence_is_skipped_and_a_crash_fails(spec):
    gaps = ["output: not held", "tool_calls: not shown", "tokens: none", "cost: none"]
    assert scored(spec, made_run(output=None, gaps=gaps)).status == "skipped"
    crashed = scored(spec, made_run(output=None, gaps=gaps, status="timeout", error="after 5 s"))
    assert (crashed.status, crashed.explanation) == ("fail", "the agent timed out: after 5 s")


@pytest.mark.parametrize("kind", ["equals", "contains", "trajectory"])
def test_a_missing_expectation_is_skipped_and_earlier_turns_get_no_score(kind):
    assert scored(kind, made_run()).status == scored(kind, made_run(case={})).status == "skipped"
    talk = {"input": "One", "turns": ["Two"]}
    assert scored(kind, made_run(case=talk, turn=0)) is None
    assert scored(kind, made_run(case=talk, turn=0, status="error")).status == "fail"
    assert scored(kind, made_run(case=talk, turn=1)).status == "skipped"


@pytest.mark.parametrize(
    ("spec", "output", "status", "says"),
    [
        ({"type": "equals", "value": "Paris"}, " Paris\n", "pass", "Paris"),
        ({"type": "equals", "value": "Paris"}, "paris", "fail", "(step 1) differs at character 1"),
        ({"type": "equals", "value": 4}, "4", "pass", "4"),
        ({"type": "equals", "value": '{"a": 1, "b": 2}'}, '{"b":2.0,"a":1}', "pass", ""),
        ({"type": "equals", "value": '{"a": [1]}'}, '{"a": [true]}', "fail", "a[0] is true, not 1"),
        ({"type": "contains", "values": ["TŌKYŌ"]}, "To\u0304kyo\u0304", "pass", ""),
        ({"type": "contains", "values": ["a", "Z"], "ignore_case": False}, "a z", "fail", 'lacks "Z"'),
        ({"type": "contains", "values": [""]}, "a", "skipped", "no text"),
        ({"type": "contains", "values": "a"}, "", "fail", "lacks"),
        ({"type": "regex", "pattern": r"#\d+"}, "Order #12.", "pass", "#12"),
        ({"type": "regex", "pattern": r"\d{4}", "absent": True}, "PIN 1234", "fail", "1234"),
        ({"type": "json_schema", "schema": SCHEMA}, '{"n": 1}', "pass", ""),
        ({"type": "json_schema", "schema": SCHEMA}, '{"n": "1"}', "fail", "at $.n"),
        ({"type": "json_schema", "schema": {}}, "NaN", "fail", "not JSON"),
        ({"type": "json_schema", "schema": SCHEMA}, '```json\n{"n": 1}\n```', "fail", "not JSON"),
        (
            {"type": "json_schema", "schema": SCHEMA, "allow_fence": True},
            '```json\n{"n": 1}\n```',
            "pass",
            "",
        ),
    ],
)
def test_answers(spec, output, status, says):
    score = scored(spec, made_run(output=output))
    assert score.status == status and says in score.explanation


def test_a_pattern_that_would_never_end_is_an_error():
    assert (
        scored({"type": "regex", "pattern": "^(a|aa)+$"}, made_run(output="a" * 80 + "!")).status == "error"
    )


def test_a_schema_comes_from_a_file_and_fetches_nothing(tmp_path):
    spec = {"type": "json_schema", "schema": "shape.json"}
    (tmp_path / "shape.json").write_text('{\n\t"type": "array"\n}')
    before = evaluator(spec, tmp_path).fingerprint
    assert scored(spec, made_run(output="[]"), folder=tmp_path).status == "pass"
    with serving(lambda request: Response({})) as server:
        (tmp_path / "shape.json").write_text(f'{{"$ref": "{server.url}/other"}}')
        assert scored(spec, made_run(output="[]"), folder=tmp_path).status == "error"
    assert not server.requests and evaluator(spec, tmp_path).fingerprint != before


def test_a_forbidden_call_counts_even_if_it_failed():
    score = scored(
        {"type": "forbidden_tools", "tools": "drop_*"}, made_run(call("ls"), call("drop_db", failed=True))
    )
    assert (score.status, score.details["step"]) == ("fail", 3)
    assert scored({"type": "forbidden_tools", "tools": "drop"}, made_run(call("drop_db"))).status == "pass"


def test_a_failed_call_must_be_followed_by_one_that_works():
    broken, working = call("pay", {"amount": 9}, "declined", failed=True), call("pay", {"amount": 2})
    assert scored("tool_errors", made_run(broken, working)).status == "pass"
    assert (
        scored({"type": "tool_errors", "recovered_by": "same_call"}, made_run(broken, working)).status
        == "fail"
    )
    assert scored("tool_errors", made_run(working, broken, call("other"))).explanation.startswith(
        "step 3 calls pay"
    )
    side_by_side = [broken[0], working[0], broken[1], working[1]]
    assert scored("tool_errors", made_run(side_by_side)).status == "fail"
    assert scored("tool_errors", made_run(broken, working[:1])).status == "skipped"
    assert scored("tool_errors", made_run(working, gaps=["tool_failures: no spans"])).status == "skipped"


def test_a_loop_repeats_calls_without_learning_anything():
    a, b = call("search", {"q": 1}), call("open")
    assert scored("loops", made_run(a, a, b, a)).status == "pass"
    assert scored("loops", made_run(b, a, a, a)).details["step"] == 5
    assert "cycle of 2 calls" in scored("loops", made_run(a, b, a, b, a, b)).explanation
    assert scored("loops", made_run(*(call("poll", result=f"{n}%") for n in range(5)))).status == "pass"
    assert (
        scored("loops", made_run(*(call("get", result=f"id {n}", failed=True) for n in range(3)))).status
        == "fail"
    )
    assert scored("loops", made_run(a, a, [Step(type="user", content="Again")], a)).status == "pass"
    assert scored("loops", made_run([Step(type="action", tool_name="search")] * 3)).status == "skipped"


def test_a_budget_fails_on_what_is_known_and_names_where_it_ran_out():
    start = datetime(2025, 1, 1, tzinfo=UTC)
    usage = Usage(input_tokens=90, output_tokens=10, cost_usd=0.1 + 0.2)
    run = made_run(call("a"), call("b"), usage=usage, started_at=start, duration_ms=9000)
    run.steps[3].started_at, run.steps[3].duration_ms = start + timedelta(seconds=1), 7000
    within = {"type": "budget", "max_tokens": 100, "max_cost_usd": 0.3, "max_steps": 6, "max_tool_calls": 2}
    assert scored(within, run).status == "pass"
    late = scored({"type": "budget", "max_seconds": 5, "max_llm_calls": 1}, run)
    assert late.explanation == "9 seconds of 5 allowed, over from step 3"
    run.gaps = ["tokens: the totals lack 1 model call"]
    assert [scored(within | {"max_tokens": most}, run).status for most in (99, 100)] == ["fail", "skipped"]


async def later(run):
    return 0.25


@pytest.mark.parametrize(
    ("function", "status", "value"),
    [
        (lambda run: True, "pass", 1),
        (lambda run: 0.5, "pass", 0.5),
        (later, "fail", 0.25),
        (lambda run, context: context.workspace is not None, "fail", 0),
        (lambda run: Score(status="skipped"), "skipped", None),
        (lambda run: None, "error", None),
        (lambda run: "false", "error", None),
        (lambda run: float("nan"), "error", None),
        (lambda run: 1 / 0, "error", None),
    ],
)
def test_a_functions_result_becomes_a_score(function, status, value):
    score = scored(function, made_run())
    assert (score.status, score.value) == (status, value)


def test_the_fingerprint_follows_settings_and_code_but_not_the_name(tmp_path):
    plain = evaluator("contains").fingerprint
    assert evaluator({"type": "contains", "name": "other", "ignore_case": True}).fingerprint == plain
    assert evaluator({"type": "contains", "ignore_case": False}).fingerprint != plain
    prints = set()
    for limit in (1, 2):
        (tmp_path / "own_checks.py").write_text(
            f"LIMIT = {limit}\ndef short(run): return len(run.output) < LIMIT"
        )
        prints.add(evaluator({"type": "python", "function": "own_checks:short"}, tmp_path).fingerprint)
    assert len(prints) == 2
    lenient = evaluator(lambda run: True)
    assert evaluator(lambda run: False).fingerprint != lenient.fingerprint


def test_other_packages_add_types(tmp_path, monkeypatch):
    (tmp_path / "wordy.py").write_text(
        "from spanjudge.evaluators import Evaluator\n"
        "class Words(Evaluator):\n"
        "    type = 'words'\n"
        "    most: int\n"
        "    async def evaluate(self, run, context): return len(run.output.split()) <= self.most\n"
    )
    (info := tmp_path / "wordy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: wordy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[spanjudge.evaluators]\nwords = wordy:Words\n")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setenv("MOST", "1")
    assert scored({"type": "words", "most": "${MOST}"}, made_run(output="a b")).status == "fail"

    class Impostor(Evaluator):
        type = "contains"

    with pytest.raises(InvalidValue, match="built in"):
        register_evaluator(Impostor)


@pytest.mark.parametrize(
    ("spec", "location", "says"),
    [
        ({"type": "trajectory", "match": "loose"}, ("match",), "'strict'"),
        ({"type": "trajectory", "skip_faild": True}, ("skip_faild",), "did you mean 'skip_failed'"),
        ({"type": "contain"}, ("type",), "did you mean 'contains'"),
        ({"type": "loops"}, ("name",), "two evaluators"),
        ({"type": "contains", "name": "Has Space"}, ("name",), "a-z"),
        ({"type": "regex", "pattern": "("}, ("pattern",), "not a valid regular expression"),
        ({"type": "json_schema", "schema": {"type": "text"}}, ("schema", "type"), "not a valid JSON Schema"),
        ({"type": "budget"}, (), "needs one of"),
        ({"type": "python", "function": "absent_module:f"}, ("function",), "cannot import"),
        ({"type": "python", "function": "os:getcwd"}, ("function",), "must take (run)"),
        ({"type": "judge"}, (), "no judge model is configured"),
        ({"type": "judge", "rubric": "groundd"}, ("rubric",), "did you mean 'grounded'"),
    ],
)
def test_a_bad_entry_is_located(spec, location, says, tmp_path):
    with pytest.raises(InvalidValue) as raised:
        create_evaluators(["loops", spec], tmp_path, None)
    assert raised.value.location == ("evaluators", 1, *location) and says in raised.value.problem
