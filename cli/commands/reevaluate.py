"""`spanjudge reevaluate`."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..bulk_work import tune_for_bulk_work
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note, one_line, print_json

if TYPE_CHECKING:
    from ...store.base import Store


def reevaluate(
    evaluators: Annotated[Path, typer.Option(metavar="FILE.yaml", help="A suite, or just its `evaluators`.")],
    where: WhereOption = None,
    sample: Annotated[
        float,
        typer.Option(metavar="P", help="Only this share of the runs, such as 0.1. Always the same ones."),
    ] = 1.0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate runs, tokens and cost, and score nothing.")
    ] = False,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="Stop before judges cost more. Shards divide it.")
    ] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Only part I of N, counted from 0.")] = "0/1",
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Score on this Dask scheduler's workers.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Score stored runs. Scores that are up to date are left as they are."""
    from ...model.errors import BadInput
    from ...project.project import open_project
    from ...project.suite import load_suite
    from ...scoring.reevaluation import launch
    from ...scoring.reevaluation.selection import Shard
    from .. import figures
    from ..job_summary import print_estimate, print_outcome
    from ..progress import progress
    from ..running import stdout_reserved, until_interrupted

    if not 0 < sample <= 1:
        raise BadInput(f"--sample {sample:g} must be above 0 and at most 1: 0.1 is a tenth of the runs")
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise BadInput(f"--max-cost {max_cost:g} must be 0 or more US dollars")
    if dask is not None and not dask.strip():
        raise BadInput("--dask is empty: give a scheduler's address, such as tcp://HOST:8786")
    options = launch.Options(where, sample, Shard.parse(shard), max_cost, dry_run, dask)
    tune_for_bulk_work()
    sys.setswitchinterval(0.001)  # Or a thread that talks to the store waits 5 ms after each packet.
    with open_project(store, config) as project, stdout_reserved():
        suite = load_suite(evaluators, project.settings)
        with progress("Estimating" if dry_run else "Scoring") as advance:
            job = until_interrupted(launch.reevaluate(project, suite, options, advance))
        none_matched = None if job.matched else _why_none_matched(project.store, where)
    counts = {name: getattr(job, name) for name in ("matched", "scored", "unchanged", "errors")}
    if as_json and dry_run:
        usage = job.usage.model_dump(include={"llm_calls", "input_tokens", "output_tokens", "cost_usd"})
        print_json({**counts, "scored": 0, "estimate": {"runs": job.scored, **usage}})
    elif as_json:
        print_json(counts)
    elif dry_run:
        print_estimate(job)
    else:
        print_outcome(job)
    if none_matched:
        note(none_matched)
    if job.last_error:
        note(f"The last error was in {one_line(job.last_error, 400)}")
    if job.state == "stopped":
        note(
            f"Stopped by --max-cost after {figures.cost(job.usage.cost_usd)}, with "
            f"{job.matched - job.done:,} runs left. The same command goes on from here."
        )
    if job.matched and not dry_run:
        note(f"See it again with `spanjudge jobs show {job.id}`.")


def _why_none_matched(store: "Store", where: str | None) -> str:
    if matching := store.count_runs(store.parse(where)):
        return f"None of the {matching:,} matching runs falls in this --sample or --shard."
    if stored := store.count_runs(store.parse(None)):
        return f"No runs match --where {where!r}, of the {stored:,} in {store.name}."
    return f"No runs in {store.name} yet."


def register(app: typer.Typer) -> None:
    app.command()(reevaluate)
