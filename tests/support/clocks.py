"""A clock for tests of waiting."""

import asyncio
import time
from datetime import timedelta

from spanjudge.model.clock import Clock


class SkippingClock(Clock):
    """Skips each pause, notes it in `pauses`, and is that much ahead afterwards."""

    def __init__(self):
        self.pauses, self.ahead = [], 0.0

    def now(self):
        return super().now() + timedelta(seconds=self.ahead)

    def monotonic(self):
        return time.monotonic() + self.ahead

    def sleep(self, seconds):
        self.pauses.append(seconds)
        self.ahead += seconds

    async def asleep(self, seconds):
        """Pauses that begin together overlap, as real ones do."""
        self.pauses.append(seconds)
        until = self.ahead + seconds
        await asyncio.sleep(0.001)
        self.ahead = max(self.ahead, until)


class HastyClock(Clock):
    """For loops that never end: pauses are 50 times as short. The date is `ahead` seconds on."""

    def __init__(self):
        self.ahead = 0.0

    def now(self):
        return super().now() + timedelta(seconds=self.ahead)

    def monotonic(self):
        return time.monotonic() * 50

    async def asleep(self, seconds):
        await asyncio.sleep(seconds / 50)
