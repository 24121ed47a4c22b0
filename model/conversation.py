"""A conversation: which runs belong to one, how it ended, and its verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from .case import Turn, scripted_turns, turn_after
from .divergence import divergence_of
from .run import Run
from .score import conversation_verdict, standing, worst_verdict
from .usage import Usage, summed_usage
from .values import Text

SIMULATED_USER = "simulated_user"  # A key of a run's metadata.

# `done`: a user's function returned None.
Ending = Literal["goal_met", "hopeless", "done", "max_turns", "agent_failed", "diverged", "user_failed"]


class Simulation(BaseModel):
    """What the simulated user did around one turn. Only the last turn has `ended`."""

    ended: Ending | None = None
    reason: Text | None = None
    off_script: Text | None = None  # How the user departed from its goal or facts.
    usage: Usage | None = None  # Never part of the run's own usage.


class ConversationKey(NamedTuple):
    """What tells conversations apart. An id does not: another service or user may also use "1"."""

    id: str
    owner: str | None
    user_id: str | None
    experiment_id: str | None
    trial: int | None


def conversation_of(run: Run) -> ConversationKey:
    """The same for all runs of one conversation. A run outside any is a conversation of its own."""
    launch = run.experiment_id, run.trial
    if run.case_id and (run.turn is not None or run.conversation_id):
        # A case's turns belong together before their spans bring a service and a user.
        return ConversationKey(run.conversation_id or run.case_id, run.agent, None, *launch)
    return ConversationKey(run.conversation_id or run.id, run.service or run.agent, run.user_id, *launch)


def simulation_of(run: Run) -> Simulation | None:
    if run.case and run.case.user and SIMULATED_USER in run.metadata:
        with suppress(ValidationError):  # An imported file may hold anything.
            return Simulation.model_validate(run.metadata[SIMULATED_USER])
    return None


def user_failure(run: Run) -> str | None:
    """Why the simulated user could not go on after this turn, or begin it."""
    simulation = simulation_of(run)
    if simulation and simulation.ended == "user_failed":
        return f"the simulated user failed: {simulation.reason}"
    return None


def scripted_turn(run: Run) -> Turn | None:
    turns = scripted_turns(run.case) if run.case and run.turn is not None else []
    return next(iter(turns[run.turn :]), None)


def has_turns_to_play(run: Run) -> bool:
    """Whether its case's script goes on after it."""
    if run.turn is None or run.case is None:
        return False
    is_paused = run.stop_reason == "paused" and not divergence_of(run)
    return turn_after(run.case, run.turn + 1, is_paused=is_paused) is not None


def is_final_turn(run: Run) -> bool:
    """Whether it is the last turn that its case plays. True for a run with no case."""
    if run.case and run.case.user and run.turn is not None:
        simulation = simulation_of(run)
        return bool(simulation and simulation.ended) and not has_turns_to_play(run)
    return not has_turns_to_play(run)


def ends_conversation(run: Run) -> bool:
    """Whether no turn follows it, because it was the last or because something went wrong in it."""
    stopped = run.status != "ok" or divergence_of(run) is not None
    return not run.gap("capture") and (stopped or is_final_turn(run))


@dataclass(frozen=True)
class Conversation:
    key: ConversationKey
    turns: Sequence[Run]  # Oldest first.

    @property
    def is_over(self) -> bool:
        return ends_conversation(self.turns[-1])

    @property
    def simulation(self) -> Simulation | None:
        return simulation_of(self.turns[-1])

    @property
    def verdict(self) -> str:
        """The worst of its scores. Where none speaks of it, a crash or a time-out, or else `ok`."""
        simulation = self.simulation or Simulation()
        verdict = worst_verdict(
            conversation_verdict(standing(run.scores[name]) for run in self.turns if name in run.scores)
            for name in {
                name
                for run in self.turns
                for name, score in run.scores.items()
                if score.kind == "label" or not simulation.off_script
            }
        )
        if verdict == "fail":
            return verdict
        if simulation.ended == "user_failed":
            return "error"
        if simulation.off_script:
            return verdict or "off script"
        unscored_end = next((run.status for run in self.turns if run.status != "ok" and not run.scores), None)
        return unscored_end or verdict or ("diverged" if divergence_of(self.turns[-1]) else "ok")


def conversations_of(runs: Iterable[Run]) -> list[Conversation]:
    """The runs grouped into conversations, in the order in which each is first met."""
    grouped: defaultdict[ConversationKey, list[Run]] = defaultdict(list)
    for run in runs:
        grouped[conversation_of(run)].append(run)
    return [Conversation(key, sorted(turns, key=_place)) for key, turns in grouped.items()]


def _place(run: Run) -> tuple[int, float]:
    return run.turn or 0, run.started_at.timestamp() if run.started_at else 0


def as_one_run(turns: Sequence[Run]) -> Run:
    """The last turn, with the steps, figures and gaps of all. Its steps' numbers are no run's own."""
    durations = [run.duration_ms for run in turns if run.duration_ms is not None]
    steps = [
        step
        for run in turns
        for step in run.steps
        if step.state != "pending" or run is turns[-1]  # The turn that resumes such a call holds it again.
    ]
    whole = {
        "steps": steps,
        "model_calls": [call for run in turns for call in run.model_calls],
        "usage": summed_usage([run.usage for run in turns]),
        "started_at": None,
        "duration_ms": sum(durations) if len(durations) == len(turns) else None,
        "gaps": [gap for run in turns for gap in run.gaps],
    }
    return turns[-1].model_copy(update=whole)
