"""Puts each kept question to the runs that arrive. Like any live rule, it has a queue and a daily job."""

import asyncio
import time
from contextlib import aclosing
from typing import Any

from ...model.errors import BadInput, Unreachable
from ...model.wording import brief
from ...project.jobs import Job, Progress, change_job, read_jobs
from ...project.project import Project
from ...scoring.live.backlog import LOOK_BACK
from ...scoring.reevaluation.budget import Budget
from ...store.conditions import PRODUCTION, AllOf, AnyOf, Equals, Range
from ...store.fields import RUN_FIELDS
from ...store.lease import Lease
from ...store.queues import Reader as QueueReader
from .kept import KeptQuestion, note_hits
from .reader import UNPRICED_RUNS, Reader, Reading

_DAY_NS, _RETRY_NS = 86_400 * 10**9, 60 * 10**9
_LEASE_SECONDS = 600


def answer_new_runs(project: Project, kept: KeptQuestion) -> bool:
    """One batch, unless another process is at it. Says whether more may wait."""
    store, now = project.store, time.time_ns()
    since_ns, where = max(kept.since_ns, now - LOOK_BACK), AllOf((PRODUCTION, store.parse(kept.where)))
    received = Range(RUN_FIELDS["received_at"], (("gte", since_ns // 10**6),))
    reader = QueueReader(kept.since_ns, now - now % _DAY_NS + LOOK_BACK, bool(kept.where))
    store.open_queue(kept.queue, reader, AllOf((received, where)))
    if not store.pending(time.time_ns(), 1, queue=kept.queue):
        return False
    with Lease(store, kept.queue, seconds=_LEASE_SECONDS).if_free() as is_held:  # So that none is paid twice.
        return is_held and asyncio.run(_answer(project, kept, where))


async def _answer(project: Project, kept: KeptQuestion, where: AllOf) -> bool:
    """Runs that come after the day's money is spent are not read."""
    store, reader = project.store, Reader(project, kept.question)
    job_id = f"{kept.queue}-{project.clock.now().date()}"
    markers = store.pending(time.time_ns(), 2 * reader.client.settings.concurrency, queue=kept.queue)
    store.refresh_runs()
    these = AnyOf(tuple(Equals(RUN_FIELDS["id"], marker.trace_id) for marker in markers))
    ids = list(store.run_ids(AllOf((these, where))))
    budget = None if kept.daily_budget_usd is None else Budget(store, job_id, kept.daily_budget_usd)
    done = sum(job.progress.done for job in read_jobs(project, [job_id]).values())
    runs = store.read_runs(ids if budget else ids[: max(0, UNPRICED_RUNS - done)])
    if budget and not reader.is_priced:
        raise BadInput(f"the kept question {kept.id} needs the price of the judge's model under `prices`")
    async with aclosing(reader.client):
        outcomes = await asyncio.gather(*(reader.read(run, budget) for run in runs), return_exceptions=True)
    if budget:
        budget.give_back()
    readings = [one for one in outcomes if isinstance(one, Reading)]
    failed = {run.id: one for run, one in zip(runs, outcomes, strict=True) if isinstance(one, BaseException)}
    note_hits(store, kept.id, readings)
    for build in store.read_builds(failed).values():  # Each waits as long as it has waited so far.
        if (waited := time.time_ns() - build.received_ns) < LOOK_BACK:
            store.mark([build.id], kept.queue, time.time_ns() + max(_RETRY_NS, waited))
    store.clear(markers, kept.queue)
    if ids:
        _add_to_day(project, kept, job_id, readings, is_stopped=len(readings) + len(failed) < len(ids))
    if failed:
        cause = project.redactor.value(str(next(iter(failed.values()))))
        raise Unreachable(f"the kept question {kept.id} will try again: {cause}")
    return bool(markers)


def _add_to_day(
    project: Project, kept: KeptQuestion, job_id: str, readings: list[Reading], *, is_stopped: bool
) -> None:
    def added(stored: dict[str, Any]) -> Job:
        first = {"id": job_id, "kind": "question", "name": brief(kept.question, 200)}
        done = stored.get("progress", {}).get("done", 0) + len(readings)
        counts = {
            "state": "stopped" if is_stopped else "done",
            "progress": Progress(done=done, total=done),
            "errors": stored.get("errors", 0) + sum(bool(one.problem) for one in readings),
            "cost_usd": stored.get("cost_usd", 0) + sum(one.usage.cost_usd or 0 for one in readings),
        }
        return Job.model_validate(first | stored | counts)

    change_job(project, job_id, added)
