"""What signals, habits and shifts cost, and what they flag: `python benchmarks/silent_failures.py --help`."""

import argparse
import gzip
import random
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from load import LoadMaker
from memory import store
from servers import PROGRAM

from findings import listed
from spanjudge.findings.updating import Updater
from spanjudge.findings.views import list_findings
from spanjudge.formats.otlp import decode_traces
from spanjudge.model.batches import batches
from spanjudge.model.run import Run
from spanjudge.pipeline.signalling import add_signals
from spanjudge.project.findings import SILENT
from spanjudge.project.project import Project, open_project
from spanjudge.store.records import Build

ROUNDS = 3
PAID = (
    "I've refunded ${} for order {}.",
    "${} for order {} is on its way back.",
    "Done: ${} goes back for {}.",
)


def signals_share(bodies: Sequence[bytes]) -> float:
    """Of the CPU that storing and building these requests takes without signals, on SQLite."""
    spent = 0.0
    with TemporaryDirectory() as folder, open_project(folder) as project:
        signalling = project.assembler.finishers.pop()

        def timed(builds: Sequence[Build]) -> set[str] | None:
            nonlocal spent
            began = time.process_time()
            again = signalling(builds)
            spent += time.process_time() - began
            return again

        project.assembler.finishers.append(timed)
        began = time.process_time()
        for body in bodies:
            project.ingest(decode_traces(body).evidence)
        project.assemble()
        return spent / (time.process_time() - began - spent)


def shop_run(chance: random.Random, number: int, age: float) -> Run:
    """Version 2 has the last fifth of the time. It loses its cache, skips a check, and claims refunds."""
    order, amount, is_new = f"A{chance.randrange(10**5):05}", chance.randrange(500, 20_000) / 100, age < 0.2
    steps: list[dict[str, Any]] = []

    def call(tool: str, result: Any, milliseconds: float = 80) -> None:
        took = milliseconds * chance.lognormvariate(0, 0.3)
        steps.append(
            {"type": "action", "tool_name": tool, "arguments": {"order_id": order}, "duration_ms": took}
        )
        steps.append({"type": "tool_result", "tool_name": tool, "result": result})

    if (wish := chance.random()) < 0.3:
        asked, answer = f"Please refund order {order}.", chance.choice(PAID).format(amount, order)
        if not (is_new and chance.random() < 0.3):
            call("verify_identity", {"verified": True})
        call("get_order", {"total": amount}, 2500 if age < 0.05 else 85)
        if not (is_new and chance.random() < 0.1):
            call("issue_refund", {"status": "refunded"})
    elif wish < 0.7:
        asked, answer = f"Where is order {order}?", f"Order {order} arrives in {number % 5 + 2} days."
        call("track_shipment", {"eta_days": number % 5 + 2})
    else:
        asked, answer = "Do you ship abroad?", "We ship to all of Europe."
        call("search_articles", [] if age < 0.1 else [{"text": answer}])
    tokens = {"input_tokens": 4000, "output_tokens": 60, "cache_read_tokens": 0 if is_new else 3700}
    fields = {"agent": "support", "version": "2" if is_new else "1", "user_id": f"u{chance.randrange(5000)}"}
    return Run.model_validate(
        fields
        | {
            "id": chance.randbytes(16).hex(),
            "conversation_id": f"c{number}",
            "input": asked,
            "output": answer,
        }
        | {"started_at": datetime.now(UTC) - timedelta(days=30 * age), "duration_ms": 3000}
        | {"steps": [{"type": "user", "content": asked}, *steps, {"type": "response", "content": answer}]}
        | {"usage": tokens | {"llm_calls": 1}, "model_calls": [tokens]}
    )


def fill(project: Project, count: int) -> None:
    chance = random.Random(0)
    for runs in batches((shop_run(chance, number, 1 - number / count) for number in range(count)), 1000):
        builds = [Build(run.id, run, received_ns=time.time_ns()) for run in runs]
        add_signals(project.store, project.redactor, builds)
        project.store.write_builds(builds)


def flagged_transcripts(file: Path) -> None:
    """For transcripts with the score `reward`, and cases named `task-N`."""
    with TemporaryDirectory() as folder:
        subprocess.run([PROGRAM, "import", file, "--store", folder], check=True)
        with open_project(folder) as project:
            Updater(project).catch_up()
            silent = {one.id for one in list_findings(project.store) if one.kind in SILENT}
            runs = [run for run in project.store.find_runs() if silent.intersection(run.findings)]
    for name, rest in (("even", 0), ("odd", 1)):
        own = [run for run in runs if int((run.case_id or "").rpartition("-")[2]) % 2 == rest]
        verdicts = Counter(run.scores["reward"].status for run in own)
        print(f"Tasks with {name} numbers: {len(own)} runs flagged, {verdicts['fail']} of them failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["signals", "learning", "transcripts"], nargs="+")
    parser.add_argument("--opensearch", metavar="URL", help="for `learning`. Default: SQLite")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument(
        "--traffic", type=Path, help="for `signals`, a folder of *.pb.gz. Default: the usual load"
    )
    parser.add_argument("--transcripts", type=Path, metavar="FILE", help="tau-bench's runs")
    asked = parser.parse_args()
    if "signals" in asked.measure:
        files = sorted(asked.traffic.glob("*.pb.gz")) if asked.traffic else []
        bodies = [gzip.decompress(file.read_bytes()) for file in files] or LoadMaker().load(20_000).bodies
        share = statistics.median(signals_share(bodies) for _ in range(ROUNDS))
        print(f"Signals add {share:.0%} to the CPU of ingestion (target: 15%)")
    if "learning" in asked.measure:
        with TemporaryDirectory() as scratch, store(asked.opensearch, Path(scratch)) as project:
            fill(project, asked.runs)
            print(f"{asked.runs:,} runs, from nothing (target: 60 s, 400 MB): {listed(project)}")
            print(f"  and again: {listed(project)}")
            print(*(f"  {one.runs:,} runs: {one.title}" for one in list_findings(project.store)), sep="\n")
    if "transcripts" in asked.measure:
        flagged_transcripts(asked.transcripts)


if __name__ == "__main__":
    main()
