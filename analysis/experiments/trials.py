"""A trial: one attempt at a case. It is one run, or one for each turn of a conversation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import NamedTuple

from ...model.batches import batches
from ...model.case import case_content
from ...model.conversation import Simulation, conversation_of, ends_conversation, simulation_of
from ...model.divergence import divergence_of
from ...model.redaction.placeholders import digest_for_any_key
from ...model.run import Run, RunStatus, is_for_crash, retired_names
from ...model.score import Score, ScoreStatus, conversation_verdict, is_unstated
from ...model.statistics import PassCount
from ...model.step import counted_calls
from ...store.base import Store
from ...store.conditions import Condition

UNNAMED_AGENT = "unknown"
SAVED_HASH = "case_hash"  # In a baseline file, it stands for the case.

_ASKED_LENGTH = 200
_LISTED_AT_ONCE = 500
_NOTHING: frozenset[tuple[str, str]] = frozenset()


class TurnScore(NamedTuple):
    """What reports need of a score."""

    status: ScoreStatus
    value: float | None
    explanation: str | None  # Only of one that did not pass.
    fingerprint: str
    scored_at: float | None
    stale: bool
    is_label: bool
    is_for_crash: bool
    is_unstated: bool
    has_usage: bool
    cost_usd: float | None


class TrialRun(NamedTuple):
    """What reports need of a run, so that 100,000 of them fit in memory."""

    id: str
    number: int
    has_case: bool
    connector: str | None
    model: str | None
    status: RunStatus
    duration_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    scores: dict[str, TurnScore]
    simulation: Simulation | None = None
    diverged: bool = False


@dataclass(slots=True)
class Trial:
    """One agent's attempt at one case."""

    agent: str
    case_id: str  # For a run with no case, its conversation or its own id.
    number: int | None
    case_hash: str | None
    labels: Sequence[str]
    runs: list[TrialRun] = field(default_factory=list)
    asked: str | None = None  # The start of its first prompt.
    tool_calls: int = 0
    failed_tool_calls: int = 0
    finished: bool = False  # False for a conversation that was broken off before its last turn.
    superseded: frozenset[tuple[str, str]] = _NOTHING  # The names and fingerprints left out.
    retired: tuple[str, ...] = ()  # The names of the scores that were taken off its runs.

    def scored_run(self, name: str) -> TrialRun | None:
        """The turn with the worst score of this name, which speaks for the trial."""
        scored = [run for run in self.runs if name in run.scores] if self.finished else []
        verdict = conversation_verdict(run.scores[name].status for run in scored)
        worst = (run for run in scored if run.scores[name].status == verdict)
        return min(worst, key=lambda run: run.scores[name].is_unstated, default=None)

    def score(self, name: str) -> TurnScore | None:
        return run.scores[name] if (run := self.scored_run(name)) else None

    def is_stale(self, name: str) -> bool:
        return any(run.scores[name].stale for run in self.runs if name in run.scores)

    @property
    def off_script(self) -> str | None:
        simulation = self.runs[-1].simulation
        return simulation.off_script if simulation else None

    @property
    def duration_ms(self) -> float | None:
        known = [run.duration_ms for run in self.runs if run.duration_ms is not None]
        return sum(known) if len(known) == len(self.runs) else None


def stored_trials(store: Store, where: Condition) -> list[Trial]:
    """The matching runs as trials, without reading their steps."""

    def counted() -> Iterator[tuple[Run, int, int]]:
        for runs in batches(store.find_runs(where), _LISTED_AT_ONCE):
            listings = store.listings([run.id for run in runs])
            for run in runs:
                if listing := listings.get(run.id):  # It may have been deleted since.
                    yield run, listing.tool_call_count, listing.failed_tool_count

    return _grouped(counted())


def trials_of(runs: Iterable[Run]) -> list[Trial]:
    """Whole runs as trials."""
    made = ((run, counted_calls(run.tool_calls, is_last_run=False)) for run in runs)
    return _grouped((run, len(calls), sum(bool(call.failed) for call in calls)) for run, calls in made)


def _grouped(runs: Iterable[tuple[Run, int, int]]) -> list[Trial]:
    """Groups runs, each with its numbers of calls and of failed calls, into trials.

    In order of agent, case and trial. A broken-off attempt is left out if another finished.
    """
    attempts: dict[object, Trial] = {}
    for run, calls, failed_calls in runs:
        agent, case_id = intern(run.agent or UNNAMED_AGENT), run.case_id or run.conversation_id or run.id
        key = run.id if run.turn is None else (conversation_of(run), case_id)
        if not (trial := attempts.get(key)):
            trial = attempts[key] = Trial(agent, case_id, run.trial, None, ())
        if run.case:
            asked = case_content(run.case, without={"labels", "workspace"})
            saved = None if run.steps or run.input else run.metadata.get(SAVED_HASH)
            trial.case_hash, trial.labels = str(saved or digest_for_any_key(asked)[:16]), run.case.labels
        if run.input and not run.turn:
            trial.asked = run.input[:_ASKED_LENGTH]
        trial.retired += tuple(retired_names(run))
        trial.tool_calls += calls
        trial.failed_tool_calls += failed_calls
        trial.finished |= ends_conversation(run)
        trial.runs.append(_turn(run))
    finished = {(trial.agent, trial.case_id, trial.number) for trial in attempts.values() if trial.finished}
    trials = []
    for trial in attempts.values():
        place = (trial.agent, trial.case_id, trial.number)
        if trial.finished or place not in finished:
            finished.add(place)
            trial.runs.sort(key=lambda run: run.number)
            _set_apart_if_off_script(trial)
            trials.append(trial)
    _keep_newest_versions(trials)
    return sorted(trials, key=lambda trial: (trial.agent, trial.case_id, trial.number or 0, trial.runs[0].id))


def _set_apart_if_off_script(trial: Trial) -> None:
    """The agent was asked for something else than the case tests, so neither a pass nor a fail counts."""
    if how := trial.off_script:
        explanation = f"the simulated user left its script: {how}"
        for run in trial.runs:
            for name, score in run.scores.items():
                if not score.is_label and not score.is_unstated:
                    run.scores[name] = score._replace(status="skipped", value=None, explanation=explanation)


def _keep_newest_versions(trials: list[Trial]) -> None:
    """Drops the scores that an evaluator's older versions gave.

    After a partial re-evaluation, a rate over two versions of an evaluator would be that of neither.
    """
    dated = (
        (score.scored_at, score.fingerprint, name)
        for trial in trials
        for run in trial.runs
        for name, score in run.scores.items()
        if score.fingerprint and score.scored_at and not score.is_label
    )
    latest: dict[str, tuple[float, str]] = {}
    for scored_at, fingerprint, name in dated:
        latest[name] = max(latest.get(name, (scored_at, fingerprint)), (scored_at, fingerprint))
    newest = {name: fingerprint for name, (_, fingerprint) in latest.items()}
    for trial in trials:
        older = {
            (name, score.fingerprint)
            for run in trial.runs
            for name, score in run.scores.items()
            if not score.is_label and score.fingerprint != newest.get(name, score.fingerprint)
        }
        trial.superseded = frozenset(older) or _NOTHING
        for run in trial.runs:  # All turns lose it, or the rest would speak for the conversation.
            for name, _ in trial.superseded:
                run.scores.pop(name, None)


def _turn(run: Run) -> TrialRun:
    usage, scores = run.usage, {intern(name): _turn_score(score, run) for name, score in run.scores.items()}
    figures = (run.duration_ms, usage.input_tokens, usage.output_tokens, usage.cost_usd)
    connector, model = (name and intern(name) for name in (run.connector, run.model))
    played = (simulation_of(run), divergence_of(run) is not None)
    return TrialRun(
        run.id, run.turn or 0, bool(run.case_id), connector, model, run.status, *figures, scores, *played
    )


def _turn_score(score: Score, run: Run) -> TurnScore:
    usage = score.details.get("usage")
    cost = usage.get("cost_usd") if isinstance(usage, dict) else None
    return TurnScore(
        score.status,
        score.value,
        None if score.status == "pass" else score.explanation,
        intern(score.fingerprint),
        score.scored_at.timestamp() if score.scored_at else None,
        score.stale,
        score.kind == "label",
        is_for_crash(score, run),
        is_unstated(score),
        isinstance(usage, dict),
        cost if isinstance(cost, int | float) else None,
    )


def by_agent(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    grouped = defaultdict(list)
    for trial in trials:
        grouped[trial.agent].append(trial)
    return dict(grouped)


def by_case(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    grouped = defaultdict(list)
    for trial in trials:
        grouped[trial.case_id].append(trial)
    return dict(grouped)


def score_names(trials: Iterable[Trial]) -> list[str]:
    return sorted({name for trial in trials for run in trial.runs for name in run.scores})


def is_label(trials: Iterable[Trial], name: str) -> bool:
    return {run.scores[name].is_label for trial in trials for run in trial.runs if name in run.scores} == {
        True
    }


def pass_counts(trials: Iterable[Trial], name: str) -> dict[str, PassCount]:
    """How many trials passed a score. By case, for the cases in which some trial passed or failed."""
    found: dict[str, PassCount] = {}
    for trial in trials:
        if (score := trial.score(name)) and score.status in ("pass", "fail"):
            passes, count = found.get(trial.case_id, (0, 0))
            found[trial.case_id] = PassCount(passes + (score.status == "pass"), count + 1)
    return found
