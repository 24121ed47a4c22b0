"""OTLP over gRPC."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import grpc

from ..model.errors import BadInput
from .body import Body
from .door import Door, secret_in
from .receiver import SIGNALS, Signal
from .rejection import Cause, Rejection
from .settings import CollectorSettings

_READ_SECONDS = 60
_CODES = {code.value[0]: code for code in grpc.StatusCode}


async def start_grpc(
    door: Door, settings: CollectorSettings, addresses: list[str], port: int
) -> tuple[grpc.aio.Server, int]:
    """The running server and its port."""
    options = [
        ("grpc.max_receive_message_length", door.home.limits.request_bytes),
        ("grpc.per_message_decompression", 0),  # We inflate, so as to stop at the limit.
        ("grpc.so_reuseport", 0),  # Or a second collector would silently take half the requests.
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),
    ]
    server = grpc.aio.server(handlers=[_service(door, signal) for signal in SIGNALS], options=options)
    for address in addresses:
        target = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        try:
            if settings.tls_cert and settings.tls_key:
                pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
                port = server.add_secure_port(target, grpc.ssl_server_credentials([pair]))
            else:
                port = server.add_insecure_port(target)
        except RuntimeError:
            raise BadInput(f"cannot listen for gRPC on {target}") from None
    await server.start()
    return server, port


def _service(door: Door, signal: Signal) -> grpc.GenericRpcHandler:
    # On the wire a unary call is a stream of one. As a stream it can be refused before it is read.
    async def export(messages: AsyncIterator[bytes], context: grpc.aio.ServicerContext[Any, Any]) -> bytes:
        receiver = door.home
        try:
            metadata: dict[str, Any] = dict(context.invocation_metadata() or ())
            receiver = await door.receiver_for(secret_in(metadata.get("authorization")))
            receiver.admit()
            try:
                async with asyncio.timeout(_READ_SECONDS), receiver.grpc_readers:
                    message = await anext(messages, None)
            except TimeoutError:
                message = None
            if message is None:
                raise Rejection(Cause.UNAVAILABLE, "the message did not arrive whole")
            with Body(receiver.in_flight, _encoding(message)) as body:
                body.feed(message)
                del message
                return (await receiver.export(signal, body.whole())).SerializeToString()
        except Rejection as rejection:
            receiver.note(rejection)
            trailers = [("grpc-status-details-bin", rejection.status().SerializeToString())]
            if retry := rejection.retry_info():  # Python's exporter looks only here.
                trailers.append(("google.rpc.retryinfo-bin", retry.SerializeToString()))
            await context.abort(_CODES[rejection.grpc_code], rejection.message, tuple(trailers))

    return grpc.method_handlers_generic_handler(
        signal.service, {"Export": grpc.stream_unary_rpc_method_handler(export)}
    )


def _encoding(message: bytes) -> str:
    """The compression of a message, told from its first bytes.

    gRPC does not say which message is compressed. An export request starts with neither of these marks.
    """
    if message.startswith(b"\x1f\x8b"):
        return "gzip"
    return "deflate" if message[:2] in (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda") else ""
