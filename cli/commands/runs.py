"""`spanjudge runs`: list, show and delete."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import console, note, one_line, print_json

if TYPE_CHECKING:
    from ...model.run import Run

_TABLE_ROWS = 50


def list_runs(
    where: WhereOption = None,
    limit: Annotated[
        int | None, typer.Option(min=0, help=f"At most this many. Default: {_TABLE_ROWS}; with --json, all.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List runs, newest first."""
    from ...project.project import open_project

    with open_project(store, config) as project:
        condition = project.store.parse(where)
        if as_json:
            for run in project.store.find_runs(condition, limit=limit):
                print_json(
                    run.model_dump(
                        mode="json",
                        exclude={"steps", "tool_calls", "documents", "model_calls"}
                        | {"offered_tools", "member_prompts"},
                    )
                )
            return
        from ..run_table import run_table

        runs = list(
            project.store.find_runs(condition, limit=_TABLE_ROWS if limit is None else limit, steps=True)
        )
        total = project.store.count_runs(condition)
        if runs:
            console().print(run_table(runs))
        if not total:
            note(
                f"No runs match in {project.store.name}."
                if where
                else f"No runs in {project.store.name} yet."
            )
        elif total > len(runs):
            note(f"The newest {len(runs):,} of {total:,}. See more with --limit.")


def show(
    run_id: Annotated[str, typer.Argument(metavar="ID", help="A run's or trace's id, or the start of one.")],
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long texts.")] = False,
    why: Annotated[
        bool, typer.Option("--why", help="Only tell which rule and span gave each value.")
    ] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show a run's transcript, with timings, tokens and scores."""
    from ...project.project import open_project
    from ...scoring.prompts import with_whole_prompts

    with open_project(store, config) as project:
        run = with_whole_prompts(project.store, project.store.get_run(run_id))
    if why:
        _show_reasons(run, as_json)
    elif as_json:
        print_json(run.model_dump(mode="json"))
    else:
        from ..transcript import transcript

        console().print(transcript(run, full=full))


def _show_reasons(run: "Run", as_json: bool) -> None:
    from rich.table import Table

    from ...analysis.views.reasons import reasons_of

    reasons = reasons_of(run)
    if as_json:
        print_json({"id": run.id, "why": {name: one.model_dump() for name, one in reasons.items()}})
        return
    table = Table("Field", "Value", "Rule", "Span", box=None)
    for name, one in reasons.items():
        value = f"unknown: {one.gap}" if one.gap and one.value is None else one.value
        cells = (name, "" if value is None else str(value), one.rule or "", one.span_id or "")
        table.add_row(*(one_line(cell, 200) for cell in cells))
    console().print(table)


def delete(
    where: Annotated[str, typer.Option("--where", metavar="QUERY", help="The runs to delete. '*' is all.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Delete runs for good, with their evidence, scores and cached judge replies.

    A query of `user_id` alone erases all that carries that id, and the runs that were replayed from theirs.
    """
    from ...model.errors import BadInput
    from ...model.wording import counted
    from ...project.deletion import delete_runs
    from ...project.project import open_project

    if not where.strip():
        raise BadInput("--where is empty; to delete every run, say --where '*'")
    with open_project(store, config) as project:
        done = delete_runs(project, project.store.parse(where), dry_run=dry_run)
    if as_json:
        more = {name: value for name, value in asdict(done).items() if value and name != "runs"}
        print_json({"matched": done.runs, "deleted": 0 if dry_run else done.runs, **more})
        return
    verb = "Would delete" if dry_run else "Deleted"
    print(f"{verb} {counted(done.runs, 'run')}.")
    for count, noun, kind in (
        (done.replays, "run", "replayed from those"),
        (done.traces, "trace", "with no run"),
        (done.logs, "log", "with no trace"),
    ):
        if count:
            print(f"{verb} {counted(count, noun)} {kind}.")
    for place in done.not_reached:
        print(f"Out of reach: {one_line(place)}.")


def register(app: typer.Typer) -> None:
    runs = group(app, "runs", "Find, read and remove runs.")
    runs.command("list")(list_runs)
    runs.command()(show)
    runs.command()(delete)
