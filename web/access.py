"""Who may read and who may administer, decided before any route runs.

A token travels in a header and never in a cookie: browsers send a host's cookies to all its ports, and so to
any agent that listens beside us.
"""

import hmac
import ipaddress
import re
import secrets
import socket
from typing import Literal

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..collector.settings import MEBIBYTE
from ..model.addresses import is_loopback
from ..model.errors import BadInput
from ..project.settings import Settings

Role = Literal["none", "read", "admin"]

MAX_BODY_BYTES = 4 * MEBIBYTE

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> JSONResponse:
        challenge = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
        return JSONResponse({"error": str(self)}, self.status, challenge)


class Access:
    def __init__(self, settings: Settings) -> None:
        web, collector = settings.web, settings.collector
        admin, read, ingest = (
            token.get_secret_value().strip() if token else ""
            for token in (web.admin_token, web.read_token, collector.token)
        )
        given = [token for token in (admin, read, ingest) if token]
        if len(set(given)) < len(given):
            raise BadInput("the admin, read and ingest tokens must differ, or one could do another's work")
        if not all(token.isascii() and token.isprintable() for token in (admin, read)):
            raise BadInput("the admin and read tokens go into an HTTP header, so they must be ASCII text")
        # A token that the operator chose is never printed.
        self.made_token = None if admin else secrets.token_urlsafe(24)
        self._tokens: dict[Role, str] = {"admin": self.made_token or admin, "read": read}
        self._local = is_loopback(collector.host)
        own = [collector.host] if self._local else [collector.host, socket.gethostname()]
        self._hosts = {_host_name(host) or host for host in ("localhost", *own, *web.hosts)}

    def role(self, headers: Headers) -> Role:
        """What the caller may do.

        Raises Refused for a request from another site, or with a token that is not ours.
        """
        host = headers.get("host", "").lower()
        name = _host_name(host)
        if not name or not (name in self._hosts or is_loopback(name) or (not self._local and _is_ip(name))):
            raise Refused(403, f"the host {host[:100]!r} is not listed under `web.hosts` in the settings")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Refused(403, f"requests from {origin[:100]!r} are not allowed: it is not this site")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            for role, known in self._tokens.items():
                if known and hmac.compare_digest(token.strip().encode(), known.encode()):
                    return role
            raise Refused(401, "this is neither the admin token nor the read token")
        # A proxy in front of a loopback port brings other machines to it.
        direct = self._local and is_loopback(name) and not any(key in headers for key in _PROXY_HEADERS)
        return "read" if direct and not self._tokens["read"] else "none"


def guarded(app: ASGIApp, access: Access) -> ASGIApp:
    """Wraps an application in the checks of access.

    The pages' files hold no data and are open to all, so that they can ask for a token.
    """

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["path"].startswith("/api")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-store" if is_api else "no-cache"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        headers = Headers(scope=scope)
        try:
            role = access.role(headers)
            if is_api and role == "none":
                raise Refused(401, "send the read token or the admin token as `Authorization: Bearer TOKEN`")
            _check_body(headers)
        except Refused as refusal:
            await refusal.response()(scope, receive, send_with_headers)
        else:
            await app({**scope, "auth": role}, receive, send_with_headers)

    return guard


def _check_body(headers: Headers) -> None:
    if "transfer-encoding" in headers:
        raise Refused(411, "send the body with a Content-Length")
    length = int(headers.get("content-length", 0))
    if length > MAX_BODY_BYTES:
        raise Refused(413, f"the body is larger than {MAX_BODY_BYTES // MEBIBYTE} MiB")
    # No form on another site can send this type.
    if length and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refused(415, "the Content-Type must be application/json")


def _host_name(host: str) -> str | None:
    found = _HOST.fullmatch(host.strip().lower())
    return found and (found[1] or found[2])


def _is_ip(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
