"""`spanjudge import`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanjudge.service.bulk_work import tune_for_bulk_work

from ..options import ConfigOption, JsonOption, StoreOption
from ..output import complain, note, print_json
from ..progress import progress

if TYPE_CHECKING:
    from ...project.importing import Importer

_PROBLEMS_SHOWN = 100


def import_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="They may be gzipped. Give - to read stdin.")
    ],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Import traces, transcripts or exported runs, and build their runs.

    Reads OTLP (protobuf, JSON, JSON Lines), lists of spans, the exports of Jaeger, Tempo, Langfuse,
    LangSmith, Phoenix and MLflow, transcripts and the output of `runs export`. What cannot be read is
    reported, with exit code 2, and the rest is kept.
    """
    from ...model.errors import BadInput
    from ...model.wording import counted
    from ...project.importing import Importer
    from ...project.project import open_project

    for path in files:  # Before anything is stored.
        if path.is_dir():
            raise BadInput(f"{path} is a folder: name the files in it, as with {path / '*'}")
        if str(path) != "-":
            path.stat()

    def show(problem: str) -> None:
        if importer.imported.problems <= _PROBLEMS_SHOWN:
            complain(problem)

    tune_for_bulk_work()
    with open_project(store, config) as project:
        project.store.check()
        importer = Importer(project, show)
        for path in files:
            _read(importer, path)
        with progress("Building runs") as advance:
            importer.build_runs(lambda done: advance(done, len(importer.trace_ids)))
    imported = importer.imported
    if imported.problems > _PROBLEMS_SHOWN:
        complain(f"and {imported.problems - _PROBLEMS_SHOWN:,} more problems")
    counts = {"span": imported.spans, "log": imported.logs, "capture": imported.captures}
    if as_json:
        print_json(asdict(imported))
    elif any(counts.values()):
        sources = ", ".join(counted(count, name) for name, count in counts.items() if count)
        print(f"Imported {counted(imported.runs, 'run')} from {sources}.")
    for reason, unused in importer.unused.items():
        amount = f"{counted(unused.traces, 'trace')} with {counted(unused.spans, 'span')}"
        note(f"No run was made of {amount}, such as {unused.example}: {reason}. They are stored.")
    if imported.problems:
        raise typer.Exit(BadInput.exit_code)


def _read(importer: "Importer", path: Path) -> None:
    if str(path) == "-":
        with progress("Reading stdin") as advance:
            importer.read("stdin", sys.stdin.buffer, lambda: advance(0, None))
        return
    with path.open("rb") as file, progress(f"Reading {path.name}") as advance:
        size = path.stat().st_size if file.seekable() else None
        importer.read(str(path), file, lambda: advance(file.tell() if size else 0, size))


def register(app: typer.Typer) -> None:
    app.command("import")(import_files)
