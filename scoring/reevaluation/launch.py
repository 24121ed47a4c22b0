"""`reevaluate` and `diagnose`: a job from its start to its stored end."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from ...evaluators.base import Evaluator
from ...evaluators.registry import create_evaluators
from ...model.diagnosis import DIAGNOSIS
from ...model.errors import BadInput, SpanjudgeError, Unreachable
from ...project.jobs import run_as_job
from ...project.project import Project
from ...project.suite import Suite, SuiteKeys
from ...store.conditions import EVERYTHING
from ..labels import refuse_names_of_labels
from ..scorer import Scorer
from . import budget
from .job import ScoringJob
from .rescoring import Rescoring
from .selection import FAILED, Shard, matched
from .worker_setup import WrittenEvaluators

OnProgress = Callable[[int, int], None]
OnStart = Callable[[str], None]  # With the job's id, once it is stored.


@dataclass(frozen=True)
class Options:
    where: str | None = None
    sample: float = 1.0
    shard: Shard = Shard()  # noqa: RUF009
    max_cost: float | None = None  # Of all shards together.
    dry_run: bool = False
    dask: str | None = None  # A scheduler's address.


async def reevaluate(
    project: Project,
    suite: Suite,
    options: Options,
    on_progress: OnProgress = lambda done, total: None,
    *,
    on_start: OnStart | None = None,
) -> ScoringJob:
    """A dry run stores nothing. Its `scored` and `usage` are what a real one would come to."""
    if not (evaluators := suite.evaluators()):
        raise BadInput(f"{suite.file.path}: there is no evaluator: add `evaluators`")
    written = WrittenEvaluators(suite.evaluator_entries, suite.judge, suite.file.folder, suite.concurrency)
    return await _launch(project, evaluators, written, options, on_progress, on_start)


async def diagnose(
    project: Project,
    suite: Suite | None,
    options: Options,
    on_progress: OnProgress = lambda done, total: None,
    *,
    on_start: OnStart | None = None,
) -> ScoringJob:
    """Diagnoses the matching runs that failed, with the judge of the suite or the settings, if any."""
    settings = project.settings
    if suite:
        evaluators = replace(suite, evaluator_entries=[DIAGNOSIS]).evaluators()
    else:
        with settings.located():
            evaluators = create_evaluators([DIAGNOSIS], settings.folder, settings.judge)
    written = WrittenEvaluators(
        [DIAGNOSIS], (suite or settings).judge, settings.folder, (suite or SuiteKeys()).concurrency
    )
    is_narrowed = project.store.parse(options.where) != EVERYTHING
    failed = f"({options.where}) AND ({FAILED})" if is_narrowed else FAILED
    return await _launch(project, evaluators, written, replace(options, where=failed), on_progress, on_start)


async def _launch(
    project: Project,
    evaluators: Sequence[Evaluator],
    written: WrittenEvaluators,
    options: Options,
    on_progress: OnProgress,
    on_start: OnStart | None,
) -> ScoringJob:
    store, shard = project.store, options.shard
    job = ScoringJob(
        kind="reevaluation",
        evaluators={evaluator.name: evaluator.fingerprint for evaluator in evaluators},
        where=options.where and project.redactor.value(options.where),
        sample=options.sample,
        shard=f"{shard.place}/{shard.of}" if shard.of > 1 else None,
        max_cost_usd=None if options.max_cost is None else options.max_cost / shard.of,
    )
    refuse_names_of_labels(store, store.parse(options.where), evaluators)
    with matched(store, options.where, options.sample, shard) as (job.matched, ids):
        if on_start and not options.dry_run:
            job.note_progress()
            job.save(project)
            on_start(job.id)
        if options.dask:
            from .on_dask import score_on_dask

            work = score_on_dask(options.dask, project, written, job, ids, dry_run=options.dry_run)
        else:
            work = _score_here(project, evaluators, written.concurrency, job, ids, options.dry_run)

        async def score() -> None:
            await work
            if job.unanswered and not job.answered:
                raise Unreachable(f"the judge answered for no run: {job.last_error}")
            job.state = "done" if job.done == job.matched else "stopped"

        def show_progress() -> None:
            job.note_progress()
            if job.done:
                on_progress(job.done, job.matched)

        try:
            await run_as_job(project, job, score(), on_tick=show_progress, is_stored=not options.dry_run)
        finally:
            if job.max_cost_usd is not None and not options.dry_run:
                with suppress(SpanjudgeError):
                    store.delete_document(budget.KIND, job.id)
    return job


async def _score_here(
    project: Project,
    evaluators: Sequence[Evaluator],
    concurrency: int,
    job: ScoringJob,
    ids: Iterable[str],
    dry_run: bool,
) -> None:
    money = None if job.max_cost_usd is None else budget.Budget(project.store, job.id, job.max_cost_usd)
    async with aclosing(Scorer(project, evaluators)):
        await Rescoring(
            project, evaluators, job, concurrency=concurrency, budget=money, dry_run=dry_run
        ).over(ids)
