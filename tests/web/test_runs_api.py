"""Reading, labelling and saving runs through the API."""

import pytest
from loopback import refusing
from recordings import RECORDINGS, recorded_evidence
from sites import called, refusal, trial
from traces import NOW, SECOND, agent_trace, put_runs, span, stored

from spanjudge.analysis.views.shown import shown
from spanjudge.analysis.views.waterfall import waterfall
from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.formats.case_files import read_cases
from spanjudge.model.evidence import Evidence
from spanjudge.model.run import Run
from spanjudge.model.telemetry import Event, Log
from spanjudge.model.values import from_nanos
from spanjudge.web.api.charts import period_starts

HOUR = 3600 * SECOND


def ago(hours, **fields):
    return {"started_at": from_nanos(NOW - int(hours * HOUR)), **fields}


def test_the_list_filters_pages_and_charts(api, store):
    assert api.read("/runs") == {"runs": [], "more": False}
    assert api.read("/charts")["periods"] == api.read("/experiments") == []
    failed = {"scores": {"tone": {"status": "fail"}}, "steps": called("pay", failed=True), "duration_ms": 40}
    new, old, oldest = put_runs(
        store, ago(1, input="a\n b" + "c" * 999, **failed), ago(5), ago(50, agent="x")
    )

    first = api.read("/runs", limit=2)

    assert [row["id"] for row in first["runs"]] == [new.id, old.id] and first["more"]
    row = first["runs"][0]
    assert (row["verdict"], row["failed_tools"], row["scores"]) == ("fail", ["pay"], {"tone": "fail"})
    assert row["input"].startswith("a bcc") and len(row["input"]) == 240
    for query, expected in [
        ({"after": old.id}, [oldest]),
        ({"where": "agent:x OR verdict:fail", "since": "now-24h"}, [new]),
        ({"since": "now-24h", "until": "now-2h"}, [old]),
    ]:
        assert [row["id"] for row in api.read("/runs", **query)["runs"]] == [run.id for run in expected]
    charts = api.read("/charts", since="now-24h")
    assert charts["whole"] == {
        "runs": 2,
        "errors": 0,
        "verdicts": {"fail": 1},
        "p50_ms": 40,
        "p95_ms": 40,
        "cost_usd": None,
        "unknown_cost": 2,
    }
    filled = [n for n, period in enumerate(charts["periods"]) if period["runs"]]
    assert (filled[1] - filled[0]) * charts["period_ms"] == 4 * 3600_000
    assert api.read("/charts")["whole"]["runs"] == 3
    assert api.read("/charts", since="0001-01-01", until="9999-12-31")["whole"]["runs"] == 3


def test_a_run_is_read_in_parts_and_follows_the_store(api, project):
    *chats, root = agent_trace()
    root.events = [Event("retry", NOW, {"blob": b"\xff", "ratio": float("nan")})]
    stored(project, [chats[0], root], logs=[Log(root.trace_id, root.span_id, NOW, body={"said": "x" * 5000})])
    url = f"/runs/{root.trace_id}"

    before = api.read(f"{url}/summary")
    assert api.read(f"/runs/{root.trace_id[:9]}") == project.store.get_run(root.trace_id).model_dump(
        mode="json"
    )
    assert [(row["kind"], row["depth"], row["tokens"]) for row in api.read(f"{url}/spans")] == [
        ("agent", 0, None),
        ("model", 1, 110),
    ]
    detail = api.read(f"{url}/spans/0")
    assert detail["tables"]["attributes"]["gen_ai.agent.name"]["text"] == "support"
    assert detail["events"][0]["attributes"]["ratio"]["text"] == "NaN"
    assert detail["events"][1]["attributes"]["body"]["cut"]
    assert not api.read(f"{url}/logs", whole=True)[0]["attributes"]["body"]["cut"]
    assert api.read(f"{url}/attributes")["usage"]["input_tokens"]["text"] == "100"

    stored(project, [chats[1]])
    assert api.put(f"/api{url}/label", json={"passed": False, "note": "Rude"}).json()["status"] == "fail"
    after = api.read(f"{url}/summary")
    assert after["revision"] != before["revision"] and len(api.read(f"{url}/spans")) == 3
    assert (after["verdict"], after["scores"]["human"]["explanation"]) == ("fail", "Rude")

    project.store.delete_traces([root.trace_id])
    assert "no run" in refusal(api.get(f"/api{url}/spans"), 404)


def test_experiments_are_listed_reported_and_compared(api, store):
    runs = put_runs(
        store,
        trial("a/1", "kept", True, connector="http"),
        trial("a/1", "lost", True, *called("look"), *called("check"), *called("pay")),
        trial("b", "kept", True, connector="command"),
        trial("b", "lost", False, *called("look"), *called("pay")),
        trial("b", "kept", True, experiment="other/one"),
    )

    listed = {row["key"]: row["agents"] for row in api.read("/experiments")}
    assert listed == {
        "shop": {"a/1": {"pass": 2}, "b": {"pass": 1, "fail": 1}},
        "other/one": {"b": {"pass": 1}},
    }
    assert api.read("/experiments/other%2Fone")["report"]["experiment"] == "other/one"
    view = api.read("/experiments/shop")
    assert view["report"]["agents"]["b"]["scores"]["check"]["pass"] == 1
    assert [column["connector"] for column in view["grid"]["columns"]] == ["http", "command"]
    lost = view["grid"]["rows"][1]
    assert lost["input"] == "Please handle lost"
    assert lost["cells"][1][0]["scores"] == {"check": {"status": "fail", "run_id": runs[3].id}}
    compared = api.read("/comparison", baseline="shop/a/1", candidate="shop/b")["comparison"]
    assert compared["scores"]["check"]["difference"] == -0.5
    assert api.read("/alignment", baseline=runs[1].id, candidate=runs[3].id)["first_row"] == 3


def test_bad_requests_get_one_line(serve, tmp_path):
    api = serve()
    run, *_ = put_runs(api.store, trial("a", "c", True), trial("b", "c", True))
    (tmp_path / "runs.jsonl").write_text('{"messages": [{"role": "user", "content": "Hi"}]}\n')
    for path, status, words in [
        ("/runs?where=agnet:x", 400, "did you mean 'agent'"),
        ("/runs?since=lately", 400, "since is a time"),
        ("/runs?limit=0", 400, "limit:"),
        (f"/runs/{run.id}/steps/1", 404, "has 1 steps"),
        (f"/runs/{run.id}/spans/0", 404, "has 0 spans"),
        ("/runs/%00/summary", 404, "no run"),
        ("/experiments/shp", 404, "did you mean 'shop'"),
        ("/comparison?baseline=shop&candidate=shop/a", 400, "name one"),
        ("/comparison?baseline=runs.jsonl&candidate=shop/a", 404, "no experiment 'runs.jsonl'"),
    ]:
        assert words in refusal(api.get(f"/api{path}"), status)
    assert "exporters send to `serve`'s --http-port" in refusal(api.post("/v1/traces", json={}), 404)
    label = f"/api/runs/{run.id}/label"
    assert "passed:" in refusal(api.put(label, json={}), 400)
    assert "is no label" in refusal(api.put(label, json={"passed": True, "name": "check"}), 400)
    refusal(api.put(label, content="{", headers={"Content-Type": "application/json"}), 400)


def test_a_store_that_is_down_is_named(serve):
    with refusing() as url:
        api = serve(f"store: {url.replace('//', '//me:hunter2@')}")
        assert "hunter2" not in api.get("/api/session").text
        assert f"cannot reach OpenSearch at {url}" in refusal(api.get("/api/runs"), 503)


def test_long_values_come_on_demand(serve):
    api = serve()
    steps = [
        *called("read", result="é" * 50_000),
        *({"type": "thinking", "content": str(n)} for n in range(300)),
    ]
    (run,) = put_runs(api.store, {"steps": steps, "input": "Hi", "output": "299"})

    summary = api.read(f"/runs/{run.id}/summary")
    assert (summary["step_count"], summary["input"]["text"], summary["output"]) == (302, "Hi", None)
    assert [step["place"] for step in api.read(f"/runs/{run.id}/steps", start=300)] == [300, 301]
    cut = api.read(f"/runs/{run.id}/steps")[1]["value"]
    assert cut == {"text": "é" * 2000, "is_json": False, "length": 50_000, "cut": True}
    assert api.read(f"/runs/{run.id}/steps/1", whole=True)["value"]["text"] == "é" * 50_000


@pytest.mark.parametrize(
    ("value", "text", "is_json"),
    [
        ({"id": 12345678901234567890123}, '{"id": 12345678901234567890123}', True),
        ('{"price":1.50}', '{"price": 1.50}', True),
        (["x" * 80], f'[\n  "{"x" * 80}"\n]', True),
        ("[not JSON", "[not JSON", False),
        ("[" * 1900, "[" * 1900, False),
        (False, "false", True),
    ],
    ids=range(6),
)
def test_values_are_laid_out_without_changing_them(value, text, is_json):
    assert (shown(value).text, shown(value).is_json) == (text, is_json)


@pytest.mark.parametrize("length_ms", [0, 999, 3_600_000, 86_400_000 * 400, 3 * 10**14])
def test_periods_cover_any_time_range(length_ms):
    starts = period_starts(1_700_000_000_123, last := 1_700_000_000_123 + length_ms)
    assert 20 <= len(starts) <= 50
    assert starts[0] <= 1_700_000_000_123 and starts[-1] <= last < starts[-1] + starts.step


@pytest.mark.parametrize("name", sorted({path.parent.name for path in RECORDINGS.glob("*/traces-*")}))
def test_the_waterfall_has_every_span_and_leads_to_every_step(name):
    evidence = recorded_evidence(name)
    run = build_run(evidence.spans[0].trace_id, evidence, EnrichSettings())

    rows = {row.span_id: row for row in waterfall(run, evidence).rows if row.span_id}

    assert rows.keys() == {one.span_id for one in evidence.spans}
    for step in run.steps:
        assert not step.span_id or run.steps[rows[step.span_id].step].span_id == step.span_id


def test_the_waterfall_keeps_cycles_and_evaluations():
    one = span(span_id="1" * 16, parent="2" * 16)
    other = span(one.trace_id, "2" * 16, "1" * 16, start=NOW + SECOND)
    judging = span(one.trace_id, parent=one.span_id, attributes={"openinference.span.kind": "EVALUATOR"})

    rows = waterfall(Run(id=one.trace_id), Evidence([one, other, judging])).rows

    assert [(row.depth, row.start_ms, row.kind) for row in rows] == [
        (0, 0, None),
        (1, 1000, None),
        (0, 0, "evaluation"),
    ]


@pytest.mark.parametrize("before", [None, "# Mine\n", "- input: Old  # kept", "cases:\r\n  - input: Old\r\n"])
def test_a_saved_case_is_added_to_the_file_as_it_was(serve, tmp_path, before):
    api, path = serve(), tmp_path / "cases.yaml"
    if before:
        path.write_bytes(before.encode())
    prompt = 'yes: "no"\n  - ${HOME} \u2028\x85 # é😀\n'
    _, run = put_runs(
        api.store,
        ago(2, conversation_id="c", input="Hello", output="Hi"),
        ago(1, conversation_id="c", input=prompt, output="007", steps=called("pay", {"sum": 1.5})),
    )
    request = {"id": "again", "expect": ["tools", "output"], "expected_outcomes": ["Pays"]}

    assert api.post(f"/api/runs/{run.id}/case", json=request).status_code == 201

    case = read_cases(path)[-1]
    assert (case.id, case.input, case.expected_output, case.expected_outcomes) == (
        "again",
        prompt,
        "007",
        ["Pays"],
    )
    assert [message["content"] for message in case.history] == ["Hello", "Hi"]
    assert case.expected_tools[0].arguments == {"sum": 1.5}
    assert path.read_bytes().startswith((before or "").encode())
    assert "already" in refusal(api.post(f"/api/runs/{run.id}/case", json=request), 409)
    assert api.read(f"/runs/{run.id}/turns")[0]["input"] == "Hello"


def test_a_case_file_of_another_shape_is_left_alone(serve, tmp_path):
    api, text = serve(), "[{input: Old}]\n"
    (tmp_path / "cases.yaml").write_text(text)
    run, silent = put_runs(api.store, {"input": "Hi"}, {})

    assert "does not end with its list" in refusal(api.post(f"/api/runs/{run.id}/case", json={}), 409)
    assert "its input" in refusal(api.post(f"/api/runs/{silent.id}/case-preview", json={}), 400)
    assert (tmp_path / "cases.yaml").read_text() == text
