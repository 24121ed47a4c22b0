"""Runs counted over time and by experiment, without reading any of them."""

from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from ...model.score import ScoreStatus
from ...store.aggregates import Count, Group, Measure, Periods, Statistic
from ...store.base import Store
from ...store.conditions import EVERYTHING, AllOf, AnyOf, Condition, Equals, Exists, Not, Range
from ...store.fields import RUN_FIELDS
from .versions import Outdated, outdated_scores

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_ROUND_SECONDS = (
    *(1, 2, 5, 10, 15, 30),
    *(n * _MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * _HOUR for n in (1, 2, 3, 6, 12)),
    *(n * _DAY for n in (1, 2, 7, 14, 30, 90, 365, 3650, 100_000)),
)
_FEWEST_PERIODS, _MOST_PERIODS = 20, 48
_TIME = RUN_FIELDS["time"]
_VERDICTS = (*get_args(ScoreStatus), "stale", "outdated")
_MEASURES: tuple[Measure, ...] = (
    Count(Not(Equals(RUN_FIELDS["status"], "ok"))),
    Statistic("p50", RUN_FIELDS["duration_ms"]),
    Statistic("p95", RUN_FIELDS["duration_ms"]),
    Statistic("sum", RUN_FIELDS["usage.cost_usd"]),
    Count(Not(Exists(RUN_FIELDS["usage.cost_usd"]))),
)


@dataclass(slots=True)
class RunCounts:
    """Some runs, counted. SQLite's percentiles are exact, and OpenSearch estimates its own."""

    runs: int = 0
    errors: int = 0  # Runs whose status is not `ok`.
    verdicts: dict[str, int] = field(default_factory=dict)  # `outdated`: by an evaluator's older version.
    p50_ms: float | None = None
    p95_ms: float | None = None
    cost_usd: float | None = None  # Of the runs whose cost is known.
    unknown_cost: int = 0


class Timeline(NamedTuple):
    whole: RunCounts
    periods: list[RunCounts]


class ExperimentPart(NamedTuple):
    """The runs of one agent in one launch that have one verdict."""

    experiment: str
    experiment_id: str | None
    agent: str | None
    verdict: str | None
    runs: int
    last_ms: int


def time_range(store: Store, where: Condition = EVERYTHING) -> tuple[int, int] | None:
    """The `time` of the first and of the last run, in milliseconds since 1970."""
    (whole,) = store.aggregate(where, (), (Statistic("min", _TIME), Statistic("max", _TIME)))
    return (int(whole.values[0]), int(whole.values[1])) if whole.runs else None


def period_starts(first_ms: int, last_ms: int) -> range:
    """About 20 to 50 periods of a round length that cover these times."""
    step = next(s * 1000 for s in _ROUND_SECONDS if s * 1000 * _MOST_PERIODS >= last_ms - first_ms)
    return range(min(first_ms // step, last_ms // step - _FEWEST_PERIODS + 1) * step, last_ms + 1, step)


def timeline(store: Store, where: Condition, starts: range) -> Timeline:
    """The runs in each period. One begins at each of `starts`, in milliseconds, and lasts its step."""
    end = starts.start + starts.step * len(starts)
    during = AllOf((where, Range(_TIME, (("gte", starts.start), ("lt", end)))))
    measures = (*_MEASURES, *_verdict_counts(outdated_scores(store, during)))
    (whole,) = store.aggregate(during, (), measures)
    groups = store.aggregate(during, [Periods(starts.start, starts.step)], measures)
    periods = {group.key[0]: _counts(group) for group in groups}
    return Timeline(_counts(whole), [periods.get(start) or RunCounts() for start in starts])


def _verdict_counts(outdated: Outdated) -> list[Count]:
    """One for each of _VERDICTS. A run that an evaluator's older version scored has no verdict yet."""
    older = AnyOf(tuple(outdated.values()))
    current = (AllOf((Equals(RUN_FIELDS["verdict"], verdict), Not(older))) for verdict in _VERDICTS[:-1])
    return [*map(Count, current), Count(older)]


def experiment_parts(store: Store) -> list[ExperimentPart]:
    """Of every experiment that has runs, launched or imported."""
    by = [RUN_FIELDS[name] for name in ExperimentPart._fields[:4]]
    groups = store.aggregate(Exists(RUN_FIELDS["experiment"]), by, [Statistic("max", _TIME)])
    return [ExperimentPart._make((*group.key, group.runs, int(group.values[0]))) for group in groups]


def _counts(group: Group) -> RunCounts:
    errors, p50, p95, cost, unknown_cost, *runs = group.values
    verdicts = {verdict: count for verdict, count in zip(_VERDICTS, runs, strict=True) if count}
    return RunCounts(group.runs, errors, verdicts, p50, p95, cost, unknown_cost)
