"""The list of runs."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from ...analysis.views.runs import RunRow, run_rows
from ..rules import needs
from .parameters import Limit, Selection, ThisSite

router = APIRouter(tags=["runs"], dependencies=[needs("viewer")])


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
