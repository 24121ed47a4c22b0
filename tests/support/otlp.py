"""OTLP requests built with the protocol's own classes, and a collector in this process to send them to."""

import json
import secrets
from contextlib import contextmanager

import grpc
import httpx
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from prometheus_client.parser import text_string_to_metric_families
from traces import NOW, SECOND

from spanjudge.project.project import Project
from spanjudge.project.settings import Settings
from spanjudge.service.serving import serving

PROTOBUF = {"content-type": "application/x-protobuf"}
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
OPERATION, INPUT_TOKENS = "gen_ai.operation.name", "gen_ai.usage.input_tokens"

_KINDS = {
    bool: "bool_value",
    int: "int_value",
    float: "double_value",
    str: "string_value",
    bytes: "bytes_value",
}


def any_value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": list(map(any_value, value))})
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": pairs(value)})
    return AnyValue() if value is None else AnyValue(**{_KINDS[type(value)]: value})


def pairs(attributes):
    items = attributes.items() if isinstance(attributes, dict) else attributes
    return [KeyValue(key=key, value=any_value(value)) for key, value in items]


def wire_span(attributes=(), parent=None, **fields):
    ids = {"trace_id": secrets.token_bytes(16), "span_id": secrets.token_bytes(8)}
    if parent:
        ids |= {"trace_id": parent.trace_id, "parent_span_id": parent.span_id}
    times = {"start_time_unix_nano": NOW, "end_time_unix_nano": NOW + SECOND}
    return Span(attributes=pairs(attributes), **{"name": "work", **ids, **times, **fields})


def traces_request(*spans, resource=None):
    attributes = pairs({"service.name": "shop", **(resource or {})})
    group = {"resource": {"attributes": attributes}, "scope_spans": [{"spans": spans}]}
    return ExportTraceServiceRequest(resource_spans=[group]).SerializeToString()


def logs_request(*records):
    return ExportLogsServiceRequest(
        resource_logs=[{"scope_logs": [{"log_records": records}]}]
    ).SerializeToString()


def json_span(**fields):
    ids = {"traceId": secrets.token_hex(16), "spanId": secrets.token_hex(8)}
    return {
        **ids,
        "name": "work",
        "startTimeUnixNano": str(NOW),
        "endTimeUnixNano": str(NOW + SECOND),
        **fields,
    }


def json_request(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


class Client:
    def __init__(self, endpoints, project=None):
        self.project, self.store = project, project and project.store
        self.url, self.grpc_url = endpoints.http, endpoints.grpc
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)

    def post(self, body, path="/v1/traces", **headers):
        return self.http.post(
            path, content=body, headers=PROTOBUF | {k.replace("_", "-"): v for k, v in headers.items()}
        )

    def post_json(self, body, path="/v1/traces"):
        return self.post(body, path, content_type="application/json; charset=utf-8")

    def call(self, body, method=EXPORT, credentials=None, **options):
        target, settings = self.grpc_url.partition("://")[2], [("grpc.enable_http_proxy", 0)]
        channel = (
            grpc.secure_channel(target, credentials, settings)
            if credentials
            else grpc.insecure_channel(target, settings)
        )
        with channel:
            return ExportTraceServiceResponse.FromString(
                channel.unary_unary(method)(body, timeout=120, **options)
            )

    def send(self, *spans, **options):
        """With a valid span beside them, which must be stored whatever becomes of them."""
        bystander = wire_span()
        response = self.post(traces_request(*spans, bystander, **options))
        assert response.status_code == 200 and self.stored(bystander)
        return ExportTraceServiceResponse.FromString(response.content).partial_success

    def evidence(self, trace_id):
        return self.store.read_evidence([trace_id]).get(trace_id)

    def stored(self, sent):
        ids = (
            (sent["traceId"], sent["spanId"])
            if isinstance(sent, dict)
            else (sent.trace_id.hex(), sent.span_id.hex())
        )
        evidence = self.evidence(ids[0].lower())
        return (
            next((span for span in evidence.spans if span.span_id == ids[1].lower()), None)
            if evidence
            else None
        )

    def run_of(self, sent):
        self.project.assemble()
        return self.store.get_run(sent.trace_id.hex())

    def metrics(self):
        samples = [
            s
            for family in text_string_to_metric_families(self.http.get("/metrics").text)
            for s in family.samples
        ]
        return {"/".join([s.name.removeprefix("spanjudge_"), *s.labels.values()]): s.value for s in samples}


@contextmanager
def collecting(folder, store=None, collector=None, *, store_seconds=120, **settings):
    """Runs are built only when a test asks, unless it sets `settle`."""
    own = {"grpc_port": 0, "http_port": 0, "settle": 600, "spool": folder / "spool", **(collector or {})}
    with (
        Project(Settings(store=store or str(folder / "store"), collector=own, **settings)) as project,
        serving(project) as endpoints,
    ):
        # Or on a busy machine a write would go to the spool, and not be in the store when it is acknowledged.
        project.intake.store_seconds = store_seconds
        client = Client(endpoints, project)
        with client.http:
            yield client
