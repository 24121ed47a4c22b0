"""Which `serve` processes are collecting into a store. Each keeps a heartbeat there."""

import time

from ..store.base import Store
from ..store.records import StoredDocument
from .project import Project

COLLECTOR = "collector"
HEARTBEAT_SECONDS = 20
KEY_MARK = "redaction_key"


def is_served(store: Store) -> bool:
    """Whether some `serve` is collecting into this store."""
    return any(map(is_alive, store.find_documents(COLLECTOR, limit=1)))


def other_key_warning(project: Project) -> str | None:
    """If a collector of this store gives a secret another placeholder than this process does."""
    marks = {one.body.get(KEY_MARK) for one in project.store.find_documents(COLLECTOR) if is_alive(one)}
    if not project.redactor.is_active or marks <= {None, project.redactor.key_mark}:
        return None
    return (
        "a collector of this store has another redaction key, so one secret gets two placeholders; "
        "give all the same SPANJUDGE_REDACTION_KEY"
    )


def is_alive(heartbeat: StoredDocument) -> bool:
    return time.time_ns() - heartbeat.time_ns < 3 * HEARTBEAT_SECONDS * 10**9
