import json

import pytest
from calling import TRACE_ID, using
from loopback import Response, refusing, serving

from spanjudge.model import Unreachable
from spanjudge.model.validation import InvalidValue

# As Jaeger 1.31 answers.
JAEGER_SPAN = {
    "traceID": TRACE_ID,
    "spanID": "00f067aa0ba902b8",
    "operationName": "execute_tool look",
    "startTime": 1798189577625000,
    "duration": 3000,
    "tags": [{"key": "gen_ai.tool.name", "type": "string", "value": "look"}],
    "processID": "p1",
}
JAEGER_TRACE = {"data": [{"spans": [JAEGER_SPAN], "processes": {"p1": {"serviceName": "shop"}}}]}
JAEGER_NOTHING = {"data": None, "errors": [{"code": 404, "msg": "trace not found"}]}


def fetched(trace_id=TRACE_ID, **settings):
    return using(
        {"type": "command", "command": "cat", **settings}, lambda agent: agent.fetch_spans(trace_id)
    ).spans


def jaeger(request):
    is_known = request.path == f"/api/traces/{TRACE_ID}?raw=true"
    return Response(JAEGER_TRACE) if is_known else Response(JAEGER_NOTHING, 404)


@pytest.mark.parametrize("route", ["", "/", "/api/traces"])
def test_jaeger_gives_the_trace_or_nothing_yet(route):
    with serving(jaeger) as server:
        source = {"url": server.url + route, "headers": {"Authorization": "Bearer a"}}
        (span,) = fetched(trace_source=source)
        assert fetched("1" * 32, trace_source=source) == []
    assert (span.attributes, span.resource.service) == ({"gen_ai.tool.name": "look"}, "shop")
    assert server.requests[0].headers["authorization"] == "Bearer a"


def test_the_variable_is_the_default_source(monkeypatch):
    assert fetched() == []
    with pytest.raises(InvalidValue, match="trace_source: needs a `url`, or OTEL_TRACE_ENDPOINT"):
        fetched(trace_source="jaeger")
    with serving(jaeger) as server:
        monkeypatch.setenv("OTEL_TRACE_ENDPOINT", server.url)
        assert (len(fetched()), len(fetched(trace_source="jaeger")), fetched(trace_source=None)) == (1, 1, [])


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response(b"404 page not found", 404), "HTTP 404"),
        (Response(b"<!doctype html>"), "not valid JSON"),
        (Response({"hello": 1}), "Jaeger.s traces should have a list of spans"),
    ],
)
def test_a_source_that_cannot_say_is_unreachable(response, cause):
    with serving(lambda _: response) as server, pytest.raises(Unreachable, match=f"trace source: .*{cause}"):
        fetched(trace_source=server.url)


def test_a_source_that_is_down_is_unreachable():
    with refusing() as url, pytest.raises(Unreachable, match="connection refused"):
        fetched(trace_source={"type": "data-prepper", "url": url})


def test_a_data_prepper_index_gives_all_spans_of_the_trace_and_no_others(opensearch, opensearch_url):
    index = f"{opensearch.prefix}-apm-span-000001"
    source = {"type": "data-prepper", "url": opensearch_url, "index": f"{opensearch.prefix}-apm-span-*"}
    with pytest.raises(Unreachable, match="has no index"):
        fetched(trace_source=source)
    ids = {"traceId": {"type": "keyword"}, "spanId": {"type": "keyword"}}
    opensearch.put(f"/{index}", json={"mappings": {"dynamic": False, "properties": ids}}).raise_for_status()
    documents = [
        {
            "traceId": TRACE_ID if number > 5 else "1" * 32,
            "spanId": f"{number:016x}",
            "parentSpanId": "",
            "name": "execute_tool look",
            "kind": "SPAN_KIND_INTERNAL",
            "startTime": "2026-01-02T03:04:05.000000001Z",
            "endTime": "2026-01-02T03:04:06Z",
            "span.attributes.gen_ai@tool@name": "look",
            "resource.attributes.service@name": "shop",
        }
        for number in range(1, 1206)
    ]
    opensearch.post(
        f"/{index}/_bulk?refresh=true",
        content="".join(f'{{"index": {{}}}}\n{json.dumps(document)}\n' for document in documents),
        headers={"content-type": "application/x-ndjson"},
    ).raise_for_status()
    spans = fetched(trace_source=source)
    assert len({span.id for span in spans}) == len(spans) == 1200
    assert (spans[0].attributes, spans[0].resource.service) == ({"gen_ai.tool.name": "look"}, "shop")
