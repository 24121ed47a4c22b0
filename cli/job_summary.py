"""Jobs in the terminal."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from ..model.diagnosis import DIAGNOSIS
from ..model.score import ScoreStatus
from ..model.usage import Usage
from ..project.jobs import Job
from ..scoring.reevaluation.job import SCORING_KINDS, ScoringJob
from ..scoring.reevaluation.selection import FAILED
from ..store.base import Store
from ..store.conditions import AllOf, Condition
from ..store.fields import RUN_FIELDS
from . import figures
from .output import console, one_line
from .run_table import SHORT_ID

_STATUSES: tuple[ScoreStatus, ...] = ("pass", "fail", "error", "skipped")
_EXAMPLES = 3
_CAUSES = 30


def print_estimate(job: ScoringJob) -> None:
    verb = "examine" if job.is_diagnosis else "score"
    print(f"Runs: {job.matched:,} matched, {job.scored:,} to {verb}, {job.unchanged:,} unchanged.")
    print(f"Estimate: {_spending(job.usage)}." if job.usage.llm_calls else "No model would be called.")


def print_outcome(job: ScoringJob) -> None:
    if job.is_diagnosis:
        diagnosed, undiagnosed = job.runs_given(DIAGNOSIS, "fail"), job.runs_given(DIAGNOSIS, "skipped")
        unchanged = job.unchanged - job.restored  # The restored are among the two counts above.
        done = f"{diagnosed:,} diagnosed, {undiagnosed:,} with no cause found, {unchanged:,} unchanged"
    else:
        done = f"{job.scored:,} scored, {job.unchanged:,} unchanged"
    print(f"Runs: {job.matched:,} matched, {done}, {job.errors:,} errors.")
    if job.restored and not job.is_diagnosis:
        print(f"Of the unchanged, {job.restored:,} show a stored score of this version again.")
    if job.usage.llm_calls != 0:
        print(f"Spent: {_spending(job.usage)}.")
    if not (changes := [change for change in job.changes if change.name != DIAGNOSIS]):
        return
    verdicts, flips = _table("score", *_STATUSES), _table("flipped", "from", "to", "runs", "such as")
    for name in dict.fromkeys(change.name for change in changes):
        verdicts.add_row(name, *(figures.count(job.runs_given(name, status)) for status in _STATUSES))
    for change in changes:
        if change.before and change.is_flip:
            examples = " ".join(run_id[:SHORT_ID] for run_id in change.examples[:_EXAMPLES])
            statuses = map(figures.status, (change.before, change.after))
            flips.add_row(change.name, *statuses, figures.count(change.runs), examples)
    console().print("", verdicts)
    if any(change.before for change in changes):
        console().print()
        console().print(flips if flips.rows else "No verdict flipped.")


def print_causes(store: Store, where: Condition) -> None:
    """The failed runs that match, counted by their diagnosis."""
    by = [RUN_FIELDS["diagnosis.category"], RUN_FIELDS["diagnosis.agent"]]
    groups = store.aggregate(AllOf((where, store.parse(FAILED))), by, [])
    table = _table("category", "agent", "runs")
    for group in sorted(groups, key=lambda group: -group.runs)[:_CAUSES]:
        category, agent = group.key
        table.add_row(
            category or "(no diagnosis)", Text(one_line(agent or "", 40)), figures.count(group.runs)
        )
    console().print("", table)


def print_job(job: Job) -> None:
    facts: dict[str, str | None] = {
        "job": job.id,
        "kind": f"{job.kind} of {job.name}" if job.name else job.kind,
        "state": f"{job.state}: {job.cause}" if job.cause else job.state,
        "progress": _progress(job),
        "started": f"{job.started_at.astimezone():%Y-%m-%d %H:%M:%S}",
        "updated": f"{job.updated_at.astimezone():%Y-%m-%d %H:%M:%S}",
    }
    if scoring := _as_scoring(job):
        facts |= {
            "evaluators": ", ".join(f"{name} ({version})" for name, version in scoring.evaluators.items()),
            "where": scoring.where,
            "sample": f"{scoring.sample:g}" if scoring.sample < 1 else None,
            "shard": scoring.shard,
            "budget": None if scoring.max_cost_usd is None else figures.cost(scoring.max_cost_usd),
        }
    print("\n".join(f"{name:10} {one_line(value)}" for name, value in facts.items() if value))
    if scoring:
        print()
        print_outcome(scoring)


def print_jobs(jobs: Sequence[Job]) -> None:
    table = _table("id", "started", "state", "shard", "progress", "scored", "errors", "cost", "what")
    for job in jobs:
        shard, counts, what = "", ["", "", ""], f"{job.kind} of {job.name}"
        if scoring := _as_scoring(job):
            shard, what = scoring.shard or "", ", ".join(scoring.evaluators)
            cost = figures.cost(scoring.usage.cost_usd) if scoring.usage.llm_calls != 0 else ""
            counts = [figures.count(scoring.scored), figures.count(scoring.errors), cost]
        started = f"{job.started_at.astimezone():%m-%d %H:%M}"
        table.add_row(job.id, started, job.state, shard, _progress(job), *counts, Text(one_line(what, 40)))
    console().print(table)


def _as_scoring(job: Job) -> ScoringJob | None:
    return ScoringJob.model_validate(job.model_dump()) if job.kind in SCORING_KINDS else None


def _progress(job: Job) -> str:
    return f"{job.progress.done:,} of {job.progress.total:,}"


def _spending(usage: Usage) -> str:
    cost = "the cost is unknown" if usage.cost_usd is None else figures.cost(usage.cost_usd)
    return f"{figures.count(usage.llm_calls)} model calls; tokens: {figures.tokens(usage)}; {cost}"


def _table(*columns: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        is_number = name in (*_STATUSES, "runs", "progress", "scored", "errors", "cost")
        table.add_column(name, justify="right" if is_number else "left", no_wrap=name == "id")
    return table
