"""`reevaluate`: a job from its start to its stored end."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from ...evaluators.base import Evaluator
from ...model.errors import BadInput, SpanjudgeError
from ...project.project import Project
from ...project.suite import Suite
from ...store.base import Store
from ..scorer import Scorer
from . import budget
from .job import Job
from .rescoring import Rescoring
from .selection import Shard, matched

_PROGRESS_SECONDS = 0.25
_SAVE_SECONDS = 2.0

OnProgress = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    where: str | None = None
    sample: float = 1.0
    shard: Shard = Shard()  # noqa: RUF009
    max_cost: float | None = None  # Of all shards together.
    dry_run: bool = False
    dask: str | None = None  # A scheduler's address.


async def reevaluate(
    project: Project, suite: Suite, options: Options, on_progress: OnProgress = lambda done, total: None
) -> Job:
    """A dry run stores nothing. Its `scored` and `usage` are what a real one would come to."""
    if not (evaluators := suite.evaluators()):
        raise BadInput(f"{suite.file.path}: there is no evaluator: add `evaluators`")
    store, shard = project.store, options.shard
    job = Job(
        evaluators={evaluator.name: evaluator.fingerprint for evaluator in evaluators},
        where=options.where and project.redactor.value(options.where),
        sample=options.sample,
        shard=f"{shard.place}/{shard.of}" if shard.of > 1 else None,
        max_cost_usd=None if options.max_cost is None else options.max_cost / shard.of,
    )
    with matched(store, options.where, options.sample, shard) as (job.matched, ids):
        if options.dask:
            from .on_dask import score_on_dask

            work = score_on_dask(options.dask, project, suite, job, ids, dry_run=options.dry_run)
        else:
            work = _score_here(project, evaluators, suite.concurrency, job, ids, options.dry_run)
        await _watched(work, job, None if options.dry_run else store, on_progress)
    return job


async def _score_here(
    project: Project,
    evaluators: Sequence[Evaluator],
    concurrency: int,
    job: Job,
    ids: Iterable[str],
    dry_run: bool,
) -> None:
    money = None if job.max_cost_usd is None else budget.Budget(project.store, job.id, job.max_cost_usd)
    async with aclosing(Scorer(project, evaluators)):
        await Rescoring(
            project, evaluators, job, concurrency=concurrency, budget=money, dry_run=dry_run
        ).over(ids)


async def _watched(
    work: Coroutine[Any, Any, None], job: Job, store: Store | None, on_progress: OnProgress
) -> None:
    """Keeps the stored job up to date, however the work ends."""
    task, saved = asyncio.create_task(work), -_SAVE_SECONDS
    try:
        while not task.done():
            if store and time.monotonic() - saved >= _SAVE_SECONDS:
                with suppress(SpanjudgeError):  # The work itself decides how long to wait for the store.
                    await asyncio.to_thread(job.save, store)
                saved = time.monotonic()
            if job.done:
                on_progress(job.done, job.matched)
            await asyncio.wait([task], timeout=_PROGRESS_SECONDS)
        task.result()
        job.state = "done" if job.done == job.matched else "stopped"
    except asyncio.CancelledError:
        job.state = "interrupted"
        task.cancel()
        await asyncio.wait([task])
        raise
    except Exception as error:
        job.state, job.cause = "failed", str(error)
        raise
    finally:
        if store:
            with suppress(SpanjudgeError):
                job.save(store)
                if job.max_cost_usd is not None:
                    store.delete_document(budget.KIND, job.id)
