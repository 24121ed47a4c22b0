"""Who did what. Each project's entries are in its own store, and hold no text from runs."""

import getpass
import logging
import os
import secrets
import time
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import BaseModel

from ..model.errors import SpanjudgeError
from ..model.values import Time
from ..store.base import Store
from ..store.records import StoredDocument

# Set by whatever takes a request. Without it, the user of this process acts.
acting: ContextVar[str | None] = ContextVar("acting", default=None)

_OF_PROJECT, _OF_SERVER = "audit", "audit-server"
_LONGEST = 300

_log = logging.getLogger("spanjudge.audit")


class Entry(BaseModel):
    time: Time
    who: str
    action: str
    project: str | None  # None for what concerns the server, and no project.
    subject: str


def record(
    store: Store, action: str, subject: str, *, who: str | None = None, of_server: bool = False
) -> None:
    """`subject` is ids, names from the settings and counts. Never a query, which may quote a run.

    An entry that the store does not take goes to the log, since a read-only account may export, and a
    full disk must not stop a deletion.
    """
    body = {"who": (who or actor())[:_LONGEST], "action": action, "subject": subject[:_LONGEST]}
    kind = _OF_SERVER if of_server else _OF_PROJECT
    try:
        store.put_document(StoredDocument(kind, secrets.token_hex(12), body, [], time.time_ns()))
    except SpanjudgeError as error:
        _log.warning("the audit log did not take %s: %s", body, error)


def entries(store: Store, project: str | None, limit: int) -> list[Entry]:
    """Newest first. With no project, those of the server, which the default project's store holds."""
    return [
        Entry(time=datetime.fromtimestamp(one.time_ns / 1e9, UTC), project=project, **one.body)
        for one in store.find_documents(_OF_PROJECT if project else _OF_SERVER, limit=limit)
    ]


def actor() -> str:
    return acting.get() or local_user("local")


def local_user(way: str) -> str:
    try:
        return f"{getpass.getuser()} ({way})"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"user {os.getuid()} ({way})"
