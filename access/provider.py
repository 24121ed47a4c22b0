"""Signing in at an OpenID Connect provider, by the code flow with PKCE.

A sign-in begins with an *attempt*: a secret that only the browser's tab keeps. The state, the nonce and the
PKCE verifier are hashes of it. So only that tab can finish, at any collector, and beginning stores nothing.
"""

import hmac
import logging
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError

from ..model.errors import BadInput, SpanjudgeError, Unreachable
from .register import email_address, hashed
from .sessions import Person
from .settings import SignInSettings

_ATTEMPT_SECONDS, _TIMEOUT_SECONDS, _CLOCK_SKEW_SECONDS = 600, 10, 30

_log = logging.getLogger("spanjudge.access")


class Provider:
    def __init__(self, settings: SignInSettings) -> None:
        self._settings = settings
        self._client = OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=settings.client_secret and settings.client_secret.get_secret_value(),
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.scopes])),
                "code_challenge_method": "S256",
                "timeout": _TIMEOUT_SECONDS,
            },
        )

    async def begin(self, back: str, now: datetime) -> tuple[str, str]:
        """The provider's address for the browser, and the attempt. The provider sends the browser `back`."""
        attempt = f"{int(now.timestamp()) + _ATTEMPT_SECONDS}.{secrets.token_hex(24)}"
        own = {name: _derived(attempt, name) for name in ("state", "nonce", "code_verifier")}
        with self._errors():
            await self._metadata()
            return (await self._client.create_authorization_url(back, **own))["url"], attempt

    async def finish(self, attempt: str, state: str, code: str, back: str, now: datetime) -> Person:
        """Raises BadInput unless the provider vouches for somebody, to this client, for this attempt."""
        if not hmac.compare_digest(state.encode(errors="replace"), _derived(attempt, "state").encode()):
            raise BadInput("this sign-in was begun somewhere else; sign in again")
        if expiry_of(attempt) <= now:
            raise BadInput("this sign-in took too long; sign in again")
        with self._errors():
            metadata = await self._metadata()
            verifier, nonce = _derived(attempt, "code_verifier"), _derived(attempt, "nonce")
            token = await self._client.fetch_access_token(back, code=code, code_verifier=verifier)
            wanted = {"iss": metadata["issuer"], "aud": self._settings.client_id, "nonce": nonce}
            options: dict[str, Any] = {
                claim: {"essential": True, "value": value} for claim, value in wanted.items()
            }
            claims = await self._client.parse_id_token(token, nonce, options, leeway=_CLOCK_SKEW_SECONDS)
            if not claims:
                raise BadInput("the provider gave no ID token")
            more: Mapping[str, Any] = {}
            if "userinfo_endpoint" in metadata and not {"email", self._settings.groups_claim} <= set(claims):
                more = await self._client.userinfo(token={**token, "userinfo": claims})  # It compares `sub`.
            return self._person(claims, more)

    async def _metadata(self) -> Mapping[str, Any]:
        metadata: Mapping[str, Any] = await self._client.load_server_metadata()
        if (named := str(metadata.get("issuer"))).rstrip("/") != self._settings.issuer.rstrip("/"):
            raise Unreachable(f"the provider calls itself {named[:200]!r}, which is not `sign_in.issuer`")
        return metadata

    def _person(self, claims: Mapping[str, Any], more: Mapping[str, Any]) -> Person:
        source = claims if "email" in claims else more  # An address and its proof come from one answer.
        is_verified = source.get("email_verified") in (True, "true")
        email = email_address(str(source.get("email"))) if is_verified else None
        groups = {**more, **claims}.get(self._settings.groups_claim)
        return Person(
            name=email or f"{claims['sub']} @ {urlsplit(self._settings.issuer).hostname}",
            email=email,
            groups=[
                one for one in (groups if isinstance(groups, list) else [groups]) if isinstance(one, str)
            ],
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except SpanjudgeError:
            raise
        except (AuthlibBaseError, JoseError) as error:
            raise BadInput(f"the sign-in was not accepted: {str(error)[:200]}") from None
        except Exception as error:  # Authlib passes on the errors of its HTTP client and of JSON as they are.
            _log.warning("the provider %s failed: %r", self._settings.issuer, error)
            raise Unreachable(f"the provider gave no usable answer ({type(error).__name__})") from None


def expiry_of(attempt: str) -> datetime:
    if not (found := re.fullmatch(r"([0-9]{1,10})\.[0-9a-f]{48}", attempt)):
        raise BadInput("this sign-in was not begun here; sign in again")
    return datetime.fromtimestamp(int(found[1]), UTC)


def _derived(attempt: str, purpose: str) -> str:
    return hashed(f"{purpose} {attempt}")
