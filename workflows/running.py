"""Runs a generated script."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def script_file(script: str) -> Iterator[Path]:
    # Python puts a script's folder on its path, so the folder must hold nothing else.
    with tempfile.TemporaryDirectory(prefix="spanjudge-") as folder:
        path = Path(folder) / "workflow.py"
        path.write_text(script, encoding="utf-8")
        yield path


def run_script(script: str, arguments: Sequence[str], python: str = sys.executable) -> int:
    """With this process's streams. Returns the exit code."""
    with script_file(script) as path, subprocess.Popen([python, path, *arguments]) as child:
        # The script is told to stop and then awaited, so that it can print its state and send its spans.
        handlers = {
            number: signal.signal(number, lambda number, _: child.send_signal(number))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            code = child.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    return 128 - code if code < 0 else code
