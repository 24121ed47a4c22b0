"""`spanjudge stats`."""

from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note, print_json

_MOST_GROUPS = 200


def stats(
    where: WhereOption = None,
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
    from ...analysis.stats import groups as analysis
    from ...analysis.tables.stats import stats_blocks
    from ...project.project import open_project
    from ..report_tables import show

    with open_project(store, config) as project:
        groups, more = analysis.first_stats(
            project, where, by or (), every, None if as_json else _MOST_GROUPS
        )
        has_runs = any(group.runs for group in groups)
        launched = 0 if has_runs else project.store.count_runs(project.store.parse(where))
    if as_json:
        for group in groups:
            print_json(group.model_dump(mode="json"))
    elif has_runs:
        show(stats_blocks(groups, more))
    elif not launched:
        note(f"No runs match in {project.store.name}.")
    if launched:
        note(f"Only launches and quick runs match ({launched:,}). `production:*` in --where counts them.")


def register(app: typer.Typer) -> None:
    app.command()(stats)
