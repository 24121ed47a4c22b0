"""The receivers, running on an event loop in a thread of their own."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple, TypeVar

from .door import Door
from .http import http_app
from .listening import GRACE_SECONDS, listen, port_of, serving, url_of
from .settings import CollectorSettings

Value = TypeVar("Value")


class Endpoints(NamedTuple):
    grpc: str
    http: str


@contextmanager
def in_background(block: AbstractAsyncContextManager[Value]) -> Iterator[Value]:
    """Enters `block` on another thread, so that nothing the caller does can stall it."""
    entered: Future[Value] = Future()
    leave: Future[None] = Future()

    async def hold() -> None:
        try:
            async with block as value:
                entered.set_result(value)
                await asyncio.wrap_future(leave)
        except Exception as error:
            if entered.done():
                raise
            entered.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=(hold(),), name="spanjudge-server", daemon=True)
    thread.start()
    try:
        yield entered.result()
    finally:
        leave.set_result(None)
        thread.join(3 * GRACE_SECONDS)


@asynccontextmanager
async def receiving(door: Door, settings: CollectorSettings) -> AsyncIterator[Endpoints]:
    from .grpc import start_grpc

    def close() -> None:
        for receiver in door.receivers():
            receiver.close()

    with ExitStack() as stack:
        stack.callback(close)
        sockets = [stack.enter_context(s) for s in listen(settings.host, settings.http_port, "--http-port")]
        # gRPC binds by itself and explains no failure, so the port is tried here first.
        tried = listen(settings.host, settings.grpc_port, "--grpc-port")
        addresses, port = [listener.getsockname()[0] for listener in tried], port_of(tried)
        for listener in tried:
            listener.close()
        async with serving(http_app(door), sockets, settings):
            server, port = await start_grpc(door, settings, addresses, port)
            try:
                yield Endpoints(url_of(settings, port), url_of(settings, port_of(sockets)))
            finally:
                await server.stop(GRACE_SECONDS)
