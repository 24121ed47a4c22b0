"""Plays stories with a real framework and a scripted model, and records their spans.

    .venv/recipes/bin/python tests/support/stories/with_strands.py tests/data/stories [STORY...]

A story is a function that gets `say`, with which it gives the model its replies, in order.
"""

import asyncio
import gzip
import inspect
import os
import re
import sys
from collections import deque
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from scripted_model import Reply, scripted_model

QUESTION, ANSWER = "Refund order 7", "Order 7 is refunded."
REFUND = Reply(calls=[("refund", {"order": 7, "amount": 20})])
LOOK_UP = Reply(calls=[("get_order", {"order": 7})])
_FOLDERS = re.compile(r"(?<![\w.])/(?:[\w.-]+/)+(?=[\w.-]+\.py)")

exporter = InMemorySpanExporter()
provider = TracerProvider(resource=Resource({"service.name": "shop"}))
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)


def refund(order: int, amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount}"


def get_order(order: int) -> str:
    """Look an order up."""
    return "shipped"


async def slow_lookup(order: int) -> str:
    """Look an order up, slowly."""
    await asyncio.sleep(60)
    return "shipped"


async def given_up(work):
    """Cancels the work once it has had time to reach its slow tool."""
    task = asyncio.ensure_future(work)
    await asyncio.sleep(3)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def tell(prefix, stories, flush=lambda: None):
    folder, wanted, replies = Path(sys.argv[1]), sys.argv[2:], deque()

    def say(*script):
        replies.extend(Reply(reply) if isinstance(reply, str) else reply for reply in script)

    with scripted_model(lambda request: replies.popleft()) as model, asyncio.Runner() as loop:
        os.environ.update(OPENAI_BASE_URL=f"{model.url}/v1", ANTHROPIC_BASE_URL=model.url)
        os.environ.update(OPENAI_API_KEY="none", ANTHROPIC_API_KEY="none", LANGSMITH_ENDPOINT=model.url)
        for story in stories:
            if wanted and story.__name__ not in wanted:
                continue
            replies.clear()
            exporter.clear()
            if inspect.isawaitable(told := story(say)):
                loop.run(told)
            flush()
            name = f"{prefix}-{story.__name__.replace('_', '-')}.pb.gz"
            (folder / name).write_bytes(gzip.compress(_without_folders(), mtime=0))


def _without_folders():
    """Tracebacks name the folders of the machine that recorded them."""
    request = encode_spans(exporter.get_finished_spans())
    for span in (s for group in request.resource_spans for scope in group.scope_spans for s in scope.spans):
        span.status.message = _FOLDERS.sub("", span.status.message)
        for pair in (*span.attributes, *(pair for event in span.events for pair in event.attributes)):
            if pair.value.string_value:
                pair.value.string_value = _FOLDERS.sub("", pair.value.string_value)
    return request.SerializeToString()
