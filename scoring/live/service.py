"""Live scoring within `serve`, on a thread and an event loop of its own: ingestion never waits for it."""

import asyncio
import threading
import time
from contextlib import suppress
from typing import Any

from ...model.errors import SpanjudgeError
from ...project.project import Project
from ...store.lease import Lease
from .rules import load_rules
from .worker import Worker

_LEASE_SECONDS = 15.0
_RENEW_SECONDS = _LEASE_SECONDS / 5
_STOP_SECONDS = 3.0


class LiveScoring:
    """Making one reads the rules. They work while its block lasts."""

    def __init__(self, project: Project) -> None:
        self._project, self._started_ns = project, time.time_ns()
        self._rules = load_rules(project)
        self._lease = Lease(project.store, "live", seconds=_LEASE_SECONDS)  # So that no judge is paid twice.
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="spanjudge-live", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(_STOP_SECONDS)  # What it leaves undone is found again.

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_stopped())

    async def _until_stopped(self) -> None:
        working: list[asyncio.Task[None]] = []
        clock = self._project.clock
        while not self._stop.is_set():
            if not await self._holds_lease():
                await _end(working)
            elif not working:
                busy: set[tuple[str, str]] = set()
                workers = [Worker(self._project, rule, self._started_ns, busy) for rule in self._rules]
                working += [asyncio.create_task(worker.run()) for worker in workers]
            rest = [asyncio.create_task(one) for one in (self._stop.wait(), clock.asleep(_RENEW_SECONDS))]
            await asyncio.wait(rest, return_when=asyncio.FIRST_COMPLETED)
            await _end(rest)
        if working:
            await _end(working)
            with suppress(SpanjudgeError):
                await asyncio.to_thread(self._lease.release)

    async def _holds_lease(self) -> bool:
        """In doubt it is lost, before another collector could have taken it. Other loops report the store."""
        try:
            return await asyncio.wait_for(asyncio.to_thread(self._lease.take), _LEASE_SECONDS / 2)
        except (SpanjudgeError, TimeoutError):
            return False


async def _end(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    tasks.clear()
