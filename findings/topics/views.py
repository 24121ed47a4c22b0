"""Topics as every front end shows them, and what people can change. Figures are counted from the runs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from ...access import audit
from ...analysis.experiments.report import Rate
from ...analysis.stats.groups import GroupStats, Latency, stats_of
from ...analysis.stats.overview import time_range
from ...analysis.stats.versions import outdated_scores
from ...model.batches import batches
from ...model.errors import BadInput
from ...model.wording import brief
from ...project.project import Project
from ...project.topics import (
    TOPIC_FIELD,
    change_topic,
    find_topic,
    has_topic,
    read_meanings,
    read_topics,
    topic_titles,
)
from ...store.aggregates import Count
from ...store.base import Store
from ...store.conditions import AllOf, AnyOf, Condition, Equals, Pattern, Wildcard, asks_for_launches
from ...store.fields import INNER_FIELDS, RUN_FIELDS, SIGNAL_FIELD
from ...store.query import of_production
from ...store.queues import FINDINGS
from ..views import Trend, trends
from .news import is_current, title_news
from .updating import TopicUpdater

APART = "(fits no topic)"

_TYPICAL, _LONGEST_NAME, _AT_ONCE = 3, 120, 200
_WENT_WRONG: tuple[Condition, ...] = (
    *(Equals(RUN_FIELDS["status"], status) for status in ("error", "timeout")),
    Equals(RUN_FIELDS["verdict"], "fail"),
    Pattern(INNER_FIELDS["annotations"], (SIGNAL_FIELD.prefix, Wildcard.ANY)),
)


class TypicalRequest(BaseModel):
    run_id: str
    text: str


class Topic(BaseModel):
    """`id` is None for the runs that fit no topic."""

    id: str | None
    title: str
    runs: int
    share: float  # Of all the runs that were asked about.
    trend: Trend
    news: Literal["new", "growing"] | None = None
    went_wrong: int  # The runs that crashed, failed a score or have a signal.
    errors: int
    scores: dict[str, Rate]
    signals: dict[str, int]
    cost_usd: float | None  # Of its runs whose cost is known.
    unknown_cost: int
    latency_ms: Latency
    typical: list[TypicalRequest] = Field(default_factory=list)
    where: str  # The query for its runs.


def update_topics(project: Project, where: str | None = None) -> None:
    """Raises BadInput without the `embeddings` extra, and Unreachable if the model cannot be fetched."""
    condition, updater = project.store.parse(where), TopicUpdater(project)
    updater.start()
    updater.catch_up(condition if asks_for_launches(condition) else None)
    if project.settings.findings.daily_title_budget_usd:
        from ..titles import write_titles

        write_titles(project)


def list_topics(store: Store, where: str | None = None) -> list[Topic]:
    """Of the matching runs, as far as they are placed. The largest first, and the runs that fit none last."""
    query = of_production(where, store.charted_attributes)
    condition, records, titles = store.parse(query), read_topics(store), topic_titles(store)
    if not records or not (times := time_range(store, condition)):
        return []
    groups = {
        g.group["topic"]: g for g in stats_of(store, query, ["topic"], outdated_scores(store, condition))
    }
    wrong = {
        g.key[0]: g.values[0] for g in store.groups(condition, [TOPIC_FIELD], [Count(AnyOf(_WENT_WRONG))])
    }
    signals: defaultdict[str | None, dict[str, int]] = defaultdict(dict)
    signalled = store.groups(AllOf((condition, _WENT_WRONG[-1])), [TOPIC_FIELD, SIGNAL_FIELD], ())
    for (topic_id, name), runs, _ in sorted(signalled, key=lambda group: -group.runs):
        signals[topic_id] |= {name: runs} if name else {}
    directions = trends(store, condition, list(groups), times, len(groups), TOPIC_FIELD)
    total, meanings = sum(group.runs for group in groups.values()), read_meanings(store, records)

    def view(topic_id: str | None, group: GroupStats) -> Topic:
        news = records[topic_id].news if topic_id in records else None
        seeds = meanings[topic_id].run_ids if topic_id in meanings else []
        return Topic(
            **{name: getattr(group, name) for name in ("runs", "errors", "scores", "cost_usd", "latency_ms")},
            id=topic_id,
            title=titles.get(topic_id, f"topic {topic_id}") if topic_id else APART,
            share=group.runs / total,
            trend=directions[topic_id],
            news=news.kind if news and is_current(news, times[1]) else None,
            went_wrong=wrong.get(topic_id, 0),
            signals=signals[topic_id],
            unknown_cost=group.unknown.get("cost_usd", 0),
            typical=_typical(store, group.where, seeds),
            where=group.where,
        )

    views = (view(topic_id, group) for topic_id, group in groups.items())
    return sorted(views, key=lambda one: (one.id is None, -one.runs, one.title))


def _typical(store: Store, where: str, seeds: Sequence[str]) -> list[TypicalRequest]:
    """Only of runs that match. If none of the most typical does, the newest stand in."""
    own, first = store.parse(where), seeds[: 4 * _TYPICAL]
    among = AllOf((own, AnyOf(tuple(Equals(RUN_FIELDS["id"], run_id) for run_id in first))))
    runs = sorted(store.find_runs(among), key=lambda run: first.index(run.id))
    texts = {brief(run.input, 200): run.id for run in runs or store.find_runs(own, limit=12) if run.input}
    return [TypicalRequest(run_id=run_id, text=text) for text, run_id in texts.items()][:_TYPICAL]


def rename_topic(project: Project, topic_id: str, title: str) -> str:
    """Gives its id. An empty title brings back the one that was learnt."""
    record, title = find_topic(project.store, topic_id), " ".join(title.split())
    if len(title) > _LONGEST_NAME or not title.isprintable():
        raise BadInput(f"a topic's title must be at most {_LONGEST_NAME} printable characters")
    change_topic(project.store, record.id, name=project.redactor.value(title) or None)
    title_news(project.store)
    audit.record(project.store, "topic.rename", record.id)
    return record.id


def merge_topics(project: Project, into: str, others: Sequence[str]) -> str:
    """Gives the id of `into`, which takes the others' runs, and all later ones like them."""
    store, target = project.store, find_topic(project.store, into).id
    if not (merged := {find_topic(store, other).id for other in others} - {target}):
        raise BadInput("name at least two different topics")
    for topic_id in merged:
        change_topic(store, topic_id, merged_into=target)
    store.refresh_runs()
    theirs = AnyOf(tuple(map(has_topic, merged)))
    TopicUpdater(project).queue(theirs)  # For those that a kill or another writer keeps from moving here.
    for ids in batches(store.run_ids(theirs), _AT_ONCE):
        builds = list(store.read_builds(ids, content=True).values())
        for build in builds:
            build.topic = target
        store.write_topics(builds)
        store.mark(ids, FINDINGS)
    store.refresh_runs()
    audit.record(store, "topic.merge", f"{' '.join(sorted(merged))} into {target}")
    return target
