"""Batches of evidence in a folder, each a file that is whole or absent. Processes may share one."""

import errno
import os
import secrets
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..model.capture import Capture
from ..model.claim import Claim
from ..model.errors import Unreachable
from ..model.evidence import Evidence
from ..model.telemetry import Log, Span
from ..store.private_files import FILE_MODE, FOLDER_MODE, make_own_private

_SUFFIX = ".batch"
_BLOCK = 4096  # What the smallest file takes of a disk.
_OWN_FILES = (f"*-*-*{_SUFFIX}", "*-*-*.part", "*-*-*.damaged", "refused")
_RECOUNT_SECONDS = 2.0
_ABANDONED_SECONDS = 3600


class _Batch(msgspec.Struct):
    spans: list[Span]
    logs: list[Log]
    captures: list[str]
    claims: list[str]
    received_ns: int
    reason: str


class SpoolFile(NamedTuple):
    path: Path
    size: int
    records: int


class Spool:
    def __init__(self, folder: Path, max_bytes: int, spare_bytes: int = 0) -> None:
        """`spare_bytes` of its disk are left to a store that shares it."""
        self.folder, self._max_bytes, self._spare_bytes = folder, max_bytes, spare_bytes
        self._is_private = False
        self._lock = threading.Lock()
        self._used, self._counted_at = 0, -_RECOUNT_SECONDS

    def add(self, evidence: Evidence, reason: str = "", *, replacing: SpoolFile | None = None) -> None:
        """Writes evidence to the spool.

        On disk when this returns. Raises Unreachable if the spool or the disk is full.
        """
        captures = [capture.model_dump_json() for capture in evidence.captures]
        claims = [claim.model_dump_json() for claim in evidence.claims]
        batch = _Batch(evidence.spans, evidence.logs, captures, claims, evidence.received_ns, reason)
        body = msgspec.msgpack.encode(batch)
        if not replacing:
            self._reserve(max(len(body), _BLOCK))
        try:
            self._write(self._new_path(len(evidence)), body, 0 if replacing else self._spare_bytes)
        except OSError as error:
            raise Unreachable(f"cannot write to the spool at {self.folder}: {error.strerror}") from None
        if replacing:
            self.remove(replacing)

    def entries(self) -> list[SpoolFile]:
        """The spool's files. Oldest first."""
        found = []
        if not self._is_private:
            make_own_private(self.folder, *_OWN_FILES)
            self._is_private = True
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.folder) as files:
            for file in files:
                with suppress(FileNotFoundError, ValueError):  # Another process took it, or it is not ours.
                    if file.name.endswith(_SUFFIX):
                        records = int(file.name.removesuffix(_SUFFIX).rpartition("-")[2])
                        found.append(SpoolFile(Path(file.path), max(file.stat().st_size, _BLOCK), records))
                    elif (
                        file.name.endswith(".part")
                        and file.stat().st_mtime < time.time() - _ABANDONED_SECONDS
                    ):
                        Path(file.path).unlink()
        return sorted(found)

    def read(self, entry: SpoolFile) -> tuple[Evidence, str]:
        """Its evidence, and the reason it was added with. A damaged file is renamed, and reads as empty."""
        try:
            batch = msgspec.msgpack.decode(entry.path.read_bytes(), type=_Batch)
            captures = [Capture.model_validate_json(text) for text in batch.captures]
            claims = [Claim.model_validate_json(text) for text in batch.claims]
        except FileNotFoundError:
            return Evidence(), ""
        except ValueError:
            with suppress(FileNotFoundError):
                entry.path.rename(entry.path.with_suffix(".damaged"))
            return Evidence(), ""
        return Evidence(batch.spans, batch.logs, captures, claims, batch.received_ns), batch.reason

    def damaged(self) -> list[Path]:
        return sorted(self.folder.glob("*.damaged"))

    def remove(self, entry: SpoolFile) -> None:
        with suppress(FileNotFoundError):
            entry.path.unlink()
            with self._lock:
                self._used = max(0, self._used - entry.size)

    def move_to_back(self, entry: SpoolFile) -> None:
        with suppress(OSError):
            entry.path.rename(self._new_path(entry.records))

    def _new_path(self, records: int) -> Path:
        return self.folder / f"{time.time_ns():020d}-{secrets.token_hex(4)}-{records}{_SUFFIX}"

    def _reserve(self, size: int) -> None:
        with self._lock:
            if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
                self._used, self._counted_at = sum(entry.size for entry in self.entries()), time.monotonic()
            if self._used + size > self._max_bytes:
                raise Unreachable(f"the spool at {self.folder} is full (limits.max_spool_mb)")
            self._used += size

    def _write(self, path: Path, body: bytes, spare_bytes: int) -> None:
        if not self.folder.is_dir():
            self.folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
            _sync(self.folder.parent)
        if spare_bytes and shutil.disk_usage(self.folder).free < len(body) + spare_bytes:
            raise OSError(errno.ENOSPC, "its disk is full")
        part = path.with_suffix(".part")
        try:
            part.touch(FILE_MODE)
            with part.open("wb") as file:
                file.write(body)
                file.flush()
                os.fsync(file.fileno())
            part.rename(path)
        finally:
            part.unlink(missing_ok=True)
        _sync(self.folder)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
