"""A task's process. Its order comes on stdin, and its events leave on stdout, one line of JSON each."""

import asyncio
import importlib
import json
import os
import sys
import traceback
from contextlib import suppress
from typing import Any

import psutil

from ...model.errors import BadInput, SpanjudgeError
from .channel import Channel


def main() -> None:
    message = json.load(sys.stdin)
    channel = Channel(message["key"], os.fdopen(os.dup(sys.stdout.fileno()), "w"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Users' code may print.
    channel.tell("alive", pid=os.getpid())
    with asyncio.Runner() as loop:
        loop.run(_work(message, channel))
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
        sys.stdout.flush()
        os._exit(0)  # An agent's threads would otherwise keep the process.


async def _work(message: dict[str, Any], channel: Channel) -> None:
    from ...access import audit
    from ...connectors.base import describe
    from ...project.jobs import Cancelled
    from ...project.project import Project
    from ...project.settings import load_server_settings, settings_of
    from ...project.without_secrets import without_secrets

    try:
        work = importlib.import_module(f"{__package__}.{message['work']}").work
        server = load_server_settings(message["config"], message["store"])
        server.index_prefix = message["index_prefix"]
        audit.acting.set(message["who"])
        os.environ["SPANJUDGE_PROJECT"] = message["project"]  # For users' code that opens the project.
        with Project(settings_of(server, message["project"])) as project:
            await work(project, channel, **message["order"])
    except (asyncio.CancelledError, Cancelled):
        channel.tell("cancelled")
    except Exception as error:
        if not isinstance(error, SpanjudgeError):
            traceback.print_exc()
        status = 400 if isinstance(error, BadInput) else 503
        channel.tell("failed", text=without_secrets(describe(error)), status=status)


if __name__ == "__main__":
    main()
