"""`spanjudge status`."""

import typer

from ..options import ConfigOption, JsonOption, StoreOption
from ..output import note, print_json


def status(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Count the spans, logs and runs, and the traces whose runs are pending."""
    from ...project.notices import store_notices
    from ...project.project import open_project

    with open_project(store, config) as project:
        counts = project.store.counts()._asdict()
        if as_json:
            print_json(counts)
        else:
            print(f"{'store':8} {project.store.name}")
            print("\n".join(f"{name:8} {count:,}" for name, count in counts.items()))
        if project.intake.spool.entries() or project.intake.refused.entries():
            note("Some evidence is not in the store yet: see `spanjudge spool status`.")
        for notice in store_notices(project):
            note(f"Note: {notice}.")


def register(app: typer.Typer) -> None:
    app.command()(status)
