"""Whatever OTLP can say is read back as it was sent."""

import base64
import json
import secrets

import msgspec
from google.protobuf import json_format
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from otlp import any_value, logs_request, pairs, traces_request, wire_span
from traces import NOW

from spanjudge.store.layout.span_document import STANDARD_ATTRIBUTES

texts = st.text(max_size=12) | st.sampled_from(["12", "1e3", "true", "2026-01-01", "NaN", "{}"])
awkward = [
    "",
    ".",
    "a",
    "a.b",
    "a..b",
    ".a",
    "a.",
    " ",
    "_id",
    "ticket",
    "ticket.a",
    "gen_ai",
    "gen_ai.usage",
    "a." * 30 + "a",
]
keys = st.sampled_from([*awkward, *STANDARD_ATTRIBUTES]) | texts
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False) | st.just(float("nan")),
    texts,
    st.binary(max_size=6),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
attributes = st.dictionaries(keys, values, max_size=6)
times = st.sampled_from([0, 1, NOW + 1, 2**63 - 1])
counts = st.sampled_from([0, 3, 2**32 - 1])
SPAN_FIELDS = {
    "attributes": attributes,
    "name": texts,
    "kind": st.sampled_from([0, 3, 77]),
    "start_time_unix_nano": times,
    "end_time_unix_nano": times,
    "trace_state": texts,
    "flags": counts,
    "dropped_attributes_count": counts,
    "status": st.fixed_dictionaries({"code": st.sampled_from([0, 2, 9]), "message": texts}),
    "event": attributes,
    "link": attributes,
}
spans = st.fixed_dictionaries(SPAN_FIELDS)


def exact(value):
    """Unlike `==`, this tells 1 from 1.0 and True, and finds NaN equal to itself."""
    return msgspec.msgpack.encode(value, order="sorted")


def as_otlp_json(body):
    def with_hex_ids(fields):
        return {k: base64.b64decode(v).hex() if k in ("traceId", "spanId") else v for k, v in fields.items()}

    plain = json_format.MessageToJson(ExportTraceServiceRequest.FromString(body), use_integers_for_enums=True)
    return json.dumps(json.loads(plain, object_hook=with_hex_ids))


@settings(
    max_examples=20,
    derandomize=True,
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(drawn=st.lists(spans, min_size=2, max_size=5), resource=attributes, body=values, as_json=st.booleans())
def test_any_span_or_log_reads_back_as_it_was_sent(collector, drawn, resource, body, as_json):
    trace_id, sent = secrets.token_bytes(16), []
    for fields in drawn:
        own = {name: value for name, value in fields.items() if name not in ("event", "link")}
        events, links = [{"attributes": pairs(fields["event"])}], [{"attributes": pairs(fields["link"])}]
        sent.append(wire_span(trace_id=trace_id, events=events, links=links, **own))
    request = traces_request(*sent, resource=resource)
    answer = collector.post_json(as_otlp_json(request)) if as_json else collector.post(request)
    assert answer.content in (b"", b"{}")
    log = LogRecord(trace_id=trace_id, body=any_value(body), attributes=pairs(resource))
    assert collector.post(logs_request(log), "/v1/logs").content == b""
    collector.project.assemble()  # Which rewrites the root with its totals.

    evidence = collector.evidence(trace_id.hex())
    stored = {span.span_id: span for span in evidence.spans}
    for fields, wire in zip(drawn, sent, strict=True):
        span = stored[wire.span_id.hex()]
        status = {"code": span.status_code, "message": span.status_message}
        read = [
            span.attributes,
            span.name,
            span.kind,
            span.start_ns,
            span.end_ns,
            span.trace_state,
            span.flags,
        ]
        read += [span.dropped_attributes, status, span.events[0].attributes, span.links[0].attributes]
        assert exact(dict(zip(SPAN_FIELDS, read, strict=True))) == exact(fields)
        assert exact(span.resource.attributes) == exact({"service.name": "shop", **resource})
    assert exact([(log.body, log.attributes) for log in evidence.logs]) == exact([(body, resource)])
