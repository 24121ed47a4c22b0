"""Volume, verdicts and latency over time."""

import time

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ...analysis.overview import RunCounts, time_range, timeline
from .parameters import Selection, ThisSite

router = APIRouter(tags=["runs"])

_MOST_PERIODS = 48
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_ROUND_SECONDS = (
    *(1, 2, 5, 10, 15, 30),
    *(n * _MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * _HOUR for n in (1, 2, 3, 6, 12)),
    *(n * _DAY for n in (1, 2, 7, 14, 30, 90, 365, 3650, 100_000)),
)
_FEWEST_PERIODS = 20


class Charts(BaseModel):
    start_ms: int = Field(description="When the first period begins, since 1970.")
    period_ms: int
    whole: RunCounts
    periods: list[RunCounts]


@router.get("/charts")
def read_charts(site: ThisSite, selection: Selection) -> Charts:
    """The selected runs, counted in about 20 to 50 periods of a round length."""
    store = site.project.store
    if not (found := time_range(store, selection.condition)):
        return Charts(start_ms=0, period_ms=1000, whole=RunCounts(), periods=[])
    first, last = found
    if selection.first_ms is not None:
        first, last = selection.first_ms, max(last, time.time_ns() // 10**6)
    starts = period_starts(first, last if selection.last_ms is None else selection.last_ms)
    whole, periods = timeline(store, selection.condition, starts)
    return Charts(start_ms=starts.start, period_ms=starts.step, whole=whole, periods=periods)


def period_starts(first_ms: int, last_ms: int) -> range:
    step = next(s * 1000 for s in _ROUND_SECONDS if s * 1000 * _MOST_PERIODS >= last_ms - first_ms)
    return range(min(first_ms // step, last_ms // step - _FEWEST_PERIODS + 1) * step, last_ms + 1, step)
