"""What it costs to build a run: `python benchmarks/enrichment.py [COMMIT]`.

Prints CPU time, the least of several tries, and ratios measured within this one run. With a commit, it only
compares `build_run` with that commit's, on the collector's load.
"""

import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from load import LoadMaker

from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.formats.otlp_json import parse_body, read_traces
from spanjudge.formats.otlp_writer import write_traces
from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence
from spanjudge.model.step import Step
from spanjudge.model.telemetry import Attributes, Log, Span

TRACE = "ab" * 16
SETTINGS = EnrichSettings()
START_NS = 1_760_000_000 * 10**9
TEXT = "the order was refunded after a second check of the payment " * 20


def span(number: int, attributes: Attributes) -> Span:
    start = START_NS + number * 10**9
    parent = f"{1:016x}" if number > 1 else ""
    return Span(TRACE, f"{number:016x}", parent, "work", 1, start, start + 10**8, attributes=attributes)


def messages(role: str, size: int, *parts: Attributes) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": TEXT[:size]}, *parts]}])


def agent_loop(size: int, call_id: Callable[[int], str | None] = "call_{}".format) -> Evidence:
    """An agent's span over model calls of 1.7 KB and tool calls of 0.4 KB, in turn."""
    asked = {"gen_ai.input.messages": messages("user", 160), "gen_ai.conversation.id": "c"}
    spans = [span(1, asked | {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"})]
    for number in range(2, size + 1):
        turn = number // 2
        call = {"type": "tool_call", "id": call_id(turn), "name": "search", "arguments": {"page": turn}}
        request = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "gpt-4o",
            "gen_ai.usage.input_tokens": 900,
            "gen_ai.usage.output_tokens": 90,
            "gen_ai.input.messages": messages("user", 1100),
            "gen_ai.output.messages": messages("assistant", 450, *[call] * (number < size)),
        }
        execution = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "search",
            "gen_ai.tool.call.id": call_id(turn),
            "gen_ai.tool.call.arguments": json.dumps({"page": turn}),
            "gen_ai.tool.call.result": json.dumps({"found": TEXT[:300]}),
        }
        spans.append(span(number, execution if number % 2 else request))
    return Evidence(spans)


def captured(size: int, call_id: Callable[[int], str | None] = "call_{}".format) -> Evidence:
    steps = []
    for turn in range(1, size // 2):
        marks = {"tool_name": "search", "tool_call_id": call_id(turn)}
        steps.append(Step(type="action", arguments={"page": turn}, **marks))
        steps.append(Step(type="tool_result", result=json.dumps({"found": TEXT[:300]}), **marks))
    evidence = agent_loop(size, call_id)
    evidence.add(Capture(trace_id=TRACE, origin="connector", steps=steps))
    return evidence


def chain(size: int) -> Evidence:
    evidence = agent_loop(size)
    for parent, child in zip(evidence.spans, evidence.spans[1:], strict=False):
        child.parent_span_id = parent.span_id
    return evidence


def cycle(size: int) -> Evidence:
    evidence = chain(size)
    evidence.spans[0].parent_span_id = evidence.spans[-1].span_id
    return evidence


def content_in_logs(size: int) -> Evidence:
    evidence = agent_loop(size)
    for request in evidence.spans[1::2]:
        content = {key: request.attributes.pop(key) for key in [*request.attributes] if "messages" in key}
        event = "gen_ai.client.inference.operation.details"
        evidence.add(Log(TRACE, request.span_id, request.end_ns, event_name=event, attributes=content))
    return evidence


SHAPES = {
    "one agent's loop": agent_loop,
    "content in logs": content_in_logs,
    "one chain of parents": chain,
    "one cycle of parents": cycle,
    "with a capture": captured,
    "with a capture, one id for all calls": partial(captured, call_id=lambda turn: "call"),
    "with a capture, no ids": partial(captured, call_id=lambda turn: None),
}


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    tries = []
    for _ in range(3):
        start = time.process_time()
        for _ in range(repeats):
            work()
        tries.append((time.process_time() - start) / repeats)
    return min(tries)


def builder(package: str, bodies: list[bytes]) -> Callable[[], object]:
    """Builds the load's runs with one version's own records and code."""
    build, settings, otlp, evidence = (
        importlib.import_module(f"{package}.{name}")
        for name in ("enrich.build", "enrich.settings", "formats.otlp", "model.evidence")
    )
    traces: dict[str, Evidence] = {}
    for body in bodies:
        for one in otlp.decode_traces(body).evidence.spans:
            traces.setdefault(one.trace_id, evidence.Evidence()).add(one)
    defaults = settings.EnrichSettings()
    return lambda: sum(build.build_run(*trace, defaults).span_count for trace in traces.items())


def compare(commit: str) -> None:
    load = LoadMaker().load(2000)
    with tempfile.TemporaryDirectory() as folder:
        archive = ["git", "archive", "--prefix=earlier/", commit, "enrich", "formats", "model"]
        packed = subprocess.run(archive, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=packed.stdout, check=True)
        sys.path.append(folder)
        builders = [builder(package, load.bodies) for package in ("earlier", "spanjudge")]
        rounds = [[cpu_seconds(work, 1) for work in builders] for _ in range(7)]
    before, now = (statistics.median(times) / load.traces * 1e6 for times in zip(*rounds, strict=True))
    low, *_, high = ratios = sorted(new / old for old, new in rounds)
    print(f"build_run takes {now:.0f} µs a trace, and {before:.0f} µs at {commit}")
    print(
        f"Ratio: {statistics.median(ratios):.2f} ({low:.2f} to {high:.2f} in {len(rounds)} rounds, in turn)"
    )


def main() -> None:
    print(f"{'Trace':<38}{'10,000 spans':>14}{'Cost a span, against 1,000':>29}")
    for name, shape in SHAPES.items():
        small, large = (
            cpu_seconds(partial(build_run, TRACE, shape(size), SETTINGS), 10_000 // size)
            for size in (1000, 10_000)
        )
        print(f"{name:<38}{large:>12.2f} s{large / small / 10:>28.2f}x")
    short = agent_loop(10)
    body = json.dumps(write_traces(short.spans)).encode()
    building = cpu_seconds(partial(build_run, TRACE, short, SETTINGS), 500)
    decoding = cpu_seconds(lambda: read_traces(parse_body(body)), 500)
    ratio = building / decoding
    print(f"\nTraces of 10 spans: {building * 1e5:.0f} µs a span, {ratio:.1f}x decoding their OTLP/JSON")


if __name__ == "__main__":
    compare(sys.argv[1]) if sys.argv[1:] else main()
