"""A small body cannot make the collector decode without bound."""

import json
import os
import threading

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spanjudge.collector.counting import Contents, check_decoded, counted
from spanjudge.collector.memory import MemoryBudget
from spanjudge.collector.rejection import Rejection
from spanjudge.collector.settings import Limits
from spanjudge.collector.splitting import PART_BYTES, parts
from spanjudge.formats import otlp_json
from spanjudge.formats.otlp import decode_traces
from spanjudge.formats.otlp_writer import write_traces
from spanjudge.model.errors import Unreachable

TRACES, LOGS = ExportTraceServiceRequest.DESCRIPTOR, ExportLogsServiceRequest.DESCRIPTOR
PADDING = "x" * 2**20


def request(spans=1, events=0, items=0, text="", resource=""):
    made = ExportTraceServiceRequest()
    group = made.resource_spans.add(
        resource={"attributes": [{"key": "r", "value": {"string_value": resource}}]}
    )
    batch = group.scope_spans.add().spans
    for number in range(spans):
        span = batch.add(
            trace_id=b"t" * 16, span_id=(number + 1).to_bytes(8), start_time_unix_nano=1, flags=1
        )
        span.events.extend([type(span).Event()] * events)
        span.attributes.add(key="list", value={"array_value": {"values": [{"double_value": 1.5}] * items}})
    batch[0].name = text
    return made.SerializeToString()


def refusal(check, *arguments):
    with pytest.raises(Rejection) as refused:
        check(*arguments)
    assert refused.value.http_status == 413
    return refused.value.message


def test_records_and_values_are_counted_without_decoding():
    body = request(spans=3, events=4, items=5, text=PADDING)
    # The lists of resources and of scopes have one item each.
    assert counted(body, TRACES, Limits(max_records=15, max_values=21)) == Contents(
        3 + 3 * 4, 3 * (1 + 5) + 1 + 2
    )
    assert "limits.max_records" in refusal(counted, body, TRACES, Limits(max_records=14))
    assert "limits.max_values" in refusal(counted, body, TRACES, Limits(max_values=20))


def test_a_usual_request_is_not_walked(monkeypatch):
    monkeypatch.delattr("spanjudge.collector.counting._in_protobuf")
    bound = counted(request(spans=2000, events=2, items=5, text=PADDING), TRACES, Limits())
    assert bound.records >= 6000 and bound.values >= 12_000


@pytest.mark.parametrize("is_spelt_long", [False, True])
@pytest.mark.parametrize(
    ("message", "path", "limit"),
    [
        (TRACES, [1], "values"),
        (TRACES, [1, 2], "values"),
        (TRACES, [1, 2, 2], "records"),
        (TRACES, [1, 2, 2, 9], "values"),
        (TRACES, [1, 2, 2, 11], "records"),
        (TRACES, [1, 2, 2, 11, 3], "values"),
        (TRACES, [1, 2, 2, 13], "records"),
        (TRACES, [1, 2, 2, 13, 4], "values"),
        (LOGS, [1, 2, 2], "records"),
        (LOGS, [1, 2, 2, 6], "values"),
        (LOGS, [1, 2, 2, 5, 5, 1], "values"),
    ],
)
def test_a_flood_of_empty_items_is_refused_in_any_list(message, path, limit, is_spelt_long):
    *outer, key = (number << 3 | 2 for number in path)
    body = bytes([key | 128, 0, 0] if is_spelt_long else [key, 0]) * 600_000
    for key in reversed(outer):
        body = bytes([key, *(len(body) >> 7 * n & 127 | 128 * (n < 3) for n in range(4))]) + body
    limits = Limits(**{"max_records": 10**7, "max_values": 10**7, f"max_{limit}": 1000})
    assert f"limits.max_{limit}" in refusal(counted, body, message, limits)


def test_a_broken_body_is_left_to_the_parser():
    body = request(spans=3, events=4, text=PADDING)
    for broken in (body[:-7], b"\xff" * 2**20, b"\x0a\xff\xff\xff\x7f" + body):
        assert counted(broken, TRACES, Limits(max_records=15)).records <= 15


def test_json_counts_its_own_brackets_and_not_those_in_strings():
    limits = Limits(max_values=1000)
    assert counted(json.dumps({"text": '[{"a\\\\": 1},' * 200_000}).encode(), None, limits).values == 1
    assert "limits.max_values" in refusal(counted, json.dumps([PADDING, *[{}] * 1001]).encode(), None, limits)


def test_a_small_body_is_counted_after_decoding():
    evidence = decode_traces(request(spans=2, events=10)).evidence
    check_decoded(evidence, Limits(max_records=22))
    assert "limits.max_records" in refusal(check_decoded, evidence, Limits(max_records=21))


def test_a_resource_counts_once_for_each_record():
    evidence = decode_traces(request(spans=70, resource=PADDING)).evidence
    assert "once each record has its resource" in refusal(check_decoded, evidence, Limits())


def test_large_work_takes_turns_and_a_request_waits_only_so_long():
    budget, entered = MemoryBudget(100), threading.Event()

    def work():
        with budget.holding(500):
            entered.set()

    with budget.holding(60), budget.holding(40):
        with pytest.raises(Unreachable, match="retry"), budget.holding(1, seconds=0.01):
            pass
        (waiting := threading.Thread(target=work)).start()
        assert not entered.wait(0.05)
    waiting.join(30)
    assert entered.is_set()


@pytest.mark.parametrize("is_json", [False, True])
def test_a_large_request_is_decoded_in_parts_that_together_are_the_same(is_json):
    made = ExportTraceServiceRequest()
    for place, sizes in enumerate([[[1]], [[900] * 7, [3000, 1, 1]], [[1], [1]], [[2500]]]):
        group = made.resource_spans.add(schema_url=f"group {place}")
        group.resource.attributes.add(key="place", value={"int_value": place})
        for kilobytes in sizes:
            scoped = group.scope_spans.add(scope={"name": str(kilobytes)}, schema_url="scope")
            for size in kilobytes:
                scoped.spans.add(trace_id=b"t" * 16, span_id=os.urandom(8), name="é" * 512 * size)
    body = made.SerializeToString()
    whole = decode_traces(body).evidence.spans
    if is_json:
        body = json.dumps(write_traces(whole), ensure_ascii=False).encode()
    found = []
    for part in parts(body, is_json=is_json):
        spans = (otlp_json.read_traces(json.loads(part)) if is_json else decode_traces(part)).evidence.spans
        assert len(part) < PART_BYTES + 1000 or len(spans) == 1
        found += spans
    assert found == whole


def test_what_cannot_be_taken_apart_stays_whole():
    large = request(spans=3, text=PADDING * 3)
    for body, is_json in (
        (large[:-5], False),
        (b"\x1a" + large[1:], False),
        (json.dumps([PADDING] * 3).encode(), True),
    ):
        assert list(parts(body, is_json=is_json)) == [body]
