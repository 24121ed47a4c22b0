"""Source, or an IR file, to a checked IR."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from ..model.encodings import NotText, decode_text
from .checks import check
from .definition import NOWHERE, Workflow
from .diagnostics import Diagnostic, Diagnostics, Position, Unreadable, WorkflowError
from .ir import IR, to_ir, warn_of_lost_order
from .ir_reader import from_ir
from .limits import MAX_IR_BYTES, MAX_SOURCE_BYTES
from .parser import parse
from .state_values import read_json
from .targets import TARGETS


@dataclass(frozen=True)
class Compilation:
    """`ir` is `None` if there are errors. `ir_file_warnings` matter only where the IR is saved as JSON."""

    ir: IR | None
    diagnostics: list[Diagnostic]
    ir_file_warnings: list[Diagnostic] = field(default_factory=list)

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.severity == "error"]

    def checked_ir(self) -> IR:
        """Raises WorkflowError, with every error, if there is no IR."""
        if self.ir is None:
            raise WorkflowError(self.errors)
        return self.ir


def compile_file(path: str | os.PathLike[str]) -> Compilation:
    """Raises OSError if the file cannot be read."""
    with Path(path).open("rb") as file:
        return compile_source(file.read(MAX_IR_BYTES + 1), os.fspath(path))


def compile_source(source: str | bytes, file: str = "<source>") -> Compilation:
    """Takes `.oaf` source or the JSON of an IR. Any text gives an IR or errors. `file` is for messages."""
    diagnostics = Diagnostics(file)
    try:
        workflow = _read(source, diagnostics)
    except Unreadable as fault:
        diagnostics.error(fault.at, fault.message)
        return Compilation(None, diagnostics.in_order())
    check(workflow, diagnostics, TARGETS)
    if diagnostics.errors():
        return Compilation(None, diagnostics.in_order())
    on_saving = Diagnostics(file)
    warn_of_lost_order(workflow, on_saving)
    return Compilation(to_ir(workflow), diagnostics.in_order(), on_saving.in_order())


def _read(source: str | bytes, diagnostics: Diagnostics) -> Workflow:
    if len(source) > MAX_IR_BYTES:
        limits = f"{MAX_SOURCE_BYTES >> 20} MiB of source, or {MAX_IR_BYTES >> 20} MiB of IR"
        raise Unreadable(Position(1, 1), f"the file is too large: the limit is {limits}")
    text = (_decoded(source) if isinstance(source, bytes) else source).removeprefix("\ufeff")
    if text.lstrip().startswith("{"):
        try:
            return from_ir(read_json(text))
        except json.JSONDecodeError as error:
            raise Unreadable(Position(error.lineno, error.colno), f"this is not JSON: {error.msg}") from None
        except ValueError as error:
            raise Unreadable(NOWHERE, f"this is not a workflow's IR: {error}") from None
    if len(text.encode(errors="replace")) > MAX_SOURCE_BYTES:
        raise Unreadable(Position(1, 1), f"the file is too large: the limit is {MAX_SOURCE_BYTES >> 20} MiB")
    return parse(text, diagnostics)


def _decoded(data: bytes) -> str:
    try:
        return decode_text(data)
    except NotText as fault:
        raise Unreadable(Position(fault.line, fault.column), str(fault)) from None
