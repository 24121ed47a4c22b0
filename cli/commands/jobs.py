"""`spanjudge jobs`: re-evaluations, and the days of live rules."""

from typing import Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption
from ..output import note, print_json


def list_(
    limit: Annotated[int, typer.Option(metavar="N", min=1)] = 20,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List jobs, newest first."""
    from ...project.project import open_project
    from ...scoring.reevaluation.job import list_jobs
    from ..job_summary import print_jobs

    with open_project(store, config) as project:
        jobs = list_jobs(project.store, limit)
    if as_json:
        for job in jobs:
            print_json(job.model_dump(mode="json"))
    elif jobs:
        print_jobs(jobs)
    else:
        note("No jobs yet. `spanjudge reevaluate` starts one.")


def show(
    job_id: Annotated[str, typer.Argument(metavar="ID", help="Or the start of it.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show a job's progress, cost and flipped verdicts."""
    from ...project.project import open_project
    from ...scoring.reevaluation.job import get_job
    from ..job_summary import print_job

    with open_project(store, config) as project:
        job = get_job(project.store, job_id)
    if as_json:
        print_json(job.model_dump(mode="json"))
    else:
        print_job(job)


def register(app: typer.Typer) -> None:
    commands = group(app, "jobs", "See re-evaluations and live scoring.")
    commands.command("list")(list_)
    commands.command()(show)
