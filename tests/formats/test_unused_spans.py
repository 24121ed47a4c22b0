"""`import` says which spans made no run, and why."""

import json


def test_each_reason_is_given_once_with_its_count_and_an_example(cli, tmp_path):
    def span(trace, name, attributes=None):
        return {"trace_id": f"{trace:032x}", "span_id": name, "name": name, "attributes": attributes}

    records = [
        span(1, "chat", {"gen_ai.operation.name": "chat"}),
        *(span(trace, name, {"http.method": "GET"}) for trace in (2, 3) for name in ("GET /", "SELECT")),
        span(4, "bare"),
        span(5, "setup", {"gen_ai.operation.name": "create_agent"}),
        {"traceId": f"{6:032x}", "name": "helpful", "dataType": "NUMERIC", "value": 1},
    ]
    (tmp_path / "spans.json").write_text(json.dumps(records))
    done = cli("import", "spans.json", "--json")
    other, bare, setup, score = done.stderr.splitlines()
    assert json.loads(done.stdout)["runs"] == 1
    assert f"2 traces with 4 spans, such as {2:032x}" in other and "no attribute shows an agent" in other
    assert "(bare): the spans have no attributes" in bare and "only set an agent up" in setup
    assert "scores, but not the spans that they judge" in score
