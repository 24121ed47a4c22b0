"""How `run` and `report` end: the report, the gate, the files for CI and the exit code."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import typer

from ..analysis.experiments.baseline_file import baseline_lines
from ..analysis.experiments.gates import Gate, least_rates, named_shares
from ..analysis.experiments.junit import junit_xml
from ..analysis.experiments.report import Report, report_on
from ..analysis.experiments.results import Results
from ..analysis.tables.experiments import comparison_blocks, gate_blocks
from ..analysis.tables.markdown import markdown
from ..model.errors import BadInput
from .output import note, one_line, print_json
from .report_tables import show

GATE_FAILED = 1


def gate_from_flags(
    fail_under: list[str] | None,
    baseline: Results | None,
    allow: list[str] | None,
    on_regression: bool,
    max_rise: list[str] | None,
) -> Gate | None:
    if not (fail_under or baseline or allow or on_regression or max_rise):
        return None
    allowed = [kind.strip() for kinds in allow or () for kind in kinds.split(",")]
    # A bare 20 would allow a rise of 2,000%.
    usage = "--max-rise takes cost=20% or latency=50%"
    if bare := next((text for text in max_rise or () if not text.strip().endswith("%")), None):
        raise BadInput(f"{usage}, not {bare!r}")
    rises = named_shares(max_rise or (), usage)
    return Gate(least_rates(fail_under or ()), baseline, allowed, on_regression, rises)


@dataclass(frozen=True)
class Conclusion:
    """Made before an experiment runs, so that a bad flag costs no run."""

    as_json: bool
    gate: Gate | None = None
    junit: Path | None = None
    markdown: Path | None = None
    baseline: Path | None = None

    def __post_init__(self) -> None:
        for path in filter(None, (self.junit, self.markdown, self.baseline)):
            if path.is_dir():
                raise BadInput(f"{path} is a folder: name a file")
            path.parent.mkdir(parents=True, exist_ok=True)

    def draw(self, results: Results, show_report: Callable[[Report], None]) -> None:
        report = report_on(results)
        outcome = self.gate.check(results, report) if self.gate else None
        for path, written in ((self.junit, junit_xml), (self.markdown, markdown)):
            if path:
                path.write_text(written(results, report, outcome), encoding="utf-8")
        if self.baseline and (outcome is None or outcome.passed):  # Or a second try would pass the gate.
            self.baseline.write_text(baseline_lines(results), encoding="utf-8")
        elif self.baseline:
            note(f"spanjudge: {self.baseline} was not written, because the gate failed")
        if self.as_json:
            gate = {} if outcome is None else {"gate": outcome.model_dump(mode="json")}
            print_json(report.model_dump(mode="json") | gate)
        else:
            show_report(report)
            if outcome is not None:
                for comparison in outcome.comparisons:
                    show(comparison_blocks(comparison), continuing=True)
                show(gate_blocks(outcome), continuing=True)
        if outcome is not None and not outcome.passed:
            if self.as_json:
                note(f"spanjudge: the gate failed: {one_line('; '.join(str(outcome).splitlines()), 1000)}")
            raise typer.Exit(GATE_FAILED)
