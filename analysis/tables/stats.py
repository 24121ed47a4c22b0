"""Stats, and comparisons of production runs."""

from collections.abc import Callable, Iterator, Sequence

from ...model.values import as_text
from ...model.wording import UNKNOWN, brief, cost, counted, duration
from ..experiments.phrases import percent, rate_text
from ..experiments.report import Rate
from ..stats.calls import CallStats
from ..stats.groups import GroupStats
from ..stats.unpaired import Difference, ProductionSide, UnpairedComparison
from .blocks import Block, Table, Words, text_of
from .changes import change_blocks
from .experiments import TONES, changes_table


def stats_blocks(groups: Sequence[GroupStats], more: int = 0) -> Iterator[Block]:
    fields = list(dict.fromkeys(name for group in groups for name in group.group))
    header = ("runs", "errors", "tokens in", "tokens out", "cost", "p50", "p95", "pass rates (95% interval)")
    rows = [
        [
            *_group_cells(group, fields),
            group.runs,
            _with_share(group.errors, group.runs),
            _with_unknown(text_of(group.input_tokens), group, "input_tokens"),
            _with_unknown(text_of(group.output_tokens), group, "output_tokens"),
            _with_unknown(cost(group.cost_usd), group, "cost_usd"),
            _with_unknown(duration(group.latency_ms.p50), group, "latency_ms"),
            duration(group.latency_ms.p95),
            [_rate_line(name, rate) for name, rate in group.scores.items()],
        ]
        for group in groups
    ]
    yield Table([*fields, *header], rows)
    if more:
        yield f"and {more:,} more groups; --json lists them all"
    if {"tool", "tools", "failed_tools"}.intersection(fields):
        yield "These figures are of the whole runs that called the tool. `--of tool_calls` gives its own."
    if any(rate.outdated for group in groups for rate in group.scores.values()):
        yield "Only an evaluator's newest version counts. `spanjudge reevaluate` scores the other runs."


def call_blocks(groups: Sequence[CallStats], more: int = 0) -> Iterator[Block]:
    fields, of_tools = list(groups[0].group), groups[0].of == "tool_calls"

    def own_cells(group: CallStats) -> list[object]:
        if of_tools:
            results = group.calls - group.unknown["empty"]
            return [_with_unknown(text_of(_with_share(group.empty, results)), group, "empty")]
        tokens = ("input_tokens", "cache_read_tokens", "output_tokens")
        cells: list[object] = [_with_unknown(text_of(getattr(group, name)), group, name) for name in tokens]
        return [*cells, _with_unknown(cost(group.cost_usd), group, "cost_usd")]

    own = ["empty"] if of_tools else ["tokens in", "cached", "tokens out", "cost"]
    rows = [
        [
            *_group_cells(group, fields),
            *(group.calls, group.runs, _with_share(group.errors, group.calls), *own_cells(group)),
            _with_unknown(duration(group.total_ms), group, "latency_ms"),
            *map(duration, (group.latency_ms.p50, group.latency_ms.p95)),
        ]
        for group in groups
    ]
    yield Table([*fields, "calls", "runs", "errors", *own, "total time", "p50", "p95"], rows)
    if more:
        yield f"and {more:,} more groups; --json lists them all"


def _group_cells(group: GroupStats | CallStats, fields: Sequence[str]) -> list[str]:
    return [
        "(none)" if value is None else brief(as_text(value), 40) for value in map(group.group.get, fields)
    ]


def _with_share(count: int | None, total: int) -> str | int | None:
    return f"{count:,} ({percent(count / total)})" if count else count


def _rate_line(name: str, rate: Rate) -> str:
    counts = {"with an error": rate.error, "stale": rate.stale, "not judged by this version": rate.outdated}
    doubts = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    return f"{brief(name, 30)} {rate_text(rate)}" + f"; {doubts}" * bool(doubts)


def _with_unknown(figure: str, group: GroupStats | CallStats, name: str) -> str:
    unknown = group.unknown.get(name)
    return f"{figure} ({unknown:,} unknown)" if unknown and figure != UNKNOWN else figure


def side_size(side: ProductionSide) -> str:
    unpriced = f"; the cost of {unknown:,} is unknown" if (unknown := side.unknown["cost_usd"]) else ""
    return f"{counted(side.runs, 'run')} in {counted(side.conversations, 'conversation')}{unpriced}"


def differences_table(comparison: UnpairedComparison) -> Table:
    sides, (scores, _) = (comparison.baseline, comparison.candidate), changes_table(comparison.scores)
    rows = [
        *([name, *cells] for name, _cases, *cells in scores.rows),
        ["errors", *_cells(comparison.errors, percent, lambda share: f"{100 * share:.1f}", " points")],
        ["cost of a run", *_cells(comparison.cost_usd, cost, cost)],
        ["mean latency", *_cells(comparison.latency_ms, duration, duration)],
        ["p95 latency", *(duration(side.latency_ms.p95) for side in sides), "", ""],
    ]
    return Table(["", *scores.header[2:]], rows)


def unpaired_blocks(comparison: UnpairedComparison) -> Iterator[Block]:
    sides = {"baseline": comparison.baseline, "candidate": comparison.candidate}
    yield Table((), [[role, f"{side.name}: {side_size(side)}"] for role, side in sides.items()])
    yield differences_table(comparison)
    if comparison.scores:
        yield changes_table(comparison.scores)[1]
    for name, score in comparison.scores.items():
        if outdated := score.baseline.outdated + score.candidate.outdated:
            yield f"{name}: {counted(outdated, 'run')} not judged by its newest version, and left out."
    yield Words(comparison.caution, "warn")
    yield from change_blocks(comparison.changes)


def _cells(
    change: Difference, shown: Callable[[float | None], str], size: Callable[[float], str], unit: str = ""
) -> list[str | Words]:
    def signed(value: float) -> str:
        return ("-" if value < 0 else "+") + size(abs(value))

    difference = UNKNOWN if change.difference is None else signed(change.difference) + unit
    if change.interval:
        difference += f" ({' to '.join(map(signed, change.interval))})"
    verdict = Words(change.verdict, TONES[change.verdict])
    return [shown(change.baseline), shown(change.candidate), difference, verdict]
