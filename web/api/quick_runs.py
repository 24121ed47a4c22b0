"""One prompt or case on one agent, streamed as it happens."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import StreamingResponse

from ...analysis.shown import ShownStep, shown_step
from ...connectors.base import describe
from ...evaluators.base import Evaluator
from ...evaluators.registry import create_evaluators
from ...experiments.asking import ask
from ...experiments.cases_from_runs import case_from_run
from ...experiments.runner import Listener, Runner
from ...model.case import Case
from ...model.errors import BadInput, SpanjudgeError
from ...model.run import Run
from ...model.values import Text
from ...project.agents import Agent
from ...project.jobs import Cancelled, Job, Progress, cancel_job, read_jobs, run_as_job
from ...project.suite import implied_evaluators, load_suite
from ...project.without_secrets import without_secrets
from ..access import Refused
from ..agent_files import file_of
from ..site import QuickRun, Site
from .cases import CaseSource, saved_cases, suite_cases
from .parameters import ThisSite, admin_only

router = APIRouter(prefix="/quick-runs", tags=["quick runs"], dependencies=[Depends(admin_only)])

_MOST_AT_ONCE = 8
_HEARTBEAT_SECONDS = 10  # Proxies close a quiet connection.
_JSON_LINES = "application/jsonl"
# For a run of which nothing is expected, with a judge and without one.
_DID_ITS_TASK = [{"type": "judge", "rubric": "task_completion"}]
_RAN_CLEANLY = [{"type": "tool_errors"}, {"type": "loops"}]

_log = logging.getLogger("spanjudge.web")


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


class _Plan(NamedTuple):
    agent: Agent
    case: Case
    evaluators: list[Evaluator]
    folder: Path | None


@router.post(
    "",
    response_class=StreamingResponse,
    responses={200: {"description": "An event to each line.", "model": Event, "content": {_JSON_LINES: {}}}},
)
async def start_quick_run(site: ThisSite, request: QuickRunRequest) -> StreamingResponse:
    """Admin only. Closing the connection cancels the run."""
    plan = await asyncio.to_thread(_plan, site, request)
    if len(site.quick_runs) >= _MOST_AT_ONCE:
        await plan.agent.connector.aclose()
        raise Refused(429, f"{_MOST_AT_ONCE} quick runs are under way; wait for one to end")

    async def lines() -> AsyncIterator[str]:
        job = Job(kind="quick-run", name=plan.agent.name, progress=Progress(total=1))
        key, events, cancelled = job.id, asyncio.Queue[Event](), asyncio.Event()
        task = asyncio.create_task(_play(site, plan, job, events.put_nowait, cancelled))
        site.quick_runs[key] = QuickRun(task, cancelled)
        task.add_done_callback(lambda _: site.quick_runs.pop(key))
        event = Event(event="accepted", id=key)
        try:
            while True:
                yield event.model_dump_json(exclude_none=True) + "\n"
                if event.event in ("done", "cancelled", "failed"):
                    return
                try:
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        event = await events.get()
                except TimeoutError:
                    event = Event(event="waiting")
        finally:
            cancelled.set()

    return StreamingResponse(lines(), media_type=_JSON_LINES, headers={"X-Accel-Buffering": "no"})


@router.delete("/{key}", status_code=204)
async def cancel_quick_run(site: ThisSite, key: str) -> None:
    """Admin only. The agent is stopped, and what it did so far is stored."""
    if running := site.quick_runs.get(key):
        running.cancelled.set()
        return
    job = (await asyncio.to_thread(read_jobs, site.project, [key])).get(key)
    if job and (job.kind, job.state) == ("quick-run", "running"):  # Another server of this store has it.
        await asyncio.to_thread(cancel_job, site.project, job)


def _plan(site: Site, request: QuickRunRequest) -> _Plan:
    settings, case = site.project.settings, _case(site, request)
    if site.suite and request.case and request.case.source == "suite":
        suite = load_suite(site.suite, settings)
        evaluators, folder = suite.evaluators(), suite.cases_folder
    else:
        entries = implied_evaluators([case], settings.judge) or (
            _DID_ITS_TASK if settings.judge else _RAN_CLEANLY
        )
        with settings.located():
            evaluators, folder = (
                create_evaluators(entries, settings.folder, settings.judge, settings.scores),
                None,
            )
    return _Plan(
        file_of(site, request.agent).agents.agent(request.agent, request.model), case, evaluators, folder
    )


def _case(site: Site, request: QuickRunRequest) -> Case:
    picked = request.case
    if bool(picked) == bool(request.prompt and request.prompt.strip()):
        raise BadInput("give either a prompt or a case")
    if not picked:
        return Case(input=request.prompt, expected_contains=request.expected_contains or None)
    if picked.source == "run":
        case = case_from_run(site.project, site.project.store.get_run(picked.key))
        if case.workspace:  # Whoever may send evidence could have written its set-up command.
            raise BadInput("that run's case has a workspace, so it is run only from a suite or a case file")
        return case
    cases = suite_cases(site) if picked.source == "suite" else saved_cases(site)
    if found := next((case for case in cases if case.id == picked.key), None):
        return found
    raise Refused(404, f"there is no case {picked.key!r}")


async def _play(
    site: Site, plan: _Plan, job: Job, tell: Callable[[Event], None], cancelled: asyncio.Event
) -> None:
    project, run_ids, places = site.project, [], itertools.count()

    def on_start(run_id: str, prompt: str) -> None:
        run_ids.append(run_id)
        tell(Event(event="turn", id=run_id, text=prompt))

    listener = Listener(
        on_start=on_start,
        on_text=lambda text: tell(Event(event="text", text=text)),
        on_step=lambda step: tell(Event(event="step", step=shown_step(step, next(places)))),
        on_played=lambda: tell(Event(event="judging")),
    )

    async def play(runner: Runner) -> list[Run]:
        agent, case, evaluators, folder = plan
        runs = await ask(
            project, runner, agent, case, evaluators=evaluators, folder=folder, listener=listener
        )
        job.progress.done = 1
        return runs

    try:
        with suppress(Cancelled):
            async with Runner(project) as runner:
                runs = await run_as_job(project, job, play(runner), cancelled=cancelled)
            tell(Event(event="done", id=runs[-1].id))
            return
        await asyncio.to_thread(project.assemble, run_ids)
        stored = await asyncio.to_thread(project.store.read_runs, run_ids)
        tell(Event(event="cancelled", id=stored[-1].id if stored else None))
    except Exception as error:
        if not isinstance(error, SpanjudgeError):
            _log.exception("a quick run failed")
        tell(Event(event="failed", text=without_secrets(describe(error))))
