"""Which `serve` processes are collecting into a store. Each keeps a heartbeat there."""

import time

from ..store.base import Store
from ..store.records import Document

COLLECTOR = "collector"
HEARTBEAT_SECONDS = 20


def is_served(store: Store) -> bool:
    """Whether some `serve` is collecting into this store."""
    return any(map(is_alive, store.find_documents(COLLECTOR, limit=1)))


def is_alive(heartbeat: Document) -> bool:
    return time.time_ns() - heartbeat.time_ns < 3 * HEARTBEAT_SECONDS * 10**9
