"""Of the collectors that share a store, one does the live scoring, so that no judge is paid twice."""

import secrets
import time
from typing import Any

from ...store.base import Store

SECONDS = 15.0
_PLACE = ("meta", "live-lease")


class Lease:
    def __init__(self, store: Store) -> None:
        self._store, self._holder = store, secrets.token_hex(8)

    def take(self) -> bool:
        """Or renew it. False while another holds it."""

        def change(lease: dict[str, Any]) -> dict[str, Any]:
            is_free = lease.get("holder") == self._holder or lease.get("until", 0) < time.time()
            return {"holder": self._holder, "until": time.time() + SECONDS} if is_free else lease

        return bool(self._store.change_document(*_PLACE, change)["holder"] == self._holder)

    def release(self) -> None:
        self._store.change_document(
            *_PLACE, lambda lease: {} if lease.get("holder") == self._holder else lease
        )
