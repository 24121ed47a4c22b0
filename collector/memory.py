"""The memory that decoding requests and building runs share."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..model.errors import Unreachable


class MemoryBudget:
    """Work waits, in turn, until what it is expected to need is free. What needs more than all runs alone."""

    def __init__(self, most_bytes: int) -> None:
        self._most, self._used = most_bytes, 0
        self._turn, self._freed = threading.Lock(), threading.Condition()

    @contextmanager
    def holding(self, expected: int, seconds: float = 86_400) -> Iterator[None]:
        """Raises Unreachable if it is not free within `seconds`."""
        deadline = time.monotonic() + seconds
        if not self._turn.acquire(timeout=seconds):
            raise _busy()
        try:
            with self._freed:
                if not self._freed.wait_for(
                    lambda: not self._used or self._used + expected <= self._most, deadline - time.monotonic()
                ):
                    raise _busy()
                self._used += expected
        finally:
            self._turn.release()
        try:
            yield
        finally:
            with self._freed:
                self._used -= expected
                self._freed.notify()


def _busy() -> Unreachable:
    return Unreachable("the collector's memory is taken by other large requests or runs; retry")
