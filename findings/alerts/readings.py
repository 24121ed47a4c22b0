"""What the runs in a rule's window say."""

from datetime import datetime
from typing import Literal, NamedTuple

from ...analysis.experiments.phrases import percent
from ...analysis.experiments.report import Rate
from ...analysis.stats.groups import CRASHED, score_rates, time_text
from ...analysis.stats.versions import outdated_scores
from ...model.values import to_nanos
from ...model.wording import counted
from ...store import fields
from ...store.aggregates import Count, Statistic
from ...store.base import Store
from ...store.conditions import AllOf, Condition, Equals, Exists, Not, Range
from ...store.fields import RUN_FIELDS
from ...store.query import both, clause, of_production
from .rules import AlertRule

# `near` is within the limit, by less than a tenth.
Level = Literal["bad", "near", "good", "too_few_runs"]

_LATEST_ARRIVAL_MS = 3_600_000  # After a run's end. One that comes later still is history, as in an import.
_MARGIN = 0.1
_SLOWEST_OF = 20  # The 95th percentile is above a limit if more than one run in this many is.


class Reading(NamedTuple):
    level: Level
    text: str
    where: str  # The query for the runs to look at.


def rule_query(store: Store, rule: AlertRule) -> str:
    return of_production(rule.where, store.charted_attributes)


def window_start_ms(rule: AlertRule, now: datetime) -> int:
    return to_nanos(now) // 10**6 - rule.window_ms


def ended_lately(rule: AlertRule, now: datetime) -> str:
    """A run whose end is unknown goes by its start."""
    since = time_text(window_start_ms(rule, now) - _LATEST_ARRIVAL_MS)
    return f'ended_at:>="{since}" OR time:>="{since}"'


def window_query(store: Store, rule: AlertRule, now: datetime) -> str:
    """The runs that arrived in the window, however long they took. An import of old runs does not count."""
    arrived = f'received_at:>="{time_text(window_start_ms(rule, now))}"'
    ended = () if rule.when == "silence" else ("complete:true", ended_lately(rule, now))
    return both(rule_query(store, rule), arrived, *ended)


def status_field(score: str | None) -> fields.Field:
    """Of the score with this name, or else of the run's verdict."""
    return fields.Field("status", "keyword", score=score) if score else RUN_FIELDS["verdict"]


def outcomes(store: Store, where: Condition, score: str | None) -> Rate:
    """Of the score with this name, or else of the runs' verdicts. Only evaluators' newest versions count."""
    if score:
        return score_rates(store, where, ()).get((), {}).get(score, Rate())
    statuses = ("pass", "fail", "error")
    current = AllOf((where, *map(Not, outdated_scores(store, where).values())))
    (found,) = store.aggregate(current, (), [Count(Equals(status_field(None), one)) for one in statuses])
    return Rate.model_validate(dict(zip(statuses, found.values, strict=True)))


def read(store: Store, rule: AlertRule, now: datetime) -> Reading:
    """For every kind of rule but `finding` and `scoring`."""
    query = window_query(store, rule, now)
    where, during = store.parse(query), f"in the last {rule.window}"
    if rule.when == "silence":
        runs = store.count_runs(where)
        return Reading(
            "good" if runs else "bad", f"{counted(runs, 'run')} arrived {during}", rule_query(store, rule)
        )
    if rule.when == "spending":
        cost = RUN_FIELDS["usage.cost_usd"]
        ((_, _, (spent, unknown)),) = store.aggregate(
            where, (), [Statistic("sum", cost), Count(Not(Exists(cost)))]
        )
        text = f"${spent or 0:,.2f} was spent {during}, and the limit is ${rule.limit:,.2f}"
        text += f"; the cost of {counted(unknown, 'run')} is unknown" if unknown else ""
        return Reading(_level(spent or 0, rule.limit), text, query)
    errors_note = ""
    if rule.when == "p95_latency":
        took = RUN_FIELDS["duration_ms"]
        above = [Count(Range(took, (("gt", limit),))) for limit in (rule.limit, rule.limit * (1 - _MARGIN))]
        ((_, _, (runs, slow, nearly_slow)),) = store.aggregate(where, (), [Count(Exists(took)), *above])
        found = Reading(
            "bad" if slow * _SLOWEST_OF > runs else "near" if nearly_slow * _SLOWEST_OF > runs else "good",
            f"{_part(slow, runs)} took more than {rule.limit:,.10g} ms {during}, and the limit is 5%",
            both(query, f"duration_ms:>{rule.limit:.10g}"),
        )
    elif rule.when == "error_rate":
        ((_, runs, (crashes,)),) = store.aggregate(where, (), [Count(CRASHED)])
        found = Reading(
            _level(crashes / max(1, runs), rule.limit),
            f"{_part(crashes, runs)} crashed or timed out {during}, and the limit is {percent(rule.limit)}",
            both(query, "NOT status:ok"),
        )
    else:
        rate = outcomes(store, where, rule.score)
        runs = rate.passed + rate.failed
        errors_note = f"; {counted(rate.error, 'run')} could not be scored" if rate.error else ""
        text = f"{_part(rate.passed, runs)} passed" + f" {rule.score}" * bool(rule.score)
        text += f" {during}, and the limit is {percent(rule.limit)}{errors_note}"
        failing = clause(f"scores.{rule.score}.status" if rule.score else "verdict", "fail")
        found = Reading(_level(rate.failed / max(1, runs), 1 - rule.limit), text, both(query, failing))
    if runs < rule.enough_runs:
        text = f"{runs:,} of the {counted(rule.enough_runs, 'run')} needed {during}{errors_note}"
        return Reading("too_few_runs", text, query)
    return found


def _part(some: int, runs: int) -> str:
    return f"{some:,} of {counted(runs, 'run')} ({percent(some / max(1, runs))})"


def _level(value: float, limit: float) -> Level:
    value, limit = round(value, 9), round(limit, 9)
    return "bad" if value > limit else "near" if value > limit * (1 - _MARGIN) else "good"
