"""A trial: one attempt at a case. It is one run, or one for each turn of a conversation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..model.run import Run, is_final_turn
from ..model.score import LABEL, Score, conversation_verdict
from ..model.values import digest
from .statistics import PassCount

UNNAMED_AGENT = "unknown"

_ASKED_LENGTH = 200
_KEPT_DETAILS = ("usage", "step")


@dataclass(slots=True)
class Trial:
    """One agent's attempt at one case.

    Its runs have lost their steps and texts, so that a large experiment fits in memory.
    """

    agent: str
    case_id: str  # For a run with no case, its conversation or its own id.
    number: int | None
    case_hash: str | None
    labels: list[str]
    runs: list[Run] = field(default_factory=list)
    asked: str | None = None  # The start of its first prompt.
    tool_calls: int = 0
    failed_tool_calls: int = 0
    finished: bool = False  # False for a conversation that was broken off before its last turn.
    superseded: set[tuple[str, str]] = field(default_factory=set)  # The names and fingerprints left out.

    def scored_run(self, name: str) -> Run | None:
        """The turn with the worst score of this name, which speaks for the trial."""
        scored = [run for run in self.runs if name in run.scores] if self.finished else []
        verdict = conversation_verdict(run.scores[name].status for run in scored)
        return next((run for run in scored if run.scores[name].status == verdict), None)

    def score(self, name: str) -> Score | None:
        return run.scores[name] if (run := self.scored_run(name)) else None

    def is_stale(self, name: str) -> bool:
        return any(run.scores[name].stale for run in self.runs if name in run.scores)

    @property
    def duration_ms(self) -> float | None:
        known = [run.duration_ms for run in self.runs if run.duration_ms is not None]
        return sum(known) if len(known) == len(self.runs) else None


def trials_of(runs: Iterable[Run]) -> list[Trial]:
    """Groups runs into trials.

    In order of agent, case and trial. A broken-off attempt is left out if another finished.
    """
    attempts: dict[object, Trial] = {}
    for run in runs:
        agent, case_id = run.agent or UNNAMED_AGENT, run.case_id or run.conversation_id or run.id
        key = (
            run.id
            if run.turn is None
            else (run.experiment_id, agent, case_id, run.trial, run.conversation_id)
        )
        if not (trial := attempts.get(key)):
            trial = attempts[key] = Trial(agent, case_id, run.trial, None, [])
        if run.case:
            asked = run.case.model_dump(mode="json", exclude={"labels", "workspace"}, exclude_defaults=True)
            trial.case_hash, trial.labels = digest(asked), run.case.labels
        if run.input and not run.turn:
            trial.asked = run.input[:_ASKED_LENGTH]
        calls = run.tool_calls
        trial.tool_calls += len(calls)
        trial.failed_tool_calls += sum(bool(call.failed) for call in calls)
        trial.finished |= not run.gap("capture") and (run.status != "ok" or is_final_turn(run))
        trial.runs.append(_lightened(run))
    finished = {(trial.agent, trial.case_id, trial.number) for trial in attempts.values() if trial.finished}
    trials = []
    for trial in attempts.values():
        place = (trial.agent, trial.case_id, trial.number)
        if trial.finished or place not in finished:
            finished.add(place)
            trial.runs.sort(key=lambda run: run.turn or 0)
            trials.append(trial)
    _keep_newest_versions(trials)
    return sorted(trials, key=lambda trial: (trial.agent, trial.case_id, trial.number or 0, trial.runs[0].id))


def _keep_newest_versions(trials: list[Trial]) -> None:
    """Drops the scores that an evaluator's older versions gave.

    After a partial re-evaluation, a rate over two versions of an evaluator would be that of neither.
    """
    dated = [
        (score.scored_at, score.fingerprint, name)
        for trial in trials
        for run in trial.runs
        for name, score in run.scores.items()
        if score.fingerprint and score.scored_at and score.evaluator != LABEL
    ]
    newest = {name: fingerprint for _, fingerprint, name in sorted(dated)}
    for trial in trials:
        trial.superseded = {
            (name, score.fingerprint)
            for run in trial.runs
            for name, score in run.scores.items()
            if score.evaluator != LABEL and score.fingerprint != newest.get(name, score.fingerprint)
        }
        for run in trial.runs:  # All turns lose it, or the rest would speak for the conversation.
            for name, _ in trial.superseded:
                run.scores.pop(name, None)


def _lightened(run: Run) -> Run:
    scores = {
        name: score.model_copy(
            update={"details": {key: score.details[key] for key in _KEPT_DETAILS if key in score.details}}
        )
        for name, score in run.scores.items()
    }
    dropped = dict.fromkeys(("case", "input", "output", "diff"))
    return run.model_copy(update=dropped | {"steps": [], "model_calls": [], "metadata": {}, "scores": scores})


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
    return {run.scores[name].evaluator for trial in trials for run in trial.runs if name in run.scores} == {
        LABEL
    }


def pass_counts(trials: Iterable[Trial], name: str) -> dict[str, PassCount]:
    """How many trials passed a score. By case, for the cases in which some trial passed or failed."""
    found: dict[str, PassCount] = {}
    for trial in trials:
        if (score := trial.score(name)) and score.status in ("pass", "fail"):
            passes, count = found.get(trial.case_id, (0, 0))
            found[trial.case_id] = PassCount(passes + (score.status == "pass"), count + 1)
    return found
