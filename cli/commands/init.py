"""`spanjudge init`."""

import shlex
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from ..options import JsonOption, StoreOption
from ..output import note, print_json


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Write settings, an example agent and a first suite. No file is overwritten."""
    from ...model.errors import BadInput
    from ...service.starter import write_starter

    if store and "://" in store and "@" in urlsplit(store).netloc:
        raise BadInput(
            "--store holds a password, which must not go in a file: set SPANJUDGE_OPENSEARCH_PASSWORD"
        )
    files = write_starter(folder, store)
    if as_json:
        kept = [str(path) for path, is_new in files.items() if not is_new]
        print_json({"written": [str(path) for path, is_new in files.items() if is_new], "kept": kept})
        return
    for path, is_new in files.items():
        print(f"Wrote {path}" if is_new else f"Kept {path}, which was already there")
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    note(f"Next: {enter}spanjudge run suite.yaml")


def register(app: typer.Typer) -> None:
    app.command()(init)
