"""What findings cost: `python benchmarks/findings.py --help`. Linux only."""

import argparse
import json
import random
import statistics
import string
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from load import Load, LoadMaker
from memory import collecting, store
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from servers import PROGRAM, wait_until

from collector import cpu_until_built
from spanjudge.findings.topics.updating import TopicUpdater
from spanjudge.model.batches import batches
from spanjudge.model.run import Run
from spanjudge.project.findings import grouping_lease
from spanjudge.project.project import Project
from spanjudge.store.queues import FINDINGS
from spanjudge.store.records import Build
from web import made_run

ROUNDS = 5


def word(chance: random.Random) -> str:
    return "".join(chance.choices(string.ascii_lowercase[6:], k=7))


def recurring(chance: random.Random, version: str) -> str:
    """Twenty causes, each with values in it. Only version 2 has the last five."""
    cause = random.Random(chance.randrange(20 if version == "2" else 15))
    return f"{word(cause)} {word(cause)} for {word(chance).title()} after {chance.randrange(9000)} ms"


def unique(chance: random.Random, version: str) -> str:
    return " ".join(word(chance) for _ in range(6))


def fill(project: Project, runs: int, share: float, message: Callable[[random.Random, str], str]) -> None:
    """The runs of the pages' benchmark, of which a fifth fail a score. `share` of them get an error too."""
    chance, now = random.Random(0), datetime.now(UTC)

    def made() -> Run:
        run = made_run(chance, now - timedelta(days=30 * chance.random()))
        run.version, run.user_id = chance.choice("12"), f"user{chance.randrange(5000)}"
        result = run.steps[2]
        result.failed = chance.random() < share
        result.error = message(chance, run.version) if result.failed else None
        return run

    for some in batches((made() for _ in range(runs)), 1000):
        project.store.write_builds([Build(run.id, run, received_ns=time.time_ns()) for run in some])


def listed(project: Project) -> str:
    settings = project.settings
    place = {"SPANJUDGE_STORE": settings.store, "SPANJUDGE_INDEX_PREFIX": settings.index_prefix}
    began, peak = time.perf_counter(), "0"
    with TemporaryDirectory() as folder, Path(folder, "out").open("w+") as out:
        process = subprocess.Popen([PROGRAM, "findings", "list", "--json"], env=place, stdout=out)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = (status.partition("VmHWM:")[2].split() or [peak])[0]
            time.sleep(0.05)
        assert process.returncode == 0
        out.seek(0)
        findings = list(map(json.loads, out))
    blamed = sum(bool(finding["concentrated_in"]) for finding in findings)
    took = time.perf_counter() - began
    return f"{took:.1f} s, peak {int(peak) / 1024:.0f} MB, {len(findings)} findings, {blamed} concentrated"


def with_crashes(load: Load, chance: random.Random) -> Load:
    """A fifth of the traces crash."""
    for place, body in enumerate(load.bodies):
        request = ExportTraceServiceRequest.FromString(body)
        for span in (
            s for resource in request.resource_spans for one in resource.scope_spans for s in one.spans
        ):
            if not span.parent_span_id and chance.random() < 0.2:
                span.status.code, span.status.message = 2, recurring(chance, "2")
        load.bodies[place] = request.SerializeToString()
    return load


def ingestion(project: Project, spans: int) -> None:
    """With this process holding the lease, `serve` groups nothing. Without it, it also has a backlog."""
    maker, chance, ratios = LoadMaker(), random.Random(1), []
    lease = grouping_lease(project.store)
    lease._seconds = 3600
    with collecting(project) as server:
        for number in range(ROUNDS + 1):
            loads = [with_crashes(maker.load(spans), chance) for _ in range(2)]
            with lease.waited_for():
                _, without = cpu_until_built(server, project.store, loads[0])
            _, rate = cpu_until_built(server, project.store, loads[1])
            ratios += [rate / without] * bool(number)
            print(
                f"  round {number}: {without:,.0f} spans a second without grouping, {rate:,.0f} with",
                flush=True,
            )
        began = time.perf_counter()
        wait_until(lambda: not project.store.pending(time.time_ns(), 1, queue=FINDINGS), pause=0.5)
    print(f"Ingestion keeps {statistics.median(ratios):.0%} of its rate (target: 90%)")
    print(f"Findings were current {time.perf_counter() - began:.0f} s after the last run was built")


def ingestion_with_topics(opensearch: str | None, spans: int) -> None:
    """Each round starts a collector on a store with topics, and one on a store without."""
    maker, ratios = LoadMaker(), []
    for _ in range(ROUNDS):
        rates = []
        for has_topics in (False, True):
            with TemporaryDirectory() as scratch, store(opensearch, Path(scratch)) as project:
                if has_topics:
                    TopicUpdater(project).start()
                with collecting(project) as server:
                    cpu_until_built(server, project.store, maker.load(spans // 10))
                    rates.append(cpu_until_built(server, project.store, maker.load(spans)))
        ratios.append(rates[1][1] / rates[0][1])
        print(f"  CPU and spans a second without topics {rates[0]}, and with {rates[1]}", flush=True)
    print(f"With topics, ingestion keeps {statistics.median(ratios):.0%} of its rate (target: 90%)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["grouping", "ingestion", "topics"], nargs="+")
    parser.add_argument("--opensearch", metavar="URL", help="default: SQLite")
    parser.add_argument("--runs", type=int, default=100_000)
    asked = parser.parse_args()
    loads = (("10% with an error", 0.1, recurring), ("each with a unique error", 1.0, unique))
    with TemporaryDirectory() as scratch:
        for name, share, message in loads if "grouping" in asked.measure else ():
            with store(asked.opensearch, Path(scratch)) as project:
                fill(project, asked.runs, share, message)
                print(f"{asked.runs:,} runs, {name}, from nothing (target: 60 s, 400 MB): {listed(project)}")
                print(f"  and again: {listed(project)}", flush=True)
        if "topics" in asked.measure:
            ingestion_with_topics(asked.opensearch, 15_000)
        if "ingestion" in asked.measure:
            with store(asked.opensearch, Path(scratch)) as project:
                ingestion(project, 30_000)


if __name__ == "__main__":
    main()
