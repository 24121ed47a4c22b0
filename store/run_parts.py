"""A build as the JSON texts that both stores keep. A list of runs reads no steps."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from pydantic import BaseModel, TypeAdapter

from ..model.claim import Ownership
from ..model.run import Run, show_scores, stored_scores
from ..model.score import Score
from ..model.step import Step
from ..model.usage import ModelCall
from .records import Build, Version
from .split import Split

_NOT_IN_RECORD = {"steps", "model_calls", "tool_calls", "documents", "scores", "diagnosis", "findings"}
_SCORES = TypeAdapter(dict[str, Score])


class _Trajectory(BaseModel):
    steps: list[Step]
    model_calls: list[ModelCall]


class RunParts(NamedTuple):
    record: str
    scores: str
    trajectory: str | None = None


class _State(msgspec.Struct):
    """What assembly needs to know of the last build."""

    owner: str | None
    rivals: tuple[str, ...]
    join_keys: list[str]
    start_ns: int
    received_ns: int
    evidence_seen: str
    format: int = 1
    findings: list[str] = []
    is_open: bool = False
    enrichment: int = 0
    split: Split | None = None


def split_run(run: Run) -> RunParts:
    trajectory = _Trajectory.model_construct(steps=run.steps, model_calls=run.model_calls)
    return RunParts(
        run.model_dump_json(exclude=_NOT_IN_RECORD, exclude_none=True),
        scores_text(run),
        trajectory.model_dump_json(exclude_none=True),
    )


def scores_text(run: Run) -> str:
    return _SCORES.dump_json(scores, exclude_none=True).decode() if (scores := stored_scores(run)) else "{}"


def join_run(parts: RunParts, findings: Iterable[str] = ()) -> Run:
    run = Run.model_validate_json(parts.record)
    if parts.scores != "{}":
        show_scores(run, _SCORES.validate_json(parts.scores))
    run.findings = list(findings)
    if parts.trajectory:
        trajectory = _Trajectory.model_validate_json(parts.trajectory)
        run.steps, run.model_calls = trajectory.steps, trajectory.model_calls
    return run


def state_text(build: Build) -> str:
    state = _State(
        *build.ownership,
        build.join_keys,
        build.start_ns,
        build.received_ns,
        build.evidence_seen,
        build.format,
        build.findings,
        not (build.run and build.run.complete),
        build.enrichment,
        build.split,
    )
    return msgspec.json.encode(state).decode()


def read_build(build_id: str, state_text: str, version: Version, run: Run | None = None) -> Build:
    state = msgspec.json.decode(state_text, type=_State)
    ownership = Ownership(state.owner, state.rivals)
    if run:
        run.findings = state.findings
    return Build(
        build_id,
        run,
        ownership,
        state.join_keys,
        state.start_ns,
        state.received_ns,
        state.evidence_seen,
        version,
        format=state.format,
        enrichment=state.enrichment,
        split=state.split,
        findings=state.findings,
        is_complete=not state.is_open,
    )
