"""`spanjudge label` and `spanjudge calibrate`."""

import os
from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import one_line, print_json


def label(
    run_id: Annotated[str, typer.Argument(metavar="ID", help="A run's id, or the start of one.")],
    verdict: Annotated[
        str | None, typer.Argument(metavar="pass|fail", help="Or a value of the label's scale or categories.")
    ] = None,
    name: Annotated[
        str, typer.Option("--name", metavar="SCORE", help="The label's name as a score.")
    ] = "human",
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose verdict it is. Default: your login name.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove that person's label.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Store a person's verdict on a run. It replaces their earlier one, and stands beside other people's."""
    from ...model.errors import BadInput
    from ...model.values import parse_json
    from ...project.project import open_project
    from ...scoring.labels import label_run, remove_label

    if remove == (verdict is not None):
        raise BadInput("give either a verdict, such as pass or fail, or --remove")
    by = by or os.environ.get("LOGNAME") or os.environ.get("USER") or os.environ.get("USERNAME")
    with open_project(store, config) as project:
        if verdict is None:
            run = remove_label(project, run_id, name=name, by=by)
        else:
            given = number if isinstance(number := parse_json(verdict), int | float) else verdict
            run = label_run(project, run_id, given, name=name, note=note, by=by)
    shown = run.scores.get(name)
    if as_json:
        print_json({"run_id": run.id, "name": name, "score": shown and shown.model_dump(mode="json")})
    elif not shown:
        print(f"Removed the label {name} from run {run.id}.")
    else:
        each = ", ".join(
            f"{one['by'] or 'unnamed'}: {one['status']}" for one in shown.details.get("labels", ())
        )
        done = "Removed a label from" if remove else "Labelled"
        print(one_line(f"{done} run {run.id}: {name} is {shown.status}{f' ({each})' * bool(each)}.", 1000))


def calibrate(
    score: Annotated[str, typer.Argument(metavar="SCORE", help="The score to check, such as a judge's.")],
    against: Annotated[str, typer.Option(metavar="SCORE", help="The score taken as the truth.")] = "human",
    where: WhereOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Measure how far a score agrees with labels, and correct its pass rate by them."""
    from ...analysis.labels import calibration
    from ...analysis.tables.judges import calibration_blocks
    from ...project.project import open_project
    from ..report_tables import show

    with open_project(store, config) as project:
        found = calibration.calibrate(project, score, against, where=where)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        show(calibration_blocks(found))


def register(app: typer.Typer) -> None:
    app.command()(label)
    app.command()(calibrate)
