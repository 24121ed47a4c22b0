"""Volume, verdicts and latency over time."""

import time
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from ...analysis.stats.overview import RunCounts, period_starts, time_range, timeline
from ...store.conditions import production_unless_asked
from ..rules import needs
from .parameters import Selection, ThisSite

router = APIRouter(tags=["runs"], dependencies=[needs("viewer")])


class Charts(BaseModel):
    start_ms: int = Field(description="When the first period begins, since 1970.")
    period_ms: int
    whole: RunCounts
    periods: list[RunCounts]
    leaves_out_launches: bool = False


@router.get("/charts")
def read_charts(
    site: ThisSite,
    selection: Selection,
    production: Annotated[
        bool, Query(description="Leave out launches, unless `where` asks for them.")
    ] = False,
) -> Charts:
    """The selected runs, counted in about 20 to 50 periods of a round length."""
    store = site.project.store
    condition = production_unless_asked(selection.condition) if production else selection.condition
    if not (found := time_range(store, condition)):
        return Charts(start_ms=0, period_ms=1000, whole=RunCounts(), periods=[])
    first, last = found
    if selection.first_ms is not None:
        first, last = selection.first_ms, max(last, time.time_ns() // 10**6)
    starts = period_starts(first, last if selection.last_ms is None else selection.last_ms)
    whole, periods = timeline(store, condition, starts)
    return Charts(
        start_ms=starts.start,
        period_ms=starts.step,
        whole=whole,
        periods=periods,
        leaves_out_launches=condition != selection.condition,
    )
