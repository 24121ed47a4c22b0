"""Whether an experiment is good enough to release. A gate never passes on nothing."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from ...model.errors import BadInput
from ...model.validation import choices
from ...model.wording import brief, cost, counted, duration, first_few
from ...project.project import Project
from .comparison import Comparison, ScoreComparison, compare_results
from .phrases import percent, rate_text
from .regression import Fall, could_show, falls
from .report import AgentReport, Report, ScoreReport, report_on
from .results import Results, load_baseline
from .trials import Trial

DOUBTS = ("error", "skipped", "stale", "missing")
UNSTATED = "unstated"  # The part of `skipped` in which the case states no such expectation.
OFF_SCRIPT = "off-script"  # The part of `skipped` in which a simulated user left its script.
EVERY_SCORE = ""

_ROUNDING = 1e-12


class Check(BaseModel):
    agent: str | None = None
    score: str | None = None
    passed: bool
    message: str

    def __str__(self) -> str:
        subject = ", ".join(filter(None, (self.agent, self.score)))
        return f"{subject}: {self.message}" if subject else self.message


class GateResult(BaseModel):
    passed: bool
    checks: list[Check]
    comparisons: list[Comparison] = Field(default_factory=list)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join(str(check) for check in self.checks if self.passed or not check.passed)


@dataclass(frozen=True)
class Gate:
    """What an experiment must meet to pass.

    `fail_under` holds the least pass rates by score name, where EVERY_SCORE stands for the rest. `max_rise`
    holds by what share `cost` and `latency` may exceed the baseline's.
    """

    fail_under: Mapping[str, float] = field(default_factory=dict)
    baseline: Results | None = None
    allow: Collection[str] = ()
    fail_on_regression: bool = False
    max_rise: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for doubt in self.allow:
            if doubt not in (*DOUBTS, UNSTATED, OFF_SCRIPT):
                raise BadInput(f"cannot allow {doubt!r}; {choices(doubt, (*DOUBTS, UNSTATED, OFF_SCRIPT))}")
        if self.fail_on_regression and not self.baseline:
            raise BadInput("--fail-on-regression needs a --baseline to compare with")
        for figure, most in self.max_rise.items():
            if figure not in ("cost", "latency") or not most >= 0:
                raise BadInput("--max-rise takes cost=20% or latency=50%")
            if not self.baseline:
                raise BadInput("--max-rise needs a --baseline to compare with")
        if any(not 0 <= least <= 1 for least in self.fail_under.values()):
            raise BadInput("a least pass rate is between 0 and 1: write 0.9 or 90%")
        if not self.fail_under and not self.baseline:
            raise BadInput("a gate needs a least pass rate or a baseline")

    def check(self, results: Results, report: Report | None = None) -> GateResult:
        report = report or report_on(results)
        checks = [
            check
            for name, agent in report.agents.items()
            for check in self._agent_checks(name, agent, results)
        ]
        comparisons: list[Comparison] = []
        if self.baseline and results.trials:
            comparisons, of_baseline = self._against(self.baseline, results, report)
            checks += of_baseline
        if not checks or not results.trials:
            checks = [Check(passed=False, message=f"{results.name} has no runs to check")]
        return GateResult(
            passed=all(check.passed for check in checks), checks=checks, comparisons=comparisons
        )

    def _agent_checks(self, agent: str, report: AgentReport, results: Results) -> Iterator[Check]:
        """The checks of one agent's scores.

        People label a sample, so their labels are checked only when named.
        """
        everything = self.baseline or EVERY_SCORE in self.fail_under
        names = [
            n for n, s in report.scores.items() if n in self.fail_under or (everything and not s.is_label)
        ]
        for name in self.fail_under.keys() - {EVERY_SCORE, *names}:
            advice = f"; {choices(name, report.scores)}" if report.scores else ""
            yield Check(agent=agent, score=name, passed=False, message=f"there is no such score{advice}")
        if everything and not names:
            yield Check(agent=agent, passed=False, message="its runs have no scores")
        for name in names:
            trials = (trial for trial in results.trials if trial.agent == agent)
            for passed, message in self._score_checks(name, report.scores[name], trials):
                yield Check(agent=agent, score=name, passed=passed, message=message)

    def _score_checks(
        self, name: str, score: ScoreReport, trials: Iterable[Trial]
    ) -> Iterator[tuple[bool, str]]:
        doubts = {
            doubt: count for doubt in DOUBTS if doubt not in self.allow and (count := getattr(score, doubt))
        }
        parts = {UNSTATED: score.unstated, OFF_SCRIPT: score.off_script}
        allowed = sum(count for part, count in parts.items() if part in self.allow)
        if allowed and (skipped := doubts.pop("skipped", 0)) > allowed:
            doubts["skipped"] = skipped - allowed
        if doubts:
            counts = ", ".join(f"{count:,} {doubt}" for doubt, count in doubts.items())
            examples = (
                f"; {trial.case_id}: {brief(found.explanation)}"
                for trial in trials
                if (found := trial.score(name)) and found.status in doubts and found.explanation
                if not (found.is_unstated and UNSTATED in self.allow)
                if not (trial.off_script and OFF_SCRIPT in self.allow)
            )
            narrower = ",".join(part for part, count in parts.items() if count and part not in self.allow)
            has_no_other = score.skipped == sum(parts.values())
            needed = [narrower if doubt == "skipped" and has_no_other else doubt for doubt in doubts]
            yield False, f"{counts} (to accept that: --allow {','.join(needed)}){next(examples, '')}"
        least = self.fail_under.get(name, self.fail_under.get(EVERY_SCORE))
        if score.pass_rate is None:
            yield False, "no trial passed or failed"
        elif least is not None:
            holds = score.pass_rate >= least - _ROUNDING
            counts = f"{score.passed:,} of {score.passed + score.failed:,} pass"
            counts += f", and in {score.crashed:,} the agent crashed" * bool(score.crashed)
            yield (
                holds,
                f"{counts}: {rate_text(score)} is {'at least' if holds else 'under'} {percent(least)}",
            )

    def _against(
        self, baseline: Results, results: Results, report: Report
    ) -> tuple[list[Comparison], list[Check]]:
        agents = [agent for agent in results.agents if not _is_within(results.of_agent(agent), baseline)]
        comparisons: list[Comparison] = []
        checks: list[Check] = []
        for agent in agents:
            if len(baseline.agents) == 1 or agent in baseline.agents:
                comparisons += compare_results(baseline, results.of_agent(agent))
            else:
                message = f"the baseline {baseline.name} has no such agent"
                checks.append(Check(agent=agent, passed="missing" in self.allow, message=message))
        # One false alarm fails the gate, so all agents and scores are tested together.
        tested = falls(
            {
                (one.candidate.agent, name): score.counts
                for one in comparisons
                for name, score in one.scores.items()
                if not score.is_label
            }
        )
        for one in comparisons:
            checks += self._baseline_checks(one, report.agents[one.candidate.agent], tested)
            checks += (_rise(one, figure, most) for figure, most in self.max_rise.items())
        if not comparisons:
            checks.append(Check(passed=False, message=f"no agent could be compared with {baseline.name}"))
        return comparisons, checks

    def _baseline_checks(
        self, comparison: Comparison, report: AgentReport, tested: Mapping[tuple[str, str], Fall]
    ) -> Iterator[Check]:
        agent, allowed = comparison.candidate.agent, "missing" in self.allow
        scores = {name: score for name, score in comparison.scores.items() if not score.is_label}
        if not any(score.cases for score in scores.values()):
            message = f"no case has the same score here and in the baseline {comparison.baseline}"
            yield Check(agent=agent, passed=False, message=message)
            return
        if absent := comparison.only_in_baseline:
            advice = "" if allowed else " (to accept that: --allow missing)"
            message = f"{len(absent):,} of the baseline's cases did not run: {first_few(absent)}{advice}"
            yield Check(agent=agent, passed=allowed, message=message)
        flips = (flip for score in scores.values() for flip in score.flipped if flip.change == -1)
        if crashing := list(dict.fromkeys(flip.case_id for flip in flips if flip.always_crashes)):
            went = f"{counted(len(crashing), 'case')} went from always passing to always crashing"
            yield Check(agent=agent, passed=False, message=f"{went}: {first_few(crashing)}")
        for name, score in scores.items():
            if score.cases:
                fall = tested[agent, name]
                yield Check(agent=agent, score=name, passed=not fall.is_real, message=_change(score, fall))
                if self.fail_on_regression:
                    broken = [flip.case_id for flip in score.flipped if flip.change == -1]
                    yield Check(agent=agent, score=name, passed=not broken, message=_regressions(broken))
            elif name not in report.scores:
                yield Check(
                    agent=agent, score=name, passed=allowed, message="only the baseline has this score"
                )
            elif score.baseline.pass_rate is not None or score.baseline.error:
                yield Check(agent=agent, score=name, passed=allowed, message="no case of it can be compared")


def _rise(comparison: Comparison, figure: str, most: float) -> Check:
    """Over the cases that both sides ran: the mean cost of a run, or the median latency."""
    efforts, agent = (comparison.baseline_effort, comparison.candidate_effort), comparison.candidate.agent
    if figure == "cost":
        before, now = (None if one.cost_usd.unknown else one.cost_usd.mean for one in efforts)
    else:
        before, now = (one.latency_ms.p50 if one.latency_ms else None for one in efforts)
    if before is None or now is None:
        advice = "the baseline; a file from `runs export` has it, and one from --save-baseline does not"
        message = f"the {figure} is unknown for runs of {advice if before is None else 'this launch'}"
        return Check(agent=agent, passed=False, message=message)
    holds, shown = now <= before * (1 + most) + _ROUNDING, cost if figure == "cost" else duration
    change = f"the {figure} of a run went from {shown(before)} to {shown(now)}"
    return Check(agent=agent, passed=holds, message=f"{change}: {'within' if holds else 'over'} +{most:.0%}")


def _regressions(cases: Sequence[str]) -> str:
    if not cases:
        return "no case that always passed now always fails"
    return f"{counted(len(cases), 'case')} went from always passing to always failing: {first_few(cases)}"


def _change(score: ScoreComparison, fall: Fall) -> str:
    change = f"{100 * (score.difference or 0):+.1f} points over {counted(score.cases, 'case')}"
    chance = "under 0.1%" if fall.chance < 0.001 else percent(fall.chance)
    if fall.is_real:
        return f"worse than the baseline: {change}; the chance of that with an unchanged agent is {chance}"
    too_few = "" if could_show(score.counts) else "; too few trials for any fall to show"
    if (score.difference or 0) < 0:
        return f"below the baseline, but chance can explain it: {change}{too_few}"
    return f"no worse than the baseline: {change}{too_few}"


def _is_within(results: Results, baseline: Results) -> bool:
    """Whether the baseline is these very runs in the store."""
    launch = (results.experiment, results.experiment_id) == (baseline.experiment, baseline.experiment_id)
    return launch and not baseline.is_file and set(results.agents) <= set(baseline.agents)


def baseline_for(project: Project, name: str | Path, results: Results) -> Results:
    """The results that a gate compares with. An experiment's own name means the launch before it."""
    baseline = load_baseline(project, name)
    if not _is_within(results, baseline):
        return baseline
    if not results.experiment_id:
        raise BadInput(f"{results.name} cannot be its own baseline")
    return load_baseline(project, name, other_than=results.experiment_id)


def least_rates(written: Sequence[str]) -> dict[str, float]:
    """Reads the values of `--fail-under`. Each is "0.9", "90%" or "NAME=0.9"."""
    return named_shares(written, "--fail-under takes 0.9, 90% or NAME=0.9")


def named_shares(written: Sequence[str], usage: str) -> dict[str, float]:
    rates = {}
    for text in written:
        if not (found := re.fullmatch(r"(?:(.+)=)?\s*(\d+\.?\d*|\.\d+)\s*(%?)", text.strip())):
            raise BadInput(f"{usage}, not {text!r}")
        rates[(found[1] or EVERY_SCORE).strip()] = float(found[2]) / (100 if found[3] else 1)
    return rates
