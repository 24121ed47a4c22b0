"""Findings in the terminal."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import RenderableType
from rich.text import Text

from ..analysis.experiments.phrases import percent
from ..analysis.tables.changes import changed_blocks
from ..findings.concentration import Concentration
from ..findings.views import Finding
from ..model.wording import counted
from . import figures
from .output import console, one_line
from .report_tables import show, table

_BARS = "·▁▂▃▄▅▆▇█"


def findings_table(findings: Sequence[Finding]) -> RenderableType:
    made = table("id", "finding", "kind", "runs", "trend", "first seen", "concentrated in", "state")
    made.columns[0].no_wrap = True
    for finding in findings:
        made.add_row(
            finding.id,
            one_line(finding.title, 120),
            finding.kind.replace("_", " "),
            f"{finding.runs:,} ({percent(finding.share)})",
            finding.trend.direction,
            _time(finding.first_seen),
            "\n".join(
                f"{one.field} {one_line(one.title or one.value, 30)}" for one in finding.concentrated_in
            ),
            _state(finding),
        )
    return made


def _parts(finding: Finding) -> Iterator[RenderableType]:
    yield Text(one_line(finding.title), "bold")
    cost = figures.cost(finding.cost_usd)
    cost += f" (unknown for {counted(finding.unknown_cost, 'run')})" if finding.unknown_cost else ""
    top = max(1, *finding.trend.runs)
    bars = "".join(_BARS[-(-runs * (len(_BARS) - 1) // top)] for runs in finding.trend.runs)
    lines = [
        ("finding", f"{finding.id}, {finding.kind.replace('_', ' ')}, {_state(finding)}"),
        ("runs", f"{finding.runs:,}, {percent(finding.share)} of all"),
        ("seen", f"{_time(finding.first_seen)} to {_time(finding.last_seen)}"),
        ("trend", f"{bars} {finding.trend.direction}"),
        ("cost", cost),
        *(("concentrated", _concentration(one)) for one in finding.concentrated_in),
        ("query", finding.where),
    ]
    yield from (Text.assemble((f"{name:<14}", "dim"), one_line(text)) for name, text in lines)
    for example in finding.examples:
        place = f", step {example.step}" if example.step is not None else ""
        yield Text(f"\nrun {example.run_id}{place}", "bold")
        yield from (
            f"  {name} {one_line(text, 300)}"
            for name, text in (("asked:", example.input), ("shows:", example.said))
            if text
        )
        yield from (
            f"  step {one.step}, {one_line(one.what, 80)}: {one_line(one.text, 300)}" for one in example.steps
        )


def show_finding(finding: Finding) -> None:
    console().print(*_parts(finding), sep="\n")
    if changed := finding.changed:
        show(changed_blocks(changed), continuing=True)


def _concentration(one: Concentration) -> str:
    name = one.title or one.value
    text = f"{one.field} {name}: {one.runs:,} of {counted(one.of_runs, 'run')} ({percent(one.rate)})"
    text += f", against {percent(one.rate_elsewhere)} elsewhere"
    rivals = " and ".join(f"{rival.field} {rival.value}" for rival in one.cannot_tell_from)
    return f"{text}; the runs cannot tell it from {rivals}" if rivals else text


def _state(finding: Finding) -> str:
    if finding.state != "open" or not finding.reopened:
        return finding.state
    return "reopened" + (
        f" by version {one_line(version, 30)}" if (version := finding.reopened.version) else ""
    )


def _time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
