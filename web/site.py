"""What all requests to one server share."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..collector.server import Endpoints
from ..project.project import Project
from ..project.settings import Settings, load_settings

if TYPE_CHECKING:
    from .tasks.task import Tasks


@dataclass
class Site:
    project: Project
    endpoints: Endpoints
    suite: Path | None = None
    editing: threading.Lock = field(default_factory=threading.Lock)  # Held while a user's file is changed.

    def current_settings(self) -> Settings:
        """As their file has them now, with any agent or judge that was added since the start."""
        settings = self.project.settings
        return load_settings(settings.file.path if settings.file else None, settings.store)

    @cached_property
    def tasks(self) -> "Tasks":
        from .tasks.task import Tasks  # `serve` opens its ports before it imports the connectors.

        return Tasks(self.project.settings)
