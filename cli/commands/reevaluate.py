"""`spanjudge reevaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from ...store.base import Store


def reevaluate(
    evaluators: Annotated[Path, typer.Option(metavar="FILE.yaml", help="A suite, or just its `evaluators`.")],
    where: WhereOption = None,
    sample: SampleOption = 1.0,
    dry_run: DryRunOption = False,
    max_cost: MaxCostOption = None,
    shard: ShardOption = "0/1",
    dask: DaskOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Score stored runs. Scores that are up to date are left as they are."""
    from functools import partial

    from ...project.project import open_project
    from ...project.suite import load_suite
    from ...scoring.reevaluation import launch

    options = job_options(where, sample, shard, max_cost, dry_run, dask)
    with open_project(store, config) as project:
        suite = load_suite(evaluators, project.settings)
        job = run_with_progress("Scoring", partial(launch.reevaluate, project, suite), options)
        print_ending(job, dry_run=dry_run, as_json=as_json)
        if not job.matched:
            note(_why_none_matched(project.store, where))


def _why_none_matched(store: "Store", where: str | None) -> str:
    if matching := store.count_runs(store.parse(where)):
        return f"None of the {matching:,} matching runs falls in this --sample or --shard."
    if stored := store.count_runs(store.parse(None)):
        return f"No runs match --where {where!r}, of the {stored:,} in {store.name}."
    return f"No runs in {store.name} yet."


def register(app: typer.Typer) -> None:
    app.command()(reevaluate)
