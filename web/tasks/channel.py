"""What a task's work has of the server that started it."""

import asyncio
import json
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO


class Channel:
    def __init__(self, key: str, events: TextIO) -> None:
        self.key, self._events = key, events

    def tell(self, event: str, **fields: Any) -> None:
        with suppress(BrokenPipeError):  # The server was killed. What is under way is still stored.
            print(json.dumps({"event": event, **fields}), file=self._events, flush=True)

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """Until this is called, cancelling ends the process at once."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, callback)

    def interrupt_on_cancel(self) -> None:
        task = asyncio.current_task()
        assert task
        self.on_cancel(task.cancel)
