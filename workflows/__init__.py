"""Compiles OpenAgentFlow (`.oaf`) workflows to scripts. The names listed here are public."""

from .adapter import Adapter
from .compiler import Compilation, compile_file, compile_source
from .diagnostics import Diagnostic, WorkflowError
from .targets import TARGETS

__all__ = [
    "TARGETS",
    "Adapter",
    "Compilation",
    "Diagnostic",
    "WorkflowError",
    "compile_file",
    "compile_source",
]
