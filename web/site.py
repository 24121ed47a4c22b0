"""What all requests to one server share."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..collector.server import Endpoints
from ..project.project import Project

if TYPE_CHECKING:
    from .tasks.task import Tasks


@dataclass
class Site:
    project: Project
    endpoints: Endpoints
    suite: Path | None = None
    editing: threading.Lock = field(default_factory=threading.Lock)  # Held while a user's file is changed.

    @cached_property
    def tasks(self) -> "Tasks":
        from .tasks.task import Tasks  # `serve` opens its ports before it imports the connectors.

        return Tasks(self.project.settings)
