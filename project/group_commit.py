"""What arrives while one write is under way goes into the next."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class GroupCommit(Generic[Item]):
    def __init__(self, write: Callable[[list[Item]], object], gather: float = 0) -> None:
        """`write` runs in a thread. While items crowd, a batch first waits `gather` seconds for more."""
        self._write, self._gather = write, gather
        self._items: list[Item] = []
        self._is_crowded = False
        self._next: asyncio.Task[None] | None = None
        self._last: asyncio.Task[None] | None = None

    def add(self, item: Item) -> "asyncio.Future[None]":
        """It is written whether or not the future is awaited, and even if that is cancelled."""
        self._items.append(item)
        if not self._next:
            self._next = self._last = asyncio.create_task(self._write_after(self._last))
        written = asyncio.shield(self._next)
        written.add_done_callback(lambda done: done.cancelled() or done.exception())
        return written

    async def finished(self) -> None:
        if self._last:
            await asyncio.wait([self._last])

    async def _write_after(self, earlier: "asyncio.Task[None] | None") -> None:
        if self._gather and self._is_crowded:
            await asyncio.sleep(self._gather)
        if earlier and not earlier.done():
            await asyncio.wait([earlier])
        items, self._items, self._next = self._items, [], None
        self._is_crowded = len(items) > 1
        await asyncio.to_thread(self._write, items)
