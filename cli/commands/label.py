"""`spanjudge label` and `spanjudge calibrate`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import console, one_line, print_json

if TYPE_CHECKING:
    from ...analysis.labels.calibration import Calibration

_DISAGREEMENTS_SHOWN = 30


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
    from ...project.project import open_project

    with open_project(store, config) as project:
        found = calibration.calibrate(project, score, against, where=where)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        _show(found)


def _show(found: "Calibration") -> None:
    from ...analysis.experiments.phrases import interval_text, percent
    from ..report_tables import table

    score, against, cells = one_line(found.score, 40), one_line(found.against, 40), found.confusion
    matrix = table("", f"{against} pass", f"{against} fail")
    matrix.add_row(f"{score} pass", f"{cells.true_pass:,} true passes", f"{cells.false_pass:,} false passes")
    matrix.add_row(f"{score} fail", f"{cells.false_fail:,} false fails", f"{cells.true_fail:,} true fails")
    kappa = "undefined" if found.kappa is None else f"{found.kappa:.2f}"
    agreement = f"They agree on {percent(found.agreement)} of {found.labelled:,} runs. Kappa is {kappa}."
    if found.left_out:
        agreement += f" Left out: {found.left_out:,} runs in which {score} is an error, skipped or stale."
    if people := found.between_people:
        beyond_chance = "undefined" if people.kappa is None else f"{people.kappa:.2f}"
        agreement += (
            f"\nPeople agree with each other on {percent(people.agreement)} of the {people.runs:,} runs that "
            f"several of them labelled. Their kappa is {beyond_chance}."
        )
    rates = table("pass rate", "runs", "", "95% interval")
    for name, runs, rate in (
        (f"by {score}", found.runs, found.uncorrected),
        (f"by {against}", found.labelled, found.labels_alone),
        ("corrected", found.runs, found.corrected),
    ):
        rates.add_row(name, f"{runs:,}", percent(rate.pass_rate), interval_text(rate.interval))
    console().print(matrix, "", agreement, "", rates, sep="\n")
    differing = table("run", "case", score, against, "why")
    for one in found.disagreements[:_DISAGREEMENTS_SHOWN]:
        why = "\n".join(one_line(text, 240) for text in (one.explanation, one.note) if text)
        differing.add_row(one.run_id[:12], one_line(one.case_id or "-", 40), one.score, one.against, why)
    if (count := len(found.disagreements)) > 0:
        more = f", the first {_DISAGREEMENTS_SHOWN}; --json lists them all" * (count > _DISAGREEMENTS_SHOWN)
        console().print(f"\nDisagreements ({count:,}{more})", differing, sep="\n")


def register(app: typer.Typer) -> None:
    app.command()(label)
    app.command()(calibrate)
