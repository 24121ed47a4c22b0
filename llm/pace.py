"""When a request may start: within the configured limits, and more slowly while the API throttles."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..model.clock import Clock
from ..model.retry_after import LONGEST_PAUSE
from .question import FailedRequest
from .settings import ModelSettings

PATIENCE_SECONDS = 300
_NOTICEABLE_ROUNDS = 4

_log = logging.getLogger("spanjudge.llm")


def growing_pause(failures: int) -> float:
    """About half a second after the first failure, and twice as long after each further one."""
    return min(LONGEST_PAUSE, 0.25 * 2.0 ** min(failures, 16)) * random.uniform(0.75, 1.25)


class Pace:
    """Throttling pauses all requests and halves how many are under way. Replies raise that number again."""

    def __init__(self, settings: ModelSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._limit, self._under_way = float(settings.concurrency), 0
        self._next_start = self._slowed_at = float("-inf")
        self._queue, self._ended = asyncio.Lock(), asyncio.Event()
        # Both count since the last reply.
        self._rounds = 0
        self._throttled_since = 0.0

    @property
    def is_patient(self) -> bool:
        """False once there has been nothing but throttling for minutes, and until the next reply."""
        return not self._rounds or self._clock.monotonic() - self._throttled_since < PATIENCE_SECONDS

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Waits until a request may start, and learns from how it ends."""
        began = await self._admit()
        try:
            yield
        except FailedRequest as failure:
            if failure.is_throttling and self.is_patient:
                self._slow_down(failure, began)
            raise
        else:
            self._limit, self._rounds = min(self._limit + 1 / self._limit, self._settings.concurrency), 0
        finally:
            self._under_way -= 1
            self._ended.set()

    async def _admit(self) -> float:
        async with self._queue:
            while True:
                now = self._clock.monotonic()
                if now < self._next_start:
                    await self._clock.asleep(self._next_start - now)
                elif self._under_way >= int(self._limit):
                    self._ended.clear()
                    await self._ended.wait()
                else:
                    break
            self._under_way += 1
            if self._settings.requests_per_minute:
                self._next_start = now + 60 / self._settings.requests_per_minute
            return now

    def _slow_down(self, failure: FailedRequest, began: float) -> None:
        now, pause = self._clock.monotonic(), failure.retry_after or 0.0
        if began > self._slowed_at:  # Requests that were under way together count once.
            self._throttled_since = self._throttled_since if self._rounds else now
            self._rounds, self._slowed_at, self._limit = self._rounds + 1, now, max(1.0, self._limit / 2)
            pause = max(pause, growing_pause(self._rounds))
            if self._rounds == _NOTICEABLE_ROUNDS:
                _log.warning(
                    "%s is throttled (HTTP %s), so its calls wait", self._settings.model, failure.status
                )
        self._next_start = max(self._next_start, now + pause)
