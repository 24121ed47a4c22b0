"""Failures and progress."""

import json
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

LISTENERS: list[Callable[[dict[str, Any]], None]] = []
PRINTING = threading.RLock()


class RunError(Exception):
    exit_code = 1


class SetupError(RunError):
    exit_code = 2


class Outage(RunError):
    exit_code = 3


class OutOfTime(RunError):
    pass


class Stopped(BaseException):
    """A signal came. This is not an Exception, so that no handler on its way can swallow it."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_code = 128 + number


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, RunError | Stopped) else f"{type(error).__name__}: {error}"


def report(event: str, message: str | None, /, **facts: Any) -> None:
    """Prints the message as progress, and gives the facts to the listeners."""
    with PRINTING:
        if message:
            # A model's words must not act as terminal control codes.
            shown = (char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(message.split()))
            print("".join(shown), file=sys.stderr, flush=True)
        for listener in LISTENERS:
            listener({"event": event, "time": time.time(), **facts})


def warn(message: str) -> None:
    report("warning", f"warning: {message}", message=message)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
