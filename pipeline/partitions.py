"""The builders of one store share out its traces, so that each trace is built by one of them.

A lease is only a courtesy. Two builders that overlap for a moment do some work twice, and lose nothing.
"""

import math
import os
import secrets
import socket
from typing import Any

import psutil

from ..model.clock import Clock
from ..store.base import Store
from ..store.records import PARTITIONS

LEASE_SECONDS = 20
_RENEW_SECONDS = 4
_LEASES = ("meta", "builders")


class Partitions:
    """One builder's share. It changes only in `renewed`, so never under a batch."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock, self._id = store, clock, secrets.token_hex(8)
        self._process = [socket.gethostname(), os.getpid()]
        self._held, self._until, self._look_at = "", 0.0, 0.0

    def renewed(self, *, is_busy: bool = False) -> str:
        """The partitions that it holds. A busy builder looks each time whether others have joined."""
        now = self._clock.now().timestamp()
        if is_busy or now >= self._look_at:
            if self._until - now < LEASE_SECONDS - _RENEW_SECONDS:
                self._until = now + LEASE_SECONDS
            builders = self._store.change_document(*_LEASES, lambda builders: self._shared(builders, now))
            self._held = builders[self._id]["held"]
            is_short = len(self._held) < len(PARTITIONS) // len(builders)
            self._look_at = now + (0 if is_short else _RENEW_SECONDS)
        return self._held

    def release(self) -> None:
        self._store.change_document(*_LEASES, lambda all: {id_: all[id_] for id_ in all.keys() - {self._id}})
        self._look_at = 0.0

    def _shared(self, builders: dict[str, Any], now: float) -> dict[str, Any]:
        """It gives up what exceeds its share, and takes what is free up to that."""
        others = {id_: one for id_, one in builders.items() if id_ != self._id and self._is_alive(one, now)}
        taken = {part for other in others.values() for part in other["held"]}
        own = builders.get(self._id, {}).get("held", "")
        free = sorted(set(PARTITIONS) - taken, key=lambda part: (part not in own, part))
        held = "".join(sorted(free[: math.ceil(len(PARTITIONS) / (len(others) + 1))]))
        return others | {self._id: {"held": held, "until": self._until, "process": self._process}}

    def _is_alive(self, builder: dict[str, Any], now: float) -> bool:
        """One that was killed on this machine need not be waited for."""
        host, pid = builder["process"]
        return bool(now < builder["until"]) and (host != self._process[0] or psutil.pid_exists(pid))
