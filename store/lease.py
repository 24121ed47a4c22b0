"""Of the processes that share a store, one at a time does a kind of work, so that none is done twice."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tenacity import Retrying, retry_if_not_result, wait_fixed

from .base import Store


class Lease:
    """One process's right to do some work. It ends after `seconds` unless renewed, as after a kill."""

    def __init__(self, store: Store, work: str, *, seconds: float) -> None:
        self._store, self._place, self._seconds = store, ("meta", f"{work}-lease"), seconds
        self._holder = secrets.token_hex(8)

    def take(self) -> bool:
        """Takes the lease, or renews it for its holder. Gives False while another holds it."""

        def change(lease: dict[str, Any]) -> dict[str, Any]:
            is_free = lease.get("holder") == self._holder or lease.get("until", 0) < time.time()
            return {"holder": self._holder, "until": time.time() + self._seconds} if is_free else lease

        return bool(self._store.change_document(*self._place, change)["holder"] == self._holder)

    def release(self) -> None:
        self._store.change_document(
            *self._place, lambda lease: {} if lease.get("holder") == self._holder else lease
        )

    @contextmanager
    def if_free(self) -> Iterator[bool]:
        """Says whether it is held for the block."""
        is_held = self.take()
        try:
            yield is_held
        finally:
            if is_held:
                self.release()

    @contextmanager
    def waited_for(self) -> Iterator[None]:
        Retrying(retry=retry_if_not_result(bool), wait=wait_fixed(0.05))(self.take)
        try:
            yield
        finally:
            self.release()
