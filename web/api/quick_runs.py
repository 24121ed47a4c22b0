"""One prompt or case on one agent, streamed as it happens."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import StreamingResponse

from ...access import audit
from ...analysis.views.shown import ShownStep
from ...experiments.cases_from_runs import case_from_run
from ...formats.case_writer import saved_cases
from ...model.case import Case
from ...model.errors import BadInput
from ...model.values import Text
from ...project.jobs import cancel_job, read_jobs
from ..access import Refused
from ..agent_files import file_of
from ..rules import event_for, needs
from ..site import Site
from ..suite_files import suite_files
from ..tasks.task import LAST_EVENTS
from .cases import CaseSource, cases_file, runs_code, suite_cases
from .parameters import ThisGrant, ThisSite
from .tasks import Started

router = APIRouter(tags=["quick runs"], dependencies=[needs("editor")])

_HEARTBEAT_SECONDS = 10  # Proxies close a quiet connection.
_JSON_LINES = "application/jsonl"


class PickedCase(BaseModel):
    source: CaseSource
    key: str


class QuickRunRequest(BaseModel):
    """Give a `prompt`, or a `case` as /api/cases lists it."""

    model_config = ConfigDict(extra="forbid")

    agent: str
    model: str | None = None
    prompt: Text | None = None
    expected_contains: list[Text] = Field([], description="For a prompt.")
    case: PickedCase | None = None


class Event(BaseModel):
    """`accepted` comes first, `turn` before each prompt, and one of the last three kinds last."""

    event: Literal["accepted", "turn", "text", "step", "waiting", "judging", "done", "cancelled", "failed"]
    id: str | None = Field(
        None, description="With `accepted`, what to cancel. Otherwise the stored run's id."
    )
    text: str | None = Field(None, description="A prompt, a piece of the agent's text, or why it failed.")
    step: ShownStep | None = None


@router.post(
    "/quick-runs",
    response_class=StreamingResponse,
    responses={200: {"description": "An event to each line.", "model": Event, "content": {_JSON_LINES: {}}}},
)
async def start_quick_run(site: ThisSite, grant: ThisGrant, request: QuickRunRequest) -> StreamingResponse:
    """Closing the connection cancels the run."""
    task = site.tasks.start("quick_run", await asyncio.to_thread(_order, site, request))
    await task.first_event()

    async def lines() -> AsyncIterator[str]:
        after = 0
        try:
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(task.wait(after), _HEARTBEAT_SECONDS)
                events, after = task.events(after)
                for event in events or [{"event": "waiting"}]:
                    yield (
                        Event.model_validate(event_for(grant, event)).model_dump_json(exclude_none=True)
                        + "\n"
                    )
                    if event["event"] in LAST_EVENTS:
                        return
        finally:
            task.cancel()

    return StreamingResponse(lines(), media_type=_JSON_LINES, headers={"X-Accel-Buffering": "no"})


@router.post("/ui/quick-runs", include_in_schema=False)
async def start_quick_run_as_task(site: ThisSite, request: QuickRunRequest) -> Started:
    return Started(key=site.tasks.start("quick_run", await asyncio.to_thread(_order, site, request)).key)


@router.delete("/quick-runs/{key}", status_code=204)
async def cancel_quick_run(site: ThisSite, key: str) -> None:
    """The agent is stopped, and what it did so far is stored.

    If it has answered already, the run stops waiting for spans and is judged. A second request ends that too.
    """
    if task := site.tasks.get(key):
        task.cancel()
        await asyncio.to_thread(audit.record, site.project.store, "job.cancel", f"quick-run {task.key}")
        return
    job = (await asyncio.to_thread(read_jobs, site.project, [key])).get(key)
    if job and (job.kind, job.state) == ("quick-run", "running"):  # Another server of this store has it.
        await asyncio.to_thread(cancel_job, site.project, job)


def _order(site: Site, request: QuickRunRequest) -> dict[str, Any]:
    return {
        "case": _case(site, request).model_dump(mode="json", exclude_defaults=True),
        "suite": str(site.suite) if request.case and request.case.source == "suite" else None,
        "known_suites": list(map(str, suite_files(site))),
        "file": str(file_of(site, request.agent).path),
        "agent": request.agent,
        "model": request.model,
    }


def _case(site: Site, request: QuickRunRequest) -> Case:
    picked = request.case
    if bool(picked) == bool(request.prompt and request.prompt.strip()):
        raise BadInput("give either a prompt or a case")
    if not picked:
        return Case(input=request.prompt, expected_contains=request.expected_contains or None)
    if picked.source == "run":
        case = case_from_run(site.project, site.project.store.get_run(picked.key))
        if runs_code(case):
            raise BadInput(
                "that run's case has a workspace or a user's function, so it is run only from a suite or a "
                "case file"
            )
        return case
    cases = suite_cases(site) if picked.source == "suite" else saved_cases(cases_file(site))
    if found := next((case for case in cases if case.id == picked.key), None):
        return found
    raise Refused(404, f"there is no case {picked.key!r}")
