"""The processes in which `serve` builds runs. One is always there, and a backlog brings one for each core.

Each builds for every project.
"""

import json
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..project.settings import Settings

_MOST_BUILDERS = 8
_BYTES_FOR_EACH = 512 * 2**20
_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")
_BACKLOG_SECONDS = 1.0  # A shorter one is gone before another process has started.
_IDLE_SECONDS, _RESTART_SECONDS, _STOP_SECONDS = 60.0, 2.0, 3.0

_log = logging.getLogger("spanjudge.serve")


class _Process:
    """It ends when its standard input does, so it cannot outlive a `serve` that is killed."""

    def __init__(self) -> None:
        self.projects, self.started = 0, time.monotonic()  # How many projects it has been told of.
        self.states: dict[
            str, tuple[bool, int]
        ] = {}  # By project: whether it has a backlog, and stalled traces.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.builder_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for `serve`, which then stops it in good order.
        )
        threading.Thread(target=self._listen, name="spanjudge-builder", daemon=True).start()

    def send(self, message: Settings | str | None) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # It has ended, which the next round notices.
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()

    def stop(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        self.process.kill()  # What it leaves half done is still marked.
        self.process.wait()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for said in map(json.loads, lines):
                if "log" in said:
                    logging.getLogger(said["log"]).log(said["level"], "%s", said["text"])
                else:
                    self.states = self.states | {said["project"]: (said["has_backlog"], said["stalled"])}


class Builders:
    """Call `step` again and again."""

    def __init__(self, settings: Settings, is_receiving: Callable[[], bool]) -> None:
        self._projects, self._is_receiving = [settings], is_receiving
        self._most = settings.collector.builders or _affordable()
        self._processes: list[_Process] = []
        self._last_backlog = self._last_calm = time.monotonic()
        self._changing, self._is_stopped = threading.Lock(), False

    @property
    def has_backlog(self) -> bool:
        return any(is_behind for one in self._processes for is_behind, _ in one.states.values())

    def has_backlog_in(self, project: str) -> bool:
        return any(one.states.get(project, (False, 0))[0] for one in self._processes)

    def stalled(self, project: str) -> int:
        return sum(one.states.get(project, (False, 0))[1] for one in self._processes)

    def add(self, settings: Settings) -> None:
        self._projects.append(settings)

    def step(self, with_news: Sequence[str]) -> float:
        """`with_news` are the projects that evidence has just come for. Gives the seconds to rest."""
        with self._changing:
            if not self._is_stopped:
                self._adjust(time.monotonic())
                for one in self._processes:
                    untold = self._projects[one.projects :]
                    one.projects += len(untold)
                    messages: list[Settings | str] = [*untold, *with_news]
                    for message in messages:
                        one.send(message)
        return 0.05 if self.has_backlog else 0.5

    def stop(self) -> None:
        with self._changing:
            self._is_stopped = True
            while self._processes:
                self._processes.pop().stop()

    def _adjust(self, now: float) -> None:
        for one in [one for one in self._processes if one.process.poll() is not None]:
            if now - one.started >= _RESTART_SECONDS:
                _log.warning("a builder ended with code %d, and another takes over", one.process.returncode)
                self._processes.remove(one)
                one.stop()
        if self.has_backlog:
            self._last_backlog = now
            # A run can be built later, but an exporter that is kept waiting drops spans.
            for one in self._processes if self._is_receiving() else ():
                one.send(None)
        else:
            self._last_calm = now
        is_behind = now - self._last_calm > _BACKLOG_SECONDS
        while len(self._processes) < (self._most if is_behind else 1):
            self._processes.append(_Process())
        if len(self._processes) > 1 and now - self._last_backlog > _IDLE_SECONDS:
            self._processes.pop().stop()


def _affordable() -> int:
    """By the cores and the memory that this process may use, also in a container."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        memory = min(memory, int(_MEMORY_LIMIT.read_text()))
    return max(1, min(cores, _MOST_BUILDERS, memory // _BYTES_FOR_EACH - 1))
