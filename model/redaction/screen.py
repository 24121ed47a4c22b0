"""One quick pass that tells whether a text or a record needs a closer look."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any


class Screen:
    """RE2 reads each byte once, however many signs there are. `re` would take as long as all ingestion."""

    def __init__(self, signs: Iterable[str]) -> None:
        self._signs = _compiled("|".join(signs))

    def catches(self, encoded: bytes) -> bool:
        return self._signs.Match(encoded) is not None


@lru_cache(maxsize=16)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 64 * 2**20
    signs = re2.Set.SearchSet(options)
    signs.Add(pattern.encode())
    signs.Compile()
    return signs


def sign_of(literal: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in literal)
