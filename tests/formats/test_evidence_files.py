"""Files are told apart by their content, and a fault spoils as little as it can."""

import base64
import gzip
import io
import json
import random

import pytest
from recordings import RECORDINGS, recorded_evidence, request_files

from spanjudge.formats.evidence_files import read_evidence_file
from spanjudge.formats.otlp_writer import write_logs, write_traces
from spanjudge.model.evidence import Evidence
from spanjudge.model.step import tool_calls
from spanjudge.model.telemetry import Event, Link, Span

TRACE = "0af7651916cd43dd8448eb211c80319c"
RECORDED = recorded_evidence("claude-code")
BODIES = [path.read_bytes() for path in request_files("claude-code")]
REQUESTS = [write_traces(RECORDED.spans), write_logs(RECORDED.logs)]


def read(data, **limits):
    evidence, problems = Evidence(), []
    for piece in read_evidence_file(io.BytesIO(data if isinstance(data, bytes) else data.encode()), **limits):
        evidence.extend(piece.evidence)
        problems += [f"{piece.place}: {problem}" for problem in piece.problems]
    return evidence, problems


def transcript(question="Tōkyō?", **more):
    return {
        "messages": [{"role": "user", "content": question}, {"role": "assistant", "content": "Sunny."}]
    } | more


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def questions(evidence):
    return [capture.steps[0].content for capture in evidence.captures]


OTLP_FILES = {
    "protobuf bodies, joined": b"".join(BODIES),
    "the Collector's protobuf": b"".join(len(body).to_bytes(4) + body for body in BODIES),
    "the Collector's JSON Lines": lines(REQUESTS[0], {"resourceMetrics": []}, REQUESTS[1]).encode(),
    "one indented document": json.dumps(REQUESTS[0] | REQUESTS[1], indent=2).encode(),
    "documents one after another": "".join(json.dumps(body, indent=1) for body in REQUESTS).encode(),
    "a list": json.dumps(REQUESTS, indent=2).encode(),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
@pytest.mark.parametrize("form", OTLP_FILES)
def test_otlp_in_any_form_gives_the_records_that_were_sent(form, pack):
    evidence, problems = read(pack(OTLP_FILES[form]))
    assert (evidence.spans, evidence.logs, problems) == (RECORDED.spans, RECORDED.logs, [])


def test_the_writer_keeps_every_kind_of_value():
    values = {"a": [1, True, 1.5, None, b"\xff", {"b": []}], "big": -(2**63), "inf": float("inf"), "": ""}
    span = Span(
        TRACE, "ab" * 8, "cd" * 8, "é", 2, 1, 2, 2, "bad", values, [Event("e", 5, values, 1)], flags=1
    )
    span.links = [Link(TRACE, "ef" * 8, "k=v", values, 2, 1)]
    assert repr(read(lines(write_traces([span])))[0].spans) == repr([span])


def test_jaegers_tags_become_status_kind_scope_and_events():
    tags = {
        "span.kind": "client",
        "error": True,
        "otel.status_description": "down",
        "otel.scope.name": "lib",
        "n": 3,
    }
    sent = {
        "traceID": TRACE.lstrip("0"),
        "spanID": "b7",
        "operationName": "chat",
        "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": "a1"}],
        "startTime": 1_700_000_000_000_000,
        "duration": 250,
        "tags": [{"key": key, "value": value} for key, value in tags.items()],
        "logs": [{"timestamp": 7, "fields": [{"key": "event", "type": "string", "value": "retry"}]}],
        "processID": "p1",
    }
    trace = {"spans": [sent, sent | {"startTime": "noon"}], "processes": {"p1": {"serviceName": "shop"}}}
    evidence, (problem,) = read(json.dumps({"data": [trace], "errors": None}, indent=2))
    (span,) = evidence.spans
    assert (span.trace_id, span.span_id, span.parent_span_id) == (TRACE, "b7".zfill(16), "a1".zfill(16))
    assert (span.kind, span.status_code, span.status_message, span.duration_ns) == (3, 2, "down", 250_000)
    assert (span.attributes, span.scope.name, span.resource.service) == ({"n": 3}, "lib", "shop")
    assert span.events == [Event("retry", 7000)] and "startTime" in problem


def test_a_trace_that_jaeger_did_not_find_is_reported_and_the_others_are_kept():
    found, missing = {"spans": [{"traceID": TRACE, "spanID": "b7"}]}, {"msg": "trace not found"}
    evidence, (problem,) = read(json.dumps({"data": [found], "errors": [missing]}))
    assert len(evidence.spans) == 1 and "trace not found" in problem


def through_jaeger(tags=(), fields=()):
    def listed(pairs):
        return [{"key": key, "value": value} for key, value in pairs]

    sent = {"traceID": TRACE, "spanID": "b7", "tags": listed(tags), "logs": [{"fields": listed(fields)}]}
    evidence, problems = read(json.dumps({"data": [{"spans": [sent]}]}))
    assert not problems
    return evidence.spans[0]


@pytest.mark.parametrize("order", [1, -1])
def test_an_attribute_outlives_jaegers_own_tag_of_the_same_key(order):
    span = through_jaeger(
        tags=[("error", "Shell command failed"), ("error", True)][::order],
        fields=[("message", "Sunny."), ("message", "gen_ai.choice")][::order],
    )
    assert (span.status_code, span.attributes) == (2, {"error": "Shell command failed"})
    assert span.events == [Event("gen_ai.choice", 0, {"message": "Sunny."})]


def test_a_jaeger_log_is_named_by_its_event_else_by_its_message():
    assert through_jaeger(fields=[("message", "exception")]).events == [Event("exception")]
    (event,) = through_jaeger(fields=[("message", "shop.py"), ("event", "error")]).events
    assert event == Event("error", 0, {"message": "shop.py"})


@pytest.mark.parametrize(
    "wrap", [lambda groups: {"batches": groups}, lambda groups: {"trace": {"resourceSpans": groups}}]
)
def test_tempos_older_names_and_base64_ids(wrap):
    sent = {
        "traceId": base64.b64encode(bytes.fromhex(TRACE)).decode(),
        "spanId": "b7",
        "kind": "SPAN_KIND_CLIENT",
    }
    group = {"instrumentationLibrarySpans": [{"instrumentationLibrary": {"name": "lib"}, "spans": [sent]}]}
    (span,) = read(json.dumps(wrap([group])))[0].spans
    assert (span.trace_id, span.span_id, span.kind, span.scope.name) == (TRACE, "b7".zfill(16), 3, "lib")


def test_a_transcript_is_a_capture_with_its_case_scores_and_failed_calls():
    call = {"id": "c", "function": {"name": "pay", "arguments": '{"sum": 5}'}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "declined", "status": "error"},
    ]
    line = {
        "messages": messages,
        "case": {"id": 7},
        "trial": 1,
        "scores": {"won": False, "f1": 0.8},
        "shard": 3,
    }
    (capture,) = read(lines(line))[0].captures
    assert [(c.arguments, c.failed, c.error) for c in tool_calls(capture.steps)] == [
        ({"sum": 5}, True, "declined")
    ]
    assert {name: (s.status, s.value) for name, s in capture.scores.items()} == {
        "won": ("fail", 0),
        "f1": ("pass", 0.8),
    }
    assert (capture.case.id, capture.trial) == ("7", 1)
    assert capture.metadata == {"system_prompt": "Be brief.", "shard": 3}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").rstrip().encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: b"\n" + text.encode() + b"\x1a",
        lambda text: json.dumps(
            [json.loads(line) for line in text.split("\n") if line], indent=2, sort_keys=True
        ),
        lambda text: b"".join(gzip.compress(line) for line in text.encode().splitlines(keepends=True)),
    ],
)
def test_however_it_was_saved_a_transcript_keeps_its_id(save):
    text = lines(transcript(agent="a"), transcript("Line\u2028break?"))
    evidence, problems = read(save(text))
    assert (evidence.trace_ids(), problems) == (read(text)[0].trace_ids(), []) and len(evidence) == 2


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"messages": [', "not JSON"),
        (b"oops", "not JSON"),
        (b'{"messages": [{"role": "user", "content": "caf\xe9"}]}', "not UTF-8"),
        (b'{"messages": "Hi"}', "messages"),
        (b'{"messages": [{"role": "narrator"}]}', "messages[0].role"),
        (b'{"messages": [{"role": "assistant", "content": [{"type": "spell"}]}]}', "spell"),
        (b'{"messages": [], "scores": {"won": "1,5"}}', "scores.won"),
        (b'{"prompt": "Hi"}', "its keys are 'prompt'"),
        (b'{"spanjudge_export": 2}', "upgrade spanjudge"),
        pytest.param(b'{"a":' * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_reported_by_number_and_the_rest_is_kept(bad, cause, number):
    rows = lines(transcript("a"), transcript("b")).encode().splitlines()
    rows.insert(number - 1, bad)
    evidence, (problem,) = read(b"\n".join(rows))
    assert problem.startswith(f"line {number}: ") and cause in problem
    assert questions(evidence) == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "kept", "cause"),
    [
        (gzip.compress(lines(transcript()).encode())[:-6], 1, "gzip data is cut short"),
        (
            json.dumps([transcript("a"), transcript("b")], indent=2)[:-30],
            1,
            "the rest of the file was not read",
        ),
        (b"".join(BODIES)[:-9], len(RECORDED.logs), "ends in the middle"),
        (b"PK\x03\x04" + bytes(40), 0, "zip file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", 0, "this is not OTLP"),
    ],
    ids=["gzip", "list", "protobuf", "zip", "picture"],
)
def test_a_damaged_or_foreign_file_is_one_problem(data, kept, cause):
    evidence, (problem,) = read(data)
    assert len(evidence) == kept and cause in problem


def test_a_line_past_the_limit_is_skipped():
    evidence, (problem,) = read(lines(transcript("a"), transcript("x" * 2**20), transcript("b")), limit=2**19)
    assert (
        questions(evidence) == ["a", "b"]
        and problem == "line 2: a record is longer than the limit of 0.5 MiB"
    )


def test_a_file_of_other_text_is_one_problem_and_not_one_a_line():
    _, (problem,) = read("id,input,output\n" + "1,Hi,Hello\n" * 500)
    assert problem.startswith("line 1: not JSON") and "the 500 after it" in problem


@pytest.mark.parametrize("indent", [None, 1], ids=["lines", "one document"])
def test_a_large_file_is_read_as_a_stream(indent):
    records = [transcript(f"{number} " + "x" * 2000) for number in range(2000)]
    stream = io.BytesIO((json.dumps(records, indent=1) if indent else lines(*records)).encode())
    pieces = read_evidence_file(stream)
    assert next(pieces).evidence.captures and stream.tell() < len(stream.getvalue()) / 2
    assert sum(len(piece.evidence) for piece in pieces) == 1999


def test_damage_anywhere_raises_nothing():
    rng = random.Random(4)
    samples = [*OTLP_FILES.values(), (RECORDINGS / "vercel-ai-v6/traces-01.json").read_bytes()]
    noticed = 0
    for _ in range(60):
        data = bytearray(rng.choice(samples))
        for place in rng.choices(range(len(data)), k=5):
            data[place] = rng.randrange(256)
        noticed += bool(read(bytes(data))[1])
    assert noticed > 30


def test_half_a_surrogate_pair_as_a_kind_spoils_only_its_span():
    spans = [
        {"traceId": "ab" * 16, "spanId": "cd" * 8, "kind": kind} for kind in ("\ud800", "SPAN_KIND_CLIENT")
    ]
    text = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    (piece,) = read_evidence_file(io.BytesIO(text.encode()))
    (problem,) = piece.problems
    assert len(piece.evidence.spans) == 1 and "kind" in problem


def test_a_score_in_quotes_is_its_number():
    sent = {"f1": "0.25", "won": "TRUE", "tone": {"value": " 1 ", "explanation": "Kind."}}
    (capture,) = read(lines(transcript(scores=sent)))[0].captures
    found = {name: (score.status, score.value) for name, score in capture.scores.items()}
    assert found == {"f1": ("fail", 0.25), "won": ("pass", 1), "tone": ("pass", 1)}
    assert "scores.f1" in read(lines(transcript(scores={"f1": "0,25"})))[1][0]


def test_a_transcripts_tags_and_stop_reason_are_taken_only_if_they_mean_what_ours_do():
    ours, theirs = {"tags": ["web"], "stop_reason": "paused"}, {"tags": {"a": 1}, "stop_reason": "end_turn"}
    taken, left = read(lines(transcript(**ours), transcript(**theirs)))[0].captures
    assert (taken.tags, taken.stop_reason, taken.metadata) == (["web"], "paused", ours)
    assert (left.tags, left.stop_reason, left.metadata) == (None, None, theirs)


def test_a_role_in_any_letter_case_and_a_call_in_anthropics_form():
    messages = [
        {"role": "SYSTEM", "content": "Be brief."},
        {"role": "User", "content": "Pay."},
        {
            "role": "Assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "pay", "input": {"sum": 5}}],
        },
        {"role": "USER", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "paid"}]},
        {"role": " ASSISTANT ", "content": "Done."},
    ]
    (capture,) = read(lines({"messages": messages}))[0].captures
    assert [step.type for step in capture.steps] == ["user", "action", "tool_result", "response"]
    assert capture.metadata == {"system_prompt": "Be brief."}
