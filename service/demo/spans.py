"""The demo team's spans, in OpenTelemetry's GenAI conventions."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from opentelemetry.trace import Span, Tracer, use_span

from .scripted_model import Message

_CHARACTERS_PER_TOKEN = 4


class Model(NamedTuple):
    """Its prices and its speed are made up. Prices are in US dollars per million tokens."""

    name: str
    input_price: float
    output_price: float
    seconds_to_begin: float
    tokens_per_second: int


class Timeline:
    """Real time, in which the scripted work takes none."""

    def now_ns(self) -> int:
        return time.time_ns()

    def spend(self, seconds: float) -> None:
        """The work at hand would take about this long."""


class Spans:
    def __init__(self, tracer: Tracer, timeline: Timeline) -> None:
        self._tracer, self._timeline = tracer, timeline

    @contextmanager
    def of(self, operation: str, name: str, attributes: dict[str, Any], seconds: float = 0) -> Iterator[Span]:
        self._timeline.spend(0.002)
        attributes = {"gen_ai.operation.name": operation, **attributes}
        span = self._tracer.start_span(
            f"{operation} {name}", attributes=attributes, start_time=self._timeline.now_ns()
        )
        try:
            # An exception's event would have the real time, and the paths of this machine.
            with use_span(span, record_exception=False, set_status_on_exception=False):
                yield span
        finally:
            self._timeline.spend(seconds + 0.001)
            span.end(self._timeline.now_ns())

    def chat(
        self, model: Model, messages: list[Message], tools: list[dict[str, Any]], reply: Message
    ) -> None:
        sent, offered, answered = map(json.dumps, (messages, tools, [reply]))
        read, written = (len(text) // _CHARACTERS_PER_TOKEN for text in (sent + offered, answered))
        attributes = {
            "gen_ai.provider.name": "scripted",
            "gen_ai.request.model": model.name,
            "gen_ai.input.messages": sent,
            "gen_ai.tool.definitions": offered,
            "gen_ai.output.messages": answered,
            "gen_ai.usage.input_tokens": read,
            "gen_ai.usage.output_tokens": written,
            "gen_ai.usage.cost": (read * model.input_price + written * model.output_price) / 1e6,
        }
        with self.of("chat", model.name, attributes):
            self._timeline.spend(model.seconds_to_begin + written / model.tokens_per_second)
