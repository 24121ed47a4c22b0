"""Re-evaluation's speed and memory: `python benchmarks/reevaluation.py --opensearch URL`. Linux only.

The runs are those of the collector's load. `reevaluate` is timed as a whole command, from launch to exit.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import msgspec
import slow_judge
from load import SPANS_PER_TRACE, LoadMaker
from servers import PROGRAM, scratch_prefix

from spanjudge.enrich.build import build_run
from spanjudge.formats.otlp import decode_traces
from spanjudge.model.batches import batches
from spanjudge.model.evidence import Evidence
from spanjudge.model.run import Run
from spanjudge.model.step import Step
from spanjudge.project.project import Project
from spanjudge.project.settings import Settings
from spanjudge.store.fields import word_values
from spanjudge.store.opensearch.store import OpenSearchStore
from spanjudge.store.records import Build

CHECKS = [{"type": "tool_errors"}, {"type": "loops"}]
CONCURRENCY = 64
_TEMPLATES, _PAGE = 500, 250
_MOST_BARE = 20_000  # Enough for a rate.


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


class Runs:
    """Copies of some built runs, each with an id and a question of its own, so that no reply is cached."""

    def __init__(self, project: Project) -> None:
        traces: dict[str, Evidence] = {}
        for body in LoadMaker().load(_TEMPLATES * SPANS_PER_TRACE).bodies:
            for span in decode_traces(body).evidence.spans:
                traces.setdefault(span.trace_id, Evidence()).add(span)
        settings = project.stored_settings.read()
        self.templates = [build_run(trace_id, evidence, settings) for trace_id, evidence in traces.items()]
        self._store, self._chance, self.count = project.store, random.Random(1), 0

    def grow_to(self, count: int) -> None:
        for numbers in batches(range(self.count, count), 2000):
            runs = map(self._copy, numbers)
            self._store.write_builds([Build(run.id, run, received_ns=time.time_ns()) for run in runs])
        self.count = count

    def _copy(self, number: int) -> Run:
        template, run_id = self.templates[number % _TEMPLATES], self._chance.randbytes(16).hex()
        asked = f"{template.input} {number}"
        steps = [s.model_copy(update={"content": asked}) if s.type == "user" else s for s in template.steps]
        own = {"id": run_id, "trace_ids": [run_id], "conversation_id": None, "input": asked, "steps": steps}
        return template.model_copy(update=own | {"trial": number})


def peak_megabytes(pid: int) -> float:
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    return int((status.partition("VmHWM:")[2].split() or [0])[0]) / 1024


def reevaluate(project: Project, runs: int, suite: dict[str, Any]) -> Measured:
    with tempfile.TemporaryDirectory() as home:
        Path(home, "suite.yaml").write_text(json.dumps(suite))
        store = {
            "SPANJUDGE_STORE": project.settings.store,
            "SPANJUDGE_INDEX_PREFIX": project.settings.index_prefix,
        }
        command, began = (
            [PROGRAM, "reevaluate", "--evaluators=suite.yaml", "--json"],
            time.perf_counter(),
        )
        with subprocess.Popen(
            command, cwd=home, env={"HOME": home, **store}, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            peak = 0.0
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                peak = max(peak, peak_megabytes(process.pid))
                time.sleep(0.05)
            seconds, (output, notes) = time.perf_counter() - began, process.communicate()
    assert output and json.loads(output) == {"matched": runs, "scored": runs, "unchanged": 0, "errors": 0}, (
        notes
    )
    return Measured(seconds, ended[2].ru_utime + ended[2].ru_stime, peak)


def bare_scan_and_write(store: OpenSearchStore, runs: Runs) -> float:
    """Runs a second, reading each one's document and writing it back with score documents, unscored."""
    cluster, names, encode = store.cluster, store.indices, msgspec.json.Encoder().encode_lines
    words = [word_values(template) for template in runs.templates]  # They are indexed, and not in `_source`.
    scores = [hit["_source"] for hit in cluster.search(names.scores, {"size": len(CHECKS)})["hits"]["hits"]]
    began = time.perf_counter()
    for page in batches(cluster.hits(names.runs, {"sort": ["id"]}, page=_PAGE, limit=_MOST_BARE), _PAGE):
        lines: list[Any] = []
        for hit in page:
            document = hit["_source"] | {"words": words[hit["_source"]["trial"] % _TEMPLATES]}
            lines += [{"index": {"_index": names.runs, "_id": hit["_id"]}}, document]
            for place, score in enumerate(scores):
                own = {"id": f"{hit['_id']}/bare-{runs.count}-{place}", "run_id": hit["_id"]}
                lines += [{"index": {"_index": names.scores, "_id": own["id"]}}, score | own]
        assert not cluster.call("POST", "/_bulk", encode(lines), {"filter_path": "errors"})["errors"]
    cluster.refresh(names.runs)
    return min(runs.count, _MOST_BARE) / (time.perf_counter() - began)


def with_checks(project: Project, runs: Runs) -> Measured:
    # A new name for each size, or the runs of the smaller one would be up to date.
    checks = [check | {"name": f"{check['type']}_{runs.count}"} for check in CHECKS]
    ours = reevaluate(project, runs.count, {"evaluators": checks})
    print(
        f"{runs.count:,} runs: {runs.count / ours.seconds:,.0f}/s, "
        f"{1000 * ours.cpu_seconds / runs.count:.2f} ms of CPU each, peak {ours.megabytes:.0f} MB"
    )
    if isinstance(project.store, OpenSearchStore):
        bare = bare_scan_and_write(project.store, runs)
        print(f"  bare {bare:,.0f}/s: {runs.count / ours.seconds / bare:.0%} of its speed (target: 50%)")
    return ours


@contextmanager
def judge() -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, slow_judge.__file__], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield f"http://127.0.0.1:{process.stdout.readline().strip()}"
        finally:
            process.kill()


def with_judge(project: Project, count: int) -> Measured:
    ideal = CONCURRENCY / slow_judge.SECONDS
    with judge() as url:
        suite = {
            "judge": {"model": "openai:gpt-4o-mini", "base_url": f"{url}/v1", "concurrency": CONCURRENCY},
            "evaluators": [{"type": "judge", "rubric": [f"Answers the question, as one of {count}"]}],
        }
        ours = reevaluate(project, count, suite)
        calls, busy = httpx.get(url, trust_env=False).json()
    assert calls == count, calls
    print(
        f"  a judge of 200 ms: {count / ours.seconds:.0f} calls/s of the ideal {ideal:.0f}, "
        f"{count / busy:.0f} from first call to last; "
        f"{1000 * ours.cpu_seconds / count:.2f} ms of CPU each, peak {ours.megabytes:.0f} MB"
    )
    return ours


def with_long_conversations(project: Project, conversations: int = 2, turns: int = 500) -> None:
    """Each turn is judged with all that came before it."""
    maker, began = LoadMaker(), datetime.now(UTC)
    for conversation, some in product(range(conversations), batches(range(turns), 100)):
        runs = []
        for turn in some:
            asked, answer = maker.text(300), maker.text(1500)
            steps = [Step(type="user", content=asked), Step(type="response", content=answer)]
            own = {"conversation_id": f"c{conversation}", "started_at": began + timedelta(seconds=turn)}
            runs.append(
                Run(id=os.urandom(16).hex(), agent="chat", input=asked, output=answer, steps=steps, **own)
            )
        project.store.write_builds([Build(run.id, run, received_ns=time.time_ns()) for run in runs])
    print(f"{conversations} conversations of {turns} turns (target: 300 MB)")
    with_judge(project, conversations * turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opensearch", metavar="URL", help="default: SQLite, with no bare scan to compare")
    parser.add_argument("--runs", type=int, default=10_000, help="the second size is ten times this")
    parser.add_argument("--conversations", action="store_true", help="judge long conversations instead")
    asked = parser.parse_args()
    with ExitStack() as stack:
        if url := asked.opensearch:
            node = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=300))
            settings = Settings(store=url, index_prefix=stack.enter_context(scratch_prefix(node)))
        else:
            settings = Settings(store=stack.enter_context(tempfile.TemporaryDirectory()))
        runs, peaks = Runs(project := stack.enter_context(Project(settings))), []
        if asked.conversations:
            return with_long_conversations(project)
        for size in (asked.runs, 10 * asked.runs):
            runs.grow_to(size)
            peaks.append((with_checks(project, runs).megabytes, with_judge(project, size).megabytes))
        checked, judged = (large / small for small, large in zip(*peaks, strict=True))
        print(f"Ten times the runs: {checked:.2f} times the memory, and {judged:.2f} with the judge")
    return None


if __name__ == "__main__":
    main()
