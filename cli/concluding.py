"""How `run` and `report` end: the report, the gate, the files for CI and the exit code."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import typer

from ..analysis.gates import Gate, least_rates
from ..analysis.junit import junit_xml
from ..analysis.markdown import markdown
from ..analysis.report import Report, report_on
from ..analysis.results import Results
from ..model.errors import BadInput
from .output import console, note, one_line, print_json
from .report_tables import gate_parts

GATE_FAILED = 1


def gate_from_flags(
    fail_under: list[str] | None, baseline: Results | None, allow: list[str] | None
) -> Gate | None:
    if not (fail_under or baseline or allow):
        return None
    allowed = [kind.strip() for kinds in allow or () for kind in kinds.split(",")]
    return Gate(least_rates(fail_under or ()), baseline, allowed)


@dataclass(frozen=True)
class Conclusion:
    """Made before an experiment runs, so that a bad flag costs no run."""

    as_json: bool
    gate: Gate | None = None
    junit: Path | None = None
    markdown: Path | None = None

    def __post_init__(self) -> None:
        for path in filter(None, (self.junit, self.markdown)):
            if path.is_dir():
                raise BadInput(f"{path} is a folder: name a file")
            path.parent.mkdir(parents=True, exist_ok=True)

    def draw(self, results: Results, show: Callable[[Report], None]) -> None:
        report = report_on(results)
        outcome = self.gate.check(results, report) if self.gate else None
        for path, written in ((self.junit, junit_xml), (self.markdown, markdown)):
            if path:
                path.write_text(written(results, report, outcome), encoding="utf-8")
        if self.as_json:
            gate = {} if outcome is None else {"gate": outcome.model_dump(mode="json")}
            print_json(report.model_dump(mode="json") | gate)
        else:
            show(report)
            if outcome is not None:
                console().print(*gate_parts(outcome), sep="\n")
        if outcome is not None and not outcome.passed:
            if self.as_json:
                note(f"spanjudge: the gate failed: {one_line('; '.join(str(outcome).splitlines()), 1000)}")
            raise typer.Exit(GATE_FAILED)
