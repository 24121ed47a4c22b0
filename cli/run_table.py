"""Runs as a table, one to a line."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from ..model.run import Run
from . import figures
from .output import console, one_line

SHORT_ID = 12
_WIDE = 130


def run_table(runs: Sequence[Run]) -> Table:
    wide = console().width >= _WIDE
    columns: dict[str, list[str | Text]] = {
        "id": [run.id[:SHORT_ID] for run in runs],
        "started": [
            f"{r.started_at.astimezone():%m-%d %H:%M}" if r.started_at else figures.UNKNOWN for r in runs
        ],
        "agent": [one_line(run.agent or figures.UNKNOWN, 20 if wide else 12) for run in runs],
        "status": [figures.run_status(run) for run in runs],
        "time": [figures.duration(run.duration_ms) for run in runs],
    }
    if wide:
        columns["tokens"] = [figures.tokens(run.usage) for run in runs]
    failed = [[call.name or "?" for call in run.tool_calls if call.failed] for run in runs]
    if any(failed):  # Or nothing shows what is wrong with a run whose status is ok.
        names = (", ".join(dict.fromkeys(tools)) for tools in failed)
        columns["failed tools" if wide else "failed"] = [
            Text(one_line(text, 24 if wide else 8), "red") for text in names
        ]
        if not wide:
            del columns["time"]
    table = Table(box=None, pad_edge=False, expand=True, header_style="bold")
    for name in columns:
        table.add_column(name, no_wrap=True, justify="right" if name == "time" else "left")
    texts: dict[str, list[str | Text]] = {"input": [one_line(run.input or "", 200) for run in runs]}
    if wide:
        texts["output"] = [one_line(run.output or run.error or "", 200) for run in runs]
    if any(run.scores for run in runs):
        texts = {"scores": [figures.verdicts(run.scores) for run in runs], **texts}
    for name in texts:
        table.add_column(name, no_wrap=True, ratio=1)
    for row in zip(*columns.values(), *texts.values(), strict=True):
        table.add_row(*row)
    return table
