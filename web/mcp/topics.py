"""The tools for what users ask, and for finding runs by their meaning."""

import asyncio
from typing import Annotated

from pydantic import Field

from ...findings.questions.search import Searcher
from ...findings.questions.similar import similar_runs
from ...findings.topics.updating import TopicUpdater
from ...findings.topics.views import list_topics
from ...project.project import Project
from .arguments import Limit, Start, Where
from .replies import paged


class TopicTools:
    def __init__(self, project: Project) -> None:
        self._project = project

    def topics(self, where: Where = "", start: Start = 0, limit: Limit = 20) -> str:
        """What users ask for, the commonest first, and how the agent does in each. Each has its query."""
        self._project.store.parse(where)
        (updater := TopicUpdater(self._project)).start()
        updater.catch_up()
        found = [
            dict(one) | {"trend": one.trend.direction} for one in list_topics(self._project.store, where)
        ]
        return paged({"total": len(found)}, "topics", found[start:], limit, lambda n: {"start": start + n})

    def similar_runs(self, run_id: str, where: Where = "", start: Start = 0, limit: Limit = 20) -> str:
        """The runs most like this one in request, answer and tool calls. No judge is asked."""
        found = similar_runs(self._project, run_id, where, start + limit + 1)
        return paged({}, "runs", found[start:], limit, lambda count: {"start": start + count})

    def find_runs(
        self,
        question: Annotated[str, Field(description="What to look for in a run, in plain words.")],
        where: Where = "",
        limit: Annotated[int, Field(ge=1, description="The most runs to read.")] = 100,
        max_cost_usd: Annotated[float | None, Field(ge=0, description="Default: 0.50.")] = None,
        dry_run: bool = False,
        start: Start = 0,
    ) -> str:
        """Has the judge's model read runs, which costs money. Gives quoted hits, and their frequency."""
        searcher = Searcher(
            self._project, question, where, limit=limit, max_cost_usd=max_cost_usd, dry_run=dry_run
        )
        search = asyncio.run(searcher.run())
        hits = sorted(search.hits, key=lambda hit: hit.id)
        head = {"summary": search.summary, "frequency": search.frequency}
        return paged(head, "hits", hits[start:], len(hits), lambda count: {"start": start + count})
