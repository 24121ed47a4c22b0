"""One builder of `serve`.

It reads the settings from its standard input, and then a byte whenever requests are waiting to be stored. It
writes its state and its log as lines of JSON.
"""

import json
import logging
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from typing import Any, TextIO

from ..model.errors import SpanjudgeError
from ..pipeline.builder import Builder
from ..project.project import Project
from .bulk_work import tune_for_bulk_work
from .loop import Loop

_GIVE_WAY_SECONDS, _MOST_GIVEN_SECONDS = 0.15, 6.0


def builder_of(project: Project) -> Builder:
    if project.settings.live:
        from ..scoring.live.free_checks import FreeChecks
        from ..scoring.live.rules import load_rules

        project.assembler.finishers.append(FreeChecks(project, load_rules(project)))
    return Builder(project.store, project.assembler, project.settings.collector.settle, project.clock)


class _ToServe(logging.Handler):
    def __init__(self, pipe: TextIO) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.tell(log=record.name, level=record.levelno, text=self.format(record))

    def tell(self, **said: Any) -> None:
        with suppress(OSError):
            self._pipe.write(json.dumps(said) + "\n")


def main() -> None:
    serve = _ToServe(os.fdopen(os.dup(1), "w", buffering=1))
    os.dup2(2, 1)  # Users' modules may print when they are imported.
    logging.getLogger("spanjudge").addHandler(serve)
    os.nice(5)
    with Project(pickle.load(sys.stdin.buffer)) as project:
        project.stored_settings.leave_to_collector()
        builder, settle = builder_of(project), project.settings.collector.settle
        requests_wait, told = threading.Event(), (False, 0)
        tune_for_bulk_work()

        def step() -> float:
            nonlocal told
            patience = time.monotonic() + _MOST_GIVEN_SECONDS
            while requests_wait.is_set() and time.monotonic() < patience:
                requests_wait.clear()
                time.sleep(_GIVE_WAY_SECONDS)
            is_busy = builder.step()
            if told != (told := (builder.has_backlog, project.assembler.stalled())):
                serve.tell(has_backlog=told[0], stalled=told[1])
            return 0.0 if is_busy else min(max(settle / 2, 0.2), 0.75)

        with Loop("assembly", step):
            while sys.stdin.buffer.read(1):
                requests_wait.set()
        with suppress(SpanjudgeError):
            builder.stop()


if __name__ == "__main__":
    main()
