"""The stored record of work that takes a while. Any process can see how far it is, and cancel it."""

import asyncio
import secrets
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ..access import audit
from ..model.clock import CLOCK
from ..model.errors import BadInput, SpanjudgeError
from ..model.values import Text, Time, to_nanos
from ..store.records import StoredDocument
from .project import Project
from .short_ids import only_match
from .without_secrets import without_secrets

Value = TypeVar("Value")

# A `live` job is one day of a live rule.
Kind = Literal["reevaluation", "live", "launch", "quick-run", "question"]
# `stopped` is by its budget. `lost` is never stored: it is a running job whose heartbeat has ceased.
State = Literal["running", "done", "stopped", "cancelled", "interrupted", "failed", "lost"]

_RECORD, _CANCEL_REQUEST = "job", "job-cancel"
_TICK_SECONDS = 0.25
_HEARTBEAT_SECONDS = 2.0
_SILENCE = timedelta(seconds=30)
_MOST_LISTED = 10_000


class Cancelled(SpanjudgeError):
    exit_code = 130


class Progress(BaseModel):
    done: int = 0
    total: int = 0


class Job(BaseModel):
    """A kind of job may add fields of its own."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    kind: Kind
    name: Text | None = None  # The experiment or the agent.
    state: State = "running"
    cause: Text | None = None  # Why it failed.
    started_at: Time = Field(default_factory=CLOCK.now)
    updated_at: Time = Field(default_factory=CLOCK.now)
    progress: Progress = Field(default_factory=Progress)

    def save(self, project: Project, *, is_alive: bool = True) -> None:
        self.updated_at = project.clock.now() if is_alive else self.updated_at
        body = self.model_dump(mode="json")
        project.store.put_document(StoredDocument(_RECORD, self.id, body, [], to_nanos(self.started_at)))


def change_job(project: Project, job_id: str, change: Callable[[dict[str, Any]], Job]) -> None:
    """For a job that several processes add to. `change` gets what is stored, or `{}`."""

    def changed(stored: dict[str, Any]) -> dict[str, Any]:
        return change(stored).model_copy(update={"updated_at": project.clock.now()}).model_dump(mode="json")

    project.store.change_document(_RECORD, job_id, changed, to_nanos(project.clock.now()))


async def run_as_job(
    project: Project,
    job: Job,
    work: Coroutine[Any, Any, Value],
    *,
    on_tick: Callable[[], None] = lambda: None,
    cancelled: asyncio.Event | None = None,
    is_stored: bool = True,
) -> Value:
    """Does the work, and keeps the job up to date however that ends. The work may set its last state.

    Raises Cancelled once `cancel_job` has asked for it, or the event is set.
    """
    task, cancelled, next_beat = asyncio.create_task(work), cancelled or asyncio.Event(), 0.0
    waiting = asyncio.create_task(cancelled.wait())
    try:
        if is_stored:
            await asyncio.to_thread(audit.record, project.store, "job.start", f"{job.kind} {job.id}")
        while not task.done() and not cancelled.is_set():
            on_tick()
            if is_stored and project.clock.monotonic() >= next_beat:
                with suppress(SpanjudgeError):  # The work itself decides how long to wait for the store.
                    if await asyncio.to_thread(_beat, project, job):
                        cancelled.set()
                next_beat = project.clock.monotonic() + _HEARTBEAT_SECONDS
            await asyncio.wait([task, waiting], timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise Cancelled(f"the job {job.id} was cancelled")
        result = task.result()
        job.state = "done" if job.state == "running" else job.state
        return result
    except (asyncio.CancelledError, Cancelled) as error:
        job.state = "cancelled" if isinstance(error, Cancelled) else "interrupted"
        task.cancel()
        await asyncio.wait([task])
        raise
    except Exception as error:
        job.state, job.cause = "failed", project.redactor.value(without_secrets(str(error)))
        raise
    finally:
        waiting.cancel()
        on_tick()
        if is_stored:
            with suppress(SpanjudgeError):
                await asyncio.to_thread(_end, project, job)


def _end(project: Project, job: Job) -> None:
    job.save(project)
    if job.state == "cancelled":
        project.store.delete_document(_CANCEL_REQUEST, job.id)


def _beat(project: Project, job: Job) -> bool:
    """Gives whether this attempt was asked to end. A resumed launch has the id of an earlier attempt."""
    job.save(project)
    request = project.store.get_document(_CANCEL_REQUEST, job.id)
    return bool(request and request.time_ns == to_nanos(job.started_at))


def cancel_job(project: Project, job: Job) -> None:
    """The process that does it finds the request with its next heartbeat."""
    if job.kind == "live":
        raise BadInput(f"{job.id} is a day of a live rule; to end it, remove the rule and restart `serve`")
    if job.state != "running":
        raise BadInput(f"the job {job.id} is not running: its state is {job.state}")
    project.store.put_document(StoredDocument(_CANCEL_REQUEST, job.id, {}, [], to_nanos(job.started_at)))
    audit.record(project.store, "job.cancel", f"{job.kind} {job.id}")


def read_jobs(project: Project, ids: Collection[str]) -> dict[str, Job]:
    return {found.id: _as_it_stands(project, found) for found in project.store.get_documents(_RECORD, ids)}


def list_jobs(project: Project, limit: int, kinds: Collection[Kind] | None = None) -> list[Job]:
    """Newest first."""
    documents = project.store.find_documents(_RECORD, limit=limit if kinds is None else _MOST_LISTED)
    jobs = (_as_it_stands(project, document) for document in documents)
    return list(islice((job for job in jobs if kinds is None or job.kind in kinds), limit))


def get_job(project: Project, job_id: str) -> Job:
    """By its id, or the start of it."""
    if job := read_jobs(project, [job_id]).get(job_id):
        return job
    found = [job for job in list_jobs(project, _MOST_LISTED) if job_id and job.id.startswith(job_id)]
    return only_match(found, "job", job_id, project.store, "list --all")


def _as_it_stands(project: Project, document: StoredDocument) -> Job:
    job, now = Job.model_validate(document.body), project.clock.now()
    if job.state == "running" and job.kind == "live":
        job.state = "running" if job.started_at.date() == now.date() else "done"
    elif job.state == "running" and now - job.updated_at > _SILENCE:
        job.state = "lost"
    return job
