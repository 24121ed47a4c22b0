"""The three shared tokens of the settings."""

import hmac

from ..access.roles import DEFAULT_PROJECT, Caller, Role
from ..model.errors import BadInput
from .settings import Settings


class Tokens:
    def __init__(self, settings: Settings, made_admin_token: str = "") -> None:
        web = settings.web
        admin, read, ingest = (
            token.get_secret_value().strip() if token else ""
            for token in (web.admin_token, web.read_token, settings.collector.token)
        )
        given = [token for token in (admin, read, ingest) if token]
        if len(set(given)) < len(given):
            raise BadInput("the admin, read and ingest tokens must differ, or one could do another's work")
        if not all(token.isascii() and token.isprintable() for token in (admin, read)):
            raise BadInput("the admin and read tokens go into an HTTP header, so they must be ASCII text")
        self.has_admin, self.has_read = bool(admin), bool(read)
        self._tokens: list[tuple[str, str, Role]] = [
            (admin or made_admin_token, "admin token", "operator"),
            (read, "read token", "reviewer"),
            (ingest, "ingest token", "ingest"),
        ]

    def caller(self, secret: str) -> Caller | None:
        for token, name, role in self._tokens:
            if token and hmac.compare_digest(secret.encode(errors="replace"), token.encode()):
                return Caller(name, "token", {DEFAULT_PROJECT: role})
        return None
