"""Who may send to `serve` and read its metrics, and which project that means."""

import asyncio
from collections.abc import Callable, Mapping

from starlette.responses import Response

from ..access.recent import RecentRegister
from ..access.register import KEY_START
from ..access.roles import DEFAULT_PROJECT, Caller, Role, includes
from ..collector.receiver import Receiver
from ..collector.rejection import Cause, Rejection
from ..model.errors import SpanjudgeError
from ..project.tokens import Tokens
from .served import Served

_FRESH_SECONDS = 0.25  # For this long a revoked key may still work.


class KeyedDoor:
    """`served` has the projects that are running, and `serve` starts another."""

    def __init__(
        self, register: RecentRegister, served: Mapping[str, Served], serve: Callable[[str], Served]
    ) -> None:
        self._register, self._served, self._serve = register, served, serve
        self._project, self.home = served[DEFAULT_PROJECT].project, served[DEFAULT_PROJECT].receiver
        self._tokens = Tokens(self._project.settings)

    def receivers(self) -> list[Receiver]:
        return [one.receiver for one in list(self._served.values())]

    async def receiver_for(self, secret: str) -> Receiver:
        is_open = (
            not self._project.settings.collector.token and self._project.settings.collector.takes_anonymous
        )
        return (await self._granted(secret, "ingest", None, is_open=is_open)).receiver

    async def metrics_for(self, secret: str, project: str | None) -> Response:
        collector = self._project.settings.collector
        # A collector that only keys let start must not be open while it cannot read them.
        is_open = bool(collector.token or collector.takes_anonymous)
        return await (await self._granted(secret, "viewer", project, is_open=is_open)).metrics()

    async def _granted(self, secret: str, needed: Role, project: str | None, *, is_open: bool) -> Served:
        """`is_open`: it needs no credentials while there is neither a key nor a provider."""
        caller = await self._with_key(secret) if secret.startswith(KEY_START) else self._tokens.caller(secret)
        if caller:
            name = project or next(iter(caller.roles))
            role = "operator" if caller.is_operator else caller.roles.get(name)
            if role and includes(role, needed):
                return self._served.get(name) or await self._started(name)
        if is_open and project in (None, DEFAULT_PROJECT) and not await self._is_locked():
            return self._served[DEFAULT_PROJECT]
        if caller and caller.kind == "key":
            raise Rejection(Cause.FORBIDDEN, f"this needs a key of the project with the role {needed}")
        token = "the collector's token" if needed == "ingest" else "the read token"
        raise Rejection(
            Cause.UNAUTHENTICATED,
            f"send {token}, or a key with the role {needed}, as `Authorization: Bearer TOKEN`",
        )

    async def _with_key(self, secret: str) -> Caller:
        for seconds in (_FRESH_SECONDS, 0):  # A key that is unknown may have just been made.
            await self._refresh(seconds)
            if (known := self._register.known) and (
                caller := known.caller_with(secret, self._project.clock.now())
            ):
                return caller
        if not self._register.is_current:  # An exporter drops what is refused for good.
            raise Rejection(Cause.UNAVAILABLE, "the key cannot be checked while the store does not answer")
        raise Rejection(Cause.UNAUTHENTICATED, "the key is unknown, revoked or expired")

    async def _is_locked(self) -> bool:
        if self._project.settings.sign_in:
            return True
        await self._refresh(_FRESH_SECONDS)
        return bool(self._register.known and self._register.known.has_had_keys)

    async def _refresh(self, seconds: float) -> None:
        if not self._register.is_fresh(seconds):
            await asyncio.to_thread(self._register.refresh)

    async def _started(self, name: str) -> Served:
        await self._refresh(_FRESH_SECONDS)
        if not self._register.known or name not in self._register.known.projects:
            raise Rejection(Cause.NOT_FOUND, "there is no such project")
        try:
            return await asyncio.to_thread(self._serve, name)
        except SpanjudgeError:  # The cause may quote its settings.
            raise Rejection(
                Cause.UNAVAILABLE, "the project cannot be served; the server's log says why"
            ) from None
