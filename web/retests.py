"""What a run shows about the failure that its case was made from."""

from dataclasses import dataclass

from pydantic import BaseModel

from ..model.case import EXPECTATIONS, Case, stated_values
from ..model.conversation import ends_conversation
from ..model.run import Run
from ..model.score import Score, standing
from ..store.base import Store
from ..store.conversations import turns_of


@dataclass(frozen=True)
class Failure:
    """How the runs that a case was made from went wrong."""

    run_id: str | None  # The newest of them. None if they have been deleted.
    reason: str | None
    scores: list[tuple[str, Score]]  # Those that they failed, by name.


class Retest(BaseModel):
    run_id: str | None
    reason: str | None
    unchecked: list[str]  # The failed scores that did not decide on this run.
    is_checked: bool  # Whether anything decided that could have found the failure again.


def went_wrong(run: Run) -> bool:
    failed = any(score.status == "fail" for score in run.scores.values())
    return failed or run.status != "ok" or bool(run.findings)


def expects_something(case: Case) -> bool:
    return any(stated_values(case, name) for name in EXPECTATIONS)


def failure_behind(store: Store, case: Case) -> Failure | None:
    stored = {run.id: run for run in store.read_runs([origin.run for origin in case.origin])}
    wrong = [one for one in case.origin if (went_wrong(stored[one.run]) if one.run in stored else one.reason)]
    if not wrong:
        return None
    runs = [stored[origin.run] for origin in wrong if origin.run in stored]
    scores = [(name, one) for run in runs for name, one in run.scores.items() if one.status == "fail"]
    return Failure(runs[-1].id if runs else None, wrong[-1].reason, scores)


def retest_of(store: Store, run: Run) -> Retest | None:
    """Only for a case's last turn, by which all its checks have been made."""
    if not (run.case and ends_conversation(run) and (failure := failure_behind(store, run.case))):
        return None
    decided = {
        (name, score.fingerprint)
        for turn in (run, *turns_of(store, run))
        for name, score in turn.scores.items()
        if standing(score) in ("pass", "fail")
    }
    again = {name for name, score in failure.scores if (name, score.fingerprint) in decided}
    return Retest(
        run_id=failure.run_id,
        reason=failure.reason,
        unchecked=sorted({name for name, _ in failure.scores} - again),
        is_checked=bool(again or (decided and expects_something(run.case))),
    )
