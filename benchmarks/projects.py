"""What 20 idle projects cost `serve`, beside one. Both servers run at the same time.

python benchmarks/projects.py [--opensearch URL]
"""

import argparse
import tempfile
import time
from contextlib import ExitStack

import httpx
from servers import Server, scratch_prefix, spanjudge, wait_until

from spanjudge.access.roles import DEFAULT_PROJECT
from spanjudge.project.project import Project
from spanjudge.project.projects import Projects
from spanjudge.project.settings import Settings

MORE_PROJECTS = 20
_CALMING_SECONDS, _MEASURED_SECONDS = 20, 30  # The second is one whole round of an idle project.


def used_once(stack: ExitStack, url: str | None, more: int) -> Server:
    """Each project has been sent a run, and has shown it through the API."""
    store, prefix = url or stack.enter_context(tempfile.TemporaryDirectory()), "unused"
    if url:
        node = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=120))
        prefix = stack.enter_context(scratch_prefix(node))
    names = [f"team{number}" for number in range(more)]
    with Project(Settings(store=store, index_prefix=prefix)) as home, Projects(home) as projects:
        for name in names:
            projects.create(name)
        keys = [
            [
                {"Authorization": f"Bearer {projects.create_key(name, role)[1]}"}
                for role in ("ingest", "viewer")
            ]
            for name in (DEFAULT_PROJECT, *names)
        ]
    server = stack.enter_context(
        spanjudge("--settle=0.5", SPANJUDGE_STORE=store, SPANJUDGE_INDEX_PREFIX=prefix)
    )
    client = stack.enter_context(httpx.Client(trust_env=False, timeout=120))
    for sender, _ in keys:
        capture = {"trace_id": "1" * 32, "input": "Where is my parcel?", "output": "On its way."}
        client.post(f"{server.url}/v1/captures", json=capture, headers=sender).raise_for_status()
    for _, viewer in keys:
        wait_until(
            lambda key=viewer: client.get(f"{server.web}/api/runs", headers=key).json()["runs"], 120, 0.5
        )
    return server


def megabytes(server: Server) -> float:
    return sum(one.memory_info().rss for one in (server.process, *server.process.children())) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opensearch", metavar="URL", help="Default: SQLite.")
    url = parser.parse_args().opensearch
    with ExitStack() as stack:
        servers = [used_once(stack, url, more) for more in (0, MORE_PROJECTS)]
        time.sleep(_CALMING_SECONDS)
        before = [server.cpu_seconds() for server in servers]
        time.sleep(_MEASURED_SECONDS)
        one, many = (
            (megabytes(server), 100 * (server.cpu_seconds() - spent) / _MEASURED_SECONDS)
            for server, spent in zip(servers, before, strict=True)
        )
    print(f"1 project: {one[0]:.0f} MB, {one[1]:.2f}% of a core")
    print(f"{MORE_PROJECTS} more: {many[0] - one[0]:+.0f} MB, {many[1] - one[1]:+.2f}% of a core")


if __name__ == "__main__":
    main()
