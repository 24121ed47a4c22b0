"""Async work behind a blocking call."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

Value = TypeVar("Value")


def finish(work: Coroutine[Any, Any, Value]) -> Value:
    """Runs the work to its end, even under a notebook's event loop. Interrupting the wait cancels it."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_another_thread(work)
    return asyncio.run(work)


def _in_another_thread(work: Coroutine[Any, Any, Value]) -> Value:
    started: Future[asyncio.Task[Value]] = Future()

    async def run() -> Value:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, run()).result()
        except KeyboardInterrupt:
            task = started.result()
            with suppress(RuntimeError):  # It has just ended.
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
