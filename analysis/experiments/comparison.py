"""Two agents on the same cases."""

from pydantic import BaseModel, Field

from ...model import statistics
from ...model.errors import BadInput
from ...model.statistics import PassCount, Verdict, verdict_of
from ...project.project import Project
from .alignment import Parting, first_difference
from .report import Effort, Rate, effort_of, rate_of
from .results import Results, load_baseline
from .trials import SAVED_HASH, Trial, by_case, is_label, pass_counts, score_names

# For each score. Further ones are listed without it.
_FLIPS_EXPLAINED = 200


class Side(BaseModel):
    name: str
    agent: str
    experiment_id: str | None = None

    def __str__(self) -> str:
        return f"{self.name}/{self.agent}"


class FlippedSide(BaseModel):
    """One side of a case that changed.

    The run is one that shows the change: a pass on the better side, and a failure on the worse.
    """

    passes: int
    trials: int
    run_id: str


class Flip(BaseModel):
    """A case whose pass rate changed."""

    case_id: str
    change: float
    baseline: FlippedSide
    candidate: FlippedSide
    explanation: str | None = None  # Of the failure.
    always_crashes: bool = False  # In every trial of the candidate.
    first_difference: Parting | None = None


class ScoreComparison(BaseModel):
    """How one score differs between two agents.

    The rates are over the cases that both sides ran, and the rest over those decided on both.
    """

    verdict: Verdict = "cannot tell"
    cases: int = 0
    difference: float | None = None  # The candidate's rate less the baseline's, each case counting once.
    stderr: float | None = None
    interval: tuple[float, float] | None = None
    baseline: Rate
    candidate: Rate
    flipped: list[Flip] = Field(default_factory=list)  # Worst first.
    evaluator_changed: bool = False
    counts: list[tuple[PassCount, PassCount]] = Field(default_factory=list, exclude=True)  # By case.
    is_label: bool = False


class Comparison(BaseModel):
    baseline: Side
    candidate: Side
    scores: dict[str, ScoreComparison]
    baseline_effort: Effort  # Over the cases that both sides ran.
    candidate_effort: Effort
    only_in_baseline: list[str]  # Cases.
    only_in_candidate: list[str]
    changed_cases: list[str]  # Paired by id, though what they ask or expect differs.


def compare(project: Project, baseline: str, candidate: str | None = None) -> list[Comparison]:
    """Compares a candidate with a baseline.

    Each side is an experiment, "experiment/agent" or an exported file. One comparison for each agent.

    With no candidate, an experiment's latest launch is compared with the one before.
    """
    if candidate is None:
        latest = load_baseline(project, baseline)
        if latest.is_file or not latest.experiment_id:
            raise BadInput(f"{baseline} has no earlier launch: name what to compare it with")
        earlier = load_baseline(project, baseline, other_than=latest.experiment_id)
        return compare_results(earlier, latest)
    found = compare_results(load_baseline(project, baseline), load_baseline(project, candidate))
    # One agent against its whole experiment is compared with the others, and not with itself.
    return [one for one in found if one.baseline != one.candidate] or found


def compare_results(baseline: Results, candidate: Results) -> list[Comparison]:
    """A comparison for each agent of the candidate.

    Agents are paired by name. A baseline of one agent serves for every agent of the candidate.
    """
    if len(baseline.agents) == 1:
        pairs = [(baseline.agents[0], agent) for agent in candidate.agents]
    else:
        pairs = [(agent, agent) for agent in candidate.agents if agent in baseline.agents]
    if not pairs:
        raise BadInput(
            f"{baseline.name} ({', '.join(baseline.agents) or 'no runs'}) and {candidate.name} "
            f"({', '.join(candidate.agents) or 'no runs'}) share no agent; name one, as EXPERIMENT/AGENT"
        )
    return [_comparison(baseline.of_agent(before), candidate.of_agent(after)) for before, after in pairs]


def _comparison(baseline: Results, candidate: Results) -> Comparison:
    before, after = by_case(baseline.trials), by_case(candidate.trials)
    names = score_names([*baseline.trials, *candidate.trials])
    return Comparison(
        baseline=_side(baseline),
        candidate=_side(candidate),
        scores={name: _score_comparison(baseline, candidate, name) for name in names},
        baseline_effort=effort_of(_shared(baseline, candidate)),
        candidate_effort=effort_of(_shared(candidate, baseline)),
        only_in_baseline=[case for case in before if case not in after],
        only_in_candidate=[case for case in after if case not in before],
        changed_cases=[
            case for case in before if case in after and before[case][0].case_hash != after[case][0].case_hash
        ],
    )


def _side(results: Results) -> Side:
    return Side(name=results.name, agent=results.agents[0], experiment_id=results.experiment_id)


def _score_comparison(baseline: Results, candidate: Results, name: str) -> ScoreComparison:
    labelled = is_label([*baseline.trials, *candidate.trials], name)
    before, after = pass_counts(baseline.trials, name), pass_counts(candidate.trials, name)
    changes = {case: after[case].rate - before[case].rate for case in before if case in after}
    if not changes:
        return ScoreComparison(
            baseline=rate_of(baseline.trials, name),
            candidate=rate_of(candidate.trials, name),
            is_label=labelled,
        )
    old, new = (
        [trial for trial in side.trials if trial.case_id in changes] for side in (baseline, candidate)
    )
    estimate = statistics.paired_difference(list(changes.values()))
    old_cases, new_cases = by_case(old), by_case(new)
    flipped: list[Flip] = []
    for case, change in sorted(changes.items(), key=lambda item: item[1]):
        if change:
            shown = _example(old_cases[case], name, change < 0), _example(new_cases[case], name, change > 0)
            flip = _flip(name, shown, before[case], after[case])
            decided = (score for trial in new_cases[case] if (score := trial.score(name)))
            flip.always_crashes = sum(score.is_for_crash for score in decided) == after[case].trials
            if len(flipped) < _FLIPS_EXPLAINED:
                _find_parting(flip, shown, baseline, candidate, name)
            flipped.append(flip)
    return ScoreComparison(
        verdict=verdict_of(estimate.interval),
        cases=len(changes),
        difference=estimate.value,
        stderr=estimate.stderr,
        interval=estimate.interval,
        baseline=rate_of(_shared(baseline, candidate), name),
        candidate=rate_of(_shared(candidate, baseline), name),
        flipped=flipped,
        counts=[(before[case], after[case]) for case in changes],
        is_label=labelled,
        evaluator_changed=_versions(old, name) != _versions(new, name),
    )


def _shared(side: Results, other: Results) -> list[Trial]:
    cases = {trial.case_id for trial in other.trials}
    return [trial for trial in side.trials if trial.case_id in cases]


def _versions(trials: list[Trial], name: str) -> set[str]:
    return {score.fingerprint for trial in trials if (score := trial.score(name))}


def _example(trials: list[Trial], name: str, passing: bool) -> Trial:
    status = "pass" if passing else "fail"
    return next(trial for trial in trials if (score := trial.score(name)) and score.status == status)


def _flip(name: str, shown: tuple[Trial, Trial], before: PassCount, after: PassCount) -> Flip:
    old, new = shown[0].scored_run(name), shown[1].scored_run(name)
    assert old and new
    failing, trial = (new, shown[1]) if after.rate < before.rate else (old, shown[0])
    why = failing.scores[name].explanation
    return Flip(
        case_id=shown[0].case_id,
        change=after.rate - before.rate,
        baseline=FlippedSide(passes=before.passes, trials=before.trials, run_id=old.id),
        candidate=FlippedSide(passes=after.passes, trials=after.trials, run_id=new.id),
        explanation=f"in turn {failing.number}: {why}" if why and len(trial.runs) > 1 else why,
    )


def _find_parting(
    flip: Flip, shown: tuple[Trial, Trial], baseline: Results, candidate: Results, name: str
) -> None:
    """Notes in `flip` where its two trials part.

    In a conversation it looks no further than the first turn that failed. It takes the first turn in which
    more than the wording differs, or else the last in which the wording does.
    """
    failing = shown[flip.change < 0].scored_run(name)
    assert failing
    old = baseline.read_runs([run.id for run in shown[0].runs])
    new = candidate.read_runs([run.id for run in shown[1].runs])
    for before, after in zip(old, new, strict=False):
        if (after.turn or 0) > failing.number:
            break
        if any(SAVED_HASH in run.metadata and not run.steps for run in (before, after)):
            return  # A file of verdicts does not say what happened.
        if parting := first_difference(before, after):
            if len(old) > 1 or len(new) > 1:
                parting.description = f"in turn {after.turn}, {parting.description}"
            flip.first_difference, flip.baseline.run_id, flip.candidate.run_id = parting, before.id, after.id
            if parting.kind != "answer":
                break
    if len(old) != len(new) and flip.first_difference:
        flip.first_difference.description += f"; the conversation's turns went from {len(old)} to {len(new)}"
