"""How fast the pages answer: `python benchmarks/web.py [--opensearch URL] [--runs N]`.

Times are by the clock, as a reader feels them: the median of several tries, each beside the server's CPU time
or a small case measured within the same run. Opening a run needs the Chromium of the tests.
"""

import argparse
import json
import random
import secrets
import statistics
import sys
import time
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Page
from servers import Server, scratch_prefix, spanjudge

from spanjudge.findings.updating import Updater
from spanjudge.model.evidence import Evidence
from spanjudge.model.run import Run
from spanjudge.model.telemetry import Span
from spanjudge.project.project import Project
from spanjudge.project.settings import Settings
from spanjudge.scoring.labels import label_run
from spanjudge.store.records import Build

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from chromium import MISSING, chromium

TRIES = 5
BATCH = 1000
TURNS, USERS, LABELS = 4, 5000, 200
TOKEN = "benchmark"
WORDS = [f"word{number}" for number in range(5000)]
REQUESTS = {
    "newest": "/runs",
    "one agent's failures": "/runs?where=agent:agent3 AND verdict:fail",
    "a word": "/runs?where=word17",
    "a word in every run": "/runs?where=order",
    "a field that no run matches": "/runs?where=duration_ms:<0",
    "a tool that no run called": "/runs?where=tools:absent",
    "a score that no run has": "/runs?where=scores.absent.status:fail",
    "conversations": "/ui/conversations",
    "conversations with a failed turn": "/ui/conversations?where=verdict:fail",
    "conversations, a later page": "/ui/conversations?after={middle}",
    "one conversation": "/ui/conversation?key={middle}",
    "totals by user": "/ui/users?by=cost",
    "runs to try a rubric on": "/ui/rubrics/sample?score=judge",
    "agreement over 200 labels": "/ui/review/agreement?score=judge",
    "the next run to review": ("/ui/review/next", {"by": "me"}),
    "the next run to calibrate on": ("/ui/review/next", {"by": "me", "calibrate": "judge"}),
    "charts of 24 hours": "/charts?since=now-24h",
    "charts of all runs": "/charts",
}


def made_run(chance: random.Random, started_at: datetime) -> Run:
    asked, answer, found = (f"order {' '.join(chance.choices(WORDS, k=size))}" for size in (12, 30, 20))
    tool = f"tool{chance.randrange(20)}"
    steps = [
        {"type": "user", "content": asked},
        {"type": "action", "tool_name": tool, "arguments": {"number": chance.randrange(10**6)}},
        {"type": "tool_result", "tool_name": tool, "result": found, "failed": chance.random() < 0.05},
        {"type": "response", "content": answer},
    ]
    scores = {name: {"status": "fail" if chance.random() < 0.1 else "pass"} for name in ("judge", "tone")}
    return Run(
        id=chance.randbytes(16).hex(),
        agent=f"agent{chance.randrange(10)}",
        input=asked,
        output=answer,
        steps=steps,
        scores=scores,
        started_at=started_at,
        duration_ms=chance.lognormvariate(7, 1),
        usage={"input_tokens": chance.randrange(5000), "output_tokens": 90, "cost_usd": 0.002},
    )


def fill(project: Project, count: int) -> None:
    """Over the last 30 days."""
    chance, now = random.Random(0), datetime.now(UTC)
    for first in range(0, count, BATCH):
        numbers = range(first, min(count, first + BATCH))
        runs = [made_run(chance, now - timedelta(days=30 * (1 - n / count))) for n in numbers]
        for run, number in zip(runs, numbers, strict=True):
            conversation = number // TURNS
            run.conversation_id, run.user_id = f"conversation{conversation}", f"user{conversation % USERS}"
            run.agent = f"agent{conversation % 10}"
        project.store.write_builds([Build(run.id, run, received_ns=time.time_ns()) for run in runs])
    assert project.store.count_runs() == count


def label_some(project: Project, count: int) -> None:
    chance = random.Random(0)
    for run_id in chance.sample(list(project.store.run_ids()), min(count, LABELS)):
        label_run(project, run_id, chance.random() < 0.8)


def stored_trace(project: Project, calls: int, result: str) -> Run:
    """A model call and a tool call in turn, as spans. Each pair makes two steps."""
    trace, start = secrets.token_hex(16), time.time_ns()

    def span(number: int, operation: str, **attributes: object) -> Span:
        named = {f"gen_ai.{key.replace('_', '.')}": value for key, value in attributes.items()}
        parent, end = (f"{1:016x}", number + 1) if number > 1 else ("", 2 * calls + 2)
        times = start + number * 10**6, start + end * 10**6
        named["gen_ai.operation.name"] = operation
        return Span(trace, f"{number:016x}", parent, operation, 1, *times, attributes=named)

    spans = [span(1, "invoke_agent", agent_name="long")]
    for call in range(1, calls + 1):
        tool = {
            "tool_name": "search",
            "tool_call_arguments": json.dumps({"page": call}),
            "tool_call_result": result,
        }
        spans += [span(2 * call, "chat", request_model="gpt-4o"), span(2 * call + 1, "execute_tool", **tool)]
    assert not project.ingest(Evidence(spans))
    project.assemble([trace])
    return project.store.get_run(trace)


def lists(server: Server, project: Project) -> None:
    middle = next(project.store.find_runs(project.store.parse("time:<now-15d"), limit=1)).id
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=f"{server.web}/api", headers=headers, trust_env=False, timeout=60) as client:

        def seconds(request: str | tuple[str, dict[str, str]]) -> float:
            if isinstance(request, str):
                return client.get(request.format(middle=middle)).raise_for_status().elapsed.total_seconds()
            return client.post(request[0], json=request[1]).raise_for_status().elapsed.total_seconds()

        floor = 0.0
        for name, request in {"the session, which reads no run": "/session", **REQUESTS}.items():
            first, *_ = [seconds(request) for _ in range(TRIES)]  # Java compiles what it is asked often.
            cpu = server.cpu_seconds()
            took = [seconds(request) for _ in range(TRIES)]
            median, cpu = statistics.median(took), (server.cpu_seconds() - cpu) / TRIES
            floor = floor or median
            print(f"  {name}: {median * 1e3:.0f} ms, {median / floor:.0f}x the first;", end=" ")
            print(f"CPU {cpu * 1e3:.0f} ms; its first try {first * 1e3:.0f} ms")


def opening(server: Server, project: Project, page: Page) -> None:
    devtools = page.context.new_cdp_session(page)
    large = json.dumps([{"id": n, "text": " ".join(WORDS[:12])} for n in range(52_000)])
    smallest, ours = 0.0, Server("", psutil.Process(), Path())  # The server and the browser are our children.
    for calls, result in ((2, "found"), (2500, " ".join(WORDS[:40])), (1, large)):
        run, steps, spans, cpus = stored_trace(project, calls, result), [], [], []
        for _ in range(TRIES):
            label_run(project, run.id, passed=True)  # So that the server has not kept this version of it.
            page.goto(f"{server.web}/static/icon.svg")  # The tab's process starts outside the clock.
            devtools.send("Network.clearBrowserCache")
            cpu = ours.cpu_seconds()
            page.goto(f"{server.web}/runs/{run.id}", wait_until="commit")
            for selector, times in ((".step", steps), (".span", spans)):
                page.wait_for_selector(f"{selector}, [role=alert]", state="attached")
                times.append(page.evaluate("performance.now()") / 1000)
            cpus.append(ours.cpu_seconds() - cpu)
            assert not (problems := page.get_by_role("alert").all_inner_texts()), problems
        shown, whole = statistics.median(steps), statistics.median(spans)
        smallest = smallest or whole
        size = f"{len(run.steps):,} steps, {run.span_count:,} spans, results of {len(result):,} bytes"
        print(f"  {size}: steps in {shown:.2f} s, spans in {whole:.2f} s, {whole / smallest:.1f}x the first;")
        print(f"    CPU of server and browser {statistics.median(cpus):.2f} s")


def measure(url: str | None, runs: int, page: Page) -> None:
    with (
        httpx.Client(base_url=url or "", trust_env=False, timeout=120) as node,
        scratch_prefix(node) if url else nullcontext("spanjudge") as prefix,
        spanjudge(
            SPANJUDGE_STORE=url or "", SPANJUDGE_INDEX_PREFIX=prefix, SPANJUDGE_ADMIN_TOKEN=TOKEN
        ) as server,
        Project(Settings(store=url or str(server.folder / ".spanjudge"), index_prefix=prefix)) as project,
    ):
        fill(project, runs)
        label_some(project, runs)
        Updater(project).catch_up()  # Or the server would group the failures while it is timed.
        print(f"{'OpenSearch' if url else 'SQLite'}, {runs:,} runs. The lists (target: 200 ms):")
        lists(server, project)
        print("Opening a run, with nothing cached (target: 2 s):")
        opening(server, project, page)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opensearch", metavar="URL", help="measure this store in place of SQLite")
    parser.add_argument("--runs", type=int, default=100_000)
    arguments = parser.parse_args()
    with chromium() as opened:
        if not opened:
            sys.exit(MISSING)
        measure(arguments.opensearch, arguments.runs, opened.new_page())
