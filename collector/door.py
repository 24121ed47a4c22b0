"""Which receiver takes a request, told by its credentials."""

import base64
from typing import Protocol

from starlette.responses import Response

from .receiver import Receiver
from .rejection import Cause, Rejection


class Door(Protocol):
    """Its methods raise Rejection."""

    home: Receiver  # It counts the requests that belong to no project.

    def receivers(self) -> list[Receiver]: ...

    async def receiver_for(self, secret: str) -> Receiver: ...

    async def metrics_for(self, secret: str, project: str | None) -> Response: ...


class OpenDoor:
    """Everything goes to one receiver."""

    def __init__(self, receiver: Receiver) -> None:
        self.home = receiver

    def receivers(self) -> list[Receiver]:
        return [self.home]

    async def receiver_for(self, secret: str) -> Receiver:
        return self.home

    async def metrics_for(self, secret: str, project: str | None) -> Response:
        raise Rejection(Cause.NOT_FOUND, "only `serve` has metrics")


def secret_in(header: str | None) -> str:
    """A bearer token, or the password of basic authentication, which is all that Langfuse's SDKs send."""
    scheme, _, credentials = (header or "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials.strip(), validate=True).partition(b":")[2].decode()
        except ValueError:
            return ""
    return credentials.strip() if scheme.lower() == "bearer" else ""
