"""`spanjudge workflow`: check, compile, draw and run OpenAgentFlow files."""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..groups import group
from ..options import JsonOption
from ..output import complain, note, print_json, printable

if TYPE_CHECKING:
    from ...workflows import Compilation

_BAD_INPUT = 2

File = Annotated[Path, typer.Argument(metavar="FILE", help="An .oaf file, or the JSON of its IR.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")
]
Store = Annotated[
    str | None,
    typer.Option("--store", metavar="FOLDER|URL", help="Accepted, as by every command, and not used."),
]


def register(app: typer.Typer) -> None:
    commands = group(app, "workflow", "Check, compile, draw and run OpenAgentFlow (.oaf) workflows.")
    for name, command in (("validate", validate), ("compile", compile_), ("run", run), ("graph", graph)):
        commands.command(name)(command)


def validate(file: File, as_json: JsonOption = False, store: Store = None) -> None:
    """Report all of a workflow's errors and warnings."""
    if as_json:
        from dataclasses import asdict

        from ...workflows import compile_file

        result = compile_file(file)
        print_json(
            {"valid": not result.errors, "diagnostics": [asdict(found) for found in result.diagnostics]}
        )
        raise typer.Exit(_BAD_INPUT if result.errors else 0)
    _compiled(file)
    print(printable(f"{file} is valid"))


def compile_(
    file: File,
    target: Annotated[
        str, typer.Option(metavar="NAME", help="ir, or a framework: langgraph, autogen or crewai.")
    ] = "ir",
    input: Annotated[
        Path | None, typer.Option("--input", "-i", metavar="FILE", help="JSON to embed as the initial state.")
    ] = None,
    output: Output = None,
    store: Store = None,
) -> None:
    """Print a workflow's IR, or with --target a script that runs it."""
    from ...model.errors import BadInput
    from ...model.validation import choices
    from ...workflows.targets import TARGETS, adapter_for

    if target not in ("ir", *TARGETS):
        raise BadInput(f"{target!r} is not a target; {choices(target, ['ir', *TARGETS])}")
    result = _compiled(file)
    ir, given = result.checked_ir(), _read_input(input) if input else None
    if target != "ir":
        with _each_problem_reported():
            _write(adapter_for(ir, target, given).generate(), output, [file, input])
        return
    _refuse(adapter_for(ir, input=given).validate_input())
    if input:
        note("The input is valid, but an IR holds none: add --target to embed it in a script.")
    for warning in result.ir_file_warnings:
        note(str(warning))
    _write(json.dumps(ir, ensure_ascii=False, indent=2) + "\n", output, [file, input])


def run(
    file: File,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="langgraph, autogen or crewai. Default: its runtime, or langgraph."
        ),
    ] = None,
    input: Annotated[
        str | None,
        typer.Option("--input", "-i", metavar="FILE", help="The initial state as JSON; - is stdin."),
    ] = None,
    tools: Annotated[
        str | None, typer.Option(metavar="MODULE", help="The Python module, or .py file, that has the tools.")
    ] = None,
    python: Annotated[
        str | None,
        typer.Option(metavar="PROGRAM", help="An interpreter that has the framework. Default: spanjudge's."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Accepted: the output is always JSON.")] = False,
    store: Store = None,
) -> None:
    """Compile a workflow, run it, and print its final state as JSON."""
    from ...model.errors import BadInput
    from ...workflows.running import run_script
    from ...workflows.targets import adapter_for

    interpreter = shutil.which(python) if python else sys.executable
    if interpreter is None:
        raise BadInput(f"--python: there is no program {python}")
    with _each_problem_reported():
        script = adapter_for(_compiled(file).checked_ir(), target).generate()
    flags = [f"--{name}={value}" for name, value in (("input", input), ("tools", tools)) if value]
    raise typer.Exit(run_script(script, flags, interpreter))


def graph(file: File, output: Output = None, store: Store = None) -> None:
    """Print a workflow's graph in Graphviz's DOT language."""
    from ...workflows.dot import to_dot
    from ...workflows.ir_reader import from_ir

    _write(to_dot(from_ir(_compiled(file).checked_ir())), output, [file])


def _compiled(file: Path) -> "Compilation":
    from ...workflows import compile_file

    result = compile_file(file)
    for diagnostic in result.diagnostics:
        note(str(diagnostic))
    if result.errors:
        raise typer.Exit(_BAD_INPUT)
    return result


def _read_input(path: Path) -> Any:
    from ...model.errors import BadInput
    from ...workflows.state_values import read_input

    try:
        return read_input(str(path))
    except ValueError as error:
        raise BadInput(str(error)) from None


@contextmanager
def _each_problem_reported() -> Iterator[None]:
    from ...workflows import WorkflowError

    try:
        yield
    except WorkflowError as error:
        _refuse(error.problems)


def _refuse(problems: list[str]) -> None:
    for problem in problems:
        complain(problem)
    if problems:
        raise typer.Exit(_BAD_INPUT)


def _write(text: str, output: Path | None, sources: Iterable[Path | None]) -> None:
    from ...model.errors import BadInput

    if output is None or str(output) == "-":
        sys.stdout.write(text)
    elif output.exists() and any(
        source and source.exists() and output.samefile(source) for source in sources
    ):
        raise BadInput(f"{output} is being read, and will not be overwritten")
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
