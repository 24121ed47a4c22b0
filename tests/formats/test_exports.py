"""Other tools' exports give the spans that were recorded. tests/senders checks the runs of real ones."""

import base64
import gzip
import io
import json
import random
from pathlib import Path

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import Link, SpanKind, StatusCode, set_span_in_context
from recordings import recorded_evidence, request_files

from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.formats.evidence_files import read_evidence_file
from spanjudge.model.evidence import Evidence

EXPORTS = Path(__file__).parents[1] / "data" / "exports"
TRACE, SPAN, NOON = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331", 1_788_004_800 * 10**9


def read(*records):
    evidence, problems = Evidence(), []
    for piece in read_evidence_file(io.BytesIO("\n".join(map(json.dumps, records)).encode())):
        evidence.extend(piece.evidence)
        problems += piece.problems
    return evidence, problems


def run_of(*records):
    evidence, problems = read(*records)
    (trace_id,) = evidence.trace_ids()
    assert not problems
    return build_run(trace_id, evidence, EnrichSettings())


def real(name):
    text = gzip.decompress((EXPORTS / f"{name}.gz").read_bytes()).decode()
    return [json.loads(line) for line in text.split("\n") if line] if name.endswith("l") else json.loads(text)


def scores(run):
    return {name: (score.status, score.value) for name, score in run.scores.items()}


@pytest.mark.parametrize("snake_case", [False, True])
def test_what_protobufs_own_printer_wrote_gives_the_records_that_were_sent(snake_case):
    printed = []
    for path in request_files("claude-code"):
        kind = ExportTraceServiceRequest if path.name.startswith("traces") else ExportLogsServiceRequest
        request = kind.FromString(path.read_bytes())
        printed.append(json_format.MessageToDict(request, preserving_proto_field_name=snake_case))
    evidence, problems = read(*printed)
    sent = recorded_evidence("claude-code")
    assert (evidence.spans, evidence.logs, problems) == (sent.spans, sent.logs, [])


def test_what_the_sdks_console_exporter_prints_gives_the_span():
    tracer = TracerProvider(resource=Resource({"service.name": "shop"})).get_tracer("shop")
    parent = tracer.start_span("root")
    sent = tracer.start_span(
        "chat", set_span_in_context(parent), SpanKind.CLIENT, {"n": [1, 2]}, [Link(parent.context)], NOON
    )
    sent.add_event("retry", {"why": "Köln"}, NOON + 1000)
    sent.set_status(StatusCode.ERROR, "down")
    sent.end(NOON + 5000)
    (span,) = read(json.loads(sent.to_json()))[0].spans
    assert (int(span.trace_id, 16), int(span.span_id, 16)) == (sent.context.trace_id, sent.context.span_id)
    assert int(span.parent_span_id, 16) == int(span.links[0].span_id, 16) == parent.context.span_id
    assert (span.name, span.kind, span.status_code, span.status_message) == ("chat", 3, 2, "down")
    assert (span.start_ns, span.duration_ns, span.attributes) == (NOON, 5000, {"n": [1, 2]})
    assert (span.resource.service, span.events[0].attributes) == ("shop", {"why": "Köln"})


@pytest.mark.parametrize(
    "start",
    [
        *(NOON // 10**9, NOON / 10**9, NOON // 10**6, NOON // 10**3, NOON, str(NOON), float(NOON)),
        *("2026-08-29T12:00:00Z", "2026-08-29 12:00:00", "2026-08-29T14:00:00.000000000+02:00"),
    ],
)
def test_a_time_in_any_unit_or_zone(start):
    (span,) = read({"trace_id": TRACE, "span_id": SPAN, "start_time": start})[0].spans
    assert span.start_ns == NOON


@pytest.mark.parametrize(
    "trace_id",
    [
        *(TRACE.upper(), f"0x{TRACE}", f"tr-{TRACE}", int(TRACE, 16), "0af76519-16cd-43dd-8448-eb211c80319c"),
        base64.b64encode(bytes.fromhex(TRACE)).decode(),
    ],
)
def test_an_id_in_any_spelling(trace_id):
    assert read({"spans": [{"traceId": trace_id, "spanId": SPAN}]})[0].trace_ids() == {TRACE}


@pytest.mark.parametrize(
    "status", [" Error ", "STATUS_CODE_ERROR", {"code": 2}, {"status_code": "StatusCode.ERROR"}]
)
def test_a_failure_in_any_spelling(status):
    (span,) = read({"trace_id": TRACE, "span_id": SPAN, "status": status})[0].spans
    assert span.status_code == 2


def test_ids_that_are_only_names_still_tie_a_child_to_its_parent():
    root, child = read(
        {"trace_id": "t1", "span_id": "a", "parent_span_id": None},
        {"trace_id": "t1", "span_id": "b", "parent_span_id": "a"},
    )[0].spans
    assert (child.trace_id, child.parent_span_id, root.parent_span_id) == (root.trace_id, root.span_id, "")
    assert child.span_id != root.span_id


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"start_time": "01/02/2026 10:00"}, "startTime '01/02/2026 10:00' is not a time"),
        ({"status": {"code": "broken"}}, "status 'broken' is not OK"),
        ({"trace_id": None}, "trace id is empty"),
        ({"attributes": "{'a': 1}"}, "attributes are neither"),
        ({"attributes": {"a": json.loads("[" * 40 + "]" * 40)}}, "nested deeper"),
    ],
)
def test_a_bad_span_in_a_list_is_reported_and_the_others_are_kept(fault, cause):
    good = {"trace_id": TRACE, "span_id": SPAN, "name": "chat"}
    evidence, (problem,) = read({"spans": [good | fault, good]})
    assert len(evidence.spans) == 1 and cause in problem and "'chat'" in problem


def test_mlflows_feedback_is_a_score_and_its_expectation_is_none():
    trace = real("mlflow/trace.json")
    sent = trace["info"]["assessments"]
    sent += [
        {"assessment_name": "safe", "feedback": {"value": "no"}},
        {"assessment_name": "safe", "feedback": {"value": "yes"}, "valid": False},
        {"assessment_name": "broken", "feedback": {"value": None, "error": {"error_code": "TIMEOUT"}}},
    ]
    run = run_of(trace)
    assert scores(run) == {"helpful": ("fail", 0.25), "safe": ("fail", None), "broken": ("error", None)}
    assert run.scores["helpful"].explanation == "No text was sent."


def test_an_mlflow_trace_without_its_spans_is_reported():
    _, (problem,) = read(real("mlflow/trace.json") | {"data": {"spans": []}})
    assert "exported without spans" in problem


@pytest.mark.parametrize("form", ["jsonl", "otlp"])
def test_the_annotations_in_phoenixs_download_are_scores(form):
    notes = {
        "trace.annotations.0.annotation.name": "correctness",
        "trace.annotations.0.annotation.label": "incorrect",
        "annotations.0.annotation.name": "tone",
        "annotations.0.annotation.score": 0.75,
    }
    if form == "jsonl":
        spans = real("phoenix/list.json")
        spans[0]["attributes"] |= notes
    else:
        listed = real("phoenix/api-otlp.json")["data"]
        kinds = {str: "string_value", float: "double_value"}
        listed[0]["attributes"] += [{"key": key, "value": {kinds[type(v)]: v}} for key, v in notes.items()]
        spans = [{"resource_spans": [{"scope_spans": [{"spans": listed}]}]}]
    run = run_of(*spans)
    assert (scores(run), run.user_id) == ({"correctness": ("fail", None), "tone": ("pass", 0.75)}, "ada")


def test_langsmiths_totals_on_a_parent_are_not_counted_again_and_its_feedback_is_a_score():
    runs = real("langsmith-loop/runs.jsonl")
    for run in runs:
        calls = {"chain": 3, "llm": 1}.get(run["run_type"], 0)
        run |= {"prompt_tokens": 100 * calls, "completion_tokens": 20 * calls, "total_cost": str(0.5 * calls)}
    runs[0]["feedback_stats"] = {
        "helpful": {"n": 2, "avg": 0.25},
        "mood": {"n": 1, "avg": None, "values": {"good": 1}},
    }
    run = run_of({"runs": runs, "cursors": {}})
    assert (run.usage.input_tokens, run.usage.output_tokens, run.usage.cost_usd) == (300, 60, 1.5)
    assert scores(run) == {"helpful": ("fail", 0.25), "mood": ("pass", None)}


def test_version_2_of_langsmiths_api():
    runs = real("langsmith-loop/runs.jsonl")
    before, _ = read(*runs)
    for run in runs:
        ancestors = [part[-36:] for part in run.pop("dotted_order").split(".")[:-1]]
        run |= {"parent_run_id": None, "parent_run_ids": ancestors, "run_type": run["run_type"].upper()}
        run |= {"thread_id": "t-1", "prompt_token_details": {"raw": {"cache_read": 40, "cache_write": 5}}}
        run["extra"]["metadata"] = {"ls_model_name": "gpt-4o-mini"}
        run["prompt_tokens"] = 100
    after, _ = read(page := {"items": runs, "next_cursor": None})
    assert [span.parent_span_id for span in after.spans] == [span.parent_span_id for span in before.spans]
    run = run_of(page)
    assert (run.conversation_id, run.usage.cache_read_tokens, run.usage.cache_write_tokens) == (
        "t-1",
        120,
        15,
    )


def test_the_lines_of_langsmiths_command_line():
    kept = (
        "trace_id",
        "parent_run_id",
        "name",
        "run_type",
        "start_time",
        "end_time",
        "inputs",
        "outputs",
        "error",
    )
    lines = [
        {key: run[key] for key in kept} | {"run_id": run["id"], "custom_metadata": run["extra"]["metadata"]}
        for run in real("langsmith-loop/runs.jsonl")
    ]
    run = run_of(*lines)
    assert (run.conversation_id, run.usage.input_tokens, len(run.tool_calls)) == ("chat-7", 300, 2)


def observation(number, kind, name, given, made, **more):
    times = {"startTime": f"2026-08-29T12:00:0{number}.000Z", "endTime": f"2026-08-29T12:00:0{number}.500Z"}
    place = {"id": f"o{number}", "traceId": "chat-turn-1", "parentObservationId": None}
    return place | times | {"type": kind, "name": name, "input": given, "output": made} | more


ASKED = [{"role": "user", "content": "Pay bill 7"}]
CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": '{"bill": 7}'}}],
}
USED = {
    "model": "gpt-4o-mini",
    "usageDetails": {"input": 60, "input_cached_tokens": 40, "output": 20, "total": 120},
}
OBSERVATIONS = [
    observation(1, "GENERATION", "chat", ASKED, CALL, **USED, costDetails={"total": 0.25}),
    observation(2, "TOOL", "pay", {"bill": 7}, None, level="ERROR", statusMessage="declined"),
    observation(3, "GENERATION", "chat", [*ASKED, CALL], "It was declined.", **USED, calculatedTotalCost=0.5),
]
LANGFUSE_TRACE = {
    "id": "chat-turn-1",
    "timestamp": "2026-08-29T12:00:00.000Z",
    "name": "billing",
    "input": "Pay bill 7",
    "output": "It was declined.",
    "sessionId": "chat-7",
    "userId": "ada",
    "release": "1.4",
}
LANGFUSE_SCORES = [
    {"traceId": "chat-turn-1", "name": "helpful", "dataType": "NUMERIC", "value": 0.25},
    {"traceId": "chat-turn-1", "name": "mood", "dataType": "CATEGORICAL", "value": 2, "stringValue": "bad"},
    {"traceId": "chat-turn-1", "name": "output", "dataType": "CORRECTION", "value": 0},
]


def as_text(record):
    return record | {key: json.dumps(record[key]) for key in ("input", "output")}


def in_snake_case(record):
    return {
        "".join(f"_{c.lower()}" if c.isupper() else c for c in key): value for key, value in record.items()
    }


@pytest.mark.parametrize(
    "records",
    [
        [
            {
                "trace": as_text(LANGFUSE_TRACE) | {"scores": LANGFUSE_SCORES},
                "observations": [*map(as_text, OBSERVATIONS)],
            }
        ],
        [LANGFUSE_TRACE | {"observations": OBSERVATIONS, "scores": LANGFUSE_SCORES}],
        [
            {"data": rows, "meta": {}}
            for rows in ([LANGFUSE_TRACE | {"observations": ["o1"]}], OBSERVATIONS, LANGFUSE_SCORES)
        ],
        [*map(in_snake_case, [LANGFUSE_TRACE, *map(as_text, OBSERVATIONS), *LANGFUSE_SCORES])],
    ],
    ids=["download", "one trace of the API", "lists of the API", "rows of the tables"],
)
def test_each_of_langfuses_forms_gives_the_whole_run(records):
    run = run_of(*records)
    assert (run.status, run.input, run.output) == ("ok", "Pay bill 7", "It was declined.")
    assert (run.conversation_id, run.user_id, run.version) == ("chat-7", "ada", "1.4")
    assert [(call.name, call.arguments, call.error) for call in run.tool_calls] == [
        ("pay", {"bill": 7}, "declined")
    ]
    assert (run.usage.input_tokens, run.usage.cache_read_tokens, run.usage.cost_usd) == (200, 80, 0.75)
    assert scores(run) == {"helpful": ("fail", 0.25), "mood": ("fail", None)}
    assert [step.content for step in run.steps if step.type == "user"] == ["Pay bill 7"]


def test_the_score_columns_of_langfuses_tables():
    columns = {
        "helpful": [0, 0.5],
        "mood": ["bad"],
        "split": ["good", "bad"],
        "unused": None,
        "tags": ["web"],
    }
    called = OBSERVATIONS[0] | {"exact": [1], "toolCallNames": ["pay"], "comments": [{"content": "Hm"}]}
    assert scores(run_of(LANGFUSE_TRACE | columns, called, *OBSERVATIONS[1:])) == {
        "helpful": ("fail", 0.25),
        "mood": ("fail", None),
        "split": ("skipped", None),
        "exact": ("pass", 1),
    }


@pytest.mark.parametrize("flat", [False, True])
def test_what_another_instrumentation_sent_to_langfuse_is_read_in_its_own_dialect(flat):
    sent = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "clerk",
        "gen_ai.usage.input_tokens": "100",
    }
    origin = {"attributes": sent, "resourceAttributes": {"service.name": "shop"}, "scope": {"name": "x"}}
    if flat:
        origin = {f"{part}.{key}": value for part, held in origin.items() for key, value in held.items()}
    agent = observation(0, "GENERATION", "invoke_agent", ASKED, "No.", **USED, metadata=json.dumps(origin))
    chat = observation(1, "GENERATION", "chat", ASKED, "No.", **USED, parentObservationId="o0")
    run = run_of({"trace": LANGFUSE_TRACE, "observations": [agent, chat]})
    assert (run.agent, run.service, run.usage.llm_calls, run.usage.input_tokens) == ("clerk", "shop", 1, 100)
    assert run.metadata == {}


def test_a_value_of_the_wrong_type_anywhere_raises_nothing():
    rng = random.Random(7)
    samples = [
        *(real(name) for name in ("mlflow/trace.json", "langsmith-loop/tree.json", "phoenix/api-otlp.json")),
        *(real("phoenix/list.json")[:3], real("phoenix/frame.jsonl")[:3]),
        {"trace": LANGFUSE_TRACE, "observations": OBSERVATIONS, "scores": LANGFUSE_SCORES},
    ]
    wrong = [None, True, -1, 10**30, 1e300, float("nan"), "", "\ud800", "{", [], [None], [[1]], {}, {"a": {}}]

    def damaged(value):
        if rng.random() < 0.03:
            return rng.choice(wrong)
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items()}
        return [damaged(item) for item in value] if isinstance(value, list) else value

    noticed = 0
    for _ in range(300):
        evidence, problems = read(damaged(rng.choice(samples)))
        noticed += bool(problems)
        for trace_id in evidence.trace_ids():
            build_run(trace_id, evidence, EnrichSettings())
    assert noticed > 30
