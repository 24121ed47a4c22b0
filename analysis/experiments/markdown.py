"""An experiment as Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ...model.wording import brief
from .comparison import Comparison
from .gates import GateResult
from .phrases import cautions, change_text, effort_rows, flip_text, percent, rate_text
from .report import Report
from .results import Results

# A pull request's comment holds 65,536 characters.
_ROWS = 30
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def markdown(results: Results, report: Report, gate: GateResult | None = None) -> str:
    verdict = "" if gate is None else f": the gate {'passed' if gate.passed else 'failed'}"
    blocks = [f"## {_code(results.name, in_table=False)}{verdict}"]
    if gate is not None:
        checks = sorted(gate.checks, key=lambda check: check.passed)
        blocks += _table(["", "Check"], [["ok" if c.passed else "**failed**", _code(str(c))] for c in checks])
    has_crashes = any(score.crashed for agent in report.agents.values() for score in agent.scores.values())
    header = [
        "Agent",
        "Score",
        "Pass",
        "Fail",
        *["Crashed"] * has_crashes,
        "Error",
        "Skipped",
        "Missing",
        "Stale",
        "Pass rate (95%)",
        "pass^k",
    ]
    blocks += _table(header, list(_score_rows(report, has_crashes)), limit=None)
    if not (gate and gate.comparisons):
        blocks += _table(["Each run", *map(_code, report.agents)], [*effort_rows(*report.agents.values())])
    for comparison in () if gate is None else gate.comparisons:
        blocks += _comparison(comparison)
    if faults := list(_fault_rows(results, report)):
        blocks += ["### Failures and errors", *_table(["Agent", "Case", "Score", "", "Why", "Run"], faults)]
    return "\n\n".join(blocks) + "\n"


def _score_rows(report: Report, has_crashes: bool) -> Iterator[list[str]]:
    for agent, figures in report.agents.items():
        for name, score in figures.scores.items():
            failures = [score.failed - score.crashed, *[score.crashed] * has_crashes]
            counts = (score.passed, *failures, score.error, score.skipped, score.missing, score.stale)
            k = len(score.pass_hat_k)
            reliable = f"{percent(score.pass_hat_k[str(k)])} (k={k})" if k > 1 else "-"
            yield [_code(agent), _code(name), *(f"{count:,}" for count in counts), rate_text(score), reliable]


def _fault_rows(results: Results, report: Report) -> Iterator[list[str]]:
    for trial in results.trials:
        for name in report.agents[trial.agent].scores:
            if (run := trial.scored_run(name)) and (score := run.scores[name]).status in ("fail", "error"):
                names = map(_code, (trial.agent, trial.case_id, name))
                yield [
                    *names,
                    "crashed" if score.is_for_crash else score.status,
                    _code(score.explanation),
                    _code(run.id[:12]),
                ]


def _comparison(comparison: Comparison) -> Iterator[str]:
    sides = (_code(str(side), in_table=False) for side in (comparison.candidate, comparison.baseline))
    yield f"### {' against '.join(sides)}"
    rows = [
        [
            _code(name),
            f"{s.cases:,}",
            rate_text(s.baseline),
            rate_text(s.candidate),
            change_text(s),
            s.verdict,
        ]
        for name, s in comparison.scores.items()
    ]
    yield from _table(
        ["Score", "Cases", "Baseline", "Candidate", "Difference (95%)", "Verdict"], rows, limit=None
    )
    efforts = effort_rows(comparison.baseline_effort, comparison.candidate_effort)
    yield from _table(["Each run", "Baseline", "Candidate"], [*efforts])
    flips = sorted(
        ((n, f) for n, s in comparison.scores.items() for f in s.flipped), key=lambda nf: nf[1].change
    )
    rows = [
        [_code(flip.case_id), _code(name), flip_text(flip), _code(parting.description if parting else None)]
        for name, flip in flips
        for parting in [flip.first_difference]
    ]
    yield from _table(["Flipped case", "Score", "Passes", "Where the runs first part"], rows)
    for caution, names in cautions(comparison):
        yield f"{caution}: {_code(', '.join(names), in_table=False)}"


def _table(header: list[str], rows: Sequence[Iterable[str]], limit: int | None = _ROWS) -> Iterator[str]:
    if rows:
        yield "\n".join(
            f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows[:limit])
        )
    if limit and len(rows) > limit:
        yield f"And {len(rows) - limit:,} more."


def _code(text: str | None, *, in_table: bool = True) -> str:
    """The text as a code span. In a code span, text can be no markup, link or mention."""
    if not (line := _CONTROLS.sub("\ufffd", brief(text or "", 300))):
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * ("`" in line)
    return fence + padding + (line.replace("|", "\\|") if in_table else line) + padding + fence
