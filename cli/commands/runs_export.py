"""`spanjudge runs export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note, print_json


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"


def export(
    where: WhereOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Default: stdout. A name that ends in .gz is gzipped."
        ),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="Default: by the file's extension, else jsonl.")
    ] = None,
    of: Annotated[
        str,
        typer.Option(metavar="ROWS", help="A table's rows: runs, steps, tool_calls, model_calls or scores."),
    ] = "runs",
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Export runs as JSON Lines, which `import` reads back whole, or as a table in CSV or Parquet."""
    from ...model.errors import BadInput
    from ...model.wording import counted
    from ...project import exporting
    from ...project.project import open_project

    output = None if str(output) == "-" else output
    chosen = exporting.format_for(output, form)
    if output is None and chosen != "jsonl" and as_json:
        raise BadInput(f"--json prints only JSON: give --output for the {chosen.upper()}")
    if output is None and chosen == "parquet" and sys.stdout.isatty():
        raise BadInput("Parquet is no text for a terminal: give --output")
    with open_project(store, config) as project:
        condition = project.store.parse(where)
        if output:
            count = exporting.export_file(project.store, condition, output, chosen, of)
        else:
            count = exporting.export(project.store, condition, sys.stdout.buffer, chosen, of, is_file=False)
    noun = of.replace("_", " ").removesuffix("s")
    if output and as_json:
        print_json({of: count, "file": str(output)})
    elif output:
        print(f"Exported {counted(count, noun)} to {output}.")
    elif not count:
        note(f"No {noun}s {'match ' if where else ''}in {project.store.name}.")


def register(app: typer.Typer) -> None:
    group(app, "runs").command()(export)
