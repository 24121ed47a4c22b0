"""The order in which an agent's versions came."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_SEEN_WITHIN = 10  # A version that is running shows itself within this many of its usual gaps between runs.


class Release(NamedTuple):
    version: str | None
    runs: int
    first_ms: float
    last_ms: float


def in_order(releases: Iterable[Release]) -> list[Release]:
    """By their first runs. Of two that both ran from the start, the lower number comes first."""
    ordered: list[Release] = []
    for release in sorted(releases, key=lambda one: (one.first_ms, _numbered(one))):
        place = len(ordered)
        while place and _came_before(release, ordered[place - 1]):
            place -= 1
        ordered.insert(place, release)
    return ordered


def _came_before(seen_later: Release, other: Release) -> bool:
    gap = (seen_later.last_ms - seen_later.first_ms) / seen_later.runs
    began_together = seen_later.first_ms <= min(other.last_ms, other.first_ms + _SEEN_WITHIN * gap)
    return began_together and _numbered(seen_later) < _numbered(other)


def _numbered(release: Release) -> list[str]:
    return [part.zfill(20) for part in re.findall(r"\d+|\D+", release.version or "")]
