"""Runs counted and summed in groups, by any fields and by period."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from ...model import statistics
from ...model.errors import BadInput
from ...model.statistics import PassCount
from ...model.values import from_nanos
from ...project.project import Project
from ...store import fields
from ...store.aggregates import Count, Grouping, Measure, Periods, Statistic
from ...store.base import Store
from ...store.conditions import EVERYTHING, OF_LAUNCHES, AllOf, Condition, Equals, Exists, Not, Range
from ...store.fields import RUN_FIELDS, SCORE_OUTCOMES
from ...store.model_shares import SHARED
from ...store.query import both, clause, named_field, of_production
from ...store.query_values import length_ms
from ..experiments.report import Rate
from .spending import Key, Spending, spending
from .versions import Outdated, outdated_scores

PERIOD = "time"  # The name of a group's period.
CRASHED = Not(Equals(RUN_FIELDS["status"], "ok"))

_MOST_FIELDS = 4
_FIRST_MONDAY_MS = 4 * 86_400_000
_SAID_OTHERWISE = {"model": "models", "user": "user_id"}
_DURATION, _CASE, _CONVERSATION = (RUN_FIELDS[name] for name in ("duration_ms", "case_id", "conversation_id"))

# Runs that resemble each other: the trials of a case, or else the turns of a conversation.
CLUSTERS = ((_CASE, Exists(_CASE)), (_CONVERSATION, AllOf((Not(Exists(_CASE)), Exists(_CONVERSATION)))))


class Latency(BaseModel):
    p50: float | None = None
    p95: float | None = None


class GroupStats(BaseModel):
    """Sums are over the runs in which the figure is known, and `unknown` counts the others."""

    group: dict[str, Any]
    runs: int = 0
    errors: int = 0  # Crashes and time-outs.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    latency_ms: Latency = Field(default_factory=Latency)
    scores: dict[str, Rate] = Field(default_factory=dict)
    unknown: dict[str, int] = Field(default_factory=dict)
    where: str = ""  # The query for its runs.


def stats(
    project: Project, where: str | None = None, *, by: Sequence[str] = (), every: str | None = None
) -> list[GroupStats]:
    """The matching runs, in a group for each value of the fields and each period.

    A run with several tools, tags or models is in the group of each. By model, tokens and cost are those of
    that model's calls. Launches and quick runs count only if `where` or `by` asks for them.
    """
    return first_stats(project, where, by, every)[0]


def first_stats(
    project: Project, where: str | None, by: Sequence[str], every: str | None, most: int | None = None
) -> tuple[list[GroupStats], int]:
    """As `stats`, but it works out only the first `most` groups. It also gives the number of the others."""
    store = project.store
    named, where = named_groupings(store, by, period_of(every)), production_by(store, where, by)
    condition, groupings = store.parse(where), list(named.values())
    keys = [group.key for group in store.groups(condition, groupings, ())] if most and named else []
    outdated = outdated_scores(store, condition)
    if not most or len(keys) <= most:
        return _stats(store, where, condition, named, outdated), 0
    first = heapq.nsmallest(most, keys, key=lambda key: [(value is None, value) for value in key])
    bounds = (_up_to(grouping, values) for grouping, *values in zip(groupings, *first, strict=True))
    return _stats(store, where, AllOf((condition, *bounds)), named, outdated, set(first)), len(keys) - most


def period_of(every: str | None) -> Periods | None:
    return None if every is None else Periods(_FIRST_MONDAY_MS, length_ms(every, "--every"))


def production_by(store: Store, where: str | None, by: Sequence[str]) -> str | None:
    """The query without launches and quick runs, unless it or a field to group by asks for them."""
    is_asked = any(grouping_field(store, name) in OF_LAUNCHES for name in by)
    return where if is_asked else of_production(where, store.charted_attributes)


def _up_to(grouping: Grouping, values: Sequence[Any]) -> Condition:
    """Holds for all runs of the groups with these values, and for as few others as a range can."""
    if isinstance(grouping, Periods):
        return Range(RUN_FIELDS["time"], (("lt", max(values) + grouping.length_ms),))
    if None in values or grouping.kind == "boolean" or grouping == RUN_FIELDS["models"]:
        return EVERYTHING
    if prefix := grouping.prefix:
        return Range(replace(grouping, prefix=""), (("gte", prefix), ("lte", prefix + max(values))))
    return Range(grouping, (("lte", max(values)),))


def named_groupings(store: Store, by: Sequence[str], period: Periods | None = None) -> dict[str, Grouping]:
    named: dict[str, Grouping] = {PERIOD: period} if period else {}
    named |= {name: grouping_field(store, name) for name in by}
    if len(set(named.values())) < len(named):
        raise BadInput(f"--by names one field twice: {', '.join(by)}")
    if len(by) > _MOST_FIELDS:
        raise BadInput(f"runs can be grouped by at most {_MOST_FIELDS} fields")
    return named


def stats_of(store: Store, where: str | None, by: Sequence[str], outdated: Outdated) -> list[GroupStats]:
    """Of exactly the runs that `where` finds."""
    return _stats(store, where, store.parse(where), named_groupings(store, by), outdated)


def _stats(
    store: Store,
    where: str | None,
    condition: Condition,
    named: dict[str, Grouping],
    outdated: Outdated,
    only: Collection[Key] | None = None,
) -> list[GroupStats]:
    groupings = list(named.values())
    measures: tuple[Measure, ...] = (
        Count(CRASHED),
        Count(Not(Exists(_DURATION))),
        *(Statistic(p, _DURATION) for p in ("p50", "p95")),
    )
    found: dict[Key, GroupStats] = {}
    for key, runs, (errors, untimed, p50, p95) in store.aggregate(condition, groupings, measures):
        if only is None or key in only:
            latency, unknown = Latency(p50=p50, p95=p95), {"latency_ms": untimed}
            found[key] = GroupStats(group={}, runs=runs, errors=errors, latency_ms=latency, unknown=unknown)
    for key, spent in spending(store, condition, groupings).items():
        if only is None or key in only:
            _add_spending(found.setdefault(key, GroupStats(group={}, runs=spent.runs)), spent)
    for key, rates in score_rates(store, condition, groupings, outdated).items():
        if group := found.get(key):  # A run may have come since the first count.
            for rate in rates.values():
                counted = rate.passed + rate.failed + rate.error + rate.skipped + rate.stale
                rate.missing = max(0, group.runs - counted)
            group.scores = rates
    for key, group in found.items():
        group.group = {name: shown_value(named[name], value) for name, value in zip(named, key, strict=True)}
        group.where = both(
            where, *(group_query(name, named[name], value) for name, value in zip(named, key, strict=True))
        )
    return list(found.values())


def busiest(
    store: Store, where: str | None, name: str, most: int
) -> tuple[list[GroupStats], GroupStats | None]:
    """The groups with the most runs, largest first. If there are more, also one for all other runs."""
    field, condition = grouping_field(store, name), store.parse(where)
    largest = heapq.nlargest(most + 1, store.groups(condition, [field], ()), lambda group: group.runs)
    outdated = outdated_scores(store, condition)
    values = [group.key[0] for group in largest[:most]]
    named = (
        " OR ".join(f"({group_query(name, field, value)})" for value in values)
        if len(largest) > most
        else None
    )
    groups = [
        one
        for one in stats_of(store, both(where, named), [name], outdated)
        if not named or one.group[name] in values
    ]
    for group in groups:
        group.where = both(where, group_query(name, field, group.group[name]))
    rest = stats_of(store, both(where, f"NOT ({named})"), (), outdated)[0] if named else None
    return sorted(groups, key=lambda group: -group.runs), rest


def grouping_field(store: Store, name: str) -> fields.Field:
    """Raises BadInput for a name that runs cannot be grouped by."""
    field = named_field(_SAID_OTHERWISE.get(name, name), store.charted_attributes, store.warn_of_earlier_runs)
    if field.kind == "time":
        raise BadInput(f"{name} is a time: group by period with --every, such as --every 1d")
    if field.kind == "text":
        raise BadInput(
            f"{name} is free text, and cannot be grouped by; `spanjudge findings list` groups errors"
        )
    if field.score is not None:
        raise BadInput(f"every group shows its scores; group by scores.{field.score}.category, or by verdict")
    return field


def score_rates(
    store: Store, where: Condition, by: Sequence[Grouping], outdated: Outdated | None = None
) -> dict[Key, dict[str, Rate]]:
    """Each group's scores, with intervals that count a case or a conversation once.

    A stale score is counted as stale alone, and is no part of the rate. Nor is one by an older version of its
    evaluator. `outdated` says which those are, if more runs than these decide it.
    """
    outdated = outdated_scores(store, where) if outdated is None else outdated
    scored = AllOf((where, Exists(RUN_FIELDS["verdict"])))
    counts: defaultdict[tuple[Key, str], Counter[str]] = defaultdict(Counter)
    for key, name, status, runs in _outcomes(store, scored, by, outdated):
        counts[key, name].update(dict.fromkeys((status, "fail") if status == "crashed" else (status,), runs))
    clusters: defaultdict[tuple[Key, str], list[PassCount]] = defaultdict(list)
    for field, clustered in CLUSTERS if counts else ():
        passes, trials = Counter[tuple[Key, str]](), Counter[tuple[Key, str]]()
        for key, name, status, runs in _outcomes(store, AllOf((scored, clustered)), [*by, field], outdated):
            if status in ("pass", "fail", "crashed"):
                trials[key, name] += runs
                passes[key, name] += runs * (status == "pass")
        for (key, name), size in (+trials).items():
            clusters[key[:-1], name].append(PassCount(passes[key, name], size))
    rates: defaultdict[Key, dict[str, Rate]] = defaultdict(dict)
    for (key, name), own in sorted(counts.items(), key=lambda item: item[0][1]):
        rate = rates[key][name] = Rate.model_validate(dict(own))
        if rate.passed + rate.failed:
            cases = with_single_runs(clusters[key, name], rate.passed, rate.failed)
            rate.pass_rate, rate.stderr, rate.interval = statistics.pass_rate(cases)
    return rates


def with_single_runs(clusters: list[PassCount], passed: int, failed: int) -> list[PassCount]:
    """The clusters, and one more for each run of the totals that is in none."""
    passes, trials = sum(one.passes for one in clusters), sum(one.trials for one in clusters)
    return clusters + [PassCount(1, 1)] * (passed - passes) + [PassCount(0, 1)] * (failed - trials + passes)


def _outcomes(
    store: Store, where: Condition, by: Sequence[Grouping], outdated: Outdated
) -> Iterator[tuple[Key, str, str, int]]:
    """Counts that add up to each group's runs by score and status. Those of older versions are taken back."""
    for only, selected in ((None, EVERYTHING), *outdated.items()):
        for key, runs, _ in store.groups(AllOf((where, selected)), [*by, SCORE_OUTCOMES], ()):
            name, _, status = (key[-1] or "").rpartition(": ")
            if only is None and name:
                yield key[:-1], name, status, runs
            elif only == name:
                yield from ((key[:-1], name, status, -runs), (key[:-1], name, "outdated", runs))


def _add_spending(group: GroupStats, spent: Spending) -> None:
    for name in SHARED:
        total = spent.sums.get(name)
        setattr(group, name, total if total is None or name == "cost_usd" else int(total))
        group.unknown[name] = spent.unknown[name]


def moment(milliseconds: float) -> datetime:
    return from_nanos(int(milliseconds) * 10**6)


def time_text(milliseconds: float) -> str:
    return moment(milliseconds).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def during(first_ms: float, end_ms: float) -> str:
    """The query for runs from the first time, and before the second."""
    return f'time:>="{time_text(first_ms)}" AND time:<"{time_text(end_ms)}"'


def shown_value(grouping: Grouping, value: Any) -> Any:
    return time_text(value).replace(".000", "") if isinstance(grouping, Periods) else value


def group_query(name: str, grouping: Grouping, value: Any) -> str:
    if isinstance(grouping, Periods):
        return during(value, value + grouping.length_ms)
    return clause(_SAID_OTHERWISE.get(name, name), value)
