"""Both transports on one loopback port, for an agent whose exporter may speak either."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from .door import OpenDoor
from .http import http_app
from .listening import GRACE_SECONDS, listen, port_of, serving, url_of
from .receiver import Receiver
from .settings import CollectorSettings

_HTTP2_PREFACE = b"PRI "


@asynccontextmanager
async def receiving_on_one_port(receiver: Receiver, port: int = 0) -> AsyncIterator[str]:
    """Receives OTLP over HTTP and gRPC on one port.

    Gives the URL. gRPC starts with its first client, because loading it takes time.
    """
    door, settings, starting = OpenDoor(receiver), CollectorSettings(), asyncio.Lock()
    grpc_ports: list[int] = []
    connections: set[asyncio.StreamWriter] = set()

    async def grpc_port() -> int:
        async with starting:
            if not grpc_ports:
                from .grpc import start_grpc

                server, bound = await start_grpc(door, settings, [settings.host], 0)
                servers.push_async_callback(server.stop, GRACE_SECONDS)
                grpc_ports.append(bound)
        return grpc_ports[0]

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(writer)
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                start = await reader.readexactly(len(_HTTP2_PREFACE))
                target = await grpc_port() if start == _HTTP2_PREFACE else port_of(behind)
                their_reader, their_writer = await asyncio.open_connection(settings.host, target)
                their_writer.write(start)
                await asyncio.gather(_pipe(reader, their_writer), _pipe(their_reader, writer))
        finally:
            connections.discard(writer)
            writer.close()

    def disconnect() -> None:
        for writer in connections:
            writer.close()

    async with AsyncExitStack() as stack:
        stack.callback(receiver.close)
        stack.callback(disconnect)
        front = [stack.enter_context(listener) for listener in listen(settings.host, port, "--otlp-port")]
        behind = [stack.enter_context(listener) for listener in listen(settings.host, 0, "--otlp-port")]
        servers = await stack.enter_async_context(AsyncExitStack())
        await servers.enter_async_context(serving(http_app(door), behind, settings))
        for listener in front:
            stack.callback((await asyncio.start_server(connect, sock=listener)).close)
        yield url_of(settings, port_of(front))


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while chunk := await reader.read(2**16):
                writer.write(chunk)
                await writer.drain()
    finally:
        writer.close()
