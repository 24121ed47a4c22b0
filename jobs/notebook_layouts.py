"""What a notebook shows of each kind of result."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..analysis.experiments.comparison import Comparison
from ..analysis.experiments.gates import GateResult
from ..analysis.experiments.phrases import percent
from ..analysis.experiments.report import Report
from ..analysis.labels.calibration import Calibration
from ..analysis.stats.calls import CallStats
from ..analysis.stats.groups import GroupStats
from ..analysis.stats.unpaired import UnpairedComparison
from ..analysis.tables.blocks import Block, Table
from ..analysis.tables.changes import changed_blocks
from ..analysis.tables.experiments import comparison_blocks, gate_blocks, report_blocks
from ..analysis.tables.judges import calibration_blocks, tuning_blocks
from ..analysis.tables.stats import call_blocks, stats_blocks, unpaired_blocks
from ..findings.alerts.watching import AlertStatus, Delivery
from ..findings.habits.views import LearntHabit
from ..findings.views import Finding
from ..model.run import Run
from ..model.score import standing
from ..model.step import Step
from ..model.values import as_text
from ..scoring.tuning import Tuning
from .judging import ScoringResult
from .notebook import shows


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


shows(Report)(report_blocks)
shows(UnpairedComparison)(unpaired_blocks)
shows(GateResult)(gate_blocks)
shows(GroupStats, in_lists=True)(stats_blocks)
shows(CallStats, in_lists=True)(call_blocks)
shows(Calibration)(calibration_blocks)


@shows(Comparison, in_lists=True)
def _comparisons(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    for comparison in comparisons:
        yield from comparison_blocks(comparison)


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
    for changed in filter(None, (one.changed for one in findings)):
        yield from changed_blocks(changed)


@shows(LearntHabit, in_lists=True)
def _habits(habits: Sequence[LearntHabit]) -> Iterator[Block]:
    yield Table(["habit", "agent", "text"], [[one.id, one.agent, one.text] for one in habits])


@shows(Tuning)
def _tuning(found: Tuning) -> Iterator[Block]:
    yield from tuning_blocks(found)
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
