"""A run's metadata as a list of `key=value` texts, so that any key can be queried and none adds a field."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from ..model.values import as_text

MOST_PAIRS = 200
_MOST_VISITED = 10 * MOST_PAIRS
NOT_INDEXED = "system_prompt"


def pair_prefix(key: str) -> str:
    return key.replace("%", "%25").replace("=", "%3D") + "="


def metadata_pairs(metadata: Mapping[str, Any]) -> list[str]:
    """Nested keys are joined by dots, and each item of a list is a value. Outer keys come first."""
    return list(islice(_pairs(metadata), MOST_PAIRS))


def _pairs(metadata: Mapping[str, Any]) -> Iterator[str]:
    waiting = deque(item for item in metadata.items() if item[0] != NOT_INDEXED)
    for _ in range(_MOST_VISITED):
        if not waiting:
            return
        key, value = waiting.popleft()
        if isinstance(value, dict):
            waiting += ((f"{key}.{inner}", item) for inner, item in islice(value.items(), MOST_PAIRS))
        elif isinstance(value, list):
            waiting += ((key, item) for item in value[:MOST_PAIRS])
        elif value is not None:
            yield pair_prefix(key) + as_text(value)
