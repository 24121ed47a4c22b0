"""`spanjudge cases`: check a file of cases, and make cases from runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..groups import group
from ..options import (
    AppendOption,
    CasesOutputOption,
    ConfigOption,
    FromStepOption,
    JsonOption,
    RecordToolsOption,
    StoreOption,
    WhereOption,
)
from ..output import console, one_line, print_json


class Expect(StrEnum):
    TOOLS = "tools"
    OUTPUT = "output"


def list_cases(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="YAML, JSON, JSON Lines or CSV.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Read a file of cases, and show what was understood."""
    from ...formats.case_files import read_cases
    from ...model.case import EXPECTATIONS, case_summary, stated_values
    from ..report_tables import table

    listed = table("id", "input", "expects", "labels")
    for case in read_cases(file):
        stated = case.model_dump(mode="json", exclude_defaults=True)
        if as_json:
            print_json(stated)
        else:
            expects = ", ".join(
                name.removeprefix("expected_") for name in EXPECTATIONS if stated_values(case, name)
            )
            cells = (case.id, " / ".join(case_summary(case)), expects, ", ".join(case.labels))
            listed.add_row(*(one_line(cell, 70) for cell in cells))
    if not as_json:
        console().print(listed)


def from_runs(
    where: WhereOption = None,
    expect: Annotated[
        list[Expect] | None, typer.Option(help="Expect what each run did: its calls, or its answer.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many, newest first.")] = None,
    cover_topics: Annotated[
        bool, typer.Option("--cover-topics", help="Take varied cases from each topic in turn: 3 by default.")
    ] = False,
    output: CasesOutputOption = None,
    append: AppendOption = False,
    record_tools: RecordToolsOption = False,
    from_step: FromStepOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Turn stored runs into cases, each with its conversation so far. Prints YAML."""
    from ...experiments.cases_from_runs import Expectation, made_cases
    from ...project.project import open_project
    from ..case_output import check_output, output_cases, step_named

    check_output(output, append=append)
    expected: list[Expectation] = ["tools" if kind is Expect.TOOLS else "output" for kind in expect or ()]
    with open_project(store, config) as project:
        made = made_cases(project, where, expected, limit, record_tools, step_named(from_step), cover_topics)
    output_cases(made, project.store.name, output, append=append, as_json=as_json)


def save_borrowed(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The cases: YAML, JSON or JSON Lines.")],
    experiment: Annotated[str, typer.Option(metavar="NAME", help="The experiment that replayed them.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Add to a file's cases the tool results that their replays borrowed from stored runs."""
    from ...experiments.borrowing import save_borrowed as save
    from ...model.wording import counted
    from ...project.project import open_project

    with open_project(store, config) as project:
        saved = save(project, file, experiment)
    if as_json:
        print_json({"saved": saved})
    else:
        print(f"Added {counted(saved, 'recording')} to {file}.")


def register(app: typer.Typer) -> None:
    cases = group(app, "cases", "Check a file of cases, or make one from runs.")
    cases.command("list")(list_cases)
    cases.command("from-runs")(from_runs)
    cases.command("save-borrowed")(save_borrowed)
