"""The exit code of a command, which coding agents write into its result."""

import re
from typing import Any

_CODEX = re.compile(r"(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?(?:Process exited with code|Exit code:) (-?\d+)")
_AT_THE_END = re.compile(
    r'"metadata": ?\{"exit_code": ?(-?\d+)[^{}]*\}\}\Z'  # Codex's `shell`.
    r"|\nExit Code: (-?\d+)\n(?:.*\n){0,2}Process Group PGID: .*(?:\n</\w+>)?\Z"  # Gemini CLI.
)


def has_bad_exit_code(result: Any) -> bool:
    """Codex and Gemini CLI call a command a success once it has run. Claude Code goes by its exit code."""
    found = isinstance(result, str) and (_CODEX.match(result) or _AT_THE_END.search(result[-300:]))
    return bool(found and found[found.lastindex or 0] != "0")
