"""An experiment as Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...model.wording import brief
from ..experiments.gates import GateResult
from ..experiments.report import Report
from ..experiments.results import Results
from .blocks import Block, Heading, Table, Words, text_of
from .experiments import comparison_blocks, gate_blocks, report_blocks

_LONGEST = 65_000  # A pull request's comment holds 65,536 characters.
_FAILURES_SHOWN = 30
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def markdown(results: Results, report: Report, gate: GateResult | None = None) -> str:
    blocks = [*(gate_blocks(gate) if gate is not None else ()), *report_blocks(report)]
    for comparison in () if gate is None else gate.comparisons:
        blocks += comparison_blocks(comparison)
    if failures := list(_failures(results, report)):
        blocks.append(Heading(Words(f"Failures and errors ({len(failures):,})")))
        blocks.append(Table(["agent", "case", "score", "", "why", "run"], failures[:_FAILURES_SHOWN]))
    text = "\n\n".join(map(_block, blocks)) + "\n"
    return (
        text if len(text) <= _LONGEST else text[:_LONGEST].rpartition("\n")[0] + "\n\nThe rest is left out.\n"
    )


def _failures(results: Results, report: Report) -> Iterator[list[Any]]:
    for trial in results.trials:
        for name in report.agents[trial.agent].scores:
            if (run := trial.scored_run(name)) and (score := run.scores[name]).status in ("fail", "error"):
                verdict = Words("crashed" if score.is_for_crash else score.status)
                yield [trial.agent, trial.case_id, name, verdict, score.explanation or "", run.id[:12]]


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_text(block.text)}"
    if not isinstance(block, Table):
        return _text(block)
    named: list[Words | str] = [
        Words(name) if re.fullmatch("[a-z0-9 %()]*", name) else name for name in block.header
    ]
    header = named or [""] * max(map(len, block.rows), default=1)
    rows: list[Sequence[Any]] = [header, [Words("---")] * len(header), *block.rows]
    return "\n".join(
        "| " + " | ".join(_text(cell).replace("|", "\\|") for cell in row) + " |" for row in rows
    )


def _text(cell: Any) -> str:
    """A user's text is a code span, in which it can be no markup, link or mention."""
    if isinstance(cell, list):
        return "<br>".join(map(_text, cell))
    if not isinstance(cell, str):
        return f"**{cell}**" if isinstance(cell, Words) and cell.tone == "bad" else text_of(cell)
    if not (line := _CONTROLS.sub("\ufffd", brief(cell, 300))):
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * ("`" in line)
    return fence + padding + line + padding + fence
