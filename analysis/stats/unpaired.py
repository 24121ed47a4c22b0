"""Two sets of production runs, which share no cases."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from ...model import statistics
from ...model.errors import BadInput
from ...model.statistics import ClusterSum, Estimate, PassCount, Verdict, verdict_of
from ...model.wording import counted
from ...project.project import Project
from ...store.aggregates import Count, Measure, Statistic
from ...store.base import Store
from ...store.conditions import OPEN, AllOf, AnyOf, Condition, Exists, Not
from ...store.fields import RUN_FIELDS
from ...store.query import of_production
from ..changes.between import changes_between
from ..changes.change import Change
from ..experiments.comparison import ScoreComparison
from ..experiments.report import Rate
from .groups import CLUSTERS, CRASHED, GroupStats, stats_of
from .versions import outdated_scores

CAUTION = (
    "This is no controlled experiment: the two sides had other users, inputs and times, and any of those "
    "may be the cause of a difference."
)

_COST, _DURATION = RUN_FIELDS["usage.cost_usd"], RUN_FIELDS["duration_ms"]
_ALONE = (RUN_FIELDS["id"], AllOf(tuple(Not(Exists(field)) for field, _ in CLUSTERS)))


class ProductionSide(GroupStats):
    name: str  # Its query.
    conversations: int  # A case counts as one, and so does a run that is in neither.


class Difference(BaseModel):
    """A figure for each run, of which less is better. The difference is candidate less baseline."""

    verdict: Verdict = "cannot tell"
    baseline: float | None = None
    candidate: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None


class UnpairedComparison(BaseModel):
    paired: Literal[False] = False
    baseline: ProductionSide
    candidate: ProductionSide
    scores: dict[str, ScoreComparison]
    errors: Difference  # The share of runs that crashed or timed out.
    cost_usd: Difference  # The mean.
    latency_ms: Difference  # The mean.
    changes: list[Change]
    caution: str = CAUTION


class _Clusters(NamedTuple):
    errors: list[PassCount]
    costs: list[ClusterSum]
    durations: list[ClusterSum]


def compare_runs(project: Project, baseline_where: str, candidate_where: str) -> UnpairedComparison:
    """Compares the runs of two queries. Raises BadInput if either has none, or a run is in both."""
    store, queries = project.store, (baseline_where, candidate_where)
    selected = [of_production(query, store.charted_attributes) for query in queries]
    conditions = [store.parse(query) for query in selected]
    if shared := store.count_runs(AllOf(tuple(conditions))):
        raise BadInput(
            f"the baseline and the candidate share {counted(shared, 'run')}: narrow one of the queries"
        )
    old, new = clusters = [_clusters(store, condition) for condition in conditions]
    sides, outdated = [], outdated_scores(store, AnyOf(tuple(conditions)))
    for role, query, where, own in zip(("baseline", "candidate"), queries, selected, clusters, strict=True):
        if not own.errors:
            raise BadInput(f"no run in {store.name} matches the {role}, {where!r}")
        (whole,) = stats_of(store, where, (), outdated)
        sides.append(ProductionSide(**dict(whole), name=query, conversations=len(own.errors)))
    baseline, candidate = sides
    return UnpairedComparison(
        baseline=baseline,
        candidate=candidate,
        scores={
            name: _score(*(side.scores.get(name) or Rate(missing=side.runs) for side in sides))
            for name in sorted(baseline.scores | candidate.scores)
        },
        errors=_rate_change(statistics.pass_rate(old.errors), statistics.pass_rate(new.errors)),
        cost_usd=_mean_change(old.costs, new.costs),
        latency_ms=_mean_change(old.durations, new.durations),
        changes=changes_between(store, *(AllOf((side, Not(OPEN))) for side in conditions)),
    )


def _clusters(store: Store, where: Condition) -> _Clusters:
    found = _Clusters([], [], [])
    measures: list[Measure] = [Count(CRASHED)]
    for figure in (_COST, _DURATION):
        measures += (Statistic("sum", figure), Count(Exists(figure)))
    for field, clustered in (*CLUSTERS, _ALONE):
        for _, runs, values in store.groups(AllOf((where, clustered)), [field], measures):
            errors, cost, priced, duration, timed = values
            found.errors.append(PassCount(errors, runs))
            if priced:
                found.costs.append(ClusterSum(cost, priced))
            if timed:
                found.durations.append(ClusterSum(duration, timed))
    return found


def _score(baseline: Rate, candidate: Rate) -> ScoreComparison:
    found = ScoreComparison(baseline=baseline, candidate=candidate)
    known = [
        Estimate(rate.pass_rate, rate.stderr, rate.interval)
        for rate in (baseline, candidate)
        if rate.pass_rate is not None and rate.interval
    ]
    if len(known) == 2:
        found.difference, found.stderr, found.interval = change = statistics.rate_difference(*known)
        found.verdict = verdict_of(change.interval)
    return found


def _rate_change(before: Estimate, after: Estimate) -> Difference:
    return _change(before.value, after.value, statistics.rate_difference(before, after).interval)


def _mean_change(before: list[ClusterSum], after: list[ClusterSum]) -> Difference:
    old, new = (statistics.cluster_mean(side) if side else None for side in (before, after))
    return _change(old, new, statistics.mean_difference_interval(before, after))


def _change(old: float | None, new: float | None, interval: tuple[float, float] | None) -> Difference:
    return Difference(
        verdict=verdict_of((-interval[1], -interval[0])) if interval else "cannot tell",
        baseline=old,
        candidate=new,
        difference=None if old is None or new is None else new - old,
        interval=interval,
    )
