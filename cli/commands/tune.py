"""`spanjudge tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import console, note, one_line, print_json

if TYPE_CHECKING:
    from ...scoring.tuning import Tuning


def tune(
    score: Annotated[str, typer.Argument(metavar="SCORE", help="The judge's score to improve.")],
    against: Annotated[str, typer.Option(metavar="SCORE", help="The labels taken as the truth.")] = "human",
    where: WhereOption = None,
    evaluators: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.yaml",
            help="The suite that has this judge. Default: the settings stored with its scores.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: SCORE-guidelines.yaml.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", min=0, help="Do not start if the estimate is higher.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Propose guidelines for a judge from people's labels, and measure them on labels that were held back."""
    from ...model.errors import BadInput
    from ...project.project import open_project
    from ...project.suite import load_suite
    from ...scoring import tuning
    from ..progress import progress
    from ..running import until_interrupted

    path = output or Path(f"{score}-guidelines.yaml")
    if not output and path.exists():
        raise BadInput(f"{path} exists: to replace it, or to write another, give --output")
    tuning.check_output(path)
    with open_project(store, config) as project, progress("Tuning") as advance:
        suite = load_suite(evaluators, project.settings) if evaluators else None
        found = until_interrupted(
            tuning.tune(
                project, score, against, where=where, suite=suite, max_cost=max_cost, on_progress=advance
            )
        )
    written = path if tuning.save_proposal(found, path) else None
    if as_json:
        print_json(found.model_dump(mode="json") | {"file": written and str(written)})
    else:
        _show(found)
    if written:
        note(
            f"Read {written}. To use it, add `guidelines: {written}` to the evaluator, and run `reevaluate`."
        )


def _show(found: "Tuning") -> None:
    from ...analysis.experiments.phrases import interval_text, percent, points_text
    from .. import figures
    from ..report_tables import table

    if found.before and found.after:
        made = table("", "agreement", "95% interval", "false passes", "false fails", "undecided")
        for name, side in (("before", found.before), ("after", found.after)):
            counts = map(figures.count, (side.false_passes, side.false_fails, side.undecided))
            made.add_row(name, percent(side.agreement), interval_text(side.interval), *counts)
        sizes = f"Learnt from {found.learnt_from:,} runs, and measured on {found.held_back:,} of other cases."
        change = f"The change is {points_text(found.difference, found.interval)}."
        console().print(
            sizes, "", made, "", f"{change} It cost {figures.cost(found.usage.cost_usd)}.", sep="\n"
        )
    console().print(one_line(found.message, 1000))


def register(app: typer.Typer) -> None:
    app.command()(tune)
