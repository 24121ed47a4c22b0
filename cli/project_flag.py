"""`--project`, on every command that takes `--store`."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

import typer

from .options import ProjectOption


def add_project_flag(app: typer.Typer) -> None:
    for command in app.registered_commands:
        if command.callback and "store" in inspect.signature(command.callback).parameters:
            command.callback = _with_flag(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            add_project_flag(group.typer_instance)


def _with_flag(command: Callable[..., Any]) -> Callable[..., Any]:
    """The flag sets the variable, so that the processes which a command starts are in the same project."""

    @functools.wraps(command)
    def in_project(*, project: str | None, **arguments: Any) -> Any:
        if project == "":
            raise typer.BadParameter("it is empty", param_hint="--project")
        if project:
            os.environ["SPANJUDGE_PROJECT"] = project
        return command(**arguments)

    signature = inspect.signature(command)
    flag = inspect.Parameter(
        "project", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=ProjectOption
    )
    vars(in_project)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), flag])
    in_project.__annotations__ = {**command.__annotations__, "project": ProjectOption}
    return in_project
