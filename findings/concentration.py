"""Where a finding is over-represented: in a version, a model, an agent, a tag, a user or a topic.

Evidence is the log of a likelihood ratio. By Chernoff's bound, chance gives evidence of E at most once in
e^E tries. A value is named only if its evidence passes what all the values and findings tried could reach
by chance, and still does once each stronger value is allowed for.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel, Field

from ..project.findings import FINDING_FIELD, has_finding
from ..project.topics import topic_titles
from ..store.aggregates import Count
from ..store.base import Store
from ..store.conditions import AllOf, AnyOf, Condition, Equals, Exists, Range
from ..store.fields import RUN_FIELDS
from ..store.query import both, clause

# By the names that are shown. Of values that explain equally well, the earlier field's is named.
FIELDS = {
    "agent": "agent",
    "version": "version",
    "model": "models",
    "tag": "tags",
    "user": "user_id",
    "topic": "topic",
}

_FALSE_ALARMS = 0.01
_LEAST_RUNS, _LEAST_RATIO, _MOST_TRIED, _MOST_NAMED = 3, 1.5, 8, 3
_TOLD_APART = math.log(20)


class Value(BaseModel):
    field: str
    value: str
    title: str | None = None  # Of a topic.


class Concentration(Value):
    """`runs` of the `of_runs` with this value have the finding. `rate_elsewhere` is that of the others."""

    runs: int
    of_runs: int
    rate: float
    rate_elsewhere: float
    cannot_tell_from: list[Value] = Field(default_factory=list)  # Nearly the same runs have these.
    where: str


class Share(NamedTuple):
    """Of `runs` runs, `hits` have the finding."""

    hits: int
    runs: int

    def minus(self, part: "Share") -> "Share":
        return Share(max(0, self.hits - part.hits), max(0, self.runs - part.runs))

    @property
    def rate(self) -> float:
        return min(1.0, self.hits / self.runs) if self.runs else 0.0


class Seen(NamedTuple):
    """A finding's first and last run, in milliseconds."""

    first: int
    last: int
    is_a_topic: bool = False  # Then it is in that topic by definition.


class _Suspect(NamedTuple):
    field: str
    value: str
    share: Share
    needed: float  # The evidence that chance does not reach.

    @property
    def condition(self) -> Condition:
        return Equals(RUN_FIELDS[FIELDS[self.field]], self.value)


def evidence(inside: Share, outside: Share) -> float:
    """That the rate is higher inside. 0 if it is not."""
    if not outside.runs or inside.rate <= outside.rate:
        return 0.0
    together = Share(inside.hits + outside.hits, inside.runs + outside.runs)
    return _likelihood(inside) + _likelihood(outside) - _likelihood(together)


def _likelihood(share: Share) -> float:
    return sum(
        n * math.log(n / share.runs) for n in (share.hits, share.runs - share.hits) if 0 < n < share.runs
    )


def concentrations(
    store: Store, among: Condition, findings: dict[str, Seen], tried: int, query: str | None
) -> dict[str, list[Concentration]]:
    """For findings that any of the runs `among` could have. `tried` counts the findings of all such calls."""
    runs, with_finding = store.count_runs(among), AllOf((among, Exists(FINDING_FIELD)))
    wholes = {key[0]: Share(hits, runs) for key, hits, _ in store.groups(with_finding, [FINDING_FIELD], ())}
    suspects: defaultdict[str, list[_Suspect]] = defaultdict(list)
    for name, stored in FIELDS.items():
        field = RUN_FIELDS[stored]
        grouped = store.groups(AllOf((with_finding, Exists(field))), [FINDING_FIELD, field], ())
        hits = {key: count for key, count, _ in grouped if count >= _LEAST_RUNS and key[0] in findings}
        wanted, totals, values = {value for _, value in hits}, {}, 0
        for (value,), count, _ in store.groups(AllOf((among, Exists(field))), [field], ()) if hits else ():
            values += count >= _LEAST_RUNS
            if value in wanted:
                totals[value] = count
        for (finding_id, value), count in hits.items():
            if name == "topic" and findings[finding_id].is_a_topic:
                continue
            needed = math.log(max(1, values) * len(FIELDS) * tried / _FALSE_ALARMS)
            suspect = _Suspect(name, value, Share(count, totals.get(value, count)), needed)
            rest = wholes.get(finding_id, suspect.share).minus(suspect.share)
            if evidence(suspect.share, rest) >= needed and suspect.share.rate >= _LEAST_RATIO * rest.rate:
                suspects[finding_id].append(suspect)
    return {
        finding_id: list(
            _Inquiry(store, among, finding_id, wholes[finding_id]).named(own, findings[finding_id], query)
        )
        for finding_id, own in suspects.items()
    }


class _Inquiry:
    """Weighs one finding's suspects against each other."""

    def __init__(self, store: Store, among: Condition, finding_id: str, whole: Share) -> None:
        self._store, self._among, self._id, self._whole = store, among, finding_id, whole
        self._share, self._repeats = cache(self._count), cache(self._count_repeats)

    def named(self, suspects: Sequence[_Suspect], seen: Seen, query: str | None) -> Iterator[Concentration]:
        # Rounded, so that the order of the fields decides between values that have the same runs.
        left = sorted(suspects, key=lambda one: -round(evidence(one.share, self._whole.minus(one.share)), 6))
        left = left[:_MOST_TRIED]
        period = Range(RUN_FIELDS["time"], (("gte", seen.first), ("lte", seen.last)))
        named: list[Condition] = []
        for place, suspect in enumerate(left):
            own = suspect.condition
            if len(named) == _MOST_NAMED or self._given(own, AnyOf(tuple(named))) < suspect.needed:
                continue
            # An outage is not the fault of the version that happened to be running.
            if self._given(own, period) < suspect.needed <= self._given(period, own):
                continue
            rivals = [
                Value(field=other.field, value=other.value)
                for other in left[place + 1 :]
                if other.field != suspect.field and self._given(own, other.condition) < _TOLD_APART
            ]
            named.append(own)
            yield Concentration(
                field=suspect.field,
                value=suspect.value,
                title=topic_titles(self._store).get(suspect.value) if suspect.field == "topic" else None,
                runs=suspect.share.hits,
                of_runs=suspect.share.runs,
                rate=suspect.share.rate,
                rate_elsewhere=self._whole.minus(suspect.share).rate,
                cannot_tell_from=rivals,
                where=both(query, clause("finding", self._id), clause(FIELDS[suspect.field], suspect.value)),
            )

    def _given(self, suspect: Condition, other: Condition) -> float:
        """The evidence against `suspect` among the runs with `other`, plus that among the runs without."""
        is_empty = other == AnyOf(())
        with_other = Share(0, 0) if is_empty else self._share(frozenset([other]))
        with_both = Share(0, 0) if is_empty else self._share(frozenset([suspect, other]))
        alone = self._share(frozenset([suspect])).minus(with_both)
        within = evidence(with_both, with_other.minus(with_both))
        outside = evidence(alone, self._whole.minus(with_other).minus(alone))
        return (within + outside) / self._repeats(suspect)

    def _count(self, conditions: frozenset[Condition]) -> Share:
        # As measures, because SQLite would fetch a period's runs one by one through its index.
        runs = AllOf(tuple(conditions))
        (found,) = self._store.aggregate(
            self._among, (), [Count(AllOf((has_finding(self._id), runs))), Count(runs)]
        )
        return Share(*found.values)

    def _count_repeats(self, suspect: Condition) -> float:
        """How many of its runs count as one. A conversation or case that fails once tends to fail again."""
        by = [RUN_FIELDS["case_id"], RUN_FIELDS["conversation_id"]]
        sizes, single = Counter[tuple[str | None, str | None]](), 0
        for (case, conversation), runs, _ in self._store.groups(
            AllOf((self._among, has_finding(self._id), suspect)), by, ()
        ):
            if case or conversation:
                sizes[(case, None) if case else (None, conversation)] += runs
            else:
                single += runs
        return max(1.0, (single + sum(size**2 for size in sizes.values())) / max(1, single + sizes.total()))
