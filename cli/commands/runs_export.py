"""`spanjudge runs export`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated, cast

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note, print_json


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def export(
    where: WhereOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: stdout. A name in .gz is gzipped."),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="Default: csv for a file named so, else jsonl.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Export runs as JSON Lines, which `import` reads back whole, or as CSV for a spreadsheet."""
    from ...model.errors import BadInput
    from ...model.wording import counted
    from ...project.exporting import export_csv, export_json_lines
    from ...project.project import open_project

    output = None if str(output) == "-" else output
    named_csv = output is not None and output.name.lower().removesuffix(".gz").endswith(".csv")
    as_csv = form is Format.CSV or (form is None and named_csv)
    if as_csv and as_json and output is None:
        raise BadInput("--json prints only JSON: give --output for the CSV")
    with open_project(store, config) as project:
        condition = project.store.parse(where)
        with _destination(output) as out:
            if as_csv:
                # Excel reads a file as UTF-8 only if it starts with a byte order mark.
                text = io.TextIOWrapper(out, "utf-8-sig" if output else "utf-8", newline="")
                try:
                    count = export_csv(project.store, condition, text)
                finally:
                    text.detach()
            else:
                count = export_json_lines(project.store, condition, out)
    if output and as_json:
        print_json({"runs": count, "file": str(output)})
    elif output:
        print(f"Exported {counted(count, 'run')} to {output}.")
    elif not count:
        note(f"No runs {'match ' if where else ''}in {project.store.name}.")


@contextmanager
def _destination(path: Path | None) -> Iterator[IO[bytes]]:
    """A file is replaced only once the export is whole."""
    import gzip

    if path is None:
        yield sys.stdout.buffer
        return
    special = path.exists() and not path.is_file()  # Such as a pipe. A folder fails as it is opened.
    final = path.resolve()
    partial = path if special else final.with_name(f".{final.name[:100]}.{os.getpid()}.partial")
    try:
        with ExitStack() as stack:
            out: IO[bytes] = stack.enter_context(partial.open("wb"))
            if not special and final.exists():
                partial.chmod(final.stat().st_mode)
            if path.suffix.lower() == ".gz":
                out = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, out, mtime=0)))
            yield out
        if not special:
            partial.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if not special and partial.exists():
            partial.unlink()


def register(app: typer.Typer) -> None:
    group(app, "runs").command()(export)
