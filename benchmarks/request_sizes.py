"""What the size of a request does to the cost of receiving a span: `python benchmarks/collector.py requests`.

It calls the receiver, on SQLite. HTTP and building would cost the same at each size, so they are left out.
"""

import asyncio
import statistics
import tempfile
import time

from load import LoadMaker
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spanjudge.collector.receiver import SIGNALS, Receiver
from spanjudge.collector.settings import Limits
from spanjudge.project.project import Project
from spanjudge.project.settings import Settings

_ROUNDS, _SPANS = 9, 4800
_SPANS_A_REQUEST = {"0.8 MB": 480, "2 MB": 1200, "8 MB": 4800}


def request_sizes(maker: LoadMaker) -> None:
    costs: dict[str, list[float]] = {size: [] for size in _SPANS_A_REQUEST}
    with tempfile.TemporaryDirectory() as folder, Project(Settings(store=folder)) as project:
        receiver = Receiver(project.intake, Limits())
        for _ in range(_ROUNDS + 1):
            for size, spans in _SPANS_A_REQUEST.items():
                bodies = [_request(maker, spans) for _ in range(_SPANS // spans)]
                began = time.process_time()
                for body in bodies:
                    asyncio.run(receiver.export(SIGNALS[0], body))
                costs[size].append((time.process_time() - began) * 1e6 / _SPANS)
        receiver.close()
        assert project.store.counts().spans == (_ROUNDS + 1) * len(costs) * _SPANS
    usual = costs.pop("0.8 MB")[1:]  # Round 0 is the warm-up.
    print(f"Requests of 0.8 MB: {statistics.median(usual):.0f} µs of CPU for each span")
    for size, own in costs.items():
        ratio = statistics.median(large / small for large, small in zip(own[1:], usual, strict=True))
        print(f"Requests of {size}: {ratio:.2f} times that" + " (target: at most 1.10)" * (size == "2 MB"))


def _request(maker: LoadMaker, spans: int) -> bytes:
    request = ExportTraceServiceRequest.FromString(b"".join(maker.load(spans).bodies))
    first, *others = request.resource_spans
    for group in others:
        first.scope_spans[0].spans.extend(group.scope_spans[0].spans)
    del request.resource_spans[1:]
    return request.SerializeToString()
