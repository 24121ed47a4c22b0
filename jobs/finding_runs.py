"""Topics and questions, for `api`."""

import asyncio
from collections.abc import Callable

from ..findings.questions.reader import Hit
from ..findings.questions.search import Search, Searcher
from ..findings.topics.views import Topic, list_topics, update_topics
from ..project.project import Project
from .blocking import finish
from .notebook import ResultList


def topics(project: Project, *, where: str | None = None) -> list[Topic]:
    """Brings them up to date. The largest comes first. The first call downloads a model."""
    finish(asyncio.to_thread(update_topics, project, where))  # Writing titles needs an event loop of its own.
    return ResultList(topic for topic in list_topics(project.store, where) if topic.id)


def find_runs(
    project: Project,
    question: str,
    *,
    where: str | None = None,
    limit: int | None = None,
    max_cost_usd: float | None = None,
    dry_run: bool = False,
    keep: bool = False,
    on_hit: Callable[[Hit], None] = lambda hit: None,
) -> Search:
    """Has the judge's model read at most `limit` runs, the likeliest first. No verdict changes."""
    searcher = Searcher(
        project, question, where, limit=limit, max_cost_usd=max_cost_usd, dry_run=dry_run, keep=keep
    )
    return finish(searcher.run(on_hit))
