"""What `spanjudge run` adds to each case: `python benchmarks/runner.py [OPENSEARCH_URL]`.

The agent answers at once, over HTTP. A case's time comes from the difference between a long and a short
experiment. Beside it stands that of calling the same connector in a bare loop.
"""

import asyncio
import json
import sys
import tempfile
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from servers import scratch_prefix

from spanjudge.experiments.experiment import Options, run_experiment
from spanjudge.project.project import Project
from spanjudge.project.settings import Settings
from spanjudge.project.suite import Suite, load_suite

SHORT, LONG = 50, 1050
STEPS = [{"type": kind, "tool_name": "look"} for kind in ("action", "tool_result") * 3]
ANSWER = json.dumps({"output": "It is cloudy.", "trajectory": STEPS}).encode()


class Agent(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
            % (len(ANSWER), ANSWER)
        )


def suite_of(cases: int, url: str, project: Project, folder: Path) -> Suite:
    listed = [
        {"input": f"Case {n}", "expected_contains": "cloudy", "expected_tools": "look"} for n in range(cases)
    ]
    (path := folder / "suite.yaml").write_text(
        json.dumps({"agents": {"a": {"type": "http", "url": url}}, "cases": listed})
    )
    return load_suite(path, project.settings)


async def bare(suite: Suite) -> float:
    connector, began = suite.agents.connector("a"), time.perf_counter()
    for case in suite.cases:
        assert (await connector.execute(case.input or "")).status == "ok"
    await connector.aclose()
    return time.perf_counter() - began


async def whole(project: Project, suite: Suite, concurrency: int) -> float:
    began = time.perf_counter()
    runs = (await run_experiment(project, suite, Options(concurrency=concurrency))).runs
    assert [run.scores["contains"].status for run in runs] == ["pass"] * len(suite.cases)
    return time.perf_counter() - began


def main(store: str | None) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Agent)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    prefixes = (
        scratch_prefix(httpx.Client(base_url=store, trust_env=False)) if store else nullcontext("spanjudge")
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        prefixes as prefix,
        Project(Settings(store=store or folder, index_prefix=prefix)) as project,
    ):
        short, long = (
            suite_of(n, f"http://127.0.0.1:{server.server_port}", project, Path(folder))
            for n in (SHORT, LONG)
        )
        asyncio.run(whole(project, short, 4))
        call = asyncio.run(bare(long)) / LONG * 1000
        for concurrency in (1, 4):
            seconds = [asyncio.run(whole(project, suite, concurrency)) for suite in (short, long)]
            each = (seconds[1] - seconds[0]) / (LONG - SHORT) * 1000
            print(f"concurrency {concurrency}: {each:.1f} ms a case; the bare call takes {call:.1f} ms")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
