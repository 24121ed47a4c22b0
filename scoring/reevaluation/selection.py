"""Which runs a job takes. Samples and shards follow from the run's id alone, so every process agrees."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from ...model.errors import BadInput
from ...store.base import Store

FAILED = "verdict:fail OR NOT status:ok"  # The query for `model.run.has_failed`.


class Shard(NamedTuple):
    place: int = 0
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
        if not found or int(found[1]) >= int(found[2]):
            raise BadInput(f"--shard {text!r} must read I/N, with I from 0 to N-1, such as 0/4")
        return cls(int(found[1]), int(found[2]))

    def holds(self, run_id: str) -> bool:
        return self.of == 1 or _number(run_id, b"shard") % self.of == self.place


def is_sampled(run_id: str, share: float) -> bool:
    """A smaller sample is part of every larger one."""
    return share >= 1 or _number(run_id, b"sample") < share * 2**64


def _number(run_id: str, purpose: bytes) -> int:
    """Hashed, because not all trace ids are random."""
    return int.from_bytes(hashlib.blake2b(run_id.encode(), digest_size=8, person=purpose).digest())


class Matched(NamedTuple):
    total: int
    ids: Iterator[str]


@contextmanager
def matched(store: Store, where: str | None, sample: float, shard: Shard) -> Iterator[Matched]:
    """All ids are read before any is scored, because scores change what matches. They wait in a file."""
    condition, total = store.parse(where), 0
    store.refresh_runs()
    with tempfile.TemporaryFile("w+") as file:
        for run_id in store.run_ids(condition):
            if is_sampled(run_id, sample) and shard.holds(run_id):
                file.write(f"{run_id}\n")
                total += 1
        file.seek(0)
        yield Matched(total, (line[:-1] for line in file))
