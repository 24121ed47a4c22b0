"""A week of a Pydantic AI agent's traffic, with planted faults. Prints how many runs had each.

Arguments: the collector's URL, and `week` or `now`.
"""

import json
import random
import sys
import time
from collections import Counter
from contextlib import suppress

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, InstrumentationSettings, ModelResponse, ModelRetry, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

DAY = 86_400
chance, planted, behind = random.Random(11), Counter(), 0.0
trace.time_ns = lambda: time.time_ns() - int(behind * 1e9)


def model(messages, info):
    if len(messages) == 1:
        return ModelResponse([ToolCallPart("charge", {"customer": chance.choice(["Ann Lee", "bob", "Zoë"])})])
    return ModelResponse([TextPart("That is all I can do.")])


def play(version, ages, faults):
    global behind

    def charge(customer: str) -> str:
        fault = chance.choices([*faults, None], [*faults.values(), 1 - sum(faults.values())])[0]
        planted[fault] += 1
        if fault == "database":
            raise TimeoutError(
                f"database db-{chance.randrange(4)} timed out after {chance.randrange(9000)} ms"
            )
        if fault == "declined":
            raise ModelRetry(f"card {chance.randrange(10**4)} of {customer} was declined")
        if fault == "currency":
            raise KeyError("currency")
        return "charged"

    provider = trace.TracerProvider(resource=Resource({"service.name": "shop", "service.version": version}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{sys.argv[1]}/v1/traces")))
    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    agent = Agent(FunctionModel(model), name="billing", tools=[charge])
    for behind in ages:  # noqa: B007  The clock reads it.
        with suppress(TimeoutError, KeyError):
            agent.run_sync(f"Pay for order {chance.randrange(999)}")
    provider.shutdown()


if sys.argv[2] == "week":
    play("1", [chance.uniform(3, 7) * DAY for _ in range(150)], {"database": 0.1})
    play("2", [chance.uniform(0.2, 3) * DAY for _ in range(120)], {"database": 0.1, "declined": 0.2})
else:
    play("3", [0] * 20, {"currency": 0.7})
print(json.dumps(planted))
