"""People who have signed in. Sessions are in the default project's store, so every collector knows them."""

import secrets
from datetime import datetime, timedelta

from pydantic import BaseModel

from ..model.batches import batches
from ..model.values import Time, to_nanos
from ..store.base import Store
from ..store.records import StoredDocument
from .register import hashed
from .settings import SignInSettings

SESSION_START = "sjs_"

_SESSION, _USED = "session", "used-sign-in"


class Person(BaseModel):
    """As the provider described them at sign-in. Their roles are looked up at each request."""

    name: str
    email: str | None  # Only one that the provider has verified.
    groups: list[str]


class _Session(BaseModel):
    person: Person
    provider: tuple[str, str]
    expires_at: Time


def start_session(home: Store, person: Person, provider: SignInSettings, now: datetime) -> str:
    """Gives its token, of which the store keeps a hash."""
    token, expires_at = SESSION_START + secrets.token_hex(24), now + timedelta(hours=provider.session_hours)
    session = _Session(person=person, provider=(provider.issuer, provider.client_id), expires_at=expires_at)
    body = session.model_dump(mode="json")
    home.put_document(StoredDocument(_SESSION, hashed(token), body, [], to_nanos(expires_at)))
    return token


def person_with(home: Store, token: str, provider: SignInSettings, now: datetime) -> Person | None:
    if not (stored := home.get_document(_SESSION, hashed(token))):
        return None
    session = _Session.model_validate(stored.body)
    holds = now < session.expires_at and session.provider == (provider.issuer, provider.client_id)
    return session.person if holds else None


def end_session(home: Store, token: str) -> None:
    home.delete_document(_SESSION, hashed(token))


def is_first_use(home: Store, attempt: str, expires_at: datetime) -> bool:
    used = StoredDocument(_USED, hashed(attempt), {}, [], to_nanos(expires_at))
    return home.put_document(used, if_unchanged=True)


def forget_expired(home: Store, now: datetime) -> None:
    for kind in (_SESSION, _USED):
        for ids in batches(list(home.document_ids(kind)), 500):
            if old := [one.id for one in home.get_documents(kind, ids) if one.time_ns < to_nanos(now)]:
                home.delete_documents(kind, old)
