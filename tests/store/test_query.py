"""One syntax, with the same results on both stores."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traces import put_runs

from spanjudge.model import BadInput, Case, Score, Step, Usage
from spanjudge.store.query import of_production, parse_query
from spanjudge.store.words import spaced_words, words

RUNS = {
    "a": {
        "agent": "support",
        "model": "openai:gpt-4o",
        "input": "Where is order ORD-1234?",
        "output": "It ships from Zürich. 東京都へ送ります",
        "duration_ms": 9,
        "trial": 0,
        "usage": Usage(input_tokens=400, output_tokens=80, cost_usd=0.1),
        "started_at": datetime(2026, 3, 1, 23, 59, 59, 999000, tzinfo=UTC),
        "case": Case(input="x", labels=["level:easy", "shipping"]),
        "steps": [
            Step(type="action", tool_name="find_order", arguments={"note": "one\ntwo"}),
            Step(type="tool_result", result="parcel not found", failed=True),
            Step(type="thinking", content="again later"),
        ],
        "scores": {"judge": Score(status="fail", value=0.4)},
    },
    "b": {
        "agent": "Support Desk",
        "status": "error",
        "error": "Timeout talking to the STRASSE service",
        "duration_ms": 10.5,
        "started_at": datetime(2026, 3, 2, tzinfo=UTC),
        "gaps": ["spans: none"],
        "scores": {"judge": Score(status="pass", value=1), "tone": Score(status="fail", stale=True)},
    },
    "c": {"agent": "sales*[1]", "input": "あ" * 11_000 + " needle", "output": "", "duration_ms": 100},
    "d": {"user_id": "u" * 40_000, "input": "' OR 1=1 --"},
}

MATCHES = {
    "*": "abcd",
    "*:*": "abcd",
    "agent:support": "a",
    'agent:"Support Desk"': "b",
    "agent:?upport*": "ab",
    r"agent:sales\*\[1*": "c",
    'agent:"sup*"': "",
    'agent:(support OR "Support Desk")': "ab",
    "agent:*": "abc",
    "NOT _exists_:agent": "d",
    "NOT agent:support": "bcd",
    "-agent:support +status:ok": "cd",
    "agent:support and not status:error": "a",
    "agent:support OR status:error AND duration_ms:>50": "a",
    "(agent:support || status:error) && duration_ms:>9": "b",
    "status:error OR NOT duration_ms:<50": "bcd",
    "model:openai:gpt-4o": "a",
    "labels:level:easy": "a",
    "duration_ms:[9 TO 100}": "ab",
    "duration_ms:{9 TO *]": "bc",
    "duration_ms:>=10.5 duration_ms:<=10.5": "b",
    "duration_ms:>-1": "abc",
    "trial:0": "a",
    "trial:0.5": "",
    "usage.cost_usd:0.1 AND input_tokens:400 AND usage.total_tokens:480": "a",
    "agent:[a TO sz]": "ac",
    "started_at:2026-03-01": "a",
    "started_at:>2026-03-01": "b",
    "started_at:[2026-03-01 TO 2026-03-02]": "ab",
    "started_at:<2026-03-02T01:00:00+01:00": "a",
    "started_at:2026-03 AND received_at:>now-1d": "ab",
    "started_at:>1960-01-01": "ab",
    "tools:find_order AND failed_tools:find_* AND failed_tool_count:1": "a",
    "NOT tools:*": "bcd",
    "gaps:spans": "b",
    "scores.judge.status:fail": "a",
    "scores.judge:pass": "b",
    "scores.judge.value:[0.4 TO 0.9]": "a",
    "scores.tone.stale:true AND verdict:stale": "b",
    "NOT scores.judge.status:*": "cd",
    "scores.unknown.value:>0": "",
    "ord-1234": "a",
    "order where?": "a",
    '"order where"': "",
    "input:order AND NOT output:order": "a",
    "ZÜRICH": "a",
    "Zu\u0308rich": "a",
    "straße": "b",
    "東京": "a",
    "京東": "",
    "ship*": "a",
    "ORD-12*": "a",
    "two": "a",
    "not found": "a",
    '"found again"': "",
    "error:timeout": "b",
    "error:* OR output:*": "ab",
    "needle": "c",
    "“ships from”": "a",
    '"\' OR 1=1 --"': "d",
    f"user_id:{'u' * 300}": "d",
    "NOT (" * 8 + "needle" + ")" * 8: "c",
    "(status:ok AND " * 14 + "needle" + ")" * 14: "c",
    " OR ".join(f"word{n}" for n in range(199)) + " OR needle": "c",
}


def test_each_query_finds_its_runs(store):
    put_runs(store, *({"id": name * 32, **fields} for name, fields in RUNS.items()))
    found = {query: "".join(run_id[0] for run_id in store.run_ids(store.parse(query))) for query in MATCHES}
    assert found == MATCHES


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("agnet:x", "unknown field 'agnet'; did you mean 'agent'?"),
        ("agent:", "ends too early"),
        ("agent:x AND", "ends too early"),
        ("(agent:x", "ends too early"),
        ("agent:x)", "did not expect ')' at character 8"),
        ("AND agent:x", "did not expect 'AND"),
        ('output:"open', "is not closed"),
        ("duration_ms:slow", "duration_ms is a number, but found 'slow'"),
        ("duration_ms:>nan", "is a number"),
        ("started_at:yesterday", "started_at is a time"),
        ("started_at:>now-99999999999d", "started_at is a time"),
        ("output:[a TO b]", "output has no order"),
        ("scores.judge.statu:x", "did you mean 'status'?"),
        ("wether~2", "fuzzy"),
        ("*eather", "can only end a word"),
        ("output:...", "no letter or digit"),
        ("NOT " * 2000 + "a", "nested more than"),
        ("a " * 201, "more than 200 clauses"),
        ("a" * 10_001, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_query_is_explained(query, problem):
    with pytest.raises(BadInput, match="bad query") as raised:
        parse_query(query)
    assert problem in str(raised.value)


PIECES = [
    *'()[]{}"\\:*?-+!<>=~ \n',
    " AND ",
    " OR ",
    "NOT ",
    " TO ",
    "agent:",
    "trial:",
    "time:",
    "a",
    "1",
    "é",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_a_condition_or_an_explanation(query):
    try:
        assert parse_query(query) is not None
    except BadInput as error:
        assert str(error).startswith("bad query: ")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(max_codepoint=127)) | st.just("x" * 70)).map("".join))
def test_the_fast_split_of_ascii_gives_the_same_words(text):
    assert spaced_words(text).split() == words(text)


def test_a_value_that_no_run_can_have_is_pointed_out(cli):
    said = cli("runs", "list", "--where", "status:failed OR scores.a.status:ok OR verdict:stale").stderr
    assert "status is never 'failed', but one of ok, error, timeout" in said and said.count("is never") == 2


def test_production_is_what_spanjudge_did_not_start(store):
    put_runs(
        store,
        {"agent": "live"},
        {"agent": "imported", "experiment": "bench"},
        {"agent": "launched", "experiment": "suite", "connector": "python"},
        {"agent": "quick", "connector": "python"},
        {"agent": "playing", "gaps": ["capture: not stored yet"]},
    )

    def found(query):
        return {run.agent for run in store.find_runs(store.parse(of_production(query)))}

    assert found(None) == found("production:true") == {"live", "imported"}
    assert found("NOT experiment:bench") == found("agent:(live OR quick)") == {"live"}
    assert found("experiment:suite") == {"launched"}
    assert found("production:false") == {"launched", "quick", "playing"}
    assert len(found("production:*")) == 5
    assert of_production(of_production("agent:live")) == "agent:live AND production:true"


def test_a_total_with_an_unknown_half_is_unknown_and_a_run_has_an_end(store):
    started = datetime(2026, 3, 1, 23, tzinfo=UTC)
    put_runs(store, {"usage": Usage(input_tokens=9), "started_at": started, "duration_ms": 7_200_000})
    counts = [store.count_runs(store.parse(query)) for query in ("total_tokens:*", "ended_at:2026-03-02")]
    assert counts == [0, 1]


def test_the_system_prompt_is_refused_and_not_silently_unmatched():
    with pytest.raises(BadInput, match="too long to be indexed"):
        parse_query("metadata.system_prompt:*")
