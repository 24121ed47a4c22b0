"""Who is calling, and for which project, decided before any route runs.

A token travels in a header and never in a cookie: browsers send a host's cookies to all its ports, and so to
any agent that listens beside us. So no other site can make a browser send one, either.
"""

import asyncio
import ipaddress
import logging
import re
import secrets
import socket
from typing import NamedTuple

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..access import audit
from ..access.register import KEY_START
from ..access.roles import DEFAULT_PROJECT, Caller, Role
from ..access.sessions import SESSION_START, person_with
from ..collector.settings import MEBIBYTE
from ..model.addresses import is_loopback
from ..model.errors import SpanjudgeError
from ..project.projects import Projects
from ..project.tokens import Tokens

PROJECT_HEADER = "Spanjudge-Project"
SIGN_IN_PATH = "/api/ui/sign-in"  # The one path of the API that needs no credentials.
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

_log = logging.getLogger("spanjudge.web")


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> JSONResponse:
        challenge = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
        return JSONResponse({"error": str(self)}, self.status, challenge)


class Grant(NamedTuple):
    caller: Caller
    project: str
    role: Role


class Access:
    def __init__(self, projects: Projects) -> None:
        self._projects, self._home, settings = projects, projects.home, projects.home.settings
        web, collector, made_token = settings.web, settings.collector, secrets.token_urlsafe(24)
        self._tokens = Tokens(settings, made_token)
        self.made_token = None if self._tokens.has_admin else made_token  # A chosen one is never printed.
        self._local = is_loopback(collector.host)
        own = [collector.host] if self._local else [collector.host, socket.gethostname()]
        self._hosts = {_host_name(host) or host for host in ("localhost", *own, *web.hosts)}

    def check_site(self, headers: Headers) -> None:
        """Raises Refused for a request from another site, or to a name that is not ours."""
        host = headers.get("host", "").lower()
        name = _host_name(host)
        if not name or not (name in self._hosts or is_loopback(name) or (not self._local and _is_ip(name))):
            raise Refused(403, f"the host {host[:100]!r} is not listed under `web.hosts` in the settings")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Refused(403, f"requests from {origin[:100]!r} are not allowed: it is not this site")

    def grant(self, headers: Headers) -> Grant:
        """Raises Refused unless the caller has a role in the project. Nothing is cached."""
        token = bearer_token(headers)
        try:
            caller = self._anonymous(headers) if token is None else self._holder_of(token)
            project = headers.get(PROJECT_HEADER) or min(
                caller.roles, key=lambda one: (one != DEFAULT_PROJECT, one)
            )
            role = caller.roles.get(project)
            if caller.is_operator and not role and project in self._projects.register().projects:
                role = "operator"
        except SpanjudgeError as error:
            _log.warning("%s", error)
            cause = str(error) if token is None else "the store does not answer; the server's log says why"
            raise Refused(503, cause) from None
        if not role:  # In the same words whether or not the project exists.
            raise Refused(403, "you have no role in that project")
        if role == "ingest":
            raise Refused(403, "an ingest key only sends spans, to the collector's ports")
        return Grant(caller, project, role)

    def _holder_of(self, token: str) -> Caller:
        home, now = self._home, self._home.clock.now()
        if (caller := self._tokens.caller(token)) and "ingest" not in caller.roles.values():
            return caller
        if token.startswith(KEY_START):
            if caller := self._projects.register().caller_with(token, now):
                return caller
            raise Refused(401, "the key is unknown, revoked or expired")
        if not (token.startswith(SESSION_START) and home.settings.sign_in):
            raise Refused(401, "this is neither the admin token nor the read token, nor a key")
        if not (person := person_with(home.store, token, home.settings.sign_in, now)):
            raise Refused(401, "the session has ended; sign in again")
        if not (roles := self._projects.register().roles_of(person.email, person.groups)):
            raise Refused(401, f"{person.name} has no role in any project")
        return Caller(person.name, "person", roles)

    def _anonymous(self, headers: Headers) -> Caller:
        # A proxy in front of a loopback port brings other machines to it.
        is_proxied = any(key in headers for key in _PROXY_HEADERS)
        is_direct = self._local and is_loopback(_host_name(headers["host"]) or "") and not is_proxied
        if not is_direct or self._tokens.has_read or self._projects.is_locked():
            raise Refused(
                401, "send a key, the read token or the admin token as `Authorization: Bearer TOKEN`"
            )
        return Caller("anonymous", "anonymous", {DEFAULT_PROJECT: "reviewer"})


def bearer_token(headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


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

        headers, grant = Headers(scope=scope), None
        try:
            access.check_site(headers)
            if is_api and scope["path"] != SIGN_IN_PATH:
                grant = await asyncio.to_thread(access.grant, headers)
            _check_body(headers)
        except Refused as refusal:
            await refusal.response()(scope, receive, send_with_headers)
        else:
            audit.acting.set(grant.caller.in_audit_log if grant else "anonymous")
            await app({**scope, "auth": grant}, receive, send_with_headers)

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
