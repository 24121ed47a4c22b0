"""Reports, comparisons and gates in the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ..analysis.experiments.comparison import Comparison, Flip
from ..analysis.experiments.gates import GateResult
from ..analysis.experiments.phrases import (
    cautions,
    change_text,
    counts_text,
    effort_rows,
    flip_text,
    interval_text,
    percent,
    unknown_text,
)
from ..analysis.experiments.report import AgentReport, Rate, Report
from ..model.wording import counted
from . import figures
from .output import one_line

_LISTED = 20
_NO_PARTING = "not known: the steps are the same, or the baseline holds only verdicts"
_COUNTS = ("pass", "fail", "error", "skipped")
VERDICT_STYLES = {"better": "green", "worse": "bold red", "cannot tell": "yellow"}


def table(*header: str) -> Table:
    made = Table(box=None, pad_edge=False, header_style="bold")
    for name in header:
        made.add_column(name, overflow="fold")
    return made


def scores_table(report: Report) -> Table:
    scores = [(agent, *named) for agent, figures in report.agents.items() for named in figures.scores.items()]
    doubts = [
        doubt
        for doubt in ("crashed", "missing", "stale")
        if any(getattr(score, doubt) for *_, score in scores)
    ]
    made = table("agent", "score", *_COUNTS, *doubts, "pass rate", "95% interval")
    for agent, name, score in scores:
        made.add_row(one_line(agent, 40), one_line(name, 40), *_rate_cells(score, doubts))
    return made


def _rate_cells(rate: Rate, doubts: Sequence[str] = ()) -> list[str]:
    failed = rate.failed - (rate.crashed if "crashed" in doubts else 0)
    counts = [rate.passed, failed, rate.error, rate.skipped, *(getattr(rate, doubt) for doubt in doubts)]
    return [*map(figures.count, counts), percent(rate.pass_rate), interval_text(rate.interval)]


def report_parts(report: Report) -> Iterator[RenderableType]:
    launch = f" (launch {report.experiment_id})" if report.experiment_id else ""
    yield Text(one_line(f"{report.experiment}{launch}"), "bold")
    has_scores = any(agent.scores for agent in report.agents.values())
    yield scores_table(report) if has_scores else "No run has a score."
    for name, agent in report.agents.items():
        yield Text(f"\n{one_line(name)}", "bold")
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="dim", no_wrap=True)
        grid.add_column(overflow="fold")
        for row in _facts(agent):
            grid.add_row(*map(one_line, row))
        yield grid
        crashes = ["crashed"] * any(score.crashed for score in agent.scores.values())
        by_label = table("label", "score", *_COUNTS, *crashes, "pass rate", "95% interval")
        for score_name, score in agent.scores.items():
            for label, rate in score.by_label.items():
                by_label.add_row(one_line(label, 40), one_line(score_name, 40), *_rate_cells(rate, crashes))
        if by_label.rows:
            yield from ("", by_label)


def _facts(agent: AgentReport) -> Iterator[tuple[str, str]]:
    statuses = ", ".join(f"{count:,} {status}" for status, count in agent.statuses.items())
    unended = f"; {agent.not_run:,} trials did not end" if agent.not_run else ""
    yield "runs", f"{agent.runs:,} ({statuses or 'none'}) on {agent.cases:,} cases{unended}"
    shares = agent.latency_ms.model_dump().items() if agent.latency_ms else ()
    yield "latency", ", ".join(f"{name} {figures.duration(ms)}" for name, ms in shares) or figures.UNKNOWN
    used = (("in", agent.input_tokens), ("out", agent.output_tokens))
    tokens = ", ".join(f"{total.total:,} {way}" for way, total in used if total.total is not None)
    yield "tokens", (tokens or figures.UNKNOWN) + unknown_text(agent.input_tokens)
    cost = agent.cost_usd
    each = "" if cost.mean is None else f", {figures.cost(cost.mean)} a run"
    yield "cost", figures.cost(cost.total) + each + unknown_text(cost)
    yield "tool calls", f"{agent.tool_calls:,}, of which {agent.failed_tool_calls:,} failed"
    if agent.diverged:
        yield "diverged", f"{counted(agent.diverged, 'trial')} made a call that has no recording"
    if users := agent.simulated_users:
        endings = ", ".join(f"{count:,} {how.replace('_', ' ')}" for how, count in users.endings.items())
        yield "conversations", f"{endings or 'none ended'}; {users.mean_turns:.1f} turns on average"
        if users.off_script:
            yield "off script", f"{counted(users.off_script, 'trial')}, counted as skipped"
        if users.input_tokens.total is not None:
            spent = f"{users.input_tokens.total:,} tokens in, {users.output_tokens.total or 0:,} out"
            yield (
                "simulated users",
                f"{spent}, {figures.cost(users.cost_usd.total)}{unknown_text(users.cost_usd)}",
            )
    for name, score in agent.scores.items():
        if score.failed_turns:
            turns = [f"{one.case_id} in turn {one.turn} ({one.trials}x)" for one in score.failed_turns]
            yield f"{name} failed", _listed(turns)
        if len(score.pass_hat_k) > 1:
            for sign, chances in (("^", score.pass_hat_k), ("@", score.pass_at_k)):
                shown = [
                    f"k={k} {p:.3f}" for k, p in chances.items() if int(k) <= 5 or int(k) == len(chances)
                ]
                yield f"{name} pass{sign}k", ", ".join(shown)
            if score.stderr is not None:
                yield f"{name} stderr", f"{score.stderr:.3f}, clustered by case"
        if score.flaky:
            yield (
                f"{name} flaky",
                _listed([f"{case.case_id} {case.passes}/{case.trials}" for case in score.flaky]),
            )
        if score.judge_cost_usd:
            yield f"{name} cost", figures.cost(score.judge_cost_usd)
        if score.versions > 1:
            yield name, f"counts only the newest of {score.versions} versions; `reevaluate` scores the rest"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + (
        f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    )


def comparison_parts(comparison: Comparison) -> Iterator[RenderableType]:
    is_namesake = str(comparison.baseline) == str(comparison.candidate)
    launch = comparison.baseline.experiment_id if is_namesake else None
    baseline = f"{comparison.baseline}" + (f" (launch {launch})" if launch else "")
    yield Text(one_line(f"{comparison.candidate} against the baseline {baseline}"), "bold")
    made = table("score", "cases", "baseline", "candidate", "difference (95% interval)", "verdict")
    made.caption, made.caption_justify = "Counts are pass/fail/error/skipped.", "left"
    for name, score in comparison.scores.items():
        sides = (
            f"{percent(side.pass_rate)} {counts_text(side)}" for side in (score.baseline, score.candidate)
        )
        verdict = Text(score.verdict, VERDICT_STYLES[score.verdict])
        made.add_row(one_line(name, 40), figures.count(score.cases), *sides, change_text(score), verdict)
    yield made
    effort = table("each run", "baseline", "candidate")
    for row in effort_rows(comparison.baseline_effort, comparison.candidate_effort):
        effort.add_row(*row)
    yield from ("", effort)
    for name, score in comparison.scores.items():
        for way, is_worse in (("worse", True), ("better", False)):
            if flips := [flip for flip in score.flipped if (flip.change < 0) == is_worse]:
                yield Text(f"\n{one_line(name)}: cases that got {way} ({len(flips):,})", "bold")
                yield _flips(flips[:_LISTED])
                if len(flips) > _LISTED:
                    yield f"and {len(flips) - _LISTED:,} more; --json lists them all"
    for caution, names in cautions(comparison):
        yield Text(f"\n{one_line(f'{caution}: {_listed(names)}')}", "yellow")


def _flips(flips: list[Flip]) -> Table:
    made = table("case", "passes", "runs", "where they first part")
    for flip in flips:
        parting = flip.first_difference.description if flip.first_difference else _NO_PARTING
        why = Text(f"\n{one_line(flip.explanation, 240)}", "dim") if flip.explanation else ""
        runs = f"{flip.baseline.run_id[:8]} → {flip.candidate.run_id[:8]}"
        made.add_row(one_line(flip.case_id, 40), flip_text(flip), runs, Text.assemble(one_line(parting), why))
    return made


def gate_parts(gate: GateResult) -> Iterator[RenderableType]:
    for comparison in gate.comparisons:
        yield from ("", *comparison_parts(comparison))
    yield Text("\nThe gate passed.", "bold green") if gate.passed else Text("\nThe gate failed.", "bold red")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for check in gate.checks:
        grid.add_row(figures.status("ok" if check.passed else "fail"), one_line(str(check)))
    yield grid
