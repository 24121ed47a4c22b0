"""`spanjudge doctor`."""

import typer

from ..options import ConfigOption, JsonOption, NoPromptOption, OtlpPortOption, StoreOption, SuiteOption
from ..output import console, one_line, print_json

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


def doctor(
    suite: SuiteOption = None,
    no_prompt: NoPromptOption = False,
    otlp_port: OtlpPortOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Check the store, recent gaps, the ports, the agents and the judge. Each agent gets one test prompt."""
    from rich.table import Table
    from rich.text import Text

    from ...formats.case_writer import yaml_text
    from ...project.project import open_project
    from ...service.common_gaps import joined_settings
    from ...service.doctor import check_all
    from ..running import stdout_reserved, until_interrupted

    with open_project(store, config) as project, stdout_reserved():
        results = until_interrupted(check_all(project, suite, otlp_port=otlp_port, call_agents=not no_prompt))
    code = max(result.exit_code for result in results)
    if as_json:
        print_json({"ok": not code, "checks": [result.model_dump() for result in results]})
    else:
        table = Table.grid(padding=(0, 2))
        for wraps in (False, False, True):
            table.add_column(no_wrap=not wraps, overflow="fold")
        for result in results:
            table.add_row(
                Text(result.status, _STYLES[result.status]),
                one_line(result.subject, 40),
                one_line(result.message),
            )
        console().print(table)
        if entries := [result.settings for result in results if result.settings]:
            console().print("\nIf these lines are true of your telemetry, add them to the settings, and run")
            console().print("`spanjudge runs rebuild`:\n")
            console().print(Text(yaml_text(joined_settings(entries))), soft_wrap=True)
    raise typer.Exit(code)


def register(app: typer.Typer) -> None:
    app.command()(doctor)
