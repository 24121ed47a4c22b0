"""Whether evidence has come for a project lately. Without any, its background work is seldom done."""

import threading
import time
from collections.abc import Callable

_AWAKE_SECONDS, _DOZE_SECONDS = 15.0, 30.0


class Activity:
    def __init__(self, accepted: Callable[[], int], *, may_doze: bool) -> None:
        self._accepted, self._may_doze = accepted, may_doze
        self._seen, self._seen_at = 0, float("-inf")
        self._awake = threading.Event()

    def has_news(self) -> bool:
        """Call it often. Says whether evidence has come since the last call."""
        before, self._seen = self._seen, self._accepted()
        if self._seen != before:
            self._seen_at = time.monotonic()
            self._awake.set()
        elif self._may_doze and time.monotonic() - self._seen_at > _AWAKE_SECONDS:
            self._awake.clear()
        return self._seen != before

    def doze(self) -> None:
        if self._may_doze:
            self._awake.wait(_DOZE_SECONDS)

    def stay_awake(self) -> None:
        self._may_doze = False
        self._awake.set()
