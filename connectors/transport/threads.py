"""Runs code that may block, without holding up the event loop, a time-out or the program's exit."""

import asyncio
import contextvars
import ctypes
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from ..result import AgentFailed

Value = TypeVar("Value")

_CLEAN_UP_SECONDS = 1.0


class _Abandoned(BaseException):
    """Raised inside a thread whose result is no longer wanted."""


def _as_exception(error: BaseException) -> Exception:
    """What an agent raised, as an ordinary exception.

    `sys.exit()` in an agent ends its run, and not spanjudge.
    """
    if isinstance(error, Exception) and not isinstance(error, StopIteration):  # No future can hold that one.
        return error
    return AgentFailed(f"the function ended with {error!r}")


async def in_thread(function: Callable[[], Value]) -> Value:
    """Calls a function on a thread of its own.

    Unlike `asyncio.to_thread`, cancelling stops the function, as soon as it is back in Python code.
    """
    outcome: Future[Value] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        with suppress(_Abandoned):
            try:
                outcome.set_result(function())
            except BaseException as error:
                if not outcome.done():
                    outcome.set_exception(_as_exception(error))

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True, name="agent")
    thread.start()
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        if not outcome.done() and thread.ident:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident), ctypes.py_object(_Abandoned)
            )
        raise


_agents_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()


def _shared_loop() -> asyncio.AbstractEventLoop:
    """The event loop on which async agents run.

    One for the life of the process, because the clients in users' modules bind to their first loop.
    """
    global _agents_loop
    with _starting:
        if not _agents_loop:
            _agents_loop = asyncio.new_event_loop()
            threading.Thread(target=_agents_loop.run_forever, daemon=True, name="async agents").start()
        return _agents_loop


async def on_agents_loop(coroutine: Coroutine[Any, Any, Value]) -> Value:
    """Await a user's coroutine on another loop, where a blocking call cannot stall ours."""
    ended: Future[None] = Future()
    ended.set_running_or_notify_cancel()

    async def guarded() -> Value:
        try:
            return await coroutine
        except Exception:
            raise
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise _as_exception(error) from None
        finally:
            ended.set_result(None)

    try:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(guarded(), _shared_loop()))
    except asyncio.CancelledError:
        # Its open spans end as it unwinds.
        await asyncio.wait([asyncio.wrap_future(ended)], timeout=_CLEAN_UP_SECONDS)
        raise
