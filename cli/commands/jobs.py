"""`spanjudge jobs`: re-evaluations, the days of live rules, launches and quick runs."""

from typing import Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption
from ..output import note, print_json

JobId = Annotated[str, typer.Argument(metavar="ID", help="Or the start of it.")]


def list_(
    limit: Annotated[int, typer.Option(metavar="N", min=1)] = 20,
    every_kind: Annotated[bool, typer.Option("--all", help="Launches of suites and quick runs too.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List re-evaluations and the days of live rules, newest first."""
    from ...project.jobs import list_jobs
    from ...project.project import open_project
    from ...scoring.reevaluation.job import SCORING_KINDS
    from ..job_summary import print_jobs

    with open_project(store, config) as project:
        jobs = list_jobs(project, limit, None if every_kind else SCORING_KINDS)
        has_others = not every_kind and list_jobs(project, 1, ("launch", "quick-run", "question"))
    if as_json:
        for job in jobs:
            print_json(job.model_dump(mode="json"))
        return
    if jobs:
        print_jobs(jobs)
    if has_others:
        note("There are launches or quick runs too: `spanjudge jobs list --all` shows them.")
    elif not jobs:
        note("No jobs yet. `spanjudge reevaluate` starts one.")


def show(
    job_id: JobId, as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Show a job's progress, cost and flipped verdicts."""
    from ...project.jobs import get_job
    from ...project.project import open_project
    from ..job_summary import print_job

    with open_project(store, config) as project:
        job = get_job(project, job_id)
    if as_json:
        print_json(job.model_dump(mode="json"))
    else:
        print_job(job)


def cancel(job_id: JobId, store: StoreOption = None, config: ConfigOption = None) -> None:
    """End a running job, on whichever machine it runs. What it has finished stays stored."""
    from ...project.jobs import cancel_job, get_job
    from ...project.project import open_project

    with open_project(store, config) as project:
        cancel_job(project, job := get_job(project, job_id))
    print(f"Asked {job.id} to end. It does so within seconds.")


def register(app: typer.Typer) -> None:
    commands = group(app, "jobs", "See and cancel re-evaluations, launches and live scoring.")
    commands.command("list")(list_)
    commands.command()(show)
    commands.command()(cancel)
