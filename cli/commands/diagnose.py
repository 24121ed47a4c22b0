"""`spanjudge diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note
from ..scoring_jobs import (
    DaskOption,
    DryRunOption,
    MaxCostOption,
    SampleOption,
    ShardOption,
    job_options,
    print_ending,
    run_with_progress,
)


def diagnose(
    where: WhereOption = None,
    evaluators: Annotated[
        Path | None,
        typer.Option(metavar="FILE.yaml", help="Take the `judge` of this suite, not the settings'."),
    ] = None,
    sample: SampleOption = 1.0,
    dry_run: DryRunOption = False,
    max_cost: MaxCostOption = None,
    shard: ShardOption = "0/1",
    dask: DaskOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Name the decisive step of each failed run, its agent and the kind of fault."""
    from functools import partial

    from ...model.diagnosis import DIAGNOSIS
    from ...model.wording import counted
    from ...project.project import open_project
    from ...project.suite import load_suite
    from ...scoring.reevaluation import launch
    from ..job_summary import print_causes

    options = job_options(where, sample, shard, max_cost, dry_run, dask)
    with open_project(store, config) as project:
        suite = load_suite(evaluators, project.settings) if evaluators else None
        job = run_with_progress("Diagnosing", partial(launch.diagnose, project, suite), options)
        print_ending(job, dry_run=dry_run, as_json=as_json)
        if not job.matched:
            note(f"No run that matches in {project.store.name} has an error, a timeout or a failed score.")
        elif not (as_json or dry_run):
            print_causes(project.store, project.store.parse(where))
    undecided = job.runs_given(DIAGNOSIS, "skipped")
    if undecided and not (suite or project.settings).judge:
        note(
            f"Code alone cannot tell why {counted(undecided, 'run')} failed. To ask a model, add "
            '`judge: {model: "openai:NAME"}` to the settings.'
        )


def register(app: typer.Typer) -> None:
    app.command()(diagnose)
