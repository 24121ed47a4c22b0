"""What all requests to one project share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..collector.server import Endpoints
from ..project.project import Project
from ..project.projects import Projects
from ..project.settings import Settings, load_server_settings, settings_of

if TYPE_CHECKING:
    from .tasks.task import Tasks


@dataclass
class Site:
    project: Project
    projects: Projects
    endpoints: Endpoints
    suite: Path | None = None
    _editing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def name(self) -> str:
        return self.project.settings.project

    @property
    @contextmanager
    def editing(self) -> Iterator[None]:
        """Held while a user's file is changed. A project has no folder until then."""
        with self._editing:
            if (settings := self.project.settings).server is not settings:
                for folder in (
                    settings.folder,
                    (settings.folder / Path(settings.web.cases).expanduser()).parent,
                ):
                    with suppress(OSError):  # Writing the file then says what is wrong.
                        folder.mkdir(parents=True, exist_ok=True)
            yield

    def current_settings(self) -> Settings:
        """As their file has them now, with any agent or judge that was added since the start."""
        if (settings := self.project.settings).server is not settings:
            return settings_of(settings.server, self.name)
        return load_server_settings(settings.file.path if settings.file else None, settings.store)

    @cached_property
    def tasks(self) -> "Tasks":
        from .tasks.task import Tasks  # `serve` opens its ports before it imports the connectors.

        return Tasks(self.project.settings)
