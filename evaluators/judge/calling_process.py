"""`Calls` in a child process, which ends when its socket closes, however the parent ends."""

import asyncio
import itertools
import logging
import os
import pickle
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

from ...model.errors import SpanjudgeError
from .apis import Question, Reply
from .calls import Calls
from .settings import JudgeSettings

_LENGTH_BYTES = 4

_log = logging.getLogger("spanjudge.judge")


class CallingProcess:
    """It starts with the first call. If it cannot, or dies, the calls are made here."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._settings, self._here = settings, Calls(settings)
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Reply | SpanjudgeError | None]] = {}
        self._to_child: asyncio.StreamWriter | None = None
        self._child: asyncio.Task[None] | None = None
        self._started = asyncio.Event()

    async def ask(self, question: Question) -> Reply:
        self._child = self._child or asyncio.create_task(self._keep_child())
        await self._started.wait()
        outcome = await self._ask_child(question) if self._to_child else None
        if isinstance(outcome, SpanjudgeError):
            raise outcome
        return outcome or await self._here.ask(question)

    async def aclose(self) -> None:
        if self._child:
            self._child.cancel()
            await asyncio.wait([self._child])
        await self._here.aclose()

    async def _ask_child(self, question: Question) -> Reply | SpanjudgeError | None:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        _send(self._to_child, (number, question))
        try:
            return await self._waiting[number]
        except asyncio.CancelledError:
            _send(self._to_child, (number, None))  # Or a call that still waits its turn would be paid for.
            raise
        finally:
            del self._waiting[number]

    async def _keep_child(self) -> None:
        try:
            ours, theirs = socket.socketpair()
            with ours, theirs:
                child = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C is for the parent to handle.
                )
                try:
                    theirs.close()
                    await self._take_outcomes(ours.dup())
                finally:
                    child.kill()
                    child.wait()
        except (OSError, EOFError) as error:
            cause = "it ended" if isinstance(error, EOFError | ConnectionError) else error
            _log.warning("the judge's calls go on without a process of their own: %s", cause)
        finally:
            self._to_child = None
            self._started.set()
            for outcome in self._waiting.values():
                if not outcome.done():
                    outcome.set_result(None)

    async def _take_outcomes(self, channel: socket.socket) -> None:
        from_child, self._to_child = await asyncio.open_connection(sock=channel)
        try:
            _send(self._to_child, self._settings)
            self._started.set()
            while True:
                number, given = await _receive(from_child)
                if (outcome := self._waiting.get(number)) and not outcome.done():
                    outcome.set_result(given)
        finally:
            self._to_child.transport.abort()


def _send(writer: asyncio.StreamWriter | None, message: object) -> None:
    if writer and not writer.is_closing():
        data = pickle.dumps(message)
        writer.write(len(data).to_bytes(_LENGTH_BYTES) + data)


async def _receive(reader: asyncio.StreamReader) -> Any:
    return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(_LENGTH_BYTES))))


async def _serve_parent() -> None:
    from_parent, to_parent = await asyncio.open_connection(sock=socket.socket(fileno=sys.stdin.fileno()))
    under_way: dict[int, asyncio.Task[None]] = {}

    async def answer(number: int, question: Question) -> None:
        try:
            _send(to_parent, (number, await calls.ask(question)))
        except SpanjudgeError as error:
            _send(to_parent, (number, error))
        under_way.pop(number, None)

    async with asyncio.TaskGroup() as tasks:
        with suppress(EOFError, ConnectionError):
            calls = Calls(await _receive(from_parent))
            while True:
                number, question = await _receive(from_parent)
                if question:
                    under_way[number] = tasks.create_task(answer(number, question))
                elif call := under_way.pop(number, None):
                    call.cancel()
        os._exit(0)  # A call in one of an SDK's threads cannot be cancelled.


if __name__ == "__main__":
    asyncio.run(_serve_parent())
