"""What all requests to one server share."""

import asyncio
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..collector.server import Endpoints
from ..project.project import Project

_CANCEL_SECONDS = 8


class QuickRun(NamedTuple):
    task: asyncio.Task[None]
    cancelled: asyncio.Event  # Cancelling the task itself could interrupt the storing of the partial run.


@dataclass
class Site:
    project: Project
    endpoints: Endpoints
    suite: Path | None = None
    quick_runs: dict[str, QuickRun] = field(default_factory=dict)
    editing: threading.Lock = field(default_factory=threading.Lock)  # Held while a user's file is changed.

    async def cancel_quick_runs(self) -> None:
        if running := list(self.quick_runs.values()):
            for run in running:
                run.cancelled.set()
            await asyncio.wait([run.task for run in running], timeout=_CANCEL_SECONDS)
