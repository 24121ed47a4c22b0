"""The duties of an OTLP server, on both transports."""

import gzip
import json
import logging
import socket
import zlib

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from loopback import refusing
from opentelemetry.exporter.otlp.proto.grpc import metric_exporter as grpc_metrics
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import metric_exporter as http_metrics
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from otlp import collecting, json_request, json_span, logs_request, traces_request, wire_span
from processes import eventually

from spanjudge.model.errors import Unreachable

MEBIBYTE = 2**20
LOGS = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"


def exporters(client):
    return {
        "http": lambda: http_traces.OTLPSpanExporter(f"{client.url}/v1/traces"),
        "http gzip": lambda: http_traces.OTLPSpanExporter(
            f"{client.url}/v1/traces", compression=Compression.Gzip
        ),
        "grpc": lambda: grpc_traces.OTLPSpanExporter(client.grpc_url),
        "grpc gzip": lambda: grpc_traces.OTLPSpanExporter(client.grpc_url, compression=grpc.Compression.Gzip),
        "grpc deflate": lambda: grpc_traces.OTLPSpanExporter(
            client.grpc_url, compression=grpc.Compression.Deflate
        ),
    }


def export_with_sdk(client, how):
    span = (
        TracerProvider(shutdown_on_exit=False)
        .get_tracer("test")
        .start_span("work", attributes={"text": "Tōkyō " * 500})
    )
    span.end()
    exporter = exporters(client)[how]()
    assert exporter.export([span]) is SpanExportResult.SUCCESS
    exporter.shutdown()
    return f"{span.context.trace_id:032x}"


def failure(client, body, **options):
    with pytest.raises(grpc.RpcError) as raised:
        client.call(body, **options)
    return raised.value.code().name, raised.value.details(), dict(raised.value.trailing_metadata())


@pytest.mark.parametrize("how", ["http", "http gzip", "grpc", "grpc gzip", "grpc deflate"])
def test_what_an_unmodified_exporter_sends_is_stored_when_it_is_acknowledged(collector, how):
    (span,) = collector.evidence(export_with_sdk(collector, how)).spans
    assert span.attributes == {"text": "Tōkyō " * 500}


def test_a_body_may_be_chunked_and_compressed_in_any_way(on_sqlite):
    def in_two_members(body):
        return gzip.compress(body[:9]) + gzip.compress(body[9:])

    for encoding, encode in (("identity", bytes), ("deflate", zlib.compress), ("GZIP", in_two_members)):
        body = encode(traces_request(span := wire_span()))
        response = on_sqlite.post(iter([body[:5], body[5:]]), content_encoding=encoding)
        assert (response.request.headers["transfer-encoding"], response.status_code) == ("chunked", 200)
        assert on_sqlite.stored(span)


@pytest.mark.parametrize("path", ["/v1/traces", "/v1/logs", "/v1/metrics"])
def test_an_empty_request_succeeds_in_its_own_encoding(on_sqlite, path):
    answers = [on_sqlite.post(b"", path), on_sqlite.post_json(b"{}", path), on_sqlite.post_json(b"", path)]
    assert [(a.status_code, a.headers["content-type"], a.content) for a in answers] == [
        (200, "application/x-protobuf", b""),
        *[(200, "application/json", b"{}")] * 2,
    ]
    assert not on_sqlite.call(b"").HasField("partial_success")


def test_a_bad_record_is_rejected_alone_and_counted(on_sqlite):
    before = on_sqlite.metrics()
    good, bad = wire_span(), [wire_span(trace_id=bytes(16)), wire_span(span_id=b"short")]
    partial = on_sqlite.call(traces_request(bad[0], good, bad[1])).partial_success
    assert partial.rejected_spans == 2 and "all zeros" in partial.error_message and on_sqlite.stored(good)
    as_json = on_sqlite.post_json(json_request(json_span(traceId="nonsense"), good := json_span())).json()
    assert as_json["partialSuccess"]["rejectedSpans"] == "1" and on_sqlite.stored(good)
    logs = on_sqlite.post(
        logs_request(LogRecord(trace_id=b"short"), LogRecord(severity_text="fine")), "/v1/logs"
    )
    assert ExportLogsServiceResponse.FromString(logs.content).partial_success.rejected_log_records == 1
    gained = {name: value - before[name] for name, value in on_sqlite.metrics().items() if "_total/" in name}
    assert {name: value for name, value in gained.items() if value} == {
        "accepted_total/traces": 2,
        "rejected_total/traces": 3,
        "accepted_total/logs": 1,
        "rejected_total/logs": 1,
    }


def test_the_message_about_many_rejections_stays_short(on_sqlite):
    partial = on_sqlite.send(*(wire_span(trace_id=b"", name="x" * 5000) for _ in range(500)))
    assert partial.rejected_spans == 500 and len(partial.error_message) < 2000


def test_logs_come_over_grpc_and_those_of_one_span_and_time_stay_apart(collector):
    span = wire_span()
    records = [
        LogRecord(trace_id=span.trace_id, span_id=span.span_id, time_unix_nano=5, body={"string_value": t})
        for t in "abb"
    ]
    collector.call(logs_request(*records), LOGS)
    assert sorted(log.body for log in collector.evidence(span.trace_id.hex()).logs) == ["a", "b"]


def test_every_refusal_is_a_status_in_the_requests_encoding(on_sqlite):
    response = on_sqlite.post(b"\xff\xff\xff")
    status = status_pb2.Status.FromString(response.content)
    assert (response.status_code, status.code) == (400, 3)
    assert status.details[0].Is(error_details_pb2.BadRequest.DESCRIPTOR)
    for body in (b"{", b"[]", b'{"resourceSpans": 7}', b"\xff\xfe", b"[" * 100_000):
        response = on_sqlite.post_json(body)
        assert response.status_code == 400 and response.json()["message"], body[:20]
    others = [
        on_sqlite.post(b"x", content_type="text/plain"),
        on_sqlite.post(b"x", content_encoding="br"),
        on_sqlite.post(b"", "/v1/trace"),
        on_sqlite.http.get("/v1/traces"),
    ]
    assert [response.status_code for response in others] == [415, 415, 404, 405]
    assert "/v1/traces" in status_pb2.Status.FromString(others[2].content).message
    assert failure(on_sqlite, b"\xff\xff\xff")[0] == "INVALID_ARGUMENT"


def test_json_is_read_by_otlps_rules(on_sqlite):
    attributes = {
        "exact": {"intValue": 2**53 + 1},
        "quoted": {"intValue": "-7"},
        "infinite": {"doubleValue": "-Infinity"},
        "raw": {"bytesValue": "AP8="},
        "empty": {},
        "snake": {"string_value": "s"},
    }
    sent = json_span(
        kind="SPAN_KIND_CLIENT",
        status={"code": 2},
        startTimeUnixNano=1798000000123456789,
        fromTheFuture={"a": 1},
        attributes=[{"key": key, "value": value} for key, value in attributes.items()],
    )
    assert on_sqlite.post_json(json_request(sent)).json() == {}
    span = on_sqlite.stored(sent)
    assert (span.kind, span.status_code, span.start_ns) == (3, 2, 1798000000123456789)
    assert list(span.attributes.values()) == [2**53 + 1, -7, float("-inf"), b"\x00\xff", None, "s"]


def test_the_protocols_own_examples_are_stored_and_found(collector, public_data):
    folder = public_data / "otlp-examples"
    before = collector.store.counts().logs
    for name, signal in (("trace", "traces"), ("logs", "logs"), ("events", "logs")):
        assert collector.post_json((folder / f"{name}.json").read_bytes(), f"/v1/{signal}").json() == {}
    (sent,) = json.loads((folder / "trace.json").read_text())["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert collector.stored(sent).parent_span_id == sent["parentSpanId"].lower()
    assert len(collector.evidence(sent["traceId"].lower()).logs) == 1
    assert collector.store.counts().logs == before + 2


def test_an_exporter_of_metrics_logs_no_error(on_sqlite, caplog):
    sinks = [
        http_metrics.OTLPMetricExporter(f"{on_sqlite.url}/v1/metrics"),
        grpc_metrics.OTLPMetricExporter(on_sqlite.grpc_url),
    ]
    provider = MeterProvider(list(map(PeriodicExportingMetricReader, sinks)), shutdown_on_exit=False)
    provider.get_meter("test").create_counter("calls").add(1)
    with caplog.at_level(logging.WARNING):
        provider.shutdown()
    assert not caplog.records


def test_a_request_past_the_limit_is_refused_for_good_however_it_comes(tmp_path):
    large = traces_request(wire_span({"text": "x" * 2 * MEBIBYTE}))
    with collecting(tmp_path, limits={"max_request_mb": 1}) as client:
        answers = [
            client.post(large),
            client.post(iter([large])),
            client.post(gzip.compress(large), content_encoding="gzip"),
        ]
        assert [answer.status_code for answer in answers] == [413] * 3
        assert "limits.max_request_mb" in status_pb2.Status.FromString(answers[0].content).message
        for compression in (None, grpc.Compression.Gzip):
            code, _, trailers = failure(client, large, compression=compression)
            assert code == "RESOURCE_EXHAUSTED" and "google.rpc.retryinfo-bin" not in trailers
        assert not client.send().rejected_spans and client.metrics()["in_flight_bytes"] == 0


def test_a_value_nested_past_the_limit_costs_only_its_span(on_sqlite):
    def nested(depth):
        return [nested(depth - 1)] if depth else 0

    partial = on_sqlite.send(fine := wire_span({"a": nested(30)}), wire_span({"a": nested(31)}))
    assert partial.rejected_spans == 1 and "limits.max_depth" in partial.error_message
    assert on_sqlite.stored(fine).attributes == {"a": nested(30)}


def test_bytes_in_flight_are_bounded_and_freed_when_a_sender_leaves(tmp_path):
    body = traces_request(wire_span({"text": "x" * 600_000}))
    with collecting(tmp_path, limits={"max_request_mb": 1, "max_in_flight_mb": 1}) as client:
        with socket.create_connection(("127.0.0.1", int(client.url.rpartition(":")[2]))) as stalled:
            head = "POST /v1/traces HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-protobuf\r\n"
            stalled.sendall(f"{head}Content-Length: 900000\r\n\r\n".encode() + bytes(600_000))
            eventually(lambda: client.metrics()["in_flight_bytes"] == 600_000)
            assert client.post(body).status_code == 503 and failure(client, body)[0] == "UNAVAILABLE"
        eventually(lambda: client.post(body).status_code == 200)


def test_with_no_store_and_no_spool_the_answer_says_when_to_retry(tmp_path):
    with refusing() as url, collecting(tmp_path, url, limits={"max_spool_mb": 0}) as client:
        response = client.post(body := traces_request(wire_span()))
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        code, message, trailers = failure(client, body)
        assert code == "UNAVAILABLE" and "limits.max_spool_mb" in message
        assert (
            error_details_pb2.RetryInfo.FromString(trailers["google.rpc.retryinfo-bin"]).retry_delay.seconds
            == 1
        )
        assert status_pb2.Status.FromString(trailers["grpc-status-details-bin"]).details
        assert [client.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


@pytest.mark.parametrize(("how", "fault"), [("http", Unreachable("busy")), ("grpc", ZeroDivisionError())])
@pytest.mark.slow
def test_pythons_exporters_send_again_after_a_passing_fault(on_sqlite, monkeypatch, how, fault):
    redact, faults = on_sqlite.project.redactor.evidence, [fault]

    def failing_once(evidence):
        if faults:
            raise faults.pop()
        return redact(evidence)

    monkeypatch.setattr(on_sqlite.project.redactor, "evidence", failing_once)
    assert on_sqlite.evidence(export_with_sdk(on_sqlite, how)) and not faults
