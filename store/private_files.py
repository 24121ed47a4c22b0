"""Files that only their owner can read. They hold what users said to agents."""

import stat
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

FOLDER_MODE, FILE_MODE = 0o700, 0o600


def make_private(path: Path) -> None:
    """One that is gone, is another user's, or lies on a read-only disk stays as it is."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            path.chmod(mode & ~0o077)


def make_own_private(folder: Path, *patterns: str) -> None:
    """Makes the entries with such names private, and the folder too unless it holds anything else."""
    with suppress(OSError):
        entries = list(folder.iterdir())
        own = [entry for entry in entries if any(fnmatch(entry.name, pattern) for pattern in patterns)]
        for path in [*own, folder] if len(own) == len(entries) else own:
            make_private(path)
