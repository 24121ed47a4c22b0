"""`spanjudge tune`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note, print_json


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
    from ...analysis.tables.judges import tuning_blocks
    from ...model.errors import BadInput
    from ...project.project import open_project
    from ...project.suite import load_suite
    from ...scoring import tuning
    from ..progress import progress
    from ..report_tables import show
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
        show(tuning_blocks(found))
    if written:
        note(
            f"Read {written}. To use it, add `guidelines: {written}` to the evaluator, and run `reevaluate`."
        )


def register(app: typer.Typer) -> None:
    app.command()(tune)
