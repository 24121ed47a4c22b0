"""The servers under measurement, each on loopback with a clean environment and a home of its own."""

import json
import os
import secrets
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

PROGRAM = str(Path(sys.executable).with_name("spanjudge"))


def wait_until(is_done: Callable[[], object], seconds: float = 1800, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        assert time.monotonic() < deadline, f"not done after {seconds} s"
        time.sleep(pause)


@dataclass
class Server:
    url: str
    process: psutil.Process
    folder: Path
    web: str = ""

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def peak_megabytes(self) -> float:
        """The sum of each process's own peak, so at least the peak of all together."""
        processes = (self.process, *self.process.children(recursive=True))
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024

    def answers(self, path: str) -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(self.url + path, trust_env=False).is_success
        return False


@contextmanager
def _running(command: list[str], **variables: str) -> Iterator[tuple["subprocess.Popen[bytes]", Path]]:
    with (
        tempfile.TemporaryDirectory(prefix="spanjudge-benchmark-") as home,
        Path(home, "log").open("wb") as log,
    ):
        environment = {"PATH": f"{Path(command[0]).parent}:{os.defpath}", "HOME": home, **variables}
        environment |= {"AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "true"}
        stdout = subprocess.PIPE if command[0] == PROGRAM else log
        with subprocess.Popen(
            command, cwd=home, env=environment, stdout=stdout, stderr=log, start_new_session=True
        ) as process:
            try:
                yield process, Path(home)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def spanjudge(*flags: str, **variables: str) -> Iterator[Server]:
    command = [PROGRAM, "serve", "--json", "--grpc-port=0", "--http-port=0", "--web-port=0", *flags]
    with _running(command, **variables) as (process, home):
        line = process.stdout and process.stdout.readline()
        assert line, (home / "log").read_text()
        urls = json.loads(line)
        yield Server(urls["http"], psutil.Process(process.pid), home, urls["web"])


@contextmanager
def scratch_prefix(node: httpx.Client) -> Iterator[str]:
    prefix = f"benchmark{secrets.token_hex(4)}"
    try:
        yield prefix
    finally:
        for path in (f"/*{prefix}*", f"/_index_template/{prefix}*"):
            if (answer := node.delete(path)).status_code not in (200, 404):
                print(f"Could not delete {path}: {answer.status_code}", file=sys.stderr)


@contextmanager
def mlflow(program: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        str(Path(program).absolute()),
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--backend-store-uri", "sqlite:///mlflow.db"]
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with _running(command, **quiet) as (process, home):
        server = Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid), home)
        wait_until(lambda: server.answers("/health"), 300, 0.5)
        yield server


def mlflow_spans(server: Server) -> int:
    with closing(sqlite3.connect(server.folder / "mlflow.db", timeout=60)) as database:
        return int(database.execute("SELECT count(*) FROM spans").fetchone()[0])
