"""What the runs in a rule's window say."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from ...model.values import to_nanos
from ...model.wording import counted
from ...project.findings import FINDING_FIELD, FindingRecord
from ...store import fields
from ...store.aggregates import Count, Statistic
from ...store.base import Store
from ...store.conditions import AllOf, Equals, Exists, Not
from ...store.fields import RUN_FIELDS
from ...store.query import both, clause
from ..phrases import percent
from ..stats import CRASHED, time_text
from .rules import AlertRule

# `near` is within the limit, by less than a tenth.
Level = Literal["bad", "near", "good", "too_few_runs"]

_LONGEST_RUN_MS = 3_600_000
_MARGIN = 0.1


class Reading(NamedTuple):
    level: Level
    text: str
    where: str  # The query for the runs to look at.


def window_query(rule: AlertRule, now: datetime) -> str:
    """By arrival, so that a long run counts. An import of old runs does not."""
    since = to_nanos(now) // 10**6 - rule.window_ms
    began = f'time:>="{time_text(since - _LONGEST_RUN_MS)}"' if rule.when != "silence" else None
    return both(rule.where, f'received_at:>="{time_text(since)}"', began)


def read(store: Store, rule: AlertRule, now: datetime) -> Reading:
    """For every kind of rule but `finding`."""
    query = window_query(rule, now)
    where, during = store.parse(query), f"in the last {rule.window}"
    if rule.when == "silence":
        runs = store.count_runs(where)
        return Reading(
            "good" if runs else "bad", f"{counted(runs, 'run')} arrived {during}", rule.where or ""
        )
    if rule.when == "spending":
        cost = RUN_FIELDS["usage.cost_usd"]
        ((_, _, (spent, unknown)),) = store.aggregate(
            where, (), [Statistic("sum", cost), Count(Not(Exists(cost)))]
        )
        text = f"${spent or 0:,.2f} was spent {during}, and the limit is ${rule.limit:,.2f}"
        text += f"; the cost of {counted(unknown, 'run')} is unknown" if unknown else ""
        return Reading(_level(spent or 0, rule.limit), text, query)
    if rule.when == "p95_latency":
        took = RUN_FIELDS["duration_ms"]
        ((_, _, (slow, runs)),) = store.aggregate(where, (), [Statistic("p95", took), Count(Exists(took))])
        text = f"the p95 latency of {counted(runs, 'run')} {during} is {slow or 0:,.0f} ms"
        text += f", and the limit is {rule.limit:,.0f} ms"
        found = Reading(_level(slow or 0, rule.limit), text, both(query, f"duration_ms:>{rule.limit:.0f}"))
    elif rule.when == "error_rate":
        ((_, runs, (errors,)),) = store.aggregate(where, (), [Count(CRASHED)])
        share = errors / max(1, runs)
        text = f"{errors:,} of {counted(runs, 'run')} ({percent(share)}) crashed or timed out {during}"
        found = Reading(
            _level(share, rule.limit),
            f"{text}, and the limit is {percent(rule.limit)}",
            both(query, "NOT status:ok"),
        )
    else:
        status = fields.Field("status", "keyword", score=rule.score) if rule.score else RUN_FIELDS["verdict"]
        stale = Equals(fields.Field("stale", "boolean", score=rule.score), True)
        current = AllOf((where, Not(stale))) if rule.score else where
        ((_, _, (passed, failed)),) = store.aggregate(
            current, (), [Count(Equals(status, s)) for s in ("pass", "fail")]
        )
        runs = passed + failed
        text = f"{passed:,} of {counted(runs, 'run')} ({percent(passed / max(1, runs))}) passed"
        text += f" {rule.score}" * bool(rule.score) + f" {during}, and the limit is {percent(rule.limit)}"
        failing = clause(f"scores.{rule.score}.status" if rule.score else "verdict", "fail")
        found = Reading(_level(failed / max(1, runs), 1 - rule.limit), text, both(query, failing))
    if runs < rule.enough_runs:
        return Reading(
            "too_few_runs", f"{runs:,} of the {counted(rule.enough_runs, 'run')} needed {during}", query
        )
    return found


def fresh_findings(
    store: Store, rule: AlertRule, records: dict[str, FindingRecord], now: datetime
) -> Iterator[tuple[FindingRecord, Reading]]:
    """The open findings that first appeared, or were reopened, within the window."""
    since_ms = to_nanos(now) // 10**6 - rule.window_ms
    recent = AllOf((store.parse(window_query(rule, now)), Exists(FINDING_FIELD)))
    for (finding_id,), runs, _ in store.aggregate(recent, [FINDING_FIELD], ()):
        if not (record := records.get(finding_id)) or record.state != "open" or runs < rule.enough_runs:
            continue
        own = both(rule.where, clause("finding", finding_id))
        text = f"{counted(runs, 'run')} in the last {rule.window}"
        if record.reopened and to_nanos(record.reopened.at) // 10**6 >= since_ms:
            yield record, Reading("bad", f"it is back after it was resolved: {text}", own)
        elif not store.count_runs(store.parse(both(own, f'time:<"{time_text(since_ms - _LONGEST_RUN_MS)}"'))):
            yield record, Reading("bad", f"it is new: {text}", own)


def _level(value: float, limit: float) -> Level:
    value, limit = round(value, 9), round(limit, 9)
    return "bad" if value > limit else "near" if value > limit * (1 - _MARGIN) else "good"
