"""The one way in for all evidence: redact it, then store or spool it."""

import dataclasses
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..model.errors import SpanjudgeError, Unreachable
from ..model.evidence import Evidence
from ..model.redaction.redactor import Redactor
from ..store.base import Store
from ..store.records import Refusal, Unwritten
from .memory import MemoryBudget
from .spool import Spool, SpoolFile

# After a failure, requests go straight to the spool for this long, or until a drain succeeds.
_REST_SECONDS = 10.0
_MEMORY_BYTES = 192 * 2**20
_DRAIN_BYTES = 2 * 2**20
_LEFT_TO_SQLITE_BYTES = 64 * 2**20

# Gives the batches without what was deleted after they were received. The flag says that they are stored.
Sieve = Callable[[Sequence[Evidence], bool], list[Evidence]]

_log = logging.getLogger("spanjudge.collector")


class Ingest:
    def __init__(
        self, store: Store, redactor: Redactor, spool_folder: Path, max_spool_bytes: int, sieve: Sieve
    ) -> None:
        self._store, self.redactor, self._sieve = store, redactor, sieve
        self.spool = Spool(
            spool_folder, max_spool_bytes, 0 if store.settings.is_url else _LEFT_TO_SQLITE_BYTES
        )
        self.memory = MemoryBudget(_MEMORY_BYTES)
        self.refused = Spool(spool_folder / "refused", max_spool_bytes)
        # An exporter gives up after 10 s, and the spool needs its turn before that.
        self.store_seconds = 4.0
        self.trouble: str | None = None  # Why the store is being passed over.
        self.blocked: str | None = None  # Why the last batch could go nowhere.
        self.totals: Counter[str] = Counter()  # Records `spooled` and `refused` by this process.
        self._retry_at, self._doubted = 0.0, False
        self._counting, self._draining = threading.Lock(), threading.Lock()

    def __call__(self, evidence: Evidence, *, patient: bool = False) -> list[Refusal]:
        """Redacts and stores evidence, or spools it.

        Returns once it is on disk, with what the store refused for good. That is kept aside.

        Raises Unreachable if neither the store nor the spool can take it. `patient` waits for a slow store.
        """
        if not evidence:
            return []
        evidence = dataclasses.replace(self.redactor.evidence(evidence), received_ns=time.time_ns())
        if time.monotonic() < self._retry_at:
            unwritten = Unwritten(deferred=evidence, cause=self.trouble or "")
        else:
            unwritten = self._write(evidence, None if patient else self.store_seconds)
        if unwritten.deferred:
            try:
                self.spool.add(unwritten.deferred)
            except Unreachable as error:
                self.blocked = f"{unwritten.cause}, and {error}"
                raise Unreachable(self.blocked) from None
            self._count("spooled", len(unwritten.deferred))
        self.blocked = None
        try:
            self._keep_aside(unwritten.refused, evidence.received_ns)
        except Unreachable as error:  # Its sender is told that it was rejected, so nothing promised is lost.
            _log.error("could not keep refused records aside: %s", error)
        return unwritten.refused

    def drain(self, seconds: float | None = None) -> int:
        """Move spooled evidence to the store, until it fails or the time is up. Gives the batches left."""
        deadline = None if seconds is None else time.monotonic() + seconds
        with self._draining:
            entries = self.spool.entries()
            if (self.trouble or self._doubted) and not self._store_answers():
                return len(entries)
            if not entries:
                self._retry_at = 0.0
                self._note_trouble(None)
            for group in _groups(entries):
                if (deadline and time.monotonic() > deadline) or not self._drain_group(group):
                    break
            return len(self.spool.entries()) if entries else 0

    def replay_refused(self) -> None:
        """Offer the store again what it refused. What it refuses once more is kept aside once more."""
        for entry in self.refused.entries():
            if evidence := self.refused.read(entry)[0]:
                self.spool.add(evidence)
            self.refused.remove(entry)
            self.drain()

    def forget_deleted(self) -> None:
        """Remove what has been deleted from what is spooled or kept aside."""
        with self._draining:
            # A later file may show whose trace an earlier one holds.
            while sum(
                self._sift(spool, entry) for spool in (self.spool, self.refused) for entry in spool.entries()
            ):
                pass

    def _sift(self, spool: Spool, entry: SpoolFile) -> bool:
        evidence, reason = spool.read(entry)
        (kept,) = self._sieve([evidence], False)
        if not kept:
            spool.remove(entry)
        elif len(kept) < len(evidence):
            spool.add(kept, reason, replacing=entry)
        return len(kept) < len(evidence)

    def doubt_store(self) -> None:
        """Have the next drain check the store first."""
        self._doubted = True

    def _store_answers(self) -> bool:
        try:
            self._store.check()
        except SpanjudgeError as error:
            self._retry_at = time.monotonic() + _REST_SECONDS
            self._note_trouble(str(error))
            return False
        self._doubted = False
        return True

    def _drain_group(self, group: list[SpoolFile]) -> bool:
        """Moves some of the spool's files to the store.

        False if the store took none of it. What is put off goes to the back, and so blocks nothing.
        """
        with self.memory.holding(sum(4 * entry.size + 1500 * entry.records for entry in group)):
            try:
                return self._move_group(group)
            except SpanjudgeError as error:
                self._retry_at = time.monotonic() + _REST_SECONDS
                self._note_trouble(str(error))
                return False

    def _move_group(self, group: list[SpoolFile]) -> bool:
        evidence, batches = Evidence(), self._sieve([self.spool.read(entry)[0] for entry in group], False)
        for batch in batches:
            evidence.extend(batch)
        unwritten = self._write(evidence, None) if evidence else Unwritten()
        left = unwritten.deferred
        if len(left) < len(evidence):
            self._sieve(batches, True)  # A deletion may have come between the first look and the write.
        try:
            self._keep_aside(unwritten.refused, evidence.received_ns)
        except Unreachable:
            left = evidence
        if left and len(left) == len(evidence):
            for entry in group:
                self.spool.move_to_back(entry)
            return False
        if left:
            self.spool.add(left, replacing=group[0])
        for entry in group:
            self.spool.remove(entry)
        return True

    def _write(self, evidence: Evidence, timeout: float | None) -> Unwritten:
        try:
            unwritten = self._store.write(evidence, timeout)
        except SpanjudgeError as error:
            unwritten = Unwritten(deferred=evidence, cause=str(error))
        took_nothing = len(unwritten.deferred) == len(evidence)
        self._retry_at = time.monotonic() + _REST_SECONDS if took_nothing else 0.0
        self._note_trouble(unwritten.cause or None)
        return unwritten

    def _keep_aside(self, refusals: list[Refusal], received_ns: int) -> None:
        if refusals:
            evidence = Evidence(received_ns=received_ns)
            for refusal in refusals:
                evidence.add(refusal.item)
            self._count("refused", len(refusals))
            _log.warning("the store refused %d records: %s", len(refusals), refusals[0].reason)
            self.refused.add(evidence, refusals[0].reason)

    def _note_trouble(self, trouble: str | None) -> None:
        if trouble and not self.trouble:
            _log.warning("%s; spooling to %s until it takes writes", trouble, self.spool.folder)
        elif self.trouble and not trouble:
            _log.info("%s takes writes again", self._store.name)
        self.trouble = trouble
        if not trouble:
            self.blocked = None

    def _count(self, name: str, records: int) -> None:
        with self._counting:
            self.totals[name] += records


def _groups(entries: list[SpoolFile]) -> Iterator[list[SpoolFile]]:
    """Groups the spool's files for writing. Small batches are written together."""
    group: list[SpoolFile] = []
    size = 0
    for entry in entries:
        group.append(entry)
        if (size := size + entry.size) >= _DRAIN_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
