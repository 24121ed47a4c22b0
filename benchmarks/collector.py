"""The collector's speed: `python benchmarks/collector.py --help`. Linux only.

Each comparison warms both sides, alternates them, and prints ratios measured within this one run.
CPU-seconds are for each 1,000 spans. Round 0 is the warm-up.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from datetime import datetime
from itertools import chain
from pathlib import Path
from unittest import mock

import httpx
from load import Load, LoadMaker, post_all
from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from request_sizes import request_sizes
from servers import PROGRAM, Server, mlflow, mlflow_spans, scratch_prefix, spanjudge, wait_until

from spanjudge.formats.otlp import decode_traces
from spanjudge.model.clock import Clock
from spanjudge.model.evidence import Evidence
from spanjudge.model.redaction.redactor import RedactionSettings, Redactor
from spanjudge.model.telemetry import Span
from spanjudge.model.values import from_nanos
from spanjudge.pipeline.builder import Builder
from spanjudge.project.project import Project
from spanjudge.project.settings import Settings
from spanjudge.store.base import Store
from spanjudge.store.layout.span_document import DocumentWriter, iso_time
from spanjudge.store.opensearch.evidence_documents import create
from spanjudge.store.opensearch.indices import Indices
from spanjudge.store.records import Build

ROUNDS = 3
MEASURES = ("mlflow", "bulk", "scale", "promptness", "redaction", "pieces", "backlog", "requests")
RECORDINGS = Path(__file__).parents[1] / "tests" / "data" / "recordings"


def store_of(server: Server, url: str | None = None, prefix: str = "spanjudge") -> Store:
    return Project(Settings(store=url or str(server.folder / ".spanjudge"), index_prefix=prefix)).store


def until_built(store: Store, runs: int, pause: float = 0.1) -> None:
    wait_until(lambda: not store.pending(time.time_ns(), 1) and store.count_runs() == runs, pause=pause)


def check_totals(store: Store, loads: list[Load]) -> None:
    """After the clock has stopped: nothing is pending, so no run changes any more."""
    assert store.counts().spans == sum(load.spans for load in loads)
    assert sum(run.usage.input_tokens or 0 for run in store.find_runs()) == sum(
        load.input_tokens for load in loads
    )


def cpu_until_built(server: Server, store: Store, load: Load) -> tuple[float, float]:
    """CPU-seconds for each 1,000 spans, and spans a second."""
    runs, cpu, began = store.count_runs(), server.cpu_seconds(), time.perf_counter()
    post_all(f"{server.url}/v1/traces", load.bodies)
    until_built(store, runs + load.traces)
    return (server.cpu_seconds() - cpu) * 1000 / load.spans, load.spans / (time.perf_counter() - began)


def against_mlflow(maker: LoadMaker, program: str, spans: int) -> None:
    with mlflow(program) as peer, spanjudge("--settle=0.5") as ours:
        store, loads, ratios = store_of(ours), [], []
        for number in range(ROUNDS + 1):
            loads.append(load := maker.load(spans if number else 2000))
            cpu, began = peer.cpu_seconds(), time.perf_counter()
            post_all(f"{peer.url}/v1/traces", load.bodies, {"x-mlflow-experiment-id": "0"})
            wait_until(lambda: mlflow_spans(peer) == sum(load.spans for load in loads), pause=0.2)
            theirs, their_rate = (
                (peer.cpu_seconds() - cpu) * 1000 / load.spans,
                load.spans / (time.perf_counter() - began),
            )
            own, rate = cpu_until_built(ours, store, load)
            if number:
                ratios.append(theirs / own)
                print(
                    f"  MLflow {theirs:.3f} CPU-s, {their_rate:,.0f}/s; ours {own:.3f} CPU-s, {rate:,.0f}/s"
                )
        check_totals(store, loads)
    print(f"SQLite: {statistics.median(ratios):.1f} times less CPU than MLflow (target: 8)")


def bare_bulk(node: httpx.Client, url: str, load: Load) -> float:
    """Spans a second for the collector's very documents, made beforehand, into its own mapping."""
    with scratch_prefix(node) as prefix, Project(Settings(store=url, index_prefix=prefix)) as project:
        project.store.check()
        writer, indices, received = DocumentWriter({}), Indices(prefix), iso_time(time.time_ns())
        bodies = [
            b"".join(
                create(span, received, writer, indices).lines for span in decode_traces(body).evidence.spans
            )
            for body in load.bodies
        ]
        target, headers = f"{url}/_bulk?filter_path=errors", {"content-type": "application/x-ndjson"}
        post_all(target, bodies[:1], headers)
        began = time.perf_counter()
        post_all(target, bodies[1:], headers)
        wait_until(lambda: searchable(node, indices) == load.spans)
        return load.spans * (1 - 1 / len(bodies)) / (time.perf_counter() - began)


def searchable(node: httpx.Client, indices: Indices) -> int:
    node.post(f"/{indices.spans}/_refresh")
    return int(node.get(f"/{indices.spans}/_count").json()["count"])


def through_collector(node: httpx.Client, url: str, load: Load, warm_up: Load) -> tuple[float, float]:
    """Spans a second until they are searchable, and until their runs are built, the settle time included."""
    with (
        scratch_prefix(node) as prefix,
        spanjudge(SPANJUDGE_STORE=url, SPANJUDGE_INDEX_PREFIX=prefix) as ours,
    ):
        store = store_of(ours, url, prefix)
        post_all(f"{ours.url}/v1/traces", warm_up.bodies)
        until_built(store, warm_up.traces)
        began = time.perf_counter()
        post_all(f"{ours.url}/v1/traces", load.bodies)
        wait_until(lambda: searchable(node, Indices(prefix)) == warm_up.spans + load.spans)
        stored = time.perf_counter() - began
        until_built(store, warm_up.traces + load.traces, pause=0.5)
        built = time.perf_counter() - began
        check_totals(store, [warm_up, load])
    return load.spans / stored, load.spans / built


def against_bulk(maker: LoadMaker, url: str, spans: int) -> None:
    load, warm_up, shares = maker.load(spans), maker.load(500), []
    with httpx.Client(base_url=url, trust_env=False, timeout=300) as node:
        for number in range(ROUNDS + 1):
            bare, (stored, built) = bare_bulk(node, url, load), through_collector(node, url, load, warm_up)
            if number:
                shares.append((stored / bare, built / bare))
            print(
                f"  round {number}: bare {bare:,.0f}/s, searchable {stored:,.0f}/s, with runs {built:,.0f}/s"
            )
    stored, built = map(statistics.median, zip(*shares, strict=True))
    print(f"OpenSearch: {stored:.0%} of bare _bulk (target: 60%), {built:.0%} with runs built (target: 30%)")


def at_scale(maker: LoadMaker, spans: int) -> None:
    costs = []
    for size in (spans, 10 * spans):
        load = maker.load(size)
        with spanjudge("--settle=0.5") as ours:
            cost, rate = cpu_until_built(ours, store := store_of(ours), load)
            check_totals(store, [load])
            costs.append(cost)
            print(f"  {size:,} spans: {cost:.3f} CPU-s, {rate:,.0f}/s, peak {ours.peak_megabytes():.0f} MB")
    print(f"Ten times the load: {costs[1] / costs[0]:.2f} times the cost per span (target: 1.3)")


def in_pieces(maker: LoadMaker) -> None:
    """A builder's CPU for 60 turns that arrive 12 s apart, with time skipped, against that for one build."""
    shares = []
    for _ in range(ROUNDS + 1):
        turns = [decode_traces(body).evidence.spans for body in maker.history(60, 1).bodies]
        first, root_id = turns[0][0], "ab" * 8
        root = Span(first.trace_id, root_id, start_ns=first.start_ns, end_ns=turns[-1][0].end_ns)
        pieces = [[replace(span, parent_span_id=root_id) for span in spans] for spans in turns] + [[root]]
        (apart, completions), (whole, _) = building_cpu(pieces), building_cpu([[*chain(*pieces)]])
        assert completions == 1
        shares.append(apart / whole)
    print(f"In pieces: {statistics.median(shares[1:]):.1f} times one build, and complete once (target: 4)")


def building_cpu(pieces: list[list[Span]]) -> tuple[float, int]:
    """Of the steps that follow each piece. It also gives how often the run was written as complete."""
    ahead, real_ns, spent, complete = 0, time.time_ns, 0.0, list[Build]()

    class Skipping(Clock):
        def now(self) -> datetime:
            return from_nanos(time.time_ns())

    with (
        mock.patch("time.time_ns", lambda: real_ns() + ahead * 10**9),
        tempfile.TemporaryDirectory() as folder,
        Project(Settings(store=folder)) as project,
    ):
        project.assembler.finishers.append(complete.extend)
        (builder := Builder(project.store, project.assembler, 5, Skipping())).step()
        for spans in pieces:
            project.ingest(Evidence(spans))
            ahead += 12
            began = time.thread_time()
            while builder.step():
                pass
            spent += time.thread_time() - began
        assert project.store.get_run(pieces[0][0].trace_id).span_count == sum(map(len, pieces))
    return spent, len(complete)


def backlog(maker: LoadMaker, spans: int) -> None:
    """From the launch of `serve` until a backlog on SQLite is built, with one builder and with two."""
    load, ratios = maker.load(spans), []
    with tempfile.TemporaryDirectory() as folder:
        with Project(Settings(store=f"{folder}/waiting")) as project:
            for body in load.bodies:
                project.ingest(decode_traces(body).evidence)

        def seconds(builders: int) -> float:
            copy = shutil.copytree(f"{folder}/waiting", f"{folder}/{len(ratios)}-{builders}")
            Path(copy, "settings.yaml").write_text(f"collector: {{builders: {builders}, settle: 0}}")
            with spanjudge(SPANJUDGE_STORE=copy, SPANJUDGE_CONFIG=f"{copy}/settings.yaml"):
                store, began = Project(Settings(store=copy)).store, time.perf_counter()
                wait_until(lambda: not store.pending(time.time_ns(), 1), pause=0.1)
                took = time.perf_counter() - began
                check_totals(store, [load])
            shutil.rmtree(copy)
            return took

        for _ in range(ROUNDS):
            one, two = seconds(1), seconds(2)
            ratios.append(one / two)
            print(f"  one builder {one:.1f} s, two {two:.1f} s")
    print(f"A backlog: two builders are {statistics.median(ratios):.2f} times as fast as one (target: 1.6)")


def promptness(maker: LoadMaker, url: str | None) -> None:
    helps, launches = [], []
    for _ in range(5):
        began = time.perf_counter()
        subprocess.run([PROGRAM, "--help"], check=True, capture_output=True)
        helps.append(time.perf_counter() - began)
        began = time.perf_counter()
        with spanjudge() as ours:
            assert ours.answers("/readyz")
            launches.append(time.perf_counter() - began)
    print(f"--help: {statistics.median(helps):.2f} s (target: 0.4)")
    print(f"Launch to ready: {statistics.median(launches):.2f} s (target: 2)")
    lag_and_idle(maker, "SQLite", None, "spanjudge")
    if url:
        with httpx.Client(base_url=url, trust_env=False) as node, scratch_prefix(node) as prefix:
            lag_and_idle(maker, "OpenSearch", url, prefix)


def lag_and_idle(maker: LoadMaker, name: str, url: str | None, prefix: str) -> None:
    with spanjudge(SPANJUDGE_STORE=url or "", SPANJUDGE_INDEX_PREFIX=prefix) as ours:
        store, lags = store_of(ours, url, prefix), []
        for count in range(1, 5):
            post_all(f"{ours.url}/v1/traces", maker.load(10).bodies)
            began = time.perf_counter()
            wait_until(lambda count=count: store.count_runs() == count)
            lags.append(time.perf_counter() - began - Settings().collector.settle)
        cpu = ours.cpu_seconds()
        time.sleep(20)
        idle = (ours.cpu_seconds() - cpu) / 20
    print(f"{name}: a run at most {max(lags):.2f} s after the settle time (target: 2)")
    print(f"{name}: idle CPU {idle:.2%} (target: 1%)")


def redaction(maker: LoadMaker, spans: int) -> None:
    """The default redaction's share of the CPU that decoding, storing and building take, in one thread."""
    recordings = sorted(RECORDINGS.glob("*/traces-*.pb"))
    loads = {
        "the usual load": lambda: maker.load(spans).bodies,
        "with a key in one span of 100": lambda: list(map(with_keys, maker.load(spans).bodies)),
        "a history of 100 calls": lambda: maker.history(100, 10).bodies,
        "such a history with a key in it": lambda: list(map(with_early_key, maker.history(100, 10).bodies)),
        "real frameworks' recordings": lambda: [path.read_bytes() for path in recordings],
    }
    for name, make in loads.items():
        shares = [redaction_share(make()) for _ in range(ROUNDS + 1)][1:]
        print(f"Redaction, {name}: {statistics.median(shares):.1%} of ingestion's CPU (target: 8%)")


def with_keys(body: bytes) -> bytes:
    request = ExportTraceServiceRequest.FromString(body)
    for span in request.resource_spans[0].scope_spans[0].spans[1::100]:
        result = next(pair.value for pair in span.attributes if pair.key == "gen_ai.tool.call.result")
        result.string_value = f'{result.string_value[:-2]}\\nDB_PASSWORD={span.span_id.hex()}"}}'
    return request.SerializeToString()


def with_early_key(body: bytes) -> bytes:
    """In place of as many bytes of the first tool's result, in each span that repeats it."""
    return re.sub(rb'("id": "call_0", "response": ").{21}', rb"\1DB_PASSWORD=hunter22 ", body)


def redaction_share(bodies: list[bytes]) -> float:
    redactor, spent = Redactor(RedactionSettings(), b"key"), 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        Project(Settings(store=folder, redaction=RedactionSettings(credentials=False))) as project,
    ):
        project.store.check()
        began = time.thread_time()
        for body in bodies:
            evidence, before = decode_traces(body).evidence, time.thread_time()
            evidence = redactor.evidence(evidence)
            spent += time.thread_time() - before
            project.ingest(evidence)
        project.assemble()
        return spent / (time.thread_time() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=MEASURES, nargs="+")
    parser.add_argument("--mlflow", metavar="PROGRAM", help="`mlflow`, from an environment of its own")
    parser.add_argument("--opensearch", metavar="URL", help="what `spanjudge opensearch start` printed")
    parser.add_argument("--spans", type=int, help="in place of each measure's own number")
    asked, maker = parser.parse_args(), LoadMaker()
    if ("mlflow" in asked.measure and not asked.mlflow) or ("bulk" in asked.measure and not asked.opensearch):
        parser.error("mlflow needs --mlflow, and bulk needs --opensearch")
    for measure in asked.measure:
        if measure == "mlflow":
            against_mlflow(maker, asked.mlflow, asked.spans or 10_000)
        elif measure == "bulk":
            against_bulk(maker, asked.opensearch, asked.spans or 100_000)
        elif measure == "scale":
            at_scale(maker, asked.spans or 100_000)
        elif measure == "pieces":
            in_pieces(maker)
        elif measure == "backlog":
            backlog(maker, asked.spans or 300_000)
        elif measure == "requests":
            request_sizes(maker)
        elif measure == "redaction":
            redaction(maker, asked.spans or 10_000)
        else:
            promptness(maker, asked.opensearch)


if __name__ == "__main__":
    main()
