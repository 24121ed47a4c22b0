"""A request's body, inflated as it arrives, within the limits on its size and on all bodies together."""

import zlib
from types import TracebackType
from typing import Self

from .rejection import Cause, Rejection
from .settings import MEBIBYTE, Limits

_WINDOWS = {"gzip": 31, "x-gzip": 31, "deflate": 15}


class InFlight:
    """The bytes of the requests that are not answered yet. Only the event loop touches it."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self.size = limits, 0


class Body:
    """A request's body, as it is read. Its bytes count as in flight until the block ends."""

    def __init__(self, in_flight: InFlight, encoding: str = "") -> None:
        if encoding not in ("", "identity", *_WINDOWS):
            raise Rejection(
                Cause.UNSUPPORTED, f"the encoding {encoding!r} is not supported; use gzip, deflate or none"
            )
        self._in_flight, self._encoding = in_flight, encoding
        self._inflater = zlib.decompressobj(_WINDOWS[encoding]) if encoding in _WINDOWS else None
        self._chunks: list[bytes] = []
        self._size = self._raw_size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._in_flight.size -= self._size
        self._chunks.clear()

    def expect(self, size: int) -> None:
        if size > self._in_flight.limits.request_bytes:
            limit = self._in_flight.limits.max_request_mb
            raise Rejection(
                Cause.TOO_LARGE,
                f"the request is larger than {limit:g} MiB (limits.max_request_mb); send smaller batches",
            )

    def feed(self, chunk: bytes) -> None:
        self._raw_size += len(chunk)
        self.expect(self._raw_size)
        if not self._inflater:
            self._keep(chunk)
            return
        try:
            while chunk:
                if self._inflater.eof:  # A gzip stream may have several members.
                    self._inflater = zlib.decompressobj(_WINDOWS[self._encoding])
                self._keep(piece := self._inflater.decompress(chunk, MEBIBYTE))
                while len(piece) == MEBIBYTE and not self._inflater.eof:
                    self._keep(piece := self._inflater.decompress(self._inflater.unconsumed_tail, MEBIBYTE))
                chunk = self._inflater.unused_data
        except zlib.error as error:
            raise Rejection(Cause.INVALID, f"the body is not valid {self._encoding}: {error}") from None

    def whole(self) -> bytes:
        if self._inflater and self._raw_size and not self._inflater.eof:
            raise Rejection(Cause.INVALID, f"the {self._encoding} body is cut short")
        self._chunks = [b"".join(self._chunks)]
        return self._chunks[0]

    def _keep(self, piece: bytes) -> None:
        self.expect(self._size + len(piece))
        if self._in_flight.size + len(piece) > self._in_flight.limits.in_flight_bytes:
            raise Rejection(
                Cause.UNAVAILABLE, "too many bytes are in flight (limits.max_in_flight_mb); retry"
            )
        self._chunks.append(piece)
        self._size += len(piece)
        self._in_flight.size += len(piece)
