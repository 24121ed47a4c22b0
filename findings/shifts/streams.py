"""Which agents' runs are searched for shifts, and when."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...analysis.changes.releases import Release, in_order
from ...analysis.changes.samples import HOUR_MS, real_environments
from ...model.values import digest
from ...store.aggregates import Statistic
from ...store.base import Store
from ...store.fields import RUN_FIELDS
from ...store.records import StoredDocument
from .search import Search
from .shift import WATCHED, Shift

_LAST_SEARCHES = ("meta", "shift_searches")
_FEWEST_RUNS = 16
# An agent is searched again after a hundredth more runs, after this many, or after an hour of them.
_MOST_UNSEARCHED = 200

_Stream = tuple[str | None, str | None]  # An agent in an environment.


class _Searched(NamedTuple):
    runs: int
    last_ms: float
    enrichment: float  # The mean. A rebuild raises it.
    keys: list[str]


def find_shifts(store: Store, known: Sequence[Shift]) -> list[Shift]:
    """All shifts of production's complete runs. One that is `known` keeps its key."""
    streams, enrichments = _streams(store)
    stored = store.get_document(*_LAST_SEARCHES)
    last, searched, found = stored.body if stored else {}, {}, []
    for stream, releases in streams.items():
        own = [shift for shift in known if (shift.agent, shift.environment) == stream]
        name, runs = digest(stream), sum(release.runs for release in releases)
        now = _Searched(runs, max(one.last_ms for one in releases), enrichments[stream] / runs, _keys(own))
        if name in last and _is_current(_Searched(*last[name]), now):
            searched[name] = last[name]
        elif runs >= _FEWEST_RUNS:
            versions = [release.version for release in in_order(releases)]
            own = Search(store, *stream, versions, _label(stream, list(streams))).shifts(own)
            searched[name] = list(now._replace(keys=_keys(own)))
        found += own
    if searched != last:
        store.put_document(StoredDocument(*_LAST_SEARCHES, searched))
    return found


def _streams(store: Store) -> tuple[dict[_Stream, list[Release]], dict[_Stream, float]]:
    by, time = [RUN_FIELDS[name] for name in ("agent", "environment", "version")], RUN_FIELDS["time"]
    measures = [Statistic("min", time), Statistic("max", time), Statistic("sum", RUN_FIELDS["enrichment"])]
    releases: defaultdict[_Stream, list[Release]] = defaultdict(list)
    enrichments: defaultdict[_Stream, float] = defaultdict(float)
    environments = defaultdict(set)
    for (agent, environment, version), runs, (first, last, enriched) in store.aggregate(
        WATCHED, by, measures
    ):
        releases[agent, environment].append(Release(version, runs, first, last))
        enrichments[agent, environment] += enriched or 0
        environments[agent].add(environment)
    real = {agent: real_environments(own) for agent, own in environments.items()}
    return {stream: own for stream, own in releases.items() if stream[1] in real[stream[0]]}, enrichments


def _keys(shifts: Sequence[Shift]) -> list[str]:
    return sorted(shift.key for shift in shifts)


def _is_current(last: _Searched, now: _Searched) -> bool:
    return (
        (last.keys, last.enrichment) == (now.keys, now.enrichment)
        and abs(now.runs - last.runs) <= min(now.runs // 100, _MOST_UNSEARCHED)
        and now.last_ms - last.last_ms < HOUR_MS
    )


def _label(stream: _Stream, streams: list[_Stream]) -> str:
    """As much of the agent's name and environment as tells it from the others."""
    agent, environment = stream
    has_others = any(other != agent for other, _ in streams)
    runs_elsewhere = sum(other == agent for other, _ in streams) > 1
    return " in ".join(filter(None, [agent if has_others else None, environment if runs_elsewhere else None]))
