"""Room on a disk that is filling up, kept back so that runs can still be deleted.

Deleting writes to the log first, and the log is emptied only into a database file that can grow.
"""

import os
import shutil
from pathlib import Path

from ..private_files import FILE_MODE

FILE_NAME = "spanjudge.db-reserve"
_PLENTY = 2**30
_MOST_MARGIN = 64 * 2**20
_STEP = 2**18


class Reserve:
    """A file that exists only while the disk has less than 1 GB free."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / FILE_NAME

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free

    def is_needed(self) -> bool:
        return self.free_bytes() < _PLENTY

    def hold(self, owed_bytes: int, *, for_deleting: bool = True) -> None:
        """Keeps room for what the log owes the database, and for a deletion. Raises OSError without it."""
        margin = min(_MOST_MARGIN, shutil.disk_usage(self._folder).total // 6) if for_deleting else 0
        with open(self._path, "ab", 0, opener=lambda path, flags: os.open(path, flags, FILE_MODE)) as file:
            while os.fstat(file.fileno()).st_size < owed_bytes + margin:
                file.write(os.urandom(_STEP))  # Zeros take no room on a disk that compresses.

    def release(self) -> None:
        self._path.unlink(missing_ok=True)
