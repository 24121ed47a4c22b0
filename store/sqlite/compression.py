"""Large records, compressed against an earlier one of their trace.

Each model call's span repeats the conversation so far, so a trace grows with the square of its length. Some
large records become *bases*, and the others are stored as what they add to one. A base stands by itself, so
reading a record never needs more than one other.
"""

import hashlib
import sqlite3
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ..packing import READERS, zstd

Read = Callable[[str, Sequence[Any]], list[Any]]

# MessagePack never begins with this byte, and neither does JSON. Then the base's id, and the record's size.
MARK = b"\xc1"
HEADER = struct.Struct("<c16sQ")

_LARGE = 4096
# A record that adds more than this share of its base's stored size becomes a base itself.
_MOST_ADDED = 1 / 6
_OPTION = zstd.CompressionParameter


class Base(NamedTuple):
    trace_id: str
    id: bytes
    size: int
    body: bytes  # Compressed.


class Compressor:
    """For one write. Store `bases` with the records, because their trace may be deleted meanwhile."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._content = lru_cache(4)(zstd.decompress)
        self._of_trace: dict[str, dict[bytes, Base]] = {}

    @property
    def bases(self) -> Iterable[Base]:
        return (base for own in self._of_trace.values() for base in own.values())

    def compressed(self, trace_id: str, record: bytes) -> bytes:
        if len(record) < _LARGE:
            return record
        if not trace_id:  # It is deleted by its own age, so it can share nothing.
            return HEADER.pack(MARK, b"", len(record)) + zstd.compress(record)
        if base := self._nearest_base(trace_id, len(record)):
            added = _difference(record, self._content(base.body))
            if len(added) <= _MOST_ADDED * len(base.body):
                self._of_trace.setdefault(trace_id, {})[base.id] = base
                return HEADER.pack(MARK, base.id, len(record)) + added
        base = Base(trace_id, hashlib.sha256(record).digest()[:16], len(record), _difference(record, b""))
        self._of_trace.setdefault(trace_id, {})[base.id] = base
        return HEADER.pack(MARK, base.id, len(record))

    def _nearest_base(self, trace_id: str, size: int) -> Base | None:
        """The largest that is hardly larger than the record, because a conversation only grows."""
        most = size + size // 16
        stored = self._read(
            "SELECT * FROM bases WHERE trace_id = ? AND size <= ? ORDER BY size DESC LIMIT 1",
            [trace_id, most],
        )
        new = (base for base in self._of_trace.get(trace_id, {}).values() if base.size <= most)
        return max((*new, *map(Base._make, stored)), key=lambda base: base.size, default=None)


def _difference(record: bytes, base: bytes) -> bytes:
    options = {
        _OPTION.enable_long_distance_matching: 1,
        _OPTION.window_log: min(27, (len(record) + len(base)).bit_length()),
    }
    prefix = zstd.ZstdDict(base, is_raw=True).as_prefix if base else None
    return zstd.compress(record, options=options, zstd_dict=prefix)  # type: ignore[arg-type]


class Expander:
    """For one read."""

    def __init__(self, read: Read) -> None:
        # A cache of a bound method would be a cycle, and keep the bases until the rare full collection.
        self._base = lru_cache(4)(partial(_read_base, read))

    def expanded(self, trace_id: str, stored: bytes) -> bytes | None:
        """None if its trace has just been deleted."""
        if not stored.startswith(MARK):
            return stored
        added = stored[HEADER.size :]
        if not trace_id:
            return zstd.decompress(added)
        base = self._base(trace_id, HEADER.unpack_from(stored)[1])
        if not base or not added:
            return base
        return zstd.decompress(added, zstd_dict=zstd.ZstdDict(base, is_raw=True).as_prefix)


def drop_unowned_bases(connection: sqlite3.Connection, trace_id: str) -> None:
    """A base holds the words of its record. Once that goes, those that add to it are compressed anew."""

    def read(sql: str, parameters: Sequence[Any]) -> list[Any]:
        return connection.execute(sql, parameters).fetchall()

    head = f"SELECT rowid, substr(body, 1, {HEADER.size}), length(body)"
    compressed = [
        (HEADER.unpack(header)[1], table, row, size == HEADER.size)
        for table in READERS
        for row, header, size in read(f"{head} FROM {table} WHERE trace_id = ? ORDER BY rowid", [trace_id])
        if header.startswith(MARK)
    ]
    owned = {base_id for base_id, _, _, is_base in compressed if is_base}
    bases = connection.execute("SELECT id, body FROM bases WHERE trace_id = ?", [trace_id])
    unowned = {base_id: body for base_id, body in bases if base_id not in owned}
    connection.executemany(
        "DELETE FROM bases WHERE trace_id = ? AND id = ?", [(trace_id, b) for b in unowned]
    )
    expander, compressor = Expander(lambda _, key: [(unowned[key[1]],)]), Compressor(read)
    for base_id, table, row, _ in compressed:
        if base_id in unowned:
            ((stored,),) = read(f"SELECT body FROM {table} WHERE rowid = ?", [row])
            body = compressor.compressed(trace_id, expander.expanded(trace_id, stored) or b"")
            connection.execute(f"UPDATE {table} SET body = ? WHERE rowid = ?", (body, row))
    connection.executemany("INSERT OR IGNORE INTO bases VALUES (?, ?, ?, ?)", compressor.bases)


def _read_base(read: Read, trace_id: str, base_id: bytes) -> bytes | None:
    rows = read("SELECT body FROM bases WHERE trace_id = ? AND id = ?", [trace_id, base_id])
    return zstd.decompress(rows[0][0]) if rows else None
