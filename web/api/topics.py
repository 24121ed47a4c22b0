"""Topics, questions about the runs, and similar runs."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict
from starlette.responses import StreamingResponse

from ...findings.questions.kept import KeptQuestion, drop_question, kept_questions
from ...findings.questions.reader import Hit
from ...findings.questions.search import Searcher
from ...findings.questions.similar import similar_runs
from ...findings.topics.updating import TopicUpdater
from ...findings.topics.views import Topic, list_topics, merge_topics, rename_topic
from ...model.errors import SpanjudgeError
from ..rules import as_told_to, needs
from .parameters import Limit, Selection, ThisGrant, ThisSite

router = APIRouter(prefix="/ui", include_in_schema=False, dependencies=[needs("viewer")])

_EDITOR = [needs("editor")]


class TopicList(BaseModel):
    topics: list[Topic]
    is_started: bool


class TopicChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str | None = None
    merge_into: str | None = None


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str
    where: str | None = None
    limit: int | None = None
    max_cost_usd: float | None = None
    dry_run: bool = False
    keep: bool = False


@router.get("/topics")
def read_topics(site: ThisSite, selection: Selection) -> TopicList:
    topics = list_topics(site.project.store, selection.query)
    return TopicList(topics=topics, is_started=TopicUpdater(site.project).is_wanted)


@router.post("/topics", dependencies=_EDITOR, status_code=204)
def start_topics(site: ThisSite) -> None:
    """`serve` does the rest in the background."""
    TopicUpdater(site.project).start()


@router.put("/topics/{topic_id}", dependencies=_EDITOR, status_code=204)
def change_topic(site: ThisSite, topic_id: str, change: TopicChange) -> None:
    if change.merge_into:
        merge_topics(site.project, change.merge_into, [topic_id])
    elif change.title is not None:
        rename_topic(site.project, topic_id, change.title)


@router.get("/similar-runs", dependencies=_EDITOR)  # It may download the model.
def read_similar_runs(site: ThisSite, selection: Selection, like: str, limit: Limit = 20) -> list[Hit]:
    return similar_runs(site.project, like, selection.query, limit)


@router.get("/questions")
def read_questions(site: ThisSite) -> list[KeptQuestion]:
    return kept_questions(site.project.store)


@router.delete("/questions/{question_id}", dependencies=_EDITOR, status_code=204)
def remove_question(site: ThisSite, question_id: str) -> None:
    drop_question(site.project, question_id)


@router.post("/questions", dependencies=_EDITOR)
def ask_question(site: ThisSite, grant: ThisGrant, asked: Asked) -> StreamingResponse:
    """A line of JSON for each hit, and then the summary or an error. It ends when its reader leaves."""
    searcher = Searcher(site.project, **asked.model_dump())

    async def lines() -> AsyncIterator[str]:
        hits = asyncio.Queue[Hit | None]()
        work = asyncio.create_task(searcher.run(hits.put_nowait))
        work.add_done_callback(lambda _: hits.put_nowait(None))
        try:
            while hit := await hits.get():
                yield _line({"hit": hit.model_dump()})
            yield _line({"summary": work.result().summary})
        except SpanjudgeError as error:
            yield _line({"error": as_told_to(grant, error)})
        finally:
            work.cancel()

    return StreamingResponse(lines(), media_type="application/x-ndjson")


def _line(event: dict[str, Any]) -> str:
    return json.dumps(event) + "\n"
