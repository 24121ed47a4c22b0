"""`spanjudge alerts`: the state of the rules, and a test of their addresses."""

from typing import Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption
from ..output import console, note, one_line, print_json


def list_(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Show each rule, whether it is firing, and what its runs say now."""
    from ...findings.alerts.watching import Watcher
    from ...project.project import open_project
    from ..report_tables import table

    with open_project(store, config) as project:
        statuses = Watcher(project).statuses()
    made = table("alert", "when", "state", "now")
    for status in statuses:
        if as_json:
            print_json(status.model_dump(mode="json"))
        state = status.state.replace("_", " ")
        state += f" since {status.since.astimezone():%Y-%m-%d %H:%M}" if status.since else ""
        state += f", {status.unsent} unsent" if status.unsent else ""
        made.add_row(one_line(status.name), status.when, state, one_line(status.now))
    if not statuses:
        note("The settings have no `alerts`.")
    elif not as_json:
        console().print(made)


def test(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: every rule.")] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Send a test message to each address of a rule."""
    from ...jobs.api import open_project, send_test_alerts
    from ...model.errors import Unreachable

    with open_project(store, config) as project:
        deliveries = send_test_alerts(project, name)
    for one in deliveries:
        if as_json:
            print_json(one.model_dump())
        elif one.delivered:
            print(f"{one_line(one.alert)}: sent to {one.service}")
    if failed := [f"{one.service} of {one.alert}" for one in deliveries if not one.delivered]:
        raise Unreachable(f"the test did not reach {', '.join(failed)}; `apprise -vv -b test URL` shows why")


def register(app: typer.Typer) -> None:
    commands = group(app, "alerts", "See and test the alerts that `serve` sends.")
    commands.command("list")(list_)
    commands.command()(test)
