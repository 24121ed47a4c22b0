"""What a notebook shows of each kind of result."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..analysis.experiments.comparison import Comparison, ScoreComparison
from ..analysis.experiments.gates import GateResult
from ..analysis.experiments.phrases import (
    cautions,
    change_text,
    counts_text,
    flip_text,
    interval_text,
    percent,
    points_text,
    rate_text,
)
from ..analysis.experiments.report import Report
from ..analysis.labels.calibration import Calibration
from ..analysis.stats.groups import GroupStats
from ..analysis.stats.unpaired import UnpairedComparison
from ..findings.alerts.watching import AlertStatus, Delivery
from ..findings.views import Finding
from ..model.run import Run
from ..model.score import standing
from ..model.step import Step
from ..model.values import as_text
from ..model.wording import counted
from ..scoring.tuning import Tuning
from .judging import ScoringResult
from .notebook import Block, Table, shows

_COUNTS = "pass/fail/error/skipped"


@shows(Run)
def _run(run: Run) -> Iterator[Block]:
    status = ", ".join(filter(None, (run.status, run.stop_reason)))
    yield _record(
        {"run": run.id, "agent": run.agent, "status": status, "ms": run.duration_ms}
        | {
            "tokens in": run.usage.input_tokens,
            "tokens out": run.usage.output_tokens,
            "USD": run.usage.cost_usd,
        }
    )
    said = {step.content for step in run.steps}
    texts = {"Input": run.input, "Output": run.output, "Error": run.error}
    yield from (f"{name}: {text}" for name, text in texts.items() if text and text not in said)
    if run.scores:
        rows = [
            [name, standing(score), score.value, score.explanation or ""]
            for name, score in run.scores.items()
        ]
        yield Table(["score", "verdict", "value", "why"], rows)
    if found := run.diagnosis:
        yield (
            f"Diagnosis: {found.category}"
            + f" at step {found.step}" * (found.step is not None)
            + f". {found.reason}"
        )
    if run.steps:
        rows = [[place, _kind(step), _doing(step)] for place, step in enumerate(run.steps)]
        yield Table(["step", "type", "what"], rows)
    if run.gaps:
        yield Table(["not known"], [[gap] for gap in run.gaps])


def _kind(step: Step) -> str:
    notes = ", ".join(filter(None, ("failed" if step.failed else None, step.state, step.outcome)))
    return f"{step.agent}: " * bool(step.depth and step.agent) + step.type + f" ({notes})" * bool(notes)


def _doing(step: Step) -> str | None:
    value = {"action": step.arguments, "tool_result": step.error or step.result}.get(step.type, step.content)
    return (
        " ".join(filter(None, (step.tool_name or step.name, None if value is None else as_text(value))))
        or None
    )


@shows(Report)
def _report(report: Report) -> Iterator[Block]:
    yield f"Experiment {report.experiment}"
    rows = [
        [agent, name, rate_text(score), counts_text(score), score.missing, score.stale]
        for agent, figures in report.agents.items()
        for name, score in figures.scores.items()
    ]
    yield Table(["agent", "score", "pass rate (95% interval)", _COUNTS, "missing", "stale"], rows)
    rows = [
        [
            agent,
            figures.trials,
            figures.not_run,
            ", ".join(f"{count:,} {status}" for status, count in figures.statuses.items() if count),
            figures.latency_ms and figures.latency_ms.p50,
            _with_unknown(figures.cost_usd.total, figures.cost_usd.unknown),
        ]
        for agent, figures in report.agents.items()
    ]
    yield Table(["agent", "trials", "not run", "runs", "p50 ms", "USD"], rows)


@shows(Comparison, in_lists=True)
def _comparisons(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    for one in comparisons:
        yield f"{one.candidate} against {one.baseline}"
        yield _score_changes(one.scores)
        flips = [
            [flip.case_id, name, flip_text(flip), flip.first_difference and flip.first_difference.description]
            for name, score in one.scores.items()
            for flip in score.flipped
        ]
        if flips:
            yield Table(["flipped case", "score", "passes", "where the runs first part"], flips)
        yield from (f"{caution}: {', '.join(names)}" for caution, names in cautions(one))


@shows(UnpairedComparison)
def _unpaired(comparison: UnpairedComparison) -> Iterator[Block]:
    sides = comparison.candidate, comparison.baseline
    yield " against ".join(f"{side.name} ({counted(side.runs, 'run')})" for side in sides)
    yield _score_changes(comparison.scores)
    changes = {"share of errors": comparison.errors, "USD": comparison.cost_usd, "ms": comparison.latency_ms}
    rows = [
        [name, one.baseline, one.candidate, one.difference, *(one.interval or (None, None)), one.verdict]
        for name, one in changes.items()
    ]
    yield Table(["mean", "baseline", "candidate", "difference", "95% from", "to", "verdict"], rows)
    yield comparison.caution


def _score_changes(scores: Mapping[str, ScoreComparison]) -> Table:
    rows = [
        [name, rate_text(score.baseline), rate_text(score.candidate), change_text(score), score.verdict]
        for name, score in scores.items()
    ]
    return Table(["score", "baseline", "candidate", "difference (95% interval)", "verdict"], rows)


@shows(GateResult)
def _gate(gate: GateResult) -> Iterator[Block]:
    yield f"The gate {'passed' if gate else 'failed'}."
    checks = sorted(gate.checks, key=lambda check: check.passed)
    yield Table(["", "check"], [["ok" if check.passed else "failed", str(check)] for check in checks])


@shows(GroupStats, in_lists=True)
def _stats(groups: Sequence[GroupStats]) -> Iterator[Block]:
    fields = list(dict.fromkeys(name for group in groups for name in group.group))
    scores = sorted({name for group in groups for name in group.scores})
    sums = {"input_tokens": "tokens in", "output_tokens": "tokens out", "cost_usd": "USD"}
    rows = [
        [
            *("(none)" if (value := group.group.get(name)) is None else as_text(value) for name in fields),
            group.runs,
            group.errors,
            *(_with_unknown(getattr(group, name), group.unknown.get(name, 0)) for name in sums),
            group.latency_ms.p50,
            group.latency_ms.p95,
            *(rate_text(group.scores[name]) if name in group.scores else None for name in scores),
        ]
        for group in groups
    ]
    yield Table([*fields, "runs", "errors", *sums.values(), "p50 ms", "p95 ms", *scores], rows)


def _with_unknown(total: float | None, unknown: int) -> float | str | None:
    return f"{round(total, 6):,} ({unknown:,} unknown)" if unknown and total is not None else total


@shows(Finding, in_lists=True)
def _findings(findings: Sequence[Finding]) -> Iterator[Block]:
    rows = [
        [
            one.id,
            one.title,
            one.state,
            one.runs,
            percent(one.share),
            one.trend.direction,
            ", ".join(f"{where.field} {where.value}" for where in one.concentrated_in),
        ]
        for one in findings
    ]
    yield Table(["finding", "title", "state", "runs", "share", "trend", "mostly in"], rows)
    if examples := [[e.run_id, e.step, e.input, e.said] for one in findings for e in one.examples]:
        yield Table(["example run", "step", "input", "what went wrong"], examples)


@shows(Calibration)
def _calibration(found: Calibration) -> Iterator[Block]:
    yield f"{found.score} against {found.against}, on {found.labelled:,} of {counted(found.runs, 'run')}"
    counts = {name.replace("_", " "): count for name, count in found.confusion}
    yield _record({"agreement": percent(found.agreement), "kappa": found.kappa} | counts)
    rates = {
        "uncorrected": found.uncorrected,
        "labels alone": found.labels_alone,
        "corrected": found.corrected,
    }
    rows = [[name, percent(rate.pass_rate), interval_text(rate.interval)] for name, rate in rates.items()]
    yield Table(["", "pass rate", "95% interval"], rows)
    if found.disagreements:
        differing = [[one.run_id, one.score, one.against, one.explanation] for one in found.disagreements]
        yield Table(["run", found.score, found.against, "why"], differing)


@shows(Tuning)
def _tuning(found: Tuning) -> Iterator[Block]:
    yield found.message
    if found.before and found.after:
        rows = [
            [name, percent(side.agreement), interval_text(side.interval), side.false_passes, side.false_fails]
            for name, side in (("before", found.before), ("after", found.after))
        ]
        yield Table(["", "agreement", "95% interval", "false passes", "false fails"], rows)
        yield f"The change is {points_text(found.difference, found.interval)}."
    if found.proposed:
        yield Table(["proposed guideline"], [[line] for line in found.proposed.guidelines])


@shows(ScoringResult)
def _scoring(result: ScoringResult) -> Iterator[Block]:
    yield _record(result.model_dump(exclude={"usage", "estimate"}, exclude_none=True))
    if usage := result.estimate or result.usage:
        yield "It would take:" if result.estimate else "It took:"
        yield _record(
            usage.model_dump(include={"runs", "llm_calls", "input_tokens", "output_tokens", "cost_usd"})
        )


@shows(AlertStatus, in_lists=True)
@shows(Delivery, in_lists=True)
def _alerts(listed: Sequence[AlertStatus | Delivery]) -> Iterator[Block]:
    yield Table([*type(listed[0]).model_fields], [[value for _, value in one] for one in listed])


def _record(fields: Mapping[str, Any]) -> Table:
    return Table([*fields], [[*fields.values()]])
