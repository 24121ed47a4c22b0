"""A small body cannot make the collector decode without bound."""

import json
import os
import threading

import pytest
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

TRACES = ExportTraceServiceRequest.DESCRIPTOR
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
    assert counted(body, TRACES, Limits()) == Contents(3 + 3 * 4, 3 * (1 + 5) + 1 + 2)
    assert "limits.max_records" in refusal(counted, body, TRACES, Limits(max_records=14))
    assert "limits.max_values" in refusal(counted, body, TRACES, Limits(max_values=20))


def test_a_broken_body_is_left_to_the_parser():
    body = request(spans=3, events=4, text=PADDING)
    for broken in (body[:-7], b"\xff" * 2**20, b"\x0a\xff\xff\xff\x7f" + body):
        assert counted(broken, TRACES, Limits()).records <= 15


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
