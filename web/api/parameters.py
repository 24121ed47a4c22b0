"""What several routes take."""

from typing import Annotated

from fastapi import Depends, Query, Request

from ...access.register import KEY_SUFFIX
from ...store.conditions import AllOf, Condition, Range
from ...store.fields import RUN_FIELDS
from ...store.query import both
from ...store.query_values import period
from ..access import Grant, Refused
from ..open_runs import OpenRun
from ..site import Site

_TIME = "A time as in a query: `now-24h`, `2026-03-01` or `2026-03-01T14:30:00Z`."


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def _open_run(request: Request, run_id: str) -> OpenRun:
    opened: OpenRun = request.app.state.open_runs.get(run_id)
    return opened


async def _grant(request: Request) -> Grant:
    grant: Grant = request.auth
    return grant


def label_author(site: Site, grant: Grant, asked: str | None) -> str | None:
    """A person or a key labels under its own name, and the holder of a shared token under none of theirs."""
    if grant.caller.is_named:
        return grant.caller.who
    if asked and ("@" in asked or KEY_SUFFIX.strip() in asked.casefold()) and site.projects.is_locked():
        raise Refused(403, "such a name is kept for a person who signs in, or for a key; give another")
    return asked


ThisGrant = Annotated[Grant, Depends(_grant)]
ThisSite = Annotated[Site, Depends(_site)]
ThisRun = Annotated[OpenRun, Depends(_open_run)]
Whole = Annotated[bool, Query(description="Do not cut long values.")]
Start = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=500)]


class _Selection:
    def __init__(
        self,
        site: ThisSite,
        where: Annotated[str, Query(description="A query, as for `--where`.")] = "",
        since: Annotated[str, Query(description=_TIME)] = "",
        until: Annotated[str, Query(description=_TIME)] = "",
    ) -> None:
        self.first_ms = period(since, "since")[0] if since else None
        self.last_ms = period(until, "until")[1] if until else None
        ends = (("gte", self.first_ms), ("lte", self.last_ms))
        during = [Range(RUN_FIELDS["time"], ((sign, end),)) for sign, end in ends if end is not None]
        self.condition: Condition = AllOf((site.project.store.parse(where), *during))
        times = ((">=", since), ("<=", until))
        self.query = both(where, *(f'time:{sign}"{time}"' for sign, time in times if time))


Selection = Annotated[_Selection, Depends()]
