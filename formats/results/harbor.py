"""A trial of Harbor: a folder with `result.json`, which has the rewards, and `agent/trajectory.json`."""

from pathlib import Path

from ...model.errors import BadInput
from ...model.evidence import Evidence
from ...model.validation import validated
from ..transcripts import read_transcript
from .atif import read_trajectory
from .shapes import Foreign, Object, read_beside, whole_reward

RESULT, TRAJECTORY = "result.json", "trajectory.json"


class _Verified(Foreign):
    rewards: dict[str, float] | None = None


class _Raised(Foreign):
    exception_type: str = ""
    exception_message: str = ""


class _Outcome(Foreign):
    step_name: str | None = None
    verifier_result: _Verified = _Verified()
    exception_info: _Raised | None = None


class _Model(Foreign):
    name: str | None = None


class _Agent(Foreign):
    name: str
    model_info: _Model = _Model()


class _Trial(_Outcome):
    task_name: str
    trial_name: str
    agent_info: _Agent
    step_results: tuple[_Outcome, ...] = ()


def is_trial(record: Object | None) -> bool:
    return record is not None and record.keys() >= {"trial_name", "task_name", "agent_info"}


def is_trial_folder(folder: Path) -> bool:
    try:
        return is_trial(read_beside(folder / RESULT))
    except BadInput:  # It is reported when the folder's files are read.
        return False


def read_atif(record: Object, path: Path | None) -> Evidence:
    """With its trial's task and rewards, if it lies where Harbor put it."""
    folder = path.absolute().parent if path and path.name == TRAJECTORY else None
    if folder and folder.name == "agent" and is_trial(trial := read_beside(folder.parent / RESULT)):
        return read_trial(trial or {}, folder.parent / RESULT)
    return read_trajectory(record, path, {})


def read_trial(record: Object, path: Path | None) -> Evidence:
    """A trial that left no trajectory is a run too: to leave it out would flatter the agent."""
    trial, evidence = validated(_Trial, record), Evidence()
    folder = path.resolve().parent if path else None
    for outcome in trial.step_results or [trial]:
        raised, model = outcome.exception_info, trial.agent_info.model_info.name
        rewards = outcome.verifier_result.rewards or {}
        facts = {
            "experiment": folder.parent.name if folder else None,
            "agent": "/".join(filter(None, (trial.agent_info.name, model))),
            "case": "/".join(filter(None, (trial.task_name, outcome.step_name))),
            "scores": {name: _score(name, value) for name, value in rewards.items()},
            "error": raised and f"{raised.exception_type}: {raised.exception_message}",
            "metadata": {"trial_name": trial.trial_name},
        }
        steps = ("steps", Path(outcome.step_name).name) if outcome.step_name else ()
        own = folder.joinpath(*steps, "agent", TRAJECTORY) if folder else None
        if own and (trajectory := read_beside(own)) is not None:
            evidence.extend(read_trajectory(trajectory, own, facts))
        else:
            evidence.add(
                read_transcript(facts | {"messages": [], "model": model}).model_copy(update={"steps": None})
            )
    return evidence


def _score(name: str, value: float) -> Object | float:
    return whole_reward(value) if name == "reward" and value <= 1 else value
