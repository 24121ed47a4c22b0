"""A rule's queue of complete runs: which of them it scores now, later or never."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ...model.clock import Clock
from ...model.run import stored_scores
from ...model.values import to_nanos
from ...store.base import Store
from ...store.conditions import EVERYTHING, PRODUCTION, AllOf, AnyOf, Equals, Exists, Not, Range
from ...store.fields import RUN_FIELDS
from ...store.queues import Reader, is_scored_live
from ...store.records import Build, Marker
from ..due import due_scores
from ..reevaluation.selection import is_sampled
from .rules import LiveRule

_SECOND = 10**9
LOOK_BACK = 7 * 86_400 * _SECOND
_FIRST_RETRY = 5 * _SECOND
_IDS_IN_A_QUERY = 200


class Backlog:
    def __init__(self, store: Store, rule: LiveRule, since_ns: int, clock: Clock) -> None:
        """Opens the queue, for the runs that were received since then."""
        self._store, self._rule, self._clock = store, rule, clock
        self._began_ns = now = to_nanos(clock.now())
        self._since_ns = max(since_ns, now - LOOK_BACK)
        self._where = store.parse(rule.where)
        received = Range(RUN_FIELDS["received_at"], (("gte", self._since_ns // 10**6),))
        missed = AllOf((received, PRODUCTION, Not(Exists(RUN_FIELDS["experiment"])), self._where))
        store.open_queue(rule.queue, Reader(self._since_ns, now + LOOK_BACK, rule.reads_scores), missed)
        # A start may have mended the judge, so errors do not wait for their turn.
        while waiting := store.pending(2**63 - 1, 5000, now + _FIRST_RETRY, queue=rule.queue):
            store.mark([marker.trace_id for marker in waiting], rule.queue, now)

    def take(self, most: int) -> tuple[list[Marker], bool]:
        """The markers of runs to score now, and whether the queue had any that were due."""
        store, queue, now = self._store, self._rule.queue, to_nanos(self._clock.now())
        if not (markers := store.pending(now, min(most, _IDS_IN_A_QUERY), queue=queue)):
            return [], False
        due = self._due_times([marker.trace_id for marker in markers])
        self._put_off(markers, {run_id: at for run_id, at in due.items() if at > now}, keep=due.keys())
        return [marker for marker in markers if due.get(marker.trace_id, now + 1) <= now], True

    def note_done(self, markers: Sequence[Marker], *, had_errors: bool) -> None:
        """Only errors stay in the queue. An evaluator that gives no score is not asked again."""
        due = self._due_times([marker.trace_id for marker in markers]) if had_errors else {}
        self._put_off(markers, {run_id: at for run_id, at in due.items() if at})

    def _put_off(self, markers: Sequence[Marker], later: dict[str, int], keep: Collection[str] = ()) -> None:
        """Clears the markers that are neither put off nor kept."""
        by_time: defaultdict[int, list[str]] = defaultdict(list)
        for run_id, at in later.items():
            by_time[at - at % _SECOND + _SECOND].append(run_id)
        for at, run_ids in by_time.items():
            self._store.mark(run_ids, self._rule.queue, at)
        done = [marker for marker in markers if marker.trace_id not in later and marker.trace_id not in keep]
        self._store.clear(done, self._rule.queue)

    def _due_times(self, run_ids: Sequence[str]) -> dict[str, int]:
        """Of the runs that the rule has work for. One whose trace is marked is looked at again soon."""
        wanted = {run_id for run_id in run_ids if is_sampled(run_id, self._rule.sample)}
        soon = to_nanos(self._clock.now()) + _SECOND
        unsettled = {marker.trace_id: soon for marker in self._store.markers(wanted)}
        wanted -= unsettled.keys()
        if wanted and self._where != EVERYTHING:
            self._store.refresh_runs()
            these = AnyOf(tuple(Equals(RUN_FIELDS["id"], run_id) for run_id in wanted))
            wanted = set(self._store.run_ids(AllOf((these, self._where))))
        builds = self._store.read_builds(wanted, content=True).values()
        return unsettled | {build.id: at for build in builds if (at := self._due_at(build)) is not None}

    def _due_at(self, build: Build) -> int | None:
        """A changed rule leaves scored runs alone. An error waits twice the run's age at the last try."""
        if not (run := build.run) or not is_scored_live(run) or build.received_ns < self._since_ns:
            return None
        times = []
        for evaluator, reason in due_scores(run, self._rule.evaluators):
            score = stored_scores(run).get(evaluator.name)
            if not score or reason == "stale":
                times.append(0)
            elif score.status == "error" and score.scored_at:
                tried = to_nanos(score.scored_at)
                wait = max(_FIRST_RETRY, 2 * (tried - build.received_ns))
                times.append(0 if tried < self._began_ns else tried + wait)
        return min(times, default=None)
