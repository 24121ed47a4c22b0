"""`spanjudge spool`: evidence that is on this machine's disk, but not in the store."""

from typing import TYPE_CHECKING

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption
from ..output import one_line, print_json

if TYPE_CHECKING:
    from ...collector.ingest import Ingest

_REASONS_SHOWN = 10


def status(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Count the records that wait for the store, and those that it refused."""
    from ...project.project import open_project

    with open_project(store, config) as project:
        _show(project.intake, as_json)


def replay(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Send the waiting and the refused records to the store again, and build their runs."""
    from ...project.project import open_project

    with open_project(store, config) as project:
        project.store.check()
        project.intake.drain()
        project.intake.replay_refused()
        project.assemble()
        _show(project.intake, as_json)


def _show(intake: "Ingest", as_json: bool) -> None:
    refused = intake.refused.entries()
    reasons = sorted({intake.refused.read(entry)[1] for entry in refused[-_REASONS_SHOWN:]})
    damaged = [str(path) for path in (*intake.spool.damaged(), *intake.refused.damaged())]
    state = {
        "folder": str(intake.spool.folder),
        "waiting": sum(entry.records for entry in intake.spool.entries()),
        "refused": sum(entry.records for entry in refused),
    }
    if as_json:
        print_json({**state, "reasons": reasons, "damaged": damaged})
        return
    lines = [
        *state.items(),
        *(("reason", reason) for reason in reasons),
        *(("damaged", path) for path in damaged),
    ]
    print("\n".join(f"{name:8} {one_line(str(value))}" for name, value in lines))


def register(app: typer.Typer) -> None:
    commands = group(app, "spool", "See and replay evidence that is not in the store yet.")
    commands.command()(status)
    commands.command()(replay)
