"""`spanjudge scores`."""

from typing import Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import console, one_line, print_json


def retire(
    name: Annotated[str, typer.Argument(help="The score's name.")],
    where: WhereOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take a score off its runs, so that it decides no verdict. `reevaluate` can bring it back."""
    from ...model.wording import counted
    from ...project.project import open_project
    from ...scoring.retiring import retire_score

    with open_project(store, config) as project:
        retired = retire_score(project, name, where)
    if as_json:
        print_json({"retired": retired})
    else:
        console().print(one_line(f"Retired {name} on {counted(retired, 'run')}."))


def register(app: typer.Typer) -> None:
    group(app, "scores", "Retire the scores of an evaluator that was renamed or dropped.").command()(retire)
