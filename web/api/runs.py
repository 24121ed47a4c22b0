"""The list of runs."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from ...model.run import Run, RunStatus
from ...model.score import standing
from ...model.usage import Usage
from ...model.values import Time, from_nanos
from ...store.base import Store
from ...store.fields import verdict_values
from ..shown import preview
from .parameters import Limit, Selection, ThisSite

router = APIRouter(tags=["runs"])


class RunRow(BaseModel):
    """Texts are cut to one short line."""

    id: str
    time: Time = Field(description="When it started or, if that is unknown, when it was received.")
    started_at: Time | None
    agent: str | None
    model: str | None
    experiment: str | None
    case_id: str | None
    status: RunStatus
    input: str | None
    output: str | None
    error: str | None
    verdict: str | None = Field(description="The worst of its scores: fail, error, stale, pass or skipped.")
    labelled: bool
    scores: dict[str, str] = Field(description="The status of each score, or `stale`.")
    tool_call_count: int
    failed_tool_count: int
    failed_tools: list[str]
    duration_ms: float | None
    usage: Usage


class RunList(BaseModel):
    runs: list[RunRow]
    more: bool = Field(description="If so, pass the last run's id as `after`.")


@router.get("/runs")
def list_runs(
    site: ThisSite,
    selection: Selection,
    limit: Limit = 50,
    after: Annotated[str | None, Query(max_length=64)] = None,
) -> RunList:
    """Runs, newest first."""
    runs = list(site.project.store.find_runs(selection.condition, limit=limit + 1, after=after))
    return RunList(runs=run_rows(site.project.store, runs[:limit]), more=len(runs) > limit)


def run_rows(store: Store, runs: Sequence[Run]) -> list[RunRow]:
    listings = store.listings([run.id for run in runs])
    return [
        RunRow(
            **dict(run)
            | listing._asdict()
            | verdict_values(run.scores)
            | {name: preview(getattr(run, name)) for name in ("input", "output", "error")}
            | {
                "time": from_nanos(listing.time_ms * 10**6),
                "scores": {name: standing(s) for name, s in run.scores.items()},
            }
        )
        for run in runs
        if (listing := listings.get(run.id))  # It may have been deleted since.
    ]
