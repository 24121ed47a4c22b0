"""Connections and transactions, with SQLite's errors as ours."""

import errno
import sqlite3
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...model.errors import BadInput, DiskFull, SpanjudgeError, Unreachable
from ..private_files import FILE_MODE, FOLDER_MODE, make_own_private
from ..records import FORMAT_VERSION, check_format, note_upgrade
from .reserve import Reserve
from .schema import APPLICATION_ID, STATEMENTS
from .upgrades import upgrade

FILE_NAME = "spanjudge.db"
_LOCK_NAME = "setup.lock"
_OWN_FILES = (FILE_NAME, f"{FILE_NAME}-*", _LOCK_NAME, "spool", "projects")
_WAIT_SECONDS = 60.0
_SHRUNK_PAGES = 512
_SPOOLED_BYTES = 2**18
_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
_DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


class Database:
    """One connection writes, in turn. Readers borrow their own, and never wait for it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turn = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._readers: list[sqlite3.Connection] = []
        self._reserve = Reserve(folder)
        self._freeing = threading.local()  # Only the thread that deletes may use the reserve.
        self._has_unwiped_pages = False

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._reader() as reader:
            return reader.execute(sql, parameters).fetchall()

    def lines(self, sql: str, parameters: Sequence[Any]) -> Iterator[str]:
        """One column of any length. It waits in a file: an open read keeps the log from shrinking."""
        with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES, "w+", encoding="utf-8") as file:
            with self._reader() as reader:
                rows = reader.execute(sql, parameters)
                while page := rows.fetchmany(5000):
                    file.write("".join(f"{value}\n" for (value,) in page))
            file.seek(0)
            yield from (line[:-1] for line in file)

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        with self._errors():
            try:
                reader = self._readers.pop()
            except IndexError:
                reader = self._connect()
            try:
                yield reader
            finally:
                self._readers.append(reader)

    @contextmanager
    def transaction(self, timeout: float | None = None) -> Iterator[sqlite3.Connection]:
        """On disk when the block ends."""
        with self.writer(timeout) as connection:
            if is_tight := self._reserve.is_needed():
                self._make_room(connection)
            else:
                self._reserve.release()
            # Wiping a page takes as much room in the log. `shrink` cuts such pages off the file instead.
            skips_wiping = is_tight and self._is_freeing and _can_shrink(connection)
            self._has_unwiped_pages |= skips_wiping
            connection.execute(f"PRAGMA secure_delete = {'FAST' if skips_wiping else 'ON'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                # Only with the write lock, or a collector would take the room back from under a deletion.
                if self._is_freeing:
                    self._reserve.release()
                elif is_tight:
                    self._reserve.hold(0)
                yield connection
                if is_tight:  # A log that cannot be emptied would stop every later write, for good.
                    self._reserve.hold(self._owed_bytes(connection), for_deleting=not self._is_freeing)

    @contextmanager
    def freeing_space(self) -> Iterator[None]:
        was_freeing, self._freeing.active = self._is_freeing, True
        try:
            yield
        finally:
            self._freeing.active = was_freeing
            with suppress(OSError, SpanjudgeError):
                if not was_freeing and self._reserve.is_needed():
                    with self.transaction():  # It takes the reserve back.
                        pass

    def shrink(self) -> None:
        """Empties the log. On a disk that is filling up, it also gives the free pages back."""
        with self.writer() as connection:
            is_due = self._has_unwiped_pages or (self._reserve.is_needed() and _can_shrink(connection))
            pages = _SHRUNK_PAGES
            while is_due and connection.execute("PRAGMA freelist_count").fetchone()[0]:
                self._reserve.release()
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                try:
                    self._cut_off(connection, pages)
                except sqlite3.OperationalError as error:
                    if not _is_full(error) or not (pages := pages // 2):
                        raise
            self._has_unwiped_pages = False
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _cut_off(self, connection: sqlite3.Connection, pages: int) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            self._reserve.release()
            for _ in range(pages):  # Python stops this statement after its first page.
                connection.execute("PRAGMA incremental_vacuum(1)").fetchall()

    @property
    def _is_freeing(self) -> bool:
        return getattr(self._freeing, "active", False)

    def _owed_bytes(self, connection: sqlite3.Connection) -> int:
        """By how much the file grows when the log is emptied into it."""
        connection.execute("SAVEPOINT measuring")  # The index of words holds its pages back until one.
        (size,) = connection.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        return max(0, int(size) - (self._folder / FILE_NAME).stat().st_size)

    def _make_room(self, connection: sqlite3.Connection) -> None:
        """Empties the log once it takes more room than is left, and before a deletion uses the reserve."""
        log = self._folder / f"{FILE_NAME}-wal"
        if self._is_freeing or (log.exists() and log.stat().st_size > self._reserve.free_bytes()):
            self._reserve.release()
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def writer(self, timeout: float | None = None) -> Iterator[sqlite3.Connection]:
        wait = timeout or _WAIT_SECONDS
        if not self._turn.acquire(timeout=wait):
            raise Unreachable(f"the store at {self._folder} was busy for {wait:g} s")
        try:
            with self._errors():
                self._writer = self._writer or self._connect(cache_megabytes=32)
                self._writer.execute(f"PRAGMA busy_timeout = {int(wait * 1000)}")
                yield self._writer
        finally:
            self._turn.release()

    def close(self) -> None:
        with self._turn:
            while self._readers:
                self._readers.pop().close()
            if self._writer:
                self._writer.close()
                self._writer = None

    def _connect(self, cache_megabytes: int = 4) -> sqlite3.Connection:
        try:
            return self._open(cache_megabytes)
        except sqlite3.OperationalError as error:
            if not _is_full(error):
                raise
        self._reserve.release()  # Even a reader needs room for the log's index.
        return self._open(cache_megabytes)

    def _open(self, cache_megabytes: int) -> sqlite3.Connection:
        if self._folder.exists() and not self._folder.is_dir():
            raise BadInput(f"the store {self._folder} is a file: give a folder, or an OpenSearch URL")
        self._folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self._folder / FILE_NAME, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            # Before anything is written. SQLite gives the log and its index the mode of the database.
            make_own_private(self._folder, *_OWN_FILES)
            if not (found := self._format(connection)):
                # Two processes that turn on the write-ahead log at once fail without waiting.
                with FileLock(self._folder / _LOCK_NAME, mode=FILE_MODE):
                    self._create(connection)
            connection.executescript(
                f"""PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
                PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864;
                PRAGMA cache_size = {-1024 * cache_megabytes};"""
            )
            upgrade(connection)
            if 0 < found < FORMAT_VERSION and connection.execute("SELECT 1 FROM runs LIMIT 1").fetchall():
                note_upgrade(str(self._folder))
        except BaseException:
            connection.close()
            raise
        return connection

    def _format(self, connection: sqlite3.Connection) -> int:
        version, application, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise BadInput(f"{self._folder / FILE_NAME} is another program's database")
        check_format(version, str(self._folder))
        return int(version)

    def _create(self, connection: sqlite3.Connection) -> None:
        if self._format(connection):
            return
        connection.executescript(
            f"""PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
            BEGIN IMMEDIATE; {";".join(STATEMENTS)};
            PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1; COMMIT;"""
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> SpanjudgeError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
            return BadInput(f"{self._folder / FILE_NAME} is damaged, or is not a spanjudge store: {error}")
        if _is_full(error):
            return DiskFull(
                f"the disk of the store at {self._folder} is full; `spanjudge runs delete` frees it"
            )
        return Unreachable(f"cannot use the store at {self._folder}: {getattr(error, 'strerror', error)}")


def _can_shrink(connection: sqlite3.Connection) -> bool:
    """A file that an earlier release created cannot."""
    return bool(connection.execute("PRAGMA auto_vacuum").fetchone()[0])


def _is_full(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) in _FULL or getattr(error, "errno", 0) == errno.ENOSPC
