"""A sample week in production: the team serves its customers, and sends what it did to a real receiver."""

import time
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

import httpx
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import format_trace_id

from ...connectors.context import Context, chat_messages
from ...experiments.own_receiver import own_receiver
from ...findings.habits.habit import Habit, read_habits
from ...findings.updating import Updater
from ...model.errors import Unreachable
from ...project.deletion import delete_runs
from ...project.project import Project
from . import customers
from .agent import NAME, TeamTurn
from .spans import Spans, Timeline

_TAGS = ["sample-data", "scripted-model"]
SAMPLE = " AND ".join(f"tags:{tag}" for tag in _TAGS)
_SEED = 7


class _Past(Timeline):
    """Time that passes only by the work that is done."""

    def __init__(self, chance: Random) -> None:
        self._chance, self.at_ns = chance, 0

    def now_ns(self) -> int:
        return self.at_ns

    def spend(self, seconds: float) -> None:
        self.at_ns += int(seconds * self._chance.lognormvariate(0, 0.35) * 1e9)


def why_not_here(project: Project) -> str | None:
    """Why this store should get no sample week: it would skew real figures, cost money or send alerts."""
    if project.settings.alerts or project.settings.live:
        return "the settings have alerts or live rules"
    real = project.store.parse(f"NOT experiment:* AND NOT connector:* AND NOT ({SAMPLE})")
    return f"{project.store.name} holds real runs" if project.store.count_runs(real) else None


def store_week(project: Project, visits: int = 220) -> None:
    """Replaces an earlier sample week with one that ends now, and groups what went wrong."""
    if project.store.count_runs(earlier := project.store.parse(SAMPLE)):
        delete_runs(project, earlier)
    _send(project, visits)
    project.assemble()
    Updater(project).catch_up()


def broken_habits(project: Project) -> list[Habit]:
    return [habit for habit in read_habits(project.store) if habit.agent == NAME and habit.broken]


def _send(project: Project, visits: int) -> None:
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": NAME}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    chance, now_ns = Random(_SEED), time.time_ns()
    past = _Past(chance)
    spans = Spans(provider.get_tracer(NAME), past)
    captures: list[dict[str, Any]] = []
    for number, visit in enumerate([*customers.visits(visits, chance)]):
        past.at_ns = now_ns - int(visit.seconds_ago * 1e9)
        for capture in _conversation(visit, Context(conversation_id=f"sample-{number}"), spans, past):
            trace_id = format_trace_id(exporter.get_finished_spans()[-1].context.trace_id)
            captures.append(capture | {"trace_id": trace_id, "user_id": visit.user_id, "tags": _TAGS})
        captures[-1]["feedback"] = customers.feedback(captures[-1]["output"], chance)
    traces = encode_spans(exporter.get_finished_spans()).SerializeToString()
    with (
        own_receiver(project, None, served=False) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=120) as client,
    ):
        # The captures have the tags, so they go first: a week that is cut short is still known as a sample.
        _check(client.post("/v1/captures", json=captures))
        _check(client.post("/v1/traces", content=traces, headers={"Content-Type": "application/x-protobuf"}))


def _check(reply: httpx.Response) -> None:
    if not reply.is_success:
        raise Unreachable(f"the collector refused the sample week with HTTP {reply.status_code}")


def _conversation(
    visit: customers.Visit, context: Context, spans: Spans, past: _Past
) -> Iterator[dict[str, Any]]:
    """Plays each turn, and gives its capture."""
    prompts = list(visit.messages)
    while prompts:
        prompt = prompts.pop(0)
        result = TeamTurn(visit.version, context, spans).play(prompt)
        steps = [step.model_dump(exclude_defaults=True) for step in result.trajectory or ()]
        yield {"input": prompt, "output": result.output, "steps": steps, "stop_reason": result.stop_reason}
        if result.stop_reason == "paused":
            prompts.insert(0, customers.decision(visit.order))
        history = [*chat_messages(prompt, context), {"role": "assistant", "content": result.output}]
        context = replace(context, history=history, previous=result)
        past.spend(40)
