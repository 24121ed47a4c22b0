"""The runs that a rule owes scores. They are found by a query, so nothing can be lost with a process.

Recent runs are looked for often. A slower sweep over the last days finds what was built late, what came
while no collector ran, and the errors that are due another try.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from ...model.batches import batches
from ...model.clock import Clock
from ...model.diagnosis import DIAGNOSIS
from ...model.run import stored_scores
from ...model.score import Score
from ...model.values import to_nanos
from ...store.base import Store
from ...store.conditions import PRODUCTION, AllOf, AnyOf, Condition, Equals, Exists, Not, Range
from ...store.fields import RUN_FIELDS, Field
from ...store.records import Build, Version
from ..owed import owed_scores
from ..reevaluation.selection import FAILED, is_sampled
from .rules import LiveRule

SECOND = 10**9
LOOK_BACK = 7 * 86_400 * SECOND
_RECENT = 60 * SECOND
_FIRST_RETRY = 5 * SECOND
_LEAST_SWEEP_PAUSE, _LONGEST_SWEEP_PAUSE = 5.0, 900.0
_PAUSE_PER_SECOND_SWEPT = 50
_MOST_REMEMBERED = 20_000


class Offer(NamedTuple):
    run_id: str
    version: Version | None


class Backlog:
    def __init__(self, store: Store, rule: LiveRule, settle: float, clock: Clock) -> None:
        self._store, self._rule, self._settle_ns = store, rule, int(settle * SECOND)
        self._clock, self._began_ns = clock, to_nanos(clock.now())
        self._sweep: Iterator[Offer] | None = None
        self._swept_seconds = self._next_sweep = 0.0
        self._done: OrderedDict[Offer, None] = OrderedDict()

    def take(self, since_ns: int, most: int) -> list[Offer]:
        """At most `most` recent runs and as many older ones, of those received since then."""
        until = to_nanos(self._clock.now()) - self._settle_ns
        recent = self._owed(max(since_ns, until - _RECENT), until, with_errors=False)
        offers = list(islice(self._due(recent, most), most))
        began = self._clock.monotonic()
        if not self._sweep and began >= self._next_sweep:
            everything = self._owed(max(since_ns, until - LOOK_BACK), until, with_errors=True)
            self._sweep, self._swept_seconds = self._due(everything, most), 0.0
        if self._sweep:
            offers += (older := list(islice(self._sweep, most)))
            self._swept_seconds += self._clock.monotonic() - began
            if len(older) < most:
                pause = min(_LONGEST_SWEEP_PAUSE, _PAUSE_PER_SECOND_SWEPT * self._swept_seconds)
                self._sweep, self._next_sweep = None, self._clock.monotonic() + max(_LEAST_SWEEP_PAUSE, pause)
        return list({offer.run_id: offer for offer in offers}.values())

    def note_done(self, offers: Iterable[Offer]) -> None:
        """An evaluator may give no score at all, and the query would find such a run for ever."""
        self._done.update(dict.fromkeys(offers))
        while len(self._done) > _MOST_REMEMBERED:
            self._done.popitem(last=False)

    def _owed(self, since_ns: int, until_ns: int, *, with_errors: bool) -> Iterator[str]:
        """The runs that may be owed a score. It only spares `_due` from reading the others."""
        lacking: list[Condition] = []
        for evaluator in self._rule.evaluators:
            if evaluator.name == DIAGNOSIS:
                lacking.append(
                    AllOf((self._store.parse(FAILED), Not(Exists(RUN_FIELDS["diagnosis.category"]))))
                )
                continue
            status = Field("status", "keyword", score=evaluator.name)
            lacking += [Not(Exists(status)), Equals(Field("stale", "boolean", score=evaluator.name), True)]
            lacking += [Equals(status, "error")] if with_errors else []
        received = Range(RUN_FIELDS["received_at"], (("gte", since_ns // 10**6), ("lt", until_ns // 10**6)))
        production = (PRODUCTION, Not(Exists(RUN_FIELDS["experiment"])))
        where = AllOf((received, *production, self._store.parse(self._rule.where), AnyOf(tuple(lacking))))
        return (run_id for run_id in self._store.run_ids(where) if is_sampled(run_id, self._rule.sample))

    def _due(self, ids: Iterable[str], batch_size: int) -> Iterator[Offer]:
        for batch in batches(ids, batch_size):
            unsettled = {marker.trace_id for marker in self._store.markers(batch)}
            for build in self._store.read_builds(set(batch) - unsettled, content=True).values():
                offer = Offer(build.id, build.version)
                if offer not in self._done and self._is_due(build):
                    yield offer

    def _is_due(self, build: Build) -> bool:
        """A changed rule leaves scored runs alone. A run without its capture is still a connector's work."""
        if not (run := build.run) or run.gap("capture"):
            return False
        return any(
            reason in ("missing", "stale") or self._is_retried(stored_scores(run)[evaluator.name], build)
            for evaluator, reason in owed_scores(run, self._rule.evaluators)
        )

    def _is_retried(self, score: Score, build: Build) -> bool:
        """An error is retried after a restart, or after twice the run's age at the last try."""
        if score.status != "error" or not score.scored_at:
            return False
        tried = to_nanos(score.scored_at)
        wait = max(_FIRST_RETRY, 2 * (tried - build.received_ns))
        return tried < self._began_ns or to_nanos(self._clock.now()) >= tried + wait
