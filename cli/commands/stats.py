"""`spanjudge stats`."""

from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note, print_json

_MOST_GROUPS = 200


def stats(
    where: WhereOption = None,
    of: Annotated[
        str,
        typer.Option(metavar="WHAT", help="runs; or tool_calls or model_calls, for the calls' own figures."),
    ] = "runs",
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD",
            help="agent, version, model, tool, tag, metadata.KEY, scores.NAME.category… May be repeated.",
        ),
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="A group for each period: 1h, 1d, 1w. In UTC.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Production runs, errors, pass rates, tokens, cost and latency, by any field and by period."""
    from ...analysis.stats.calls import CallStats, call_stats
    from ...analysis.stats.groups import GroupStats, first_stats, production_by
    from ...analysis.tables.stats import call_blocks, stats_blocks
    from ...project.project import open_project
    from ..report_tables import show

    groups: list[GroupStats] | list[CallStats]
    with open_project(store, config) as project:
        if of == "runs":
            groups, more = first_stats(project, where, by or (), every, None if as_json else _MOST_GROUPS)
            blocks = stats_blocks(groups, more)
        else:
            groups = call_stats(project, of, where, by=by or (), every=every)
            blocks = call_blocks(groups[:_MOST_GROUPS], max(0, len(groups) - _MOST_GROUPS))
        has_figures, opened = any(group.runs for group in groups), project.store
        has_runs = has_figures or opened.count_runs(opened.parse(production_by(opened, where, by or ())))
        launched = 0 if has_runs else opened.count_runs(opened.parse(where))
    if as_json:
        for group in groups:
            print_json(group.model_dump(mode="json"))
    elif has_figures:
        show(blocks)
    elif has_runs:
        note(f"The matching runs show no {of.replace('_', ' ')}.")
    elif not launched:
        note(f"No runs match in {project.store.name}.")
    if launched:
        note(f"Only launches and quick runs match ({launched:,}). `production:*` in --where counts them.")


def register(app: typer.Typer) -> None:
    app.command()(stats)
