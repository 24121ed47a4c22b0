"""Sockets, and an HTTP server on them."""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp

from ..model.errors import BadInput
from .settings import CollectorSettings

GRACE_SECONDS = 10


def listen(host: str, port: int, flag: str) -> list[socket.socket]:
    """Opens the listening sockets of an address.

    Port 0 is any free one. Loopback means both families, because `localhost` may resolve to either.
    """
    both = host in ("127.0.0.1", "localhost")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        sockets = [socket.create_server(("127.0.0.1" if both else host, port), family=family, backlog=1024)]
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BadInput(
                f"port {port} is in use: stop what listens there, or choose another {flag}"
            ) from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise BadInput(f"cannot listen on {host}:{port}: {cause}") from None
    if both and socket.has_ipv6:
        try:
            sockets.append(
                socket.create_server(("::1", port_of(sockets)), family=socket.AF_INET6, backlog=1024)
            )
        except OSError:
            return sockets  # This machine has no IPv6.
    return sockets


def port_of(sockets: list[socket.socket]) -> int:
    return int(sockets[0].getsockname()[1])


def url_of(settings: CollectorSettings, port: int) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return f"{'https' if settings.tls_cert else 'http'}://{host}:{port}"


@asynccontextmanager
async def serving(
    app: ASGIApp, sockets: list[socket.socket], settings: CollectorSettings
) -> AsyncIterator[None]:
    """Serves an application for the length of the block.

    When the block ends, requests under way are finished first. Use it off the main thread.
    """
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # Longer than exporters' intervals, so that we never close as they send.
        timeout_graceful_shutdown=GRACE_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        cause = (
            "they are not a PEM certificate and its key"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise BadInput(f"cannot use {settings.tls_cert} and {settings.tls_key} for TLS: {cause}") from None
    server = uvicorn.Server(config)
    for listener in sockets:  # Or a reply's body waits 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    task = asyncio.create_task(server.serve(sockets))
    try:
        yield
    finally:
        server.should_exit = True
        await task
