"""Stats, and comparisons of production runs, in the terminal."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from ..analysis.experiments.phrases import change_text, counts_text, percent, rate_text, undecided_text
from ..analysis.experiments.report import Rate
from ..analysis.stats.groups import GroupStats
from ..analysis.stats.unpaired import Change, UnpairedComparison
from ..model.values import as_text
from ..model.wording import counted
from . import figures
from .output import one_line
from .report_tables import VERDICT_STYLES, table

MOST_GROUPS = 200


def stats_parts(groups: Sequence[GroupStats], more: int) -> Iterator[RenderableType]:
    header = ("runs", "errors", "tokens in", "tokens out", "cost", "p50", "p95", "pass rates (95% interval)")
    made = table(*map(one_line, groups[0].group), *header)
    for group in groups:
        made.add_row(
            *("(none)" if value is None else one_line(as_text(value), 40) for value in group.group.values()),
            figures.count(group.runs),
            f"{group.errors:,} ({percent(group.errors / group.runs)})" if group.errors else "0",
            _with_unknown(figures.count(group.input_tokens), group, "input_tokens"),
            _with_unknown(figures.count(group.output_tokens), group, "output_tokens"),
            _with_unknown(figures.cost(group.cost_usd), group, "cost_usd"),
            _with_unknown(figures.duration(group.latency_ms.p50), group, "latency_ms"),
            figures.duration(group.latency_ms.p95),
            "\n".join(_rate_line(name, rate) for name, rate in group.scores.items()),
        )
    yield made
    if more:
        yield f"and {more:,} more groups; --json lists them all"
    if groups[0].group.keys() & {"tool", "tools", "failed_tools"}:
        yield "Each row's figures are those of the whole runs that called the tool, not of its calls."
    if any(rate.outdated for group in groups for rate in group.scores.values()):
        yield "Only an evaluator's newest version counts. `spanjudge reevaluate` scores the other runs."


def _rate_line(name: str, rate: Rate) -> str:
    return f"{one_line(name, 30)} {rate_text(rate)}" + (f"; {more}" if (more := undecided_text(rate)) else "")


def _with_unknown(figure: str, group: GroupStats, name: str) -> str:
    unknown = group.unknown.get(name)
    return f"{figure} ({unknown:,} unknown)" if unknown and figure != figures.UNKNOWN else figure


def unpaired_parts(comparison: UnpairedComparison) -> Iterator[RenderableType]:
    sides = {"baseline": comparison.baseline, "candidate": comparison.candidate}
    for role, side in sides.items():
        size = f"{counted(side.runs, 'run')} in {counted(side.conversations, 'conversation')}"
        unpriced = f"; the cost of {unknown:,} is unknown" if (unknown := side.unknown["cost_usd"]) else ""
        yield Text.assemble((f"{role:<11}", "bold"), one_line(f"{side.name}: {size}{unpriced}"))
    made = table("", "baseline", "candidate", "difference (95% interval)", "verdict")
    for name, score in comparison.scores.items():
        rates = (f"{percent(one.pass_rate)} {counts_text(one)}" for one in (score.baseline, score.candidate))
        verdict = Text(score.verdict, VERDICT_STYLES[score.verdict])
        made.add_row(one_line(name, 40), *rates, change_text(score), verdict)
    made.add_row("errors", *_cells(comparison.errors, percent, lambda share: f"{100 * share:.1f}", " points"))
    made.add_row("cost of a run", *_cells(comparison.cost_usd, figures.cost, figures.cost))
    made.add_row("mean latency", *_cells(comparison.latency_ms, figures.duration, figures.duration))
    made.add_row("p95 latency", *(figures.duration(side.latency_ms.p95) for side in sides.values()))
    yield from ("", made)
    if comparison.scores:
        yield "Counts are pass/fail/error/skipped."
    for name, score in comparison.scores.items():
        if outdated := score.baseline.outdated + score.candidate.outdated:
            yield one_line(
                f"{name}: {counted(outdated, 'run')} not judged by its newest version, and left out."
            )
    yield Text(f"\n{comparison.caution}", "yellow")


def _cells(
    change: Change, shown: Callable[[float | None], str], size: Callable[[float], str], unit: str = ""
) -> list[RenderableType]:
    def signed(value: float) -> str:
        return ("-" if value < 0 else "+") + size(abs(value))

    difference = figures.UNKNOWN if change.difference is None else signed(change.difference) + unit
    if change.interval:
        difference += f" ({' to '.join(map(signed, change.interval))})"
    verdict = Text(change.verdict, VERDICT_STYLES[change.verdict])
    return [shown(change.baseline), shown(change.candidate), difference, verdict]
