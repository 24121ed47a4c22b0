"""The register as it was a moment ago, for a collector that must answer while the store is slow or down."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from ..model.errors import SpanjudgeError
from ..store.base import Store
from ..store.private_files import FILE_MODE, FOLDER_MODE
from .register import Register, read_register

_PATIENCE_SECONDS = 2.0

_log = logging.getLogger("spanjudge.access")


class RecentRegister:
    """A copy on disk lets a collector that starts during an outage know its keys."""

    def __init__(self, home: Store, copy: Path) -> None:
        self._home, self._copy = home, copy
        self.known: Register | None = None  # None until the store or the copy has been read.
        self.is_current = False  # Whether the store answered the last time.
        self._asked_at, self._answered = float("-inf"), threading.Event()
        self._answered.set()
        self._asking = threading.Lock()
        with suppress(OSError, ValidationError):
            self.known = Register.model_validate_json(copy.read_bytes())

    def is_fresh(self, seconds: float) -> bool:
        return self._answered.is_set() and time.monotonic() - self._asked_at < seconds

    def refresh(self) -> None:
        """Reads it as it is after this call began. One read at a time, however slow the store."""
        began = time.monotonic()
        while True:
            with self._asking:
                if self._asked_at < began and self._answered.is_set():
                    self._asked_at, self._answered = time.monotonic(), threading.Event()
                    threading.Thread(target=self._read, args=(self._answered,), daemon=True).start()
                asked_at, answered = self._asked_at, self._answered
            if not answered.wait(max(0, asked_at + _PATIENCE_SECONDS - time.monotonic())):
                self.is_current = False
                return
            if asked_at >= began:
                return

    def _read(self, answered: threading.Event) -> None:
        try:
            before, self.known = self.known, read_register(self._home)
            self.is_current = True
            if self.known != (before or Register()):
                self._keep(self.known)
        except SpanjudgeError:
            self.is_current = False
        finally:
            answered.set()

    def _keep(self, register: Register) -> None:
        new = self._copy.with_suffix(".new")
        try:
            new.parent.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
            new.touch(FILE_MODE)
            new.write_text(register.model_dump_json(), "utf-8")
            new.replace(self._copy)
        except OSError as error:
            _log.warning("cannot keep a copy of the keys' hashes in %s: %s", self._copy, error.strerror)
