"""An experiment in figures."""

import math
from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field

from ...model import statistics
from ...project.project import Project
from .results import Results, load_results
from .trials import Trial, TrialRun, by_agent, by_case, is_label, pass_counts, score_names

_LARGEST_K = 100


class Rate(BaseModel):
    """Trials by verdict. The pass rate is pass / (pass + fail), and `None` when no trial did either."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    passed: int = Field(0, alias="pass")
    failed: int = Field(0, alias="fail")
    error: int = 0
    skipped: int = 0
    missing: int = 0  # Trials that have no such score, or were never run.
    outdated: int = 0  # Of those that are missing, the ones that an older version of the evaluator scored.
    stale: int = 0  # These are also counted under their verdict.
    crashed: int = 0  # Of those that failed, the ones whose agent crashed or timed out.
    off_script: int = 0  # Of those that were skipped, the ones whose simulated user left its script.
    pass_rate: float | None = None
    stderr: float | None = None
    interval: tuple[float, float] | None = None


class FlakyCase(BaseModel):
    case_id: str
    passes: int
    trials: int


class FailedTurn(BaseModel):
    """The first turn of a case's conversation in which a score failed. Turns count from 0."""

    case_id: str
    turn: int
    trials: int


class ScoreReport(Rate):
    cases: int = 0  # Those in which a trial passed or failed.
    mean_value: float | None = None
    pass_hat_k: dict[str, float] = Field(default_factory=dict)
    pass_at_k: dict[str, float] = Field(default_factory=dict)
    flaky: list[FlakyCase] = Field(default_factory=list)
    failed_turns: list[FailedTurn] = Field(default_factory=list)
    by_label: dict[str, Rate] = Field(default_factory=dict)
    unstated: int = 0  # Of those that were skipped, the ones whose case states no such expectation.
    is_label: bool = False  # People's verdicts, which cover a sample.
    versions: int = 0  # Only the newest is counted. The others' trials are missing.
    judge_cost_usd: float | None = None


class Latency(BaseModel):
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


class Total(BaseModel):
    """A sum over the runs in which the figure is known. `unknown` counts the others."""

    total: int | float | None = None
    mean: float | None = None
    unknown: int = 0


class SimulatedUsers(BaseModel):
    """How simulated users' conversations ended, and what they cost apart from the agent."""

    endings: dict[str, int]
    off_script: int
    mean_turns: float
    input_tokens: Total
    output_tokens: Total
    cost_usd: Total


class AgentReport(BaseModel):
    runs: int
    trials: int
    cases: int
    not_run: int  # Trials that were planned, or begun, and did not end.
    statuses: dict[str, int]
    scores: dict[str, ScoreReport]
    latency_ms: Latency | None
    input_tokens: Total
    output_tokens: Total
    cost_usd: Total
    tool_calls: int
    failed_tool_calls: int
    diverged: int = 0  # Trials that made a call for which their case has no recording.
    simulated_users: SimulatedUsers | None = None


class Effort(BaseModel):
    """What an agent's runs took."""

    latency_ms: Latency | None
    input_tokens: Total
    output_tokens: Total
    cost_usd: Total


class Report(BaseModel):
    experiment: str
    experiment_id: str | None = None
    agents: dict[str, AgentReport]


def report(project: Project, experiment: str | None = None, *, where: str | None = None) -> Report:
    """Pass rates, usage and latency for each agent.

    Of an experiment, "experiment/agent", or the runs that a query finds. Given both, a query narrows.
    """
    return report_on(load_results(project, experiment, where=where))


def report_on(results: Results) -> Report:
    # Every agent should have these scores. A label is not missing where nobody gave one.
    names = [
        n for n in score_names(results.trials) if not is_label(results.trials, n)
    ] + results.planned_scores
    trials = by_agent(results.trials)
    agents = {
        agent: _agent_report(trials.get(agent, []), names, results.planned_trials.get(agent, 0))
        for agent in results.agents
    }
    return Report(experiment=results.name, experiment_id=results.experiment_id, agents=agents)


def effort_of(trials: list[Trial]) -> Effort:
    runs = [run for trial in trials for run in trial.runs if not _never_began(run)]
    return Effort(
        latency_ms=_latency(sorted(run.duration_ms for run in runs if run.duration_ms is not None)),
        input_tokens=_total([run.input_tokens for run in runs]),
        output_tokens=_total([run.output_tokens for run in runs]),
        cost_usd=_total([run.cost_usd for run in runs]),
    )


def _agent_report(trials: list[Trial], names: list[str], planned: int) -> AgentReport:
    runs = [run for trial in trials for run in trial.runs if not _never_began(run)]
    unbegun = max(0, planned - len(trials))
    return AgentReport(
        runs=len(runs),
        trials=len(trials),
        cases=len(by_case(trials)),
        not_run=unbegun + sum(not trial.finished for trial in trials),
        statuses=dict(Counter(run.status for run in runs)),
        scores={
            name: _score_report(trials, name, unbegun) for name in sorted({*names, *score_names(trials)})
        },
        **dict(effort_of(trials)),
        tool_calls=sum(trial.tool_calls for trial in trials),
        failed_tool_calls=sum(trial.failed_tool_calls for trial in trials),
        diverged=sum(run.diverged for run in runs),
        simulated_users=_simulated_users([trial for trial in trials if trial.runs[0].simulation]),
    )


def _never_began(run: TrialRun) -> bool:
    """A simulated user that fails before its first words leaves a run, in which the agent had no part."""
    return run.status != "ok" and run.simulation is not None and run.simulation.ended == "user_failed"


def _simulated_users(trials: list[Trial]) -> SimulatedUsers | None:
    if not trials:
        return None
    turns = [run.simulation for trial in trials for run in trial.runs if run.simulation]
    spent = [turn.usage for turn in turns if turn.usage]
    return SimulatedUsers(
        endings=dict(Counter(turn.ended for turn in turns if turn.ended)),
        off_script=sum(bool(trial.off_script) for trial in trials),
        mean_turns=len(turns) / len(trials),
        input_tokens=_total([usage.input_tokens for usage in spent]),
        output_tokens=_total([usage.output_tokens for usage in spent]),
        cost_usd=_total([usage.cost_usd for usage in spent]),
    )


def _failed_turns(trials: list[Trial], name: str) -> list[FailedTurn]:
    failures = Counter(
        (trial.case_id, run.number)
        for trial in trials
        if (run := trial.scored_run(name)) and run.scores[name].status == "fail"
        if len(trial.runs) > 1 or run.simulation
    )
    return [FailedTurn(case_id=case, turn=turn, trials=count) for (case, turn), count in failures.items()]


def rate_of(trials: Sequence[Trial], name: str) -> Rate:
    counts = Counter(score.status if (score := trial.score(name)) else "missing" for trial in trials)
    rate = Rate.model_validate(dict(counts, stale=sum(trial.is_stale(name) for trial in trials)))
    rate.crashed = sum(score.is_for_crash for trial in trials if (score := trial.score(name)))
    rate.outdated = sum(any(of == name for of, _ in trial.superseded) for trial in trials)
    rate.off_script = sum(
        score.status == "skipped" and not score.is_unstated
        for trial in trials
        if trial.off_script and (score := trial.score(name))
    )
    if cases := list(pass_counts(trials, name).values()):
        rate.pass_rate, rate.stderr, rate.interval = statistics.pass_rate(cases)
    return rate


def _score_report(trials: list[Trial], name: str, unbegun: int) -> ScoreReport:
    cases = pass_counts(trials, name)
    # The turns of a production conversation are one cluster, but they are no repeats of each other.
    repeated = pass_counts((trial for trial in trials if trial.runs[0].has_case), name)
    counts = list(repeated.values())
    ks = range(1, min(_LARGEST_K, max((case.trials for case in counts), default=0)) + 1)
    scores = [run.scores[name] for trial in trials for run in trial.runs if name in run.scores]
    labelled: dict[str, list[Trial]] = {}
    for trial in trials:
        for label in set(trial.labels):
            labelled.setdefault(label, []).append(trial)
    spenders = [score for score in scores if score.has_usage]
    costs = [score.cost_usd for score in spenders if score.cost_usd is not None]
    older = {version for trial in trials for of, version in trial.superseded if of == name}
    rate = rate_of(trials, name)
    rate.missing += unbegun
    return ScoreReport(
        **rate.model_dump(),
        cases=len(cases),
        mean_value=_total([score.value for trial in trials if (score := trial.score(name))]).mean,
        pass_hat_k={str(k): statistics.pass_hat_k(counts, k) for k in ks},
        pass_at_k={str(k): statistics.pass_at_k(counts, k) for k in ks},
        flaky=[
            FlakyCase(case_id=case_id, passes=case.passes, trials=case.trials)
            for case_id, case in repeated.items()
            if 0 < case.passes < case.trials
        ],
        failed_turns=_failed_turns(trials, name),
        by_label={label: rate_of(labelled[label], name) for label in sorted(labelled)},
        unstated=sum(score.is_unstated for trial in trials if (score := trial.score(name))),
        is_label=is_label(trials, name),
        versions=len({score.fingerprint for score in scores} | older),
        judge_cost_usd=math.fsum(costs) if costs and len(costs) == len(spenders) else None,
    )


def _latency(ordered: list[float]) -> Latency | None:
    if not ordered:
        return None
    shares = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1}
    return Latency(**{name: statistics.percentile(ordered, share) for name, share in shares.items()})


def _total(values: Sequence[float | None]) -> Total:
    known = [value for value in values if value is not None]
    if not known:
        return Total(unknown=len(values))
    return Total(total=sum(known), mean=sum(known) / len(known), unknown=len(values) - len(known))
