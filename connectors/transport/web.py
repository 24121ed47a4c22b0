"""Speaking HTTP to an agent: one way to send, to read, and to name a failure."""

import asyncio
import functools
import logging
import os
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from ...model.addresses import is_loopback
from ...model.clock import CLOCK
from ...model.retry_after import asked_pause
from ...model.validation import InvalidValue
from ...model.values import parse_json
from ...model.wording import brief
from ..recorder import Recorder
from ..result import AgentFailed
from .decoding import ConnectionLost, EventIds, EventStream, Utf8Stream, decode_json, mapping

_log = logging.getLogger("spanjudge.connectors")
_CONNECT_SECONDS = 10
_CLEAN_UP_SECONDS = 10
# Only a request that was never made, or was turned away, is tried again. Otherwise the agent may have acted.
_CONNECT_ATTEMPTS, _BUSY_ATTEMPTS = 3, 4
_READ_ATTEMPTS = 6
_NOT_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_MAX_REDIRECTS = 3
_ERROR_BODY_BYTES = 16_000
_ADVICE = {401: "check the credentials", 403: "check the credentials", 404: "check the `url`"}

Value = TypeVar("Value")


class ErrorStatus(AgentFailed):
    """The server answered, with a status that is no success."""

    def __init__(self, message: str, response: httpx.Response) -> None:
        super().__init__(message)
        self.response, self.status = response, response.status_code


def shown(url: httpx.URL | str) -> str:
    """The URL for a message: without the password and the query, which may hold a key."""
    return str(httpx.URL(url).copy_with(userinfo=b"", query=None, fragment=None))


def below(url: str, path: str) -> httpx.URL:
    base = httpx.URL(url)
    return base.copy_with(path=base.path.rstrip("/") + path)


def error_message(body: Any) -> str:
    """The cause in an error body, whichever of the usual shapes it has."""
    fields = mapping(body)
    for key in ("message", "Message", "error", "detail", "reason"):
        if fields.get(key):
            kind = fields.get("error") if key == "message" else None
            return (f"{kind}: " if isinstance(kind, str) else "") + error_message(fields[key])
    return brief(body, 500)


@functools.cache
def trusting(ca_file: str | None = None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_file) if ca_file else httpx.create_ssl_context()


class WebClient:
    """Sends requests to an agent, and names each failure.

    It keeps no cookies, so that no case sees another's session. It keeps no connections either:
    a request on one that the server had just closed could not be repeated.
    """

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._tls = tls
        self._clients: dict[bool, httpx.AsyncClient] = {}

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    @asynccontextmanager
    async def send(
        self,
        method: str,
        url: httpx.URL | str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        is_busy: Callable[[httpx.Response], bool] = lambda _: False,
    ) -> AsyncIterator[httpx.Response]:
        """Gives a successful response with its body unread. Leaving the block closes the connection.

        `is_busy` knows the answers by which an API says that it has not begun, and may be asked again.
        """
        url = httpx.URL(url)

        async def attempt() -> httpx.Response:
            response = await self._follow(method, url, headers, body)
            if response.is_success:
                return response
            async with aclosing(response):
                raise await _refusal(response)

        try:
            response: httpx.Response = await AsyncRetrying(
                retry=retry_if_exception(
                    lambda error: isinstance(error, ErrorStatus) and is_busy(error.response)
                ),
                stop=stop_after_attempt(_BUSY_ATTEMPTS),
                wait=_busy_pause,
                reraise=True,
            )(attempt)
        except httpx.TransportError as error:
            raise ConnectionLost(
                f"{shown(url)} closed the connection without an answer: {_cause(error)}"
            ) from None
        try:
            yield response
        except httpx.DecodingError as error:
            raise AgentFailed(f"the answer of {shown(url)} cannot be decompressed: {error}") from None
        except httpx.TransportError as error:
            raise ConnectionLost(f"the stream from {shown(url)} was cut off: {_cause(error)}") from None
        finally:
            await response.aclose()

    async def _follow(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | None
    ) -> httpx.Response:
        """Sends, and follows redirects within the server, such as those that add or drop a slash."""
        response = await self._connect(method, url, headers, body)
        for _ in range(_MAX_REDIRECTS):
            if response.status_code not in (307, 308):
                break
            target = url.join(response.headers.get("location", ""))
            if (target.scheme, target.netloc) != (url.scheme, url.netloc):
                break
            await response.aclose()
            response = await self._connect(method, target.copy_with(userinfo=url.userinfo), headers, body)
        return response

    async def _connect(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | None
    ) -> httpx.Response:
        limits = {"timeout": httpx.Timeout(None, connect=_CONNECT_SECONDS).as_dict()}
        sent = httpx.Headers({"user-agent": "spanjudge"})
        sent.update(headers)
        request = httpx.Request(method, url, headers=sent, content=body, extensions=limits)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_NOT_CONNECTED),
            stop=stop_after_attempt(_CONNECT_ATTEMPTS),
            wait=wait_exponential(0.1, exp_base=3),
            reraise=True,
        )
        try:
            return await retrying(self._client_for(url).send, request, stream=True)
        except _NOT_CONNECTED as error:
            raise ConnectionLost(f"cannot connect to {shown(url)}: {_cause(error)}") from None

    def _client_for(self, url: httpx.URL) -> httpx.AsyncClient:
        by_proxy = not is_loopback(url.host)
        if by_proxy not in self._clients:
            self._clients[by_proxy] = httpx.AsyncClient(
                verify=self._tls or trusting(),
                trust_env=by_proxy,
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            )
        return self._clients[by_proxy]


def client_trusting(ca_file: str | None, folder: Path) -> WebClient:
    try:
        return WebClient(trusting(str(folder / ca_file)) if ca_file else None)
    except OSError as error:
        raise InvalidValue(f"cannot read {ca_file}: {error.strerror}", ["ca_file"]) from None


@asynccontextmanager
async def cleaning_up(what: str) -> AsyncIterator[None]:
    """For a request that ends something on a server. It gets a few seconds, and its failure is a warning."""
    try:
        async with asyncio.timeout(_CLEAN_UP_SECONDS):
            yield
    except (AgentFailed, TimeoutError) as error:
        if not (isinstance(error, ErrorStatus) and error.status == 404):  # It has ended already.
            _log.warning("could not %s: %s", what, str(error) or "no answer came in time")


def is_transient(error: BaseException) -> bool:
    """Whether a request that only reads may succeed when it is repeated."""
    return isinstance(error, ConnectionLost) or (
        isinstance(error, ErrorStatus) and error.status in (429, 502, 503, 504)
    )


async def retried_read(read: Callable[[], Awaitable[Value]]) -> Value:
    """Repeats a request that only reads, through an outage of about 15 seconds."""
    retrying = AsyncRetrying(
        retry=retry_if_exception(is_transient),
        stop=stop_after_attempt(_READ_ATTEMPTS),
        wait=wait_exponential(0.5),
        sleep=CLOCK.asleep,
        reraise=True,
    )
    return await retrying(read)


def _busy_pause(state: RetryCallState) -> float:
    """What the server asked for, or else about 1, 2 and 4 seconds."""
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ErrorStatus)
    asked = asked_pause(error.response.headers)
    return wait_exponential()(state) * random.uniform(0.75, 1.25) if asked is None else asked


def _cause(error: BaseException) -> str:
    """The reason at the bottom of the chain, where httpx says only "All connection attempts failed"."""
    said = str(error) or type(error).__name__
    deeper: BaseException | None = error
    while deeper:
        if isinstance(deeper, ssl.SSLError):
            return str(deeper)
        if isinstance(deeper, ConnectionError) and deeper.errno:
            return os.strerror(deeper.errno).lower()
        deeper = (
            deeper.exceptions[0]
            if isinstance(deeper, ExceptionGroup)
            else deeper.__cause__ or deeper.__context__
        )
    return said


async def _refusal(response: httpx.Response) -> ErrorStatus:
    body = b""
    with suppress(httpx.HTTPError, TimeoutError):
        async with asyncio.timeout(_CONNECT_SECONDS):
            async for chunk in response.aiter_bytes():
                if len(body := body + chunk) > _ERROR_BODY_BYTES:
                    break
    status = response.status_code
    message = f"{shown(response.url)} answered HTTP {status} {response.reason_phrase}".rstrip()
    if response.has_redirect_location:
        message += f" to {shown(response.url.join(response.headers['location']))}"
    if detail := error_message(parse_json(body.decode(errors="replace"))):
        message += f": {detail}"
    return ErrorStatus(message + (f" ({_ADVICE[status]})" if status in _ADVICE else ""), response)


async def read_text(response: httpx.Response, recorder: Recorder, on_text: Callable[[str], None]) -> None:
    stream = Utf8Stream(on_text, response.charset_encoding)
    async for chunk in response.aiter_bytes():
        recorder.count(len(chunk))
        stream.feed(chunk)
    stream.end()


async def read_json(response: httpx.Response, recorder: Recorder) -> Any:
    pieces: list[str] = []
    await read_text(response, recorder, pieces.append)
    return decode_json("".join(pieces), "the answer")


class StreamEnded(Exception):
    """Raised by a reader at its protocol's last event, since the server may keep the connection open."""


async def read_events(
    response: httpx.Response,
    recorder: Recorder,
    on_event: Callable[[str, str], None],
    ids: EventIds | None = None,
) -> None:
    """Calls `on_event(name, data)` for each server-sent event, but for those that `ids` has seen."""
    events = EventStream(on_event, ids)
    stream = Utf8Stream(events.feed)
    with suppress(StreamEnded):
        async for chunk in response.aiter_bytes():
            recorder.count(len(chunk))
            stream.feed(chunk)
        events.end()
    stream.end()
    if not (events.count or (ids and is_event_stream(response))):  # A resumed stream may have nothing left.
        kind, start = response.headers.get("content-type", "an answer"), brief(events.beginning, 300)
        raise AgentFailed(f"expected server-sent events, but got {kind}: {start or 'nothing'}")


def is_event_stream(response: httpx.Response) -> bool:
    return "text/event-stream" in response.headers.get("content-type", "")
