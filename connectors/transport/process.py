"""Runs a program, without a shell, and leaves none of its processes behind."""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ..context import Context
from ..result import AgentFailed

_STDERR_KEPT = 4_000
# Time for a program to export its spans after SIGTERM.
_GRACE_SECONDS = 1.0
# A child left in the background may hold the pipes open for ever.
_DRAIN_SECONDS = 0.25


class Exit(NamedTuple):
    program: str
    code: int
    stderr: str  # Its end.

    def require_success(self) -> None:
        if self.code:
            raise AgentFailed(self.describe())

    def describe(self) -> str:
        how = f"exited with code {self.code}"
        if self.code < 0:
            how = f"was killed by signal {-self.code} ({signal.strsignal(-self.code)})"
        last_lines = " | ".join(
            line.strip() for line in self.stderr.strip().splitlines()[-3:] if line.strip()
        )
        return f"{self.program} {how}" + (f": {last_lines[-500:]}" if last_lines else "")


def find_program(name: str, folder: Path, environment: Mapping[str, str]) -> str:
    """The path of a program.

    A path is relative to `folder`. A bare name is sought on PATH, then beside our own interpreter.
    """
    if os.sep in name:
        path = folder / Path(name).expanduser()
        if path.is_file() and os.access(path, os.X_OK):
            return str(path)
        raise AgentFailed(f"the program {name} {'is not executable' if path.exists() else 'was not found'}")
    search = [environment.get("PATH", os.defpath), str(Path(sys.executable).parent), str(folder)]
    if found := shutil.which(name, path=os.pathsep.join(search)):
        return str(Path(found).absolute())
    raise AgentFailed(f"the program {name!r} was not found on PATH")


def agent_environment(
    context: Context, configured: Mapping[str, str], *, inherit: bool = True
) -> dict[str, str]:
    """The variables of an agent's process.

    The agent's own settings beat the receiver's address, so that its spans can go elsewhere.
    """
    inherited = os.environ if inherit else {"PATH": os.environ.get("PATH", os.defpath)}
    environment = {**inherited, **context.env, **configured}
    if context.proxy:
        environment |= context.proxy.variables
    if context.traceparent:
        environment["TRACEPARENT"] = context.traceparent
        environment.pop("TRACESTATE", None)
    return environment


class _Pipes(asyncio.SubprocessProtocol):
    def __init__(self, on_stdout: Callable[[bytes], None], count: Callable[[int], None] | None) -> None:
        self._on_stdout, self._count = on_stdout, count
        self._open = {1, 2}
        self.stderr = b""
        self.received = 0
        self.failure: Exception | None = None
        self.exited, self.drained, self.over = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self.failure:
            return
        self.received += len(data)
        try:
            if fd == 1:
                self._on_stdout(data)
            else:
                self.stderr = (self.stderr + data)[-_STDERR_KEPT:]
            if self._count:
                self._count(len(data))
        except Exception as error:
            self.failure = error
            self.over.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open.discard(fd)
        if not self._open:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.over.set()


async def run_program(
    arguments: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    stdin: bytes | Callable[[asyncio.WriteTransport], None] = b"",
    on_stdout: Callable[[bytes], None] = lambda chunk: None,
    count: Callable[[int], None] | None = None,
) -> Exit:
    """Runs a program to its end, and passes on its output as it comes.

    A function as `stdin` is given the program's input, which then stays open.
    An exception from `on_stdout` or `count` ends the program, as cancellation does, and propagates.
    """
    program = Path(arguments[0]).name
    try:
        transport, pipes = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Pipes(on_stdout, count), *arguments, cwd=cwd, env=environment, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise AgentFailed(f"cannot start {program}: {getattr(error, 'strerror', None) or error}") from None
    try:
        feed = transport.get_pipe_transport(0)
        assert isinstance(feed, asyncio.WriteTransport)
        if callable(stdin):
            stdin(feed)
        else:
            feed.write(stdin)
            feed.close()
        await pipes.over.wait()
        seen = -1
        while not pipes.failure and not pipes.drained.is_set() and seen != pipes.received:
            seen = pipes.received
            await _within(_DRAIN_SECONDS, pipes.drained)
    finally:
        await _end(transport, pipes)
    if pipes.failure:
        raise pipes.failure
    return Exit(program, transport.get_returncode() or 0, pipes.stderr.decode(errors="replace"))


async def _end(transport: asyncio.SubprocessTransport, pipes: _Pipes) -> None:
    group = transport.get_pid()
    descendants: list[psutil.Process] = []
    try:
        if not pipes.exited.is_set():
            with suppress(psutil.Error):  # Some are in groups of their own, as Claude Code's shells are.
                descendants = psutil.Process(group).children(recursive=True)
            _signal(group, descendants, signal.SIGTERM)
            await _within(_GRACE_SECONDS, pipes.exited)
    finally:
        _signal(group, descendants, signal.SIGKILL)
        try:
            await _within(_GRACE_SECONDS, pipes.exited)
        finally:
            transport.close()


def _signal(group: int, descendants: list[psutil.Process], number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
    for process in descendants:
        with suppress(psutil.Error):
            process.send_signal(number)


async def _within(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
